"""What the ROS graph says of the node's inputs: publishers that cannot be heard, have gone, or are ignored."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from actuator_sim.loop.findings import ERROR, WARN, joint_list, nearest_names
from actuator_sim.ros.feeds import Feed
from actuator_sim.ros.inputs import Handler, InputQueue

_JOINT_STATE = "sensor_msgs/msg/JointState"
_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_ROUND = 1_000_000_000  # ns in which every topic has its turn
_RECENT = 2_000_000_000  # ns for which an ignored publisher stays named


def describe_input(node: Node, name: str) -> str:
    """Return a JointState input's topic. If nothing publishes on it, say so, with the nearest topic that has data."""
    topic = node.resolve_topic_name(name)
    if node.count_publishers(topic):
        return topic
    own = {publisher.topic_name for publisher in node.publishers} | {inbox.topic_name for inbox in node.subscriptions}
    others = [other for other, kinds in node.get_topic_names_and_types() if _JOINT_STATE in kinds and other not in own]
    nearest = nearest_names((topic,), tuple(other for other in others[:64] if node.count_publishers(other)))
    return f"{topic}, which has no publisher" + (f" (nearest topic: {nearest})" if nearest else "")


def _node_name(endpoint: Any) -> str:
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


class GraphWatch:
    """Call `look` several times a second. It asks the graph about one topic at a time, which keeps it short.

    ``settings`` are the inputs whose value holds until the next, which a latched publisher may have sent long ago.
    """

    def __init__(
        self,
        node: Node,
        joints: list[str],
        inputs: InputQueue,
        states: Feed | None,
        settings: Sequence[tuple[Feed, Handler]],
    ) -> None:
        self._node, self._joints, self._inputs, self._unlatched = node, joints, inputs, dict(settings)
        self._feeds = [*filter(None, [states]), *(feed for feed, _ in inputs.feeds)]
        self._turns, self._next_turn = cycle(self._feeds), 0
        self._counts = dict.fromkeys(self._feeds, 0)
        self._endpoints: dict[Feed, list[Any]] = {feed: [] for feed in self._feeds}

    def has_publisher(self, feed: Feed) -> bool:
        """Return whether anything published on a feed's topic at the last look."""
        return bool(self._counts[feed])

    def look(self, wall: int) -> list[tuple[int, str]]:
        """Return what is wrong, as levels with their messages."""
        for feed in self._feeds:
            if feed.publishers and not self._counts[feed] and feed.inbox.has_publisher():
                self._update(feed, wall)
        if wall >= self._next_turn:
            self._next_turn = wall + _ROUND // len(self._feeds)
            self._update(next(self._turns), wall)
        return [
            problem
            for feed in self._feeds
            if self._counts[feed]
            for problem in (*self._wrong_types(feed), *self._rivals(feed, wall))
        ]

    def _update(self, feed: Feed, wall: int) -> None:
        topic = feed.inbox.topic
        if (count := self._node.count_publishers(topic)) == self._counts[feed] and not any(
            "UNKNOWN" in endpoint.node_name for endpoint in self._endpoints[feed]
        ):
            return
        if count < self._counts[feed]:
            feed.owners.departed_at = wall
        self._counts[feed] = count
        self._endpoints[feed] = endpoints = self._node.get_publishers_info_by_topic(topic)
        # Only a latched subscription gets what came before it. One made for nothing has other publishers log warnings.
        if feed in self._unlatched and any(one.qos_profile.durability == _LATCHED.durability for one in endpoints):
            subscription = self._node.create_subscription(feed.kind, topic, lambda _: None, _LATCHED)
            self._inputs.feeds.append((Feed(subscription, feed.owners), self._unlatched.pop(feed)))

    def _wrong_types(self, feed: Feed) -> list[tuple[int, str]]:
        wanted = f"{feed.kind.__module__.partition('.')[0]}/msg/{feed.kind.__name__}"
        return [
            (ERROR, f"{_node_name(one)} publishes {one.topic_type} on {feed.inbox.topic}, which must be {wanted}")
            for one in self._endpoints[feed]
            if one.topic_type != wanted
        ][:3]

    def _rivals(self, feed: Feed, wall: int) -> list[tuple[int, str]]:
        found = []
        for identity, publisher in feed.publishers.items() if feed.owners.contested else ():
            if publisher.refused and wall - publisher.taken < _RECENT and publisher.is_rival():
                self._update(feed, wall)
                endpoints = self._endpoints[feed]
                # Cyclone DDS gives a message another id than the graph has for its publisher.
                exact = [one for one in endpoints if bytes(one.endpoint_gid[:16]) == identity]
                who = " or ".join(sorted({_node_name(one) for one in exact or endpoints})[:4])
                pace = f", at {1e9 / publisher.period:.0f} Hz" if publisher.period else ""
                joints = joint_list(self._joints, np.isin(self._joints, feed.owners.joints_in(publisher.refused)))
                found.append((WARN, f"ignoring a second publisher of {joints} on {feed.inbox.topic}: {who}{pace}"))
        return found[:3]
