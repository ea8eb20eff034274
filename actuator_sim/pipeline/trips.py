"""Which of a set-up's causes are trips, and the levels at which its drivers, computers and packs switch off."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from actuator_sim.actuators.trip_statistics import ANY_TRIP
from actuator_sim.config.schema import Config
from actuator_sim.flags import Limit

if TYPE_CHECKING:
    from actuator_sim.pipeline.pipeline import Pipeline

_LEVEL_KEYS = {
    Limit.OVERVOLTAGE: "actuators.{group}.driver.overvoltage",
    Limit.OVERTEMPERATURE: "actuators.{group}.driver.overtemperature",
    Limit.COMPUTER: "batteries.{battery}.computer.min_voltage",
}
VOLTAGE_TRIPS = Limit.UNDERVOLTAGE, Limit.OVERVOLTAGE, Limit.COMPUTER
"""Those whose level is a voltage on the bus."""


def trip_causes(config: Config) -> dict[int, str]:
    """Return the name of each bit of ``limit`` that stands for a trip."""
    return {bit: name for bit, name in config.causes.items() if bit & ANY_TRIP}


def trip_levels(pipeline: Pipeline, bit: int) -> NDArray[np.float64]:
    """Return the level [V or °C] of one kind of trip, with the shape (worlds, joints). NaN where there is none."""
    levels, keys = np.full(pipeline.outputs.limit.shape, math.nan), pipeline.config.keys()
    if bit == Limit.UNDERVOLTAGE:  # which has a default
        levels[:] = pipeline.undervoltage_levels()
    for group in pipeline.config.groups if bit in _LEVEL_KEYS else ():
        if (key := _LEVEL_KEYS[bit].format(group=group.name, battery=group.battery)) in keys:
            columns = [pipeline.joint_names.index(joint) for joint in group.joints]
            levels[:, columns] = np.array(pipeline.live.get(key), float)
    return np.where(np.isfinite(levels) & (levels > 0), levels, math.nan)


def battery_setting(pipeline: Pipeline, key: str) -> NDArray[np.float64]:
    """Return a key that every battery has, with the shape (worlds, batteries)."""
    tables = (pipeline.live.get(f"{battery.pack.block.path}.{key}") for battery in pipeline.config.batteries)
    return np.array([np.resize(table, pipeline.worlds) for table in tables], float).reshape(-1, pipeline.worlds).T


def protection_levels(pipeline: Pipeline, key: str) -> NDArray[np.float64]:
    """Return a `battery_setting` that is a protection's limit, for the whole pack: voltages are given for a cell."""
    cells = np.nan_to_num(pipeline.outputs.cells, nan=1.0) if key in ("cutoff_voltage", "overvoltage") else 1
    return battery_setting(pipeline, key) * cells


def protection_delays(pipeline: Pipeline, key: str) -> NDArray[np.float64]:
    """Return for how long [s] each pack must be past the limit that ``key`` names before it switches off."""
    return battery_setting(pipeline, f"{key.removesuffix('_voltage')}_delay")


def bus_levels(pipeline: Pipeline) -> dict[int, list[float]]:
    """Return the voltages [V] at which each cause switches joints off. Those of `Limit.POWER` are packs' cut-offs."""
    cutoffs = protection_levels(pipeline, "cutoff_voltage")
    levels = {bit: trip_levels(pipeline, bit) for bit in VOLTAGE_TRIPS} | {Limit.POWER: cutoffs[cutoffs > 0]}
    return {bit: distinct_levels(own) for bit, own in levels.items()}


def distinct_levels(levels: NDArray[np.float64]) -> list[float]:
    """Return the different ones among some of `trip_levels`, from the lowest up."""
    return [float(level) for level in np.unique(levels[~np.isnan(levels)])]


def fed_joints(config: Config) -> NDArray[np.bool_]:
    """Return which joints each battery feeds, with the shape (batteries, joints)."""
    return np.asarray(np.equal.outer(np.arange(len(config.batteries)), config.feeders()), bool)


def given_levels(pipeline: Pipeline) -> NDArray[np.float64]:
    """Return the highest voltage [V] under which the parameters say that a battery's drivers or computer drop out.

    The shape is (worlds, batteries). NaN where they give none, and only the default trip acts.
    """
    levels = np.zeros(pipeline.outputs.voltage.shape)
    for number, battery in enumerate(pipeline.config.batteries):
        keys = [
            f"{g.driver.block.path}.undervoltage"
            for g in pipeline.config.groups
            if g.driver and g.battery == battery.name
        ]
        for key in keys + [f"batteries.{battery.name}.computer.min_voltage"] * bool(battery.computer):
            levels[:, number] = np.fmax(
                levels[:, number], np.fmax.reduce(np.array(pipeline.live.get(key), float), axis=1)
            )
    return np.where(levels > 0, levels, math.nan)


def knows_its_levels(config: Config, battery: str) -> bool:
    """Return whether the parameters say at what voltage each driver on this battery drops out."""
    drivers = [group.driver for group in config.groups if group.battery == battery]
    return bool(drivers) and all(one and all(level > 0 for level in one.column("undervoltage")) for one in drivers)
