"""The part of ``offline.py`` that sets ``replay`` beside rosbags, and a run time beside a sweep, in CPU time."""

from __future__ import annotations

import contextlib
import io
import resource
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import messages
import numpy as np
import rosbags_peer
import timing
import workload
from rosbags import rosbag2

from actuator_sim import Pipeline, cli
from actuator_sim.fit.output import parameter_text
from actuator_sim.loop.topics import FIELDS, JOINT_STATE
from actuator_sim.loop.wire import JointStateWriter
from actuator_sim.offline import run_time
from actuator_sim.offline.playback import Playback

Inputs = tuple[Path, Path]
"""A parameter file and a bag."""


def humanoid(folder: Path, seconds: float) -> Inputs:
    """Write a sqlite3 bag of 29 joints: states with efforts at 500 Hz, and positions in another order at 50 Hz."""
    names, rate, motion = workload.joint_names(29), 500, workload.motion(29, 500)
    state, command = JointStateWriter(names, FIELDS), JointStateWriter(names[::-1], ["position"])
    with rosbag2.Writer(path := folder / "humanoid", version=8) as bag:
        add = partial(bag.add_connection, msgtype=JOINT_STATE, typestore=rosbags_peer.types())
        states, commands = add("/joint_states"), add("/joint_commands")
        for tick in range(round(seconds * rate)):
            stamp, (position, velocity, target, _) = (rate + tick) * 10**9 // rate, (v[tick % rate] for v in motion)
            state.position[:], state.velocity[:], state.effort[:] = position, velocity, target - position
            command.position[:] = target[::-1]
            if tick % 10 == 0:
                bag.write(commands, stamp, command.message(stamp))
            bag.write(states, stamp + 100_000, state.message(stamp))
    (file := folder / "humanoid.yaml").write_text(parameter_text(workload.parameters(29, rate)))
    return file, path


def in_this_process(*arguments: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
        assert not cli.main([*map(str, arguments), "--json"]), errors.getvalue()


def warm_cost(*arguments: object) -> float:
    """Return the CPU time [s] of a command in this process."""
    started = time.process_time()
    in_this_process(*arguments)
    return time.process_time() - started


def warm_peer_cost(*arguments: object) -> float:
    """Return the same of the peer. It gets a process of its own, since Warp's objects slow the garbage collector."""
    return float(subprocess.check_output([sys.executable, *map(str, arguments), "--again"]))


def whole_cost(*arguments: object) -> float:
    """Return the CPU time [s] of a new Python process."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def beside_rosbags(usual: Mapping[str, Inputs], folder: Path, seconds: float, rounds: int) -> None:
    """Print the table for the ``usual`` recordings, and for two other kinds that are written to ``folder``."""
    recordings = {
        **usual,
        f"sqlite3, 29 joints, {seconds:g} s": humanoid(folder, seconds),
        f"mapped, {messages.TICKS / messages.RATE:g} s": messages.write_recording("mapped, with gains", folder),
    }
    ours = ("`replay --no-run-time`", "`replay`")
    over = (f"{name} / {peer}" for name in ours for peer in ("raw", "deserialised"))
    timing.print_headings("CPU s", "Start-up", "rosbags, raw", "rosbags, deserialised", *ours, *over)
    for name, (file, bag) in recordings.items():
        lines = [("replay", file, bag, "--no-run-time"), ("replay", file, bag)]
        peers = [(rosbags_peer.__file__, bag, kind) for kind in ("raw", "deserialised")]
        warm = [*(partial(warm_peer_cost, *one) for one in peers), *(partial(warm_cost, *line) for line in lines)]
        whole = [partial(whole_cost, *one) for one in (*peers, *(("-m", "actuator_sim", *line) for line in lines))]
        in_this_process(*lines[1])  # which also fills Warp's cache
        turns = [[contender() for contender in (*warm, *whole)] for _ in range(rounds)]
        columns = list(zip(*turns, strict=True))
        figures = columns[: len(warm)], columns[len(warm) :]
        for start, times in zip(("left out", "included"), figures, strict=True):
            ratios = (timing.ratios(own, peer) for own in times[2:] for peer in times[:2])
            timing.print_row(name, start, *(f"{np.median(one):.2f}" for one in times), *map(timing.spread, ratios))


def paces(*line: object) -> tuple[float, float]:
    """Return a command's CPU time [µs] for each tick of the recording, and for each tick that its run times play.

    The latter includes building the rollout, thinning the tape and going back. Thinned-out ticks do not count.
    """
    spent: dict[str, float] = defaultdict(float)
    ticks: dict[str, int] = defaultdict(int)

    def measured(owner: Any, name: str, key: str, count: Callable[..., int]) -> Any:
        function = getattr(owner, name)

        def call(*arguments: Any, **options: Any) -> Any:
            started, result = time.process_time(), function(*arguments, **options)
            spent[key] += time.process_time() - started
            ticks[key] += count(*arguments)
            return result

        return patch.object(owner, name, call)

    with (
        measured(Playback, "play", "recording", lambda playback, *_: playback.ticks),
        measured(run_time, "run_times", "run time", lambda *_: 0),
        measured(Pipeline, "play", "tape", lambda _, tape: tape.count),
    ):
        in_this_process(*line)
    return 1e6 * spent["recording"] / ticks["recording"], 1e6 * spent["run time"] / ticks["tape"]


def beside_sweep(inputs: Inputs, sweeps: Mapping[int, Sequence[str]], rounds: int) -> None:
    """Print the pace of run times. ``sweeps`` has the options for each number of variants."""
    jobs = {"`replay`": (1, ("replay", *inputs))}
    jobs |= {f"`sweep` of {worlds}": (worlds, ("sweep", *inputs, *options)) for worlds, options in sweeps.items()}
    timing.print_headings("CPU µs for a tick of one world", "The recording", "The run time", "Run time / recording")
    for name, (worlds, line) in jobs.items():
        recording, running = (np.array([paces(*line) for _ in range(rounds + 1)][1:]).T / worlds).tolist()
        timing.print_row(name, *map(timing.spread, (recording, running, timing.ratios(running, recording))))
