"""What the node sends to the robot, on its way out, with a failsafe behind it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from rclpy.node import Node

from actuator_sim.config.pass_through import commanded_joints
from actuator_sim.config.schema import Config
from actuator_sim.errors import ConfigError
from actuator_sim.loop.decoders import MAX_MESSAGE
from actuator_sim.loop.topics import INPUTS, JOINT_STATE, LIMITED_CMD_VEL, Role, Topic, topics_of
from actuator_sim.loop.watchdog import NEVER
from actuator_sim.ros.claim import claim_outputs
from actuator_sim.ros.efforts import EffortTopics
from actuator_sim.ros.endpoints import advertise
from actuator_sim.ros.failsafe import ACTED, BEAT, Failsafe, Orders
from actuator_sim.ros.limited_commands import LimitedCommands, kept_size
from actuator_sim.ros.relay_sender import RelaySender
from actuator_sim.ros.sender import Sender

_POLICIES = ("history", "depth", "reliability", "durability")
_FRESH_PERIODS, _LEAST_FRESH = 3, 0.05  # s


@dataclass(frozen=True)
class OutputPlan:
    """The topics that move the robot, and the class that publishes on them. `Orders` explains the rest."""

    sender: type[Sender]
    topics: Sequence[Topic]
    options: dict[str, Any] = field(default_factory=dict)
    kept_size: int = 0
    untyped: Sequence[Topic] = ()


def plan_output(config: Config) -> OutputPlan:
    """Return how a set-up reaches its robot. One that moves nothing has no topics."""
    if config.settings.passes_through:
        return _plan_pass_through(config)
    efforts, messages = topics_of(config, Role.EFFORTS), config.messages
    if efforts and messages.relay and (commands := messages.commands):
        batteries, limp = [one.name for one in config.batteries], config.settings.effort_output == "total"
        options = {"messages": messages.given, "batteries": batteries, "limp": limp}
        robots = Topic(commands.destination, commands.type, Role.RELAYED)
        return OutputPlan(RelaySender, [*efforts, robots], options, MAX_MESSAGE)
    return OutputPlan(EffortTopics, efforts)


def _plan_pass_through(config: Config) -> OutputPlan:
    settings, topics, takers = config.settings, topics_of(config, Role.LIMITED), set(commanded_joints(config))
    fresh_for = max(_FRESH_PERIODS / settings.rate, _LEAST_FRESH) * 1e9 if settings.state_timeout else NEVER
    options: dict[str, Any] = {"field": settings.command_output, "fresh_for": fresh_for}
    options["takers"] = [joint in takers for joint in settings.joints]
    twists = [topic for topic in topics if topic == LIMITED_CMD_VEL]
    typed = [topic for topic in topics if topic not in twists]
    return OutputPlan(LimitedCommands, typed, options, kept_size(len(settings.joints)), twists)


class FailsafeOutput:
    """``numbers`` and ``last`` are shared with the failsafe. ``clock`` is the topic of simulated time, if that is used.

    ``offset`` [ns] takes the monotonic clock to the node's wall time.
    """

    def __init__(self, node: Node, config: Config, failsafe: Failsafe, clock: str, offset: int) -> None:
        settings, plan = config.settings, plan_output(config)
        outputs: list[str] = []
        read = {node.resolve_topic_name(topic.name) for topic in topics_of(config, *INPUTS)}
        for topic in (*plan.topics, *plan.untyped):  # nodes may share a topic that names its joints
            name = node.resolve_topic_name(topic.name)
            if topic.role is Role.LIMITED and name in read:
                raise ConfigError(
                    f"the node would send its reshaped commands to {name}, which it reads itself. "
                    "Move the controller to another topic, and remap the node's input to that"
                )
            outputs += [f"{joint} on {name}" for joint in settings.joints] if topic.type == JOINT_STATE else [name]
        claim_outputs(node.context.get_domain_id(), outputs)
        publishers = [advertise(node, topic) for topic in plan.topics]
        self.orders = Orders(
            name=node.get_fully_qualified_name(),
            peers=node.get_node_names(),
            joints=list(settings.joints),
            topics=[
                (topic.type, one.topic_name, {key: int(getattr(one.qos_profile, key)) for key in _POLICIES})
                for topic, one in zip(plan.topics, publishers, strict=True)
            ],
            untyped=[node.resolve_topic_name(topic.name) for topic in plan.untyped],
            sender=(plan.sender.__module__, plan.sender.__name__),
            options=plan.options,
            kept_size=plan.kept_size,
            fade_time=settings.engage_time,
            state_timeout=settings.state_timeout,
            simulated_clock=clock,
            offset=offset,
        )
        self.failsafe, shared = failsafe, failsafe.share(self.orders)
        self.numbers, self.last = shared.numbers, shared.efforts
        self.topics: Any = plan.sender(node, self.orders, publishers, shared)

    def release(self, now: int, read_wall: Callable[[], int]) -> None:
        """Send the last messages, such as zero effort, and give them time to arrive."""

        def still_here() -> bool:
            self.numbers[BEAT], self.numbers[ACTED] = read_wall(), 0
            return True

        self.topics.end(now, still_here)
        self.numbers[BEAT] = 0  # nothing is left for the failsafe to end
        self.topics.await_receipt()
