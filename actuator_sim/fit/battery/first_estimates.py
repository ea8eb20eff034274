"""What the segments show before any fit: the cell's size, and how their charges line up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from actuator_sim.fit.battery.segments import Segment
from actuator_sim.offline.table import Array

ALIKE = 0.0025
"""Segments that rest within this share of the fullest one's voltage count as full. After one charger's work, such a
difference tells how long the cell has rested, not how much it holds."""


@dataclass(frozen=True)
class FirstEstimates:
    """Rough figures for one cell."""

    resistance: float
    """From one row to the next [Ω]."""
    amperes: float
    """The RMS current of the hardest segment."""
    volts: float
    """The median voltage."""
    full_voltage: float
    """At the fullest point."""
    span: float
    """Charge between the fullest and the emptiest point [Ah]."""
    offsets: Array
    """How far each segment's fullest point is under the fullest of all [Ah]."""
    full: NDArray[np.bool_]
    """The segments whose offset is surely 0."""
    curve: tuple[Array, Array]
    """Depths [Ah], rising, and the voltage at rest there."""


def estimate(segments: Sequence[Segment]) -> FirstEstimates:
    """Line the segments up by voltage, from the fullest down."""
    rises = np.concatenate([np.diff(one.current[one.rows > 0]) for one in segments])
    falls = -np.concatenate([np.diff(one.voltage[one.rows > 0]) for one in segments])
    volts = float(np.median(np.concatenate([one.voltage for one in segments])))
    amperes = max(float(np.sqrt(np.mean(one.current**2))) for one in segments)
    resistance = float(np.clip(rises @ falls / max(rises @ rises, 1e-30), 1e-3 * volts / amperes, volts / amperes / 4))
    # The pairs add about as much again to what shows within one row.
    rests = [one.voltage + 2 * resistance * one.current for one in segments]
    tops = [int(np.flatnonzero(one.depth <= 1e-5 * one.depth.max())[-1]) for one in segments]
    tops = [0 if one.depth[0] <= 1e-3 * one.depth.max() else top for one, top in zip(segments, tops, strict=True)]
    top_voltages = np.array([rest[top] for rest, top in zip(rests, tops, strict=True)])
    rested = np.array([abs(one.current[top]) < 0.05 * amperes for one, top in zip(segments, tops, strict=True)])
    trusted = rested if top_voltages[rested].max(initial=0) > 0.98 * top_voltages.max() else np.ones_like(rested)
    full_voltage = float(top_voltages[trusted].max())
    full = trusted & (top_voltages >= full_voltage * (1 - ALIKE))

    offsets, depths, voltages = np.zeros(len(segments)), np.empty(0), np.empty(0)
    floor = np.inf  # the voltage at rest at the deepest point so far
    for index in np.argsort(-top_voltages):
        if len(depths) and top_voltages[index] < full_voltage * (1 - ALIKE):
            # Under the segments so far, the voltage is taken to go on falling as it has.
            end = int(0.8 * len(depths))
            slope = max(full_voltage - voltages[end], 1e-3 * volts) / max(depths[end], 1e-9)
            below = max(voltages[end] - top_voltages[index], 0) / slope if top_voltages[index] < floor else 0
            offsets[index] = depths[end] + below if below else np.interp(-top_voltages[index], -voltages, depths)
        floor = min(floor, rests[index][segments[index].depth >= 0.95 * segments[index].depth.max()].max())
        sample = slice(None, None, len(rests[index]) // 2000 + 1)
        # Sorting both pairs equal ranks: a curve that falls whatever the noise.
        depths = np.sort(np.append(depths, offsets[index] + segments[index].depth[sample]))
        voltages = -np.sort(-np.append(voltages, rests[index][sample]))
    span = max(offset + one.depth.max() for offset, one in zip(offsets, segments, strict=True))
    return FirstEstimates(resistance, amperes, volts, full_voltage, float(span), offsets, full, (depths, voltages))
