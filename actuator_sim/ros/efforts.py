"""The effort topics, and how efforts end on them. The node and its failsafe both use this."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rclpy.node import Node

from actuator_sim.loop import wire
from actuator_sim.loop.topics import ARRAY, FLOAT, JOINT_STATE
from actuator_sim.ros.endpoints import message_class
from actuator_sim.ros.failsafe import Orders, SharedState
from actuator_sim.ros.sender import Sender
from actuator_sim.ros.waiting import raw_publisher

_FADE_STEP = 0.002  # s


class EffortTopics(Sender):
    """Publishes efforts [N·m or N] on ``publishers``, one for each of the set-up's effort topics."""

    def __init__(self, node: Node, orders: Orders, publishers: Sequence[Any], shared: SharedState) -> None:
        super().__init__(node, orders, publishers, shared)
        self._named, self._array = wire.JointStateWriter(orders.joints), wire.ArrayWriter(len(orders.joints))
        named, array, self._send_each = (
            [raw_publisher(one) for one in publishers if one.msg_type is kind]
            for kind in map(message_class, (JOINT_STATE, ARRAY, FLOAT))
        )
        self._send_named, self._send_array = named[0], next(iter(array), None)

    def send(self, efforts: NDArray[np.float32], stamp: int) -> None:
        """Publish on every topic, with this stamp [ns]."""
        self._named.effort[...] = efforts
        self._send_named(self._named.message(stamp))
        if self._send_array:
            self._send_array(self._array.message(efforts))
        if self._send_each:
            for send, effort in zip(self._send_each, efforts.tolist(), strict=True):
                send(wire.float_message(effort))

    def end(self, stamp: int, go_on: Callable[[], bool]) -> str:
        """Take the shared efforts to zero, evenly over the orders' ``fade_time``."""
        efforts, seconds = self.shared.efforts, self.orders.fade_time
        first, began, share, elapsed = efforts.copy(), time.monotonic(), 1.0, 0.0
        while share and go_on():
            elapsed = time.monotonic() - began
            share = 1 - elapsed / seconds if elapsed < seconds and first.any() else 0.0
            efforts[:] = share * first + 0.0  # which leaves no minus zero
            self.send(efforts, stamp + round(elapsed * 1e9))
            time.sleep(_FADE_STEP * bool(share))
        return f"faded its correction over {elapsed:.1f} s" if first.any() else "sent zero effort"
