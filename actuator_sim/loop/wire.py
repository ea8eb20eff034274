"""Writes the few standard messages on the fast path straight as CDR bytes."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from actuator_sim.loop.topics import FIELDS

LAST_TIME = 2**31 * 1_000_000_000 - 1
"""The latest stamp [ns]. One whose nanoseconds pass a second can add up to more."""
_HEADER = b"\0\1\0\0"  # plain CDR, little-endian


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


def named_arrays(names: Sequence[str], sizes: Sequence[int]) -> tuple[bytes, list[int]]:
    """Return a message of a header, names and arrays of these many zeros, as a JointState is, and where those start."""
    buffer = bytearray(_HEADER + bytes(8))
    _append_text(buffer, "")
    _append(buffer, "I", len(names))
    for name in names:
        _append_text(buffer, name)
    starts = [_append_list(buffer, "d", [0.0] * size) for size in sizes]
    return bytes(buffer), starts


class JointStateWriter:
    """A sensor_msgs/JointState, serialised once. Fill the views of the chosen ``fields``, then call `message`."""

    def __init__(self, names: Sequence[str], fields: Sequence[str] = ("effort",)) -> None:
        sizes = [len(names) * (field in fields) for field in FIELDS]
        buffer, starts = named_arrays(names, sizes)
        self._buffer = memoryview(bytearray(4) + buffer)[4:]  # which aligns its numbers in memory
        self.position, self.velocity, self.effort = (
            np.frombuffer(self._buffer, "<f8", size, start) for size, start in zip(sizes, starts, strict=True)
        )

    def message(self, stamp: int) -> bytes:
        """Return the message with this stamp [ns]."""
        try:
            _STAMP.pack_into(self._buffer, 4, *divmod(stamp, 1_000_000_000))
        except struct.error:
            return self.message(LAST_TIME)
        return bytes(self._buffer)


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


def text_message(text: str) -> bytes:
    """Return a std_msgs/String."""
    _append_text(buffer := bytearray(_HEADER), text)
    return bytes(buffer)


def twist_message(linear: float, angular: float, stamp: int | None = None) -> bytes:
    """Return a geometry_msgs/Twist, forwards [m/s] and to the left [rad/s]; with a stamp [ns], a TwistStamped."""
    buffer = bytearray(_HEADER)
    if stamp is not None:
        buffer += _STAMP.pack(*divmod(min(stamp, LAST_TIME), 1_000_000_000))
        _append_text(buffer, "")
    _append(buffer, "d", linear, 0, 0, 0, 0, angular)
    return bytes(buffer)


def clock_message(time: int) -> bytes:
    """Return a rosgraph_msgs/Clock for a time [ns]."""
    return _HEADER + _STAMP.pack(*divmod(time, 1_000_000_000))


@dataclass(frozen=True)
class StatusEntry:
    """The fields of a diagnostic_msgs/DiagnosticStatus. A key may come several times among its ``values``."""

    level: int
    name: str
    message: str
    values: Sequence[tuple[str, str]]
    hardware_id: str = ""


def statuses_message(stamp: int, statuses: Sequence[StatusEntry]) -> bytes:
    """Return a diagnostic_msgs/DiagnosticArray with this stamp [ns]."""
    buffer = bytearray(_HEADER + _STAMP.pack(*divmod(min(stamp, LAST_TIME), 1_000_000_000)))
    _append_text(buffer, "")
    _append(buffer, "I", len(statuses))
    for status in statuses:
        _append(buffer, "B", status.level)
        for text in (status.name, status.message, status.hardware_id):
            _append_text(buffer, text)
        _append(buffer, "I", len(status.values))
        for text in chain.from_iterable(status.values):
            _append_text(buffer, text)
    return bytes(buffer)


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
