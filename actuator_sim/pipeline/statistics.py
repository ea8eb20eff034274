"""Keeps the state of `actuator_sim.actuators.statistics` where the host can read it and start it again."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, cached_property, partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from actuator_sim.actuators.part import Part
from actuator_sim.actuators.statistics import BatteryStatistics, JointStatistics, WorldStatistics
from actuator_sim.actuators.trip_statistics import CAUSE_BITS, TRIP_ARRAYS
from actuator_sim.codegen.steps import Barrier, Member, Stage, Step
from actuator_sim.config.schema import Config
from actuator_sim.pipeline.buffers import Buffer, Shapes, view_of
from actuator_sim.pipeline.worlds import Ids, scatter

Sums = Mapping[str, NDArray[Any]]
"""The state fields of one part of the statistics, each with a row for each world."""

_PARTS: Mapping[str, Any] = {"joint": JointStatistics, "battery": BatteryStatistics, "world": WorldStatistics}


@cache
def _fields(window: str) -> Mapping[str, Mapping[str, tuple[Any, float]]]:
    """Return each field's type and first value, by owner. Only ``total`` counts trips."""
    fields = {}
    for owner, part in _PARTS.items():
        # These parts' START takes no arguments, so it can run in Python.
        starts = dict(zip(part.START.writes, part.START.function.func(), strict=True))
        fields[owner] = {name: (field.dtype, starts.get(name, 0)) for name, field in part.STATE.items()}
    return {**fields, **TRIP_ARRAYS} if window == "total" else fields


def statistics_shapes(worlds: int, joints: int, batteries: int) -> Shapes:
    """Return the arrays that `Statistics` needs in its buffer."""
    widths = {"joint": joints, "battery": batteries, "world": 1, "cause": CAUSE_BITS}
    return {
        f"{window} {owner} {name}": ((rows, widths[owner.split()[0]]), np.dtype(wp.dtype_to_numpy(dtype)))
        for window, rows in {"total": worlds, "message": 1, "diagnostics": 1}.items()
        for owner, fields in _fields(window).items()
        for name, (dtype, _) in fields.items()
    }


class Window:
    """The statistics since they were last cleared.

    An ``owner`` is ``joint``, ``battery`` or ``world``; in the total, also one of `TRIP_ARRAYS`.
    """

    def __init__(self, name: str, buffer: Buffer) -> None:
        self._fields = _fields(name)
        self._views: dict[str, dict[str, NDArray[Any]]] = {}
        self._arrays: dict[str, dict[str, Any]] = {}
        self._places: dict[str, NDArray[np.intp]] = {}
        """Where in the flat arrays each world's joints and batteries are: each batch has a stretch of its own."""
        for owner, fields in self._fields.items():
            self._views[owner] = {key: buffer.views[f"{name} {owner} {key}"].ravel() for key in fields}
            self._arrays[owner] = {key: buffer.arrays[f"{name} {owner} {key}"] for key in fields}
            shape = buffer.views[f"{name} {owner} {next(iter(fields))}"].shape
            self._places[owner] = np.full(shape, -1) if owner in _PARTS else np.arange(math.prod(shape)).reshape(shape)
            for key, (_, start) in fields.items():
                self._views[owner][key][:] = start
        self._buffer, self._name, self._span = buffer, name, buffer.span(f"{name} ")
        self._memory = buffer.host.numpy()[self._span].data
        self._empty = bytes(self._memory)
        buffer.push(self._span)

    def stages(self, owner: str, part: Part, columns: Sequence[int]) -> list[Stage]:
        """Return the stages in which a part keeps the statistics of these joints or batteries, in every world."""
        places = self._places[owner]
        start = int(places.max()) + 1
        end = start + len(places) * len(columns)
        places[:, columns] = np.arange(start, end).reshape(len(places), -1)
        state = SimpleNamespace(**{key: array[start:end] for key, array in self._arrays[owner].items()})
        member = Member(part, part.STATE, state, state)
        return [Stage(law, member) for law in part.laws()]

    def read(self, owner: str, ids: Ids = None) -> Sums:
        """Return a copy of each field."""
        return {key: self.field(owner, key, ids) for key in self._views[owner]}

    def field(self, owner: str, key: str, ids: Ids = None) -> NDArray[Any]:
        """Return a copy of one field, with a row for each of these worlds."""
        return self._views[owner][key][self._places[owner] if ids is None else self._places[owner][ids]]

    def cell(self, owner: str, key: str, column: int) -> Any:
        """Return a live view of one entry of the first world, which is read several times faster than an array."""
        return self._views[owner][key][self._places[owner][0, column] :][:1].data

    def unordered(self, owner: str, key: str) -> Any:
        """Return a live view of one field, in no set order, which shows quickly whether it has changed."""
        return self._views[owner][key].data

    def copy_worlds(self, ids: NDArray[np.intp]) -> Callable[[], None]:
        """Copy these worlds' statistics, and return the function that puts them back."""
        self._buffer.fetch(self._span)
        words = self._words(ids)
        return partial(self._write, words, np.frombuffer(self._memory, np.int32)[words])

    def clear(self) -> None:
        """Start again."""
        self._memory[:] = self._empty
        self._buffer.push(self._span)

    def clear_worlds(self, ids: NDArray[np.intp]) -> None:
        """Start again in these worlds."""
        self._write(self._words(ids), np.frombuffer(self._empty, np.int32)[self._first_words[0]])

    @cached_property
    def _first_words(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The 4-byte words of the window that are the first world's, and how far on each is in the next world."""
        words, strides = [], []
        for owner, views in self._views.items():
            first, second = self._places[owner][[0, min(1, len(self._places[owner]) - 1)]]
            for key, view in views.items():
                start, size = self._buffer.spans[f"{self._name} {owner} {key}"][0], view.itemsize // 4
                words.append(np.add.outer((start - self._span.start) // 4 + first * size, np.arange(size)).ravel())
                strides.append(np.repeat((second - first) * size, size))
        return np.concatenate(words), np.concatenate(strides)

    def _words(self, ids: NDArray[np.intp]) -> NDArray[np.intp]:
        first, strides = self._first_words
        return np.asarray(first + np.multiply.outer(ids, strides))

    def _write(self, words: NDArray[np.intp], values: NDArray[np.int32]) -> None:
        np.frombuffer(self._memory, np.int32)[words] = values
        if self._buffer.device is not self._buffer.host and words.size:
            scatter(view_of(self._buffer.device, len(self._empty) // 4, wp.int32, self._span.start), words, values)


class Statistics:
    """``total`` covers each world's ticks since its reset. The readers of the two other windows clear them.

    Those are brief, and are for a loop, which reads them between ticks. Without ``windows`` they stay empty.
    """

    def __init__(self, buffer: Buffer, config: Config, windows: bool) -> None:
        self.total, self.since_message = Window("total", buffer), Window("message", buffer)
        self.since_diagnostics = Window("diagnostics", buffer)
        self._brief = [self.since_message, self.since_diagnostics] if windows else []
        self._buffer, self._config = buffer, config

    def joint_stages(self, columns: Sequence[int], has_motor: bool, has_heat: bool) -> list[Step]:
        """Return the steps for one batch of joints. Only ``total`` keeps the time."""
        motors = (group.motor for group in self._config.groups if group.motor)
        part = JointStatistics(has_motor, has_heat, any(any(motor.column("pole_pairs")) for motor in motors))
        stages = [stage for window in (self.total, *self._brief) for stage in window.stages("joint", part, columns)]
        return [*stages, Barrier(), Stage(part.TIME, stages[0].member)]

    def battery_stages(self, columns: Sequence[int]) -> list[Stage]:
        """Return the stages for one batch of batteries."""
        has_brake = any(battery.brake for battery in self._config.batteries)
        parts = {
            window: BatteryStatistics(window is not self.total, has_brake) for window in (self.total, *self._brief)
        }
        return [stage for window, part in parts.items() for stage in window.stages("battery", part, columns)]

    def world_stages(self) -> list[Stage]:
        """Return the stages that follow all others, on the arrays of `WORLD_INPUTS`."""
        config = self._config
        feeders = wp.array(config.feeders(), dtype=wp.int32)
        arrays = {
            key: self._buffer.arrays[f"total {owner} {key}"] for owner in TRIP_ARRAYS for key in TRIP_ARRAYS[owner]
        }
        has_computer = any(battery.computer for battery in config.batteries)
        return self.total.stages("world", WorldStatistics(feeders, len(config.batteries), has_computer, arrays), [0])

    def reset(self, ids: Ids) -> None:
        """Start every window again, in these worlds."""
        for window in (self.total, *self._brief):
            if ids is None:
                window.clear()
            else:
                window.clear_worlds(ids)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave out the ticks and resets inside."""
        span = self._buffer.span("total ", "diagnostics ")
        self._buffer.fetch(span)
        kept = self._buffer.host.numpy()[span].copy()
        yield
        self._buffer.host.numpy()[span] = kept
        self._buffer.push(span)
