"""What surrounds any battery: its other consumers, its charger, and the protection that switches it off."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import warp as wp

from actuator_sim.actuators.bus import consumer_current
from actuator_sim.actuators.fusion.steps import Field, Law
from actuator_sim.actuators.part import Part
from actuator_sim.errors import ConfigError
from actuator_sim.flags import Cutoff
from actuator_sim.parameters import Parameter

_ROUNDING = 0.9999  # a float32 sum of ticks may fall just short of a delay
_TIMERS = ("low_for", "high_for", "heavy_for", "hot_for", "off_for")  # [s]
_COOLING = 5.0  # how far under its limit [K] a hot pack must be to recover


@wp.func
def _finite_load(load_current: float) -> float:
    return wp.where(wp.abs(load_current) < 1.0e6, load_current, 0.0)


@wp.func
def _elapsed(time: float, delay: float) -> bool:
    return time > 0.0 and time >= delay * _ROUNDING


@wp.func
def _trip(
    tripped: int,
    low_for: float,
    high_for: float,
    heavy_for: float,
    hot_for: float,
    charge_level: float,
    cutoff_delay: float,
    overvoltage_delay: float,
    overcurrent_delay: float,
    overtemperature_delay: float,
) -> int:
    if tripped != 0:
        return tripped
    if _elapsed(heavy_for, overcurrent_delay):
        return Cutoff.OVER_CURRENT
    if _elapsed(hot_for, overtemperature_delay):
        return Cutoff.OVER_TEMPERATURE
    if _elapsed(high_for, overvoltage_delay):
        return Cutoff.OVER_VOLTAGE
    if _elapsed(low_for, cutoff_delay):
        return Cutoff.UNDER_VOLTAGE
    return wp.where(charge_level <= 0.0, Cutoff.EMPTY, 0)


@wp.func
def _recover(
    tripped: int,
    off_for: float,
    source_voltage: float,
    cells: float,
    charge_level: float,
    cell_temperature: float,
    charging: bool,
    connected: float,
    off_time: float,
    cutoff_voltage: float,
    overvoltage: float,
    overtemperature: float,
    cutoff_latch: float,
    overvoltage_latch: float,
    overcurrent_latch: float,
    overtemperature_latch: float,
) -> tuple[int, int, float]:
    clear = False
    if tripped == Cutoff.UNDER_VOLTAGE:
        clear = cutoff_latch == 0.0 and source_voltage > cutoff_voltage * cells
    elif tripped == Cutoff.OVER_VOLTAGE:
        clear = overvoltage_latch == 0.0 and source_voltage < overvoltage * cells
    elif tripped == Cutoff.OVER_CURRENT:
        clear = overcurrent_latch == 0.0
    elif tripped == Cutoff.OVER_TEMPERATURE:
        clear = overtemperature_latch == 0.0 and cell_temperature < overtemperature - _COOLING
    elif tripped == Cutoff.EMPTY:
        clear = charge_level > 0.0
    revived = charging and (tripped == Cutoff.UNDER_VOLTAGE or tripped == Cutoff.EMPTY)
    cause = wp.where(revived or (clear and _elapsed(off_for, off_time)), 0, tripped)
    cutoff = wp.where(connected == 0.0, Cutoff.DISCONNECTED, cause)
    return cause, cutoff, wp.where(cutoff == 0, 1.0, 0.0)


@wp.func
def _watch(
    tripped: int,
    low_for: float,
    high_for: float,
    heavy_for: float,
    hot_for: float,
    off_for: float,
    powered: float,
    bus_voltage: float,
    current: float,
    cells: float,
    cell_temperature: float,
    cutoff_voltage: float,
    overvoltage: float,
    overcurrent: float,
    overtemperature: float,
    dt: float,
) -> tuple[float, float, float, float, float]:
    """Time how long each limit has been passed without a break, and how long the pack has been off."""
    if powered == 0.0:
        return 0.0, 0.0, 0.0, 0.0, wp.where(tripped != 0, off_for + dt, 0.0)
    low = wp.where(bus_voltage < cutoff_voltage * cells, low_for + dt, 0.0)
    high = wp.where(bus_voltage > overvoltage * cells, high_for + dt, 0.0)
    heavy = wp.where(wp.abs(current) > overcurrent, heavy_for + dt, 0.0)
    return low, high, heavy, wp.where(cell_temperature > overtemperature, hot_for + dt, 0.0), 0.0


@wp.func
def _scale_time(time_scale: float) -> float:
    return time_scale


@wp.func
def _steady_current(load_current: float, charger_current: float) -> float:
    return load_current - charger_current


@wp.func
def _other_power(load_power: float) -> float:
    return load_power


@wp.func
def _other_current(
    steady_current: float,
    other_power: float,
    source_voltage: float,
    bus_voltage: float,
    powered: float,
) -> float:
    return powered * (steady_current + consumer_current(other_power, source_voltage, bus_voltage))


@wp.func
def _no_current() -> float:
    return 0.0


@wp.func
def _add_others(motors_current: float, other_current: float) -> tuple[float, float]:
    return motors_current + other_current, motors_current + other_current


@wp.func
def _switch(bus_voltage: float, floor: float, powered: float) -> tuple[float, float, float]:
    voltage = powered * bus_voltage
    return voltage, voltage, wp.where(floor > 0.0 and bus_voltage <= floor, powered, 0.0)


@wp.func
def _is_charging(charger_connected: bool, current: float) -> bool:
    return charger_connected and current > 0.0


@wp.func
def _charge(
    charging: bool,
    current: float,
    voltage: float,
    drawn: float,
    source_voltage: float,
    source_resistance: float,
    charge_level: float,
    powered: float,
) -> float:
    """Constant current, then constant voltage. The charger also covers what was ``drawn`` a tick ago."""
    if not charging or powered == 0.0:
        return 0.0
    accepted = (voltage - source_voltage) / wp.max(source_resistance, 1.0e-6)
    return wp.clamp(drawn + wp.where(charge_level >= 1.0, wp.min(accepted, 0.0), accepted), 0.0, current)


@wp.func
def _note_drawn(net_current: float, charger_current: float) -> float:
    return net_current + charger_current


FINITE_LOAD = Law(_finite_load, "load_current")
STEADY_CURRENT = Law(_steady_current, "steady_current")
NO_CURRENT = Law(_no_current, "no_current")
"""Stored to ``motors_current``, before the joints add to that."""
OTHER_CURRENT = Law(_other_current, "other_current")
ADD_OTHERS = Law(_add_others, "current", "net_current")
"""``net_current`` repeats ``current`` for the charger, to which that name is a parameter."""
SWITCH = Law(_switch, "bus_voltage", "voltage", "at_floor")


def _protection(prefix: str, what: str, delay: float, latch: bool) -> dict[str, Parameter]:
    return {
        f"{prefix}_delay": Parameter(f"How long {what} must last to switch the pack off.", "s", delay, minimum=0),
        f"{prefix}_latch": Parameter(f"After {what}, stay off until a reset.", default=latch, kind=bool),
    }


class Pack(Part):
    """The keys that any battery takes. A pack that is switched off gives 0 V, and its joints coast.

    Unless latched it comes back after ``off_time``, once its voltage at rest is within the limits
    and it is 5 K under its temperature limit. An empty pack is off until it holds charge again.
    """

    PARAMETERS: ClassVar[Mapping[str, Parameter]] = {
        "load_power": Parameter("Constant power for the computer and sensors.", "W", 0.0, minimum=0),
        "time_scale": Parameter("Speeds up charge and heat, not sag.", "", 1.0, minimum=0, maximum=1e6),
        "cutoff_voltage": Parameter("Under-voltage limit, per cell where there are cells.", "V", 0.0, minimum=0),
        **_protection("cutoff", "under-voltage", 0.1, False),
        "overvoltage": Parameter("Over-voltage limit, per cell where there are cells.", "V", math.inf, positive=True),
        **_protection("overvoltage", "over-voltage", 0.1, False),
        "overcurrent": Parameter("Limit on the pack's current, either way.", "A", math.inf, positive=True),
        **_protection("overcurrent", "over-current", 0.1, False),
        "overtemperature": Parameter("Limit on the cells' temperature.", "°C", math.inf),
        **_protection("overtemperature", "over-temperature", 1.0, False),
        "off_time": Parameter("Least time for which a tripped pack stays off.", "s", 2.0, minimum=0),
    }
    STATE: ClassVar[Mapping[str, Field]] = {"tripped": Field(wp.int32), **dict.fromkeys(_TIMERS, Field())}
    GATE = (
        Law(_trip, "tripped"),
        Law(_recover, "tripped", "cutoff", "powered"),
        Law(_other_power, "other_power"),
    )
    SCALE_TIME = Law(_scale_time, "time_scale")
    WATCH = Law(_watch, *_TIMERS)

    def __init__(self, **parameters: Any) -> None:
        self._adopt(**parameters)

    @classmethod
    def complete(cls, values: dict[str, Any]) -> dict[str, Any]:
        if values["cutoff_voltage"] >= values["overvoltage"]:
            raise ConfigError(f"overvoltage: {values['overvoltage']:g} must be above cutoff_voltage")
        return values


class Charger(Part):
    """A constant-current, constant-voltage charger. While connected it clears an under-voltage or empty cut-off."""

    PARAMETERS: ClassVar[Mapping[str, Parameter]] = {
        "current": Parameter("Largest current; 0 for no charger.", "A", 0.0, minimum=0),
        "voltage": Parameter("Largest voltage, for the whole pack.", "V", 0.0, minimum=0),
    }
    STATE: ClassVar[Mapping[str, Field]] = {"drawn": Field()}
    PLUGGED = Law(_is_charging, "charging")
    LAW = Law(_charge, "charger_current")
    NOTE_DRAWN = Law(_note_drawn, "drawn")

    def __init__(self, **parameters: Any) -> None:
        self._adopt(**parameters)

    @classmethod
    def complete(cls, values: dict[str, Any]) -> dict[str, Any]:
        if values["current"] > 0 and values["voltage"] == 0:
            raise ConfigError("voltage: is required with a charger's current: the pack's full voltage [V]")
        return values
