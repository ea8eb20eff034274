"""When and why each pack ends: it switches off, a driver that it feeds is latched off, or its computer resets."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from actuator_sim.actuators.trip_statistics import ANY_TRIP
from actuator_sim.config.schema import Config
from actuator_sim.pipeline.statistics import Sums
from actuator_sim.pipeline.trips import battery_setting, fed_joints
from actuator_sim.pipeline.worlds import Ids

if TYPE_CHECKING:
    from actuator_sim.pipeline.pipeline import Pipeline

TRIPPED = -1
"""The cause of an end that is no cut-off, but a latched trip or a computer's reset."""


@dataclass
class Ends:
    """Each array has the shape (worlds, batteries). A pack with no ``cause`` lasts for more than its ``time``."""

    time: NDArray[np.float64]
    """[s]; NaN for a pack that has no capacity and did not trip."""
    cause: NDArray[np.int32]
    """A `Cutoff`, `TRIPPED`, or 0."""
    trips: NDArray[np.int32]
    """With `TRIPPED`, the trip's causes, as bits of `Config.causes`."""
    energy: NDArray[np.float64]
    """What it gave in that time [J]."""
    short: NDArray[np.float64]
    """When [s] the pass began in which one of its joints first fell short for a new reason, or NaN.

    A trip after which drivers restart counts in the first pass too.
    """
    short_by: NDArray[np.int32]
    """That reason, as bits of `Config.causes`."""

    def add(self, sums: Sums, scale: NDArray[np.float64] | float, going: NDArray[np.bool_]) -> None:
        """Count a pass of the packs that are ``going``, each up to its first cut-off, or a trip that ends it."""
        tripped = sums["first_stop"] < sums["first_cutoff"]
        time = np.minimum(np.where(tripped, sums["first_stop"], sums["first_cutoff"]), sums["duration"])
        energy = np.where(tripped, sums["energy"] - sums["stopped_energy"], sums["first_energy"])
        restarts = going & (sums["first_trip"] < time) & (self.short_by == 0)
        self.short[restarts] = (self.time + scale * sums["first_trip"])[restarts]
        others = sums["trip_causes"] & ~sums["stop_causes"]
        self.short_by[restarts] = np.where(others != 0, others, sums["trip_causes"])[restarts]
        self.time += np.where(going, scale * time, 0)
        self.energy += np.where(going, scale * energy, 0)
        self.cause[going] = np.where(tripped, TRIPPED, sums["first_cause"])[going]
        self.trips[going] = np.where(tripped, sums["stop_causes"], 0)[going]


def ends_so_far(pipeline: Pipeline, ids: Ids = None) -> Ends:
    """Return the ends that the ticks so far have brought. Where a pack has a ``time_scale`` they count for nothing."""
    sums = battery_sums(pipeline, ids)
    ends = no_ends(sums["duration"].shape)
    ends.add(sums, 1.0, np.full(ends.cause.shape, not is_scaled(pipeline)))
    return ends


def ends_within_run(pipeline: Pipeline, ids: Ids = None) -> Ends:
    """Return `ends_so_far`, with no time for a pack that has not ended."""
    ends = ends_so_far(pipeline, ids)
    ends.time[ends.cause == 0] = math.nan
    return ends


def is_scaled(pipeline: Pipeline) -> bool:
    """Return whether any pack's time is not real time."""
    return has_time_scale(pipeline.config) or bool((battery_setting(pipeline, "time_scale") != 1).any())


def no_ends(shape: tuple[int, ...]) -> Ends:
    """Return the ends of packs that have not run."""
    cause, trips, short_by = np.zeros((3, *shape), np.int32)
    return Ends(np.zeros(shape), cause, trips, np.zeros(shape), np.full(shape, math.nan), short_by)


def battery_sums(pipeline: Pipeline, ids: Ids = None) -> Sums:
    """Return the batteries' total statistics, with the ``trip_causes`` of the joints that each feeds."""
    total = pipeline.statistics.total
    trips = by_battery(total.field("joint", "causes", ids) & ANY_TRIP, fed_joints(pipeline.config))
    return {**total.read("battery", ids), **total.read("battery trips", ids), "trip_causes": trips}


def by_battery(bits: NDArray[np.int32], fed: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Return the bits that any of each battery's joints has, with the shape (worlds, batteries)."""
    rows = [np.bitwise_or.reduce(bits[:, joints], axis=1) for joints in fed]
    return np.array(rows, np.int32).reshape(len(fed), len(bits)).T


def has_time_scale(config: Config) -> bool:
    """Return whether the parameters or the script give a pack a ``time_scale``."""
    scaled = any(battery.pack.column("time_scale") != [1] for battery in config.batteries)
    return scaled or any(event.parameter.endswith(".time_scale") for event in config.script)
