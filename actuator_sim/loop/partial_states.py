"""Decides when the states of several publishers, each with some of the joints, add up to a tick."""

from __future__ import annotations

from actuator_sim.loop.timeline import SKEW
from actuator_sim.loop.watchdog import Watchdog


class PartialStates:
    """``stamp`` [ns] is the newest state's, and ``time`` the same on the clock that all publishers are shifted to.

    ``new`` holds the joints that have had a state since the last tick, as bits.
    """

    def __init__(self, heard: Watchdog) -> None:
        self._heard = heard
        self._clocks: dict[int, tuple[int, int]] = {}  # the last stamp and the shift, for each set of joints
        self.stamp = self.time = self.new = 0

    def add(self, mask: int, stamp: int, time: int, jumped: bool) -> bool:
        """Count a state of these joints, before ``heard`` learns of it. Return whether a tick is due.

        ``time`` is its stamp as its own `PublisherClock` gives it.
        """
        lapsed, time = self._heard.silent & ~self._heard.unheard, self._shifted(mask, time, jumped)
        # Answering a publisher that is back, or late for its tick, puts the next tick at the end of a round again.
        straggler = mask & lapsed or (stamp and stamp == self.stamp and time <= self.time and not self.new)
        if jumped or not self.new or time >= self.time:
            self.stamp, self.time = stamp, time
        again, self.new = self.new & mask, self.new | mask
        if straggler or self.new | lapsed == self._heard.everything:
            self.new = 0
            return True
        if again:
            self.new = mask  # they stay new, so that they keep their full rate while others are late
        return bool(again)

    def _shifted(self, mask: int, stamp: int, jumped: bool) -> int:
        """Return the stamp on the others' clock, if it is further from theirs than its own step explains."""
        if not stamp or jumped:
            self._clocks.pop(mask, None)
            return stamp
        last, shift = self._clocks.get(mask, (stamp, 0))
        others = self._heard.everything & ~self._heard.silent & ~mask
        if others and self.time and not -SKEW <= stamp + shift - self.time <= SKEW + stamp - last:
            shift = self.time - stamp
        if len(self._clocks) > 4096:
            self._clocks.clear()
        self._clocks[mask] = stamp, shift
        return stamp + shift
