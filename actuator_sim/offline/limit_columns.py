"""The columns of a replay's CSV that say what limited or tripped the joints."""

from __future__ import annotations

import numpy as np

from actuator_sim.pipeline import Pipeline
from actuator_sim.pipeline.trips import bus_levels, trip_causes
from actuator_sim.report.output import csv_text
from actuator_sim.report.trips import first_met


class LimitColumns:
    """``CAUSE/limited`` and ``CAUSE/tripped`` count joints. ``CAUSE/level`` [V] is the one that the bus meets first."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, causes = pipeline, pipeline.config.causes if pipeline.joint_names else {}
        self._bits = {
            "limited": list(causes),
            "tripped": [bit for bit in trip_causes(pipeline.config) if bit in causes],
        }
        self._bits["level"] = [bit for bit, levels in bus_levels(pipeline).items() if levels]
        self.keys = [(field, pipeline.config.causes[bit]) for field, bits in self._bits.items() for bit in bits]
        self.header = [csv_text(f"{cause}/{field}") for field, cause in self.keys]
        self._limit, self._trips = pipeline.outputs.limit[0], pipeline.outputs.trips[0]
        self._counted, self._changes, self._cells = b"\0", -1, ""
        self._counts: list[float] = []
        self._levels: list[float] = []

    def numbers(self) -> list[float]:
        """Return the last tick's value for each of ``keys``."""
        self._update()
        return self._counts + self._levels

    def cells(self) -> str:
        """Return the last tick's cells, each after a comma."""
        self._update()
        return self._cells

    def _update(self) -> None:
        counted, changes = self._limit.tobytes() + self._trips.tobytes(), self._pipeline.live.changes
        if counted == self._counted and changes == self._changes:
            return
        fields = (self._limit, self._bits["limited"]), (self._trips, self._bits["tripped"])
        self._counts = [float(np.count_nonzero(now & bit)) for now, bits in fields for bit in bits]
        if changes != self._changes:
            causes, levels = self._pipeline.config.causes, bus_levels(self._pipeline)
            self._levels = [first_met(causes[bit], levels[bit]) for bit in self._bits["level"]]
        self._counted, self._changes = counted, changes
        self._cells = "".join(f",{number:.7g}" for number in self._counts + self._levels)
