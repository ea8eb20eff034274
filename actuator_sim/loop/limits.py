"""What limits the joints or has tripped them: in words for diagnostics, and as the messages of ``~/limits``."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

from actuator_sim.actuators.trip_statistics import ANY_TRIP
from actuator_sim.flags import Limit
from actuator_sim.loop.findings import ERROR, OK, WARN, Problem, joint_list
from actuator_sim.loop.wire import StatusEntry, statuses_message
from actuator_sim.pipeline import Pipeline
from actuator_sim.pipeline.trips import bus_levels, distinct_levels, trip_levels
from actuator_sim.report.trips import LEVEL_KEY

RESET = "latched off until ~/reset"

_LEVELS = {
    Limit.UNDERVOLTAGE: "the driver trips under {} V",
    Limit.OVERVOLTAGE: "the driver trips at {} V",
    Limit.OVERTEMPERATURE: "the driver trips at {} °C",
    Limit.COMPUTER: "the computer resets under {} V",
}


def limit_problem(pipeline: Pipeline, bit: int, joints: NDArray[np.bool_]) -> Problem:
    """Return the level and the words for one cause of the first world, which has acted on these joints."""
    config, outputs = pipeline.config, pipeline.outputs
    text = "the pack and motors could not have done this: " if config.settings.shadow else ""
    text += f"limited by {config.causes[bit]}: {joint_list(pipeline.joint_names, joints)}"
    if not bit & ANY_TRIP:
        return OK if bit == Limit.EFFORT else WARN, text
    levels = " or ".join(f"{level:.4g}" for level in distinct_levels(trip_levels(pipeline, bit)[0, joints]))
    why = _LEVELS[bit].format(levels) if levels else "it has reset" if bit == Limit.COMPUTER else "it has tripped"
    if (outputs.latched[0] & bit).any():
        return ERROR, f"{text} ({why}, and is {RESET})"
    if not (outputs.trips[0] & bit).any():
        return WARN, f"{text} ({why}, and is back on)"
    if bit == Limit.COMPUTER:
        return ERROR, f"{text} ({why}, and commands are lost until it has booted)"
    return WARN, f"{text} ({why}, and will restart by itself)"


class LimitsWriter:
    """A status for each cause that has acted in the statistics ``since_message``, or that has a level on the bus.

    Its values name each joint that was ``limited``, that is ``tripped`` and that is ``latched``, and each level.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._window = pipeline, pipeline.statistics.since_message
        self._watched = self._window.unordered("joint", "causes"), pipeline.outputs.trips, pipeline.outputs.latched
        self._signature: Hashable = None
        self._levels: tuple[int, dict[int, list[float]]] = -1, {}
        self._sent: list[StatusEntry] | None = None

    def news(self, stamp: int) -> bytes | None:
        """Return the message with this stamp [ns], unless it would say the same as the last."""
        pipeline, (causes, trips, latched) = self._pipeline, self._watched
        signature = causes.tobytes(), pipeline.outputs.limit.tobytes(), trips.tobytes(), latched.tobytes()
        if (signature, pipeline.live.changes) == self._signature:
            return None
        self._signature = signature, pipeline.live.changes
        if self._levels[0] != pipeline.live.changes:
            self._levels = pipeline.live.changes, bus_levels(pipeline)
        limits = self._window.field("joint", "causes")[0] | pipeline.outputs.limit[0]
        acting = int(np.bitwise_or.reduce(limits))
        statuses = [self._status(bit, limits) for bit in pipeline.config.causes if acting & bit or self._level(bit)]
        if statuses == self._sent:
            return None
        self._sent = statuses
        return statuses_message(stamp, statuses)

    def _level(self, bit: int) -> list[float]:
        return self._levels[1].get(bit, [])

    def _status(self, bit: int, limits: NDArray[np.int32]) -> StatusEntry:
        pipeline = self._pipeline
        states = {"limited": limits, "tripped": pipeline.outputs.trips[0], "latched": pipeline.outputs.latched[0]}
        values = [(key, pipeline.joint_names[at]) for key, bits in states.items() for at in np.flatnonzero(bits & bit)]
        level, text = limit_problem(pipeline, bit, limits & bit != 0) if values else (OK, "OK")
        values += [(LEVEL_KEY, f"{volts:.6g}") for volts in self._level(bit)]
        return StatusEntry(level, pipeline.config.causes[bit], text, values)
