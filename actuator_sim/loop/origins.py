"""Counts a joint that has turned far from an origin near it, since the pipeline's float32 would lose its angle."""

from __future__ import annotations

import math

import numpy as np
from numpy.lib.stride_tricks import as_strided

from actuator_sim.config.settings import Settings
from actuator_sim.flags import LARGEST_POSITION
from actuator_sim.pipeline import Pipeline
from actuator_sim.pipeline.handover import can_shift, shift_positions

_FAR = 32.0  # rad, up to which float32 resolves 2e-6 rad
_LOOK_PERIOD = 50_000_000  # ns of emulated time


class Origins:
    """Write the float64 rows of ``states`` and ``targets``, and call `place` before each step.

    Each has a position, a velocity and an effort for every joint. ``position`` and ``target`` are their first rows.
    """

    def __init__(self, pipeline: Pipeline, settings: Settings) -> None:
        self._rows, inputs = np.full((6, len(settings.joints)), math.nan), pipeline.inputs
        self.states, self.targets, self._both = self._rows[:3], self._rows[3:], self._rows[::3]
        self.position, self.target = self._both
        self.states[1:] = 0
        # The pipeline's first six inputs are these rows, at even distances, so that one copy serves.
        distance = inputs.velocity.ctypes.data - inputs.position.ctypes.data
        self._inputs = as_strided(inputs.position, self._rows.shape, (distance, inputs.position.itemsize))
        self._inputs[:] = self._rows
        self._position, self._target = self._inputs[::3]
        self._origin = np.zeros(len(settings.joints))
        self._movable, self._wraps = can_shift(pipeline), np.isin(settings.joints, settings.continuous_joints)
        self._pipeline, self._far = pipeline, False
        self._until_look = 0

    def look(self) -> None:
        """Make the next `place` look for far joints, because one has come that may be anywhere."""
        self._until_look = 0

    def place(self, step: int) -> None:
        """Give the pipeline the states and targets for a step of this length [ns]."""
        self._until_look -= step
        if self._until_look <= 0:
            self._until_look = _LOOK_PERIOD
            if self._far or np.fmax.reduce(np.abs(self._both), axis=None, initial=0) > _FAR:
                self._move()
        self._inputs[...] = self._rows
        if not self._far:
            return
        self._position[:], self._target[:] = position, target = self._both - self._origin
        if np.fmax.reduce(np.abs(target - position), initial=0) > _FAR:
            # A target is a sentinel only if it is far from both zero and its joint.
            real = np.minimum(np.abs(self.target), np.abs(target)) <= LARGEST_POSITION
            turns = np.rint((target - np.nan_to_num(position)) / math.tau) * self._wraps
            self._target[real] = np.clip(target - math.tau * turns, -LARGEST_POSITION, LARGEST_POSITION)[real]

    def _move(self) -> None:
        away = self.position - self._origin
        shift = np.where(self._movable & (np.abs(away) > _FAR), math.tau * np.rint(away / math.tau), 0.0)
        if shift.any():
            shift_positions(self._pipeline, shift)
            self._origin += shift
        aims_far = (np.abs(self.target) > _FAR) & (np.abs(self.target) <= LARGEST_POSITION)
        self._far = bool(self._origin.any() or (aims_far & self._wraps).any())
