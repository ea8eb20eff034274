"""The node at 1 kHz for half an hour, between a plant and a controller that are killed and restarted in turn.

A tick is *missed* if its state gets no answer within 50 ms, and *late* if it gets none within a period. The exit status
is 1 unless memory grows under 5 MB, every effort is finite, under 0.1 % of ticks are missed or late, and each return
is a ramp with no jump. With `--priority realtime`, a process on each core notes the machine's own stalls. A tick counts
as the machine's if one came between the tick before and its answer, and the aims are held to the other ticks.
Nor is a jump the node's if its inputs jumped, because the plant or the controller had just skipped ticks.

Discovery stays on localhost, where ROS makes Fast DDS use shared memory. `--udp` gives the node the transport that it
chooses otherwise.

  scripts/run dev python benchmarks/soak.py --priority realtime --udp
  scripts/run dev python benchmarks/soak.py --minutes 1 --kills 2 -p engage_time:=0    # fails: shows the jump
  scripts/run dev python benchmarks/soak.py --priority realtime --minutes 5 --kills 0 --visitor
"""

from __future__ import annotations

import argparse
import json
import os
import platform
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import workload
from driver import PATIENCE
from soak_peers import COLUMNS, NOT_FINITE, PEAK, PERIOD, RATE, ROUND_TRIP, SKIPPED, STEP

from actuator_sim.demo.processes import isolate

PRIORITIES = ("normal", "nice", "realtime")
START_TIMEOUT = 180  # s, with room to compile kernels on a slow machine
WARM_UP, OUTAGE = 5, 3  # s before counting begins, and between a kill and the restart
FULL_EFFORT = workload.KT * workload.MAX_CURRENT  # N·m, which a return without a ramp would jump to
LARGEST_STEP = 0.1 * FULL_EFFORT
LARGEST_GROWTH, MOST_MISSED = 5.0, 0.1  # MB, %
WITHOUT_SHARED_MEMORY = "unshare", "--mount", "sh", "-c", 'mount -o remount,bind,ro /dev/shm && exec "$@"', "sh"


def raise_priority(priority: str) -> None:
    """Raise this process's priority, which its children and their threads inherit."""
    try:
        if priority == "realtime":
            os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(10))
        elif priority == "nice":
            os.setpriority(os.PRIO_PROCESS, 0, -15)
    except PermissionError:
        sys.exit(f"--priority {priority} needs root, CAP_SYS_NICE, or a limit in /etc/security/limits.conf")


def _resident_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def soak(options: argparse.Namespace, folder: Path) -> dict[str, Any]:
    """Run the three processes, and return the figures."""
    seconds = round(60 * options.minutes)
    lifetime = seconds + 2 * START_TIMEOUT
    record = np.lib.format.open_memmap(folder / "record.npy", "w+", np.float32, (lifetime * RATE, len(COLUMNS)))
    record[:] = 0
    file, log, start = folder / "parameters.yaml", folder / "log", time.monotonic_ns()
    parameters = workload.parameters(options.joints, RATE) | {"on_command_timeout": "zero"}
    workload.write_parameters(file, parameters)
    overrides = [word for parameter in options.parameter for word in ("-p", parameter)]
    commands = {"node": ["-m", "actuator_sim.ros.main", "--ros-args", "--params-file", file, *overrides]}
    wrappers = {"node": WITHOUT_SHARED_MEMORY} if options.udp else {}
    for role in ("plant", "controller", *["visitor"] * options.visitor):
        commands[role] = [Path(__file__).with_name("soak_peers.py"), role, record.filename, start, options.joints]
    stalled = np.lib.format.open_memmap(folder / "stalled.npy", "w+", bool, (len(record),))
    for core in os.sched_getaffinity(0) if options.priority == "realtime" else ():
        commands[f"watch on core {core}"] = [Path(__file__).with_name("soak_stalls.py"), core, stalled.filename, start]
    running: dict[str, subprocess.Popen] = {}

    def launch(name: str) -> None:
        with log.open("a") as output:
            running[name] = subprocess.Popen(
                [*wrappers.get(name, ()), sys.executable, *map(str, commands[name])],
                stdout=output,
                stderr=output,
                env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
                preexec_fn=lambda: signal.alarm(lifetime),  # ends it even if this process is killed
            )

    def pause(seconds: float) -> int:
        """Sleep, check that everything lives, and return the present tick."""
        time.sleep(max(0, seconds))
        for name, process in running.items():
            if process.poll() is not None:
                sys.exit(f"the {name} ended with status {process.returncode}. The output:\n{log.read_text()}")
        return (time.monotonic_ns() - start) // PERIOD

    try:
        for name in commands:
            launch(name)
        while not record[: (tick := pause(0.5)), PEAK].any():
            if tick > START_TIMEOUT * RATE:
                sys.exit(f"the node never drove the plant. The output:\n{log.read_text()}")
        first = tick = pause(WARM_UP)
        victims = {
            seconds * (number + 1) // (options.kills + 1): ("controller", "plant")[number % 2]
            for number in range(options.kills)
        }
        memory, load, restarts = [], [], []
        for second in range(seconds):
            memory.append(_resident_megabytes(running["node"].pid))
            load.append(os.getloadavg()[0])
            if name := victims.get(second):
                running[name].kill()
                running.pop(name).wait()
            if name := victims.get(second - OUTAGE):
                launch(name)
                restarts.append((name, tick - first))
            if second % 60 == 0:
                late = np.count_nonzero(record[first : max(first, tick - RATE), ROUND_TRIP] > PERIOD / 1e3)
                print(f"minute {second // 60}: {memory[-1]:.1f} MB, {late} ticks late", file=sys.stderr)
            tick = pause(second + 1 - (pause(0) - first) / RATE)
        pause(0.5)  # for the last answers
    finally:
        for process in running.values():
            process.terminate()
        for process in running.values():
            process.wait()
    if options.keep:
        ticks = {"record": record[first:tick], "stalled": stalled[first:tick]}
        np.savez_compressed(options.keep, **ticks, memory=memory, load=load, log=log.read_text())
    return summary(np.array(record[first:tick]), np.array(stalled[first:tick]), restarts) | {
        "memory_mb": [min(memory), max(memory)],
        # Resident memory also falls, whenever the kernel takes back pages of libraries.
        "memory_growth_mb": float((memory - np.minimum.accumulate(memory)).max()),
        "load_average": np.percentile(load, [0, 50, 100]).round(1).tolist(),
    }


def in_a_stall(trips: np.ndarray, stalled: np.ndarray) -> np.ndarray:
    """Return whether the machine stalled between the tick before each and its answer, after ``trips`` [µs]."""
    ticks, before = np.arange(len(trips)), np.r_[0, np.cumsum(stalled)]
    ends = ticks + 1 + np.minimum(trips, PATIENCE / 1e3) // (PERIOD / 1e3)
    return before[np.minimum(ends.astype(int), len(trips))] > before[np.maximum(ticks - 1, 0)]


def after_a_break(broken: np.ndarray) -> np.ndarray:
    """Return whether each tick may act on the first inputs after a broken one."""
    lag = 3 + round(workload.DELAY * RATE)  # a tick to be sent in, up to two until a state follows, and the delay
    return np.convolve(broken, np.ones(1 + lag))[: len(broken)] > 0


def summary(record: np.ndarray, stalled: np.ndarray, restarts: list[tuple[str, int]]) -> dict[str, Any]:
    """Return the figures of a record. ``restarts`` are the processes restarted, each with its tick."""
    counted, quiet = record[:, ROUND_TRIP] > 0, ~in_a_stall(record[:, ROUND_TRIP], stalled)
    trips, own = (record[ticks, ROUND_TRIP].astype(float) for ticks in (counted, counted & quiet))
    answered, returns = trips[np.isfinite(trips)], []
    smooth = quiet & ~after_a_break(stalled | (record[:, SKIPPED] > 0))
    for name, tick in restarts:
        driven = np.flatnonzero(record[tick : tick + 10 * RATE, PEAK])
        ramp = record[tick + driven[0] :][: 2 * RATE] if len(driven) else np.full_like(record[:1], np.nan)
        calm = smooth[tick + driven[:1].sum() :][: len(ramp)]
        returns.append(
            {
                "restarted": name,
                "back_after_s": float(driven[0] / RATE) if len(driven) else None,
                "first_effort_nm": float(ramp[0, PEAK]),
                "largest_step_nm": float(ramp[:, STEP].max()),
                "largest_step_without_a_stall_nm": float(ramp[calm, STEP].max(initial=0)) if len(driven) else np.nan,
                "skipped_by_a_peer": int(np.nansum(ramp[:, SKIPPED])),
                "largest_effort_nm": float(ramp[:, PEAK].max()),
            }
        )
    gaps = np.diff(np.flatnonzero(record[:, ROUND_TRIP])) - 1
    return {
        "seconds": len(record) / RATE,
        "machine_stalled_percent": 100 * float(stalled.mean()),
        "all_ticks": _timeliness(trips),
        "ticks_without_a_stall": _timeliness(own),
        "plant_slept_through": int(gaps[gaps < OUTAGE * RATE / 2].sum()),
        "freezes": int(np.count_nonzero(np.diff(np.flatnonzero(trips <= PATIENCE / 1e3)) > PATIENCE // PERIOD)),
        "never_answered": len(trips) - len(answered),
        "round_trip_us": {
            name: round(np.percentile(answered, rank))
            for name, rank in (("median", 50), ("p99", 99), ("p99.9", 99.9), ("longest", 100))
        },
        "not_finite": int(record[:, NOT_FINITE].sum()),
        "returns": returns,
    }


def _timeliness(trips: np.ndarray) -> dict[str, float]:
    missed, late = (100 * float(np.mean(trips > limit / 1e3)) for limit in (PATIENCE, PERIOD))
    return {"states": len(trips), "missed_percent": missed, "late_percent": late}


def failures(figures: dict[str, Any]) -> list[str]:
    """Return the aims that were not met."""
    aims = {
        "memory": figures["memory_growth_mb"] <= LARGEST_GROWTH,
        "finite efforts": not figures["not_finite"],
        "missed ticks": figures["ticks_without_a_stall"]["missed_percent"] < MOST_MISSED,
        "late ticks": figures["ticks_without_a_stall"]["late_percent"] < MOST_MISSED,
        "return by a ramp": all(
            each[jump] < LARGEST_STEP
            for each in figures["returns"]
            for jump in ("first_effort_nm", "largest_step_without_a_stall_nm")
        ),
    }
    return [aim for aim, met in aims.items() if not met]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--minutes", type=float, default=30.0, help="default: 30")
    add("--joints", type=int, default=29, help="default: 29")
    add("--kills", type=int, default=8, help="of the controller and the plant in turn, by SIGKILL (default: 8)")
    add("--priority", choices=PRIORITIES, default="normal", help="nice is -15; realtime, SCHED_RR")
    add("--udp", action="store_true", help="keep the node off shared memory, by a read-only /dev/shm; needs root")
    add("--visitor", action="store_true", help="a subscriber joins and leaves about once a second")
    add("-p", "--parameter", action="append", default=[], metavar="KEY:=VALUE", help="a further parameter of the node")
    add("--keep", type=Path, metavar="FILE.npz", help="save every tick's record, and the processes' output")
    options = parser.parse_args()
    if options.joints < 1 or options.kills < 0 or not 15 * (options.kills + 1) <= 60 * options.minutes <= 6 * 3600:
        parser.error("needs a joint, 15 s before and after each kill, and at most 360 minutes")
    if options.keep and (options.keep.exists() or options.keep.suffix != ".npz" or not options.keep.parent.is_dir()):
        parser.error("--keep must name a new .npz file in a folder that exists")
    isolate(os.environ)
    raise_priority(options.priority)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwind, so that the children end too.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:  # in memory: a write to disk would stall the plant
        figures = soak(options, Path(folder))
    machine = f"{platform.machine()}, {len(os.sched_getaffinity(0))} cores, {options.priority} priority"
    print(json.dumps({"machine": machine, **figures, "failed": failures(figures)}, indent=2))
    return bool(failures(figures))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
