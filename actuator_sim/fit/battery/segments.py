"""A log as steps that a model can be driven through: gaps bridged, and a thinned copy for quick derivatives."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from actuator_sim.errors import UserError
from actuator_sim.fit.battery.log import Log
from actuator_sim.offline.table import Array

MAX_SEGMENTS = 200
_DRIFT = 1.0  # a change of temperature within this [K] may be the sensor's noise
_LONG_GAP = 600.0  # past it [s], anything may have been done to the battery


@dataclass(frozen=True)
class Segment:
    """A stretch of a log over which the charge is known, for one cell, which starts it rested."""

    log: Log
    ambient: float
    """[°C]"""
    time: Array
    """Of each step's end, in the log [s]."""
    dt: Array
    current: Array
    voltage: Array
    temperature: Array | None
    rows: Array
    """How many of the log's rows each step stands for; 0 for those that bridge a gap."""
    shift: Array
    """The current of the neighbouring row less this one's: what a whole row of logger lag adds to ``current``."""
    period: float
    """The usual time between rows [s]."""
    lag: float
    """A first estimate of how far the logged voltage trails the logged current, in rows; negative if it leads."""

    @cached_property
    def depth(self) -> Array:
        """Charge taken since the segment's fullest point [Ah], after each step."""
        taken = np.cumsum(self.current * self.dt) / 3600
        return np.asarray(taken - taken.min())

    def with_lead(self, leads: bool) -> Segment:
        """Return a copy with ``shift`` taken from the next row, if the voltage leads, or else from the one before."""
        adjacent = (self.dt[1:] < 2.5 * self.period) & (self.rows[1:] > 0) & (self.rows[:-1] > 0)
        rises = np.diff(self.current) * adjacent
        return replace(self, shift=np.append(rises, 0) if leads else np.append(0, -rises))


def split_log(log: Log, series: int, parallel: int, ambient: float) -> list[Segment]:
    """Return a log's segments, and add to its notes. A long gap starts a new one, unless a counter bridges it."""
    dt = np.diff(log.time, prepend=0)
    moving = np.flatnonzero(dt > 0)
    beside = np.full(len(dt), np.inf)  # the shorter of the steps before and after
    beside[moving] = np.minimum(np.append(dt[moving][1:], np.inf), np.append(np.inf, dt[moving][:-1]))
    period = float(np.median(dt[moving]))
    flowed = log.current * dt
    counted = np.full(len(dt), np.nan) if log.counted is None else log.counted.copy()
    known = np.isfinite(counted)
    tolerance = 1e-3 * np.ptp(np.cumsum(np.where(known, counted, flowed)))
    tolerance += 2 * np.abs(counted[known & (counted != 0)]).min(initial=tolerance)
    bridged = (dt > np.minimum(20, 3 * beside)) & (dt > 5) & (np.abs(counted - flowed) > tolerance)
    blind = ~known & (dt > 5) & (dt > 10 * beside)
    breaks = blind & (dt > _LONG_GAP)
    # A row's current says little about a dropout before it. Use the mean over as long a time on either side.
    dropouts = blind & ~breaks & (dt > 10 * period) & (log.current != 0)
    spent, taken = np.cumsum(dt * ~blind), np.cumsum(flowed * ~blind)
    windows = np.clip([(spent - dt)[dropouts], (spent + dt)[dropouts]], 0, spent[-1])
    before, after = np.interp(windows, spent, taken)
    counted[dropouts] = dt[dropouts] * (after - before) / np.maximum(windows[1] - windows[0], 1e-9)
    for found, words in (
        (bridged, "are bridged with the charge counter"),
        (dropouts, "are filled with the mean current around them"),
        (breaks, "have no charge count: it is judged from the voltage after each"),
    ):
        if found.any():
            log.notes.append(f"{found.sum()} gaps, of up to {dt[found].max():.0f} s, {words}")
    if breaks.sum() >= MAX_SEGMENTS:
        raise UserError(f"{log.path}: {breaks.sum()} long gaps are too many to fit without a charge counter (--charge)")

    temperature = log.temperature
    if temperature is not None:  # a cell that rests at first may still be on its way to the ambient temperature
        settled = max(int(np.argmax(np.abs(log.current) > 0.02 * np.abs(log.current).max())) - 1, 0)
        if abs(temperature[settled] - temperature[0]) > _DRIFT:
            temperature = temperature[np.maximum(np.arange(len(dt)), settled)]
        ambient = float(temperature[0])
    segments, lag = [], _first_lag(log)
    for start, end in pairwise([0, *np.flatnonzero(breaks), len(dt)]):
        dt[start] = 0
        # A gap becomes three steps: the charge it hid, a rest, and a usual step at the row's own current.
        gaps = start + np.flatnonzero((bridged | dropouts)[start:end])
        source = np.sort(np.concatenate((np.arange(start, end), gaps, gaps)))
        steps, current, rows = dt[source], log.current[source], np.ones(len(source))
        first, tail = np.searchsorted(source, gaps), np.minimum(beside[gaps], dt[gaps] / 5)
        busy = (dt[gaps] - tail) * np.where(bridged[gaps], 0.5, 1.0)
        steps[first], steps[first + 1], steps[first + 2] = busy, dt[gaps] - tail - busy, tail
        current[first], current[first + 1] = (counted[gaps] - log.current[gaps] * tail) / busy, 0
        rows[first] = rows[first + 1] = 0
        heat = None if temperature is None else temperature[source]
        time, voltage = log.time[start] + np.cumsum(steps), log.voltage[source] / series
        segment = Segment(log, ambient, time, steps, current / parallel, voltage, heat, rows, 0 * rows, period, lag)
        segments.append(segment.with_lead(lag < 0))
    return segments


def _first_lag(log: Log) -> float:
    """See how much of the voltage's answer to a step of current comes a row early, and how much a row late."""
    rises = np.diff(log.current)
    shares = np.linalg.lstsq(np.c_[rises[2:], rises[1:-1], rises[:-2]], -np.diff(log.voltage)[1:-1], rcond=None)[0]
    early, _, late = np.maximum(shares, 0) / max(np.maximum(shares, 0).sum(), 1e-30)
    return float(-early if early > max(late, 0.1) else max(late - 0.1, 0))


def changes(segment: Segment, amperes: float) -> Array:
    """Return how much the current changes at each step, from 0 to 1 for what is large beside ``amperes``."""
    return np.minimum(np.abs(np.diff(segment.current, prepend=segment.current[0])) / (0.3 * amperes), 1.0)


def thin(segment: Segment, steps: float, amperes: float) -> tuple[Segment, NDArray[np.intp]]:
    """Merge steps down to about so many, keeping most around changes of current that are large beside ``amperes``.

    Charge is kept exactly. Also returns the original step at which each merged one ends.
    """
    change = changes(segment, amperes)
    need = np.convolve(change, [1, 1, 0.5, 0.25, 0, 0.1])[1 : len(change) + 1]
    need = 0.6 * need / max(need.sum(), 1e-9) + 0.4 / len(need)
    alone = (
        (segment.rows == 0) | (segment.dt > 20 * segment.period) | ((change == 1) & (segment.dt > 2.5 * segment.period))
    )
    alone &= alone.sum() < steps
    kept = (np.diff(np.floor(np.cumsum(need) * steps), prepend=-1) > 0) | alone | np.append(alone[1:], True)
    ends = np.flatnonzero(kept)
    starts = np.append(0, ends[:-1] + 1)

    def mean(values: Array) -> Array:
        return np.add.reduceat(values * (segment.dt + 1e-9), starts) / np.add.reduceat(segment.dt + 1e-9, starts)

    return replace(
        segment,
        time=segment.time[ends],
        dt=np.add.reduceat(segment.dt, starts),
        current=mean(segment.current),
        shift=mean(segment.shift),
        voltage=segment.voltage[ends],
        temperature=None if segment.temperature is None else segment.temperature[ends],
        rows=np.add.reduceat(segment.rows, starts) * segment.rows[ends],
    ), ends
