"""The base of what publishes on the topics that move the robot. The node and its failsafe each have one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rclpy.duration import Duration
from rclpy.node import Node

from actuator_sim.ros.failsafe import Orders, SharedState

_FAREWELL = Duration(seconds=0.5)  # how long to wait for subscribers to confirm the last message


class Sender:
    """``publishers`` has one for each of the orders' topics. The node puts into ``shared`` whatever `end` needs."""

    def __init__(self, node: Node, orders: Orders, publishers: Sequence[Any], shared: SharedState) -> None:
        self.node, self.orders, self.publishers, self.shared = node, orders, list(publishers), shared

    def tend(self) -> None:
        """Do any chores. Both processes call this several times a second."""

    def end(self, stamp: int, go_on: Callable[[], bool]) -> str:
        """Leave the robot safe, for as long as ``go_on`` returns true, and return what was done, for the log.

        Stamps count on from ``stamp`` [ns]. The failsafe calls this several times, since a message can be lost.
        """
        raise NotImplementedError

    def await_receipt(self) -> None:
        """Give the last messages time to arrive."""
        # Each wait covers the others' time too, so one subscriber that has died cannot add up over many topics.
        all(publisher.wait_for_all_acked(_FAREWELL) for publisher in self.publishers)
