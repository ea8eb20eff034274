"""Creates the publisher or the subscription for a row of the table of topics."""

from __future__ import annotations

from copy import copy
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions

from actuator_sim.errors import ConfigError
from actuator_sim.loop.messages.definitions import message_class as message_class
from actuator_sim.loop.topics import JOINT_TRAJECTORY, LATCHED_ROLES, Topic
from actuator_sim.ros.waiting import Inbox

QUEUE = 256
"""Messages that a subscription keeps: enough for a publisher a joint, or for a pause of a quarter second at 1 kHz."""
LONG_QUEUE = 20_000
"""Those that a recorder's keeps."""
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)

_POLICIES = (QoSPolicyKind.HISTORY, QoSPolicyKind.DEPTH, QoSPolicyKind.RELIABILITY, QoSPolicyKind.DURABILITY)


def node_name(endpoint: Any) -> str:
    """Return the full name of the node that has a publisher or a subscription of the ROS graph."""
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


def best_effort(depth: int) -> QoSProfile:
    """Return the profile with which a subscription connects to any publisher."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def usual_profile(topic: Topic) -> QoSProfile:
    """Return the profile for an input: best effort, except for a trajectory, which is sent only once."""
    return QoSProfile(depth=QUEUE) if topic.type == JOINT_TRAJECTORY else best_effort(QUEUE)


def lossless(topic: Topic) -> QoSProfile:
    """Return the profile of a recorder, which needs a reliable publisher."""
    durability = DurabilityPolicy.TRANSIENT_LOCAL if topic.role in LATCHED_ROLES else DurabilityPolicy.VOLATILE
    return QoSProfile(depth=LONG_QUEUE, durability=durability)


def subscribe(node: Node, topic: Topic, profile: QoSProfile | int | None = None) -> Inbox:
    """Subscribe with this profile or depth. Without one, `usual_profile` unless ``qos_overrides`` say otherwise."""
    create = partial(node.create_subscription, message_class(topic.type), topic.name, lambda _: None)
    return Inbox(create(profile) if profile else _overridable(create, topic, usual_profile(topic)))


def advertise(node: Node, topic: Topic, depth: int | None = None) -> Any:
    """Publish reliably, which connects to any subscriber. Without a ``depth``, ``qos_overrides`` may say otherwise."""
    create = partial(node.create_publisher, message_class(topic.type), topic.name)
    usual = LATCHED if topic.role in LATCHED_ROLES else QoSProfile(depth=100)
    return create(depth) if depth else _overridable(create, topic, usual)


def _overridable(create: Any, topic: Topic, profile: QoSProfile) -> Any:
    try:  # rclpy writes the overrides into the profile
        return create(copy(profile), qos_overriding_options=QoSOverridingOptions(_POLICIES))
    except Exception as error:  # rclpy raises several unrelated types for a bad override or remapping
        raise ConfigError(f"the topic {topic.name}, or its qos_overrides, cannot be used: {error}") from error
