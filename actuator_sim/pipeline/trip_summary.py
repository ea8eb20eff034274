"""The trips of a run: their figures for each world."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actuator_sim.flags import LIMIT_NAMES, Limit
from actuator_sim.pipeline.pipeline import Pipeline
from actuator_sim.pipeline.trips import VOLTAGE_TRIPS, fed_joints, given_levels, trip_causes, trip_levels
from actuator_sim.report.output import finite


def _voltage_margins(pipeline: Pipeline) -> NDArray[np.float64]:
    """Return how near [V] any bus came to each of `VOLTAGE_TRIPS`, with the shape (worlds, kinds), or infinity.

    The default under-voltage trip is only a backstop, so it counts only in a world that gives some level.
    """
    total, config = pipeline.statistics.total, pipeline.config
    lowest, highest = (total.field("battery", key).astype(float) for key in ("lowest_voltage", "highest_voltage"))
    under, over = (trip_levels(pipeline, bit) for bit in (Limit.UNDERVOLTAGE, Limit.OVERVOLTAGE))
    margins = {bit: [np.full(pipeline.worlds, math.inf)] for bit in VOLTAGE_TRIPS}
    for number, (battery, fed) in enumerate(zip(config.batteries, fed_joints(config), strict=True)):
        margins[Limit.UNDERVOLTAGE] += list(lowest[:, number] - under[:, fed].T)
        margins[Limit.OVERVOLTAGE] += list(over[:, fed].T - highest[:, number])
        if battery.computer:
            levels = np.array(pipeline.live.get(f"{battery.computer.block.path}.min_voltage"), float)[:, 0]
            margins[Limit.COMPUTER].append(lowest[:, number] - np.where(levels > 0, levels, math.nan))
    given = np.isfinite(np.hstack((given_levels(pipeline), over))).any(axis=1, keepdims=True)
    return np.where(given, np.transpose([np.fmin.reduce(rows) for rows in margins.values()]), math.inf)


class TripSummary:
    """The trips of a pipeline that has run. Figures are in s, Wh, A, V and °C, or ``None``."""

    def __init__(self, pipeline: Pipeline) -> None:
        total, self._names = pipeline.statistics.total, pipeline.joint_names
        self._joints, self._causes, self._packs = map(total.read, ("joint trips", "cause trips", "battery trips"))
        self._limits, self._fed = total.field("joint", "causes"), fed_joints(pipeline.config)
        happened = self._causes["cause_count"].max(axis=0)
        self._kinds = {
            bit: name for bit, name in trip_causes(pipeline.config).items() if happened[bit.bit_length() - 1]
        }
        self._levels = {bit: trip_levels(pipeline, bit) for bit in self._kinds}
        self._margins = _voltage_margins(pipeline)

    def world(self, world: int) -> dict[str, Any]:
        """Return a world's ``trips``, an entry for each cause with the earliest first, and what they come to."""
        trips: list[dict[str, Any]] = []
        for bit, cause in self._kinds.items():
            count, first = (self._causes[key][world, bit.bit_length() - 1] for key in ("cause_count", "cause_first"))
            if count:
                joints = self._limits[world] & bit != 0
                level = np.fmax.reduce(self._levels[bit][world, joints], initial=math.nan)
                trips.append(
                    {
                        "cause": cause,
                        "joints": [self._names[number] for number in np.flatnonzero(joints)],
                        "first_time": float(first),
                        "count": int(count),
                        "latched": bool((self._joints["joint_latched"][world] & bit).any()),
                        "level": finite(level),
                    }
                )
        trips.sort(key=lambda trip: trip["first_time"])
        margin = None if trips else finite(self._margins[world].min())
        return {
            "trip_count": sum(trip["count"] for trip in trips),
            "tripped_by": [trip["cause"] for trip in trips],
            "first_trip_time": trips[0]["first_time"] if trips else None,
            "trip_margin": margin,
            "nearest_trip": None if margin is None else LIMIT_NAMES[VOLTAGE_TRIPS[self._margins[world].argmin()]],
            "trips": trips,
        }

    def joint(self, world: int, number: int) -> dict[str, Any]:
        """Return how often a joint was tripped, and when first."""
        count, first = (self._joints[key][world, number] for key in ("joint_count", "joint_first"))
        return {"trip_count": int(count), "first_trip_time": finite(first)}

    def battery(self, world: int, number: int, sums: Mapping[str, float]) -> dict[str, Any]:
        """Return what a battery with these ``sums`` gave before the first trip of a joint that it feeds."""
        own = {key: values[world, number].item() for key, values in self._packs.items()}
        first = finite(own["first_trip"])
        return {
            "first_trip_time": finite(self._joints["joint_first"][world, self._fed[number]].min(initial=math.inf)),
            "energy_before_trip_wh": (sums["energy"] - own["later_energy"]) / 3600 if first else None,
            "mean_current_before_trip": (sums["charge"] - own["later_charge"]) / first if first else None,
        }

    def browned_out(self, world: int, number: int) -> bool:
        """Return whether a driver on this battery tripped on under-voltage."""
        return bool((self._limits[world, self._fed[number]] & Limit.UNDERVOLTAGE).any())

    def lowest_voltage(self, world: int, number: int) -> float:
        """Return the lowest voltage of a battery that has `browned_out`.

        Drivers trip a tick late, and that tick's voltage is one that no real bus reaches. Their level stands for it.
        """
        tripped = self._fed[number] & (self._limits[world] & Limit.UNDERVOLTAGE != 0)
        later = [self._packs[key][world, number] for key in ("later_lowest", "last_voltage")]
        return float(np.nanmin([*self._levels[Limit.UNDERVOLTAGE][world, tripped], *later]))
