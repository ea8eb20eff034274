"""Gives each joint to one publisher, so that two who disagree cannot kick it back and forth. Times are in ns."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress, pairwise

import numpy as np
from numpy.typing import NDArray

from actuator_sim.loop.decoders import only_joints
from actuator_sim.loop.routes import BadMessage
from actuator_sim.loop.watchdog import by_target

_HANDOVER = 100_000_000  # for which one publisher may overlap with its successor
_STREAM = 3  # messages from which a publisher has a rate
_LEAST_SILENCE, _MOST_SILENCE = 50_000_000, 250_000_000


@dataclass(slots=True, eq=False)
class Sender:
    """One publisher. Append each message to ``messages`` and its time to ``times``.

    ``bits_of`` returns what a message sets, as bits, or raises `BadMessage`. ``offset`` leads to a common clock.
    """

    bits_of: Callable[[bytes], int]
    times: deque[int] = field(default_factory=lambda: deque(maxlen=16))
    messages: deque[bytes] = field(default_factory=lambda: deque(maxlen=64))
    offset: int = 0
    owned: int = 0
    refused: int = 0
    """The bits that its last message lost to another publisher."""
    beaten_by: Sender | None = None
    """The first owner that kept something from it, at the time ``beaten_at``."""
    beaten_at: int = 0

    def is_rival(self) -> bool:
        """Return whether it has run side by side with an owner, rather than just after one."""
        return self.beaten_by is not None and self.beaten_by.last > self.beaten_at + _HANDOVER

    @property
    def last(self) -> int:
        """When its last message came."""
        return self.times[-1] + self.offset

    @property
    def period(self) -> int:
        """Its usual time between messages, or 0 after only one."""
        steps = sorted(later - earlier for earlier, later in pairwise(self.times))
        return max(0, steps[len(steps) // 2]) if steps else 0


class Owners:
    """The owners of the joints' states, or of their targets. Bit n is of ``joints[n % len(joints)]``.

    A bit belongs to the publisher that streams it first. A newcomer takes it when the owner falls silent. A rival,
    which has run beside the owner, takes it if it is three times as fast as an owner that is under half of ``rate``
    [Hz], or once the owner has ended. Without ``slow_may_follow`` it must then have half the owner's rate:
    `joint_state_publisher`'s zeros must not stand in for a dead driver.
    """

    def __init__(self, joints: Sequence[str], rate: float, slow_may_follow: bool) -> None:
        self._joints, self._period, self._slow_may_follow = joints, 1e9 / rate, slow_may_follow
        self._senders: list[Sender] = []
        self._departed_at = 0
        self.contested = False
        """Whether there are several senders, so that each message must pass `admit`."""
        self.changes = 0
        """How often something has passed to a rival."""

    def add(self, sender: Sender) -> None:
        """Take on a new publisher."""
        if len(self._senders) == 1:
            for data in self._senders[0].messages:
                self.admit(self._senders[0], data)
        self._senders.append(sender)
        self.contested = len(self._senders) > 1

    def remove(self, sender: Sender) -> None:
        """Forget a publisher."""
        self._senders.remove(sender)
        self.contested = len(self._senders) > 1

    def note_departure(self, time: int) -> None:
        """Learn that some publisher was seen to end. Silence alone may be a pause."""
        self._departed_at = time

    def joints_in(self, bits: int) -> NDArray[np.bool_]:
        """Return whether each joint has any of these bits."""
        return np.asarray(by_target(bits, len(self._joints)).any(axis=0))

    def admit(self, sender: Sender, data: bytes, time: int | None = None) -> bytes | None:
        """Return the part of a message that its sender owns at ``time``, by default its own, or ``None``."""
        try:
            bits = sender.bits_of(data)
        except BadMessage:
            return data  # the loop counts it
        sender.refused = 0
        if bits & ~sender.owned:
            self._claim(sender, bits, sender.last if time is None else time)
        if not sender.refused:
            return data
        if sender.refused == bits:
            return None
        try:
            return only_joints(data, {*compress(self._joints, self.joints_in(bits) & ~self.joints_in(sender.refused))})
        except BadMessage:  # an array, which cannot be cut down
            return None

    def _claim(self, sender: Sender, bits: int, time: int) -> None:
        rival = sender.is_rival()
        for owner in self._senders:
            if owner is sender or not owner.owned & bits:
                continue
            if self._yields_to_rival(owner, sender, time) if rival else _yields_to_newcomer(owner, time):
                owner.owned &= ~bits
                self.changes += rival
                # Should the old owner go on, the two are known to run side by side.
                owner.beaten_by, owner.beaten_at = sender if rival else None, time
            else:
                sender.refused |= owner.owned & bits
                if sender.beaten_by is None:
                    sender.beaten_by, sender.beaten_at = owner, time
        sender.owned |= bits & ~sender.refused
        sender.beaten_by = sender.beaten_by if sender.refused else None

    def _yields_to_rival(self, owner: Sender, rival: Sender, time: int) -> bool:
        if len(rival.times) == rival.times.maxlen and owner.period > max(3 * rival.period, 2 * self._period):
            return True
        if self._departed_at < owner.last or time - owner.last <= _MOST_SILENCE:
            return False
        return self._slow_may_follow or (len(rival.times) >= _STREAM and rival.period <= 2 * owner.period)


def _yields_to_newcomer(owner: Sender, time: int) -> bool:
    missed_two = min(max(2.5 * owner.period, _LEAST_SILENCE), _MOST_SILENCE)
    return len(owner.times) < _STREAM or time - owner.last > missed_two
