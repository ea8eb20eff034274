"""Unitree's checksum: CRC-32/MPEG-2 over the 32-bit words of a message as a C struct, all but the last."""

from __future__ import annotations

import struct
import zlib

import numpy as np

from actuator_sim.loop.messages.definitions import NUMBERS, Definitions, FittedMessage
from actuator_sim.loop.messages.layout import Layout

_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_INVERTED = bytes(byte ^ 0xFF for byte in _MIRRORED)
_ZERO = 0  # the place of a byte that is 0 in every message: the first of its header


def _alignment(kind: str, definitions: Definitions) -> int:
    if kind in NUMBERS:
        return int(NUMBERS[kind][1])
    return max(_alignment(member.type, definitions) for member in definitions[kind])


def _struct_bytes(fitted: FittedMessage, order: str) -> tuple[list[int], int]:
    """Return where on the wire each byte of the little-endian struct is, up to its last number, and where that is.

    C pads before and after a nested struct, and CDR only before a number. Padding counts as zero.
    """
    places: list[int] = []
    end = 4

    def add(kind: str) -> None:
        nonlocal end
        size = _alignment(kind, fitted.definitions)
        places.extend([_ZERO] * (-len(places) % size))
        if kind in NUMBERS:
            end += (4 - end) % size + size
            places.extend(range(end - size, end)[:: 1 if order == "<" else -1])
            return
        for member in fitted.definitions[kind]:
            for _ in range(member.count or 1):
                add(member.type)
        places.extend([_ZERO] * (-len(places) % size * (kind != fitted.mapped.type)))

    add(fitted.mapped.type)
    return places[:-4], end - 4


class Checksum:
    """That of the message in a ``layout``, whose type has a fixed size and ends with it."""

    def __init__(self, fitted: FittedMessage, layout: Layout) -> None:
        places, start = _struct_bytes(fitted, layout.order)
        self._places = np.array(places, np.intp).reshape(-1, 4)[:, ::-1].ravel()  # each word from its top
        self._take, self._field = layout.message.take, layout.buffer[start : start + 4]
        # zlib takes each byte from its lowest bit, and gives the sum mirrored and inverted.
        self._pack = struct.Struct(">I" if layout.order == "<" else "<I").pack

    def is_right(self) -> bool:
        """Return whether the message bears its own checksum."""
        return self._field == self._bytes()

    def renew(self) -> None:
        """Give it that."""
        self._field[:] = self._bytes()

    def _bytes(self) -> bytes:
        return self._pack(zlib.crc32(self._take(self._places).tobytes().translate(_MIRRORED))).translate(_INVERTED)
