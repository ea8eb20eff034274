"""What surrounds any battery: its other consumers, its charger, and the protection that switches it off."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import warp as wp

from actuator_sim.actuators.bus import consumer_current
from actuator_sim.actuators.emulation import protection
from actuator_sim.actuators.fusion.steps import Field, Law
from actuator_sim.actuators.part import Part
from actuator_sim.errors import ConfigError
from actuator_sim.parameters import Parameter


@wp.func
def _finite_load(load_current: float) -> float:
    return wp.where(wp.abs(load_current) < 1.0e6, load_current, 0.0)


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
        "time_scale": Parameter("Seconds of charge and heat that pass in a real one.", "", 1.0, minimum=0, maximum=1e6),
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
    STATE: ClassVar[Mapping[str, Field]] = protection.STATE
    OTHER_POWER = Law(_other_power, "other_power")
    SCALE_TIME = Law(_scale_time, "time_scale")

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
