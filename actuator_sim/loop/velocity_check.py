"""Finds joints whose reported velocity is not the rate of their position: always zero, in other units, or reversed."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from actuator_sim.loop.findings import Pause, no_pause

_STRETCH = 0.1  # s over which the two are compared, which is longer than a velocity filter lags
_FACTOR = 1.8  # by which they must differ
_LEAST_STRETCHES = 4  # so that one leap of a position, as at homing, convicts nobody
_MAJORITY = 0.6  # of the stretches with any motion
_LEAST_TRAVEL = 0.05  # rad or m, over the whole window
_NOISE = 0.002, 0.05  # the least and the most [rad or m] that a position is taken to jitter by


def contradicted(
    times: ArrayLike, positions: ArrayLike, velocities: ArrayLike, pause: Pause = no_pause
) -> NDArray[np.bool_]:
    """Return, for each joint, whether its positions move in a way that its velocities cannot explain.

    ``times`` [s] has the shape (samples,), and the others (samples, joints). It takes half a second of motion to tell.
    Positions may wrap at a full turn. Steps next to a value that is not finite are left out. A position that stands
    still convicts nobody, since drivers without an encoder report a constant.
    """
    times, positions, velocities = (np.asarray(values, float) for values in (times, positions, velocities))
    if len(times) <= _LEAST_STRETCHES:
        return np.zeros(positions.shape[1], bool)
    with np.errstate(all="ignore"):
        steps = np.diff(times)[:, None]
        claimed = (velocities[1:] + velocities[:-1]) / 2 * steps
        moved = np.diff(positions, axis=0)
        known = np.isfinite(claimed) & np.isfinite(moved) & (steps >= 0)
        reach = np.maximum(np.abs(velocities[1:]), np.abs(velocities[:-1])) * steps
        claimed, moved, reach = (np.where(known, values, 0.0) for values in (claimed, moved, reach))
    # A step may hide whole turns: as many as the velocity says, if it then fits, and else as make the step shortest.
    miss = _within_a_turn(moved - claimed)
    moved = np.where(np.abs(miss) < math.pi / 2, claimed + miss, _within_a_turn(moved))

    pause()
    elapsed = np.cumsum(np.where(steps > 0, steps, 0.0))
    starts = np.flatnonzero(np.diff(elapsed // _STRETCH, prepend=-1))
    went, said = _extents(moved, starts), _extents(claimed, starts)
    pause()
    jitter = np.clip(4 * np.median(np.abs(np.diff(moved, axis=0)), axis=0), *_NOISE)
    needed = np.maximum(_LEAST_STRETCHES, _MAJORITY * ((went > jitter) | (said > jitter)).sum(axis=0))

    def mostly(found: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.asarray((found & (went > jitter)).sum(axis=0) >= needed)

    pause()
    too_slow = mostly(went > _FACTOR * np.add.reduceat(reach, starts))
    too_slow &= went.sum(axis=0) > _FACTOR * said.sum(axis=0)
    too_fast = mostly(said > _FACTOR * (went + jitter))
    reverse = mostly(np.add.reduceat(moved * claimed, starts) < 0)
    # Samples that are too far apart for the motion have no sum to compare.
    smooth = np.abs(np.diff(claimed, axis=0)).sum(axis=0) < 0.5 * np.abs(claimed).sum(axis=0)
    smooth &= (np.median(steps) < _STRETCH) | (claimed >= 0).all(axis=0) | (claimed <= 0).all(axis=0)
    count = np.where(np.abs(moved) > 1e-9, np.abs(moved), np.inf).min(axis=0)  # of the encoder, or more
    travelled = np.ptp(np.cumsum(moved, axis=0), axis=0) > np.maximum(_LEAST_TRAVEL, 3 * count)
    return np.asarray(travelled & (too_slow | (smooth & (too_fast | reverse))))


def _within_a_turn(angles: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(angles - math.tau * np.rint(angles / math.tau))


def _extents(steps: NDArray[np.float64], starts: NDArray[np.intp]) -> NDArray[np.float64]:
    """Return how far apart the extremes of a path lie within each stretch of its steps."""
    after = np.cumsum(steps, axis=0)
    before = after - steps
    highest = np.maximum.reduceat(np.maximum(before, after), starts)
    return np.asarray(highest - np.minimum.reduceat(np.minimum(before, after), starts))
