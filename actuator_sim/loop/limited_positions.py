"""The pass-through for a robot that takes positions."""

from __future__ import annotations

import math

import numpy as np

from actuator_sim.config.settings import Settings
from actuator_sim.flags import LARGEST_POSITION, Status
from actuator_sim.loop.holding import BEFORE, HELD, POSITION, SENT, between, holding_positions
from actuator_sim.loop.origins import Origins
from actuator_sim.loop.pass_through import DRIVE_PERIOD, PassThrough
from actuator_sim.loop.routes import Array
from actuator_sim.pipeline import Pipeline


class LimitedPositions(PassThrough):
    """Sends each joint the target at which its own drive gives the emulated effort.

    That is always between the joint and its ``aim``, which is the controller's target. After a hold the aim sets out
    from the held position, and it never moves faster than the servo's own target would.

    A drive that gives a duty is sent q + (aim − q)·V/``bench_voltage``, for the position q and the emulated supply V,
    with the error clipped at full duty or by a limit on current or heat. One that gives an effort is sent the aim
    itself, until that asks for more than the emulated motor has. q is predicted for the middle of the command's life.
    """

    def __init__(self, pipeline: Pipeline, settings: Settings, origins: Origins) -> None:
        super().__init__(pipeline, settings, origins)
        self._position, self._before, self._held = (self.memory[row] for row in (POSITION, BEFORE, HELD))
        self._aim, self._last_aim, self._behind = np.full((3, len(self.sent)), math.nan)
        """``_last_aim`` is that of the last tick's end. ``_behind`` is how far the target was when a hold ended."""
        self._seen, self._answered_after = pipeline.inputs.position[0], 0.0
        """The emulated drive's position; and how long after the last tick the last target came."""
        self._latency = settings.command_latency
        wraps = np.isin(settings.joints, settings.continuous_joints)
        self._turn = math.tau * wraps if wraps.any() else None

    def before_tick(self, step: float, now: int) -> None:
        super().before_tick(step, now)
        # The error is at its largest just after a new target, and the pack is to carry the mean.
        age = max(1 - self._answered_after / max(now - self.ticked, 1) * 1e9, 0) if self._answered_after else 0.0
        self._seen += self._states[1] * (self._latency + self._ahead(0.0) - age * self._period)

    def after_tick(self, step: float, now: int) -> None:
        super().after_tick(step, now)
        position = self._position
        self._before[...] = position
        position[...] = self._states[0]
        if step:
            self._last_aim = self._aim
        if not self._stays_steady(self.drives.on):
            position[(self._status & Status.STALE != 0) | ~self.takes_commands] = math.nan
            np.copyto(self._before, position, where=np.isnan(self._before))
        if self._turn is not None:
            self._before[...] = self._near(self._before)

    def interrupt(self) -> None:
        super().interrupt()
        np.copyto(self._held, self.sent, where=self.commanded != 0)
        self._before[...] = self._position[...] = math.nan

    def _reshape(self, elapsed: float) -> None:
        drives, position, sent, target = self.drives, self._position, self.sent, self._target
        following = drives.on & (np.abs(target - position) <= LARGEST_POSITION)
        if self._turn is not None:
            target, self._last_aim = self._near(target), self._near(self._last_aim)
            for row in (SENT, HELD):
                np.copyto(self.memory[row], self._near(self.memory[row]), where=following)
        if not (steady := self._stays_steady(following)):
            target = self._hold_or_resume(following, target)
        reach = drives.max_velocity * self._period
        aim = self._aim = np.minimum(np.maximum(target, self._last_aim - reach), self._last_aim + reach)

        velocity = self._states[1]
        slewing = np.minimum(np.abs(velocity) / drives.max_velocity, 1) * self._period  # from one command to the next
        ahead = self._latency + self._ahead(elapsed) + np.maximum(slewing - DRIVE_PERIOD, 0) / 2
        error = aim - position - velocity * ahead
        self._answered_after = elapsed
        asked = drives.gain * error + drives.constant - drives.damping * velocity
        cut = (asked - np.minimum(np.maximum(drives.ratio * asked, drives.least), drives.most)) / drives.gain
        command = between(aim - (cut if steady else cut * self.level), position, aim)
        # It takes two states to pull a command back, so that a single wrong reading is never sent as a target.
        least, most = np.fmin(np.fmin(self._before, sent), aim), np.fmax(np.fmax(self._before, sent), aim)
        command = np.minimum(np.maximum(command, least), most)
        np.copyto(sent, command, where=following & (command == command))

    def _hold_or_resume(self, following: np.ndarray, target: Array) -> Array:
        """Hold the joints that do not follow, and return the targets that the ramps allow the others so far."""
        resumed = following & ~self.following
        self._note_following(np.abs(self._target) <= LARGEST_POSITION, following)
        if self.commanded.any():  # until then nothing is sent, and the robot may be moved by hand
            stops = holding_positions(self.memory)
            for row in (self.sent, self._held):
                np.copyto(row, stops, where=~following)
        start = np.where(np.isnan(self._held), self._position, self._held)
        self._last_aim = np.where(resumed, start, self._last_aim)
        self._behind = np.where(resumed, np.abs(target - start), self._behind)
        np.copyto(self._held, start, where=resumed)
        self._held[following & (self.level == 1)] = math.nan
        slack = (1 - self.level) * self._behind
        return between(self._last_aim, target - slack, target + slack)

    def _near(self, angles: Array) -> Array:
        """Return angles, with those of continuous joints within half a turn of the joint."""
        away = np.where(np.abs(angles - self._position) <= LARGEST_POSITION, angles - self._position, 0.0)
        return np.asarray(angles - self._turn * np.rint(away / math.tau))
