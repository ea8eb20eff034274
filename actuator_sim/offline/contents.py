"""A first reading of a recording: who sent each message and when, and samples of what the messages hold."""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from actuator_sim.loop.decoders import JointStateDecoder, JointStateLayout, read_clock
from actuator_sim.loop.routes import LARGEST, BadMessage
from actuator_sim.loop.topics import JOINT_STATE
from actuator_sim.offline.bag_reader import CONTROLLER_STATE, Bag
from actuator_sim.offline.stamps import Flags, Times

WINDOW = 2048
"""States in a row that are kept as a sample."""
_WINDOWS = 16  # of each publisher, spread over the recording
_SAMPLED_BYTES = 1 << 24  # likewise
_BETWEEN_REPORTS = 2_000  # messages
AWAY = 0.1
"""[rad or m], which no joint moves by between two messages with nothing else to show for it."""
_REPEATED, _ZEROS, _STILL, _LEAPS = 1, 2, 4, 8  # marks of a message


@dataclass(eq=False)
class Stream:
    """The messages of one topic or, for states, of those on it that have the same joints and fields."""

    topic: str
    joints: frozenset[str] = frozenset()
    """The set-up's joints that its states hold; none for other messages."""
    fields: int = 0
    """How many of position, velocity and effort they fill."""
    stride: int = 1
    samples: dict[int, bytes] = field(default_factory=dict)
    """Some of its messages, by their number within the stream."""
    _numbers: array[int] = field(default_factory=lambda: array("q"))
    _stamps: array[int] = field(default_factory=lambda: array("q"))
    _marks: bytearray = field(default_factory=bytearray)
    _last: bytes = b""
    _pose: bytes = b""

    def add(self, number: int, stamp: int, data: bytes, still: NDArray[np.float64] | None = None) -> None:
        """Count the recording's message of this number. ``still`` are a state's positions, if all else in it is 0."""
        marks = _REPEATED * (data == self._last)
        if still is not None:
            zeros = not any(still)
            marks |= _ZEROS * zeros | _STILL * (zeros or self.fields > 1)
            if marks & _STILL and self._marks and not self._marks[-1] & _STILL and _is_away(self._last, still):
                marks |= _LEAPS * (zeros or still.tobytes() == self._pose or not self._pose)
                self._pose = still.tobytes()
        self._numbers.append(number)
        self._stamps.append(stamp)
        self._marks.append(marks)
        self._last = data

    def sample(self, data: bytes) -> None:
        """Keep the latest message if it falls in a window."""
        count = len(self._marks) - 1
        if count // WINDOW % self.stride == 0:
            self.samples[count] = data
            if len(self.samples) > max(2 * WINDOW, min(_WINDOWS * WINDOW, _SAMPLED_BYTES // len(data))):
                self.stride *= 2
                self.samples = {at: kept for at, kept in self.samples.items() if at // WINDOW % self.stride == 0}

    @property
    def numbers(self) -> Times:
        """Each message's number in the recording."""
        return np.frombuffer(self._numbers, np.int64)

    @property
    def stamps(self) -> Times:
        """[ns]; 0 where there is none."""
        return np.frombuffer(self._stamps, np.int64)

    @property
    def repeated(self) -> Flags:
        """Whether each message equals the one before."""
        return np.frombuffer(self._marks, np.uint8) & _REPEATED > 0

    @property
    def only_zeros(self) -> bool:
        """Whether no state holds another number."""
        return bool((np.frombuffer(self._marks, np.uint8) & _ZEROS).all())

    @property
    def intrusions(self) -> Flags:
        """Whether each state has the joints leap to rest in one and the same pose, and the next one has them back."""
        marks = np.frombuffer(self._marks, np.uint8)
        return np.asarray((marks & _LEAPS > 0) & np.append(marks[1:] & _STILL == 0, False))


def _is_away(state: bytes, pose: NDArray[np.float64]) -> bool:
    positions = JointStateLayout(state).arrays[0]
    return len(positions) == len(pose) and bool((np.abs(positions - pose) > AWAY).any())


def arrivals(
    bag: Bag, states: Collection[str], commands: Collection[str], others: Collection[str]
) -> Iterator[tuple[str, int, bytes]]:
    """Yield the topic, the time of recording [ns] and the bytes of each message, in the order of reading.

    The node reads the commands that have arrived first, so a state waits for one recorded at the same instant.
    """
    waiting: tuple[str, int, bytes] | None = None
    commanded = -1
    for connection, time, data in bag.messages([*states, *commands, *others]):
        topic = connection.topic
        if waiting and (time > waiting[1] or topic in states):
            yield waiting
            waiting = None
        if topic in states and commanded != time:
            waiting = topic, time, data
        else:
            commanded = time if topic in commands else commanded
            yield topic, time, data
    if waiting:
        yield waiting


class Contents:
    """``recorded`` holds each message's time of recording [ns], which never falls. Messages are in ``streams``."""

    def __init__(
        self,
        bag: Bag,
        joints: Sequence[str],
        states: Collection[str],
        sampled: Collection[str],
        clocks: Collection[str],
    ) -> None:
        self._joints, self._states, self._sampled = joints, states, sampled
        headed = (JOINT_STATE, CONTROLLER_STATE)
        self._stamped = {name for name, topic in bag.topics.items() if topic.type in headed or name in clocks}
        self._streams: dict[object, Stream] = {}
        self._decode = JointStateDecoder().decode
        self.recorded: Times = np.zeros(0, np.int64)

    @property
    def streams(self) -> list[Stream]:
        """Those with any message."""
        return list(self._streams.values())

    def read(self, messages: Iterator[tuple[str, int, bytes]], step: Callable[..., None]) -> None:
        """Take in all messages, from `arrivals`. ``step`` shows progress."""
        times = array("q")
        for number, (topic, time, data) in enumerate(messages):
            times.append(time)
            try:
                if topic in self._states:
                    self._state(number, topic, data)
                else:
                    stamp = read_clock(data) if topic in self._stamped else 0  # a header begins like a Clock
                    (stream := self._stream(topic)).add(number, stamp, data)
                    if topic in self._sampled:
                        stream.sample(data)
            except BadMessage:  # the loop counts it, with its cause
                pass
            if number % _BETWEEN_REPORTS == _BETWEEN_REPORTS - 1:
                step(count=_BETWEEN_REPORTS)
        recorded = np.frombuffer(times, np.int64)
        # In simulated time a recorder dates everything 0 until it hears of the clock.
        first = recorded[(recorded > 0).argmax()] if len(recorded) else 0
        np.maximum(recorded, first if first > 10**9 else 0, out=recorded)
        self.recorded = np.maximum.accumulate(recorded, out=recorded)

    def motion(self, stream: Stream) -> NDArray[np.float64]:
        """Return a stream's sampled states, shape (position, velocity, effort; samples; joints). NaN is absent."""
        table = np.full((3, len(stream.samples), len(self._joints)), math.nan)
        places, known = {name: column for column, name in enumerate(self._joints)}, None
        for row, data in enumerate(stream.samples.values()):
            if (layout := self._decode(data)) is not known:
                known, names = layout, layout.names or self._joints
                items = np.array([item for item, name in enumerate(names) if name in places], int)
                columns = np.array([places[names[item]] for item in items], int)
                filled = [(table[at], values) for at, values in enumerate(layout.arrays) if len(values) == len(names)]
            for quantity, values in filled:
                quantity[row][columns] = values[items]
        return np.where(np.abs(table) < LARGEST, table, math.nan)

    def _stream(self, topic: str, joints: frozenset[str] = frozenset(), fields: int = 0) -> Stream:
        if (key := (topic, joints, fields)) not in self._streams:
            self._streams[key] = Stream(*key)
        return self._streams[key]

    def _state(self, number: int, topic: str, data: bytes) -> None:
        state = self._decode(data)
        if (stream := state.routes.get(topic)) is None:
            names = state.names or self._joints
            filled = [len(values) == len(names) for values in state.arrays]
            held = frozenset(names).intersection(self._joints) if any(filled[:2]) else frozenset()
            stream = state.routes[topic] = self._stream(topic, held, sum(filled))
        positions, velocities, efforts = state.arrays
        stream.add(number, state.stamp, data, None if any(velocities) or any(efforts) else positions)
        if stream.joints:
            stream.sample(data)
