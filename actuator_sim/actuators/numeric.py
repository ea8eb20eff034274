"""Small numerical helpers for laws."""

from __future__ import annotations

import warp as wp


@wp.func
def is_finite(value: wp.Float) -> bool:
    """As ``wp.isfinite``, which on the CPU is a call out of the kernel that spills every register."""
    return wp.abs(value) < type(value)(wp.inf)


@wp.func
def clip(value: float, least: float, most: float) -> float:
    """As ``wp.clamp`` for numbers, in a third of the instructions: it has no rule for NaN."""
    raised = wp.where(value > least, value, least)
    return wp.where(raised < most, raised, most)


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
