"""Keeps serialised messages in memory, by the stamps in their headers."""

from __future__ import annotations

from rclpy.node import Node

from actuator_sim.loop.decoders import read_clock
from actuator_sim.loop.topics import Topic
from actuator_sim.ros.endpoints import LONG_QUEUE, lossless, subscribe
from actuator_sim.ros.waiting import Inbox


class Recorder:
    """``messages`` holds each topic's messages by stamp [ns]. Of two with one stamp, the later is kept."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._inboxes: dict[str, Inbox] = {}
        self.messages: dict[str, dict[int, bytes]] = {}

    def subscribe(self, topic: Topic) -> None:
        """Subscribe reliably to a topic whose type starts with a header."""
        self._inboxes[topic.name] = subscribe(self._node, topic, lossless(topic))
        self.messages[topic.name] = {}

    def collect(self) -> None:
        """Take what has arrived. Taking it in batches costs the loop that is being recorded the least."""
        for topic, inbox in self._inboxes.items():
            for _ in range(LONG_QUEUE):
                if not (taken := inbox.take()):
                    break
                self.messages[topic][read_clock(taken[0])] = taken[0]  # a header starts as a Clock does

    def latest(self, topic: str) -> int:
        """Return the stamp of the last message on a topic that has had one."""
        return next(reversed(self.messages[topic]))
