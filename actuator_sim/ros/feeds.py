"""One topic's messages, with when each arrived, less those of publishers that do not own their joints.

All times are in ns on the node's wall clock.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from rclpy.node import Node

from actuator_sim.config.settings import is_topic
from actuator_sim.errors import ConfigError
from actuator_sim.loop.loop import Loop
from actuator_sim.loop.owners import Owners, Sender
from actuator_sim.loop.readers import TopicReader
from actuator_sim.loop.topics import INPUTS, Role, Topic, topics_of
from actuator_sim.loop.watchdog import NEVER
from actuator_sim.ros.endpoints import QUEUE, subscribe
from actuator_sim.ros.rcl import NOTHING_TO_TAKE, prepare_take
from actuator_sim.ros.waiting import Inbox

_SECOND = 1_000_000_000
_BLOCK = 20  # samples of a publisher's lag, of which the last one or two blocks count
_FORGET = 10 * _SECOND  # of silence, for a publisher that owns nothing
_MOST_PUBLISHERS = 8192


@dataclass(slots=True, eq=False)
class Publisher(Sender):
    """A sender's ``times`` are those at which it published. They are the one time that every middleware gives.

    Its clock may be another host's. The least lag from publishing to taking shows by how much, once there are enough
    samples to tell that from a message that merely waited.
    """

    taken: int = 0
    """When its last message was taken."""
    ignored: bytes | None = None
    """Its last message, if that was ignored."""
    _sampled: int = 0
    _sent: int = 0
    _samples: int = 0
    _least: int = NEVER
    _least_before: int = NEVER

    def sample_lag(self, usual_wait: int) -> None:
        """Improve ``offset`` with the last message, if it is new. Any message may wait ``usual_wait`` for a tick."""
        if self.taken == self._sampled:
            return
        if self.times[-1] < self._sent:  # its clock was set back
            self._samples, self._least, self._least_before = 0, NEVER, NEVER
        self._sampled, self._sent, self._samples = self.taken, self.times[-1], self._samples + 1
        if self._samples % _BLOCK == 0:
            self._least_before, self._least = self._least, NEVER
        self._least = min(self._least, self.taken - self.times[-1])
        least = min(self._least, self._least_before)
        self.offset = 0 if 0 <= least <= max(usual_wait, _SECOND // self._samples) else least


class Feed:
    """After `take`, ``publisher`` is the message's. Hand the message to ``reader``.

    ``owners`` may be shared with other feeds. Without any, every publisher is heard.
    """

    def __init__(self, inbox: Inbox, reader: TopicReader, owners: Owners | None) -> None:
        self.inbox, self.reader, self.owners = inbox, reader, owners
        self._take, self._message, self._origin = prepare_take(inbox.subscription)
        self.publishers: dict[bytes, Publisher] = {}
        self.publisher, self._id = Publisher(reader.bits_of), b""

    def take(self, wall: int) -> bytes | None:
        """Return the next message, or ``None``."""
        left = QUEUE
        while not (status := self._take()):
            message = self._message
            data: bytes = message.buffer[: message.length]
            sent, identity = self._origin()
            if identity != self._id:
                self._turn_to(identity)
            publisher = self.publisher
            publisher.times.append(sent)
            publisher.taken = wall
            if not (self.owners and self.owners.contested):
                publisher.messages.append(data)
                return data
            admitted = self.owners.admit(publisher, data)
            publisher.ignored = None if admitted else data
            if admitted or not (left := left - 1):
                return admitted
        if status != NOTHING_TO_TAKE:
            raise RuntimeError(f"rcl could not take a message from {self.inbox.topic}: error {status}")
        return None

    def arrival(self) -> int:
        """Return when the last message that was taken came."""
        publisher = self.publisher
        return min(publisher.times[-1] + publisher.offset, publisher.taken)

    def tend(self, wall: int, usual_wait: int) -> list[bytes]:
        """Keep track of the publishers, several times a second.

        Return the messages that were ignored only because they came just after another publisher's last.
        """
        overdue = []
        for identity, publisher in list(self.publishers.items()):
            publisher.sample_lag(usual_wait)
            if not publisher.owned and wall - publisher.taken > _FORGET and publisher is not self.publisher:
                self._forget(identity)
            elif (
                self.owners
                and publisher.ignored
                and not publisher.is_rival()
                and (admitted := self.owners.admit(publisher, publisher.ignored, wall))
            ):
                publisher.ignored = None
                overdue.append(admitted)
        return overdue

    def _turn_to(self, identity: bytes) -> None:
        if identity not in self.publishers:
            if len(self.publishers) >= _MOST_PUBLISHERS:
                self._forget(next(iter(self.publishers)))
            self.publishers[identity] = Publisher(self.reader.bits_of)
            if self.owners:
                self.owners.add(self.publishers[identity])
        self._id, self.publisher = identity, self.publishers[identity]

    def _forget(self, identity: bytes) -> None:
        publisher = self.publishers.pop(identity)
        if self.owners:
            self.owners.remove(publisher)


def subscribe_all(
    node: Node, loop: Loop, state_owners: Owners, readers: Callable[[Sequence[Topic]], Iterable[TopicReader]]
) -> list[Feed]:
    """Return a feed for each of the set-up's inputs. All topics of targets have their owners in common."""
    settings, custom = loop.settings, list(loop.pipeline.custom_inputs)
    roles = [role for role in INPUTS if role is not Role.INDIRECT_TARGETS]  # `IndirectTopics` subscribes to those
    topics = topics_of(loop.pipeline.config, *roles, custom_inputs=custom)
    # A network's metadata can hold any text.
    if not settings.shadow and (odd := [name for name in custom if not is_topic(name)]):
        raise ConfigError(f"a drive's custom input {odd[0]!r} must be letters, digits and _ to name a topic")
    owners = {Role.STATES: state_owners, Role.TARGETS: Owners(settings.joints, settings.rate, slow_may_follow=True)}
    return [Feed(subscribe(node, one.topic), one, owners.get(one.topic.role)) for one in readers(topics)]
