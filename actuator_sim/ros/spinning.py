"""Lets a process look for messages without sleeping, for as long as it has a core to itself."""

from __future__ import annotations

import os
import time

_LOST = 1_000_000  # ns without the core, which is more than a middleware's thread takes
_SHORTEST_REST, _LONGEST_REST = 10_000_000, 1_000_000_000  # ns


class Spinning:
    """On a busy core, a process that spins waits its turn for milliseconds, while one that wakes runs at once.

    So after losing its core it sleeps between messages for a while, and for twice as long if that happens again.
    """

    def __init__(self) -> None:
        self._resume = self._rest = 0

    def goes_on(self) -> bool:
        """Offer the core to the thread that brings messages. Return whether to look again, rather than sleep."""
        if (before := time.monotonic_ns()) < self._resume:
            return False
        os.sched_yield()
        if (after := time.monotonic_ns()) - before > _LOST:
            again = before - self._resume < _SHORTEST_REST
            self._rest = min(2 * self._rest, _LONGEST_REST) if again else _SHORTEST_REST
            self._resume = after + self._rest
        return True
