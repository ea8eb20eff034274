"""Closed-loop runs and sweeps of walking policies, beside bare MuJoCo, a plain loop, MuJoCo Warp and BAM.

python benchmarks/closed_loop.py

It needs the policies that test/policies.py names. A peer that cannot be imported is left out.
"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from itertools import product
from typing import Any

import closed_loop_peers as peers
from from_tests import policies
from timing import command_line, print_headings, print_row, ratios, spread, start, take_turns

import actuator_sim
from actuator_sim.plant.closed_loop.options import make_job
from actuator_sim.plant.closed_loop.simulation import Simulation

WALKERS = {name: peers.Walker(policies.FOLDER / name.lower(), getattr(policies, name)) for name in ("Go1", "G1")}
SIZES = {1: 6.0, 16: 2.0, 200: 0.5, 1024: 0.2}
"""Worlds, and the seconds for which they run in a round."""
PACKS = {
    "initial_state_of_charge": [charge / 10 for charge in range(1, 11)],
    "main.ambient_temperature": [-10, 0, 10, 25, 40],
    "state_of_health": [0.7, 0.8, 0.9, 1.0],
}
SWEEP_TIME = 6.0  # s
# getrusage would count the peak of the parent, which has run the peers.
PEAK_MEMORY = """
import sys
from actuator_sim.cli import main
main(sys.argv[1:])
print(int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) / 1024)
"""


def files(walker: peers.Walker) -> tuple[Any, Any]:
    return walker.folder / "robot.yaml", walker.folder / "model.xml"


def ours_apart(walker: peers.Walker, worlds: int) -> peers.Run:
    """Each world has a gain of its own and a full pack, so that none shares a body and none is dropped."""
    gains = walker.gains()[1]
    variants = [{"actuators.legs.drive.kd": tuple((gains * (1 + 1e-5 * world)).tolist())} for world in range(worlds)]
    simulation = Simulation(make_job(*files(walker), walker.policy, SIZES[worlds]), variants, threads=1)
    return lambda _: simulation.run()


def cost(build: Callable[[], peers.Run], worlds: int) -> float:
    """Return the CPU time [ms] for one second of one world, without the set-up."""
    run, duration = build(), SIZES[worlds]
    begun = time.process_time()
    run(duration)
    return 1e3 * (time.process_time() - begun) / (duration * worlds)


def against_the_floor(rounds: int) -> None:
    print_headings("CPU ms for a world's second", "worlds", "ours", "bare MuJoCo", "ours / bare")
    for (name, walker), worlds in product(WALKERS.items(), SIZES):
        builds = (partial(build, walker, worlds) for build in (ours_apart, peers.bare_mujoco))
        ours, floor = take_turns([partial(cost, build, worlds) for build in builds], rounds)
        print_row(name, worlds, spread(ours), spread(floor), spread(ratios(ours, floor)))


def sweeps(rounds: int, device: str) -> None:
    """Set-up counts here. The peers that have no battery and no end run a sixth of the time, which is scaled up."""
    packs = dict(zip(PACKS, map(list, zip(*product(*PACKS.values()), strict=True)), strict=True))
    worlds = len(packs["state_of_health"])
    print_headings(f"{worlds} packs for {SWEEP_TIME:g} s", "", "wall s", "CPU s", "wall / ours", "CPU / ours", "walk")
    for name, walker in WALKERS.items():
        contenders: dict[str, Callable[[], tuple[float, float, int]]] = {
            "actuator_sim.sweep": partial(our_sweep, walker, device),
            "plain loop": partial(peer_sweep, partial(peers.plain_loop, walker, packs), SWEEP_TIME),
        }
        if find_spec("mujoco_warp"):
            build = partial(peers.mujoco_warp_alone, walker, worlds, device)
            contenders["MuJoCo Warp"] = partial(peer_sweep, build, SWEEP_TIME if device != "cpu" else SWEEP_TIME / 6)
        if find_spec("bam"):
            contenders["BAM"] = partial(peer_sweep, partial(peers.bam_controller, walker, worlds), SWEEP_TIME / 6)
        columns = [list(zip(*rows, strict=True)) for rows in take_turns(list(contenders.values()), rounds)]
        for title, (wall, cpu, walking) in zip(contenders, columns, strict=True):
            over = ratios(wall, columns[0][0]), ratios(cpu, columns[0][1])
            print_row(name, title, *map(spread, (wall, cpu, *over)), int(statistics.median(walking)))


def clocks() -> tuple[float, float]:
    """Return the wall time and the CPU time [s], the latter with that of the processes that have ended."""
    return time.perf_counter(), time.process_time() + sum(os.times()[2:4])


def our_sweep(walker: peers.Walker, device: str) -> tuple[float, float, int]:
    wall, cpu = clocks()
    result = actuator_sim.sweep(*files(walker), walker.policy, SWEEP_TIME, vary=PACKS, device=device)
    return clocks()[0] - wall, clocks()[1] - cpu, sum(variant["passed"] for variant in result["variants"])


def peer_sweep(build: Callable[[], peers.Run], duration: float) -> tuple[float, float, int]:
    begun, run = clocks(), build()
    built, places = clocks(), run(duration)
    times = (b - a + (c - b) * SWEEP_TIME / duration for a, b, c in zip(begun, built, clocks(), strict=True))
    return *times, int((places[:, 2] > 0.7 * places[:, 2].max()).sum())


def memory() -> None:
    print_headings("Peak memory of `run`, MiB", "6 s", "60 s", "300 s")
    params, model = files(WALKERS["Go1"])
    command = [sys.executable, "-c", PEAK_MEMORY, "run", params, "--model", model]
    command += ["--controller", f"{policies.__file__}:Go1"]
    with tempfile.TemporaryDirectory() as folder:
        outputs = ["-o", f"{folder}/bag", "--plot", f"{folder}/run.png", "--force"]
        for title, more in (("verdict only", []), ("with a bag and a plot", outputs)):
            runs = ([*command, *more, "--duration", duration] for duration in ("6", "60", "300"))
            texts = (subprocess.run(run, capture_output=True, text=True, check=True).stdout for run in runs)
            print_row(title, *(f"{float(text.split()[-1]):.0f}" for text in texts))


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=["floor", "sweep", "memory"])
    options = start(parser)
    if not policies.FOLDER.is_dir():
        sys.exit(f"the walking policies are not at {policies.FOLDER}")
    parts = {"sweep": partial(sweeps, options.rounds, options.device)}
    if options.device == "cpu":
        parts = {"floor": partial(against_the_floor, options.rounds), **parts, "memory": memory}
    for name, part in parts.items():
        if options.only in (None, name):
            part()
            print()


if __name__ == "__main__":
    main()
