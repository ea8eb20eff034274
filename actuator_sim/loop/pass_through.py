"""The pass-through: commands for a robot on a bench supply, reshaped so that it moves as on the emulated pack.

The emulated drives get the controller's own targets and the robot's states, so the pack carries the robot's load.
"""

from __future__ import annotations

import math

import numpy as np

from actuator_sim.config.settings import Settings
from actuator_sim.loop.bench_drives import BenchDrives
from actuator_sim.loop.holding import COMMANDED, ROWS, SENT
from actuator_sim.loop.origins import Origins
from actuator_sim.loop.topics import FIELDS
from actuator_sim.pipeline import Pipeline

DRIVE_PERIOD = 0.001
"""That of a robot's own loop [s], which on average acts on a state that is half of it old."""


class PassThrough:
    """Call `before_tick` and `after_tick` around each step, and `reshape` after that and after each new command.

    ``sent`` then has each joint's command, or NaN if there is none yet. Times are in s unless stated.
    """

    def __init__(self, pipeline: Pipeline, settings: Settings, origins: Origins) -> None:
        self.drives, self._settings, size = BenchDrives(pipeline), settings, len(settings.joints)
        self.memory = np.full((ROWS, size), math.nan)
        """All that the failsafe needs; see `loop.holding`."""
        self.sent, self.commanded = self.memory[SENT], self.memory[COMMANDED]
        self.commanded[:] = 0
        self.level = np.ones(size)
        """Each joint's place on the ramp that follows a stop, 0 to 1. A first command acts in full."""
        self.following = np.zeros(size, bool)
        """False for the joints that are held or stopped."""
        self.takes_commands = np.isfinite(self.drives.bench_voltage)
        self.twist = 0.0, 0.0
        """With a base: the speed [m/s] and yaw rate [rad/s] that ``sent`` comes to."""
        self.ticked = 0
        """The node's time [ns] at the last tick."""
        self._states, self._target = origins.states, origins.targets[FIELDS.index(settings.command_output)]
        self._status = pipeline.inputs.status[0]
        self._answered, self._steady = b"", False
        self._period = self._last_step = 1 / settings.rate
        """How long a command is expected to stand."""

    @property
    def has_news(self) -> bool:
        """Whether the targets have changed since the last `reshape`."""
        return bool(self._target.tobytes() != self._answered)

    def before_tick(self, step: float, now: int) -> None:
        """Prepare for a tick of this length, at the node's time ``now`` [ns]."""
        if step:  # a hole in the states hurries nothing
            self._period, self._last_step = min(step, self._last_step), step

    def after_tick(self, step: float, now: int) -> None:
        """Take the tick's results, at the node's time ``now`` [ns]."""
        self.drives.look()
        self.ticked = now
        if step and not self._steady:
            engage_time = self._settings.engage_time
            self.level = np.minimum(self.level + self.following * (self._period / engage_time if engage_time else 1), 1)

    def reshape(self, now: int) -> None:
        """Work out ``sent`` for the present targets, at the node's time ``now`` [ns]."""
        self._answered = self._target.tobytes()
        self._reshape(max(now - self.ticked, 0) * 1e-9)

    def interrupt(self) -> None:
        """Take it that the robot has been left with its last commands for a while, and ramp back from there."""
        self.level[self.commanded != 0] = 0
        self.following[:] = self._steady = False

    def _reshape(self, elapsed: float) -> None:
        """``elapsed`` is the time since the last tick, on the node's clock."""
        raise NotImplementedError

    def _ahead(self, elapsed: float) -> float:
        """Return the time from the last state to the middle of that in which a command stands, without any latency.

        The robot's own drive goes on seeing the joint move, so its state at that time is the one that counts.
        """
        return max(min(elapsed, self._period) + self._period - DRIVE_PERIOD, 0) / 2

    def _note_following(self, asked: np.ndarray, following: np.ndarray) -> None:
        """Take which joints have a target, and which of those follow it. Not needed while all are steady."""
        self.commanded[following | asked & self.drives.has_command] = 1
        self.level[~following & (self.commanded != 0)] = 0
        self.following = following
        self._steady = bool((following & (self.level == 1) | ~self.takes_commands).all())

    def _stays_steady(self, following: np.ndarray) -> bool:
        return self._steady and following.tobytes() == self.following.tobytes()
