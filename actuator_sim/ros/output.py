"""The node's efforts on their way out, with a failsafe behind them."""

from __future__ import annotations

from collections.abc import Callable

from rclpy.node import Node

from actuator_sim.config.schema import Config
from actuator_sim.loop.topics import Role, topics_of
from actuator_sim.ros.claim import claim_outputs
from actuator_sim.ros.efforts import EffortTopics
from actuator_sim.ros.endpoints import advertise
from actuator_sim.ros.failsafe import ACTED, BEAT, Failsafe, Orders

_POLICIES = ("history", "depth", "reliability", "durability")


class FailsafeOutput:
    """``numbers`` and ``last`` are shared with the failsafe. ``clock`` is the topic of simulated time, if that is used.

    ``offset`` [ns] takes the monotonic clock to the node's wall time.
    """

    def __init__(self, node: Node, config: Config, failsafe: Failsafe, clock: str, offset: int) -> None:
        settings, topics = config.settings, topics_of(config, Role.EFFORTS)
        named, *others = (node.resolve_topic_name(topic.name) for topic in topics)
        claim_outputs(node.context.get_domain_id(), [*(f"{joint} on {named}" for joint in settings.joints), *others])
        publishers = [advertise(node, topic) for topic in topics]
        self.topics, self.failsafe = EffortTopics(settings.joints, publishers), failsafe
        shared = failsafe.share(len(settings.joints))
        self.numbers, self.last = shared.numbers, shared.efforts
        self.orders = Orders(
            name=node.get_fully_qualified_name(),
            peers=node.get_node_names(),
            joints=list(settings.joints),
            topics=[
                (topic.type, one.topic_name, {key: int(getattr(one.qos_profile, key)) for key in _POLICIES})
                for topic, one in zip(topics, publishers, strict=True)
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
        self.numbers[BEAT] = 0  # nothing is left for the failsafe to end
        self.topics.await_receipt()
