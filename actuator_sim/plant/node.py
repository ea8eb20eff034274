"""Puts a simulated robot on ROS: efforts and commands in; joint states, the clock, IMU and odometry out."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from rclpy.node import Node

from actuator_sim.config.schema import Config
from actuator_sim.loop.decoders import JointStateDecoder
from actuator_sim.loop.lockstep import NO_NODE, NextCall, read_json
from actuator_sim.loop.routes import BadMessage, Index, JointArrays, Match, Plan, Router, copy
from actuator_sim.loop.topics import CLOCK, EFFORTS, FIELDS, STATES
from actuator_sim.loop.wire import JointStateWriter, clock_message
from actuator_sim.plant.commands import Handlers, PlantCommands
from actuator_sim.plant.controller_link import ControllerLink, reset_node
from actuator_sim.plant.hold import Hold
from actuator_sim.plant.pacing import Pacing
from actuator_sim.plant.robot import Robot
from actuator_sim.plant.sensors import BaseSensors
from actuator_sim.ros.endpoints import QUEUE, advertise, best_effort, subscribe
from actuator_sim.ros.session import session
from actuator_sim.ros.spinning import Spinning
from actuator_sim.ros.waiting import Stop, Waiter, raw_publisher

_RESEND_TIME = 0.05
"""Seconds after which a state that got no answer is sent again: well inside the node's state timeout."""
_LATE_RESEND_TIME = 1.0
"""The same once a controller class drives. By then a late answer is likelier than a lost one, and runs must repeat."""
_STAND_OFF_TIME = 1.0
"""Seconds between looks at whether a first command can come while time stands."""
_CATCH_UP_TIME = 0.05
"""Lateness [s] that is made up by running faster. More is written off, so that a stall is not followed by a burst."""
_SPIN_TIME = 0.002
"""Seconds after a step for which a plant with no limit on its speed looks for the answer without sleeping."""
_NOTICE_TIME = 10.0
_FEWEST_STATES = 3
"""However short its timeout, an effort stands for this many states."""
_ROUNDING = 1e-5
"""Share by which a limit that the node holds in 32 bits may pass the model's."""
_EFFORT = f"joint_efforts with the stamp of the last state. {NO_NODE}. --mode realtime does not wait"
_COMMAND = "targets, because of --command-period, which must be no shorter than the controller's period"
_FIRST_COMMAND = "a first command, with time stopped. Is the controller running?"
_ANSWER = "`actuator_sim controller` to answer the last state"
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
    spin: bool
    tf: bool


class _Plant:
    def __init__(self, node: Node, robot: Robot, options: PlantOptions, config: Config | None) -> None:
        self._robot, self._options, self._log = robot, options, node.get_logger()
        self._hold = Hold(robot, options.rate, asked=options.hold, lockstep=options.lockstep)
        self._spinning = Spinning()
        self._spin_time = math.inf if options.spin else 0.0 if options.speed else _SPIN_TIME
        self._answered = False
        self._withheld = False
        """Whether the state has gone to the controller, and not yet to the node."""
        self._tick = self._stamp = self._previous = 0
        self._silent_since = 0.0
        self._warned: set[str] = set()
        self._pacing = Pacing(round(options.command_period * 1e9))
        # In simulated time, which runs faster than the node's answers come when the plant is sped up.
        timeout = options.effort_timeout * (1 if options.lockstep else max(1, options.speed))
        self._effort_life = round(max(timeout, _FEWEST_STATES / options.rate) * 1e9)
        self._effort_stamps = np.zeros(len(robot.joints), np.int64)
        self._least, self._most = robot.effort_limits
        self._next_expiry = 0 if timeout else math.inf

        self._link = ControllerLink(node, robot, options.rate)  # before the states, so that it is discovered first
        self._send_clock = raw_publisher(advertise(node, CLOCK, 1))
        self._send_state = raw_publisher(advertise(node, STATES, _DEPTH))
        self._state = JointStateWriter(robot.joints, FIELDS)
        sensed = robot.floating and options.sensor_rate
        self._sensors = BaseSensors(node, robot, _DEPTH, options.tf) if sensed else None
        self._sensor_ticks = max(1, round(options.rate / (options.sensor_rate or 1)))

        self._node, self._efforts = node, Router(robot.joints, self._route_efforts)
        self._decode_efforts = JointStateDecoder().decode
        self._own: Handlers = {subscribe(node, EFFORTS, best_effort(QUEUE)): self._on_effort}
        self._inputs: Handlers = {}
        self._array_order: list[str] = []
        """The node's ``joints``, as its efforts show them. They need not be in the model's order."""
        self._commands = PlantCommands(node, robot, config, self._hold, self._pacing, self._link, self._warn)
        self._next_look = 0.0

    def run(self, stop: Stop, redraw: Callable[[], bool] | None) -> None:
        options, hold = self._options, self._hold
        self._advance_time()
        due = sent = stepped = self._silent_since = time.monotonic()
        while not stop.requested:
            if redraw and not redraw():
                self._log.info("stopping, because the viewer was closed")
                return
            if time.monotonic() >= self._next_look:
                self._next_look = time.monotonic() + _RESEND_TIME
                self._find_inputs()
            self._read_inputs()
            now, awaited = time.monotonic(), self._awaited()
            may_spin = now - stepped < self._spin_time
            if awaited:
                driven = self._link.attached and awaited is _EFFORT and not hold.active
                if now - sent >= (_LATE_RESEND_TIME if driven else _RESEND_TIME):
                    self._publish()
                    sent = now
                if self._release(awaited, now):
                    continue
                if now - stepped >= _NOTICE_TIME:
                    self._warn(f"still waiting for {awaited}")
                self._waiter.wait(int(1e9 * (_RESEND_TIME - (now - sent) % _RESEND_TIME)), may_spin)
            elif now < due:
                self._waiter.wait(int(1e9 * min(due - now, _RESEND_TIME)), may_spin)
            else:
                if not options.lockstep and now - due > _CATCH_UP_TIME:
                    self._warn("fell behind real time. If the machine is too slow for this, lower --rate or --speed")
                if self._stamp >= self._next_expiry:
                    self._expire_efforts()
                if not hold.active:
                    self._commands.advance()
                    self._robot.step()
                elif self._stamp >= _NOTICE_TIME * 1e9:
                    self._warn("the plant still holds the robot, since no effort has come. Its motors draw nothing")
                self._advance_time()
                speed = options.speed or (1.0 if hold.active else math.inf)
                due = max(due + 1 / (options.rate * speed), now - _CATCH_UP_TIME)
                sent = stepped = self._silent_since = now

    def _awaited(self) -> str:
        """Name what must arrive before the next step, if anything."""
        options, hold = self._options, self._hold
        if self._withheld:
            return _ANSWER
        if options.lockstep and not self._answered:
            return _EFFORT
        if self._link.attached or (hold.active and hold.clock_runs):
            return ""
        if options.command_period:
            return _COMMAND if self._stamp >= self._pacing.until else ""
        return _FIRST_COMMAND if hold.active else ""

    def _release(self, awaited: str, now: float) -> bool:
        """Return whether time may go on after all, because the controller seems to be waiting for that."""
        if awaited is _FIRST_COMMAND and now >= self._silent_since + _STAND_OFF_TIME:
            self._silent_since = now
            if reason := self._hold.end_stand_off(self._node):
                self._warn(f"{reason}, so time runs while the robot waits for a first command")
            return bool(reason)
        if awaited is not _COMMAND:
            return False
        if not self._commands.has_sender():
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

    def _stamp_of(self, tick: int) -> int:
        return round(tick * 1e9 / self._options.rate)

    def _advance_time(self) -> None:
        self._tick += 1  # the first stamp is one period, since 0 means "no stamp"
        self._previous, self._stamp = self._stamp, self._stamp_of(self._tick)
        self._commands.stamp = self._stamp
        self._answered, self._withheld = False, self._options.lockstep and self._stamp >= self._link.due
        self._publish()

    def _publish(self) -> None:
        self._send_clock(clock_message(stamp := self._stamp))
        if stamp >= self._link.due:
            commanded = self._commands.commanded or not self._robot.has_pd
            self._link.send(stamp, self._previous * self._options.lockstep, commanded)
        if not self._withheld:
            self._publish_state()

    def _publish_state(self) -> None:
        robot, state, stamp = self._robot, self._state, self._stamp
        state.position[:], state.velocity[:], state.effort[:] = robot.position, robot.velocity, robot.applied_effort
        self._send_state(state.message(stamp))
        # While time stands at the first state, a controller may be waiting to hear them.
        if self._sensors and (self._tick % self._sensor_ticks == 0 or self._tick == 1):
            self._sensors.publish(stamp)

    def _find_inputs(self) -> None:
        """Read only the topics that matter now, since each slows every step."""
        if self._link.inbox.has_publisher():
            self._own[self._link.inbox] = self._on_next_call
        self._commands.look(self._array_order, bool(self._options.command_period) and not self._link.attached)
        if (inputs := self._own | self._commands.handlers).keys() != self._inputs.keys():
            self._inputs, self._waiter = inputs, Waiter(self._node, list(inputs), self._spinning)

    def _read_inputs(self) -> None:
        for inbox, handle in self._inputs.items():
            for _ in range(QUEUE):
                if not (taken := inbox.take()):
                    break
                try:
                    handle(taken[0])
                except BadMessage as cause:
                    self._warn(f"dropping messages on {inbox.topic}: {cause}")

    def _route_efforts(self, message: JointArrays, names: list[str]) -> tuple[list[Plan], Index]:
        if len(efforts := message.values["effort"]) not in (0, len(names)):
            raise BadMessage("'effort' has not one value a name")
        if strangers := self._efforts.strangers:
            self._warn(f"{EFFORTS.tail} names joints that the model lacks, such as {next(iter(strangers))}")
        match, self._array_order = Match(names, self._efforts.joints), self._array_order or names
        return [match.copier(efforts, self._robot.effort)], match.columns

    def _on_effort(self, data: bytes) -> None:
        plans, columns = self._efforts.find(message := self._decode_efforts(data))
        if self._options.lockstep and message.stamp != self._stamp:
            return
        self._answered = True
        effort = self._robot.effort
        copy(plans)
        self._effort_stamps[columns] = self._stamp
        if not (all((self._least < effort).data) and all((effort < self._most).data)):  # sooner than NumPy's `all`
            self._review_efforts()
        if self._hold.active and not self._link.attached:
            self._hold.on_effort()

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

    def _on_next_call(self, data: bytes) -> None:
        link = self._link
        if link.accept(read_json(NextCall, data)):
            self._hold.release()
            if self._withheld and self._stamp < link.due:
                self._withheld = False
                self._publish_state()
        elif not link.attached:
            idled = self._options.lockstep and self._hold.active and self._tick > 1
            if idled and reset_node(self._node):
                self._log.info("reset the node, since its packs have run while the robot waited for the controller")
                self._answered = True
            elif idled:
                self._warn("could not reset the node, so its packs start with what the wait has left")
            link.attach(self._stamp_of(self._tick + 1 + idled))  # the node's first tick after a reset takes no time

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._log.warning(text)


def run_plant(
    robot: Robot,
    options: PlantOptions,
    config: Config | None,
    ros_args: Sequence[str],
    redraw: Callable[[], bool] | None = None,
) -> None:
    """Run until a signal, or until ``redraw``, which is called between steps, returns false."""
    stop = Stop()
    with session("plant", ros_args) as node:
        _Plant(node, robot, options, config).run(stop, redraw)
