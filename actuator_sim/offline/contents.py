"""A first reading of a recording: who sent each message and when, and samples of what the messages hold."""

from __future__ import annotations

import math
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress, groupby, islice
from operator import eq

import numpy as np
from numpy.typing import NDArray

from actuator_sim.loop.decoders import JointStateDecoder, JointStateLayout, read_clock
from actuator_sim.loop.routes import LARGEST, BadMessage
from actuator_sim.offline.bag_reader import Bag
from actuator_sim.offline.layout_groups import joint_state_groups
from actuator_sim.offline.stamps import Flags, Times

WINDOW = 2048
"""States in a row that are kept as a sample."""
_WINDOWS = 16  # of each publisher, spread over the recording
_SAMPLED_BYTES = 1 << 24  # likewise
AWAY = 0.1
"""[rad or m], which no joint moves by between two messages with nothing else to show for it."""
_REPEATED, _ZEROS, _STILL, _LEAPS = 1, 2, 4, 8  # marks of a message
_PIECE = 2048  # messages that are read at once
_NO_STAMP = -1  # of a message that is too short for one

Marks = NDArray[np.uint8]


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

    def add(self, numbers: Times, stamps: Times, messages: Sequence[bytes], rest: Marks) -> None:
        """Count the recording's messages of these numbers. ``rest`` has the marks of states from `_rest_marks`."""
        before = [self._last, *messages[:-1]]
        marks = np.fromiter(map(eq, messages, before), np.uint8, len(messages)) * np.uint8(_REPEATED)
        marks |= rest
        still = marks & _STILL > 0
        was_still = np.append(not self._marks or self._marks[-1] & _STILL > 0, still[:-1])
        for at in np.flatnonzero(still & ~was_still).tolist():
            if _is_away(before[at], pose := JointStateLayout(messages[at]).arrays[0]):
                marks[at] |= _LEAPS * bool(marks[at] & _ZEROS or pose.tobytes() == self._pose or not self._pose)
                self._pose = pose.tobytes()
        self._numbers.frombytes(numbers.tobytes())
        self._stamps.frombytes(stamps.tobytes())
        self._marks += marks.tobytes()
        self._last = messages[-1]

    def sample(self, messages: Sequence[bytes]) -> None:
        """Keep those of the latest messages that fall in a window."""
        end = len(self._marks) - len(messages)
        for size, run in groupby(messages, len):
            some = list(run)
            counts, known = range(end, end := end + len(some)), len(self.samples)
            self.samples.update(self._in_windows(zip(counts, some, strict=True)))
            most = max(2 * WINDOW, min(_WINDOWS * WINDOW, _SAMPLED_BYTES // max(size, 1)))
            while len(self.samples) > max(most, known):
                self.stride, known = 2 * self.stride, 0
                self.samples = self._in_windows(self.samples.items())

    def _in_windows(self, messages: Iterable[tuple[int, bytes]]) -> dict[int, bytes]:
        period = WINDOW * self.stride
        return {count: data for count, data in messages if count % period < WINDOW}

    def motion(self, joints: Sequence[str]) -> NDArray[np.float64]:
        """Return its sampled states, shape (position, velocity, effort; samples; joints). NaN is absent."""
        table = np.full((3, len(self.samples), len(joints)), math.nan)
        decoder, samples = JointStateDecoder(), list(self.samples.values())
        places = {name: column for column, name in enumerate(joints)}
        for begin in range(0, len(samples), _PIECE):
            for layout, rows, _, arrays in joint_state_groups(decoder, samples[begin : begin + _PIECE]):
                names = layout.names or joints
                items = np.array([item for item, name in enumerate(names) if name in places], int)
                columns = np.array([places[names[item]] for item in items], int)
                for quantity, values in zip(table, arrays, strict=True):
                    if values.shape[1] == len(names):
                        quantity[begin + rows[:, None], columns] = values[:, items]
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


def _rest_marks(arrays: Sequence[NDArray[np.float64]], fields: int) -> Marks:
    """Return which states hold only zeros, and which show joints at rest. They fill that many ``fields``."""
    placed, moving, pushing = ((values != 0).any(axis=1) for values in arrays)
    return np.where(moving | pushing, 0, np.where(placed, _STILL * (fields > 1), _ZEROS | _STILL)).astype(np.uint8)


def _header_stamp(data: bytes) -> int:
    try:
        return read_clock(data)  # a header begins like a Clock
    except BadMessage:
        return _NO_STAMP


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
    streams: dict[tuple[str, frozenset[str], int], Stream] = {}
    times, decoder, source = array("q"), JointStateDecoder(), iter(messages)

    def sort_states(some: Sequence[bytes]) -> tuple[dict[tuple[frozenset[str], int], Flags], Times, Marks]:
        kinds: dict[tuple[frozenset[str], int], Flags] = defaultdict(lambda: np.zeros(len(some), bool))
        stamps, rest = np.zeros(len(some), np.int64), np.zeros(len(some), np.uint8)
        for layout, rows, own_stamps, arrays in joint_state_groups(decoder, some):
            names = layout.names or joints
            filled = [len(values) == len(names) for values in layout.arrays]
            held = frozenset(names).intersection(joints) if any(filled[:2]) else frozenset()
            kinds[held, sum(filled)][rows], stamps[rows] = True, own_stamps
            rest[rows] = 0 if one_publisher else _rest_marks(arrays, sum(filled))
        return kinds, stamps, rest

    def take(topic: str, numbers: Times, some: Sequence[bytes]) -> None:
        """Messages that cannot be read are left out. The loop counts them, with their cause."""
        if topic in states:
            kinds, stamps, rest = sort_states(some)
        else:
            stamps, rest = np.zeros(len(some), np.int64), np.zeros(len(some), np.uint8)
            if topic in stamped:
                stamps[:] = list(map(_header_stamp, some))
            kinds = {(frozenset(), 0): stamps != _NO_STAMP}
        for kind, own in kinds.items():
            if kept := list(compress(some, own.tolist())):
                stream = streams.setdefault((topic, *kind), Stream(topic, *kind))
                stream.add(numbers[own], stamps[own], kept, rest[own])
                if stream.joints or topic in sampled:
                    stream.sample(kept)

    while piece := list(islice(source, _PIECE)):
        places = defaultdict(list)
        for place, message in enumerate(piece):
            places[message[0]].append(place)
        for topic, own in places.items():
            take(topic, len(times) + np.array(own, np.int64), [piece[place][2] for place in own])
        times.extend([time for _, time, _ in piece])
    recorded = np.frombuffer(times, np.int64)
    # In simulated time a recorder dates everything 0 until it hears of the clock.
    first = recorded[(recorded > 0).argmax()] if len(recorded) else 0
    np.maximum(recorded, first if first > 10**9 else 0, out=recorded)
    in_turn = sorted(streams.values(), key=lambda stream: stream.numbers[0])
    return in_turn, np.maximum.accumulate(recorded, out=recorded)
