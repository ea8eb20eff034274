"""Puts a simulated robot on ROS: efforts and commands in; joint states, the clock, IMU and odometry out."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from builtin_interfaces.msg import Time
from nav_msgs.msg import Odometry
from numpy.typing import NDArray
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu, JointState

from actuator_sim.flags import LARGEST_POSITION, LARGEST_VELOCITY
from actuator_sim.loop.routes import Match, Router, copy
from actuator_sim.loop.wire import BadMessage, JointStateLayout, JointStateWriter, clock_message
from actuator_sim.ros.session import session
from actuator_sim.ros.waiting import Inbox, Stop, Waiter, raw_publisher

Array = NDArray[np.float64]

_RESEND_TIME = 0.05
"""Seconds after which a state that got no answer is sent again: well inside the node's state timeout."""
_CATCH_UP_TIME = 0.05
"""Lateness [s] that is made up by running faster. More is written off, so that a stall is not followed by a burst."""
_NOTICE_TIME = 10.0
_AT_POSE = 0.01
"""A target this near [rad or m] to the held pose may ask for no effort, since it can be within an encoder's count."""
_SETTLE_TIME = 0.5
"""Seconds of answers to such a target after which a held robot is let go: by then the node has heard it too."""
_QUEUE = 256
_SENTINELS = np.array([[LARGEST_POSITION], [LARGEST_VELOCITY], [math.inf]])
"""As in the node, a position, velocity or feedforward target of this size or more is not commanded."""
# Deep enough that a recorder which is briefly starved loses nothing.
_PUBLISHED = QoSProfile(depth=1000)
_SUBSCRIBED = QoSProfile(depth=_QUEUE, reliability=ReliabilityPolicy.BEST_EFFORT)


class Simulation(Protocol):
    """What the plant needs of a robot. ``actuator_sim.demo.robot.Robot`` describes each member."""

    joints: list[str]
    effort: Array
    applied_effort: Array
    targets: Array
    has_pd: bool
    floating: bool
    base_frame: str

    @property
    def position(self) -> Array: ...
    @property
    def velocity(self) -> Array: ...
    def base(self) -> tuple[Array, Array, Array, Array, Array]: ...
    def step(self) -> None: ...


@dataclass(frozen=True, kw_only=True)
class PlantOptions:
    """The options of ``actuator_sim plant`` that concern ROS; its help explains them. Rates in Hz, times in s."""

    rate: float
    sensor_rate: float
    lockstep: bool
    speed: float
    command_period: float
    hold: bool


@dataclass
class _Route:
    layout: JointStateLayout
    plans: list[Any]


def _router(joints: Sequence[str], fields: Mapping[str, Array]) -> Router[_Route]:
    """Return a router whose plans copy the named fields of a JointState into ``fields``, as NaN where one is empty."""

    def plan(layout: JointStateLayout) -> _Route:
        count, match, plans = len(layout.names), Match(layout.names, router.joints), []
        for field, values in zip(("position", "velocity", "effort"), layout.arrays, strict=True):
            if field in fields:
                if len(values) not in (0, count):
                    raise BadMessage(f"'{field}' has not one value a name")
                plans.append(match.copier(values if len(values) else np.full(count, math.nan), fields[field]))
        return _Route(layout, plans)

    router = Router(joints, plan)
    return router


class _Plant:
    def __init__(self, node: Node, robot: Simulation, options: PlantOptions) -> None:
        self._robot, self._options, self._log = robot, options, node.get_logger()
        self._held, self._answered = options.hold, False
        self._told_to_stay = False
        self._tick = self._stamp = self._commanded_until = self._answers_to_stay = 0
        self._warned: set[str] = set()

        self._send_clock = raw_publisher(node.create_publisher(Clock, "/clock", 1))
        self._send_state = raw_publisher(node.create_publisher(JointState, "joint_states", _PUBLISHED))
        self._state = JointStateWriter(robot.joints, ("position", "velocity", "effort"))
        self._sensor_ticks = 0
        if robot.floating and options.sensor_rate:
            self._sensor_ticks = max(1, round(options.rate / options.sensor_rate))
            self._imus = node.create_publisher(Imu, "imu", _PUBLISHED)
            self._odoms = node.create_publisher(Odometry, "odom", _PUBLISHED)
            self._imu, self._odom = Imu(), Odometry(child_frame_id=robot.base_frame)
            self._imu.header.frame_id, self._odom.header.frame_id = robot.base_frame, "odom"

        def subscribe(topic: str) -> Inbox:
            return Inbox(node.create_subscription(JointState, topic, lambda _: None, _SUBSCRIBED))

        self._inputs = [(subscribe("joint_efforts"), _router(robot.joints, {"effort": robot.effort}), self._on_effort)]
        if robot.has_pd or options.command_period or options.hold:
            targets = dict(zip(("position", "velocity", "effort"), robot.targets, strict=True))
            self._inputs.append((subscribe("joint_commands"), _router(robot.joints, targets), self._on_command))
        self._waiter = Waiter(node, [inbox for inbox, _, _ in self._inputs])

    def run(self, stop: Stop, redraw: Callable[[], bool] | None) -> None:
        options = self._options
        self._advance_time()
        due = sent = stepped = time.monotonic()
        while not stop.requested:
            if redraw and not redraw():
                self._log.info("stopping, because the viewer was closed")
                return
            self._read_inputs()
            now, awaited = time.monotonic(), self._awaited()
            if awaited:
                if now - sent >= _RESEND_TIME:
                    self._publish()
                    sent = now
                if now - stepped >= _NOTICE_TIME:
                    self._warn(f"still waiting for {awaited}")
                self._waiter.wait(int(1e9 * (sent + _RESEND_TIME - now)))
            elif now < due:
                self._waiter.wait(int(1e9 * min(due - now, _RESEND_TIME)))
            else:
                if not options.lockstep and now - due > _CATCH_UP_TIME:
                    self._warn("fell behind real time. If the machine is too slow for this, lower --rate or --speed")
                if not self._held:
                    self._robot.step()
                self._advance_time()
                speed = options.speed or (1.0 if self._held else math.inf)
                due = max(due + 1 / (options.rate * speed), now - _CATCH_UP_TIME)
                sent = stepped = now

    def _awaited(self) -> str:
        """Name what must arrive before the next step, if anything."""
        if self._options.lockstep and not self._answered:
            return "joint_efforts with the stamp of the last state. Is the node running? --mode realtime does not wait"
        if self._options.command_period and not self._held and self._stamp >= self._commanded_until:
            return "joint_commands stamped in simulated time, because of --command-period"
        return ""

    def _advance_time(self) -> None:
        self._tick += 1  # the first stamp is one period, since 0 means "no stamp"
        self._stamp = round(self._tick * 1e9 / self._options.rate)
        self._answered = False
        self._publish()
        if self._sensor_ticks and self._tick % self._sensor_ticks == 0:
            self._publish_sensors()

    def _publish(self) -> None:
        robot, state = self._robot, self._state
        state.position[:], state.velocity[:], state.effort[:] = robot.position, robot.velocity, robot.applied_effort
        self._send_clock(clock_message(self._stamp))
        self._send_state(state.message(self._stamp))

    def _publish_sensors(self) -> None:
        position, orientation, velocity, angular_velocity, specific_force = self._robot.base()
        imu, odom = self._imu, self._odom
        imu.header.stamp = odom.header.stamp = Time(sec=self._stamp // 10**9, nanosec=self._stamp % 10**9)
        for field, values in (
            (imu.orientation, orientation),
            (imu.angular_velocity, angular_velocity),
            (imu.linear_acceleration, specific_force),
            (odom.pose.pose.position, position),
            (odom.pose.pose.orientation, orientation),
            (odom.twist.twist.linear, velocity),
            (odom.twist.twist.angular, angular_velocity),
        ):
            for axis, value in zip("xyzw", values.tolist(), strict=False):
                setattr(field, axis, value)
        self._imus.publish(imu)
        self._odoms.publish(odom)

    def _read_inputs(self) -> None:
        for inbox, router, handle in self._inputs:
            for _ in range(_QUEUE):
                if not (taken := inbox.take()):
                    break
                try:
                    handle(*router.find(taken[0]))
                except BadMessage as cause:
                    self._warn(f"dropping messages on {inbox.topic}: {cause}")
                if router.strangers:
                    self._warn(
                        f"{inbox.topic} names joints that the model lacks, such as {next(iter(router.strangers))}"
                    )

    def _on_effort(self, route: _Route, stamp: int) -> None:
        if self._options.lockstep and stamp != self._stamp:
            return
        self._answered = True
        effort = self._robot.effort
        copy(route.plans)
        if not (finite := np.isfinite(effort)).all():
            effort[~finite] = 0
            self._warn("taking efforts that are missing or not finite as 0")
        if self._held:
            self._answers_to_stay += self._told_to_stay
            self._held = not effort.any() and self._answers_to_stay < _SETTLE_TIME * self._options.rate

    def _on_command(self, route: _Route, stamp: int) -> None:
        self._commanded_until = stamp + round(self._options.command_period * 1e9)
        robot = self._robot
        if robot.has_pd or self._held:
            copy(route.plans)
            robot.targets[np.abs(robot.targets) >= _SENTINELS] = math.nan
        if robot.has_pd:
            self._held = False
        elif self._held:
            errors = np.abs(robot.targets[0] - robot.position)  # NaN where no position is commanded
            self._told_to_stay = bool((errors < _AT_POSE).any() and not (errors >= _AT_POSE).any())

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._log.warning(text)


def run_plant(
    robot: Simulation, options: PlantOptions, ros_args: Sequence[str], redraw: Callable[[], bool] | None = None
) -> None:
    """Run until a signal, or until ``redraw``, which is called between steps, returns false."""
    stop = Stop()
    with session("plant", ros_args) as node:
        _Plant(node, robot, options).run(stop, redraw)
