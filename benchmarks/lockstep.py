"""Ticks a second of the demo's quadruped and the node in lockstep, with no limit on the speed.

python benchmarks/lockstep.py
python benchmarks/lockstep.py --against OTHER_CHECKOUT

The robot follows the example controller, or one command that holds. Each round starts the processes anew.
"""

from __future__ import annotations

import argparse
import os
import tempfile
import time
from itertools import count
from pathlib import Path

from rclpy.node import Node
from timing import print_headings, print_row, ratios, spread

from actuator_sim.demo.processes import Children, isolate
from actuator_sim.loop.decoders import read_clock
from actuator_sim.loop.topics import BATTERY_STATE, COMMANDS
from actuator_sim.loop.wire import JointStateWriter
from actuator_sim.ros.endpoints import advertise, best_effort, subscribe
from actuator_sim.ros.session import session

ROOT = Path(__file__).resolve().parents[1]
DEMO = Path("actuator_sim", "demo")  # of each checkout, since an old one may not know a new key
JOINTS = [f"{leg}_{joint}" for leg in ("FL", "FR", "RL", "RR") for joint in ("hip", "thigh", "calf")]
TICK, WARM_UP, TICKS = 1_000_000, 500, 4000  # ns, then ticks
PATIENCE = 120  # s
_NAMES = (f"/run{number}" for number in count())


def children_cpu() -> float:
    """Return the CPU time [s] that this process's running children have used."""
    pids = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    return sum(int(one[11]) + int(one[12]) for one in fields) / os.sysconf("SC_CLK_TCK")


def follow(node: Node, children: Children, commands: bool) -> tuple[float, float]:
    """Return ticks a second, and CPU µs a tick. With ``commands``, tell the robot to stand until it is running."""
    reports, standing = subscribe(node, BATTERY_STATE, best_effort(1)), JointStateWriter(JOINTS, ("position",))
    publisher, deadline = advertise(node, COMMANDS, 1) if commands else None, time.monotonic() + PATIENCE
    standing.position[:] = [0, 0.7, -1.4] * 4
    marks: list[tuple[float, float, float]] = []
    while len(marks) < 2:
        time.sleep(0.02)
        children.check()
        if time.monotonic() > deadline:
            raise SystemExit("the loop has stalled")
        if publisher and not marks:
            publisher.publish(standing.message(0))
        if not (taken := reports.take()):
            continue
        if (tick := read_clock(taken[0]) / TICK) >= (marks[0][0] + TICKS if marks else WARM_UP):
            marks.append((tick, time.monotonic(), children_cpu()))
    ticks, seconds, cpu = (last - first for first, last in zip(*marks, strict=True))
    return ticks / seconds, 1e6 * cpu / ticks


def measure(checkout: Path, with_controller: bool, spin: bool) -> tuple[float, float]:
    """Run one round."""
    os.chdir(checkout)  # where `python -m` looks first
    ros = ["--ros-args", "-r", f"__ns:={next(_NAMES)}"]
    parameters = [
        "--params-file",
        str(DEMO / "quadruped.yaml"),
        "-p",
        "use_sim_time:=true",
        *["-p", "wait:=spin"] * spin,
    ]
    plant = ["plant", str(DEMO / "quadruped.xml"), "--speed=0"]
    plant += ["--hold", "--command-period=0.005"] * with_controller  # which release 0.2.0 needs to wait for it
    with tempfile.TemporaryDirectory() as logs, Children(Path(logs)) as children, session("timer", ros[1:]) as node:
        children.start("node", "actuator_sim.ros.main", [*ros, *parameters])
        children.start("plant", "actuator_sim", [*plant, *["--wait=spin"] * spin, *ros])
        if with_controller:
            children.start("controller", "actuator_sim", ["controller", "--listeners=2", *ros])
        return follow(node, children, commands=not with_controller)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="another version, to take turns with")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--spin", action="store_true", help="this checkout's node and plant never sleep")
    options = parser.parse_args()
    checkouts = [ROOT, *([options.against.resolve()] if options.against else [])]
    isolate(os.environ)
    others = ["the other's ticks a second", "its CPU µs a tick", "speed, ours / the other's"] * bool(options.against)
    print_headings("commands", "ticks a second", "CPU µs a tick", *others)
    for name, with_controller in (("one that holds", False), ("the example controller, every 5 ticks", True)):
        rounds = [
            [measure(one, with_controller, options.spin and one == ROOT) for one in checkouts]
            for _ in range(options.rounds)
        ]
        columns = [figures for one in zip(*rounds, strict=True) for figures in zip(*one, strict=True)]
        print_row(name, *map(spread, [*columns, *([ratios(columns[0], columns[2])] if options.against else [])]))


if __name__ == "__main__":
    main()
