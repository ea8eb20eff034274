"""The integral terms of two speed loops on one joint: the emulated loop, and the robot's own.

The load on the joint shows in them. A tick at the rate of the states could not sum them well enough for that.
"""

from __future__ import annotations

import math

import numpy as np

from actuator_sim.flags import Limit
from actuator_sim.loop.bench_drives import BenchDrives
from actuator_sim.loop.routes import Array

EMULATED, ROBOT = range(2)
_SHARED = Limit.CURRENT | Limit.HEAT | Limit.EFFORT  # the limits that a robot has on any supply
SMOOTHING = 0.05
"""The time constant [s] with which a term is corrected, since what corrects it is noisy."""


class SpeedIntegrals:
    """``terms`` has a row for each loop, in its drive's output, as it will be when the next command acts.

    ``latency`` [s] is the time from a state until then, less the age of the speed that the robot's loop sees.
    ``limit`` is the pipeline's output of that name.
    """

    def __init__(self, drives: BenchDrives, limit: np.ndarray, latency: float) -> None:
        self._drives, self._limit, self._latency, size = drives, limit, latency, len(limit)
        self.terms, self._targets, self._late = np.zeros((3, 2, size))
        """``_late`` sums each change of target since the last tick, times how long after the tick it came."""
        self.speed, self.change = np.zeros((2, size))
        """The last state's velocity, and by how much that differs from the one before."""
        self._angle, self._scale = np.full(size, math.nan), np.ones((2, size))
        self.reports_effort = np.zeros(size, bool)

    def aim(self, targets: Array, elapsed: float) -> None:
        """Take both loops' targets, which came this long [s] after the last tick on the node's clock."""
        self._late += (targets - self._targets) * elapsed
        self._targets = targets

    def advance(self, states: Array, known: np.ndarray, step: float, waited: float) -> None:
        """Move on by ``step`` [s] to these states. On the node's clock, that has taken ``waited`` [s]."""
        drives, (angle, speed, effort) = self._drives, states
        speed = np.where(known, speed, 0.0)
        if step:
            self.change = speed - self.speed
            # The change of angle is exact, if there is one and it has not wrapped.
            rough, turned = (speed + self.speed) * (step / 2), angle - self._angle
            turned = np.where(np.abs(turned - rough) < np.abs(rough) / 2 + np.abs(self.change) * step, turned, rough)
            rise = drives.ki * ((self._targets - self._late / waited) * step - turned - self._latency * self.change)
            self.terms += np.where(drives.anti_windup, self._within_limits(rise, speed), rise)
        self.speed, self._angle, self._late[...] = speed, angle.copy(), 0
        bounded = np.minimum(np.maximum(self.terms, -drives.most_integral), drives.most_integral)
        self.terms[...] = np.where(known & (bounded == bounded), bounded, 0.0)
        self.reports_effort = np.isfinite(effort) & (self.reports_effort | (effort != 0))

    def correct(self, step: float) -> None:
        """Draw the robot's term towards the one that its reported effort shows, and the emulated one with it."""
        drives = self._drives
        self._scale[EMULATED] = drives.ratio
        if self.reports_effort.any():
            outputs = self._outputs(self.speed)
            free = self._room(outputs, outputs) > 0
            surprise = (drives.measured - outputs[ROBOT]) * (step / (step + SMOOTHING))
            believed = self.reports_effort & (drives.ki > 0) & drives.on & np.isfinite(surprise)
            # At its limit, the robot shows only that its loop asks for at least as much.
            believed &= free[ROBOT] | (np.abs(drives.measured) < 0.95 * np.minimum(drives.most, -drives.least))
            free[ROBOT] = True
            self.terms += np.where(believed & free, surprise / self._scale, 0.0)

    def forget_motion(self, speed: Array) -> None:
        """Take it that the next state does not follow from the last."""
        self._angle[...], self.speed = math.nan, np.nan_to_num(speed)

    def _outputs(self, speed: Array) -> Array:
        """Return what both loops ask for at this speed, as outputs of the robot's drive."""
        return np.asarray(self._scale * (self._drives.gain * (self._targets - speed) + self.terms))

    def _room(self, outputs: Array, direction: Array) -> Array:
        """Return how far outputs are from their limit in this direction. The bench has volts to spare."""
        room = np.where(direction > 0, self._drives.most - outputs, outputs - self._drives.least)
        room[ROBOT, (self._limit & _SHARED == 0) & (direction[ROBOT] * self.speed >= 0)] = math.inf
        return np.asarray(np.minimum(room, 1e30) / self._scale)

    def _within_limits(self, rise: Array, speed: Array) -> Array:
        """Return the part of a rise that comes while the loop is not at its limit."""
        before, after = (self._room(self._outputs(one), rise) for one in (self.speed, speed))
        share = np.where(before < 0, np.maximum(after, 0) / (np.maximum(after, 0) - before), 1.0)
        return np.asarray(np.copysign(np.minimum(np.abs(rise) * share, np.maximum(after, 0)), rise))
