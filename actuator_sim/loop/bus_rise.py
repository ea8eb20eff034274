"""Tells when braking has lifted a bus far above its source, and no driver's trip says so."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from actuator_sim.pipeline import Pipeline
from actuator_sim.pipeline.bus_rise import rise_levels


class RiseWatch:
    """Follows the highest voltage of the first world's buses through a period of diagnostics."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._changes = pipeline, pipeline.live.changes
        self._levels = self._period_levels = rise_levels(pipeline)[0]
        self._record = self._run_peaks()
        self._peaks = np.zeros_like(self._record)

    def look(self) -> None:
        """Take in the present voltages, and any record that was set since the last look."""
        before, self._record = self._record, self._run_peaks()
        records = np.where(self._record != before, self._record, 0)
        self._peaks = np.fmax(self._peaks, np.fmax(records, self._pipeline.outputs.voltage[0]))

    def risen_to(self, battery: int) -> float | None:
        """Return a bus's highest voltage [V] in this period, if it has run away."""
        self.look()
        if self._changes != self._pipeline.live.changes:
            self._changes, self._levels = self._pipeline.live.changes, rise_levels(self._pipeline)[0]
            self._period_levels = np.fmax(self._period_levels, self._levels)  # a source that is turned down is no rise
        return float(self._peaks[battery]) if self._peaks[battery] > self._period_levels[battery] else None

    def close_period(self) -> None:
        """Begin the next period."""
        self._peaks, self._period_levels = np.zeros_like(self._peaks), self._levels

    def _run_peaks(self) -> NDArray[np.float64]:
        return np.asarray(self._pipeline.statistics.total.field("battery", "highest_voltage")[0], float)
