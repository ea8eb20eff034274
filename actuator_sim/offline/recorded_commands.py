"""Reads a recording's commands once, as the node's loop would take them, for a body to follow."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actuator_sim.config.schema import Config
from actuator_sim.errors import UserError
from actuator_sim.flags import LARGEST_POSITION, LARGEST_VELOCITY, Status
from actuator_sim.loop.loop import Listener, Loop
from actuator_sim.loop.routes import BadMessage, JointArrays
from actuator_sim.loop.topics import FIELDS, GAINS, STATES
from actuator_sim.offline.playback import open_log
from actuator_sim.offline.recorded_loop import as_recorded, scheduled
from actuator_sim.offline.recording import Recording
from actuator_sim.offline.schedule import LEFT_OUT
from actuator_sim.offline.stamps import Times
from actuator_sim.pipeline import Pipeline
from actuator_sim.report.output import PATIENCE, progress

_SENTINELS = {"position": LARGEST_POSITION, "velocity": LARGEST_VELOCITY, "effort": math.inf}
_LONGEST_TRAJECTORY = 3_600_000_000_000  # ns
_BATTERY_INPUTS = ("load_current", "charger_connected")


@dataclass(frozen=True)
class Track:
    """Each row of ``values`` holds from its entry in ``times`` [ns], which start at 0, until the next."""

    times: Times
    values: NDArray[Any]

    def at(self, times: Any) -> NDArray[Any]:
        """Return the row that holds at a time [ns], or one for each of several."""
        return np.asarray(self.values[self.times.searchsorted(times, "right") - 1])


@dataclass(frozen=True)
class RecordedCommands:
    """What a recording of ``length`` [ns] gave the set-up. Rows have a value for each joint or battery.

    ``tracks`` has the targets (`FIELDS`), the watchdogs' ``status``, and those of `GAINS`, ``inputs/NAME``,
    ``load_current`` and ``charger_connected`` that it holds. NaN is a target or a gain that is not commanded.
    """

    tracks: dict[str, Track]
    motion: dict[str, Track]
    """The recorded ``position`` and ``velocity``, for as long as a joint has had no command."""
    length: int
    state_period: int
    """The time [ns] of the second state."""
    wrapping: set[str]
    sources: dict[str, Any]
    """The topics that were read, under the names of a replay's JSON."""
    notes: list[str]


class _Changes:
    """Keeps the rows in which a view has changed. For values that are interpolated, ``ends`` adds those before."""

    def __init__(self, view: NDArray[Any], ends: bool = False) -> None:
        self._view, self._last, self._ends = view, view.tobytes(), ends
        self._times, self._rows, self._looked = [0], bytearray(self._last), 0

    def look(self, time: int) -> None:
        if (row := self._view.tobytes()) != self._last:
            if self._ends and self._looked > self._times[-1]:
                self._times.append(self._looked)
                self._rows += self._last
            if time == self._times[-1]:
                del self._times[-1], self._rows[-len(row) :]
            self._times.append(time)
            self._rows += row
            self._last = row
        self._looked = time

    def track(self) -> Track:
        rows = np.frombuffer(self._rows, self._view.dtype).reshape(len(self._times), len(self._view))
        return Track(np.array(self._times), rows)


class _GainsLoop(Loop):
    """A loop that also shows the ``gains`` that it was given."""

    def __init__(self, pipeline: Pipeline, settings: Any) -> None:
        super().__init__(pipeline, Listener(), simulated=True, settings=settings)
        self.gains = {name: np.full(len(pipeline.joint_names), math.nan) for name in GAINS}

    def on_command(self, command: JointArrays, now: int) -> None:
        super().on_command(command, now)
        for name in command.held.keys() & GAINS:
            self.gains[name][:] = command.held[name][self.commands.router.find(command).match.items]


def read_commands(
    paths: Sequence[Path],
    config: Config,
    states: Sequence[str],
    commands: Sequence[str],
    decimal: str | None,
    use_sim_time: bool | None,
    timeout_chosen: bool,
) -> RecordedCommands:
    """Read a bag or a table. The last arguments are those of `Recording`, `open_log` and `as_recorded`."""
    with open_log(paths, lambda: config, states, commands, decimal, following=True) as bag:
        recording = Recording(bag, config, states, commands, False, use_sim_time, following=True)
        settings, notes = as_recorded(recording, config.settings, timeout_chosen)
        # It is never stepped. It is built as a run's is, so that both share one compiled kernel.
        loop = _GainsLoop(Pipeline(config, device="cpu", statistics=True, as_batch=True, note_refusals=True), settings)
        with np.errstate(all="ignore"):
            tracks, motion, length = _play(recording, loop)
    schedule, dropped = recording.schedule, [f"dropped {count} on {cause}" for cause, count in loop.dropped.items()]
    if recording.commands and loop.commands.silences()[1].all():
        missing = f"{bag.name} has no usable command on {', '.join(recording.commands)}"
        raise UserError("; ".join((missing, *dropped, *bag.notes)))
    if not length:
        raise UserError(f"no time passes in {bag.name}, so there is nothing to follow")
    if not recording.commands and (unused := recording.unused()):
        notes.append(f"{bag.name} has no commands for these joints{unused}")
    for name in loop.pipeline.custom_inputs:
        notes += [f"the recording has no ~/inputs/{name}, so that input stays at 0"] * (f"inputs/{name}" not in tracks)
    sources = {
        "states": recording.states,
        "commands": list(recording.commands),
        "not_taken": recording.not_taken,
        "orders": recording.orders,
        "not_counted": schedule.not_counted / 1e9,
    }
    second = schedule.now[np.flatnonzero(schedule.stamps)[1:2]] - schedule.now[0]
    notes = [*bag.notes, *recording.notes, *notes, *dropped]
    return RecordedCommands(tracks, motion, length, int(second.sum()), recording.wrapping, sources, notes)


def _play(recording: Recording, loop: _GainsLoop) -> tuple[dict[str, Track], dict[str, Track], int]:
    """Hand the loop every message, and return what became of its targets and inputs, and of its states.

    Also return how long that took [ns]. Without states, a recording lasts until its last trajectory has ended.
    """
    pipeline, handlers, decode = loop.pipeline, recording.handlers(loop, ticking=False), recording.state_decoder()
    needed = dict(zip(FIELDS, loop.origins.targets, strict=True)) | {"status": pipeline.inputs.status[0]}
    views = needed | loop.gains | {name: getattr(pipeline.inputs, name)[0] for name in _BATTERY_INPUTS}
    views |= {f"inputs/{name}": values[0] for name, values in pipeline.custom_inputs.items()}
    unset = {name: view.tobytes() for name, view in views.items()}
    given = {name: _Changes(view) for name, view in views.items()}
    motion = {name: _Changes(view, ends=True) for name, view in zip(FIELDS[:2], loop.origins.states, strict=False)}
    loop.states.ignore_velocity(recording.contradicted)
    start = last = int(recording.schedule.now[0])

    indirect, tick = loop.indirect, round(1e9 / loop.settings.rate)
    indirect.has_states = bool(recording.states)

    def look(until: int) -> None:
        """Note the targets from the last message up to this time [ns]."""
        time, step = last, 0
        while True:
            if indirect.active:
                loop.follow(step, time)
            if step and time == until:
                return
            for changes in given.values():
                changes.look(time - start)
            if not indirect.active or time == until:
                return
            step = min(max(indirect.steady_for, tick - (time - start) % tick), until - time)
            time += step

    with progress("Reading commands", len(recording.schedule.order), "messages", PATIENCE) as step:
        waiting = True
        for (topic, data), now, _, stamp, mark in scheduled(recording, step):
            if now > last:
                look(now)
                last = now
            if mark == LEFT_OUT:
                continue
            if not stamp:
                if topic in handlers:
                    handlers[topic](data, now)
                continue
            (state := decode(data)).stamp = stamp
            try:
                loop.on_state(state, now, answer=False)
            except BadMessage as cause:
                loop.drop(STATES.name, cause)
            if waiting:
                waiting = bool((views["status"] & Status.WAITING).any())
                for changes in motion.values():
                    changes.look(now - start)
        if not recording.states and (remaining := indirect.remaining):
            if remaining > _LONGEST_TRAJECTORY:
                raise UserError(
                    f"the last trajectory of {recording.bag.name} ends more than an hour after the recording"
                )
            look(last + remaining)
            last += remaining
        look(last)
    tracks = {name: changes.track() for name, changes in given.items()}
    tracks["status"].values[:] &= ~Status.STALE  # the body's own states are never late
    for name, largest in _SENTINELS.items():
        tracks[name].values[~(np.abs(tracks[name].values) < largest)] = math.nan
    kept = {name: one for name, one in tracks.items() if name in needed or one.values.tobytes() != unset[name]}
    return kept, {name: changes.track() for name, changes in motion.items()}, last - start
