"""Round trip and CPU a tick of the node, beside the floor and two peers.

  echo   sends each state's bytes straight back from a bare wait set: the floor for any rclpy node
  plain  newton 1.9's actuators as a captured graph, on rclpy's default executor
  tuned  the same on EventsExecutor
  ours   actuator_sim_node, with every default check on
  spin   ours with `wait: spin`; only when named, as is its floor, spin-echo
  stage  ours with trips, a capacitor, inductance, a brake and mapped messages; only when named
  full   ours with heat, friction, array output, a 1 kHz /clock and three publishers of commands; only when named
  pass   ours as a pass-through, which answers with reshaped positions; only when named
  other  ours from the checkout that --beside names, such as the last release

Each round starts every contender afresh, one at a time, in an order that rotates. A round trip runs from just before
a state is published until its answer has been taken. CPU is that of all the node's threads and of its failsafe, for
each state answered. Figures are medians over the rounds, with the least and the greatest in brackets. Ratios are taken
within each round.

  scripts/run dev python benchmarks/round_trip.py
  scripts/run dev python benchmarks/round_trip.py --joints 12 29 --highest-rate
  scripts/run dev python benchmarks/round_trip.py --joints 29 --nodes ours full
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import itertools
import json
import math
import os
import platform
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rclpy
import workload
from driver import Driver
from rclpy.signals import SignalHandlerOptions

from actuator_sim.demo.processes import isolate

HERE = Path(__file__).resolve().parent
CONTENDERS = ("echo", "plain", "tuned", "ours")
EXTRAS = ("spin", "spin-echo", "stage", "full", "pass")
_MAPPED = {"type": "sensor_msgs/msg/JointState", "names": "name[]", "position": "position[]", "velocity": "velocity[]"}
MESSAGES = {
    "states": {"topic": "joint_states", **_MAPPED},
    "commands": {"topic": "joint_commands", "effort": "effort[]", **_MAPPED},
}
FULL = {
    "sim_time": True,
    "publishers": 3,
    "parameter": [
        "effort_array_topic:=efforts",
        "actuators.all.motor.winding_thermal_resistance:=2.0",
        "actuators.all.motor.winding_time_constant:=40.0",
        "actuators.all.friction.friction_base:=0.1",
        "actuators.all.friction.inertia:=0.01",
    ],
}
PASS_THROUGH = ["-p", "command_output:=position", "-p", "bench_voltage:=30.0", "-r", "limited_commands:=joint_efforts"]
START_TIMEOUT = 180.0  # s, with room to compile kernels on a slow machine
WARM_UP = 0.3  # s
RATE_RANGE, RATE_HALVINGS = (250.0, 32_000.0), 6  # Hz. Six halvings find the highest rate to within 8 %.
COLUMNS = {
    "median_us": ("median µs", ".0f"),
    "p99_us": ("p99 µs", ".0f"),
    "p99.9_us": ("p99.9 µs", ".0f"),
    "cpu_us": ("CPU µs a tick", ".0f"),
    "answered_percent": ("answered %", ".2f"),
    "start_s": ("start s", ".1f"),
    "sent_hz": ("sent Hz", ".0f"),
    "battery_hz": ("battery Hz", ".0f"),
    "effort_nm": ("mean N·m", ".2f"),
    "highest_hz": ("highest Hz", ".0f"),
}
RATIOS = (
    ("median_us", "ours", "echo"),
    ("p99_us", "ours", "plain"),
    *((key, "ours", "echo") for key in ("p99_us", "p99.9_us")),
    *(("median_us", "spin", floor) for floor in ("tuned", "spin-echo")),
    ("p99_us", "spin", "plain"),
    ("cpu_us", "ours", "plain"),
    ("cpu_us", "ours", "tuned"),
    *(("cpu_us", name, "ours") for name in ("stage", "full")),
    *((key, "pass", "ours") for key in ("median_us", "cpu_us")),
    ("highest_hz", "ours", "plain"),
    *((key, "ours", "other") for key in ("median_us", "p99_us", "cpu_us")),
)
Figures = dict[str, float]
_trials = itertools.count()


def _command(name: str, joints: int, rate: float, folder: Path, options: argparse.Namespace) -> list[str]:
    if name in ("echo", "spin-echo"):
        return [
            str(HERE / "echo_node.py"),
            *["--clock"] * options.sim_time,
            *["--spin"] * (name != "echo"),
            "--ros-args",
        ]
    ros = ["--ros-args", *["-p", "use_sim_time:=true"] * options.sim_time]
    if name in ("plain", "tuned"):
        events = ["--events"] * (name == "tuned")
        return [str(HERE / "newton_node.py"), f"--joints={joints}", f"--rate={rate}", *events, *ros]
    file = folder / "parameters.yaml"
    more = {"spin": {"wait": "spin"}, "stage": workload.power_stage(joints) | {"messages": MESSAGES}}.get(name, {})
    workload.write_parameters(file, workload.parameters(joints, rate) | more)
    overrides = [word for parameter in options.parameter for word in ("-p", parameter)]
    return [
        "-m",
        "actuator_sim.ros.main",
        *ros,
        "--params-file",
        str(file),
        *overrides,
        *PASS_THROUGH * (name == "pass"),
    ]


@contextlib.contextmanager
def running(
    command: list[str], folder: Path, cold: bool = False, checkout: Path = HERE.parent
) -> Iterator[subprocess.Popen]:
    cache = {"WARP_CACHE_PATH": str(folder / "kernels")} if cold else {}
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [sys.executable, *command], stdout=log, stderr=log, env=os.environ | cache, cwd=checkout
        )
    try:
        yield process
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(5)
        process.kill()
        process.wait()


def _require(holds: bool, problem: str, process: subprocess.Popen, name: str, folder: Path) -> None:
    """Give up, with the node's output, if it has ended or this does not hold."""
    if process.poll() is not None or not holds:
        what = problem if process.returncode is None else f"ended with status {process.returncode}"
        sys.exit(f"{name} {what}. Its output:\n{(folder / 'log').read_text()}")


def await_answer(driver: Driver, process: subprocess.Popen, name: str, folder: Path) -> None:
    """Return once a node that is `running` in this folder answers."""
    deadline = time.monotonic() + START_TIMEOUT
    while not driver.stream(100, 0.01).answers:
        _require(time.monotonic() < deadline, "never answered", process, name, folder)


def _cpu_seconds(pid: int) -> float:
    """Return the CPU time of all a process's threads and children. /proc counts it only in steps of 10 ms."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return time.clock_gettime(clock.value) + sum(_cpu_seconds(int(child)) for child in children)


def measure(name: str, joints: int, rate: float, options: argparse.Namespace) -> Figures:
    """Start one contender, load it at ``rate`` Hz, and end it."""
    if name == "full":
        options = argparse.Namespace(**vars(options) | FULL)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        namespace = f"/round_trip_{os.getpid()}_{next(_trials)}"
        node = rclpy.create_node("driver", namespace=namespace)
        stack.callback(node.destroy_node)
        driver = Driver(node, joints, options.publishers, options.sim_time, options.seed)
        command = [*_command(name, joints, rate, folder, options), "-r", f"__ns:={namespace}"]

        launched = time.monotonic()
        checkout = options.beside if name == "other" else HERE.parent  # `python -m` looks there first
        process = stack.enter_context(running(command, folder, options.cold, checkout))
        await_answer(driver, process, name, folder)
        start = time.monotonic() - launched
        driver.stream(rate, WARM_UP)
        before = _cpu_seconds(process.pid)
        stream = driver.stream(rate, options.seconds)
        cpu = _cpu_seconds(process.pid) - before
        _require(True, "", process, name, folder)

    answered = len(stream.round_trips)
    median, p99, p999 = np.percentile(stream.round_trips, [50, 99, 99.9]) if answered else [math.nan] * 3
    return {
        "median_us": median,
        "p99_us": p99,
        "p99.9_us": p999,
        "cpu_us": 1e6 * cpu / answered if answered else math.nan,
        "answered_percent": 100 * answered / stream.sent,
        "start_s": start,
        "sent_hz": stream.rate,
        "battery_hz": stream.battery_states * stream.rate / stream.sent,
        "effort_nm": stream.mean_effort(),
    }


def highest_rate(name: str, joints: int, options: argparse.Namespace) -> Figures:
    """Bisect for the highest rate at which 99.9 % of states are answered. Only a rate really sent counts."""
    (low, high), best = RATE_RANGE, 0.0
    for _ in range(RATE_HALVINGS):
        rate = float(round(math.sqrt(low * high)))
        figures = measure(name, joints, rate, options)
        if figures["answered_percent"] >= 99.9:
            low, best = rate, max(best, figures["sent_hz"])
        else:
            high = rate
    return {"highest_hz": best}


def _spread(values: list[float], form: str) -> str:
    if np.isnan(values).all():
        return "-"
    median, least, most = (format(value, form) for value in np.nanpercentile(values, [50, 0, 100]))
    return median if least == most else f"{median} ({least}-{most})"


def report(joints: int, rounds: dict[str, dict[str, list[float]]]) -> None:
    """Print one size's figures as a Markdown table, then our ratios to the others."""
    keys = list(next(iter(rounds.values())))
    rows = [[f"{joints} joints", *(COLUMNS[key][0] for key in keys)]]
    rows += [[name, *(_spread(figures[key], COLUMNS[key][1]) for key in keys)] for name, figures in rounds.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    print()
    for row in rows:
        print("| " + " | ".join(map(str.ljust, row, widths)) + " |")
    print()
    with np.errstate(divide="ignore", invalid="ignore"):
        for key, above, below in RATIOS:
            if key in keys and {above, below} <= rounds.keys():
                ratio = np.divide(rounds[above][key], rounds[below][key])
                print(f"{COLUMNS[key][0]}, {above} / {below}: {_spread(ratio, '.2f')}")
        if "cpu_us" in keys and {"echo", "tuned", "ours"} <= rounds.keys():
            ours, tuned = (np.subtract(rounds[name]["cpu_us"], rounds["echo"]["cpu_us"]) for name in ("ours", "tuned"))
            print(f"CPU above the echo's, ours / tuned: {_spread(ours / tuned, '.2f')}")


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--joints", type=int, nargs="+", default=[12, 256], help="sizes of robot (default: 12 256)")
    add("--nodes", nargs="+", choices=[*CONTENDERS, *EXTRAS], default=CONTENDERS, help="default: the first four")
    add("--beside", type=Path, metavar="CHECKOUT", help="also time the node of another checkout")
    add("--rate", type=float, default=1000.0, help="Hz of the states and commands (default: 1000)")
    add("--rounds", type=int, default=3, help="default: 3")
    add("--seconds", type=float, default=2.0, help="timed in each round (default: 2)")
    add("--highest-rate", action="store_true", help="find the highest rate with 99.9 %% of states answered")
    add("--sim-time", action="store_true", help="use_sim_time, with /clock at up to 1 kHz")
    add("--publishers", type=int, default=1, help="share the joints' commands among this many (default: 1)")
    add("-p", "--parameter", action="append", default=[], metavar="KEY:=VALUE", help="a further parameter for ours")
    add("--cold", action="store_true", help="start every node with an empty kernel cache")
    add("--seed", type=int, default=0, help="of the motion (default: 0)")
    add("--json", action="store_true", help="print every round's figures as JSON")
    options = parser.parse_args()
    if not all(0 < value < math.inf for value in (*options.joints, options.rate, options.rounds, options.seconds)):
        parser.error("--joints, --rate, --rounds and --seconds must be above zero")
    if not 1 <= options.publishers <= min(options.joints):
        parser.error("--publishers must be between 1 and the number of joints")
    if options.beside and not (options.beside / "actuator_sim").is_dir():  # Python would run the installed one
        parser.error(f"--beside {options.beside} is not a checkout of actuator_sim")
    if "full" in options.nodes and min(options.joints) < FULL["publishers"]:
        parser.error("full needs a joint for each of its three publishers")
    return options


def main() -> None:
    options = _options()
    isolate(os.environ)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwind, so that the running contender ends too.
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    names = [*dict.fromkeys(options.nodes), *["other"] * bool(options.beside)]
    results = {joints: {name: defaultdict(list) for name in names} for joints in options.joints}
    for turn, joints in itertools.product(range(options.rounds), results):
        print(f"round {turn + 1} of {options.rounds}, {joints} joints", file=sys.stderr)
        for name in np.roll(names, -turn).tolist():
            if options.highest_rate:
                figures = highest_rate(name, joints, options)
            else:
                figures = measure(name, joints, options.rate, options)
            for key, value in figures.items():
                results[joints][name][key].append(float(value))
    if options.json:
        print(json.dumps(results).replace("NaN", "null"))
        return
    rmw = rclpy.get_rmw_implementation_identifier()
    print(f"{platform.machine()}, {len(os.sched_getaffinity(0))} cores, Python {platform.python_version()}, {rmw}")
    for joints, rounds in results.items():
        report(joints, rounds)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
