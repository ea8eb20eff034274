"""When the plant lets go of its robot, and whether time runs until then."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.node import Node

from actuator_sim.flags import LARGEST_POSITION
from actuator_sim.loop.routes import JointArrays
from actuator_sim.loop.topics import CLOCK, COMMANDS, EFFORTS, Role, Topic, rows
from actuator_sim.plant.robot import Robot
from actuator_sim.ros.failsafe import FAILSAFE_NAME

_AT_POSE = 0.01
"""A target this near [rad or m] to the held pose may ask for no effort, since it can be within an encoder's count."""
_SETTLE_TIME = 0.5
"""Seconds of answers to such a target after which a held robot is let go: by then the node has heard it too."""
_PATIENCE = 10.0
"""Wall-clock seconds after which a silent controller is taken to be waiting for a later state."""
_INDIRECT_PATIENCE = 1.0
_MANAGER = "controller_manager"


class Hold:
    """The robot keeps its first pose while ``active``, and time runs meanwhile only if ``clock_runs``.

    With ``asked``, as by ``--hold``, it waits for a command that has an effect. Otherwise a plant in ``lockstep``
    waits for any command. States come at ``rate`` [Hz].
    """

    def __init__(self, robot: Robot, rate: float, *, asked: bool, lockstep: bool) -> None:
        self._robot, self._rate, self._asked = robot, rate, asked
        self.active, self.clock_runs = asked or lockstep, asked
        self._told_to_stay, self._answers_to_stay = False, 0
        self._sender_seen = self._indirect_seen = math.inf

    def release(self) -> None:
        """Let go."""
        self.active = False

    def on_effort(self) -> None:
        """Take note of the robot's ``effort``, which has just come."""
        self._answers_to_stay += self._told_to_stay
        if self._robot.effort.any() or self._answers_to_stay >= _SETTLE_TIME * self._rate:
            self.release()

    def on_targets(self, command: JointArrays) -> None:
        """Take a command that has targets."""
        if self._robot.has_pd or not self._asked:
            self.release()
        elif "position" in command.values:
            self._told_to_stay = self._is_at_pose(command)

    def on_indirect(self) -> None:
        """Take note of a trajectory, a setpoint or a twist. If it asks for no effort, it asks the robot to stay."""
        self._told_to_stay = True
        if self._robot.has_pd or not self._asked:
            self.release()

    def note_indirect_sender(self) -> None:
        """Learn that one of those has a publisher, whose only message the node may hear and the plant miss."""
        self._indirect_seen = min(self._indirect_seen, time.monotonic())

    def end_stand_off(self, node: Node) -> str:
        """Let time run if a first command may never come while it stands, and return why. Call it now and then."""
        publishers, subscribers = node.get_publishers_info_by_topic, node.get_subscriptions_info_by_topic

        def nodes(ask: Callable[[str], list[Any]], *topics: Topic) -> set[tuple[str, str]]:
            found = (one for topic in topics for one in ask(node.resolve_topic_name(topic.public.name)))
            # Discovery gives names last.
            return {(one.node_name, one.node_namespace) for one in found if "UNKNOWN" not in one.node_name}

        senders = nodes(publishers, *rows(Role.TARGETS))
        # A failsafe can be discovered seconds before its node.
        answerers = {one for one in nodes(publishers, EFFORTS) if not one[0].startswith(FAILSAFE_NAME)}
        if not senders and time.monotonic() - self._indirect_seen >= _INDIRECT_PATIENCE:
            self.clock_runs = True
            return "the node may have a command that the plant has missed"
        # ros2_control's commands come from another node than its manager.
        reasons = [f"{one[0]} follows /clock" for one in nodes(subscribers, CLOCK) if one in senders or _MANAGER in one]
        if answerers and not answerers & nodes(subscribers, COMMANDS):
            reasons.append(f"{min(answerers)[0]} sends the efforts, and does not read the plant's joint_commands")
        self._sender_seen = min(self._sender_seen, time.monotonic()) if senders else math.inf
        if time.monotonic() - self._sender_seen >= _PATIENCE:
            reasons.append(f"{min(senders)[0]} has sent no command for {_PATIENCE:g} s")
        self.clock_runs |= bool(reasons)
        return reasons[0] if reasons else ""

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
