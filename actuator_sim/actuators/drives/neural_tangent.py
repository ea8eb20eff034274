"""A network in the implicit solve: effort = g₀ + a·(q − q₀) + b·(v − v₀), its tangent at the last sample."""

from __future__ import annotations

import warp as wp

from actuator_sim.codegen.steps import Law

ROW_WIDTH = 5
"""A parameter row's columns: g₀, a, b, q₀ and v₀."""
LEAST_PIVOT = 0.1
"""A network's slopes can be positive. They are shrunk together so that 1 − h·A·(a·h + b) stays above this."""


@wp.func
def _store(
    output: float,
    stiffness: float,
    damping: float,
    sampled_position: float,
    sampled_velocity: float,
    aiming: float,
    horizon: float,
    inverse_mass: float,
    slot: int,
    parameter_rows: wp.array2d[wp.float32],
) -> None:
    # With no position target there is no position error, wherever the joint goes.
    by_position = aiming * stiffness
    gain = horizon * inverse_mass * (by_position * horizon + damping)
    share = (1.0 - LEAST_PIVOT) / wp.max(gain, 1.0 - LEAST_PIVOT)
    parameter_rows[slot, 0] = output
    parameter_rows[slot, 1] = share * by_position
    parameter_rows[slot, 2] = share * damping
    parameter_rows[slot, 3] = sampled_position
    parameter_rows[slot, 4] = sampled_velocity


@wp.func
def tangent_force(
    q: wp.float64,
    qd: wp.float64,
    target_q: wp.float64,
    target_qd: wp.float64,
    feedforward: wp.float64,
    params: wp.array2d[wp.float32],
    i: int,
) -> wp.float64:
    by_position = wp.float64(params[i, 1]) * (q - wp.float64(params[i, 3]))
    return wp.float64(params[i, 0]) + by_position + wp.float64(params[i, 2]) * (qd - wp.float64(params[i, 4]))


STORE_TANGENT = Law(_store)
