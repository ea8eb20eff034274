"""The node's time under `use_sim_time`. All times are in ns."""

from __future__ import annotations

from actuator_sim.loop.decoders import read_clock
from actuator_sim.loop.loop import Loop
from actuator_sim.loop.routes import BadMessage
from actuator_sim.loop.topics import CLOCK
from actuator_sim.ros.waiting import Inbox

_PATIENCE = 1_000_000_000  # for which states may flow with no /clock


class SimulatedClock:
    """Follows ``/clock``. ``time`` is 0 until that has begun.

    If states flow and no clock comes, as when `use_sim_time` is left set beside a real robot, wall time stands in.
    Otherwise no watchdog would ever run.
    """

    def __init__(self, inbox: Inbox, loop: Loop) -> None:
        self._inbox, self._loop = inbox, loop
        self.time = self._first_state = 0
        self.stand_in_since = 0
        """The wall time from which that stands in, or 0."""

    def read(self, wall: int) -> int:
        """Return the node's time."""
        if taken := self._inbox.take():
            try:
                self.time = read_clock(taken[0]) or 1  # to the loop, 0 means that there is no clock yet
            except BadMessage as cause:
                self._loop.drop(CLOCK.tail, cause)
            if self.stand_in_since and self.time:
                self.stand_in_since = 0
                self._loop.change_clock(self.time)
        return wall - self.stand_in_since if self.stand_in_since else self.time

    def tend(self, last_state: int) -> None:
        """Call this now and then, with the wall time at which the last state came, or 0."""
        if not self.time and not self.stand_in_since:
            self._first_state = self._first_state or last_state
            if last_state - self._first_state > _PATIENCE:
                self.stand_in_since = last_state
