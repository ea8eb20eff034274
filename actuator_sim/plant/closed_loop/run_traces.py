"""Gathers a closed-loop run's signals for its plot, in memory that does not grow with its duration."""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from actuator_sim.offline.limit_columns import LimitColumns
from actuator_sim.plant.closed_loop.simulation import Simulation
from actuator_sim.report.envelope import Envelope
from actuator_sim.report.figure import Array
from actuator_sim.report.traces import CAUSE_FIELDS, Signals, Traces

BEFORE, AFTER = 1.0, 0.5
"""[s] around the first failure, in which every tick is kept."""
_BLOCK = 256  # ticks
_MOST_BLOCKS = 128  # kept so, whatever the rate
_OF_JOINTS = ("effort", "demanded_effort", "motor_temperature")
_OF_BATTERIES = ("voltage", "current", "state_of_charge", "temperature")
_OF_BASE = ("peak_tilt", "lowest_height")


class RunTraces:
    """Call `tick` as for `RunBag`, and `look` after each of the run's looks.

    Beside those of `Traces`, the quantities are ``motor_temperature`` and a battery's ``temperature`` [°C], ``error``
    (position less target, in rad or m), and a free base's ``peak_tilt`` [degrees] and ``lowest_height`` [m] so far.
    """

    def __init__(self, simulation: Simulation) -> None:
        self._simulation, pipeline, coupling = simulation, simulation.pipeline, simulation.coupling
        joints, self._limits = pipeline.joint_names, LimitColumns(pipeline)
        self._base = np.full(len(_OF_BASE), math.nan)
        self._keys = [
            *((quantity, name) for quantity in ("error", "shortfall", *_OF_JOINTS) for name in joints),
            *((quantity, name) for quantity in _OF_BATTERIES for name in pipeline.battery_names),
            *((quantity, "") for quantity in _OF_BASE),
            *self._limits.keys,
        ]
        # Position and target stand in the places of error and shortfall, until a block is full.
        self._views = [coupling.seen["position"][0], coupling.orders["target_position"][0]]
        self._views += [*(getattr(pipeline.outputs, name)[0] for name in (*_OF_JOINTS, *_OF_BATTERIES)), self._base]
        self._wraps = np.isin(joints, pipeline.config.settings.continuous_joints)
        self._block, self._filled = np.empty((_BLOCK, len(self._keys))), 0
        self._envelope = Envelope(len(self._keys))
        self._closed = 0
        self._recent: deque[tuple[int, Array]] = deque(
            maxlen=min(round((BEFORE + AFTER) / simulation.dt / _BLOCK) + 3, _MOST_BLOCKS)
        )
        self.look()

    def tick(self, time: float) -> None:
        """Take the next tick."""
        if self._filled == _BLOCK:
            self._close_block()
        np.concatenate([*self._views, self._limits.numbers()], out=self._block[self._filled])
        self._filled += 1

    def look(self) -> None:
        """Take what the run has judged of a fall."""
        if self._simulation.robot.floating:
            self._base[:] = [getattr(self._simulation.coupling.wiring, name).numpy()[0, 0] for name in _OF_BASE]

    def end(self) -> Traces:
        """Take the state after the last tick, and return all signals."""
        self.tick(self._simulation.time)
        self._close_block()
        firsts, lows, highs = self._envelope.read()
        if self._recent:  # in place of the stretches that begin among them
            start, rows = self._recent[0][0], np.vstack([rows for _, rows in self._recent])
            before, after = firsts.searchsorted([start, start + len(rows)])
            firsts = np.concatenate([firsts[:before], start + np.arange(len(rows)), firsts[after:]])
            lows, highs = (np.vstack([kept[:before], rows, kept[after:]]) for kept in (lows, highs))
        times, signals = firsts * self._simulation.dt, Signals()
        for (quantity, name), low, high in zip(self._keys, lows.T, highs.T, strict=True):
            if np.isfinite(high).any():
                both = np.repeat(times, 2), np.column_stack([low, high]).ravel()
                changes = np.flatnonzero(np.diff(high, prepend=math.inf))
                held = times[changes], high[changes]
                signals.setdefault(quantity, {})[name] = held if quantity in CAUSE_FIELDS else both
        return Traces(signals)

    def _close_block(self) -> None:
        rows, self._filled = self._block[: self._filled], 0
        error, second, effort, demand = np.split(rows[:, : 4 * len(self._wraps)], 4, axis=1)
        error -= second
        error -= self._wraps * math.tau * np.rint(error / math.tau)
        second[:] = np.abs(effort - demand)
        rows = np.where(np.isfinite(rows), rows, math.nan)
        self._envelope.add(rows)
        if self._closed * self._simulation.dt <= self._simulation.coupling.seen["events"].min() + AFTER:
            self._recent.append((self._closed, rows))
        self._closed += len(rows)
