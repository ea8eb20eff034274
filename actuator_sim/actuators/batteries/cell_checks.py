"""Checks that an equivalent-circuit cell's keys go together."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from actuator_sim.actuators.batteries.cell import MAX_PAIRS
from actuator_sim.slot_numbers import as_float32


def _rises(knots: Sequence[float]) -> bool:
    return len(knots) >= 2 and all(earlier < later for earlier, later in pairwise(map(as_float32, knots)))


def key_problems(values: Mapping[str, Any]) -> list[str]:
    """Return a line for each list of the wrong length or order, and for each key that lacks its partner."""
    problems = []
    voltages, charges = values["ocv_voltage"], values["ocv_state_of_charge"]
    if len(voltages) < 2 or any(later < earlier for earlier, later in pairwise(voltages)):
        problems.append(f"ocv_voltage: {list(voltages)!r:.200} needs two or more values, rising from empty to full")
    elif len(charges) != len(voltages) or not _rises(charges):
        problems.append(f"ocv_state_of_charge: needs {len(voltages)} rising values, one for each of ocv_voltage")
    pairs = len(values["polarization_resistance"])
    if pairs > MAX_PAIRS:
        problems.append(f"polarization_resistance: has {pairs} values, and a cell has at most {MAX_PAIRS} RC pairs")
    knots = values["resistance_state_of_charge"]
    by_pair = {pairs}, "one for each polarization_resistance"
    lengths = {"polarization_time_constant": by_pair, "polarization_activation_energy": by_pair}
    if knots is not None and not _rises(knots):
        problems.append("resistance_state_of_charge: needs two or more rising values, and so do the factors")
    elif knots is not None:
        row = "a row as long as resistance_state_of_charge"
        lengths["resistance_factor"] = {len(knots)}, row
        lengths["polarization_factor"] = {len(knots), len(knots) * pairs} - {0}, row
    for name, (allowed, reason) in lengths.items():
        if values[name] is not None and len(values[name]) not in allowed:
            counts = " or ".join(map(str, sorted(allowed)))
            problems.append(f"{name}: has {len(values[name])} values and needs {counts}: {reason}")
    for name, partner in (
        ("polarization_factor", "resistance_state_of_charge"),
        ("thermal_resistance", "thermal_time_constant"),
        ("thermal_time_constant", "thermal_resistance"),
        ("diffusion_lead", "diffusion_time_constant"),
        ("diffusion_time_constant", "diffusion_lead"),
        ("diffusion_activation_energy", "diffusion_lead"),
        ("limiting_c_rate", "limiting_time_constant"),
        ("limiting_time_constant", "limiting_c_rate"),
        ("limiting_activation_energy", "limiting_c_rate"),
        ("limiting_charge_slope", "limiting_c_rate"),
    ):
        if values[name] is not None and values[partner] is None:
            problems.append(f"{partner}: is required with {name}")
    return problems
