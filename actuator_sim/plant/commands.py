"""What the plant does with the node's commands: they end its hold, set its pace, and aim the robot's own PD."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from rclpy.node import Node

from actuator_sim.config.schema import Config
from actuator_sim.config.settings import Settings
from actuator_sim.errors import UserError
from actuator_sim.flags import LARGEST_POSITION, LARGEST_VELOCITY
from actuator_sim.loop.decoders import decoder_for, read_clock
from actuator_sim.loop.indirect import IndirectTargets
from actuator_sim.loop.indirect_decoders import indirect_decoder
from actuator_sim.loop.routes import JointArrays, Router, copy
from actuator_sim.loop.targets import CommandRouter, check_held
from actuator_sim.loop.topics import CMD_VEL, COMMANDS, EFFORTS, Role, Topic, rows
from actuator_sim.loop.trajectory import Trajectory
from actuator_sim.plant.controller_link import ControllerLink
from actuator_sim.plant.hold import Hold
from actuator_sim.plant.pacing import Pacing
from actuator_sim.plant.robot import Robot
from actuator_sim.ros.endpoints import QUEUE, best_effort, node_name, subscribe, usual_profile
from actuator_sim.ros.indirect_topics import SuitedSubscription
from actuator_sim.ros.waiting import Inbox

Handlers = dict[Inbox, Callable[[bytes], None]]
_SENTINELS = np.array([[LARGEST_POSITION], [LARGEST_VELOCITY], [math.inf]])
"""As in the node, a position, velocity or feedforward target of this size or more is not commanded."""


class PlantCommands:
    """Read the inboxes of ``handlers``, which `look` changes. Call `advance` before each step.

    ``config`` is the node's, if the plant was given it. ``warn`` takes a text for the user.
    """

    def __init__(
        self,
        node: Node,
        robot: Robot,
        config: Config | None,
        hold: Hold,
        pacing: Pacing,
        link: ControllerLink,
        warn: Callable[[str], None],
    ) -> None:
        self._node, self._robot, self._hold, self._pacing, self._link, self._warn = (
            node,
            robot,
            hold,
            pacing,
            link,
            warn,
        )
        self.handlers: Handlers = {}
        self.stamp = 0
        """The plant's time [ns]."""
        self.commanded = self._heard_direct = False
        self._unread = rows(Role.TARGETS, Role.GAINS) if robot.has_pd or hold.active else []
        self._direct = {row: subscribe(node, row.public, best_effort(QUEUE)) for row in self._unread}
        self._base = config.base if config else None
        if robot.has_pd and self._base and (lacking := set(self._base.wheels).difference(robot.joints)):
            raise UserError(f"the model has no joint {min(lacking)}, which the parameters' base takes for a wheel")
        # Without a base, cmd_vel may be for another node, which may take the other type.
        indirect = [row for row in rows(Role.INDIRECT_TARGETS) if self._direct and (self._base or row is not CMD_VEL)]
        self._indirect = [SuitedSubscription(node, row, usual_profile(row)) for row in indirect]
        self._seeks_base = bool(self._direct) and config is None
        self._period = round(1e9 * robot.substeps * robot.physics.opt.timestep)
        self._states = np.array([robot.position, robot.velocity])
        settings = replace(config.settings if config else Settings(), joints=tuple(robot.joints))
        interfaces = config.command_interfaces() if config else {}
        self._follower = IndirectTargets(settings, self._base, interfaces, self._states, robot.targets)
        for subscription in self._indirect:
            self._read(subscription)

    def look(self, array_order: list[str], paced: bool) -> None:
        """Begin to read each array once it has a publisher and a known order. Idle topics would slow every step."""
        if not (self._hold.active or self._robot.has_pd or paced):
            self.handlers, self._direct, self._unread, self._indirect, self._seeks_base = {}, {}, [], [], False
        for topic in list(self._unread):
            if topic == COMMANDS or (array_order and self._direct[topic].has_publisher()):
                self._unread.remove(topic)
                router = CommandRouter(self._robot.joints, self._robot.targets, None)
                decode = decoder_for(topic, array_order)
                self.handlers[self._direct[topic]] = partial(self._on_direct, topic, decode, router)
        if self._seeks_base and self._node_reads_twists():
            self._seeks_base = False
            self._indirect.append(SuitedSubscription(self._node, CMD_VEL, usual_profile(CMD_VEL)))
            self._read(self._indirect[-1])
        for subscription in self._indirect:
            before = subscription.inbox
            if subscription.suit():
                self.handlers = {inbox: handle for inbox, handle in self.handlers.items() if inbox is not before}
                self._read(subscription)
        if self._hold.active and not paced and self._senders(indirect=True) and not self._senders(indirect=False):
            self._hold.note_indirect_sender()

    def has_sender(self) -> bool:
        """Return whether any topic of commands has a publisher."""
        return self._senders(indirect=False) or self._senders(indirect=True)

    def advance(self) -> None:
        """Move the targets of the robot's own PD on by a period."""
        if self._follower.active:
            self._states[:] = self._robot.position, self._robot.velocity
            self._follower.advance(self._period)

    def _senders(self, indirect: bool) -> bool:
        names = [one.name for one in self._indirect if one.inbox]
        direct = [inbox.topic for row, inbox in self._direct.items() if row.role is Role.TARGETS]
        return any(map(self._node.count_publishers, names if indirect else direct))

    def _node_reads_twists(self) -> bool:
        node = self._node
        readers = node.get_subscriptions_info_by_topic(node.resolve_topic_name(CMD_VEL.name))
        answerers = node.get_publishers_info_by_topic(node.resolve_topic_name(EFFORTS.name)) if readers else []
        return any("UNKNOWN" not in name for name in {*map(node_name, readers)} & {*map(node_name, answerers)})

    def _read(self, subscription: SuitedSubscription) -> None:
        if subscription.inbox:
            topic = subscription.topic
            self.handlers[subscription.inbox] = partial(self._on_indirect, topic, indirect_decoder(topic.type))

    def _note_strangers(self, router: Router[Any], topic: Topic) -> None:
        if router.strangers:
            self._warn(f"{topic.tail} names joints that the model lacks, such as {next(iter(router.strangers))}")

    def _on_direct(
        self, topic: Topic, decode: Callable[[bytes], JointArrays], router: CommandRouter, data: bytes
    ) -> None:
        """Any target paces the plant, even one whose arrays only the node, which knows the interfaces, can read."""
        if topic.role is Role.TARGETS:  # a header starts as a Clock does, and an array has none
            self._pacing.on_command(read_clock(data) if topic == COMMANDS else self.stamp, self.stamp)
        robot = self._robot
        if robot.has_pd:
            route = router.find(command := decode(data))
            self._note_strangers(router, topic)
            for name, gains in command.held.items():
                check_held(name, gains)
            if route.mask & self._follower.unclaimed:
                self._follower.claim(route.mask)
            copy([*route.plans, *(route.match.copier(row, getattr(robot, name)) for name, row in command.held.items())])
            robot.targets[np.abs(robot.targets) >= _SENTINELS] = math.nan
        if topic.role is Role.TARGETS:
            self.commanded = self._heard_direct = True
            if self._hold.active and not self._link.attached:
                self._hold.on_targets(decode(data))

    def _on_indirect(self, topic: Topic, decode: Callable[[bytes], Any], data: bytes) -> None:
        """Where there is a controller that sends targets, that alone ends the hold and sets the pace."""
        command = decode(data)
        if self._robot.has_pd:
            if topic.name == CMD_VEL.name and not self._base:
                self._warn("the robot's own PD cannot follow cmd_vel: give the plant --params with the base")
            self._follower.take(command, [self.stamp - self._period])  # which it has followed up to
            self._note_strangers(self._follower.router, topic)
        if self._link.attached or self._heard_direct or (self._hold.active and self._senders(indirect=False)):
            return
        self.commanded = True
        self._pacing.on_command(self.stamp, self.stamp)
        if isinstance(command, Trajectory):  # which is a command for as long as it lasts
            self._pacing.until += command.times[-1] + max(command.stamp - self.stamp, 0)
        if self._hold.active:
            self._hold.on_indirect()
