"""The brushed or field-oriented DC motor, whose current settles within a tick."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import warp as wp

from actuator_sim.actuators.friction.bam_file import BAM_PATH, file_values
from actuator_sim.actuators.motors import brushless, datasheet, heat, shaft
from actuator_sim.actuators.motors.base import SUPPLY_PARAMETERS, MotorBase
from actuator_sim.codegen.steps import Field, Law
from actuator_sim.parameters import Parameter

_FILE_KEYS = {"kt": "kt", "R": "resistance", "armature": "armature"}


@wp.func
def _circuit(true_velocity: float, kt: float, resistance: float, gear_ratio: float) -> tuple[float, float, float]:
    return kt * gear_ratio, kt * gear_ratio * true_velocity, resistance


@wp.func
def _lossless_effort(motor_current: float, torque_constant: float) -> float:
    """As `shaft.EFFORT` with no losses. It takes two signals fewer across the bus solve, which speeds up gradients."""
    return torque_constant * motor_current


class MotorDC(MotorBase):
    """I = (u − k·v)/R and effort = k·I, with u the terminal voltage and k = kt·gear_ratio.

    At zero duty the winding is shorted, and the motor brakes with −k²·v/R. The losses of `shaft`, the
    reactance of `brushless` and the temperatures of `heat` join in only where their keys are given.

    Given more datasheet figures than it needs, it takes kt from the first of ``kt``, ``kv``, ``no_load_speed`` and the
    stall figures, and R from the first of ``resistance``, ``stall_torque`` and ``stall_current``. But a stall torque of
    20 to 95 % of what speed and current imply shows a gear's loss: that share becomes ``gear_efficiency``, unless one
    is given, and R comes from the stall current.
    """

    PARAMETERS = {
        "kt": Parameter(
            "Torque constant, equal to the back-EMF constant in V·s/rad. Required, unless datasheet figures give it.",
            "N·m/A",
            None,
            positive=True,
        ),
        "resistance": Parameter("Resistance between the terminals. Required likewise.", "Ω", None, positive=True),
        **brushless.PARAMETERS,
        **SUPPLY_PARAMETERS,
        "max_voltage": Parameter("The highest supply that the maker allows, for a warning.", "V", None, positive=True),
        **shaft.PARAMETERS,
        "armature": Parameter("The rotor's inertia at the joint, for the plant to add.", "kg·m²", 0.0, minimum=0),
        "bam_path": BAM_PATH,
        **datasheet.PARAMETERS,
        **heat.PARAMETERS,
    }
    CIRCUIT = Law(_circuit, "torque_constant", "back_emf", "circuit_resistance")
    LAW = shaft.EFFORT
    SPELLINGS = brushless.SPELLINGS
    SETTABLE = {
        "winding_temperature": heat.temperature("The winding's temperature now."),
        "housing_temperature": heat.temperature("The housing's temperature now."),
    }
    kt_rms: wp.array[wp.float32] | None
    kt_peak: wp.array[wp.float32] | None
    inductance: wp.array[wp.float32] | None
    pole_pairs: wp.array[wp.float32] | None
    gear_efficiency: wp.array[wp.float32] | None
    coulomb_drag: wp.array[wp.float32] | None
    viscous_drag: wp.array[wp.float32] | None
    no_load_current: wp.array[wp.float32] | None
    nominal_voltage: wp.array[wp.float32] | None
    winding_thermal_resistance: wp.array[wp.float32] | None
    housing_thermal_resistance: wp.array[wp.float32] | None
    max_temperature: wp.array[wp.float32] | None
    ambient_temperature: wp.array[wp.float32]
    initial_temperature: wp.array[wp.float32] | None

    def __init__(
        self,
        kt: wp.array[wp.float32],
        resistance: wp.array[wp.float32],
        vin: wp.array[wp.float32] | None = None,
        supply_from_battery: wp.array[wp.float32] | None = None,
        **parameters: Any,
    ) -> None:
        if type(self) is MotorDC:  # a subclass may derive further values
            self._refuse_unknown(parameters)
        if vin is None and supply_from_battery is None:
            raise ValueError("MotorDC needs vin, or supply_from_battery")
        vin = wp.zeros_like(kt) if vin is None else vin
        self._adopt(kt=kt, resistance=resistance, vin=vin, supply_from_battery=supply_from_battery, **parameters)
        heat.check(vars(self))
        if self.nominal_voltage is None:
            self.no_load_current = None
        if self.coulomb_drag is not None or self.viscous_drag is not None:
            self.coulomb_drag = wp.zeros_like(kt) if self.coulomb_drag is None else self.coulomb_drag
            self.viscous_drag = wp.zeros_like(kt) if self.viscous_drag is None else self.viscous_drag
        if self.initial_temperature is None:
            self.initial_temperature = self.ambient_temperature
        self._heats = self.winding_thermal_resistance is not None
        self.START = heat.START if self._heats else None

    @classmethod
    def resolve_arguments(cls, args: dict[str, Any]) -> dict[str, Any]:
        return super().resolve_arguments(file_values(args, _FILE_KEYS) | args)

    @classmethod
    def complete(cls, values: dict[str, Any]) -> dict[str, Any]:
        heat.check(values)
        values = values | brushless.derive(values)
        return super().complete(values | datasheet.derive(values))

    @classmethod
    def review(cls, values: Mapping[str, Any]) -> list[str]:
        return [*datasheet.contradictions(values), *brushless.doubts(values), *heat.doubts(values)]

    def state_fields(self) -> Mapping[str, Field]:
        return heat.STATE if self._heats else {}

    def circuit_laws(self) -> Sequence[Law]:
        optional = (
            (brushless.COUNT_RMS, self.kt_rms),
            (brushless.COUNT_PEAK, self.kt_peak),
            (brushless.REACTANCE, None if self.pole_pairs is None else self.inductance),
            (shaft.GEAR, self.gear_efficiency),
            (shaft.NO_LOAD_DRAG, self.no_load_current),
            (shaft.UNMEASURED_DRAG, self.coulomb_drag),
            (heat.WARM, self.winding_thermal_resistance),
            (heat.DERATE, self.max_temperature),
        )
        return (*super().circuit_laws(), *(law for law, key in optional if key is not None))

    def laws(self) -> Sequence[Law]:
        heating = heat.WINDING_ONLY if self.housing_thermal_resistance is None else heat.WITH_HOUSING
        losses = (self.gear_efficiency, self.no_load_current, self.coulomb_drag)
        lossless = type(self) is MotorDC and all(key is None for key in losses)
        return (Law(_lossless_effort, "output") if lossless else self.LAW, *(heating if self._heats else ()))
