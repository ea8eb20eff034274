"""Times ``replay``, ``sweep`` and the fits, each as a whole command, on a usual input and on ten times as much.

    python benchmarks/offline.py
    python benchmarks/offline.py --only replay --seconds 360    # six minutes, and an hour
    python benchmarks/offline.py --only rosbags pace            # replay beside rosbags, and run times beside sweeps

The inputs are generated. A recording holds a state and a command of 12 joints for every tick at 1 kHz, with a little
noise so that it compresses no better than a real one. The fits get ten times as many logs. A first short run of each
job fills Warp's kernel cache. Times include a command's start, so linear work has a ratio of under 10.
The sweep's peer is newton 1.9's captured graph on the same worlds, steps and motion; only its launches are timed.
It is compared with ``--no-run-time``, since a run time takes further steps, which newton does not run.

The peer of ``replay`` is rosbags, which only reads the same bag: as raw bytes, and deserialised. Those figures are CPU
time, taken in turns. With start-up, each contender is a new process. Without, it is called again in a process that has
run it before, so ``replay`` still reads its parameters and builds its pipelines.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import workload

from actuator_sim.fit.output import parameter_text
from actuator_sim.loop.wire import JointStateWriter
from actuator_sim.offline.bag_writer import BagWriter

JOINTS, RATE = 12, 1000
START = 1_700_000_000 * 10**9  # ns
KIND = "sensor_msgs/msg/JointState"
BATTERY_LOGS, BATTERY_ROWS = 3, 30_000  # each a discharge of 50 minutes at 10 Hz
SERVO_LOGS, SERVO_SECONDS = 8, 6.0
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def quieten() -> None:
    from actuator_sim.pipeline.runner import quiet_warp

    quiet_warp()


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function in another process. Linux counts a parent's memory into its child's peak, so this stays small."""
    with ProcessPoolExecutor(1, initializer=quieten) as pool:
        return pool.submit(function, *arguments).result()


def command(*arguments: object) -> tuple[dict, Cost]:
    """Run a command in a process of its own, and return its figures and what it cost."""
    started = time.perf_counter()
    line = [sys.executable, "-m", "actuator_sim", *map(str, arguments), "--json", "--force"]
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(line, stdout=subprocess.PIPE, stderr=errors, env=os.environ | ONE_THREAD)
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        if status:
            errors.seek(0)
            raise SystemExit(errors.read().decode())
    return json.loads(output), Cost(wall, usage.ru_maxrss / 1024)


def write_bag(path: Path, seconds: float) -> None:
    motion, noise = workload.motion(JOINTS, RATE), np.random.default_rng(0)
    state, command = (JointStateWriter(workload.joint_names(JOINTS), ("position", "velocity")) for _ in range(2))
    with BagWriter(path) as bag:
        for tick in range(round(seconds * RATE)):
            sample, stamp = tick % RATE, START + tick * 10**9 // RATE
            if not sample:
                shaken = [values + noise.normal(0, 1e-5, values.shape) for values in motion]
            state.position[:], state.velocity[:], command.position[:], command.velocity[:] = (v[sample] for v in shaken)
            bag.write("/joint_commands", KIND, stamp + 100_000, command.message(stamp))
            bag.write("/joint_states", KIND, stamp + 200_000, state.message(stamp))


def write_battery_logs(folder: Path, count: int) -> None:
    """Log the workload's pack, with 1 mV of noise, under currents that change every few seconds."""
    from actuator_sim import Pipeline

    random, dt = np.random.default_rng(0), 0.1
    currents = np.repeat(random.choice([-5.0, 0, 0, 5, 10, 20, 30], (BATTERY_ROWS // 30, count)), 30, axis=0)
    currents[:30], voltages = 0, np.empty_like(currents)
    pipe = Pipeline.from_parameters({"batteries": {"main": workload.battery(JOINTS)}}, count, "cpu")
    for current, voltage in zip(currents, voltages, strict=True):
        pipe.inputs.load_current[:, 0] = current
        pipe.step(dt)
        voltage[:] = pipe.outputs.voltage[:, 0] + random.normal(0, 1e-3, count)
    folder.mkdir()
    for number in range(count):
        rows = np.c_[dt * np.arange(BATTERY_ROWS), currents[:, number], voltages[:, number]]
        np.savetxt(folder / f"{number}.csv", rows, "%.7g", ",", header="time (s),current (A),voltage (V)", comments="")


def write_servo_logs(folder: Path, count: int) -> None:
    from from_tests.servo_logs import write_logs

    write_logs(folder, np.geomspace(6, 32, count // 4), seconds=SERVO_SECONDS)  # four logs a gain


def generated(write: Callable[[Path, Any], None], folder: Path, size: float) -> Path:
    """Return the folder of an input, which is written unless an earlier job or run has left it whole."""
    path = folder / f"{write.__name__.removeprefix('write_')}_{size:g}"
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=folder) as drafts:
            apart(write, Path(drafts, path.name), size)
            Path(drafts, path.name).rename(path)
    return path


def replay(folder: Path, seconds: float, *options: str, to_bag: bool = False) -> Cost:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        output = ("-o", Path(scratch, "out")) if to_bag else ()
        bag = generated(write_bag, folder, seconds)
        figures, cost = command("replay", folder / "robot.yaml", bag, *output, *options)
    assert figures["ticks"] == round(seconds * RATE), figures["ticks"]
    return cost


def sweep_options(folder: Path, side: int) -> list[str]:
    axes = {"capacity_ah": np.linspace(4, 12, side), "main.resistance": np.linspace(0.01, 0.03, side)}
    options = [f"--vary={key}={','.join(map(str, values))}" for key, values in axes.items()]
    return [*options, f"--plot={folder / 'sweep.png'}", "--recorded-voltage=24"]


def sweep(folder: Path, seconds: float, *more: str, side: int) -> Cost:
    options = [*sweep_options(folder, side), *more]
    figures, cost = command("sweep", folder / "robot.yaml", generated(write_bag, folder, seconds), *options)
    assert len(figures["variants"]) == side**2
    assert math.isclose(figures["variants"][-1]["duration"], seconds, abs_tol=0.01)
    return cost


def brief(job: Callable[..., Cost]) -> Callable[[Path, float], Cost]:
    """Return the job that stops at the recording's end."""
    return lambda folder, seconds: job(folder, seconds, "--no-run-time")


def fit_battery(folder: Path, count: int) -> Cost:
    logs = sorted(generated(write_battery_logs, folder, count).iterdir())
    figures, cost = command("fit", "battery", *logs, "--series-cells=7", "-o", folder / "battery.yaml")
    assert figures["rms"] < 0.02, figures["rms"]  # V for seven cells: a fit that gave up early must not count
    return cost


def fit_servo(folder: Path, count: int) -> Cost:
    figures, cost = command("fit", "servo", generated(write_servo_logs, folder, count), "-o", folder / "servo.yaml")
    assert figures["fit_mae"] < 0.01, figures["fit_mae"]  # rad, likewise
    return cost


def time_newton(worlds: int, steps: int) -> float:
    from newton_chain import NewtonChain

    chain, motion = NewtonChain(JOINTS, worlds), workload.motion(JOINTS, RATE)
    arrays = (chain.state.joint_q, chain.state.joint_qd, chain.control.joint_target_q, chain.control.joint_target_qd)
    views, spent = [array.numpy().reshape(worlds, JOINTS) for array in arrays], 0.0
    for step in range(-2, steps):
        for view, values in zip(views, motion, strict=True):
            view[:] = values[step % RATE]
        started = time.perf_counter()
        chain.step()
        spent += (time.perf_counter() - started) * (step >= 0)
    return spent


def beside_rosbags(folder: Path, seconds: float, rounds: int) -> None:
    import replay_peers

    os.environ.update(ONE_THREAD)
    bags = {size: generated(write_bag, folder, size) for size in (seconds / 10, seconds)}
    usual = {f"MCAP, {JOINTS} joints, {size:g} s": (folder / "robot.yaml", bag) for size, bag in bags.items()}
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        replay_peers.beside_rosbags(usual, Path(scratch), seconds, rounds)


def beside_sweep(folder: Path, seconds: float, side: int, rounds: int) -> None:
    import replay_peers

    sweeps = {one**2: [*sweep_options(folder, one), "--force"] for one in (1, side)}
    replay_peers.beside_sweep((folder / "robot.yaml", generated(write_bag, folder, seconds)), sweeps, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=120, help="of the usual recording to replay")
    parser.add_argument("--sweep-seconds", type=float, default=6, help="of the usual recording to sweep")
    parser.add_argument("--variants", type=int, default=1024, help="rounded down to a square")
    parser.add_argument("--only", nargs="+", choices=("replay", "sweep", "battery", "servo", "rosbags", "pace"))
    parser.add_argument("--rounds", type=int, default=3, help="for rosbags and pace")
    parser.add_argument("--keep", type=Path, help="a folder in which inputs stay for the next run (1.5 GB an hour)")
    arguments = parser.parse_args()
    side = math.isqrt(arguments.variants)
    sweeping = partial(sweep, side=side)
    # Its name for --only, its title, the job, the smallest and the usual size, and how a size reads.
    jobs = (
        ("replay", "`replay`, summary only", replay, 1, arguments.seconds, "{:g} s"),
        ("replay", "`replay --no-run-time`", brief(replay), 1, arguments.seconds, "{:g} s"),
        ("replay", "`replay`, to a bag", partial(replay, to_bag=True), 1, arguments.seconds, "{:g} s"),
        ("sweep", f"`sweep`, {side**2} variants", sweeping, 1, arguments.sweep_seconds, "{:g} s"),
        ("sweep", "`sweep --no-run-time`, likewise", brief(sweeping), 1, arguments.sweep_seconds, "{:g} s"),
        ("battery", "`fit battery`", fit_battery, 1, BATTERY_LOGS, f"{{}} logs of {BATTERY_ROWS} rows"),
        ("servo", "`fit servo`", fit_servo, 4, SERVO_LOGS, f"{{}} logs of {SERVO_SECONDS:g} s"),
    )
    jobs = tuple(job for job in jobs if not arguments.only or job[0] in arguments.only)
    if jobs:
        print("| Job | Usual input | s | s at ten times | ratio | peak MB | peak MB at ten times | ratio |")
        print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        folder, longest = arguments.keep or Path(scratch), {}
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "robot.yaml").write_text(parameter_text(workload.parameters(JOINTS, RATE)))
        for name, title, job, smallest, usual, form in jobs:
            _, one, ten = (job(folder, size) for size in (smallest, usual, 10 * usual))
            cells = [f"{a:.{n}f} | {b:.{n}f} | {b / a:.1f}" for a, b, n in zip(one, ten, (1, 0), strict=True)]
            print(f"| {title} | {form.format(usual)} | {' | '.join(cells)} |", flush=True)
            longest[name] = ten.seconds
        for name, compare in (
            ("rosbags", partial(beside_rosbags, folder, arguments.seconds)),
            ("pace", partial(beside_sweep, folder, arguments.sweep_seconds, side)),
        ):
            if not arguments.only or name in arguments.only:
                print(flush=True)
                apart(compare, arguments.rounds)
    if "sweep" in longest:
        peer = apart(time_newton, side**2, round(10 * arguments.sweep_seconds * RATE))
        print(f"\nWithout run times, the longer sweep took {longest['sweep'] / peer:.2f} of newton's {peer:.1f} s.")


if __name__ == "__main__":
    main()
