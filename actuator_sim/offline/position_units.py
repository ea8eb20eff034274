"""Tells from recorded velocities what unit the positions are in, and puts them in rad."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from actuator_sim.loop.routes import Array, JointArrays

_LEAST_COUNTS = 100  # of an encoder in a rad. Fewer may rather be a wheel's rad in a m
_LEAST_TRAVEL = 0.05  # rad or m, from which units can be told


def ratios(times: Array, positions: Array, velocities: Array) -> Array:
    """Return how many times as far each joint moves as its velocity says; 1 where no steady factor fits."""
    claimed = np.cumsum((velocities[1:] + velocities[:-1]) / 2 * np.diff(times)[:, None], axis=0)
    moved = positions[1:] - positions[:1]
    with np.errstate(all="ignore"):
        ratio = (moved * claimed).sum(axis=0) / (claimed**2).sum(axis=0)
        fits = ((moved - ratio * claimed) ** 2).sum(axis=0) < 0.01 * (moved**2).sum(axis=0)
    return np.where(fits & (np.abs(claimed).max(axis=0, initial=0) > _LEAST_TRAVEL), ratio, 1.0)


def are_foreign(ratio: Array) -> NDArray[np.bool_]:
    """Return which `ratios` are surely those of degrees or encoder counts."""
    return np.asarray((np.abs(ratio / math.degrees(1) - 1) < 0.02) | (ratio > _LEAST_COUNTS))


def in_si(units: dict[str, float], state: JointArrays) -> JointArrays:
    """Divide each joint's position by its ``units``, in place."""
    names, positions = state.names or units, state.arrays[0]
    if len(positions) == len(names):
        positions /= [units.get(name, 1.0) for name in names]
    return state
