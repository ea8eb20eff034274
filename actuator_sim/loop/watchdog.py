"""Tracks which of many things have been heard from lately, at the cost of one dictionary entry a message."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

NEVER = 1 << 62
"""A deadline [ns] that does not come."""


def to_mask(selected: ArrayLike) -> int:
    """Return an array of bools as the bits of an int."""
    return int.from_bytes(np.packbits(np.asarray(selected, bool).ravel(), bitorder="little").tobytes(), "little")


def from_mask(mask: int, size: int) -> NDArray[np.bool_]:
    """Return the bits of an int as an array of bools."""
    packed = np.frombuffer(mask.to_bytes((size + 7) // 8, "little"), np.uint8)
    return np.unpackbits(packed, count=size, bitorder="little").astype(bool)


def by_target(mask: int, joints: int) -> NDArray[np.bool_]:
    """Return bits for all joints' positions, then velocities, then efforts, as bools of the shape (3, joints)."""
    return from_mask(mask, 3 * joints).reshape(3, joints)


class Watchdog:
    """Sets of things are the bits of an int, and times are in ns. A ``timeout`` [s] of 0 never lapses.

    ``silent`` holds the things that have lapsed or were never heard; ``unheard`` only the latter.
    Call `update` once the time reaches ``deadline``.
    """

    def __init__(self, size: int, timeout: float) -> None:
        self._size, self._timeout = size, min(round(timeout * 1e9), NEVER >> 1) or NEVER >> 1
        self._last = np.zeros(size, np.int64)
        self._recent: dict[int, int] = {}
        self.everything = self.silent = self.unheard = (1 << size) - 1
        self.deadline = NEVER

    def note(self, mask: int, now: int) -> bool:
        """Record that these things were heard. Return whether one of them was silent, so that `update` is due."""
        self._recent[mask] = now
        return bool(mask & self.silent) or len(self._recent) > 256

    def update(self, now: int) -> None:
        """Work out ``silent``, ``unheard`` and ``deadline`` anew."""
        if len(self._recent) == 1 and not self.silent and self.everything in self._recent:
            heard = self._recent[self.everything]
            if now < heard + self._timeout:  # the usual case: one source, still talking
                self.deadline = heard + self._timeout
                return
        self._fold()
        fresh = (now - self._last < self._timeout) & ~from_mask(self.unheard, self._size)
        self.silent = self.everything & ~to_mask(fresh)
        self.deadline = int(self._last[fresh].min()) + self._timeout if fresh.any() else NEVER

    def rebase(self, now: int) -> None:
        """Start the timeouts of what is fresh again from ``now``, because the clock has jumped."""
        self._fold()
        self._last[:] = np.where(from_mask(self.silent, self._size), now - self._timeout, now)
        self.deadline = now

    def _fold(self) -> None:
        for mask, time in sorted(self._recent.items(), key=lambda entry: entry[1]):
            self._last[from_mask(mask, self._size)] = time
            self.unheard &= ~mask
        self._recent.clear()
