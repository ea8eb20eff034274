"""The node's efforts on their way out, with a failsafe behind them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64, Float64MultiArray

from actuator_sim.config.settings import Settings
from actuator_sim.ros.claim import claim_outputs
from actuator_sim.ros.efforts import EffortTopics
from actuator_sim.ros.endpoints import advertise
from actuator_sim.ros.failsafe import ACTED, BEAT, Failsafe, Orders

_POLICIES = ("history", "depth", "reliability", "durability")


class FailsafeOutput:
    """``numbers`` and ``last`` are shared with the failsafe. ``clock`` is the topic of simulated time, if that is used.

    ``offset`` [ns] takes the monotonic clock to the node's wall time.
    """

    def __init__(self, node: Node, settings: Settings, failsafe: Failsafe, clock: str, offset: int) -> None:
        wanted: list[tuple[Any, str]] = [(JointState, "joint_efforts")]
        if settings.effort_array_topic:
            wanted.append((Float64MultiArray, settings.effort_array_topic))
        wanted += [(Float64, topic) for topic in settings.joint_topics()]
        named, *others = (node.resolve_topic_name(topic) for _, topic in wanted)
        claim_outputs(node.context.get_domain_id(), [*(f"{joint} on {named}" for joint in settings.joints), *others])
        publishers = [advertise(node, kind, topic) for kind, topic in wanted]
        self.topics, self.failsafe = EffortTopics(settings.joints, publishers), failsafe
        shared = failsafe.share(len(settings.joints))
        self.numbers, self.last = shared.numbers, shared.efforts
        self.orders = Orders(
            name=node.get_fully_qualified_name(),
            peers=node.get_node_names(),
            joints=list(settings.joints),
            topics=[
                (one.msg_type.__name__, one.topic_name, {key: int(getattr(one.qos_profile, key)) for key in _POLICIES})
                for one in publishers
            ],
            fade_time=settings.engage_time,
            state_timeout=settings.state_timeout,
            simulated_clock=clock,
            offset=offset,
        )

    def release(self, now: int, read_wall: Callable[[], int]) -> None:
        """Publish zero effort, or fade a correction to it, and give that time to arrive."""

        def still_here() -> bool:
            self.numbers[BEAT], self.numbers[ACTED] = read_wall(), 0
            return True

        self.topics.fade(self.last, self.orders.fade_time, now, still_here)
        self.numbers[BEAT] = 0  # nothing is left to failsafe
        self.topics.await_receipt()
