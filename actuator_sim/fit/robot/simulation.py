"""Repeats a log's ticks in a `Pipeline` with a world for each variant of the unknowns."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actuator_sim.actuators.computer import Computer
from actuator_sim.actuators.pack import Pack
from actuator_sim.actuators.trips import Driver
from actuator_sim.config.schema import Config
from actuator_sim.config.tables import Rows
from actuator_sim.fit.robot.logs import RobotLog
from actuator_sim.fit.robot.unknowns import FreeKey
from actuator_sim.flags import Limit
from actuator_sim.offline.comparison import OUTPUTS
from actuator_sim.offline.readings import Readings
from actuator_sim.pipeline import Pipeline
from actuator_sim.pipeline.tape import Tape
from actuator_sim.report.figure import Array

_QUICK = 50_000  # ticks in all logs, past which only every few are played
_LONGEST_TICK = 0.01  # s, after that
_HEAT_STEP = 0.1  # s between the temperatures that are kept
_SHORTFALL_TICKS = 3000  # of a log, that are looked at for joints that fall short
_SLIGHT = 0.03  # of a joint's peak effort: a shortfall that counts half
_BLOCK = 16  # worlds that the CPU's kernel takes at once. Whole blocks also let set-ups share a kernel
_NO_TRIPS = {
    Pack: {"cutoff_voltage": 0.0, "overvoltage": math.inf, "overcurrent": math.inf, "overtemperature": math.inf},
    Driver: {"undervoltage": 0.0, "overvoltage": math.inf, "overtemperature": math.inf},
    Computer: {"min_voltage": 0.0},
}


@dataclass(frozen=True)
class WorldTraces:
    """A quantity at ``ticks`` [s], with the shape (ticks, worlds, batteries or joints)."""

    ticks: Array
    values: NDArray[np.float32]


@dataclass(frozen=True)
class Outcome:
    """The ``traces`` by quantity, and each world's share of the time in which the measured effort was out of reach."""

    traces: dict[str, WorldTraces]
    limited: Array


def first_temperatures(config: Config, readings: Sequence[Readings]) -> dict[str, list[float]]:
    """Return ``initial_temperature`` [°C] by group as measured. A joint with no sensor gets the others' mean."""
    first = {one.owner: float(one.values[0]) for one in readings if one.quantity == "temperature"}
    found = {}
    for group in config.groups:
        if known := [first[joint] for joint in group.joints if joint in first]:
            values = [first.get(joint, sum(known) / len(known)) for joint in group.joints]
            found[f"actuators.{group.name}.motor.initial_temperature"] = values
    return found


class RobotSimulation:
    """Runs logs with the ``unknowns`` at any values. Those that are not among them stay as the set-up has them.

    The robot ran, so nothing may switch it off here: a poor first guess would leave no error to follow.
    """

    def __init__(self, logs: Sequence[RobotLog], unknowns: Sequence[FreeKey]) -> None:
        self._unknowns, self._worlds = unknowns, _BLOCK * math.ceil((len(unknowns) + 1) / _BLOCK)
        self._ticks = sum(log.tape.count for log in logs)
        self._pipelines: dict[str, Pipeline] = {}
        self._tapes: dict[int, Tape] = {}

    def run(self, log: RobotLog, readings: Sequence[Readings], variants: Array) -> Outcome:
        """Run a log with each row of x in ``variants`` as a world, and keep the quantities of the ``readings``."""
        pipeline, rows = self._pipeline(log), variants[np.minimum(np.arange(self._worlds), len(variants) - 1)]
        pipeline.reset()
        live = pipeline.live
        changes: dict[str, Rows] = {name: [row] for name, row in first_temperatures(pipeline.config, readings).items()}
        for name in self._heated - changes.keys():
            changes[name] = [log.playback.config.keys()[name][0].column("ambient_temperature")]
        for unknown, column in zip(self._unknowns, rows.T, strict=True):
            changes[unknown.name] = live.table(unknown.name, [unknown.parameter(unknown.values(x)) for x in column])
        pipeline.apply(changes)
        tape, outputs, worlds = self._tape(log), pipeline.outputs, slice(len(variants))
        heat_stride = int(_HEAT_STEP * tape.count / (log.before.figures["duration"] or 1))
        recorders = {
            name: _KeptOutputs(
                [getattr(outputs, OUTPUTS[name])[worlds]], tape.count, heat_stride * (name == "temperature")
            )
            for name in {one.quantity for one in readings}
        }
        views = [
            view[worlds] for view in (outputs.demanded_effort, outputs.min_effort, outputs.max_effort, outputs.limit)
        ]
        shortfall = _KeptOutputs(views, tape.count, math.ceil(tape.count / _SHORTFALL_TICKS))
        times = _play(pipeline, tape, [*recorders.values(), shortfall])
        traces = {name: WorldTraces(times[one.ticks], one.kept[0]) for name, one in recorders.items()}
        return Outcome(traces, _limited_share(*shortfall.kept) * (pipeline.config.settings.effort_source == "measured"))

    @property
    def _heated(self) -> set[str]:
        paths = (unknown.part.block.path for unknown in self._unknowns if unknown.key == "winding_time_constant")
        return {f"{path}.initial_temperature" for path in paths}

    def _pipeline(self, log: RobotLog) -> Pipeline:
        playback = log.playback
        if (kind := repr(playback.recording.changes)) not in self._pipelines:
            changes = {unknown.name: unknown.parameter(unknown.start) for unknown in self._unknowns}
            config = playback.configure(changes | dict.fromkeys(self._heated, 25.0) | _as_it_ran(playback.config))
            # A state in the parameters is an event at the start, which would undo each log's own.
            script = tuple(event for event in config.script if event.name != event.parameter)
            options: dict[str, Any] = {"recorded_motion": True, "recorded_voltage": playback.recorded_voltage}
            self._pipelines[kind] = Pipeline(
                replace(config, script=script), self._worlds, "cpu", note_refusals=True, **options
            )
        return self._pipelines[kind]

    def _tape(self, log: RobotLog) -> Tape:
        if id(log) not in self._tapes:
            step = log.before.figures["duration"] / log.tape.count
            stride = min(math.ceil(self._ticks / _QUICK), int(1.01 * _LONGEST_TICK / (step or 1)))
            self._tapes[id(log)] = log.tape.thinned(stride, log.playback.config) if stride > 1 else log.tape
        return self._tapes[id(log)]


def _as_it_ran(config: Config) -> dict[str, float]:
    """Return the keys for a robot that nothing switches off, in real time."""
    keys = {f"batteries.{battery.name}.time_scale": 1.0 for battery in config.batteries}
    for part in config.parts:
        keys |= {f"{part.block.path}.{key}": off for key, off in _NO_TRIPS.get(part.block.kind, {}).items()}
    return keys


class _KeptOutputs:
    """Keeps some outputs of ``ticks`` ticks: of the first, of each ``stride``-th, and of the last."""

    def __init__(self, views: Sequence[NDArray[Any]], ticks: int, stride: int) -> None:
        self.ticks = np.unique(np.append(np.arange(0, ticks, max(stride, 1)), ticks - 1))
        self.kept = [np.empty((len(self.ticks), *view.shape), view.dtype) for view in views]
        self._pairs, self._row, self._due = list(zip(self.kept, views, strict=True)), 0, [*self.ticks.tolist(), -1]

    def take(self, tick: int) -> None:
        if tick == self._due[self._row]:
            for kept, view in self._pairs:
                kept[self._row] = view
            self._row += 1


def _play(pipeline: Pipeline, tape: Tape, recorders: Sequence[_KeptOutputs]) -> Array:
    """Give every world the tape's inputs, and return each tick's time [s]."""
    inputs = vars(pipeline.inputs) | {f"custom_{name}": view for name, view in pipeline.custom_inputs.items()}
    times = list[float]()
    for piece in tape:
        if callable(piece):
            piece(pipeline)
            continue
        changing = []
        for name in inputs.keys() - {"dt"}:
            inputs[name][:] = (rows := piece[name])[0]
            changing += [] if rows[1:].tobytes() == rows[:-1].tobytes() else [(inputs[name], rows)]
        for row, dt in enumerate(piece["dt"][:, 0].tolist()):
            for view, rows in changing:
                view[:] = rows[row]
            pipeline.step(dt)
            for recorder in recorders:
                recorder.take(len(times))
            times.append(pipeline.time)
    return np.array(times)


def _limited_share(demands: NDArray[Any], least: NDArray[Any], most: NDArray[Any], limits: NDArray[Any]) -> Array:
    """Return each world's share of the ticks in which a joint lacks voltage. A slight lack counts less, smoothly."""
    lacking = np.nan_to_num(abs(demands - np.clip(demands, least, most))) * (limits & Limit.VOLTAGE != 0)
    short = (lacking / (np.nan_to_num(abs(demands)).max(axis=0) + 1e-9)).sum(axis=2)
    return np.asarray((short / (short + _SLIGHT)).mean(axis=0, dtype=float))
