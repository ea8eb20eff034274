"""Where a user's controller gets its states over ROS: from the plant, or from any robot's topics. Times are in ns."""

from __future__ import annotations

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.serialization import deserialize_message

from actuator_sim.errors import UserError
from actuator_sim.loop.decoders import JointStateDecoder
from actuator_sim.loop.lockstep import LastTick, NextCall, PlantState, read_json, write_json
from actuator_sim.loop.routes import BadMessage, JointArrays, Match, Plan, Router, copy
from actuator_sim.loop.stamps import PublisherClock
from actuator_sim.loop.topics import BATTERY_STATE, IMU, LAST_TICK, NEXT_CALL, ODOMETRY, PLANT_STATE, STATES, Topic
from actuator_sim.plant.controller import Array, RobotInfo, RobotState
from actuator_sim.report.output import listing
from actuator_sim.ros.endpoints import QUEUE, advertise, best_effort, subscribe
from actuator_sim.ros.waiting import Inbox, Waiter, raw_publisher

WAIT = 50_000_000
"""The longest that a look for a message takes."""
_FIXED_BASE = (0.0, 0.0, 0.0, 1.0, *[0.0] * 9)
_SENSOR_LIFE = 500_000_000  # of the robot's time, after which a base's last reading is not believed
_ODOMETRY = attrgetter(
    *(f"pose.pose.position.{axis}" for axis in "xyz"),
    *(f"pose.pose.orientation.{axis}" for axis in "wxyz"),
    *(f"twist.twist.{part}.{axis}" for part in ("linear", "angular") for axis in "xyz"),
)
_IMU = attrgetter(*(f"orientation.{axis}" for axis in "wxyz"), *(f"angular_velocity.{axis}" for axis in "xyz"))


def _waiting(inbox: Inbox) -> Iterator[bytes]:
    for _ in range(QUEUE):
        if not (taken := inbox.take()):
            return
        yield taken[0]


class StateSource(ABC):
    """After `take` has returned true, ``stamp`` is the new state's and ``time`` the robot's, which never leaps.

    After it has returned false, ``awaited`` says what is missing.
    """

    def __init__(self, robot: RobotInfo) -> None:
        self.stamp = self.time = 0
        self.awaited = ""
        self.step: tuple[PlantState, LastTick] | None = None
        """In lockstep, the whole state and the tick that led to it."""
        self.motion = np.full((3, len(robot.joint_names)), math.nan)
        self.base = np.full(len(_FIXED_BASE), math.nan)
        self._base_parts = np.split(self.base, [3, 7, 10])
        self.batteries = np.full((2, len(robot.battery_names)), math.nan)

    @abstractmethod
    def take(self) -> bool:
        """Wait a little for a state, and return whether one has come. Of several, only the newest counts."""

    @abstractmethod
    def answer(self, due: int) -> None:
        """Say that the command for this state has been sent, and from which ``time`` on the next state is wanted."""

    def state(self, seconds: float) -> RobotState:
        """Return the state, in arrays of its own, as that at this time [s]."""
        parts: list[Array] = [*self.motion, *self._base_parts, *self.batteries]
        return RobotState(seconds, *(part[None].copy() for part in parts))


class PlantStates(StateSource):
    """States from ``actuator_sim plant``, with the batteries as the node's tick before each has left them."""

    def __init__(self, node: Node, robot: RobotInfo, warn: Callable[[str], None]) -> None:
        super().__init__(robot)
        self._robot, self._warn = robot, warn
        # Whatever is lost is sent again.
        self._states, self._ticks = (subscribe(node, row.public, best_effort(1)) for row in (PLANT_STATE, LAST_TICK))
        self._on_state, self._on_tick = Waiter(node, [self._states]), Waiter(node, [self._ticks])
        self._send = raw_publisher(advertise(node, NEXT_CALL, QUEUE))
        self._said = NextCall(0, 0)
        self._columns: list[int] = []
        self._state: PlantState | None = None
        self._tick: LastTick | None = None

    def take(self) -> bool:
        """Return whether a state has come that is still to be answered."""
        self._on_state.wait(WAIT)
        state = read_json(PlantState, taken[0]) if (taken := self._states.take()) else None
        if state is None or state.stamp == self._said.answered:
            self.awaited = f"the plant's next state on {self._states.topic}. Is the node running?"
            self._send(write_json(self._said))  # which is also how a plant learns of the controller
            return False
        if not self._take_tick(state):
            return False
        if not self._state or state.joints != self._state.joints:
            self._columns = self._find_joints(state.joints)
        self._state, self.stamp, self.time = state, state.stamp, state.stamp
        self.step = (state, self._tick) if self._tick and state.previous else None
        self.motion[:] = np.array(state.motion)[:, self._columns]
        self.base[:] = state.base or _FIXED_BASE
        return True

    def answer(self, due: int) -> None:
        """Let the plant go on. In lockstep that waits until a command has arrived, since ROS can lose the first."""
        state, tick = self._state, self._tick
        if state and (not state.previous or (state.commanded and tick and tick.commanded)):
            self._said = NextCall(state.stamp, due)
            self._send(write_json(self._said))

    def _find_joints(self, names: list[str]) -> list[int]:
        if missing := [name for name in self._robot.joint_names if name not in names]:
            raise UserError(f"the plant's model lacks the joints {listing(missing)}. It has {listing(names)}")
        return [names.index(name) for name in self._robot.joint_names]

    def _take_tick(self, state: PlantState) -> bool:
        """Return whether the batteries that go with a state are known, or never will be."""
        for wait in (0, WAIT):
            if wait:
                self._on_tick.wait(wait)
            if taken := self._ticks.take():
                self._read_tick(read_json(LastTick, taken[0]), state)
            if self._tick and (self._tick.stamp == state.previous or not state.previous):
                return True
            if not state.previous and not self._ticks.has_publisher():
                if self._robot.battery_names:
                    self._warn("no node is running, so the batteries' voltage and charge are NaN")
                return True
        self.awaited = f"the node's last tick on {self._ticks.topic}"
        return False

    def _read_tick(self, tick: LastTick, state: PlantState) -> None:
        self._tick = tick
        if tick.on_wall_clock and state.previous:
            raise UserError(
                "the node runs on the wall clock, so its packs would drain and its drivers time out while the plant "
                "waits. Start the node with -p use_sim_time:=true"
            )
        if tick.rate != state.rate:
            self._warn(f"the plant's --rate is {state.rate:g} Hz, but the node's rate, which `run` uses, {tick.rate:g}")
        if tick.batteries == self._robot.battery_names:
            self.batteries[:] = tick.voltage, tick.state_of_charge


class TopicStates(StateSource):
    """States from ``joint_states``, with the latest ``odom`` or ``imu`` and ``battery_state``.

    What the robot does not publish is NaN. With ``fixed_base`` it needs to publish nothing of its base.
    """

    def __init__(self, node: Node, robot: RobotInfo, warn: Callable[[str], None], fixed_base: bool) -> None:
        super().__init__(robot)
        self._node, self._joints, self._warn = node, robot.joint_names, warn
        self._states = subscribe(node, STATES, best_effort(QUEUE))
        self._waiter, self._decode = Waiter(node, [self._states]), JointStateDecoder().decode
        self._router, self._heard = Router(robot.joint_names, self._route), 0
        self._clock = PublisherClock(steps_are_real=False, may_stand=True)
        self._packs = BATTERY_STATE.for_batteries(robot.battery_names)
        sensors = [*self._packs, *([] if fixed_base else [ODOMETRY, IMU])]
        self._sensors = {topic: subscribe(node, topic, best_effort(1)) for topic in sensors}
        self._readings: dict[Topic, tuple[Any, int]] = {}
        self._started = False
        if fixed_base:
            self.base[:] = _FIXED_BASE

    def take(self) -> bool:
        """Return whether a state has come, once every joint has been heard, and every sensor that has a publisher."""
        self._waiter.wait(WAIT)
        if not sum(self._read_joints(data) for data in _waiting(self._states)) or self._unheard():
            self.awaited = f"{listing(self._unheard() or self._joints)} on {self._states.topic}"
            return False
        for topic, inbox in self._sensors.items():
            if taken := inbox.take():
                self._readings[topic] = deserialize_message(taken[0], inbox.subscription.msg_type), self.time
        for topic, inbox in () if self._started else self._sensors.items():
            needed = topic not in self._readings and (topic != IMU or ODOMETRY not in self._readings)
            if needed and self._node.count_publishers(inbox.topic):
                self.awaited = f"a first message on {inbox.topic}"
                return False
        self._started = True
        self._read_batteries()
        if ODOMETRY in self._sensors:
            self._read_base()
        return True

    def answer(self, due: int) -> None:
        """Do nothing: such a robot waits for nobody."""

    def _unheard(self) -> Sequence[str]:
        return [name for column, name in enumerate(self._joints) if not self._heard >> column & 1]

    def _route(self, state: JointArrays, names: list[str]) -> tuple[int, list[Plan]]:
        match = Match(names, self._router.joints)
        if match.mask and any(len(array) not in (0, len(names)) for array in state.arrays):
            raise BadMessage("an array's length differs from the number of names")
        return match.mask, JointArrays.copiers(state, match, self.motion) if match.mask else []

    def _read_joints(self, data: bytes) -> bool:
        try:
            mask, plans = self._router.find(state := self._decode(data))
        except BadMessage as cause:
            self._warn(f"dropping messages on {self._states.topic}: {cause}")
            return False
        if mask:
            copy(plans)
            self._heard, self.stamp, now = self._heard | mask, state.stamp, time.monotonic_ns()
            self._clock.follow(state.stamp or now, now)
            self.time = max(self.time, self._clock.time)
        return bool(mask)

    def _read_batteries(self) -> None:
        for topic in self._packs:
            if topic in self._readings:
                self.batteries[:, topic.battery] = attrgetter("voltage", "percentage")(self._readings[topic][0])
            else:
                self._warn(f"nothing comes on {self._sensors[topic].topic}, so its voltage and charge are NaN")

    def _read_base(self) -> None:
        fresh = {topic: message for topic, (message, at) in self._readings.items() if self.time - at < _SENSOR_LIFE}
        self.base[:] = _ODOMETRY(fresh[ODOMETRY]) if ODOMETRY in fresh else math.nan
        if ODOMETRY in fresh:
            return
        odometry, imu = self._sensors[ODOMETRY].topic, self._sensors[IMU].topic
        if IMU in fresh:
            self.base[[3, 4, 5, 6, 10, 11, 12]] = _IMU(fresh[IMU])
            if fresh[IMU].orientation_covariance[0] == -1:  # which says that it has no orientation
                self.base[3:7] = math.nan
            self._warn(f"nothing comes on {odometry}, so the base's position and linear velocity are NaN")
        else:
            self._warn(
                f"nothing comes on {odometry} or {imu}, so the base's state is NaN. "
                "If the base cannot move, give --fixed-base"
            )
