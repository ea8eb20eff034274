"""Puts a simulated robot on ROS: efforts and commands in; joint states, the clock, IMU and odometry out."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from rclpy.node import Node

from actuator_sim.flags import LARGEST_POSITION, LARGEST_VELOCITY
from actuator_sim.loop.decoders import JointStateDecoder, decoder_for, read_clock
from actuator_sim.loop.routes import BadMessage, Index, JointArrays, Match, Plan, Route, Router, copy
from actuator_sim.loop.targets import CommandRouter, check_held
from actuator_sim.loop.topics import CLOCK, COMMANDS, EFFORTS, FIELDS, STATES, Role, Topic, rows
from actuator_sim.loop.wire import JointStateWriter, clock_message
from actuator_sim.plant.pacing import Pacing
from actuator_sim.plant.robot import Robot
from actuator_sim.plant.sensors import BaseSensors
from actuator_sim.ros.endpoints import QUEUE, advertise, best_effort, subscribe
from actuator_sim.ros.session import session
from actuator_sim.ros.waiting import Inbox, Stop, Waiter, raw_publisher

_RESEND_TIME = 0.05
"""Seconds after which a state that got no answer is sent again: well inside the node's state timeout."""
_CATCH_UP_TIME = 0.05
"""Lateness [s] that is made up by running faster. More is written off, so that a stall is not followed by a burst."""
_NOTICE_TIME = 10.0
_AT_POSE = 0.01
"""A target this near [rad or m] to the held pose may ask for no effort, since it can be within an encoder's count."""
_SETTLE_TIME = 0.5
"""Seconds of answers to such a target after which a held robot is let go: by then the node has heard it too."""
_FEWEST_STATES = 3
"""However short its timeout, an effort stands for this many states."""
_ROUNDING = 1e-5
"""Share by which a limit that the node holds in 32 bits may pass the model's."""
_EFFORT = "joint_efforts with the stamp of the last state. Is the node running? --mode realtime does not wait"
_COMMAND = "targets, because of --command-period, which must be no shorter than the controller's period"
_SENTINELS = np.array([[LARGEST_POSITION], [LARGEST_VELOCITY], [math.inf]])
"""As in the node, a position, velocity or feedforward target of this size or more is not commanded."""
_DEPTH = 1000
"""Messages that a publisher keeps, so that a recorder which is briefly starved loses nothing."""


@dataclass(frozen=True, kw_only=True)
class PlantOptions:
    """The options of ``actuator_sim plant`` that concern ROS; its help explains them. Rates in Hz, times in s."""

    rate: float
    sensor_rate: float
    lockstep: bool
    speed: float
    command_period: float
    effort_timeout: float
    hold: bool


class _Plant:
    def __init__(self, node: Node, robot: Robot, options: PlantOptions) -> None:
        self._robot, self._options, self._log = robot, options, node.get_logger()
        self._held, self._answered = options.hold, False
        self._told_to_stay = False
        self._tick = self._stamp = self._answers_to_stay = 0
        self._silent_since = 0.0
        self._warned: set[str] = set()
        self._pacing = Pacing(round(options.command_period * 1e9))
        # In simulated time, which runs faster than the node's answers come when the plant is sped up.
        timeout = options.effort_timeout * (1 if options.lockstep else max(1, options.speed))
        self._effort_life = round(max(timeout, _FEWEST_STATES / options.rate) * 1e9)
        self._effort_stamps = np.zeros(len(robot.joints), np.int64)
        self._next_expiry = 0 if timeout else math.inf

        self._send_clock = raw_publisher(advertise(node, CLOCK, 1))
        self._send_state = raw_publisher(advertise(node, STATES, _DEPTH))
        self._state = JointStateWriter(robot.joints, FIELDS)
        self._sensors = BaseSensors(node, robot, _DEPTH) if robot.floating and options.sensor_rate else None
        self._sensor_ticks = max(1, round(options.rate / (options.sensor_rate or 1)))

        self._node, self._efforts = node, Router(robot.joints, self._route_efforts)
        self._decode_efforts = JointStateDecoder().decode
        self._inputs: list[tuple[Inbox, Callable[[bytes], None]]] = []
        self._listen(subscribe(node, EFFORTS, best_effort(QUEUE)), self._on_effort)
        self._array_order: list[str] = []
        """The node's ``joints``, as its efforts show them. They need not be in the model's order."""
        wanted = rows(Role.TARGETS, Role.GAINS) if robot.has_pd or options.command_period or options.hold else []
        self._commands = {row: subscribe(node, row.public, best_effort(QUEUE)) for row in wanted}
        self._unread, self._next_look = wanted, 0.0

    def run(self, stop: Stop, redraw: Callable[[], bool] | None) -> None:
        options = self._options
        self._advance_time()
        due = sent = stepped = self._silent_since = time.monotonic()
        while not stop.requested:
            if redraw and not redraw():
                self._log.info("stopping, because the viewer was closed")
                return
            if time.monotonic() >= self._next_look:
                self._next_look = time.monotonic() + _RESEND_TIME
                self._find_commands()
            self._read_inputs()
            now, awaited = time.monotonic(), self._awaited()
            if awaited:
                if now - sent >= _RESEND_TIME:
                    self._publish()
                    sent = now
                if awaited is _COMMAND and self._release(now):
                    continue
                if now - stepped >= _NOTICE_TIME:
                    self._warn(f"still waiting for {awaited}")
                self._waiter.wait(int(1e9 * (sent + _RESEND_TIME - now)))
            elif now < due:
                self._waiter.wait(int(1e9 * min(due - now, _RESEND_TIME)))
            else:
                if not options.lockstep and now - due > _CATCH_UP_TIME:
                    self._warn("fell behind real time. If the machine is too slow for this, lower --rate or --speed")
                if self._stamp >= self._next_expiry:
                    self._expire_efforts()
                if not self._held:
                    self._robot.step()
                elif self._stamp >= _NOTICE_TIME * 1e9:
                    self._warn("--hold still carries the robot, since no effort has come. Its motors draw nothing")
                self._advance_time()
                speed = options.speed or (1.0 if self._held else math.inf)
                due = max(due + 1 / (options.rate * speed), now - _CATCH_UP_TIME)
                sent = stepped = self._silent_since = now

    def _awaited(self) -> str:
        """Name what must arrive before the next step, if anything."""
        if self._options.lockstep and not self._answered:
            return _EFFORT
        if self._options.command_period and not self._held and self._stamp >= self._pacing.until:
            return _COMMAND
        return ""

    def _release(self, now: float) -> bool:
        if not any(self._commands[topic].has_publisher() for topic in rows(Role.TARGETS)):
            self._silent_since = now
        if released := self._pacing.release(self._stamp, now - self._silent_since):
            self._warn("the controller seems to be waiting for /clock, so time runs on for one more --command-period")
        return released

    def _expire_efforts(self) -> None:
        """Drop each effort that its sender has stopped renewing."""
        effort, stale = self._robot.effort, self._effort_stamps + self._effort_life <= self._stamp
        if effort[stale].any():
            self._warn("joint_efforts has stopped for some joints, so their efforts are 0 until it comes again")
            effort[stale] = 0
        self._next_expiry = int(self._effort_stamps[~stale].min(initial=self._stamp)) + self._effort_life

    def _advance_time(self) -> None:
        self._tick += 1  # the first stamp is one period, since 0 means "no stamp"
        self._stamp = round(self._tick * 1e9 / self._options.rate)
        self._answered = False
        self._publish()
        if self._sensors and self._tick % self._sensor_ticks == 0:
            self._sensors.publish(self._stamp)

    def _publish(self) -> None:
        robot, state = self._robot, self._state
        state.position[:], state.velocity[:], state.effort[:] = robot.position, robot.velocity, robot.applied_effort
        self._send_clock(clock_message(self._stamp))
        self._send_state(state.message(self._stamp))

    def _listen(self, inbox: Inbox, handle: Callable[[bytes], None]) -> None:
        self._inputs.append((inbox, handle))
        self._waiter = Waiter(self._node, [inbox for inbox, _ in self._inputs])

    def _find_commands(self) -> None:
        """Begin to read each array once it has a publisher and a known order. Idle topics would slow every step."""
        for topic in list(self._unread):
            if topic == COMMANDS or (self._array_order and self._commands[topic].has_publisher()):
                self._unread.remove(topic)
                router = CommandRouter(self._robot.joints, self._robot.targets, None)
                handle = partial(self._on_command, topic, decoder_for(topic, self._array_order), router)
                self._listen(self._commands[topic], handle)

    def _read_inputs(self) -> None:
        for inbox, handle in self._inputs:
            for _ in range(QUEUE):
                if not (taken := inbox.take()):
                    break
                try:
                    handle(taken[0])
                except BadMessage as cause:
                    self._warn(f"dropping messages on {inbox.topic}: {cause}")

    def _find(self, router: Router[Route], message: JointArrays, topic: Topic) -> Route:
        route = router.find(message)
        if router.strangers:
            self._warn(f"{topic.tail} names joints that the model lacks, such as {next(iter(router.strangers))}")
        return route

    def _route_efforts(self, message: JointArrays, names: list[str]) -> tuple[list[Plan], Index]:
        if len(efforts := message.values["effort"]) not in (0, len(names)):
            raise BadMessage("'effort' has not one value a name")
        match, self._array_order = Match(names, self._efforts.joints), self._array_order or names
        return [match.copier(efforts, self._robot.effort)], match.columns

    def _on_effort(self, data: bytes) -> None:
        plans, columns = self._find(self._efforts, message := self._decode_efforts(data), EFFORTS)
        if self._options.lockstep and message.stamp != self._stamp:
            return
        self._answered = True
        robot, effort = self._robot, self._robot.effort
        copy(plans)
        self._effort_stamps[columns] = self._stamp
        if not ((robot.effort_limits[0] < effort) & (effort < robot.effort_limits[1])).all():
            self._review_efforts()
        if self._held:
            self._answers_to_stay += self._told_to_stay
            self._held = not effort.any() and self._answers_to_stay < _SETTLE_TIME * self._options.rate

    def _review_efforts(self) -> None:
        robot, effort = self._robot, self._robot.effort
        if not (finite := np.isfinite(effort)).all():
            effort[~finite] = 0
            self._warn("taking efforts that are missing or not finite as 0")
        beyond = np.abs(effort) > np.abs(np.clip(effort, *robot.effort_limits)) * (1 + _ROUNDING)
        if beyond.any() and not robot.has_pd:
            self._warn(
                f"joint_efforts is cut to the model's limit on {robot.joints[beyond.argmax()]}, but the node counts "
                "power for all of it. Give the node that limit, or raise it here with --max-effort"
            )

    def _on_command(
        self, topic: Topic, decode: Callable[[bytes], JointArrays], router: CommandRouter, data: bytes
    ) -> None:
        """Any target paces the plant, even one whose arrays only the node, which knows the interfaces, can read."""
        if topic.role is Role.TARGETS:  # a header starts as a Clock does, and an array has none
            self._pacing.on_command(read_clock(data) if topic == COMMANDS else self._stamp, self._stamp)
        robot = self._robot
        if robot.has_pd:
            route = self._find(router, command := decode(data), topic)
            for name, gains in command.held.items():
                check_held(name, gains)
            copy([*route.plans, *(route.match.copier(row, getattr(robot, name)) for name, row in command.held.items())])
            robot.targets[np.abs(robot.targets) >= _SENTINELS] = math.nan
            self._held &= topic.role is Role.GAINS
        elif self._held and "position" in topic.carries:
            self._told_to_stay = self._is_at_pose(decode(data))

    def _is_at_pose(self, command: JointArrays) -> bool:
        """Return whether a command has position targets, and each is where its joint is held.

        Where only some of the named joints take positions, a target may be that of any of them.
        """
        held = dict(zip(self._robot.joints, self._robot.position.tolist(), strict=True))
        poses, targets = np.array([held.get(name, math.nan) for name in command.names]), command.arrays[0]
        if len(targets) == len(poses):
            errors = np.abs(targets - poses)
        else:
            errors = np.array([np.fmin.reduce(np.abs(poses - target), initial=math.inf) for target in targets])
        errors = errors[(np.abs(targets) < LARGEST_POSITION) & ~np.isnan(errors)]
        return bool(errors.size and (errors < _AT_POSE).all())

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._log.warning(text)


def run_plant(
    robot: Robot, options: PlantOptions, ros_args: Sequence[str], redraw: Callable[[], bool] | None = None
) -> None:
    """Run until a signal, or until ``redraw``, which is called between steps, returns false."""
    stop = Stop()
    with session("plant", ros_args) as node:
        _Plant(node, robot, options).run(stop, redraw)
