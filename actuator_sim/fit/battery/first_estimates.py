"""What the runs show before any fit: the cell's size, and how their charges line up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from actuator_sim.fit.battery.segments import Run
from actuator_sim.offline.table import Array

ALIKE = 0.0025
"""Runs that rest within this share of the fullest one's voltage count as full. After one charger's work, such a
difference tells how long the cell has rested, not how much it holds."""


@dataclass(frozen=True)
class FirstEstimates:
    """Rough figures for one cell."""

    resistance: float
    """From one row to the next [Ω]."""
    amperes: float
    """The RMS current of the hardest run."""
    volts: float
    """The median voltage."""
    full_voltage: float
    """At the fullest point."""
    span: float
    """Charge between the fullest and the emptiest point [Ah]."""
    offsets: Array
    """How far each run's fullest point is under the fullest of all [Ah]."""
    full: NDArray[np.bool_]
    """The runs whose offset is surely 0."""
    curve: tuple[Array, Array]
    """Depths [Ah], rising, and the voltage at rest there."""


def estimate(runs: Sequence[Run]) -> FirstEstimates:
    """Line the runs up by voltage, from the fullest down."""
    rises = np.concatenate([np.diff(run.current[run.rows > 0]) for run in runs])
    falls = -np.concatenate([np.diff(run.voltage[run.rows > 0]) for run in runs])
    volts = float(np.median(np.concatenate([run.voltage for run in runs])))
    amperes = max(float(np.sqrt(np.mean(run.current**2))) for run in runs)
    resistance = float(np.clip(rises @ falls / max(rises @ rises, 1e-30), 1e-3 * volts / amperes, volts / amperes / 4))
    # The pairs add about as much again to what shows within one row.
    rests = [run.voltage + 2 * resistance * run.current for run in runs]
    tops = [int(np.flatnonzero(run.depth <= 1e-5 * run.depth.max())[-1]) for run in runs]
    tops = [0 if run.depth[0] <= 1e-3 * run.depth.max() else top for run, top in zip(runs, tops, strict=True)]
    top_voltages = np.array([rest[top] for rest, top in zip(rests, tops, strict=True)])
    rested = np.array([abs(run.current[top]) < 0.05 * amperes for run, top in zip(runs, tops, strict=True)])
    trusted = rested if top_voltages[rested].max(initial=0) > 0.98 * top_voltages.max() else np.ones_like(rested)
    full_voltage = float(top_voltages[trusted].max())
    full = trusted & (top_voltages >= full_voltage * (1 - ALIKE))

    offsets, depths, voltages = np.zeros(len(runs)), np.empty(0), np.empty(0)
    floor = np.inf  # the voltage at rest at the deepest point so far
    for index in np.argsort(-top_voltages):
        if len(depths) and top_voltages[index] < full_voltage * (1 - ALIKE):
            # Under the runs so far, the voltage is taken to go on falling as it has.
            end = int(0.8 * len(depths))
            slope = max(full_voltage - voltages[end], 1e-3 * volts) / max(depths[end], 1e-9)
            below = max(voltages[end] - top_voltages[index], 0) / slope if top_voltages[index] < floor else 0
            offsets[index] = depths[end] + below if below else np.interp(-top_voltages[index], -voltages, depths)
        floor = min(floor, rests[index][runs[index].depth >= 0.95 * runs[index].depth.max()].max())
        sample = slice(None, None, len(rests[index]) // 2000 + 1)
        # Sorting both pairs equal ranks: a curve that falls whatever the noise.
        depths = np.sort(np.append(depths, offsets[index] + runs[index].depth[sample]))
        voltages = -np.sort(-np.append(voltages, rests[index][sample]))
    span = max(offset + run.depth.max() for offset, run in zip(offsets, runs, strict=True))
    return FirstEstimates(resistance, amperes, volts, full_voltage, float(span), offsets, full, (depths, voltages))
