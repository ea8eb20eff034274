"""Angles of continuous joints, which are the same place whatever whole turns are added."""

from __future__ import annotations

import warp as wp


@wp.func
def nearest_turn(angle: float, near: float, continuous_joint: float) -> float:
    """Return ``angle`` [rad], on a continuous joint moved by whole turns to within π of ``near``."""
    return wp.where(continuous_joint != 0.0, angle - wp.TAU * wp.rint((angle - near) / wp.TAU), angle)
