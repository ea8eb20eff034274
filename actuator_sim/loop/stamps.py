"""Turns one publisher's stamps into a time that goes on evenly when its clock is set or stands still. Times in ns."""

from __future__ import annotations

JUMP = 100_000_000
"""A step of the stamps that is this far from the node's own is not jitter."""
_SET_BACK = 20_000_000  # a real clock's stamps may jitter back by less
_STILL = 50_000_000  # for which a stamp must stand, over `_REPEATS` states, before the node's clock takes over
_REPEATS = 3


class PublisherClock:
    """``time`` is the last stamp, shifted by what the publisher's clock was set by. A stamp of zero stays zero.

    With ``steps_are_real``, as in a simulation, nothing is shifted, and ``jumped`` says that time has started again.
    With ``may_stand``, as in lockstep, a stamp that stands still means that time does.
    """

    __slots__ = (
        "_arrived", "_may_stand", "_moved", "_real", "_repeats", "_stamp", "_step",
        "jumped", "standing", "time", "was_set",
    )  # fmt: skip

    def __init__(self, steps_are_real: bool, may_stand: bool) -> None:
        self._real, self._may_stand = steps_are_real, may_stand
        self._stamp = self._step = self._arrived = self._repeats = self.time = 0
        self._moved = 0, 0  # the node's time and this one when the stamp last changed
        self.jumped = self.was_set = self.standing = False
        """Of the last stamp: time began again; the clock was set; the node's clock stands in."""

    def follow(self, stamp: int, now: int) -> bool:
        """Take a stamp that came at the node's time ``now``. Return whether it was an ordinary step ahead."""
        step, waited = stamp - self._stamp, now - self._arrived
        if 0 < step <= JUMP and self._stamp and not self._repeats:
            self.time += step
            self._stamp, self._step, self._arrived = stamp, step, now
            self.jumped = self.was_set = False
            return True
        self.jumped = self.was_set = False
        if stamp and not step:
            self._repeat(now, waited)
        else:
            self._leap(stamp, step, max(waited, 0))
        self._stamp, self._arrived = stamp, now
        return False

    def _repeat(self, now: int, waited: int) -> None:
        if not self._repeats or waited < 0:
            self._moved = min(self._arrived, now), self.time
        self._repeats += 1
        stood = now - self._moved[0]
        self.standing = self._repeats >= _REPEATS and stood >= _STILL and not self._may_stand
        if self.standing:  # the time until this was noticed is made up at double speed, so that no ramp leaps
            self.time = min(self._moved[1] + stood, self.time + 2 * waited)

    def _leap(self, stamp: int, step: int, waited: int) -> None:
        back = step < -(JUMP if self._real else _SET_BACK)
        if not stamp or not self._stamp or (back and self._real):
            self.time, self.jumped = stamp, back and self._real
        elif self.standing:
            self.time += waited
        elif not self._real and (back or (step > waited + JUMP and step > 1.5 * self._step)):
            # A simulation that takes long steps quickly shows itself by the second of them.
            self.time += waited
            self.was_set = True
        else:
            self.time += step
        self._step, self._repeats, self.standing = step * bool(self._stamp), 0, False
