"""A delay on commands, in steps or in seconds."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import warp as wp

from actuator_sim.actuators.input_processors.base import InputProcessorBase
from actuator_sim.codegen.steps import Field, Law
from actuator_sim.errors import ConfigError
from actuator_sim.parameters import Parameter

EXACT_RATE = 10_000.0
"""Tick rate [Hz] up to which a delay in seconds keeps every command, unless the part is sized for more."""
MOST_VALUES = 100_000_000
"""What delays may keep, over all joints and worlds. A value takes up to 24 bytes."""

_SKIP = -1  # in place of a row: this value is not stored
_TOLERANCE = wp.constant(wp.float64(1.0e-6))  # a command this close to due is due [s]


@wp.func
def _after(row: int, rows: int) -> int:
    return wp.where(row + 1 < rows, row + 1, 0)


@wp.func
def _before(row: int, steps: int, rows: int) -> int:
    return wp.where(row < steps, row - steps + rows, row - steps)


@wp.func
def _schedule_by_steps(delay_steps: int, ticks: int, rows: int, newest: int, stored: int) -> tuple[int, int, int, int]:
    """Return the row for this value and the row ``delay_steps`` old, or the oldest; then the new state."""
    if ticks == 0 and stored == 1 and delay_steps > 0:
        return _SKIP, newest, newest, stored
    advance = wp.where(stored < 2, 1, ticks)  # a step that takes no time replaces the newest value
    row = wp.where(advance == 0, newest, _after(newest, rows))
    count = wp.min(stored + advance, rows - 1)
    return row, _before(row, wp.min(delay_steps, count - 1), rows), row, count


@wp.func
def _schedule_by_time(
    time: float, dt: float, dates: wp.array2d[wp.float64], clock: wp.float64, newest: int, stored: int, slot: int
) -> tuple[int, int, int, int, wp.float64]:
    """Return the row for this value and the newest row at least ``time`` old, or the oldest; then the new state.

    Where ticks are too short for the ring, it keeps evenly spaced values, so none acts early.
    """
    rows = dates.shape[0]
    now = clock + wp.float64(dt)
    row = wp.max(newest, 0)  # which spares each index Warp's rule for negative ones
    waited = float(now - dates[row, slot])
    count = stored
    written = int(_SKIP)
    if stored > 1 and waited == 0.0:
        written = row
    elif stored < 2 or (stored < rows and waited * float(rows - 4) >= time * 0.999):
        row = _after(row, rows)
        count = stored + 1
        written = row
        dates[row, slot] = now
    until = now - wp.float64(time) + _TOLERANCE
    due = wp.max(_before(row, count - 1, rows), 0)
    while count > 1 and dates[_after(due, rows), slot] <= until:
        due = _after(due, rows)
        count -= 1
    return written, due, row, count, now


@wp.func
def _exchange(bundle: wp.vec4, ring: wp.array2d[wp.vec4], write_row: int, read_row: int, slot: int) -> wp.vec4:
    """Store ``bundle`` in the ring, and return the one that is due."""
    if write_row != _SKIP:
        ring[write_row, slot] = bundle
    return ring[read_row, slot]


@wp.func
def _bundle_command(target_position: float, target_velocity: float, feedforward: float, commanded: float) -> wp.vec4:
    return wp.vec4(target_position, target_velocity, feedforward, commanded)


@wp.func
def _unbundle_command(bundle: wp.vec4) -> tuple[float, float, float, float]:
    return bundle[0], bundle[1], bundle[2], bundle[3]


_EXCHANGE = Law(_exchange, "bundle")
_BY_STEPS = Law(_schedule_by_steps, "write_row", "read_row", "newest", "stored")
_BY_TIME = Law(_schedule_by_time, "write_row", "read_row", "newest", "stored", "clock", symmetric=True)


def check_delayed_values(count: int) -> None:
    """Raise `ValueError` if delays would have to keep too many values."""
    if count > MOST_VALUES:
        raise ValueError(
            f"the delays would keep {count:,} past values over all joints and worlds, and the limit is "
            f"{MOST_VALUES:,}: shorten the delay, or lower the rate or the number of joints or worlds"
        )


def steps_parameter(doc: str) -> Parameter:
    """Declare a delay in ticks. It sizes a ring, so it cannot change at run time."""
    return Parameter(doc, "ticks", None, kind=int, minimum=0, maximum=20_000, fixed=True)


def time_parameter(doc: str) -> Parameter:
    """Declare a delay in seconds."""
    return Parameter(doc, "s", None, minimum=0, maximum=2, fixed=True)


class DelayLine(InputProcessorBase):
    """What delays share: a ring of past values, read some steps or some seconds back."""

    BUNDLE = Law(_bundle_command, "bundle")
    UNBUNDLE = Law(_unbundle_command, "target_position", "target_velocity", "feedforward", "commanded")
    ORDER = 10
    _timed: bool

    @classmethod
    def size_for_rate(cls, rate: float) -> dict[str, Any]:
        return {"rate": rate}

    def laws(self) -> Sequence[Law]:
        return self.BUNDLE, _BY_TIME if self._timed else _BY_STEPS, _EXCHANGE, self.UNBUNDLE

    def state_fields(self) -> Mapping[str, Field]:
        fields = {"ring": Field(wp.vec4, self.rows), "newest": Field(wp.int32), "stored": Field(wp.int32)}
        if self._timed:
            fields.update(dates=Field(wp.float64, self.rows), clock=Field(wp.float64))
        return fields

    def _size_ring(self, steps: Any, time: Any, rate: float, depth: int | None = None) -> int:
        """Hold and return ``depth`` steps: by default the longest of ``steps``, or of ``time`` [s] at ``rate`` [Hz]."""
        if (steps is None) == (time is None):
            raise ValueError(f"{type(self).__name__} takes its delay either in steps or in seconds")
        self._timed = time is not None
        if depth is None:
            longest = float((time if self._timed else steps).numpy().max(initial=0))
            depth = max(1, math.ceil(longest * (rate if self._timed else 1)))
        if depth < 1:
            raise ValueError(f"max_delay must be at least 1, not {depth}")
        # Spare rows let a step append while the state before it stays whole.
        self.rows = depth + (4 if self._timed else 2)
        check_delayed_values(self.rows * len(time if self._timed else steps))
        return depth


class InputProcessorDelay(DelayLine):
    """Delays the targets and the feedforward, never the state.

    Until a command is old enough the oldest one acts: three steps turn 1, 2, 3, 4, 5, 6 into 1, 1, 1, 1, 2, 3.
    ``max_delay`` is the longest delay in steps that the state can hold; by default the longest given, or, for a
    delay in seconds, that many ticks at ``rate`` [Hz].

    A delay in seconds keeps every value at tick rates up to twice the file's ``rate``, and up to 10 kHz where all
    worlds together have at most 1,024 joints. At quicker ticks it keeps evenly spaced ones, and none acts early.
    All delays together may keep 100 million values.
    """

    PARAMETERS = {
        "delay_steps": steps_parameter("Delay in ticks; give this or `time`."),
        "time": time_parameter("Delay in seconds, the same at any tick rate."),
    }
    delay_steps: wp.array[wp.int32] | None
    time: wp.array[wp.float32] | None

    def __init__(
        self,
        delay_steps: wp.array[wp.int32] | None = None,
        max_delay: int | None = None,
        *,
        time: wp.array[wp.float32] | None = None,
        rate: float = EXACT_RATE,
    ) -> None:
        self.max_delay = self._size_ring(delay_steps, time, rate, max_delay)
        self._adopt(delay_steps=delay_steps, time=time)

    @classmethod
    def complete(cls, values: dict[str, Any]) -> dict[str, Any]:
        if (values["delay_steps"] is None) == (values["time"] is None):
            raise ConfigError("delay_steps: give either this or time (in seconds), and not both")
        return {name: value for name, value in values.items() if value is not None}
