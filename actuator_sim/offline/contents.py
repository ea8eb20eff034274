"""A first reading of a recording: who sent each message and when, and samples of what the messages hold."""

from __future__ import annotations

import math
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from actuator_sim.loop.decoders import JointStateDecoder, JointStateLayout, read_clock
from actuator_sim.loop.routes import LARGEST, BadMessage
from actuator_sim.offline.bag_reader import Bag
from actuator_sim.offline.stamps import Flags, Times

WINDOW = 2048
"""States in a row that are kept as a sample."""
_WINDOWS = 16  # of each publisher, spread over the recording
_SAMPLED_BYTES = 1 << 24  # likewise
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

    def motion(self, joints: Sequence[str]) -> NDArray[np.float64]:
        """Return its sampled states, shape (position, velocity, effort; samples; joints). NaN is absent."""
        table = np.full((3, len(self.samples), len(joints)), math.nan)
        decode = JointStateDecoder().decode
        places, known = {name: column for column, name in enumerate(joints)}, None
        for row, data in enumerate(self.samples.values()):
            if (layout := decode(data)) is not known:
                known, names = layout, layout.names or joints
                items = np.array([item for item, name in enumerate(names) if name in places], int)
                columns = np.array([places[names[item]] for item in items], int)
                filled = [(table[at], values) for at, values in enumerate(layout.arrays) if len(values) == len(names)]
            for quantity, values in filled:
                quantity[row][columns] = values[items]
        return np.where(np.abs(table) < LARGEST, table, math.nan)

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


def read_streams(
    messages: Iterable[tuple[str, int, bytes]],
    joints: Sequence[str],
    states: Collection[str],
    sampled: Collection[str],
    stamped: Collection[str],
    one_publisher: bool = False,
) -> tuple[list[Stream], Times]:
    """Sort the messages from `arrivals` into streams. Also return each one's time of recording [ns], which never falls.

    The topics of ``states`` and those that are ``sampled`` keep samples. Those that are ``stamped`` start with a stamp.
    Where there is surely only ``one_publisher``, no state is marked as another's.
    """
    streams: dict[object, Stream] = {}
    times, decode = array("q"), JointStateDecoder().decode

    def stream_of(topic: str, held: frozenset[str] = frozenset(), fields: int = 0) -> Stream:
        if (key := (topic, held, fields)) not in streams:
            streams[key] = Stream(*key)
        return streams[key]

    for number, (topic, time, data) in enumerate(messages):
        times.append(time)
        try:
            if topic in states:
                state = decode(data)
                if (stream := state.routes.get(topic)) is None:
                    names = state.names or joints
                    filled = [len(values) == len(names) for values in state.arrays]
                    held = frozenset(names).intersection(joints) if any(filled[:2]) else frozenset()
                    stream = state.routes[topic] = stream_of(topic, held, sum(filled))
                positions, velocities, efforts = state.arrays
                stream.add(
                    number, state.stamp, data, None if one_publisher or any(velocities) or any(efforts) else positions
                )
            else:
                stamp = read_clock(data) if topic in stamped else 0  # a header begins like a Clock
                (stream := stream_of(topic)).add(number, stamp, data)
        except BadMessage:  # the loop counts it, with its cause
            continue
        if stream.joints or topic in sampled:
            stream.sample(data)
    recorded = np.frombuffer(times, np.int64)
    # In simulated time a recorder dates everything 0 until it hears of the clock.
    first = recorded[(recorded > 0).argmax()] if len(recorded) else 0
    np.maximum(recorded, first if first > 10**9 else 0, out=recorded)
    return list(streams.values()), np.maximum.accumulate(recorded, out=recorded)
