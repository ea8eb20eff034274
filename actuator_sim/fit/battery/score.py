"""Compares a fitted cell with logs, both those that it was fitted to and new ones.

To reproduce a log's ``rms`` in a `Pipeline`, set ``load_current`` to (1 − lag) times a row's current plus lag times
that of the row before. The plain current gives ``rms_without_lag``.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from actuator_sim.fit.battery.first_estimates import ALIKE
from actuator_sim.fit.battery.log import Log
from actuator_sim.fit.battery.search import Fit
from actuator_sim.fit.battery.segments import Segment
from actuator_sim.fit.battery.simulation import CellSimulation
from actuator_sim.offline.table import Array


@dataclass(frozen=True)
class Score:
    """The model beside one log."""

    log: Log
    voltage: Array
    """The pack's modelled voltage at each row [V]."""
    start: float
    """The state of charge at the first row."""
    lag: float
    """As `Segment.lag`."""
    ambient: float
    """[°C]"""
    rms_without_lag: float
    """The error [V] if the logger's lag is ignored."""

    @property
    def error(self) -> Array:
        """Modelled less measured voltage at each row [V]."""
        return self.voltage - self.log.voltage


def rms(errors: Sequence[Array]) -> float:
    """Return the RMS over every row of all ``errors``."""
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2)))


def score(fit: Fit, segments: Sequence[Segment], starts: Array, lags: Array, series: int) -> list[Score]:
    """Return a score for each log. The cell is driven by current and ambient temperature alone."""
    scores = []
    for _, group in groupby(range(len(segments)), lambda index: id(segments[index].log)):
        own = list(group)
        simulation = CellSimulation([segments[index].with_lead(lags[index] < 0) for index in own])
        trace = simulation([fit.keys] * 2, [starts[own]] * 2, [np.abs(lags[own]), np.zeros(len(own))])
        logged = np.concatenate([segments[index].rows for index in own]) > 0
        voltage, plain = series * trace.voltage[:, logged].astype(float)
        first = segments[own[0]]
        unlagged = rms([plain - first.log.voltage])
        scores.append(Score(first.log, voltage, float(starts[own[0]]), float(lags[own[0]]), first.ambient, unlagged))
    return scores


def validate(
    fit: Fit, fitted: Sequence[Segment], segments: Sequence[Segment], start: float | None, series: int
) -> list[Score]:
    """Score segments that were not fitted. Only their first row's voltage is used, to judge the charge they start at.

    A segment takes the lag of the fitted segments that were logged at about its rate, if there are any.
    """
    starts, lags = np.empty(len(segments)), np.empty(len(segments))
    for index, segment in enumerate(segments):
        alike = [lag for lag, other in zip(fit.lags, fitted, strict=True) if 0.7 < other.period / segment.period < 1.4]
        lags[index] = np.mean(alike) if alike else 0.0
        starts[index] = start if start is not None and segment.time[0] == 0 else _judge_start(fit, segment)
        if starts[index] < (segment.depth.max() - segment.depth[0]) / fit.keys["capacity_ah"]:
            segment.log.notes.append("it takes more charge than the fitted cell holds; give the true --capacity-ah")
    return score(fit, segments, starts, lags, series)


def _judge_start(fit: Fit, segment: Segment) -> float:
    """Return the state of charge at which the cell gives the first row's voltage, a row after its current began."""
    fullness = (segment.voltage[0] + 2 * fit.rough.resistance * segment.current[0]) / fit.rough.full_voltage - 1
    if fullness > 2 * ALIKE and abs(segment.current[0]) < 0.05 * fit.rough.amperes:
        segment.log.notes.append("it starts fuller than any fitted log, so the fitted cell cannot follow it")
    if fullness >= -ALIKE:
        return 1.0
    charges = np.linspace(0, 1, 2001)
    first = replace(segment, dt=np.array([segment.period]), current=segment.current[:1], shift=np.zeros(1))
    modelled = CellSimulation([first] * len(charges))([fit.keys], [charges], [0 * charges]).voltage[0]
    return float(np.interp(segment.voltage[0], np.maximum.accumulate(modelled), charges))
