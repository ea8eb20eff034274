"""How far a plant in lockstep may run ahead of its controller. Simulated times are in ns."""

from __future__ import annotations

_PATIENCE = 1.0
"""Wall-clock seconds of standing still after which a controller is taken to be waiting for the clock."""
_LONG_PATIENCE = 10.0
"""The same for a controller that answers the newest state, which is more likely to be thinking."""


class Pacing:
    """The plant may step while its time is before ``until``: one ``period`` past the last command.

    A controller that answers states stamps each command with the time that it saw. One that runs on ``/clock``, such as
    ros2_control's manager, sleeps for a period from when it woke, and may stamp its command earlier than that. Each
    would then wait for the other, as they would after a lost command. ``release`` ends such a stand-off.
    """

    def __init__(self, period: int) -> None:
        self._period = period
        self.until = 0
        self._by_arrival = self._lagged = False
        self._patience = _PATIENCE

    def on_command(self, stamp: int, now: int) -> None:
        """Take a command that arrived at ``now``. One stamped later than that is on another clock."""
        self._lagged = stamp < now
        self._patience = _PATIENCE if self._lagged or self._by_arrival else _LONG_PATIENCE
        self.until = (now if self._by_arrival else min(stamp, now)) + self._period

    def release(self, now: int, waited: float) -> bool:
        """Allow one more period if the plant has ``waited`` [s] long enough for its controller. Return whether so.

        The wait doubles each time, so a controller that has hung costs few periods. If the last command's stamp
        lagged, later commands count from their arrival.
        """
        if waited < self._patience:
            return False
        self._by_arrival |= self._lagged
        self.until, self._patience = now + self._period, 2 * self._patience
        return True
