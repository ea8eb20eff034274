"""What a run comes to: its figures for each world."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from actuator_sim.flags import CUTOFF_NAMES
from actuator_sim.pipeline.bus_rise import RISE_ADVICE, rise_levels
from actuator_sim.pipeline.ends import Ends, ends_within_run
from actuator_sim.pipeline.pipeline import Pipeline
from actuator_sim.pipeline.trip_summary import TripSummary
from actuator_sim.pipeline.trips import knows_its_levels
from actuator_sim.report.output import finite

Figures = dict[str, Any]


class Summary:
    """The statistics of a pipeline that has run. `figures` are in s, Wh, Ah, A, V, N·m and °C, or ``None``."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._charges = pipeline, pipeline.outputs.state_of_charge.copy()
        self._cause_names, self._trips = pipeline.config.causes, TripSummary(pipeline)
        self._knows_levels = [knows_its_levels(pipeline.config, name) for name in pipeline.battery_names]
        self._joints, self._packs, self._worlds = map(pipeline.statistics.total.read, ("joint", "battery", "world"))
        self._ran_away = self._packs["highest_voltage"] > rise_levels(pipeline)
        self._ends = ends_within_run(pipeline)

    def figures(self, world: int, ends: Ends | None = None) -> Figures:
        """Return one world's figures: of the whole robot, of each battery and of each joint.

        Without ``ends``, a pack has a run time only if it has ended within the run.
        """
        ends = ends or self._ends
        names, joints = self._pipeline.joint_names, {key: sums[world] for key, sums in self._joints.items()}
        duration = float(self._worlds["duration"][world, 0])
        hottest = float(joints["hottest"].max(initial=-math.inf))
        return {
            "duration": duration,
            "limited_share": float(self._worlds["limited_time"][world, 0]) / (duration or 1),
            "limited_by": self._causes(np.bitwise_or.reduce(joints["causes"], initial=0)),
            "first_limited_time": finite(self._worlds["first_limited"][world, 0]),
            **self._trips.world(world),
            "voltage_headroom": finite(joints["least_headroom"].min(initial=math.inf)),
            "hottest_motor": names[joints["hottest"].argmax()] if math.isfinite(hottest) else None,
            "hottest_temperature": finite(hottest),
            "batteries": {
                name: self._battery(world, number, duration, ends)
                for number, name in enumerate(self._pipeline.battery_names)
            },
            "joints": {
                name: {
                    "limited_share": float(joints["limited_time"][number]) / (duration or 1),
                    "limited_by": self._causes(joints["causes"][number]),
                    "peak_demand": float(joints["peak_demand"][number]),
                    "voltage_headroom": finite(joints["least_headroom"][number]),
                    "peak_temperature": finite(joints["hottest"][number]),
                    **self._trips.joint(world, number),
                }
                for number, name in enumerate(names)
            },
        }

    def warnings(self, world: int) -> list[str]:
        """Return where one world's packs gave or took more than real ones could have."""
        found = []
        for number, name in enumerate(self._pipeline.battery_names):
            if self._packs["floor_time"][world, number]:
                found.append(f"min_voltage held {name} up: a real pack would have sagged further")
            sagged = self._packs["deepest_sag"][world, number] > 0.5
            if sagged and not self._knows_levels[number] and not self._trips.browned_out(world, number):
                found.append(f"{name} fell under half of its voltage at rest: real drivers would have dropped out")
            if self._ran_away[world, number]:
                found.append(f"the bus of {name} rose far above its source: {RISE_ADVICE}")
        return found

    def _causes(self, bits: int) -> list[str]:
        return [name for bit, name in self._cause_names.items() if int(bits) & bit]

    def _battery(self, world: int, number: int, duration: float, ends: Ends) -> Figures:
        lasted, cause = finite(ends.time[world, number]), CUTOFF_NAMES.get(int(ends.cause[world, number]))
        sums = {key: sums[world, number].item() for key, sums in self._packs.items()}
        stops = self._causes(ends.trips[world, number])
        cause = stops[0] if stops else cause
        if self._trips.browned_out(world, number):
            sums["lowest_voltage"] = self._trips.lowest_voltage(world, number)
        return {
            "energy_wh": sums["energy"] / 3600,
            "charge_ah": sums["charge"] / 3600,
            "mean_current": sums["charge"] / (duration or 1),
            "peak_current": finite(sums["peak_current"]),
            "lowest_voltage": finite(sums["lowest_voltage"]),
            "highest_voltage": sums["highest_voltage"] or None,
            "brake_energy_wh": sums["brake_energy"] / 3600 if self._pipeline.config.batteries[number].brake else None,
            "final_state_of_charge": finite(self._charges[world, number]),
            "run_time": lasted if cause else None,
            "run_time_cause": cause,
            "run_ended_by_trip": bool(stops),
            "run_time_more_than": None if cause else lasted,
            "run_energy_wh": float(ends.energy[world, number]) / 3600 if cause else None,
            "run_limited_time": finite(ends.short[world, number]),
            "run_limited_by": self._causes(ends.short_by[world, number]),
            "cutoffs": sums["cutoffs"],
            "first_cutoff_time": finite(sums["first_cutoff"]),
            "first_cutoff_cause": CUTOFF_NAMES.get(sums["first_cause"]),
            "floor_time": sums["floor_time"],
            "bus_ran_away": bool(self._ran_away[world, number]),
            **self._trips.battery(world, number, sums),
        }
