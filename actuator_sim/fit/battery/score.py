"""Compares a fitted cell with logs, both those that it was fitted to and new ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from actuator_sim.fit.battery.first_estimates import ALIKE
from actuator_sim.fit.battery.log import Log
from actuator_sim.fit.battery.search import Fit
from actuator_sim.fit.battery.segments import Run
from actuator_sim.fit.battery.simulation import Rollout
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
    """As `Run.lag`."""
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


def score(fit: Fit, runs: Sequence[Run], starts: Array, lags: Array, series: int) -> list[Score]:
    """Return a score for each log. The cell is driven by current and ambient temperature alone."""
    scores = []
    for _, group in groupby(range(len(runs)), lambda index: id(runs[index].log)):
        own = list(group)
        rollout = Rollout([runs[index].with_lead(lags[index] < 0) for index in own])
        trace = rollout([fit.keys] * 2, [starts[own]] * 2, [np.abs(lags[own]), np.zeros(len(own))])
        logged = np.concatenate([runs[index].rows for index in own]) > 0
        voltage, plain = series * trace.voltage[:, logged].astype(float)
        first = runs[own[0]]
        unlagged = rms([plain - first.log.voltage])
        scores.append(Score(first.log, voltage, float(starts[own[0]]), float(lags[own[0]]), first.ambient, unlagged))
    return scores


def validate(fit: Fit, fitted: Sequence[Run], runs: Sequence[Run], start: float | None, series: int) -> list[Score]:
    """Score runs that were not fitted. Of their voltage only the first row is used, to judge the charge they start at.

    A run takes the lag of the fitted runs that were logged at about its rate, and none if there are no such runs.
    """
    starts, lags = np.empty(len(runs)), np.empty(len(runs))
    for index, run in enumerate(runs):
        alike = [lag for lag, other in zip(fit.lags, fitted, strict=True) if 0.7 < other.period / run.period < 1.4]
        lags[index] = np.mean(alike) if alike else 0.0
        starts[index] = start if start is not None and run.time[0] == 0 else _judge_start(fit, run)
        if starts[index] < (run.depth.max() - run.depth[0]) / fit.keys["capacity_ah"]:
            run.log.notes.append("it takes more charge than the fitted cell holds; give the true --capacity-ah")
    return score(fit, runs, starts, lags, series)


def _judge_start(fit: Fit, run: Run) -> float:
    """Return the state of charge at which the cell gives the first row's voltage, a row after its current began."""
    fullness = (run.voltage[0] + 2 * fit.rough.resistance * run.current[0]) / fit.rough.full_voltage - 1
    if fullness > 2 * ALIKE and abs(run.current[0]) < 0.05 * fit.rough.amperes:
        run.log.notes.append("it starts fuller than any fitted log, so the fitted cell cannot follow it")
    if fullness >= -ALIKE:
        return 1.0
    charges = np.linspace(0, 1, 2001)
    first = replace(run, dt=np.array([run.period]), current=run.current[:1], shift=np.zeros(1))
    modelled = Rollout([first] * len(charges))([fit.keys], [charges], [0 * charges]).voltage[0]
    return float(np.interp(run.voltage[0], np.maximum.accumulate(modelled), charges))
