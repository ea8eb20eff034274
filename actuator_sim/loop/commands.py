"""Commands and gains into a pipeline's inputs, and what becomes of them when they stop."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from actuator_sim.config.settings import Settings
from actuator_sim.flags import TIMEOUT_STATUS, Status
from actuator_sim.loop.indirect import IndirectTargets
from actuator_sim.loop.origins import Origins
from actuator_sim.loop.routes import BadMessage, JointArrays, Match, copy
from actuator_sim.loop.targets import CommandRouter, check_held
from actuator_sim.loop.topics import ENABLED, GAINS
from actuator_sim.loop.watchdog import Watchdog, by_target
from actuator_sim.pipeline import Pipeline


class JointCommands:
    """``watchdog`` has a bit for each target: all joints' positions, then their velocities, then their efforts."""

    def __init__(self, pipeline: Pipeline, settings: Settings, origins: Origins) -> None:
        self._pipeline, self._settings, self._targets = pipeline, settings, origins.targets
        joints, interfaces = settings.joints, pipeline.config.command_interfaces()
        self.router, self._size = CommandRouter(joints, self._targets, interfaces), len(joints)
        self.uncommanded = np.array([joint not in self.router.driven for joint in joints], bool)
        """The joints that are declared to take no commands."""
        self.indirect = IndirectTargets(settings, pipeline.config.base, interfaces, origins.states, self._targets)
        self.indirect.router.strangers = self.router.strangers
        self._written: dict[str, tuple[bytes, int]] = {}
        self.reset()

    def reset(self) -> None:
        """Forget every command, and every gain and custom input that came on a topic."""
        self.watchdog = Watchdog(3 * self._size, self._settings.command_timeout)
        self._targets[:] = math.nan
        self.indirect.reset()
        for values in self._pipeline.custom_inputs.values():
            values[:] = 0
        for name in filter(self._written.__contains__, GAINS):
            self._pipeline.restore_gain(name)
        self._written.clear()
        self.disabled = np.zeros(self._size, bool)
        """The joints whose command has switched their driver off."""

    def store(self, command: JointArrays) -> int:
        """Store a command, and return the targets that it sets, as bits. Raises `BadMessage`, and then stores none."""
        route = command.routes.get(self.router) or self.router.find(command)
        if command.held:
            self._hold(command, route.match, route.mask)
        if route.mask & self.indirect.unclaimed:
            self.indirect.claim(route.mask)
        copy(route.plans)
        return route.mask

    def silences(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Return which targets are silent, and which of those were never heard. Each has the shape (3, joints)."""
        return by_target(self.watchdog.silent, self._size), by_target(self.watchdog.unheard, self._size)

    def status(self) -> NDArray[np.int32]:
        """Return each joint's `Status` bits. Lapsed targets are dropped, so that no delay line brings them back."""
        silent, unheard = self.silences()
        lapsed, waiting = silent & ~unheard, unheard.all(axis=0)
        timed_out = silent.all(axis=0) & ~waiting
        extra = TIMEOUT_STATUS[self._settings.on_command_timeout]
        lapsed[0] = timed_out & bool(extra)
        if self._settings.effort_output == "total":  # a robot that takes a correction goes on with its targets
            self._targets[lapsed] = math.nan
        bits = Status.NO_VELOCITY * lapsed[1] | Status.NO_FEEDFORWARD * lapsed[2] | extra * timed_out
        return np.asarray(bits | Status.WAITING * (waiting | self.disabled), np.int32)

    def _hold(self, command: JointArrays, match: Match, targets: int) -> None:
        """Pass on the gains and custom inputs that have changed: many controllers send theirs with every command."""
        if match.mask.bit_count() < self._size:
            raise BadMessage("gains or inputs for only some of 'joints'")
        changes, changed = self._pipeline.live.changes, {}
        for name, given in command.held.items():
            values = given[match.items]
            if self._written.get(name) != (values.tobytes(), changes):
                check_held(name, values)
                changed[name] = values
        for name, values in changed.items():
            self._written[name] = values.tobytes(), changes
            if name in GAINS:
                self._pipeline.write_gain(name, values)
            elif name == ENABLED:
                if (self.disabled != (values == 0)).any():
                    self.disabled = values == 0
                    self.watchdog.silent |= targets  # so that hearing them makes the loop work out the status anew
            else:
                self._pipeline.custom_inputs[name.removeprefix("inputs/")][0] = values
