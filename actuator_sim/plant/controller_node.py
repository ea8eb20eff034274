"""Runs a user's controller class as a ROS node: calls it on the robot's own time, and sends what it returns."""

from __future__ import annotations

import math
import signal
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING

from rclpy.node import Node

from actuator_sim.config.base import DifferentialBase, read_base
from actuator_sim.config.ros_yaml import NODE_NAME, gather
from actuator_sim.errors import UserError, counted
from actuator_sim.loop.decoders import JointStateLayout
from actuator_sim.loop.lockstep import NO_NODE, LastTick, read_json
from actuator_sim.loop.routes import BadMessage
from actuator_sim.loop.topics import LAST_TICK, PLANT_STATE, STATES, Topic
from actuator_sim.plant.controller import Array, Controller, ControllerClass, ControllerFailure, RobotInfo
from actuator_sim.plant.controller_bag import RunRecorder
from actuator_sim.plant.controller_commands import CommandSender
from actuator_sim.plant.controller_states import WAIT, PlantStates, StateSource, TopicStates
from actuator_sim.plant.controller_verdict import RosVerdict
from actuator_sim.plant.upright import LOOK_PERIOD, MAX_TILT
from actuator_sim.ros.endpoints import best_effort, subscribe
from actuator_sim.ros.session import session
from actuator_sim.ros.waiting import Waiter

if TYPE_CHECKING:
    from actuator_sim.offline.bag_writer import BagWriter

_NOTICE_TIME = 5.0
"""Seconds of waiting after which the log says for what."""
_ROUNDING = 2
"""Nanoseconds by which a state may come before a call's time, since stamps are rounded."""
_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_NAME_IT = "To drive a robot that is not `actuator_sim plant`, name its namespace: --ros-args -r __ns:=/NAME, or just /"


@dataclass(frozen=True, kw_only=True)
class ControllerOptions:
    """The options of ``actuator_sim controller``; its help explains them."""

    params: Sequence[Path] = ()
    listeners: int = 1
    duration: float | None = None
    max_tilt: float = MAX_TILT
    min_height: float | None = None
    bag: BagWriter | None = None
    fixed_base: bool = False
    namespace: str = ""
    """Unless it is remapped. With neither, the controller drives only the plant."""
    names_from_states: bool = False
    """Whether the joints may be those of the first state, in its order, so that no node is needed."""


class _ControllerNode:
    def __init__(self, node: Node, kind: ControllerClass, options: ControllerOptions, any_robot: bool) -> None:
        self._node, self._kind, self._options, self._any_robot = node, kind, options, any_robot
        self._warned: set[str] = set()
        self._waiting_since = time.monotonic()

    def run(self) -> bool:
        """Return false if the run has come to its end, and has failed."""
        options, log = self._options, self._node.get_logger()
        robot = self._read_names() if options.params else self._ask_names(options.names_from_states)
        controller = Controller(self._kind, robot)
        sender = CommandSender(self._node, robot.joint_names)
        source, recorder = self._connect(robot, sender)
        log.info(f"starting: {counted(len(robot.joint_names), 'joint')}")
        with recorder.writing(source.stamp) if recorder else nullcontext():
            while not (verdict := self._steer(controller, source, sender, recorder)):
                if recorder:
                    raise UserError("the plant has started again, so the recording ends here")
                log.info("the plant has started again, and so does the controller")
                controller = Controller(self._kind, robot)
        if source.step:
            print(verdict.text(), flush=True)
        return verdict.passed

    def _connect(self, robot: RobotInfo, sender: CommandSender) -> tuple[StateSource, RunRecorder | None]:
        """Wait for everyone, and then for the first state."""
        node, options, recorder = self._node, self._options, None
        self._waiting_since = time.monotonic()
        is_plant = self._find_robot()
        while sender.listeners() < options.listeners:
            self._pause(f"{counted(options.listeners, 'subscriber')} to its commands. {NO_NODE}")
        if options.bag:
            if not is_plant:
                raise UserError("-o records only beside `actuator_sim plant`. For another robot, use `ros2 bag record`")
            recorder = RunRecorder(node, options.bag, robot.battery_names)
        source = (
            PlantStates(node, robot, self._warn)
            if is_plant
            else TopicStates(node, robot, self._warn, options.fixed_base)
        )
        self._await_state(source)
        if options.params and self._count_publishers(LAST_TICK.public):
            self._check_names(robot)
        if not self._any_robot and self._count_publishers(STATES) > 1:
            raise UserError(f"another robot publishes joint_states beside the plant, and might move too. {_NAME_IT}")
        return source, recorder

    def _steer(
        self, controller: Controller, source: StateSource, sender: CommandSender, recorder: RunRecorder | None
    ) -> RosVerdict | None:
        """Begin at the state that has come, and return at the end: with ``None`` if the robot's time goes back."""
        options, period = self._options, controller.period * 1e9
        verdict = RosVerdict(options.max_tilt, options.min_height, self._node.get_logger().warning)
        start, called, due = source.time, -1, 0
        end = math.inf if options.duration is None else round(options.duration * 1e9) - _ROUNDING
        command: dict[str, Array] = {}
        while (elapsed := source.time - start) >= max(called, 0):
            if source.step:
                verdict.look(*source.step, start)
            if recorder:
                recorder.collect(source.step[1].stamp if source.step else 0)
            if elapsed >= end:
                self._node.get_logger().info(_last_words(source, elapsed / 1e9))
                return verdict
            if elapsed >= due:
                command, called = _call(controller, source, elapsed / 1e9), elapsed
                calls = (elapsed + _ROUNDING + 1) // period + 1 if period else 0
                due = int(min(max(round(calls * period) - _ROUNDING, elapsed + 1), end))
            if elapsed == called:  # also for a state that is sent again, since its command may have been lost
                for topic, data in sender.send(command, source.stamp):
                    if recorder:
                        recorder.add(topic.public, source.stamp, data)
            source.answer(start + min(due, elapsed + round(LOOK_PERIOD * 1e9) - _ROUNDING))
            self._await_state(source)
        return None

    def _read_names(self) -> RobotInfo:
        from actuator_sim.config.load import load_given  # here, since it loads Warp

        config = load_given(gather(self._options.params, f"{self._node.get_namespace().rstrip('/')}/{NODE_NAME}"))
        return _robot_info(config.settings.joints, [battery.name for battery in config.batteries], config.base)

    def _ask_names(self, from_states: bool) -> RobotInfo:
        topics = [LAST_TICK.public, *[STATES] * from_states]
        ticks, *states = inboxes = [subscribe(self._node, topic, best_effort(1)) for topic in topics]
        waiter = Waiter(self._node, inboxes)
        try:
            while not (taken := ticks.take()):
                if states and (taken := states[0].take()):
                    return _robot_info(JointStateLayout(taken[0]).names, [])
                self._note_wait(f"the node in the namespace {self._node.get_namespace()}, which names the joints")
                waiter.wait(WAIT)
            tick = read_json(LastTick, taken[0])
            return _robot_info(tick.joints, tick.batteries, read_base(tick.base, tick.joints) if tick.base else None)
        finally:
            for inbox in inboxes:
                self._node.destroy_subscription(inbox.subscription)

    def _check_names(self, robot: RobotInfo) -> None:
        """With another order, an array would reach the wrong joints."""
        if (own := self._ask_names(from_states=False)) != robot:
            names = ", ".join(own.joint_names + own.battery_names)
            raise UserError(f"the node has other joints or batteries than --params, or another order: {names:.300}")

    def _find_robot(self) -> bool:
        """Wait for a robot, and return whether it is the plant. That shows its own topic before its states."""
        while True:
            states = self._count_publishers(STATES)
            if (is_plant := bool(self._count_publishers(PLANT_STATE))) or (states and self._any_robot):
                return is_plant
            robot = "a robot" if self._any_robot else "the plant"
            self._pause(f"{robot} in the namespace {self._node.get_namespace()}{f'. {_NAME_IT}' * bool(states)}")

    def _count_publishers(self, topic: Topic) -> int:
        return int(self._node.count_publishers(self._node.resolve_topic_name(topic.name)))

    def _await_state(self, source: StateSource) -> None:
        self._waiting_since = time.monotonic()
        while not source.take():
            self._note_wait(source.awaited)

    def _pause(self, awaited: str) -> None:
        self._note_wait(awaited)
        time.sleep(WAIT / 1e9)

    def _note_wait(self, awaited: str) -> None:
        if time.monotonic() - self._waiting_since > _NOTICE_TIME:
            self._warn(f"still waiting for {awaited}")

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._node.get_logger().warning(text)


def _robot_info(joints: Sequence[str], batteries: list[str], base: DifferentialBase | None = None) -> RobotInfo:
    if not joints:
        raise UserError("the set-up has no joints to command")
    return RobotInfo(list(joints), 1, batteries, base)


def _call(controller: Controller, source: StateSource, seconds: float) -> dict[str, Array]:
    try:
        command = controller(source.state(seconds))
    except ControllerFailure as failure:
        raise UserError(f"at {seconds:g} s {failure}") from failure
    if problems := controller.bad_values(command):
        raise UserError(f"at {seconds:g} s {problems[0]}")
    return command


def _last_words(source: StateSource, seconds: float) -> str:
    words = [f"ending after {seconds:g} s", "the base is at ({:.3f}, {:.3f}, {:.3f}) m".format(*source.base[:3])]
    for volts, charge in source.batteries.T.tolist():
        words.append(f"{volts:.2f} V" + f" at {charge:.1%} charge" * (charge >= 0))
    return "; ".join(words)


def _interrupt(number: int, frame: FrameType | None) -> None:
    """End even a controller that is loading or has hung. `ros2 launch` repeats a Ctrl-C, which must not cut that."""
    for ending in _ENDINGS:
        signal.signal(ending, signal.SIG_IGN)
    raise KeyboardInterrupt


def run_controller(kind: ControllerClass, options: ControllerOptions, ros_args: Sequence[str]) -> bool:
    """Run until a signal or the end of the duration. Return false for a run that got there and has failed.

    A controller that fails raises `UserError`.
    """
    any_robot = bool(options.namespace) or any("__ns:=" in word for word in ros_args)
    for ending in _ENDINGS:
        if ending != signal.SIGHUP or signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup
            signal.signal(ending, _interrupt)
    with suppress(KeyboardInterrupt), session("controller", ros_args, options.namespace) as node:
        try:
            return _ControllerNode(node, kind, options, any_robot).run()
        except ControllerFailure as failure:
            raise UserError(str(failure)) from failure
        except BadMessage as cause:
            raise UserError(f"cannot read a message of the plant or the node: {cause}") from None
    return True
