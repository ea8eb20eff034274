"""Minds the peaks that a thinned tape leaves out, since one tick can trip a driver or reset a computer."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from actuator_sim.pipeline import Pipeline
from actuator_sim.pipeline.statistics import Sums
from actuator_sim.pipeline.tape import Tape
from actuator_sim.pipeline.trips import fed_joints, given_levels

_HARMLESS = 1.005  # a peak that is no higher than this, against the thinned tape's, does not move a run time
_WINDOWS = 200  # into which a tape is cut to find its peaks


def find_peaks(
    rollout: Pipeline, tape: Tape, wanted: NDArray[np.bool_], lead: int
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Play a tape. Return each pack's peak current [A], and a flag on the ticks around those of the ``wanted`` packs.

    At least ``lead`` ticks before each peak have the flag, so that it builds up as it did.
    """
    window, total, done = max(lead, tape.count // _WINDOWS), rollout.statistics.total, 0
    highest, starts = np.zeros(wanted.shape), np.zeros(wanted.shape, int)
    for piece in tape.pieces(window):
        total.clear()
        rollout.play([piece])
        if not callable(piece):
            peak = total.field("battery", "peak_current")
            starts[peak > highest], highest, done = done, np.maximum(peak, highest), done + len(piece)
    around = np.zeros(tape.count, bool)
    for start in np.unique(starts[wanted]):
        around[np.arange(start - window, start + window) % tape.count] = True  # the tape is played in a loop
    return highest, around


def missed_share(peaks: NDArray[np.float64], thinned: Sums) -> NDArray[np.float64]:
    """Return how many times as high the whole tape's ``peaks`` [A] are as those of a pass with these sums."""
    kept = thinned["peak_current"]
    return np.asarray(np.divide(peaks, kept, where=kept > 0, out=np.ones(kept.shape)))


def same_peaks(missed: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return where a `missed_share` is too near 1 to move a run time."""
    return (missed <= _HARMLESS) & (missed >= 1 / _HARMLESS)


class PeakWatch:
    """Arrays have the shape (worlds, batteries)."""

    def __init__(self, pipeline: Pipeline) -> None:
        drivers = pipeline.undervoltage_levels()[:, None] * fed_joints(pipeline.config)
        given = given_levels(pipeline)
        self._level = np.fmax(drivers.max(axis=2, initial=0), given)
        self.has_given_levels = ~np.isnan(given)
        """Where the parameters name a level, which a pack may meet long before its bus collapses."""

    def would_trip(self, sums: Sums, missed: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Return where a pass with these ``sums`` would have tripped, had its peak power been ``missed`` times as high.

        Where the bus sags by the share s of its voltage at rest, a source gives a power in proportion to s·(1 − s).
        """
        sag = np.clip(sums["deepest_sag"], 0, 0.5)
        allowed = np.clip(1 - self._level * (1 - sag) / np.maximum(sums["lowest_voltage"], 1e-6), 0, 0.5)
        reaches = missed * sag * (1 - sag) >= allowed * (1 - allowed)
        return np.asarray((self._level > 0) & (missed > _HARMLESS) & reaches)
