"""Reads and writes the few standard messages on the fast path, straight from and to their CDR bytes."""

from __future__ import annotations

import struct
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

MAX_MESSAGE = 1 << 20
"""Bytes; a longer message is refused unread."""
MAX_NAMES = 8192
FIELDS = ("position", "velocity", "effort")
"""A JointState's arrays, in order."""
_MAX_DIMENSIONS = 32  # of an array's layout
_LAST_TIME = 2**31 * 1_000_000_000 - 1  # ns; a stamp whose nanoseconds pass a second can add up to more

_HEADER = b"\0\1\0\0"  # plain CDR, little-endian
_ORDERS = {b"\0\0": ">", b"\0\1": "<"}


class BadMessage(ValueError):
    """A message that cannot be used. Its text is the cause, which diagnostics count."""


class _Cursor:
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


def _aligned(message: bytes | bytearray) -> memoryview:
    """Return a copy whose float64s, which CDR aligns after a four-byte header, are aligned in memory for NumPy."""
    return memoryview(bytearray(4) + message)[4:]


class JointStateLayout:
    """Where the numbers lie in a sensor_msgs/JointState. It serves all messages of the same names and lengths.

    `load` copies such a message under the views in ``arrays``: position, velocity and effort.
    """

    def __init__(self, data: bytes) -> None:
        cursor = _Cursor(data)
        cursor.skip(8)
        cursor.skip(cursor.count())  # of frame_id only the length matters
        count = cursor.count()
        if count > MAX_NAMES:
            raise BadMessage(f"more than {MAX_NAMES} names")
        self.names = [cursor.text() for _ in range(count)]
        start, end = cursor.shape[-1]
        self._last_name = data[start:end], start
        fields, counts = [], []
        for _ in range(3):
            fields.append(cursor.reals())
            counts.append(cursor.shape[-1])
        self._buffer = _aligned(data)
        self.arrays: list[NDArray[np.float64]] = [
            np.frombuffer(self._buffer, f"{cursor.order}f8", count, start) for start, count in fields
        ]
        self._size, self._stamp = len(data), struct.Struct(f"{cursor.order}4xiI").unpack_from
        self._start, self._names = data[:2], data[12 : counts[0][1]]
        self._second, self._third = ((data[start:end], start) for start, end in counts[1:])
        shape = np.zeros(len(data), np.uint8)
        for start, end in cursor.shape:
            shape[start:end] = 0xFF
        span = slice(12, counts[0][1])
        self._masked = bytearray(len(self._names))
        self._masking = np.frombuffer(self._buffer, np.uint8)[span], shape[span], np.frombuffer(self._masked, np.uint8)
        self._pattern = np.bitwise_and(*self._masking).tobytes()
        top = 7 if cursor.order == "<" else 0
        self._exponents = [slice(start + top, start + 8 * count, 8) for start, count in fields]

    def rows(self, count: int) -> NDArray[np.float64]:
        """Return the first ``count`` of ``arrays``, which must be filled and of one length, as a single view."""
        first = self.arrays[0]
        return as_strided(first, (count, len(first)), (first.nbytes + 8, 8))  # each has its length before it, padded

    def load(self, data: bytes) -> int | None:
        """Take in a message of this layout and return its stamp [ns]. Return ``None`` for any other message."""
        if len(data) != self._size:
            return None
        starts = data.startswith
        if not (starts(self._start) and starts(*self._last_name) and starts(*self._second) and starts(*self._third)):
            return None
        self._buffer[:] = data
        if not starts(self._names, 12):  # padding bytes can hold anything, so a difference needs a closer look
            np.bitwise_and(*self._masking)
            if self._masked != self._pattern:
                return None
        seconds, nanoseconds = self._stamp(data)
        return seconds * 1_000_000_000 + nanoseconds  # type: ignore[no-any-return]

    def is_ordinary(self, data: bytes) -> bool:
        """Return whether every position and velocity is finite and under `LARGEST`, by their top bytes alone."""
        return not (data[self._exponents[0]] + data[self._exponents[1]]).translate(None, _ORDINARY)


LARGEST = 2.0**33
"""A state of this size or more counts as not finite."""
_ORDINARY = bytes(top for top in range(256) if top & 0x7F <= 0x41)


def read_array(data: bytes) -> NDArray[np.float64]:
    """Return the ``data`` of a std_msgs/Float64MultiArray."""
    cursor = _Cursor(data)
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
    cursor = _Cursor(data)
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


def read_clock(data: bytes) -> int:
    """Return the time [ns] of a rosgraph_msgs/Clock, kept between 0 and the last that a stamp can hold."""
    seconds, nanoseconds = _read_fields(data, "iI")
    return min(max(int(seconds * 1_000_000_000 + nanoseconds), 0), _LAST_TIME)


def _append(buffer: bytearray, form: str, *values: float) -> int:
    """Append aligned values of one type, and return their offset."""
    buffer += bytes((4 - len(buffer)) % struct.calcsize(form) if values else 0)
    start = len(buffer)
    buffer += struct.pack(f"<{len(values)}{form}", *values)
    return start


def _append_text(buffer: bytearray, text: str) -> None:
    encoded = text.encode() + b"\0"
    _append(buffer, "I", len(encoded))
    buffer += encoded


def _append_list(buffer: bytearray, form: str, values: Sequence[float]) -> int:
    _append(buffer, "I", len(values))
    return _append(buffer, form, *values)


_STAMP = struct.Struct("<iI")


class JointStateWriter:
    """A sensor_msgs/JointState, serialised once. Fill the views of the chosen ``fields``, then call `message`."""

    def __init__(self, names: Sequence[str], fields: Sequence[str] = ("effort",)) -> None:
        buffer = bytearray(_HEADER + bytes(8))
        _append_text(buffer, "")
        _append(buffer, "I", len(names))
        for name in names:
            _append_text(buffer, name)
        sizes = [len(names) * (field in fields) for field in FIELDS]
        starts = [_append_list(buffer, "d", [0.0] * size) for size in sizes]
        self._buffer = _aligned(buffer)
        self.position, self.velocity, self.effort = (
            np.frombuffer(self._buffer, "<f8", size, start) for size, start in zip(sizes, starts, strict=True)
        )

    def message(self, stamp: int) -> bytes:
        """Return the message with this stamp [ns]."""
        try:
            _STAMP.pack_into(self._buffer, 4, *divmod(stamp, 1_000_000_000))
        except struct.error:
            return self.message(_LAST_TIME)
        return bytes(self._buffer)


def only_joints(data: bytes, names: Collection[str]) -> bytes | None:
    """Return a sound JointState cut down to these joints, or ``None`` if none is left or its arrays are uneven."""
    if not names:
        return None
    layout = JointStateLayout(data)
    items = [item for item, name in enumerate(layout.names) if name in names]
    filled = {field: array for field, array in zip(FIELDS, layout.arrays, strict=True) if len(array)}
    if not items or any(len(array) != len(layout.names) for array in filled.values()):
        return None
    writer = JointStateWriter([layout.names[item] for item in items], list(filled))
    for field, array in filled.items():
        getattr(writer, field)[:] = array[items]
    return writer.message(layout.load(data) or 0)


class ArrayWriter:
    """A std_msgs/Float64MultiArray of a fixed length and no layout."""

    def __init__(self, size: int) -> None:
        self._buffer = bytearray(_HEADER + bytes(8))
        start = _append_list(self._buffer, "d", [0.0] * size)
        self._data = np.frombuffer(self._buffer, "<f8", size, start)

    def message(self, values: NDArray[np.floating]) -> bytes:
        """Return the message that holds ``values``."""
        self._data[:] = values
        return bytes(self._buffer)


def float_message(value: float) -> bytes:
    """Return a std_msgs/Float64."""
    return _HEADER + struct.pack("<d", value)


def bool_message(value: bool) -> bytes:
    """Return a std_msgs/Bool."""
    return _HEADER + struct.pack("<?3x", value)


def clock_message(time: int) -> bytes:
    """Return a rosgraph_msgs/Clock for a time [ns]."""
    return _HEADER + _STAMP.pack(*divmod(time, 1_000_000_000))


@dataclass(slots=True)
class BatteryReading:
    """The fields of a sensor_msgs/BatteryState, by its rules: NaN for what is not modelled."""

    voltage: float
    temperature: float
    current: float
    """[A], negative when discharging."""
    capacity: float
    percentage: float
    status: int
    health: int
    present: bool
    cells: int
    """Cells in series; 0 for a battery that has none."""


class BatteryStateWriter:
    """Serialises sensor_msgs/BatteryState, with the battery's name as its ``location``."""

    _FIXED = struct.Struct("<4siIIx3x7f3B?")

    def __init__(self, name: str) -> None:
        self._tail = bytearray(4)
        _append_text(self._tail, name)
        _append_text(self._tail, "")
        del self._tail[:4]

    def message(self, stamp: int, reading: BatteryReading) -> bytes:
        """Return the message with this stamp [ns]."""
        r, cells = reading, reading.cells
        numbers = (r.voltage, r.temperature, r.current, r.percentage * r.capacity, r.capacity, r.capacity, r.percentage)
        head = self._FIXED.pack(_HEADER, *divmod(stamp, 1_000_000_000), 1, *numbers, r.status, r.health, 0, r.present)
        count = struct.pack("<I", cells)
        voltages, temperatures = struct.pack("<f", r.voltage / (cells or 1)), struct.pack("<f", r.temperature)
        return b"".join((head, count, voltages * cells, count, temperatures * cells, self._tail))
