"""The node's side of ``messages``: readers for the mapped topics, and the relay between controller and robot."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from rclpy.node import Node

from actuator_sim.config.messages import MappedMessage
from actuator_sim.errors import ConfigError
from actuator_sim.loop.findings import ERROR, Problem
from actuator_sim.loop.loop import Loop
from actuator_sim.loop.messages.command_relay import CommandRelay
from actuator_sim.loop.messages.decoder import MappedDecoder
from actuator_sim.loop.messages.definitions import fit_installed
from actuator_sim.loop.messages.state_relay import StateEdits, StateRelay
from actuator_sim.loop.readers import TopicReader
from actuator_sim.loop.routes import BadMessage
from actuator_sim.loop.topics import COMMANDS, STATES, Role, Topic
from actuator_sim.ros.endpoints import QUEUE, advertise, subscribe
from actuator_sim.ros.graph import describe_input
from actuator_sim.ros.output import FailsafeOutput
from actuator_sim.ros.waiting import Inbox, raw_publisher

_OWN_PUBLISHERS = 2  # the node's and its failsafe's
_KEPT_BY_RELAY = (Role.CUSTOM_INPUT, Role.BATTERY_INPUT)


class MappedTopics:
    """``commands`` is the relay of commands, once `readers` has made one."""

    def __init__(self, node: Node, loop: Loop, output: FailsafeOutput | None) -> None:
        self._node, self._loop, self._output, config = node, loop, output, loop.pipeline.config
        self._messages, self._fitted = config.messages, fit_installed(config)
        self._topics = {
            usual.name: replace(usual, name=self._fitted[block].mapped.source, type=self._fitted[block].mapped.type)
            for block, usual in (("states", STATES), ("commands", COMMANDS))
            if block in self._fitted
        }
        self.commands: CommandRelay | None = None
        self._relayed: list[tuple[MappedMessage, str]] = []
        self._battery: tuple[Inbox, StateEdits, Callable[[bytes], None]] | None = None
        if (battery := self._fitted.get("battery")) and not self._messages.battery_in_states:
            inbox = subscribe(node, Topic(battery.mapped.topic, battery.mapped.type, Role.RELAYED))
            self._battery = inbox, StateEdits(loop.pipeline, None, battery), self._open(battery.mapped)

    def readers(self, topics: Sequence[Topic]) -> Iterator[TopicReader]:
        """Yield one for each of the node's inputs. The mapped topics take the place of the usual ones.

        A relay takes no other commands, since its robot would not get them.
        """
        loop, relay = self._loop, self._messages.relay
        for usual in topics:
            if not (topic := self._topics.get(usual.name)):
                if not relay or usual.role in _KEPT_BY_RELAY:
                    yield TopicReader(usual, loop)
                continue
            fitted = self._fitted["states" if topic.role is Role.STATES else "commands"]
            if not relay:
                yield TopicReader(topic, loop, MappedDecoder(fitted, loop.settings.joints).decode)
            elif topic.role is Role.STATES:
                battery = self._fitted.get("battery") if self._messages.battery_in_states else None
                yield StateRelay(topic, loop, fitted, battery, self._open(fitted.mapped))
            elif self._output:
                sender = self._output.topics
                self.commands = CommandRelay(topic, loop, fitted, sender.send_command, sender.shared.keep)
                sender.before_efforts = self.commands.on_tick
                self._relayed.append((fitted.mapped, sender.publishers[-1].topic_name))
                yield self.commands

    def refuse_echoes(self) -> None:
        """Raise `ConfigError` if, after remapping, the node also takes or uses a topic that it relays to."""
        heard = [one.topic_name for one in self._node.subscriptions]
        sent = [one.topic_name for one in self._node.publishers]
        for mapped, name in self._relayed:
            if name in heard or sent.count(name) > 1:
                clash = "hear itself" if name in heard else "mix them with other messages"
                raise ConfigError(
                    f"{mapped.key}: the relay sends these on {name}, where it would {clash}. Check the remapping: "
                    f"{mapped.topic} and {mapped.controller_topic} must each lead to a topic of its own"
                )

    def describe(self, name: str) -> str:
        """Do as `describe_input`, for the topic that has taken the place of the usual one of this name."""
        topic = self._topics.get(name)
        return describe_input(self._node, topic.name, topic.type) if topic else describe_input(self._node, name)

    def tend(self) -> list[Problem]:
        """Pass on a battery that has a topic of its own, and return what is wrong. Call it several times a second."""
        if self._battery:
            inbox, edits, send = self._battery
            for _, (data, _) in zip(range(QUEUE), iter(inbox.take, None), strict=False):
                with suppress(BadMessage):
                    send(edits.message(data))
        return [
            (
                ERROR,
                f"another node publishes on {name}, past the relay: a controller belongs on {mapped.controller_topic}",
            )
            for mapped, name in self._relayed
            if mapped.block == "commands" and self._node.count_publishers(name) > _OWN_PUBLISHERS
        ]

    def _open(self, mapped: MappedMessage) -> Callable[[bytes], None]:
        publisher = advertise(self._node, Topic(mapped.destination, mapped.type, Role.RELAYED))
        self._relayed.append((mapped, publisher.topic_name))
        return raw_publisher(publisher)
