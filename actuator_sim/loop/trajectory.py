"""A joint trajectory's waypoints, and the targets between them, as joint_trajectory_controller works them out."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from actuator_sim.loop.routes import Array

POSITION, VELOCITY, ACCELERATION, EFFORT = range(4)

# For a segment of length 1: rows are the coefficients of 1, s, …, s⁵, and columns p₀, v₀, a₀, p₁, v₁, a₁.
_LINEAR, _CUBIC, _QUINTIC = np.zeros((3, 6, 6))
_LINEAR[:2] = [1, 0, 0, 0, 0, 0], [-1, 0, 0, 1, 0, 0]
_CUBIC[:4] = [1, 0, 0, 0, 0, 0], [0, 1, 0, 0, 0, 0], [-3, -2, 0, 3, -1, 0], [2, 1, 0, -2, 1, 0]
_QUINTIC[:3, :3] = np.diag([1, 1, 0.5])
_QUINTIC[3:] = [-10, -6, -1.5, 10, -4, 0.5], [15, 8, 1.5, -15, 7, -1], [-6, -3, -0.5, 6, -3, 0.5]
_AT_REST = np.array([[1], [0], [1]])


@dataclass(frozen=True)
class Trajectory:
    """A trajectory_msgs/JointTrajectory. It starts at ``stamp`` [ns], or at once if that is 0."""

    names: list[str]
    stamp: int
    times: list[int]
    """Of each waypoint, from the start [ns]. They rise."""
    points: Array
    """Shape (waypoints, 4, names): positions, velocities, accelerations and efforts, with 0 for what is not given."""
    given: NDArray[np.bool_]
    """Shape (waypoints, 4): which of those a waypoint has."""


class Spline:
    """The way of a trajectory's joints ``items`` through its waypoints, from ``origin`` at ``time`` [ns].

    ``origin`` has the four rows of a waypoint, and ``time`` counts from the trajectory's start. A segment is quintic
    if both its ends have velocities and accelerations, cubic with velocities, and else linear, as efforts always are.
    """

    def __init__(self, trajectory: Trajectory, items: NDArray[np.intp], origin: Array, time: int) -> None:
        self._trajectory, self._items, self._origin, self._began = trajectory, items, origin, time
        self._coefficients, self._start, self._end = np.zeros((8, len(items))), time, time

    def sample(self, time: int) -> Array:
        """Return rows of position, velocity and effort. From the last waypoint on they hold it, at rest."""
        times = self._trajectory.times
        if time >= times[-1]:
            return np.asarray(self._trajectory.points[-1, [POSITION, VELOCITY, EFFORT]][:, self._items] * _AT_REST)
        if not self._start <= time < self._end:
            self._enter(bisect_right(times, time))
        s, rate = (time - self._start) / (self._end - self._start), 1e9 / (self._end - self._start)
        basis = (
            (1, s, s**2, s**3, s**4, s**5, 0, 0),
            (0, rate, 2 * s * rate, 3 * s**2 * rate, 4 * s**3 * rate, 5 * s**4 * rate, 0, 0),
            (0, 0, 0, 0, 0, 0, 1 - s, s),
        )
        return np.asarray(np.dot(basis, self._coefficients))

    def _enter(self, number: int) -> None:
        """Work out the segment that ends at this waypoint."""
        trajectory, items = self._trajectory, self._items
        self._start, self._end = trajectory.times[number - 1] if number else self._began, trajectory.times[number]
        first = trajectory.points[number - 1][:, items] if number else self._origin
        last, given = (
            trajectory.points[number][:, items],
            trajectory.given[max(number - 1, 0)] & trajectory.given[number],
        )
        form = _LINEAR if not given[VELOCITY] else _QUINTIC if given[ACCELERATION] else _CUBIC
        scale = ((self._end - self._start) * 1e-9) ** np.arange(3)[:, None]
        self._coefficients[:6] = form @ np.vstack((first[:EFFORT] * scale, last[:EFFORT] * scale))
        self._coefficients[6:] = first[EFFORT], last[EFFORT]
