"""When the plant lets go of its robot, and whether time runs until then."""

from __future__ import annotations

import math

import numpy as np
from rclpy.node import Node

from actuator_sim.flags import LARGEST_POSITION
from actuator_sim.loop.routes import JointArrays
from actuator_sim.loop.topics import CLOCK, Role, rows
from actuator_sim.plant.robot import Robot

_AT_POSE = 0.01
"""A target this near [rad or m] to the held pose may ask for no effort, since it can be within an encoder's count."""
_SETTLE_TIME = 0.5
"""Seconds of answers to such a target after which a held robot is let go: by then the node has heard it too."""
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

    def look_for_clock_users(self, node: Node) -> str:
        """Let time run if a controller sleeps on ``/clock``, since it would never begin. Return its name, if any."""
        topics = (node.resolve_topic_name(row.public.name) for row in rows(Role.TARGETS))
        senders = {
            (one.node_namespace, one.node_name) for name in topics for one in node.get_publishers_info_by_topic(name)
        }
        for one in node.get_subscriptions_info_by_topic(node.resolve_topic_name(CLOCK.name)):
            # ros2_control's commands come from another node than its manager. Discovery gives names last.
            known = "UNKNOWN" not in one.node_name
            if one.node_name == _MANAGER or (known and (one.node_namespace, one.node_name) in senders):
                self.clock_runs = True
                return str(one.node_name)
        return ""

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
