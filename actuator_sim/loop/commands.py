"""Commands and gains into a pipeline's inputs, and what becomes of them when they stop."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actuator_sim.flags import TIMEOUT_STATUS, Status
from actuator_sim.loop.origins import Origins
from actuator_sim.loop.routes import Match, Router, copy
from actuator_sim.loop.watchdog import Watchdog, from_mask
from actuator_sim.loop.wire import FIELDS, BadMessage, JointStateLayout, read_array
from actuator_sim.pipeline import Pipeline

CHANNELS = FIELDS
GAINS = ("kp", "kd")


@dataclass(slots=True)
class _Route:
    layout: JointStateLayout
    mask: int
    plans: list[Any]


class CommandReader:
    """``watchdog`` has a bit for each target: all joints' positions, then their velocities, then their efforts."""

    def __init__(self, pipeline: Pipeline, origins: Origins) -> None:
        self._settings = settings = pipeline.config.settings
        self._size, self._targets = len(settings.joints), origins.targets
        self._interfaces = {
            joint: group.command_interfaces
            for group in pipeline.config.groups
            if group.declares_interfaces
            for joint in group.joints
        }
        self.uncommanded = np.array([self._interfaces.get(joint) == () for joint in settings.joints], bool)
        """The joints that are declared to take no commands."""
        self._pipeline = pipeline
        self._gains_sent: set[str] = set()
        self.router = Router(settings.joints, self._plan)
        self.reset()

    def reset(self) -> None:
        """Forget every command, and every gain and custom input that came on a topic."""
        self._last_gains: tuple[bytes, int] | None = None
        self.watchdog = Watchdog(3 * self._size, self._settings.command_timeout)
        self._targets[:] = math.nan
        for values in self._pipeline.custom_inputs.values():
            values[:] = 0
        while self._gains_sent:
            self._pipeline.restore_gain(self._gains_sent.pop())

    def read(self, data: bytes) -> int:
        """Store a JointState, which sets all three targets of its joints, and return them as bits."""
        route, _ = self.router.find(data)
        copy(route.plans)
        return route.mask

    def targets_of(self, data: bytes) -> int:
        """Return the targets that a JointState sets, as bits, and store nothing. Raises `BadMessage`."""
        return self.router.find(data)[0].mask

    def read_impedance(self, data: bytes) -> int:
        """Store a Float64MultiArray with a row for each of `CHANNELS` and `GAINS`, and return all targets as bits."""
        values = read_array(data)
        if len(values) != 5 * self._size:
            raise BadMessage(f"not 5 × {self._size} values: all positions, then velocities, efforts, kp and kd")
        rows = values.reshape(5, -1)
        if (gains := (rows[3:].tobytes(), self._pipeline.live.changes)) != self._last_gains:
            self._write_gains(GAINS, rows[3:])
            self._last_gains = gains
        self._targets[:] = rows[:3]
        return self.watchdog.everything

    def read_channel(self, channel: int, data: bytes) -> int:
        """Store a Float64MultiArray as one of `CHANNELS` for all joints, and return those targets as bits."""
        self._targets[channel][:] = self._array(data)
        return (1 << self._size) - 1 << channel * self._size

    def read_gain(self, name: str, data: bytes) -> None:
        """Store a Float64MultiArray as one of `GAINS` for all joints."""
        self._write_gains([name], self._array(data)[None])

    def read_custom(self, name: str, data: bytes) -> None:
        """Store a Float64MultiArray as a drive's custom input for all joints."""
        values = self._array(data)
        if not np.abs(values).max() < 1e30:
            raise BadMessage("a value is not finite")
        self._pipeline.custom_inputs[name][0] = values

    def status(self) -> NDArray[np.int32]:
        """Return each joint's `Status` bits. Lapsed targets are dropped, so that no delay line brings them back."""
        silent, unheard = (
            from_mask(mask, 3 * self._size).reshape(3, -1) for mask in (self.watchdog.silent, self.watchdog.unheard)
        )
        lapsed, waiting = silent & ~unheard, unheard.all(axis=0)
        timed_out = silent.all(axis=0) & ~waiting
        extra = TIMEOUT_STATUS[self._settings.on_command_timeout]
        lapsed[0] = timed_out & bool(extra)
        if self._settings.effort_output == "total":  # a robot that takes a correction goes on with its targets
            self._targets[lapsed] = math.nan
        bits = Status.NO_VELOCITY * lapsed[1] | Status.NO_FEEDFORWARD * lapsed[2] | extra * timed_out
        return np.asarray(bits | Status.WAITING * waiting, np.int32)

    def _write_gains(self, names: Sequence[str], rows: NDArray[np.float64]) -> None:
        if not (rows.min() >= 0 and rows.max() < 1e30):
            raise BadMessage("a gain is negative or not finite")
        self._gains_sent.update(names)
        self._last_gains = None
        for name, row in zip(names, rows, strict=True):
            self._pipeline.write_gain(name, row)

    def _array(self, data: bytes) -> NDArray[np.float64]:
        values = read_array(data)
        if len(values) != self._size:
            raise BadMessage(f"not {self._size} values, one for each of 'joints'")
        return values

    def _plan(self, layout: JointStateLayout) -> _Route:
        names, joints = layout.names, self.router.joints
        driven = {name: column for name, column in joints.items() if not self.uncommanded[column]}
        everyone = Match(names, driven)
        full = len(list(takewhile(lambda array: len(array) == len(names), layout.arrays)))  # which go in one copy
        plans = [everyone.copier(layout.rows(full), self._targets[:full])] if full else []
        for channel, array, target in zip(CHANNELS[full:], layout.arrays[full:], self._targets[full:], strict=True):
            if len(array) == len(names):
                plans.append(everyone.copier(array, target))
                continue
            plans.append(everyone.copier(np.full(len(names), math.nan), target))
            if len(array) and everyone.mask:
                plans.append(Match(self._holders(names, channel, len(array)), driven).copier(array, target))
        return _Route(layout, sum(everyone.mask << channel * self._size for channel in range(3)), plans)

    def _holders(self, names: list[str], channel: str, count: int) -> list[str]:
        """Return whose values an array of ``count`` holds, with "" for those of other joints.

        ros2_control lists every joint by name, but in each array only those that have the interface.
        """
        open_names = [name for name in names if name not in self._interfaces]
        may_hold = [name for name in names if name not in self._interfaces or channel in self._interfaces[name]]
        holders = [name for name in may_hold if name in self._interfaces]
        spare = count - len(holders)
        if spare in (0, len(open_names)):
            return may_hold if spare else holders
        if 0 < spare < len(open_names) and self.router.joints.keys().isdisjoint(open_names):
            if may_hold[: len(holders)] == holders:
                return holders + [""] * spare
            if may_hold[len(open_names) :] == holders:
                return [""] * spare + holders
        raise BadMessage(
            f"'{channel}' has not one value a name; for that, each named joint's group must declare "
            "command_interfaces to match, which is [] for a joint that takes no commands"
        )
