"""Works out joints' targets from the commands that are not targets yet: trajectories, setpoints and twists."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from actuator_sim.config.base import DifferentialBase
from actuator_sim.config.settings import Settings
from actuator_sim.flags import LARGEST_VELOCITY
from actuator_sim.loop.indirect_decoders import Twist
from actuator_sim.loop.routes import Array, BadMessage, JointArrays, Match, Plan, Router, copy
from actuator_sim.loop.topics import FIELDS
from actuator_sim.loop.trajectory import EFFORT, POSITION, VELOCITY, Spline, Trajectory
from actuator_sim.loop.watchdog import NEVER, by_target, from_mask, to_mask

Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]
IndirectCommand = Trajectory | Twist | JointArrays

_OTHER_CLOCK = 1_000_000_000  # ns by which another clock must be nearer to a stamp than the first
_LATEST_START = 86_400_000_000_000  # ns


class Rank(IntEnum):
    """A joint follows the highest that it has heard. A controller turns the lower ones into the higher."""

    NONE = 0
    CMD_VEL = 1
    JOINT_TRAJECTORY = 2
    CONTROLLER_STATE = 3
    JOINT_COMMANDS = 4


@dataclass(eq=False)
class _Motion:
    """The joints ``columns`` follow a trajectory's ``items``. ``time`` [ns] counts from its start, once that is set."""

    trajectory: Trajectory
    items: Indices
    columns: Indices
    time: int | None
    spline: Spline | None = None


class IndirectTargets:
    """Hand each command to `take`, and call `advance` before each step while it is ``active``.

    Both write ``targets``, and return those that they have set, as the bits of a `CommandRoute`. ``states`` are the
    joints' present ones. ``interfaces`` has the ``command_interfaces`` of the joints that declare them.
    """

    def __init__(
        self,
        settings: Settings,
        base: DifferentialBase | None,
        interfaces: Mapping[str, Collection[str]],
        states: Array,
        targets: Array,
    ) -> None:
        self._settings, self._base, self._states, self._targets = settings, base, states, targets
        self._joints = joints = settings.joints
        self.router: Router[list[str]] = Router(joints, lambda _, names: names)
        self._takes = np.array([[field in interfaces.get(name, FIELDS) for name in joints] for field in FIELDS], bool)
        self._driven: Flags = np.logical_or.reduce(self._takes)
        self._wraps = np.isin(joints, settings.continuous_joints)
        self.left_to: dict[Rank, str] = {}
        self.twist_type: str | None = None
        """That of the last message on ``cmd_vel``."""
        self.has_states = True
        """If false, a trajectory sets off from the last one's target, or else from its own first waypoint."""
        self._twist_life = min(round(base.cmd_vel_timeout * 1e9), NEVER) or NEVER if base else NEVER
        self._changes = 0
        self.reset()

    def reset(self) -> None:
        """Forget every command, and what each joint follows."""
        size = len(self._joints)
        self.ranks = np.zeros(size, int)
        self.ignored = {rank: np.zeros(size, bool) for rank in Rank}
        """For each kind of command, the joints that it named in vain."""
        self.unclaimed = _bits(self._driven)
        """The targets of the joints that have had none directly. `claim` those that then get one."""
        self.stopped = False
        """Whether a silent ``cmd_vel`` has stopped the base."""
        self.twist = 0.0, 0.0
        """The speed [m/s] and yaw rate [rad/s] that the base is asked for."""
        self._twist_age: int | None = None
        self._motions: list[_Motion] = []
        self._values = np.full((3, size), math.nan)
        self._renew(np.zeros(size, bool))
        self._changes += 1

    @property
    def remaining(self) -> int:
        """The time [ns] until every trajectory has ended."""
        return max((motion.trajectory.times[-1] - (motion.time or 0) for motion in self._motions), default=0)

    @property
    def steady_for(self) -> int:
        """The time [ns] for which `advance` will change no target."""
        if self._motions:
            return 0
        return NEVER if self._twist_age is None else self._twist_life - self._twist_age

    def claim(self, bits: int) -> None:
        """Give up the joints that have any of these targets, which are about to be set directly."""
        joints: Flags = np.logical_or.reduce(by_target(bits, len(self._joints)))
        self.unclaimed &= ~_bits(joints)
        self._promote(joints, Rank.JOINT_COMMANDS)

    def leave_to(self, nodes: dict[Rank, str]) -> None:
        """Ignore the kinds of command that these nodes seem to turn into targets, until it shows for which joints."""
        self._changes += nodes != self.left_to
        self.left_to = nodes

    def take(self, command: IndirectCommand, clocks: Sequence[int]) -> int:
        """Take a command. ``clocks`` are the times [ns] that its stamp may count by, the likeliest first."""
        if isinstance(command, Trajectory):
            self._take_trajectory(command, clocks)
            return 0
        return self._take_twist(command) if isinstance(command, Twist) else self._take_setpoint(command)

    def advance(self, step: int, stale: int = 0) -> int:
        """Move on by ``step`` [ns]. A trajectory does not begin for the joints whose bits are ``stale``."""
        for motion in self._motions[:]:
            if motion.time is not None:
                motion.time += step
            if motion.spline is None:
                self._begin(motion, stale)
        for motion in self._motions[:]:
            if motion.spline and motion.time is not None:
                self._values[:, motion.columns] = motion.spline.sample(motion.time)
                if motion.time >= motion.trajectory.times[-1]:
                    self._motions.remove(motion)
        if self._twist_age is not None:
            self._twist_age += step
            if self._twist_age >= self._twist_life:
                self._stop_base()
        np.copyto(self._targets, self._values, where=self._written)
        return self._bits

    def _admit(self, rank: Rank, names: Collection[str]) -> Flags:
        """Return the named joints that follow this kind of command, as they do from now on."""
        self.router.note_strangers(names)
        named = np.array([name in names for name in self._joints], bool) & self._driven
        bridged = rank in self.left_to and self.ranks.max() < Rank.JOINT_COMMANDS
        self.ignored[rank] = self.ignored[rank] & ~named | named & ((self.ranks > rank) | bridged)
        self._promote(admitted := named & ~self.ignored[rank], rank)
        return np.asarray(admitted)

    def _promote(self, joints: Flags, rank: Rank) -> None:
        if not (rising := joints & (self.ranks < rank)).any():
            return
        self._targets[:, rising & (self.ranks > Rank.NONE)] = self._values[:, rising] = math.nan
        self.ranks[rising] = rank
        self._motions = [one for one in self._motions if (self.ranks[one.columns] == Rank.JOINT_TRAJECTORY).any()]
        self._changes += 1
        self._renew(self._renewed & ~rising)

    def _renew(self, joints: Flags) -> None:
        """From now on these joints' targets are written at every step."""
        self._renewed, self._bits = joints, _bits(joints)
        self._written = joints & (self._takes | (self.ranks == Rank.CMD_VEL))
        self.active = bool(self._bits or self._motions) or self._twist_age is not None

    def _take_setpoint(self, setpoint: JointArrays) -> int:
        changes, plans, bits = setpoint.routes.get(self) or (0, [], 0)
        if changes != self._changes:
            plans, bits = self._route_setpoint(setpoint)
            setpoint.routes[self] = self._changes, plans, bits
        copy(plans)
        return bits

    def _route_setpoint(self, setpoint: JointArrays) -> tuple[list[Plan], int]:
        if any(len(values) not in (0, len(setpoint.names)) for values in setpoint.arrays):
            raise BadMessage("an array's length differs from the number of names")
        names = self.router.find(setpoint)
        admitted, plans = self._admit(Rank.CONTROLLER_STATE, set(names)), []
        for values, takes, row in zip(setpoint.arrays, self._takes, self._targets, strict=True):
            takers = {name: column for name, column in self.router.joints.items() if admitted[column] & takes[column]}
            plans.append(Match(names, takers).copier(values, row))
        return plans, _bits(admitted)

    def _take_twist(self, twist: Twist) -> int:
        if not self._base:
            return 0
        speeds = self._base.wheel_speeds(twist.linear, twist.angular)
        if not (np.abs(speeds) < LARGEST_VELOCITY).all():
            raise BadMessage("a speed is not finite, or absurdly large")
        wheels = self._admit(Rank.CMD_VEL, self._base.wheels)
        for name, speed in zip(self._base.wheels, speeds, strict=True):
            if wheels[column := self.router.joints[name]]:
                self._values[VELOCITY, column] = self._targets[VELOCITY, column] = speed
        self.twist, self.twist_type, self.stopped, self._twist_age = twist[:2], twist.type, False, 0
        self._renew(self._renewed | wheels)
        return _bits(wheels)

    def _stop_base(self) -> None:
        wheels = self.ranks == Rank.CMD_VEL
        self._values[VELOCITY, wheels] = self._targets[VELOCITY, wheels] = 0
        self.twist, self.stopped, self._twist_age = (0.0, 0.0), bool(wheels.any()), None
        lapses = self._settings.on_command_timeout != "hold"  # like any other command, to that effect
        self._renew(self._renewed & ~(wheels & lapses))

    def _take_trajectory(self, trajectory: Trajectory, clocks: Sequence[int]) -> None:
        joints = self._admit(Rank.JOINT_TRAJECTORY, set(trajectory.names))
        if not joints.any():
            return
        time = None
        if trajectory.stamp:
            times = [clock - trajectory.stamp for clock in clocks]
            time = min(times, key=lambda time: abs(time) + _OTHER_CLOCK * (time != times[0]))
            if not -_LATEST_START < time <= trajectory.times[-1]:
                when = "ends in the past" if time > 0 else "starts in more than a day"
                raise BadMessage(f"by its stamp it {when}. A stamp of 0 starts it at once")
        for motion in [motion for motion in self._motions if joints[motion.columns].any()]:
            self._motions.remove(motion)
            self._values[VELOCITY, motion.columns[~joints[motion.columns]]] *= 0  # its other joints hold their target
        columns, places = np.flatnonzero(joints), {name: item for item, name in enumerate(trajectory.names)}
        self._motions.append(_Motion(trajectory, np.array([places[self._joints[c]] for c in columns]), columns, time))
        self.active = True

    def _begin(self, motion: _Motion, stale: int) -> None:
        """Set off with those of a trajectory's joints whose position is known. The others wait."""
        origin = np.zeros((4, len(self._joints)))
        origin[:2], origin[EFFORT] = self._states[:2], self._values[2]
        if not self.has_states:
            origin[POSITION, motion.columns] = motion.trajectory.points[0, POSITION, motion.items]
        known = (np.isfinite(origin[POSITION]) & ~from_mask(stale, len(self._joints)))[motion.columns]
        if not known.any():
            return
        if self._settings.trajectory_start == "target" or not self.has_states:
            origin[:2] = np.where(np.isnan(self._values[:2]), origin[:2], self._values[:2])
        time, items, columns = motion.time or 0, motion.items[known], motion.columns[known]
        if not known.all():
            self._motions.append(_Motion(motion.trajectory, motion.items[~known], motion.columns[~known], time))
        origin = np.nan_to_num(origin[:, columns])
        turns = np.rint((motion.trajectory.points[0, POSITION, items] - origin[POSITION]) / math.tau)
        origin[POSITION] += math.tau * turns * self._wraps[columns]
        motion.time, motion.items, motion.columns = time, items, columns
        motion.spline = Spline(motion.trajectory, items, origin, time)
        self._renewed[columns] = self.ranks[columns] == Rank.JOINT_TRAJECTORY
        self._renew(self._renewed)


def _bits(joints: Flags) -> int:
    """Return all three targets of these joints, as bits."""
    return to_mask(np.tile(joints, len(FIELDS)))
