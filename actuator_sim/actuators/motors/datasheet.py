"""From a datasheet's figures to kt and resistance, and back, to see whether they agree. All are the motor's own."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from actuator_sim.errors import ConfigError
from actuator_sim.parameters import Parameter

RPM = math.tau / 60
"""[rad/s]"""
TOLERANCE = 0.05
"""Datasheets round to three digits; 99 % of maxon's agree with themselves to 3 %."""

PARAMETERS: Mapping[str, Parameter] = {
    "kv": Parameter("Speed constant, in place of `kt`.", "rpm/V", None, positive=True),
    "nominal_voltage": Parameter("Voltage at which the stall and no-load figures hold.", "V", None, positive=True),
    "no_load_speed": Parameter("Speed with no load.", "rad/s", None, positive=True),
    "no_load_current": Parameter("Current with no load; adds a drag that grows with speed.", "A", None, minimum=0),
    "stall_torque": Parameter("Torque at standstill.", "N·m", None, positive=True),
    "stall_current": Parameter("Current at standstill.", "A", None, positive=True),
}

_UNITS = {"no_load_speed": (1 / RPM, "rpm"), "stall_torque": (1e3, "mN·m"), "stall_current": (1e3, "mA")}


def derive(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return ``kt`` and ``resistance``, as given or from the other figures.

    Where there are more figures than needed, speed and torque count before current.
    """
    kt, resistance, volts = values["kt"], values["resistance"], values["nominal_voltage"]
    speed, torque, current = values["no_load_speed"], values["stall_torque"], values["stall_current"]
    idle = values["no_load_current"] or 0.0
    if volts is None and (speed or torque or current or idle):
        raise ConfigError("nominal_voltage: is required with no-load or stall figures: the voltage they are given for")
    if kt is None and values["kv"]:
        kt = 1 / (values["kv"] * RPM)
    if resistance is None and current and not (torque and (kt or speed)):
        resistance = volts / current
    if kt is None and speed and resistance:
        kt = (volts - resistance * idle) / speed
    elif kt is None and speed and torque:
        kt = volts / (speed + volts * idle / torque)
    elif kt is None and torque and resistance:
        kt = torque * resistance / volts
    if resistance is None and torque and kt:
        resistance = kt * volts / torque
    problems = []
    if kt is None and not speed:
        problems.append("kt: is required [N·m/A], or else kv, no_load_speed, or stall_torque with stall_current")
    if resistance is None:
        problems.append("resistance: is required [Ω], or else stall_torque or stall_current")
    elif idle and idle * resistance >= volts:
        problems.append(f"no_load_current: {idle:g} A must be less than the stall current, {volts / resistance:.3g} A")
    if problems:
        raise ConfigError(*problems)
    return {"kt": kt, "resistance": resistance}


def contradictions(values: Mapping[str, Any]) -> list[str]:
    """Return a warning for each given figure that the model does not reproduce."""
    kt, resistance, volts = values["kt"], values["resistance"], values["nominal_voltage"]
    figures = {"kv": 1 / (kt * RPM)}
    if volts is not None:
        figures["no_load_speed"] = (volts - resistance * (values["no_load_current"] or 0.0)) / kt
        figures["stall_current"] = volts / resistance
        figures["stall_torque"] = kt * volts / resistance
    warnings = []
    for key, figure in figures.items():
        if values[key] is not None and abs(figure / values[key] - 1) > TOLERANCE:
            unit, (factor, other_unit) = PARAMETERS[key].unit, _UNITS.get(key, (1.0, ""))
            hint = f". Is it in {other_unit}?" if abs(factor * figure / values[key] - 1) < 2 * TOLERANCE else ""
            warnings.append(
                f"{key}: {values[key]:g} {unit} contradicts the other figures. The model uses kt {kt:.4g} "
                f"N·m/A and resistance {resistance:.4g} Ω, which give {figure:.4g} {unit}"
                + (hint if other_unit else "")
            )
    return warnings
