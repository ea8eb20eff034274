"""The pass-through's topics, and how commands end on them. The node and its failsafe both use this."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import numpy as np
from rclpy.node import Node

from actuator_sim.loop import wire
from actuator_sim.loop.holding import BEFORE, COMMANDED, POSITION, ROWS, SENT, holding_positions
from actuator_sim.loop.routes import Array
from actuator_sim.loop.topics import CMD_VEL, TWIST_STAMPED
from actuator_sim.ros.endpoints import message_class
from actuator_sim.ros.failsafe import FAILSAFE_NAME, Orders, SharedState
from actuator_sim.ros.sender import Sender
from actuator_sim.ros.waiting import raw_publisher

_TWISTS = CMD_VEL.types
_HEAD = struct.Struct("qq")  # of the kept bytes: the last tick's time [ns], and the twist's place in `_TWISTS` or -1


def kept_size(joints: int) -> int:
    """Return how many bytes the failsafe needs."""
    return _HEAD.size + 8 * ROWS * joints


class LimitedCommands(Sender):
    """Publishes positions or velocities, and a base's twist.

    The orders' options are ``field``, the kind of command; ``takers``, whether each joint has a place in the array;
    and ``fresh_for``, the time [ns] for which a state says where its joint is.
    """

    def __init__(self, node: Node, orders: Orders, publishers: Sequence[Any], shared: SharedState) -> None:
        super().__init__(node, orders, publishers, shared)
        self._field, self._takers = orders.options["field"], np.flatnonzero(orders.options["takers"])
        self._send_named, *arrays = map(raw_publisher, publishers)
        self._send_array, self._array = next(iter(arrays), None), wire.ArrayWriter(len(self._takers))
        self._in_failsafe, self._twist, self._covered = node.get_name().startswith(FAILSAFE_NAME), -1, False
        self._layout, self._whole, self._any = b"", False, False
        self._ticked, self._memory = 0, np.full((ROWS, len(orders.joints)), np.nan)
        self._ending: tuple[bytes, Array] | None = None
        self.tend()  # so that, for a robot that runs already, the failsafe has its publisher from the start

    def send(self, memory: Array, twist: tuple[float, float], stamp: int, now: int, ticked: int) -> None:
        """Publish a pass-through's commands with the ``stamp`` of the state that it got at ``ticked`` [ns]."""
        self._ticked, self._memory = ticked, memory
        self._keep()  # first, so that the failsafe knows whatever the robot has got
        self._publish(memory[SENT], memory[COMMANDED], stamp)
        if self._covered and self._any:
            self._publish_twist(twist, now)

    def tend(self) -> None:
        """Open the twist's topic, with the type that the robot reads or, failing that, the controller writes."""
        if self._covered or not self.orders.untyped:
            return
        (topic,), node = self.orders.untyped, self.node
        if self._twist >= 0:  # a base must not be set going before the failsafe can stop it
            self._covered = any(
                one.node_name.startswith(FAILSAFE_NAME) for one in node.get_publishers_info_by_topic(topic)
            )
            return
        if self._in_failsafe:
            self._twist = _HEAD.unpack_from(kept)[1] if (kept := self.shared.kept()) else -1
        else:
            peers = node.get_subscriptions_info_by_topic(topic)
            peers += node.get_publishers_info_by_topic(node.resolve_topic_name(CMD_VEL.name))
            self._twist = next((_TWISTS.index(one.topic_type) for one in peers if one.topic_type in _TWISTS), -1)
        if self._twist >= 0:
            self.publishers.append(node.create_publisher(message_class(_TWISTS[self._twist]), topic, 100))
            self._send_twist, self._covered = raw_publisher(self.publishers[-1]), self._in_failsafe
            if not self._in_failsafe:
                self._keep()

    def end(self, stamp: int, go_on: Callable[[], bool]) -> str:
        """Hold each joint that has had a command, or stop it."""
        kept = self.shared.kept()
        memory = np.frombuffer(kept[_HEAD.size :]).reshape(ROWS, -1).copy()
        if not (go_on() and (memory[COMMANDED] == 1).any()):
            return "had no command to end"
        if self._field == "velocity":
            self._publish(np.zeros_like(memory[SENT]), memory[COMMANDED], stamp)
            if self._twist >= 0:
                self._publish_twist((0.0, 0.0), stamp)
            return "commanded zero speed"
        if not self._ending or self._ending[0] != kept:  # each repeat is the same hold
            if abs(stamp - _HEAD.unpack_from(kept)[0]) > self.orders.options["fresh_for"]:
                memory[[POSITION, BEFORE]] = np.nan
            self._ending = kept, holding_positions(memory)
        self._publish(self._ending[1], memory[COMMANDED], stamp)
        return "held the robot's position"

    def _keep(self) -> None:
        self.shared.keep(_HEAD.pack(self._ticked, self._twist) + self._memory.tobytes())

    def _publish(self, values: Array, commanded: Array, stamp: int) -> None:
        """Name only the joints that the controller has. An array cannot leave any out, so it waits for them all."""
        if not self._whole:
            self._choose(values, commanded)
        if self._any:
            self._values[...] = values[self._chosen]
            self._send_named(self._named.message(stamp))
            if self._send_array and self._fills_array:
                self._send_array(self._array.message(values[self._takers]))

    def _choose(self, values: Array, commanded: Array) -> None:
        known = np.isfinite(values)
        chosen, self._fills_array = known & (commanded == 1), bool(known[self._takers].all())
        if chosen.tobytes() != self._layout:
            self._layout, self._chosen, self._any = chosen.tobytes(), np.flatnonzero(chosen), bool(chosen.any())
            self._named = wire.JointStateWriter(list(compress(self.orders.joints, chosen)), [self._field])
            self._values = getattr(self._named, self._field)
            self._whole = len(self._chosen) == len(self._takers)

    def _publish_twist(self, twist: tuple[float, float], stamp: int) -> None:
        self._send_twist(wire.twist_message(*twist, stamp if _TWISTS[self._twist] == TWIST_STAMPED else None))
