"""The plant's side of its exchange with ``actuator_sim controller``; see `loop.lockstep`. Stamps are in ns."""

from __future__ import annotations

import math

import numpy as np
import rclpy
from rclpy.node import Node
from std_srvs.srv import Trigger

from actuator_sim.config.ros_yaml import NODE_NAME
from actuator_sim.loop.lockstep import NextCall, PlantState, write_json
from actuator_sim.loop.topics import NEXT_CALL, PLANT_STATE
from actuator_sim.plant.robot import Robot
from actuator_sim.plant.upright import Stance
from actuator_sim.ros.endpoints import QUEUE, advertise, best_effort, subscribe
from actuator_sim.ros.waiting import raw_publisher

_RESET_WAIT = 2.0  # s
_RESET_TRIES = 5  # Fast DDS loses the answer to a client that it has not yet discovered


class ControllerLink:
    """Once a controller is ``attached``, `send` it each state from the stamp ``due`` on. ``inbox`` has its answers."""

    def __init__(self, node: Node, robot: Robot, rate: float) -> None:
        self._robot, self._rate = robot, rate
        self._stance = Stance(robot) if robot.floating else None
        self._send = raw_publisher(advertise(node, PLANT_STATE, 1))
        self.inbox = subscribe(node, NEXT_CALL, best_effort(QUEUE))
        self.attached, self.due = False, math.inf
        self._first_sent = self._last_sent = 0

    def attach(self, due: int) -> None:
        """Begin with the first state from this stamp on."""
        self.attached, self.due = True, due

    def send(self, stamp: int, previous: int, commanded: bool) -> None:
        """Show the controller the robot as it is now. The arguments are those of `PlantState`."""
        robot, base, stance = self._robot, None, None
        if self._stance:
            stance = [*self._stance.measure(), self._stance.standing]
            position, orientation, velocity, angular_velocity, _ = robot.base()
            base = np.concatenate([position, orientation[[3, 0, 1, 2]], velocity, angular_velocity]).tolist()
        motion = [robot.position.tolist(), robot.velocity.tolist(), robot.applied_effort.tolist()]
        state = PlantState(stamp, previous, self._rate, commanded, list(robot.joints), motion, base, stance)
        self._send(write_json(state))
        self._first_sent, self._last_sent = self._first_sent or stamp, stamp

    def accept(self, call: NextCall) -> bool:
        """Return whether a message answers a state of this plant's, and if so, take its ``due``."""
        if answers := 0 < self._first_sent <= call.answered <= self._last_sent:
            self.due = call.due
        return answers


def reset_node(node: Node) -> bool:
    """Call the node's reset, and return whether it answered. Messages that come meanwhile are lost."""
    client = node.create_client(Trigger, f"{NODE_NAME}/reset")
    try:
        for _ in range(_RESET_TRIES):
            if client.wait_for_service(_RESET_WAIT):
                rclpy.spin_until_future_complete(
                    node, answer := client.call_async(Trigger.Request()), None, _RESET_WAIT
                )
                if answer.done():
                    return True
        return False
    finally:
        node.destroy_client(client)
