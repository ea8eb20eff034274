"""Publishes what a user's controller returns, on the node's topics of targets and gains."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from rclpy.node import Node

from actuator_sim.loop.topics import COMMANDS, FIELDS, GAINS, IMPEDANCE, Role, Topic, rows
from actuator_sim.loop.wire import ArrayWriter, JointStateWriter
from actuator_sim.plant.controller import Array
from actuator_sim.ros.endpoints import advertise
from actuator_sim.ros.waiting import raw_publisher

_DEPTH = 200


class CommandSender:
    """A controller whose first command has both gains gets one message for targets and gains.

    Any other gets ``joint_commands``, with each gain that it gives just ahead of that on the gain's own topic.
    The choice stands, because the node ignores a second publisher of targets until the first has been silent a while.
    """

    def __init__(self, node: Node, joints: Sequence[str]) -> None:
        self._gain_topics = {topic.carries[0]: topic for topic in rows(Role.GAINS)}
        topics = (COMMANDS, IMPEDANCE, *self._gain_topics.values())
        self._publishers = [advertise(node, topic.public, _DEPTH) for topic in topics]
        self._send = {topic.name: raw_publisher(one) for topic, one in zip(topics, self._publishers, strict=True)}
        self._joints, self._table = joints, np.full((len(IMPEDANCE.carries), len(joints)), np.nan)
        self._rows = dict(zip(IMPEDANCE.carries, self._table, strict=True))
        self._whole, self._gain = ArrayWriter(self._table.size), ArrayWriter(len(joints))
        self._named: dict[tuple[str, ...], JointStateWriter] = {}
        self._with_gains: bool | None = None

    def listeners(self) -> int:
        """Return how many subscribers the targets have, on whichever topic has more."""
        return max(int(publisher.get_subscription_count()) for publisher in self._publishers[:2])

    def send(self, command: Mapping[str, Array], stamp: int) -> list[tuple[Topic, bytes]]:
        """Publish the fields of `Targets` in ``command``, for the state with this stamp [ns]. Return the messages."""
        messages = list(self._messages(command, stamp))
        for topic, data in messages:
            self._send[topic.name](data)
        return messages

    def _messages(self, command: Mapping[str, Array], stamp: int) -> Iterator[tuple[Topic, bytes]]:
        gains = [name for name in GAINS if name in command]
        if self._with_gains is None:
            self._with_gains = len(gains) == len(GAINS)
        self._table[: len(FIELDS)] = np.nan
        for name, values in command.items():
            self._rows[name][:] = values
        if self._with_gains:
            yield IMPEDANCE, self._whole.message(self._table.ravel())
            return
        for name in gains:
            yield self._gain_topics[name], self._gain.message(self._rows[name])
        fields = tuple(name for name in FIELDS if name in command)
        if fields not in self._named:
            self._named[fields] = JointStateWriter(self._joints, fields)
        for name in fields:
            getattr(self._named[fields], name)[:] = self._rows[name]
        yield COMMANDS, self._named[fields].message(stamp)
