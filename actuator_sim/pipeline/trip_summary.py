"""The trips of a run: their figures for each world."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from actuator_sim.flags import LIMIT_NAMES, Limit
from actuator_sim.pipeline.figure_arrays import Figures, known, named
from actuator_sim.pipeline.statistics import Sums
from actuator_sim.pipeline.trips import VOLTAGE_TRIPS, fed_joints, given_levels, trip_causes, trip_levels
from actuator_sim.pipeline.worlds import Ids
from actuator_sim.report.output import finite

if TYPE_CHECKING:
    from actuator_sim.pipeline.pipeline import Pipeline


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
    """The trips in some worlds of a pipeline that has run. Figures are in s, Wh, A, V and °C, with a row a world."""

    def __init__(self, pipeline: Pipeline, ids: Ids) -> None:
        total, self._names, rows = pipeline.statistics.total, pipeline.joint_names, slice(None) if ids is None else ids
        self._joints, self._causes, self._packs = (
            total.read(f"{one} trips", ids) for one in ("joint", "cause", "battery")
        )
        self._limits, self._fed = total.field("joint", "causes", ids), fed_joints(pipeline.config)
        happened = self._causes["cause_count"].max(axis=0, initial=0)
        self._kinds = {
            bit: name for bit, name in trip_causes(pipeline.config).items() if happened[bit.bit_length() - 1]
        }
        self._levels = {bit: trip_levels(pipeline, bit)[rows] for bit in self._kinds}
        self._margins = _voltage_margins(pipeline)[rows]
        self._under = (self._limits & Limit.UNDERVOLTAGE != 0)[:, None] & self._fed
        self.browned_out: NDArray[np.bool_] = np.any(self._under, axis=2)
        """Whether a driver on each battery tripped on under-voltage."""

    def worlds(self) -> Figures:
        """Return each world's ``trips``, an entry for each cause with the earliest first, and what they come to."""
        places = [bit.bit_length() - 1 for bit in self._kinds]
        counts = self._causes["cause_count"][:, places].sum(axis=1)
        trips, causes = (named(np.zeros_like(counts), lambda _: []) for _ in range(2))
        for world in np.flatnonzero(counts).tolist():
            trips[world] = sorted(self._trips(world), key=lambda trip: trip["first_time"])
            causes[world] = [trip["cause"] for trip in trips[world]]
        margin = known(self._margins.min(axis=1), counts == 0)
        nearest = np.where(np.isnan(margin), 0, np.array(VOLTAGE_TRIPS)[self._margins.argmin(axis=1)])
        return {
            "trip_count": counts,
            "tripped_by": causes,
            "first_trip_time": known(self._causes["cause_first"][:, places].min(axis=1, initial=math.inf)),
            "trip_margin": margin,
            "nearest_trip": named(nearest, LIMIT_NAMES.get),
            "trips": trips,
        }

    def joints(self) -> Figures:
        """Return how often each joint was tripped, and when first."""
        return {"trip_count": self._joints["joint_count"], "first_trip_time": known(self._joints["joint_first"])}

    def batteries(self, sums: Sums) -> Figures:
        """Return what each battery with these ``sums`` gave before the first trip of a joint that it feeds."""
        own = self._packs
        first = known(own["first_trip"], own["first_trip"] != 0)
        fed = np.where(self._fed, self._joints["joint_first"][:, None], math.inf)
        return {
            "first_trip_time": known(fed.min(axis=2, initial=math.inf)),
            "energy_before_trip_wh": known((sums["energy"] - own["later_energy"]) / 3600, first == first),
            "mean_current_before_trip": (sums["charge"] - own["later_charge"]) / first,
        }

    def lowest_voltages(self, sums: Sums) -> NDArray[np.float64]:
        """Return the lowest voltage of each battery with these ``sums``.

        Drivers trip a tick late, and that tick's voltage is one that no real bus reaches. Their level stands for it.
        """
        levels = np.where(self._under, self._levels.get(Limit.UNDERVOLTAGE, self._limits)[:, None], math.inf)
        later = np.fmin(self._packs["later_lowest"], self._packs["last_voltage"])
        tripped = np.fmin(np.fmin.reduce(levels, axis=2, initial=math.inf), later)
        return known(np.where(self.browned_out, tripped, sums["lowest_voltage"]))

    def _trips(self, world: int) -> Iterator[Figures]:
        for bit, cause in self._kinds.items():
            count, first = (self._causes[key][world, bit.bit_length() - 1] for key in ("cause_count", "cause_first"))
            if count:
                joints = self._limits[world] & bit != 0
                yield {
                    "cause": cause,
                    "joints": [self._names[number] for number in np.flatnonzero(joints)],
                    "first_time": float(first),
                    "count": int(count),
                    "latched": bool((self._joints["joint_latched"][world] & bit).any()),
                    "level": finite(np.fmax.reduce(self._levels[bit][world, joints], initial=math.nan)),
                }
