"""Small numerical helpers for laws."""

from __future__ import annotations

import warp as wp

from actuator_sim.codegen.steps import Law


@wp.func
def is_finite(value: wp.Float) -> bool:
    """As ``wp.isfinite``, which on the CPU is a call out of the kernel that spills every register."""
    return wp.abs(value) < type(value)(wp.inf)


@wp.func
def clip(value: wp.Float, least: wp.Float, most: wp.Float) -> wp.Float:
    """As ``wp.clamp`` with no rule for NaN: a third of the instructions, and a gradient that makes no calls."""
    raised = wp.where(value > least, value, least)
    return wp.where(raised < most, raised, most)


@wp.func
def settled_share(elapsed: float) -> float:
    """Return 1 − exp(−elapsed): how far a lag moves in so many time constants. Exact, so any dt is stable.

    A series gives a small part of the time, which is then doubled. That keeps the digits which the subtraction
    would lose, and unlike a call of ``wp.exp`` it can be vectorised.
    """
    part = wp.where(elapsed < 20.0, elapsed, 20.0) / 64.0
    blend = part * (1.0 - part * (0.5 - part * (1.0 / 6.0 - part * (1.0 / 24.0))))
    for _ in range(6):
        blend = blend * (2.0 - blend)
    return blend


@wp.func
def find_interval(knots: wp.array2d[wp.float32], row: int, x: float) -> int:
    """Return the last column of ``knots[row]`` that is at most ``x``, or 0. The knots must not decrease."""
    low = int(0)
    span = knots.shape[1]
    while span > 1:  # the turns depend on the length alone, so the compiler can unroll them
        half = span >> 1
        low = wp.where(knots[row, low + half] <= x, low + half, low)
        span -= half
    return low


@wp.func
def _count_tick(dt: float) -> int:
    return wp.where(dt > 0.0, 1, 0)


COUNT_TICK = Law(_count_tick, "ticks")
