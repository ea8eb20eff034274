"""Judges a run over ROS by the rules of ``actuator_sim run``, from what the plant and the node say of each step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from actuator_sim.loop.lockstep import LastTick, PlantState
from actuator_sim.plant.closed_loop.text import failure_text, verdict_text
from actuator_sim.plant.upright import SANK, least_height, tipped


class RosVerdict:
    """``max_tilt`` [degrees] and ``min_height`` [m] are the options of those names. ``warn`` hears each failure."""

    def __init__(self, max_tilt: float, min_height: float | None, warn: Callable[[str], None]) -> None:
        self._max_tilt, self._min_height, self._warn = max_tilt, min_height, warn
        self._failures: dict[str, dict[str, Any]] = {}
        self._duration = 0.0

    @property
    def passed(self) -> bool:
        """Whether nothing has given way so far."""
        return not self._failures

    def look(self, state: PlantState, tick: LastTick, start: int) -> None:
        """Take a state, and the tick that led to it. The run began at the stamp ``start`` [ns]."""
        self._duration = (state.stamp - start) / 1e9
        for cause, stamp in tick.failures.items():
            self._note(cause, cause, max(0, stamp - start) / 1e9)
        if state.stance:
            tilt, height, standing = state.stance
            if tilt > self._max_tilt:
                self._note("fall", tipped(self._max_tilt), self._duration)
            if height < least_height(standing, self._min_height):
                self._note("fall", SANK, self._duration)

    def text(self) -> str:
        """Return the verdict in the words of ``run``."""
        failures = sorted(self._failures.values(), key=lambda failure: failure["time"])
        return verdict_text({"passed": self.passed, "duration": self._duration, "failures": failures})

    def _note(self, what: str, cause: str, time: float) -> None:
        if what not in self._failures:
            self._failures[what] = {"cause": cause, "time": time}
            self._warn(failure_text(self._failures[what]))
