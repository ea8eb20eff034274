"""One slot in the solve: its parameters, what is known at the start of the step, and its effort at a predicted end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import warp as wp


@wp.struct
class SlotInputs:
    """One slot's knowns. Its effort is ``gain``·(the drive's law) − ``damping``·velocity, through the clamps."""

    position: float
    velocity: float
    true_velocity: float  # which the clamps read
    target_position: float
    target_velocity: float
    feedforward: float
    adrift: float  # 1 where there is no position target, so that the target moves with the joint
    gain: float  # 1, or a duty drive's stall effort at full duty [N·m]
    damping: float  # 0, or a duty drive's back-EMF damping [N·m·s/rad]
    horizon: float  # the step to predict [s]
    drift: wp.float64  # the change of velocity over it that the bias force makes [rad/s]


@wp.struct
class ParameterRows:
    """The parameters of the drive, and of all effort clamps side by side."""

    drive: wp.array2d[wp.float32]
    clamps: wp.array2d[wp.float32]


def bind_columns(part: Any, names: Sequence[str], params: Any) -> None:
    """Copy the part's arrays of these names into the first columns of ``params``, and replace them by views."""
    for number, name in enumerate(names):
        column = params[:, number]
        column.assign(getattr(part, name))
        setattr(part, name, column)


@dataclass(frozen=True)
class Force:
    """The two halves of a slot's law, as Warp functions in float64.

    Both look ``time`` [s] ahead, at a velocity that has grown by ``change`` [rad/s]:
    ``unclamped(row, params, slot, change, time)`` and ``clamped(effort, row, params, slot, change, time)``.
    """

    unclamped: Callable[..., Any]
    clamped: Callable[..., Any]


@wp.func
def _no_clamp(value: wp.float64, q: wp.float64, qd: wp.float64, params: wp.array2d[wp.float32], i: int) -> wp.float64:
    return value


def _followed_by(earlier: Any, evaluate_clamp: Any, base: int) -> Any:
    @wp.func
    def both(value: wp.float64, q: wp.float64, qd: wp.float64, params: wp.array2d[wp.float32], i: int) -> wp.float64:
        return evaluate_clamp(earlier(value, q, qd, params, i), q, qd, params, i, base)

    return both


@cache
def compose(evaluate_force: Any, clamps: tuple[tuple[Any, int], ...]) -> Force:
    """Return the law of a drive and its clamps, each an ``evaluate_clamp`` and its first column in ``params``."""
    limit = _no_clamp
    for evaluate_clamp, base in clamps:
        limit = _followed_by(limit, evaluate_clamp, base)

    @wp.func
    def unclamped(
        row: SlotInputs, params: ParameterRows, slot: int, change: wp.float64, time: wp.float64
    ) -> wp.float64:
        velocity = wp.float64(row.velocity) + change
        travel = time * velocity
        output = evaluate_force(
            wp.float64(row.position) + travel,
            velocity,
            wp.float64(row.target_position) + wp.float64(row.adrift) * travel,
            wp.float64(row.target_velocity),
            wp.float64(row.feedforward),
            params.drive,
            slot,
        )
        return wp.float64(row.gain) * output - wp.float64(row.damping) * (wp.float64(row.true_velocity) + change)

    @wp.func
    def clamped(
        effort: wp.float64, row: SlotInputs, params: ParameterRows, slot: int, change: wp.float64, time: wp.float64
    ) -> wp.float64:
        position = wp.float64(row.position) + time * (wp.float64(row.velocity) + change)
        return limit(effort, position, wp.float64(row.true_velocity) + change, params.clamps, slot)

    return Force(unclamped, clamped)
