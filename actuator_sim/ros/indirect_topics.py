"""Keeps the subscriptions to trajectories, setpoints and twists suited to whoever else is on those topics."""

from __future__ import annotations

from copy import copy
from dataclasses import replace

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from actuator_sim.loop.findings import ERROR, WARN, Problem
from actuator_sim.loop.indirect import Rank
from actuator_sim.loop.loop import Loop
from actuator_sim.loop.readers import TopicReader
from actuator_sim.loop.topics import CMD_VEL, SETPOINTS, Role, Topic, topics_of
from actuator_sim.ros.endpoints import message_class, node_name, subscribe
from actuator_sim.ros.feeds import Feed
from actuator_sim.ros.inputs import InputQueue
from actuator_sim.ros.waiting import Inbox


class SuitedSubscription:
    """A subscription with the type and the reliability that its publishers have. Of two types, the first one stays.

    ``topic`` has the type in use. ``inbox`` is ``None`` if its package is not installed. So it is for a controller's
    state until that has a publisher: others use its name for other types, and a topic of two types cannot be recorded.
    """

    def __init__(self, node: Node, topic: Topic, profile: QoSProfile | None = None) -> None:
        self._node, self.topic, self.name = node, topic, node.resolve_topic_name(topic.name)
        self.inbox: Inbox | None = None
        self.problems: list[Problem] = []
        self._profile: QoSProfile | None = None
        self._counts = 0, 0
        try:
            message_class(topic.type)
        except ImportError:
            return
        self.inbox = subscribe(node, topic, profile)  # now, while a node can still declare its qos_overrides
        self._profile = copy(self.inbox.subscription.qos_profile)
        if topic == SETPOINTS:
            self._close()

    def suit(self) -> bool:
        """Take a look at the publishers, and return whether ``inbox`` is now another."""
        node, topic, profile = self._node, self.topic, self._profile
        # One publisher may have replaced another between two looks, which the count of those that match shows.
        counts = node.count_publishers(self.name), self.inbox.has_publisher() if self.inbox else 0
        if counts == self._counts:
            return False
        self._counts, self.problems, everyone = counts, [], node.get_publishers_info_by_topic(self.name)
        publishers = [one for one in everyone if one.topic_type in topic.types]
        if publishers and all(one.topic_type != topic.type for one in publishers):
            self.topic = replace(topic, type=publishers[0].topic_type)
        for other in {one.topic_type for one in everyone if self.inbox} - {self.topic.type}:
            wanted = self.topic.type if publishers else " or ".join(topic.types)
            self.problems.append((ERROR, f"something publishes {other} on {self.name}, which must be {wanted}"))
        if not publishers:
            return False
        if profile is None:
            self.problems.append((WARN, f"cannot read {self.name}: install {topic.type.partition('/')[0]}"))
            return False
        offered = {one.qos_profile.reliability for one in publishers}
        if ReliabilityPolicy.BEST_EFFORT in offered - {profile.reliability}:
            profile.reliability = ReliabilityPolicy.BEST_EFFORT
        elif self.inbox and self.topic is topic:
            return False
        self._close()  # first, since a process can have only one type for a topic
        self.inbox = subscribe(node, self.topic, copy(profile))
        return True

    def _close(self) -> None:
        if self.inbox:
            self._node.destroy_subscription(self.inbox.subscription)
            self.inbox = None


class IndirectTopics:
    """Adds these topics' feeds to the node's ``inputs``. Call `look` several times a second."""

    def __init__(self, node: Node, loop: Loop, inputs: InputQueue) -> None:
        self._node, self._loop, self._inputs = node, loop, inputs
        self._direct = [feed.inbox.topic for feed in inputs.feeds if feed.reader.topic.role is Role.TARGETS]
        topics = topics_of(loop.pipeline.config, Role.INDIRECT_TARGETS)
        self._subscriptions = {Rank[topic.name.upper()]: SuitedSubscription(node, topic) for topic in topics}
        self._feeds: dict[SuitedSubscription, Feed] = {}
        for subscription in self._subscriptions.values():
            self._renew_feed(subscription)

    def look(self) -> list[Problem]:
        """Return what is wrong."""
        indirect = self._loop.indirect
        if not indirect.unclaimed and Rank.CMD_VEL not in self._subscriptions:  # every joint gets its targets directly
            return []
        for subscription in self._subscriptions.values():
            if subscription.suit():
                self._renew_feed(subscription)
        if indirect.ranks.max() < Rank.JOINT_COMMANDS:
            bridges = {rank: self._bridge(one) for rank, one in self._subscriptions.items()}
            indirect.leave_to({rank: name for rank, name in bridges.items() if name})
        return [problem for subscription in self._subscriptions.values() for problem in subscription.problems]

    def _renew_feed(self, subscription: SuitedSubscription) -> None:
        if subscription in self._feeds:
            self._inputs.feeds.remove(self._feeds.pop(subscription))
        if subscription.inbox:
            self._feeds[subscription] = Feed(subscription.inbox, TopicReader(subscription.topic, self._loop), None)
            self._inputs.feeds.append(self._feeds[subscription])
        self._inputs.find_publishers()

    def _bridge(self, subscription: SuitedSubscription) -> str:
        """Return the name of a node that reads a topic and publishes targets, if there is one."""
        node = self._node
        if subscription.topic.name == CMD_VEL.name or node.count_subscribers(subscription.name) < 2:
            return ""  # a `base` in the parameters asks for cmd_vel to be followed
        direct = (topic for topic in self._direct if node.count_publishers(topic))
        senders = {node_name(one) for topic in direct for one in node.get_publishers_info_by_topic(topic)}
        readers = map(node_name, node.get_subscriptions_info_by_topic(subscription.name)) if senders else ()
        return min(senders.intersection(readers), default="")
