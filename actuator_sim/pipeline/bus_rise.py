"""The voltage above which braking has lifted a bus far above its source, where no driver's trip says so."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from actuator_sim.config.schema import Battery
from actuator_sim.flags import Limit
from actuator_sim.pipeline.trips import fed_joints, trip_levels

if TYPE_CHECKING:
    from actuator_sim.pipeline.pipeline import Pipeline

RISE_ADVICE = (
    "braking returned more than the source takes back, which would trip or damage real drivers. "
    "Give the battery its brake and capacitance, and each driver its overvoltage"
)
_FAR = 1.25  # times the source's voltage
_HELD = 1.02  # times a brake's voltage, up to which the brake is holding the bus


def _highest(pipeline: Pipeline, battery: Battery, key: str) -> NDArray[np.float64]:
    """Return, for each world, the most that a battery's key is or that the script makes it. NaN without that key."""
    name, config = f"batteries.{battery.name}.{key}", pipeline.config
    if name not in (keys := config.keys()):
        return np.full(pipeline.worlds, math.nan)
    rows = np.array(pipeline.live.get(name), float)
    scripted: list[Any] = [event.value for event in config.script if event.parameter == name]
    scripted += keys[name][0].column(keys[name][1]) if scripted else []
    most = np.fmax(rows.reshape(len(rows), -1).max(axis=1), max(map(np.max, scripted), default=math.nan))
    return np.resize(most, pipeline.worlds)


def rise_levels(pipeline: Pipeline) -> NDArray[np.float64]:
    """Return the voltage [V] above which each bus has run away, with the shape (worlds, batteries).

    It is infinite where every driver has an ``overvoltage``, and NaN for a source whose voltage is unknown.
    """
    levels = np.full(pipeline.outputs.voltage.shape, math.inf)
    unguarded = np.isnan(trip_levels(pipeline, Limit.OVERVOLTAGE))
    for number, (battery, fed) in enumerate(zip(pipeline.config.batteries, fed_joints(pipeline.config), strict=True)):
        cell, cells, nominal, held, brake = (
            _highest(pipeline, battery, key)
            for key in ("ocv_voltage", "series_cells", "nominal_voltage", "voltage", "brake.voltage")
        )
        source = np.fmax.reduce([cell * cells, nominal, held])
        level = np.maximum(_FAR * source, _HELD * np.nan_to_num(brake))
        levels[:, number] = np.where(unguarded[:, fed].any(axis=1), level, math.inf)
    return levels
