"""What the ROS graph says of the node's inputs: publishers that cannot be heard, have gone, or are ignored."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle
from typing import Any

from rclpy.node import Node

from actuator_sim.loop.findings import ERROR, WARN, Problem, joint_list, nearest_names
from actuator_sim.loop.loop import Loop
from actuator_sim.loop.topics import JOINT_STATE
from actuator_sim.ros.endpoints import LATCHED, node_name, subscribe
from actuator_sim.ros.feeds import Feed
from actuator_sim.ros.indirect_topics import IndirectTopics
from actuator_sim.ros.inputs import InputQueue

_ROUND = 1_000_000_000  # ns in which every topic has its turn
_RECENT = 2_000_000_000  # ns for which an ignored publisher stays named


def describe_input(node: Node, name: str, kind: str = JOINT_STATE) -> str:
    """Return an input's topic. If nothing publishes on it, say so, with the nearest topic that has data."""
    topic = node.resolve_topic_name(name)
    if node.count_publishers(topic):
        return topic
    own = {publisher.topic_name for publisher in node.publishers} | {inbox.topic_name for inbox in node.subscriptions}
    others = [other for other, kinds in node.get_topic_names_and_types() if kind in kinds and other not in own]
    nearest = nearest_names((topic,), tuple(other for other in others[:64] if node.count_publishers(other)))
    return f"{topic}, which has no publisher" + (f" (nearest topic: {nearest})" if nearest else "")


class GraphWatch:
    """Call `look` several times a second. It asks the graph about one topic at a time, which keeps it short."""

    def __init__(self, node: Node, loop: Loop, feeds: Sequence[Feed], inputs: InputQueue) -> None:
        self._node, self._pipeline, self._feeds, self._inputs = node, loop.pipeline, feeds, inputs
        # These hold their value until the next, which a latched publisher may have sent long ago.
        self._unlatched = {feed for feed in feeds if not feed.owners}
        self._indirect = IndirectTopics(node, loop, inputs)
        self._turns, self._next_turn = cycle(feeds), 0
        self._counts = dict.fromkeys(feeds, 0)
        self._endpoints: dict[Feed, list[Any]] = {feed: [] for feed in feeds}

    def look(self, wall: int) -> list[Problem]:
        """Return what is wrong."""
        for feed in self._feeds:
            if feed.publishers and not self._counts[feed] and feed.inbox.has_publisher():
                self._update(feed, wall)
        if wall >= self._next_turn:
            self._next_turn = wall + _ROUND // len(self._feeds)
            self._update(next(self._turns), wall)
        problems = self._indirect.look()
        for feed in self._feeds:
            heard = self._counts[feed]
            problems += self._wrong_types(feed) + self._rivals(feed, wall) if heard else self._left_on(feed)
        return problems

    def _update(self, feed: Feed, wall: int) -> None:
        topic = feed.inbox.topic
        if (count := self._node.count_publishers(topic)) == self._counts[feed] and not any(
            "UNKNOWN" in endpoint.node_name for endpoint in self._endpoints[feed]
        ):
            return
        if feed.owners and count < self._counts[feed]:
            feed.owners.note_departure(wall)
        self._counts[feed] = count
        self._endpoints[feed] = endpoints = self._node.get_publishers_info_by_topic(topic)
        # Only a latched subscription gets what came before it. One made for nothing has other publishers log warnings.
        if feed in self._unlatched and any(one.qos_profile.durability == LATCHED.durability for one in endpoints):
            self._unlatched.remove(feed)
            latched = subscribe(self._node, feed.reader.topic, LATCHED)
            self._inputs.feeds.append(Feed(latched, feed.reader, None))

    def _left_on(self, feed: Feed) -> list[Problem]:
        topic, currents = feed.reader.topic, self._pipeline.inputs.load_current[0]
        if topic.carries != ("load_current",) or not (current := currents[topic.battery]):
            return []
        return [(WARN, f"{current:g} A still flows from {feed.inbox.topic}, whose publisher has gone")]

    def _wrong_types(self, feed: Feed) -> list[Problem]:
        wanted = feed.reader.topic.type
        return [
            (ERROR, f"{node_name(one)} publishes {one.topic_type} on {feed.inbox.topic}, which must be {wanted}")
            for one in self._endpoints[feed]
            if one.topic_type != wanted
        ][:3]

    def _rivals(self, feed: Feed, wall: int) -> list[Problem]:
        if not (feed.owners and feed.owners.contested):
            return []
        found = []
        for identity, publisher in feed.publishers.items():
            if publisher.refused and wall - publisher.taken < _RECENT and publisher.is_rival():
                self._update(feed, wall)
                endpoints = self._endpoints[feed]
                # Cyclone DDS gives a message another id than the graph has for its publisher.
                exact = [one for one in endpoints if bytes(one.endpoint_gid[:16]) == identity]
                who = " or ".join(sorted({node_name(one) for one in exact or endpoints})[:4])
                pace = f", at {1e9 / publisher.period:.0f} Hz" if publisher.period else ""
                joints = joint_list(self._pipeline.joint_names, feed.owners.joints_in(publisher.refused))
                found.append((WARN, f"ignoring a second publisher of {joints} on {feed.inbox.topic}: {who}{pace}"))
        return found[:3]
