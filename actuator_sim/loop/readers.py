"""Joins a topic's decoder to its method of a `Loop`. Another message type needs only another decoder."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from actuator_sim.loop.decoders import decoder_for
from actuator_sim.loop.indirect_decoders import indirect_decoder
from actuator_sim.loop.loop import Loop
from actuator_sim.loop.routes import BadMessage
from actuator_sim.loop.topics import Role, Topic


class TopicReader:
    """Hands a loop one topic's messages. ``decode`` turns bytes into what the loop takes; by default, by the type."""

    def __init__(self, topic: Topic, loop: Loop, decode: Callable[[bytes], Any] | None = None) -> None:
        self.topic, self._loop = topic, loop
        self._deliver: Callable[[Any, int], None] = loop.on_state if topic.role is Role.STATES else loop.on_command
        if topic.role is Role.BATTERY_INPUT:
            self._deliver = partial(loop.on_battery_input, topic.carries[0], topic.battery)
        if topic.role is Role.INDIRECT_TARGETS:
            decode, self._deliver = decode or indirect_decoder(topic.type), loop.on_indirect
        self.decode = decode or decoder_for(topic, loop.settings.joints)

    def read(self, data: bytes, now: int) -> None:
        """Take a message at the node's time ``now`` [ns]. One that cannot be used is counted, with its cause."""
        try:
            self._deliver(self.decode(data), now)
        except BadMessage as cause:
            self._loop.drop(self.topic.tail, cause)

    def pass_over(self, data: bytes, now: int) -> None:
        """Store a state, but do not answer it."""
        try:
            self._loop.on_state(self.decode(data), now, answer=False)
        except BadMessage as cause:
            self._loop.drop(self.topic.tail, cause)

    def bits_of(self, data: bytes) -> int:
        """Return the states or targets that a message sets, as bits, and store nothing. Raises `BadMessage`."""
        router = self._loop.states.router if self.topic.role is Role.STATES else self._loop.commands.router
        return router.find(self.decode(data)).mask
