"""The robot's own topic of commands beside the effort topics, and the last command on it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rclpy.node import Node

from actuator_sim.config.messages import read_messages
from actuator_sim.config.settings import Settings
from actuator_sim.loop.messages.command_edits import command_editor, last_command
from actuator_sim.loop.messages.definitions import fit_message, installed_members
from actuator_sim.ros.efforts import EffortTopics
from actuator_sim.ros.failsafe import ACTED, Orders, SharedState
from actuator_sim.ros.waiting import raw_publisher


class RelaySender(EffortTopics):
    """The last publisher is the robot's. ``shared`` keeps the controller's latest command.

    The orders' options are the section ``messages``, the names of the ``batteries``, and whether to end ``limp``.
    """

    def __init__(self, node: Node, orders: Orders, publishers: Sequence[Any], shared: SharedState) -> None:
        super().__init__(node, orders, publishers[:-1], shared)
        self.publishers.append(publishers[-1])
        self._publish, options, joints = raw_publisher(publishers[-1]), orders.options, tuple(orders.joints)
        messages = read_messages(options["messages"], Settings(joints=joints), options["batteries"])
        assert messages.commands
        self._edit = command_editor(fit_message(messages.commands, messages, joints, installed_members), joints).load
        self.before_efforts: Callable[[], None] = _nothing
        """Called after each tick, so that the robot gets its command first."""

    def send(self, efforts: NDArray[np.float32], stamp: int) -> None:
        """Pass the command on, and publish on the effort topics."""
        self.before_efforts()
        super().send(efforts, stamp)

    def send_command(self, data: bytes) -> None:
        """Publish a command, unless the failsafe has taken over."""
        if not self.shared.numbers[ACTED]:
            self._publish(data)

    def end(self, stamp: int, go_on: Callable[[], bool]) -> str:
        """Leave the robot limp or damping at once: no later command of its controller can reach it."""
        self.before_efforts, limp = _nothing, self.orders.options["limp"]
        if (command := self.shared.kept()) and go_on():
            self._publish(last_command(self._edit(command), limp))
        self.shared.efforts[:] = 0
        super().end(stamp, go_on)
        return "sent zero effort" if limp else "left the robot damping"


def _nothing() -> None:
    pass
