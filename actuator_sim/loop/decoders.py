"""Decodes the few standard messages on the fast path, straight from their CDR bytes."""

from __future__ import annotations

import struct
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from actuator_sim.loop.routes import Array, BadMessage, JointArrays, Match, Plan
from actuator_sim.loop.topics import ARRAY, BOOL, FIELDS, FLOAT, JOINT_STATE, Topic
from actuator_sim.loop.wire import LAST_TIME, JointStateWriter

MAX_MESSAGE = 1 << 20
"""Bytes; a longer message is refused unread."""
MAX_NAMES = 8192
_MAX_DIMENSIONS = 32  # of an array's layout
_LAYOUTS = 256  # that a decoder remembers
_SHARE = 8192  # a layout counts once more for each this many bytes, which bounds their memory
_PLURALS = {"position": "positions", "velocity": "velocities", "effort": "efforts"}
_ORDERS = {b"\0\0": ">", b"\0\1": "<"}
_NO_LAYOUT = b"\0\1" + bytes(10)  # how the usual array starts: little-endian, no dimensions and no offset
ORDINARY = bytes(top for top in range(256) if top & 0x7F <= 0x41)  # the top bytes of the numbers under `LARGEST`


class Cursor:
    """Walks a message, noting the spans that give it its shape."""

    def __init__(self, data: bytes) -> None:
        if len(data) > MAX_MESSAGE:
            raise BadMessage(f"larger than {MAX_MESSAGE >> 20} MiB")
        if data[:2] not in _ORDERS:
            raise BadMessage("not plain CDR")
        self.data, self.order, self.at = data, _ORDERS[data[:2]], 4
        self.shape = [(0, 2)]

    def skip(self, size: int, alignment: int = 1) -> int:
        start = self.at + (4 - self.at) % alignment  # alignment counts from the end of the four-byte header
        self.at = start + size
        if self.at > len(self.data):
            raise BadMessage("truncated")
        return start

    def count(self) -> int:
        start = self.skip(4, 4)
        self.shape.append((start, self.at))
        return int(struct.unpack_from(f"{self.order}I", self.data, start)[0])

    def text(self) -> str:
        start = self.skip(self.count())
        self.shape.append((start, self.at))
        return self.data[start : self.at].partition(b"\0")[0].decode(errors="replace")

    def reals(self) -> tuple[int, int]:
        count = self.count()
        return self.skip(8 * count, 8 if count else 1), count


class JointStateLayout(JointArrays):
    """A sensor_msgs/JointState whose arrays are views of a copy of its bytes. `load` copies another under them."""

    def __init__(self, data: bytes) -> None:
        cursor = Cursor(data)
        cursor.skip(8)
        cursor.skip(cursor.count())  # of frame_id only the length matters
        count = cursor.count()
        if count > MAX_NAMES:
            raise BadMessage(f"more than {MAX_NAMES} names")
        names = [cursor.text() for _ in range(count)]
        start, end = cursor.shape[-1]
        self._last_name = data[start:end], start
        spans = [cursor.reals() for _ in FIELDS]
        counts = cursor.shape[-3:]
        self._bytes = bytearray(4) + data  # CDR aligns after a four-byte header, and NumPy wants aligned memory
        self._buffer = memoryview(self._bytes)[4:]
        arrays = (np.frombuffer(self._buffer, f"{cursor.order}f8", count, start) for start, count in spans)
        super().__init__(names, dict(zip(FIELDS, arrays, strict=True)))
        self._stamp = struct.Struct(f"{cursor.order}4xiI").unpack_from
        self._start, self._names = data[:2], data[12 : counts[0][1]]
        self._second, self._third = ((data[start:end], start) for start, end in counts[1:])
        shape = np.zeros(len(data), np.uint8)
        for start, end in cursor.shape:
            shape[start:end] = 0xFF
        self._order, self._spans, self._shape = cursor.order, spans, shape
        span = slice(12, counts[0][1])
        self._masked = bytearray(len(self._names))
        self._masking = np.frombuffer(self._buffer, np.uint8)[span], shape[span], np.frombuffer(self._masked, np.uint8)
        self._pattern = np.bitwise_and(*self._masking).tobytes()
        top = 7 if cursor.order == "<" else 0
        self._tops = [slice(4 + start + top, 4 + start + 8 * count, 8) for start, count in spans]
        self.load(data)

    @property
    def shape(self) -> NDArray[np.intp]:
        """The bytes that set the layout."""
        return np.flatnonzero(self._shape)

    def load(self, data: bytes) -> bool:
        """Take in a message of the same size if it has the same names and lengths, and return whether it has."""
        starts = data.startswith
        if not (starts(self._start) and starts(*self._last_name) and starts(*self._second) and starts(*self._third)):
            return False
        self._buffer[:] = data
        if not starts(self._names, 12):  # padding bytes can hold anything, so a difference needs a closer look
            np.bitwise_and(*self._masking)
            if self._masked != self._pattern:
                return False
        seconds, nanoseconds = self._stamp(data)
        self.stamp = seconds * 1_000_000_000 + nanoseconds
        return True

    def read_rows(self, rows: NDArray[np.uint8]) -> tuple[NDArray[np.int64], list[Array]]:
        """Return the stamps [ns] and the three arrays of messages that have this layout, with a row for each."""
        seconds, nanoseconds = rows[:, 4:12].copy().view(f"{self._order}u4").T
        arrays = [rows[:, start : start + 8 * count].copy().view(f"{self._order}f8") for start, count in self._spans]
        return seconds.astype(np.int32).astype(np.int64) * 1_000_000_000 + nanoseconds, arrays

    def copiers(self, match: Match, table: Array) -> list[Plan]:
        """Return one plan for all rows: the arrays lie at even distances, each after its length and some padding."""
        first = self.arrays[0]
        return [match.copier(as_strided(first, (len(table), len(first)), (first.nbytes + 8, 8)), table)]

    def is_ordinary(self) -> bool:
        """Tell by the numbers' top bytes alone, which is several times faster."""
        return not (self._bytes[self._tops[0]] + self._bytes[self._tops[1]]).translate(None, ORDINARY)


class JointStateDecoder:
    """Decodes sensor_msgs/JointState, and remembers each layout of names and lengths."""

    def __init__(self) -> None:
        self._layouts: dict[int, list[JointStateLayout]] = {}
        self._count = 0

    def decode(self, data: bytes) -> JointArrays:
        """Return a message's arrays, which a later call may overwrite. Raises `BadMessage`."""
        known: Sequence[JointStateLayout] = self._layouts.get(len(data), ())
        for layout in known:
            if layout.load(data):
                if layout is not known[0]:  # a lone publisher is then found first, and those that take turns second
                    place = known.index(layout)
                    self._layouts[len(data)] = [*known[place:], *known[:place]]
                return layout
        layout = JointStateLayout(data)
        if self._count >= _LAYOUTS:
            self._layouts, self._count = {}, 0
        self._layouts.setdefault(len(data), []).append(layout)
        self._count += 1 + len(data) // _SHARE
        return layout


class ArrayDecoder:
    """Decodes a std_msgs/Float64MultiArray that has, for each of ``quantities`` in turn, a value for each name."""

    def __init__(self, names: Sequence[str], quantities: Sequence[str]) -> None:
        rows = np.zeros((len(quantities), len(names)))
        self._values, self._arrays = rows.ravel(), JointArrays(names, dict(zip(quantities, rows, strict=True)))
        self._problem = f"not {len(names)} values, one for each of 'joints'"
        if len(rows) > 1:
            first, *others = (_PLURALS.get(quantity, quantity) for quantity in quantities)
            self._problem = f"not {len(rows)} × {len(names)} values: all {first}, then {', '.join(others)}"

    def decode(self, data: bytes) -> JointArrays:
        """Return a message's arrays, which the next call overwrites. Raises `BadMessage`."""
        if len(values := read_array(data)) != len(self._values):
            raise BadMessage(self._problem)
        self._values[...] = values
        return self._arrays


def decoder_for(topic: Topic, joints: Sequence[str]) -> Callable[[bytes], Any]:
    """Return what decodes a topic's messages. An array is in the order of ``joints``."""
    if topic.type == JOINT_STATE:
        return JointStateDecoder().decode
    if topic.type == ARRAY:
        return ArrayDecoder(joints, topic.carries).decode
    return {FLOAT: read_float, BOOL: read_bool}[topic.type]


def read_array(data: bytes) -> Array:
    """Return the ``data`` of a std_msgs/Float64MultiArray."""
    count = (len(data) - 20) // 8
    if count > 0 and len(data) <= MAX_MESSAGE and data.startswith(_NO_LAYOUT + count.to_bytes(4, "little")):
        return np.frombuffer(data, "<f8", count, 20)
    cursor = Cursor(data)
    if (dimensions := cursor.count()) > _MAX_DIMENSIONS:
        raise BadMessage(f"more than {_MAX_DIMENSIONS} dimensions")
    for _ in range(dimensions):
        cursor.text()
        cursor.skip(8, 4)
    cursor.skip(4, 4)
    start, count = cursor.reals()
    return np.frombuffer(data, f"{cursor.order}f8", count, start)


def setpoint_message(data: bytes) -> bytes:
    """Return the setpoint in a control_msgs/JointTrajectoryControllerState, of any release, as a JointState."""
    cursor = Cursor(data)
    cursor.skip(8)
    cursor.text()
    for _ in range(cursor.count()):
        cursor.skip(cursor.count())
    message = bytearray(data[: cursor.at])
    # It is the first point, except on Humble's older `~/state`, which leaves that empty and fills in the fifth.
    for number in range(5):
        position, velocity, _acceleration, effort = (cursor.reals() for _ in range(4))
        cursor.skip(8, 4)
        if number in (0, 4) and (position[1] or velocity[1] or effort[1]):
            break
    for start, count in (position, velocity, effort):
        message += bytes(-len(message) % 4) + struct.pack(f"{cursor.order}I", count)
        message += bytes((4 - len(message)) % 8 if count else 0) + data[start : start + 8 * count]
    return bytes(message)


def _read_fields(data: bytes, form: str) -> tuple[float, ...]:
    try:
        return struct.unpack_from(_ORDERS[data[:2]] + form, data, 4)
    except (KeyError, struct.error):
        raise BadMessage("truncated, or not plain CDR") from None


def read_float(data: bytes) -> float:
    """Return the value of a std_msgs/Float64."""
    return _read_fields(data, "d")[0]


def read_bool(data: bytes) -> bool:
    """Return the value of a std_msgs/Bool."""
    if (value := _read_fields(data, "B")[0]) > 1:
        raise BadMessage("neither true nor false")
    return bool(value)


def read_text(data: bytes) -> str:
    """Return the value of a std_msgs/String."""
    return Cursor(data).text()


def read_clock(data: bytes) -> int:
    """Return the time [ns] of a rosgraph_msgs/Clock, kept between 0 and the last that a stamp can hold."""
    seconds, nanoseconds = _read_fields(data, "iI")
    return min(max(int(seconds * 1_000_000_000 + nanoseconds), 0), LAST_TIME)


def only_joints(data: bytes, names: Collection[str]) -> bytes | None:
    """Return a sound JointState cut down to these joints, or ``None`` if none is left or its arrays are uneven."""
    if not names:
        return None
    layout = JointStateLayout(data)
    items = [item for item, name in enumerate(layout.names) if name in names]
    filled = {field: array for field, array in layout.values.items() if len(array)}
    if not items or any(len(array) != len(layout.names) for array in filled.values()):
        return None
    writer = JointStateWriter([layout.names[item] for item in items], list(filled))
    for field, array in filled.items():
        getattr(writer, field)[:] = array[items]
    return writer.message(layout.stamp)
