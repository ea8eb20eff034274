"""What surrounds any battery: its other consumers, its charger, and the protection that switches it off."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import warp as wp

from actuator_sim.actuators import protection
from actuator_sim.actuators.bus.solve import consumer_current
from actuator_sim.actuators.numeric import clip
from actuator_sim.actuators.part import Part
from actuator_sim.codegen.steps import Field, Law
from actuator_sim.errors import ConfigError
from actuator_sim.parameters import Parameter

_LAST_DIGIT = 1.000001  # so that float32's rounding leaves no charge behind


@wp.func
def _finite_load(load_current: float) -> float:
    return wp.where(wp.abs(load_current) < 1.0e6, load_current, 0.0)


@wp.func
def _scale_time(time_scale: float) -> float:
    return time_scale


@wp.func
def _other_power(load_power: float) -> float:
    return load_power


@wp.func
def _no_current() -> float:
    return 0.0


@wp.func
def _weigh_loads(
    charger_connected: bool,
    current: float,
    load_current: float,
    other_power: float,
    source_voltage: float,
    last_motors_current: float,
) -> tuple[float, bool, bool]:
    """Return about what the other consumers draw [A], and whether the charger carries them, and the motors too."""
    others = load_current + consumer_current(other_power, source_voltage, source_voltage)
    carries_others = charger_connected and current > 0.0 and others <= current
    return others, carries_others, carries_others and others + last_motors_current <= current


@wp.func
def _expect_from_power(expected_current: float, power_terms: wp.vec4, source_voltage: float) -> float:
    return expected_current + power_terms[0] / wp.max(source_voltage, 1.0e-6)


@wp.func
def _expect_from_current(expected_current: float, motors_current: float) -> float:
    return expected_current + motors_current


@wp.func
def _charge(
    charger_connected: bool,
    current: float,
    voltage: float,
    expected_current: float,
    load_current: float,
    source_voltage: float,
    source_resistance: float,
    ceiling: float,
    charge_level: float,
    capacity: float,
    empty: bool,
    powered: float,
    time_scale: float,
    dt: float,
) -> tuple[float, float, float]:
    """Return the bus's steady load [A] and ceiling [V], and the pack's current [A] at that ceiling.

    The bus is solved with the charger's whole current, under a ceiling. `_share_load` then takes back what was not
    needed, so the charger follows the motors within the tick. Where the pack or braking motors lift the bus past that
    ceiling, the charger gives a fixed current.
    """
    available, step = wp.where(charger_connected, powered * current, 0.0), dt * time_scale
    accepted = (voltage - source_voltage) / wp.where(source_resistance > 1.0e-6, source_resistance, 1.0e-6)
    # Each comparison is false where the charge is not modelled.
    room = (1.0 - charge_level) * capacity * 3600.0
    accepted = wp.where(accepted * step > room, room / step, accepted)
    accepted = wp.where(charge_level >= 1.0, clip(accepted, -wp.inf, 0.0), accepted)
    needed = expected_current + accepted
    holding = available > 0.0 and accepted >= 0.0 and needed >= 0.0
    given = wp.where(holding, available, clip(needed, 0.0, available))
    highest = wp.where(empty, wp.inf, ceiling)  # an empty pack holds no voltage by itself
    held = source_voltage + source_resistance * accepted
    return (
        load_current - given,
        wp.where(holding, wp.where(held < highest, held, highest), highest),
        wp.where(holding, -accepted, -wp.inf),
    )


@wp.func
def _share_load(
    motors_current: float,
    steady_current: float,
    other_power: float,
    source_voltage: float,
    bus_voltage: float,
    ceiling_current: float,
    powered: float,
) -> tuple[float, float]:
    """Return the pack's current [A], and the part of it that is not the motors'."""
    others = powered * (steady_current + consumer_current(other_power, source_voltage, bus_voltage))
    least = motors_current + others
    current = wp.where(ceiling_current > least, ceiling_current, least)
    return current, others + (current - least)


@wp.func
def _run_out(current: float, charge_level: float, capacity: float, time_scale: float, dt: float) -> float:
    """In the tick that empties a pack, its mean current [A] is what the last of its charge gives."""
    held = charge_level * capacity * 3600.0 * _LAST_DIGIT
    return wp.where(current * dt * time_scale > held, held / (dt * time_scale), current)


@wp.func
def _switch(bus_voltage: float, floor: float, powered: float) -> tuple[float, float, float]:
    voltage = powered * bus_voltage
    return voltage, voltage, wp.where(floor > 0.0 and bus_voltage <= floor, powered, 0.0)


@wp.func
def _note_motors(last_motors_current: float, motors_current: float, powered: float) -> float:
    return wp.where(powered != 0.0, motors_current, last_motors_current)


FINITE_LOAD = Law(_finite_load, "load_current")
NO_CURRENT = Law(_no_current, "no_current")
"""Stored to ``motors_current``, before the joints add to that."""
EXPECT_MOTORS = {
    "same_tick": Law(_expect_from_power, "expected_current"),
    "lagged": Law(_expect_from_current, "expected_current"),
}
"""By coupling. They add the motors' share, once the joints have told it."""
SHARE_LOAD = Law(_share_load, "current", "other_current")
RUN_OUT = Law(_run_out, "current")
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
    """A constant-current, constant-voltage charger.

    It clears an under-voltage or empty cut-off if it can carry the pack's other consumers.
    """

    PARAMETERS: ClassVar[Mapping[str, Parameter]] = {
        "current": Parameter("Largest current; 0 for no charger.", "A", 0.0, minimum=0),
        "voltage": Parameter("Largest voltage, for the whole pack.", "V", 0.0, minimum=0),
    }
    STATE: ClassVar[Mapping[str, Field]] = {"last_motors_current": Field()}
    WEIGH_LOADS = Law(_weigh_loads, "expected_current", "carries_others", "carries_all")
    LAW = Law(_charge, "steady_current", "ceiling", "ceiling_current")
    NOTE_MOTORS = Law(_note_motors, "last_motors_current")

    def __init__(self, **parameters: Any) -> None:
        self._adopt(**parameters)

    @classmethod
    def complete(cls, values: dict[str, Any]) -> dict[str, Any]:
        if values["current"] > 0 and values["voltage"] == 0:
            raise ConfigError("voltage: is required with a charger's current: the pack's full voltage [V]")
        return values
