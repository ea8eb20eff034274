"""A battery's charger."""

from __future__ import annotations

from typing import Any

import warp as wp

from actuator_sim.actuators.bus.solve import consumer_current
from actuator_sim.actuators.numeric import clip
from actuator_sim.actuators.part import Part
from actuator_sim.codegen.steps import Field, Law
from actuator_sim.errors import ConfigError
from actuator_sim.parameters import Parameter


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

    The bus is solved with the charger's whole current, under a ceiling. `pack.SHARE_LOAD` then takes back what was not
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
def _note_motors(last_motors_current: float, motors_current: float, powered: float) -> float:
    return wp.where(powered != 0.0, motors_current, last_motors_current)


WEIGH_LOADS = Law(_weigh_loads, "expected_current", "carries_others", "carries_all")
EXPECT_FROM_POWER = Law(_expect_from_power, "expected_current")
EXPECT_FROM_CURRENT = Law(_expect_from_current, "expected_current")
"""For the same-tick and the lagged coupling. They add the motors' share, once the joints have told it."""
CHARGE = Law(_charge, "steady_current", "ceiling", "ceiling_current")
NOTE_MOTORS = Law(_note_motors, "last_motors_current")


class Charger(Part):
    """A constant-current, constant-voltage charger.

    It clears an under-voltage or empty cut-off if it can carry the pack's other consumers.
    """

    PARAMETERS = {
        "current": Parameter("Largest current; 0 for no charger.", "A", 0.0, minimum=0),
        "voltage": Parameter("Largest voltage, for the whole pack.", "V", 0.0, minimum=0),
    }
    STATE = {"last_motors_current": Field()}

    @classmethod
    def complete(cls, values: dict[str, Any]) -> dict[str, Any]:
        if values["current"] > 0 and values["voltage"] == 0:
            raise ConfigError("voltage: is required with a charger's current: the pack's full voltage [V]")
        return values
