"""Gives each joint to one of a topic's publishers, so that two who disagree cannot kick it back and forth."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from actuator_sim.loop import wire
from actuator_sim.loop.freshness import from_mask

_STREAM = 3  # messages from which a publisher has a rate
_LEAST_SILENCE = 50_000_000  # ns
_RIVALS_SILENCE = 250_000_000  # ns


@dataclass(slots=True, eq=False)
class Sender:
    """One publisher. Append each message's time [ns] to ``times``; ``offset`` [ns] takes those to a common clock."""

    times: deque[int] = field(default_factory=lambda: deque(maxlen=16))
    offset: int = 0
    owned: int = 0
    """Its joints, as bits."""
    refused: int = 0
    """The joints that its last message lost to another publisher."""
    beaten_by: Sender | None = None
    """The first owner that kept a joint from it, at the time ``beaten_at``."""
    beaten_at: int = 0

    def is_rival(self) -> bool:
        """Return whether it has run side by side with an owner, rather than just after one."""
        return self.beaten_by is not None and self.beaten_by.last > self.beaten_at

    @property
    def last(self) -> int:
        """When its last message came [ns]."""
        return self.times[-1] + self.offset

    @property
    def period(self) -> int:
        """Its usual time between messages [ns], or 0 after only one."""
        steps = sorted(later - earlier for earlier, later in pairwise(self.times))
        return max(0, steps[len(steps) // 2]) if steps else 0


class Owners:
    """The owners on one topic. ``joints_of`` returns the joints in a message as bits, or raises `BadMessage`.

    A joint belongs to the publisher that streams it first. Another takes it when the owner falls silent, or at once if
    it is three times as fast as an owner that is under half of ``rate`` [Hz]. A publisher that has run beside the
    owner at under half its rate is no successor: `joint_state_publisher`'s zeros must not stand in for a dead driver.
    For commands, such a one does follow once the owner has been silent for ``patience`` [ns].

    ``changes`` counts the times that a joint passed between two publishers that had run side by side.
    """

    def __init__(
        self, joints: Sequence[str], joints_of: Callable[[bytes], int], rate: float, patience: int | None = None
    ) -> None:
        self._joints, self.joints_of, self._period, self._patience = joints, joints_of, 1e9 / rate, patience
        self._owners: list[Sender] = []
        self.changes = 0

    def admit(self, sender: Sender, data: bytes, time: int | None = None) -> bytes | None:
        """Return the part of a message that its sender owns at ``time`` [ns], by default its own, or ``None``."""
        try:
            mask = self.joints_of(data)
        except wire.BadMessage:
            return data  # the loop counts it
        if not mask & ~sender.owned:
            sender.refused = 0
            return data
        self.claim(sender, mask, sender.last if time is None else time)
        if not sender.refused:
            return data
        kept = from_mask(mask & sender.owned, len(self._joints))
        return wire.only_joints(data, {name for name, keep in zip(self._joints, kept, strict=True) if keep})

    def claim(self, sender: Sender, mask: int, time: int) -> None:
        """Give the sender those of these joints that it may have at this time [ns], and note the rest as refused."""
        sender.refused, side_by_side = 0, sender.is_rival()
        for owner in self._owners:
            if owner is sender or not owner.owned & mask:
                continue
            if self._yields(owner, sender, time, side_by_side):
                owner.owned &= ~mask
                self.changes += side_by_side
                # Should the old owner go on, the two are known to run side by side.
                owner.beaten_by, owner.beaten_at = sender if side_by_side else None, time
            else:
                sender.refused |= owner.owned & mask
                if sender.beaten_by is None:
                    sender.beaten_by, sender.beaten_at = owner, time
        sender.owned |= mask & ~sender.refused
        sender.beaten_by = sender.beaten_by if sender.refused else None
        self._owners = [owner for owner in dict.fromkeys((*self._owners, sender)) if owner.owned]

    def _yields(self, owner: Sender, rival: Sender, time: int, side_by_side: bool) -> bool:
        silence, period = time - owner.last, owner.period
        if not side_by_side:
            return len(owner.times) < _STREAM or silence > max(2.5 * period, _LEAST_SILENCE)
        if len(rival.times) == rival.times.maxlen and period > max(3 * rival.period, 2 * self._period):
            return True
        slow = rival.period > 2 * period or len(rival.times) < _STREAM
        if slow and self._patience is None:
            return False
        return silence > max(2.5 * period, _RIVALS_SILENCE, (self._patience or 0) * slow)
