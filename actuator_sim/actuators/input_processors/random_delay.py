"""A delay on commands that varies at random, in steps or in seconds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import warp as wp

from actuator_sim.actuators.input_processors.delay import EXACT_RATE, DelayLine, steps_parameter, time_parameter
from actuator_sim.actuators.input_processors.streams import SEED, generator, streams
from actuator_sim.codegen.steps import Copy, Field, Law
from actuator_sim.errors import ConfigError
from actuator_sim.parameters import Parameter

_IN_STEPS = ("max_delay", "min_delay", "update_period")
_IN_SECONDS = ("max_time", "min_time", "update_time")


@wp.func
def _redraw(
    share: float,
    wait: wp.float64,
    draws: int,
    passed: float,
    period: float,
    hold_probability: float,
    seed: int,
    stream: wp.uint32,
) -> tuple[float, wp.float64, int]:
    """Return the lag's ``share`` of its range, the ``wait`` for the next draw, and the count of ``draws``."""
    left = wait - wp.float64(passed)
    if draws != 0 and (passed == 0.0 or left > wp.float64(0.0)):
        return share, left, draws
    state = generator(seed, stream, draws)
    fresh = wp.randf(state)
    chance = wp.randf(state)
    if draws == 0:
        return fresh, wp.float64((1.0 - chance) * period), 1
    drawn = wp.where(chance < hold_probability, share, fresh)
    return drawn, wp.max(left + wp.float64(period), wp.float64(0.0)), draws + 1


@wp.func
def _in_steps(ticks: int, update_period: int) -> tuple[float, float]:
    return float(ticks), float(update_period)


@wp.func
def _lag_steps(share: float, min_delay: int, max_delay: int) -> int:
    return wp.min(min_delay + int(share * float(max_delay - min_delay + 1)), max_delay)


@wp.func
def _lag_time(share: float, min_time: float, max_time: float) -> float:
    return wp.lerp(min_time, max_time, share)


_REDRAW = Law(_redraw, "share", "wait", "draws")
_DRAW_STEPS = (Law(_in_steps, "passed", "period"), _REDRAW, Law(_lag_steps, "delay_steps"))
_DRAW_TIME = (Copy("passed", "dt"), Copy("period", "update_time"), _REDRAW, Law(_lag_time, "time"))


class InputProcessorRandomDelay(DelayLine):
    """Delays the targets and the feedforward by a lag drawn evenly between two bounds, both included.

    The lag is drawn at the start and then, unless held, once a period, at a random phase. Each joint of each world
    has its own sequence, which a reset starts again. In steps, a longer lag can bring back an older command.
    In seconds, commands keep their order, and a longer lag holds the present one.
    """

    PARAMETERS = {
        "max_delay": steps_parameter("Longest lag in ticks; give this or `max_time`."),
        "min_delay": steps_parameter("Shortest lag in ticks; by default 0."),
        "update_period": Parameter(
            "Ticks between draws; by default 0, each tick.", "ticks", None, kind=int, minimum=0, maximum=1e7, fixed=True
        ),
        "max_time": time_parameter("Longest lag in seconds."),
        "min_time": time_parameter("Shortest lag in seconds; by default 0."),
        "update_time": Parameter("Seconds between draws; by default 0, each tick.", "s", None, minimum=0, fixed=True),
        "hold_probability": Parameter("Chance that a draw keeps the lag.", "", 0.0, minimum=0, maximum=1),
        "lag_joint": Parameter(
            "Joints that name the same one draw alike; by default each its own.", "", None, kind=str, fixed=True
        ),
        "seed": SEED,
    }
    JOINT_PARAMS = {"lag_joint"}

    def __init__(
        self,
        max_delay: wp.array[wp.int32] | None = None,
        min_delay: wp.array[wp.int32] | None = None,
        hold_probability: wp.array[wp.float32] | None = None,
        update_period: wp.array[wp.int32] | None = None,
        *,
        max_time: wp.array[wp.float32] | None = None,
        min_time: wp.array[wp.float32] | None = None,
        update_time: wp.array[wp.float32] | None = None,
        seed: int = 0,
        lag_joint_indices: wp.array[wp.uint32] | None = None,
        lag_joint_pos_indices: wp.array[wp.uint32] | None = None,
        rate: float = EXACT_RATE,
    ) -> None:
        self._size_ring(max_delay, max_time, rate)
        arrays = (max_time, min_time, update_time) if self._timed else (max_delay, min_delay, update_period)
        given = zip(_IN_SECONDS if self._timed else _IN_STEPS, arrays, strict=True)
        self._adopt(
            **{name: wp.zeros_like(arrays[0]) if array is None else array for name, array in given},
            hold_probability=hold_probability,
            seed=SEED.convert("seed", seed),
            stream=streams(lag_joint_indices, arrays[0]),
        )

    @classmethod
    def complete(cls, values: dict[str, Any]) -> dict[str, Any]:
        if (values["max_delay"] is None) == (values["max_time"] is None):
            raise ConfigError("max_delay: give either this or max_time (in seconds), and not both")
        used, unused = (_IN_STEPS, _IN_SECONDS) if values["max_time"] is None else (_IN_SECONDS, _IN_STEPS)
        longest, shortest, _ = used
        for name, instead in zip(unused, used, strict=True):
            if values.pop(name) is not None:
                raise ConfigError(f"{name}: does not go with {longest}; give {instead}")
        values.update(
            {name: cls.PARAMETERS[name].convert(name, 0) if values[name] is None else values[name] for name in used}
        )
        if values[shortest] > values[longest]:
            raise ConfigError(f"{shortest}: {values[shortest]:g} must be at most {longest}, {values[longest]:g}")
        return values

    def laws(self) -> Sequence[Law]:
        return (*(_DRAW_TIME if self._timed else _DRAW_STEPS), *super().laws())

    def state_fields(self) -> Mapping[str, Field]:
        return {**super().state_fields(), "share": Field(), "wait": Field(wp.float64), "draws": Field(wp.int32)}
