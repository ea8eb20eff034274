"""The pass-through for a robot that takes velocities."""

from __future__ import annotations

import numpy as np

from actuator_sim.config.settings import Settings
from actuator_sim.flags import LARGEST_VELOCITY, Limit, Status
from actuator_sim.loop.holding import between
from actuator_sim.loop.origins import Origins
from actuator_sim.loop.pass_through import DRIVE_PERIOD, PassThrough
from actuator_sim.loop.routes import Array
from actuator_sim.loop.speed_integrals import EMULATED, SMOOTHING, SpeedIntegrals
from actuator_sim.pipeline import Pipeline

_ROUNDING = 1e-9  # rad/s


class LimitedSpeeds(PassThrough):
    """Sends each joint the speed at which its own loop gives the emulated effort, between 0 and the controller's."""

    def __init__(self, pipeline: Pipeline, settings: Settings, origins: Origins) -> None:
        super().__init__(pipeline, settings, origins)
        self._limit, self._base = pipeline.outputs.limit[0], pipeline.config.base
        self._wheels = np.array([settings.joints.index(name) for name in self._base.wheels] if self._base else [], int)
        self.integrals = SpeedIntegrals(self.drives, self._limit, settings.command_latency - DRIVE_PERIOD)
        self._withheld = np.zeros(len(self.sent))
        """By how much the last command fell short of the emulated loop's wish, in that loop's output."""

    def before_tick(self, step: float, now: int) -> None:
        super().before_tick(step, now)
        drives, emulated = self.drives, self.integrals.terms[EMULATED]
        # What the rules keep from the robot, the emulated loop must not go on drawing from the pack.
        emulated -= self._withheld * (drives.ki > 0) * (step / (step + SMOOTHING))
        known = np.isfinite(self._states[1]) & (self._status & Status.STALE == 0)
        self.integrals.advance(self._states, known, step, max(now - self.ticked, 1) * 1e-9)
        emulated *= self.following
        drives.integral_input[...] = emulated

    def after_tick(self, step: float, now: int) -> None:
        super().after_tick(step, now)
        self.integrals.correct(step)

    def interrupt(self) -> None:
        super().interrupt()
        self.integrals.forget_motion(self._states[1])

    def _reshape(self, elapsed: float) -> None:
        drives, integrals, asked = self.drives, self.integrals, np.abs(self._target) <= LARGEST_VELOCITY
        target, following = np.where(asked, self._target, 0.0), drives.on.copy()
        following[self._wheels] = following[self._wheels].all()  # a base that drags a wheel would swerve
        if not self._stays_steady(following):
            self._note_following(asked, following & (asked | (self.commanded != 0)))
            if not self.commanded.any():
                return

        gain = drives.gain + drives.ki * (self._period / 2)
        # To carry an acceleration on over the latency too would make a light wheel hunt.
        speed = integrals.speed + integrals.change * (self._ahead(elapsed) / self._period)
        emulated, robots = integrals.terms + drives.constant
        push = gain * (target - speed)
        unlimited = target - (push + robots - drives.ratio * (push + emulated)) / gain
        # At full duty, effort falls with speed. A command that overshoots the speed where it meets the load would hunt.
        stiffness = np.maximum(gain, drives.slope * (self._limit & Limit.VOLTAGE != 0))
        least, most = (speed + (end - robots) / stiffness for end in (drives.least, drives.most))
        wanted = np.minimum(np.maximum(unlimited, least), most)
        allowed = target * self.level * self.following
        command = between(np.where(wanted == wanted, wanted, 0.0), allowed, 0.0)
        if self._base:
            command[self._wheels] = self._steer(command[self._wheels], allowed[self._wheels])
        np.copyto(self.sent, command + 0.0, where=self.takes_commands)
        integrals.aim(np.array([target, command]), elapsed)
        overruled = self.following & (np.abs(wanted - command) > _ROUNDING)
        self._withheld = np.where(overruled, gain * (unlimited - command) / drives.ratio, 0.0)

    def _steer(self, speeds: Array, allowed: Array) -> Array:
        """Return the wheels' speeds, so that the base neither drives nor turns faster than it is allowed to."""
        assert self._base
        linear, angular = self._base.twist([speeds, allowed])
        self.twist = float(between(linear[0], linear[1], 0.0)), float(between(angular[0], angular[1], 0.0))
        change = self._base.wheel_speeds(self.twist[0] - linear[0], self.twist[1] - angular[0])
        return between(speeds + change, allowed, 0.0)
