"""How much emulated time each tick stands for. All times are in ns."""

from __future__ import annotations

LONGEST_GAP = 86_400 * 1_000_000_000
"""A forward jump longer than this is a change of clock, not time that passed."""
SKEW = 1_000_000_000
"""Two publishers whose stamps are further apart than this have different clocks."""
BURST = 1_000_000_000
"""After a silence, states that were held up on their way may come in a burst for this long."""


class Timeline:
    """Follows state stamps where there are any, and the node's clock elsewhere, counting no time twice."""

    def __init__(self, state_timeout: float) -> None:
        self.timeout = min(round(state_timeout * 1e9), LONGEST_GAP) or LONGEST_GAP
        """The longest step over which drivers stay on."""
        self._stamp: int | None = None
        self._clock: int | None = None
        self._spent = 0  # counted on the node's clock since the last stamp
        self._idled = False
        self._usual = 0  # the last step between stamps
        self._owed = self._owed_until = 0  # counted over a silence, and not yet reached by the stamps

    def restart(self) -> None:
        """Make the next tick take no time."""
        self._stamp = self._clock = None
        self._spent, self._owed, self._idled = 0, 0, False

    def rebase(self, now: int) -> None:
        """Go on from ``now``, because the node's clock has jumped."""
        self._clock = now

    def resume(self, now: int) -> int:
        """Return the time for which the node has stood still. The states that then come may have holes of any size."""
        self._usual = LONGEST_GAP
        return self.idle(now)

    def by_clock(self, now: int) -> int:
        """Return the time since the last step on the node's clock."""
        step = 0 if self._clock is None else now - self._clock
        step = step if 0 <= step <= LONGEST_GAP else 0
        self._clock = now
        self._spent += step
        return step

    def idle(self, now: int) -> int:
        """Return the time since the last step, over which no state came."""
        self._idled = True
        return self.by_clock(now)

    def by_state(self, stamp: int, now: int) -> tuple[int, int]:
        """Return the time for which the drivers were off before a state with this stamp, and then the tick's own."""
        if not stamp:
            step = self.by_clock(now)
            self._stamp = self._stamp or 0
            self._spent *= bool(self._stamp)  # a simulation may be about to count up from this zero
        elif (
            self._stamp is None
            or not -SKEW <= stamp - self._stamp <= LONGEST_GAP
            or (not self._stamp and stamp > max(self.timeout, SKEW))  # that zero was no time, but a lack of one
        ):
            step, self._stamp, self._clock, self._spent = 0, stamp, now, 0
        else:
            moved = stamp - self._stamp
            step = max(0, moved - self._spent)
            if self._idled:
                self._owed, self._owed_until = self._spent - moved, now + BURST
            elif self._owed > 0:
                step = self._hold_back(step, now)
            elif moved > 0:
                self._usual = moved
            self._clock = now
            if moved > 0:
                self._stamp, self._spent = stamp, 0
        if self._idled or step > self.timeout:
            self._idled = False
            return step, 0
        return 0, step

    def _hold_back(self, step: int, now: int) -> int:
        """Keep old states that come in a burst from counting the silence again, and from racing through the ramp."""
        if now > self._owed_until or self._clock is None or step > 4 * self._usual:
            self._owed *= now <= self._owed_until
            return step
        held = min(self._owed, max(0, step - (now - self._clock)))
        self._owed -= held
        return step - held
