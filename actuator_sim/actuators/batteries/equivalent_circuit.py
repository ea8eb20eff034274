"""A pack of cells, each an open-circuit voltage behind a resistance and RC pairs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import cycle, islice, pairwise
from typing import Any

import numpy as np
import warp as wp

from actuator_sim.actuators.batteries import cell, overpotentials, time_scale
from actuator_sim.actuators.batteries.base import BatteryBase
from actuator_sim.actuators.batteries.cell_checks import key_problems
from actuator_sim.codegen.source import vector_type
from actuator_sim.codegen.steps import Copy, Field, Law
from actuator_sim.errors import ConfigError
from actuator_sim.parameters import Parameter

MAX_ENERGY = 150_000.0
"""The largest activation energy [J/mol]; a cell's are 5,000 to 70,000."""
MAX_COLD_LOSS = 0.03
"""[1/K]"""
MAX_LIMITING_SLOPE = 20.0
_NEAR = 5.0  # K beyond fitted_temperatures that need no warning


@wp.func
def _start(initial_state_of_charge: float, initial_temperature: float) -> tuple[wp.float64, wp.float64]:
    return wp.float64(initial_state_of_charge), wp.float64(initial_temperature)


@wp.func
def _report(
    state_of_charge: wp.float64, full_charge: float, series_cells: float, parallel_cells: float
) -> tuple[float, float, float]:
    return float(state_of_charge), full_charge * parallel_cells / 3600.0, series_cells


@wp.func
def _report_cold(charge_level: float, core_temperature: float, cold_capacity_loss: float) -> float:
    """A pack whose remaining charge is out of reach in the cold is empty."""
    level, _drain = cell.chill(charge_level, 0.0, core_temperature, cold_capacity_loss)
    return wp.where(level <= 0.0, 0.0, charge_level)


_OWN_TEMPERATURE = Law(cell.at_own, "core_temperature")
_AIR_TEMPERATURE = Copy("core_temperature", "ambient_temperature")


def _table(doc: str, unit: str = "", **limits: Any) -> Parameter:
    return Parameter(doc, unit, None, sequence=True, **{"minimum": 0, **limits})


def _energy(doc: str, sequence: bool = False) -> Parameter:
    return Parameter(doc, "J/mol", None, minimum=0, maximum=MAX_ENERGY, sequence=sequence)


class BatteryEquivalentCircuit(BatteryBase):
    """Per cell, V = OCV(state of charge) − resistance·I − Σv, where each RC pair's v relaxes to its resistance·I.

    Resistances that vary with charge or temperature, self-heating, less capacity when cold, diffusion, Butler-Volmer
    kinetics and a limiting current are each off, and cost nothing, until their keys are given. Values are for one new
    cell at 25 °C.

    Each lag takes the exact step for a constant current, so any tick is stable. Tables are read at the start of a
    tick, which should therefore take under 1 % of the charge. The two curved losses are linear within a tick, so one
    tick is off when a motor's current jumps. For 3 C at −10 °C, that is about 1 mV a cell at 1 kHz, and under 60 mV at
    50 Hz.
    """

    PARAMETERS = {
        "capacity_ah": Parameter("Charge of one full cell.", "Ah", minimum=1e-6, maximum=1e9),
        "ocv_voltage": Parameter("A cell's voltage at rest, from empty to full.", "V", minimum=0, sequence=True),
        "ocv_state_of_charge": _table("State of charge at each; by default evenly spaced.", maximum=1),
        "resistance": Parameter("A cell's instant resistance; by default 0.", "Ω", None, minimum=0),
        "polarization_resistance": _table("Resistance of each RC pair.", "Ω"),
        "polarization_time_constant": Parameter("Time constant of each.", "s", (), minimum=1e-9, sequence=True),
        "initial_state_of_charge": Parameter("State of charge at a reset.", "", 1.0, minimum=0, maximum=1),
        "series_cells": Parameter("Cells in series.", "", 1, kind=int, minimum=1, maximum=1000),
        "parallel_cells": Parameter("Cells in parallel.", "", 1, kind=int, minimum=1, maximum=1000),
        "coulombic_efficiency": Parameter("Share of a charging current stored.", "", 1.0, positive=True, maximum=1),
        "state_of_health": Parameter("Share of capacity_ah that ageing has left.", "", 1.0, minimum=0.01, maximum=1),
        "resistance_growth": Parameter(
            "Ageing multiplies resistances by 1 + this × (1 − state_of_health).", "", 2.5, minimum=0
        ),
        "resistance_factor": _table("Multiplies resistance, from empty to full."),
        "polarization_factor": _table("The same for the pairs: one row for all, or one after another for each."),
        "resistance_state_of_charge": _table("State of charge at each factor; by default evenly spaced.", maximum=1),
        "ambient_temperature": Parameter("Temperature around the pack.", "°C", 25.0, minimum=-100, maximum=200),
        "fitted_temperatures": _table(
            "The coldest and warmest air that the figures come from; far outside them there is a warning.",
            "°C",
            minimum=-100,
            maximum=200,
        ),
        "activation_energy": _energy("Makes resistance rise in the cold, by Arrhenius' law."),
        "polarization_activation_energy": _energy("The same for each pair; by default activation_energy.", True),
        "polarization_time_activation_energy": _energy(
            "The same for the first pairs' time constants; by default that of each one's resistance.", True
        ),
        "cold_capacity_loss": Parameter(
            "Capacity is divided by 1 + this × the kelvins under 25 °C.", "1/K", None, minimum=0, maximum=MAX_COLD_LOSS
        ),
        "thermal_resistance": Parameter("From a cell to the air; turns on self-heating.", "K/W", None, positive=True),
        "thermal_time_constant": Parameter("Of a cell's heating and cooling.", "s", None, minimum=1e-3),
        "initial_temperature": Parameter(
            "The cells' at a reset; by default the ambient one.", "°C", None, minimum=-100, maximum=200
        ),
        "diffusion_lead": Parameter(
            "Under a steady current, the cell acts as it will this much later; rest undoes that.", "s", None, minimum=0
        ),
        "diffusion_time_constant": Parameter("How quickly that lead builds and fades.", "s", None, minimum=1e-3),
        "diffusion_activation_energy": _energy("Makes the lead rise in the cold; by default activation_energy."),
        "butler_volmer_voltage": _table("For the first pairs: above it a loss grows as a logarithm; 0 for never.", "V"),
        "limiting_c_rate": Parameter(
            "The steady current, in capacities an hour, past which the voltage collapses.", "1/h", None, minimum=1e-6
        ),
        "limiting_time_constant": Parameter("How quickly that collapse builds and fades.", "s", None, minimum=1e-3),
        "limiting_activation_energy": _energy("Makes that current fall in the cold; by default activation_energy."),
        "limiting_charge_slope": Parameter(
            "That current is multiplied by exp(this × (state of charge − 0.5)).",
            "",
            None,
            minimum=0,
            maximum=MAX_LIMITING_SLOPE,
        ),
        "specific_resistance": Parameter("Without resistance: that times capacity_ah.", "Ω·Ah", None, minimum=0),
        "specific_polarization_resistance": _table("Likewise for polarization_resistance.", "Ω·Ah"),
        "specific_thermal_resistance": Parameter("Likewise for thermal_resistance.", "K·Ah/W", None, positive=True),
    }
    SETTABLE = {
        "state_of_charge": Parameter("The present state of charge.", minimum=0, maximum=1),
        "temperature": Parameter("The cells' present temperature.", "°C", minimum=-100, maximum=200),
    }
    branch_resistance: wp.array[wp.float32]

    def __init__(
        self,
        *,
        actuator_start: wp.array[wp.int32],
        actuators: wp.array[wp.int32],
        world: wp.array[wp.int32] | None = None,
        world_count: int = 0,
        **parameters: Any,
    ) -> None:
        """Take an array for each value that `resolve_arguments` returns: shape (B,), or (B, length) for a list."""
        super().__init__(actuator_start, actuators, world=world, world_count=world_count, **parameters)
        self._given = {name for name, value in parameters.items() if value is not None}
        self._heats = "thermal_resistance" in self._given
        self._pairs = self.branch_resistance.shape[1] - 1
        drifts = "branch_factor" in self._given or (self._heats and "branch_energy" in self._given)
        self._pairs_drift = self._pairs > 0 and drifts
        self._curved = bool(self._given & {"pair_curvature", "limiting_current"})
        self._temperature = _OWN_TEMPERATURE if self._heats else _AIR_TEMPERATURE
        self.START = Law(_start, "state_of_charge", "temperature" if self._heats else "_")

    def _if(self, key: str, *laws: Law) -> tuple[Law, ...]:
        return laws if key in self._given else ()

    def state_fields(self) -> Mapping[str, Field]:
        pairs = vector_type(max(1, self._pairs), wp.float64)
        fields = {"state_of_charge": Field(wp.float64), "polarization": Field(pairs)}
        fields |= {"last_resistances": Field(vector_type(self._pairs, wp.float32))} if self._pairs_drift else {}
        fields |= {"temperature": Field(wp.float64)} if self._heats else {}
        fields |= {"unforeseen_current": Field()} if self._curved else {}
        fields |= {"shortage": Field(wp.float64)} if "limiting_current" in self._given else {}
        return fields | ({"depletion": Field(wp.float64)} if "diffusion_lead" in self._given else {})

    def source_laws(self) -> Sequence[Law]:
        cold = self._given & {"branch_energy", "capacitance_energy", "diffusion_lead", "limiting_current"}
        circuit = "cell_voltage", "cell_resistance"
        expect = Law(overpotentials.expect_current, "foreseen_current", "expected_cell_current")
        return (
            *((self._temperature,) if cold or "cold_capacity_loss" in self._given else ()),
            *((Law(cell.arrhenius, "coldness"),) if cold else ()),
            Law(cell.locate, "level", "recovery", "drain"),
            *self._if("cold_capacity_loss", Law(cell.chill, "level", "drain")),
            *self._if(
                "diffusion_lead", Law(cell.deplete, "level", "recovery", "drain", "depletion_gain", "depletion_blend")
            ),
            Law(cell.branches, "resistances", "spans", tabular=True),
            *self._if("branch_factor", Law(cell.vary_with_charge, "resistances", tabular=True)),
            *self._if("branch_energy", Law(cell.vary_with_temperature, "resistances", "spans", tabular=True)),
            *self._if("capacitance_energy", Law(cell.vary_capacitance, "spans", tabular=True)),
            *((Law(time_scale.hasten, "spans", "missed" if self._pairs_drift else "_"),) if self._pairs else ()),
            Law(cell.reduce_circuit, *circuit, "blends", tabular=True),
            *((expect,) if self._curved else ()),
            *self._if("pair_curvature", Law(overpotentials.transfer_charge, *circuit, tabular=True)),
            *self._if(
                "limiting_current", Law(overpotentials.limit_transport, *circuit, "shortage_gain", "shortage_blend")
            ),
            Law(cell.stack, "source_voltage", "source_resistance", "floor"),
            Law(cell.exhaust, "ceiling"),
        )

    def laws(self) -> Sequence[Law]:
        return (
            Law(cell.count_charge, "state_of_charge", "cell_current", "stored_current" if self._heats else "_"),
            *((Law(time_scale.catch_up, "polarization", "last_resistances"),) if self._pairs_drift else ()),
            Law(cell.polarize, "polarization"),
            *self._if("diffusion_lead", Law(cell.diffuse, "depletion")),
            *self._if("limiting_current", Law(overpotentials.run_short, "shortage")),
            *((Law(overpotentials.note_current, "unforeseen_current"),) if self._curved else ()),
            *self._if("thermal_resistance", Law(cell.warm, "temperature", tabular=True)),
        )

    def report_laws(self) -> Sequence[Law]:
        return (
            Law(_report, "charge_level", "capacity", "cells"),
            *self._if("cold_capacity_loss", self._temperature, Law(_report_cold, "charge_level")),
            *self._if("thermal_resistance", Law(cell.at_own, "cell_temperature")),
        )

    @classmethod
    def complete(cls, values: dict[str, Any]) -> dict[str, Any]:
        values = dict(values)

        def default(name: str, value: Any) -> None:
            values[name] = value if values[name] is None else values[name]

        for name in ("resistance", "polarization_resistance", "thermal_resistance"):
            if (specific := values[f"specific_{name}"]) is not None:
                declared, capacity = cls.PARAMETERS[name], values["capacity_ah"]
                own = [one / capacity for one in specific] if declared.sequence else specific / capacity
                default(name, declared.convert(name, own))
        default("resistance", 0.0)
        default("polarization_resistance", ())
        default("ocv_state_of_charge", _even(values["ocv_voltage"]))
        if factors := values["resistance_factor"]:
            default("resistance_state_of_charge", _even(factors))
        if problems := key_problems(values):
            raise ConfigError(*problems)

        pairs, energy = len(values["polarization_resistance"]), values["activation_energy"]
        default("initial_temperature", values["ambient_temperature"])
        if values["diffusion_lead"] is not None:
            default("diffusion_activation_energy", energy or 0.0)
        energies = values["polarization_activation_energy"]
        if energy is not None or energies:
            values["branch_energy"] = (energy or 0.0, *(energies or (energy,) * pairs))
        if pairs and (own := values["polarization_time_activation_energy"]):
            usual = values.get("branch_energy", (0.0,) * (pairs + 1))[1:]
            values["capacitance_energy"] = _first_of([a - b for a, b in zip(usual, own, strict=False)], pairs)
        if pairs and (scales := values["butler_volmer_voltage"]):
            values["pair_curvature"] = _first_of([1 / max(volts, 1e-6) if volts else 0.0 for volts in scales], pairs)
        if knots := len(values["resistance_state_of_charge"] or ()):
            rows = islice(cycle(values["polarization_factor"] or (1.0,)), pairs * knots)
            values["branch_factor"] = (*(factors or (1.0,) * knots), *rows)
        ageing = 1 + values["resistance_growth"] * (1 - values["state_of_health"])
        values["branch_resistance"] = tuple(
            ageing * ohms for ohms in (values["resistance"], *values["polarization_resistance"])
        )
        values["full_charge"] = 3600 * values["capacity_ah"] * values["state_of_health"]
        if values["limiting_c_rate"] is not None:
            default("limiting_activation_energy", energy or 0.0)
            default("limiting_charge_slope", 0.0)
            values["limiting_current"] = values["limiting_c_rate"] * values["full_charge"] / 3600
            values["limiting_voltage"] = overpotentials.LIMITING_SHARE * values["ocv_voltage"][-1]
        half_full = _at_half(values["ocv_state_of_charge"], values["ocv_voltage"])
        values["nominal_voltage"] = values["series_cells"] * half_full
        return values

    @classmethod
    def review(cls, values: Mapping[str, Any]) -> list[str]:
        warnings = []
        if values["series_cells"] > 1 and (full := values["ocv_voltage"][-1]) > 5:
            warnings.append(
                f"ocv_voltage: {full:g} V is more than one cell gives, and series_cells makes it "
                f"{full * values['series_cells']:g} V. Voltages and resistances are per cell"
            )
        if 0 < (energy := max(values.get("branch_energy", (0,)))) < 500:
            warnings.append(f"activation_energy: {energy:g} J/mol has next to no effect. Is it in kJ/mol or eV?")
        if values["thermal_resistance"] is None and values["initial_temperature"] != values["ambient_temperature"]:
            warnings.append("initial_temperature: has no effect without thermal_resistance; set ambient_temperature")
        felt = ["branch_energy", "capacitance_energy", "cold_capacity_loss", "thermal_resistance"]
        felt += ["diffusion_activation_energy", "limiting_activation_energy"]
        if values["ambient_temperature"] != cell.REFERENCE_TEMPERATURE and not any(map(values.get, felt)):
            warnings.append(
                "ambient_temperature: has no effect without activation_energy, cold_capacity_loss or thermal_resistance"
            )
        elif (fitted := values["fitted_temperatures"]) and not (
            min(fitted) - _NEAR <= values["ambient_temperature"] <= max(fitted) + _NEAR
        ):
            warnings.append(
                f"ambient_temperature: is outside the {min(fitted):g} to {max(fitted):g} °C "
                "that the cell's figures come from, so they are extrapolated"
            )
        return warnings


def _at_half(levels: Sequence[float], volts: Sequence[float]) -> float:
    """Return what ``np.interp`` gives at 0.5, in plain arithmetic, so that it takes `SlotNumbers` too."""
    for (left, low), (right, high) in pairwise(zip(levels, volts, strict=True)):
        if right > 0.5:
            return (high - low) / (right - left) * (0.5 - left) + low if left < 0.5 else low
    return volts[-1]


def _first_of(entries: Sequence[float], pairs: int) -> tuple[float, ...]:
    """Return an entry for each pair, with 0 for those that have none. So a preset's list suits any number of pairs."""
    return (*entries, *(0.0,) * pairs)[:pairs]


def _even(table: Sequence[float]) -> tuple[float, ...]:
    return tuple(np.linspace(0, 1, len(table)).tolist())
