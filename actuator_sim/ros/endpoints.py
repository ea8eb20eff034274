"""Creates the node's publishers and subscriptions, with its default QoS and ``qos_overrides``."""

from __future__ import annotations

from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions

from actuator_sim.errors import ConfigError

QUEUE = 256
"""Messages that a subscription keeps: enough for a publisher a joint, or for a pause of a quarter second at 1 kHz."""

_POLICIES = (QoSPolicyKind.HISTORY, QoSPolicyKind.DEPTH, QoSPolicyKind.RELIABILITY, QoSPolicyKind.DURABILITY)


def battery_topic(batteries: list[str], number: int, topic: str) -> str:
    """Return a battery's topic: under its name where there are several."""
    return f"{batteries[number]}/{topic}" if len(batteries) > 1 else topic


def _create(create: Any, topic: str, *arguments: Any) -> Any:
    try:
        return create(*arguments, qos_overriding_options=QoSOverridingOptions(_POLICIES))
    except Exception as error:  # rclpy raises several unrelated types for a bad override or remapping
        raise ConfigError(f"the topic {topic}, or its qos_overrides, cannot be used: {error}") from error


def subscribe(node: Node, kind: Any, topic: str) -> Any:
    """Subscribe best effort, which connects to any publisher."""
    profile = QoSProfile(depth=QUEUE, reliability=ReliabilityPolicy.BEST_EFFORT)
    return _create(node.create_subscription, topic, kind, topic, lambda _: None, profile)


def advertise(node: Node, kind: Any, topic: str, latched: bool = False) -> Any:
    """Publish reliably, which connects to any subscriber."""
    profile = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL) if latched else QoSProfile(depth=100)
    return _create(node.create_publisher, topic, kind, topic, profile)
