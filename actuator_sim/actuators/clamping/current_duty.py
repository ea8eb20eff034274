"""A motor driver's limits on current and duty."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import warp as wp

from actuator_sim.actuators.bus.load import UNLIMITED
from actuator_sim.actuators.clamping.base import ClampingBase
from actuator_sim.actuators.drives.base import DriveOutputSpace
from actuator_sim.actuators.numeric import clip
from actuator_sim.codegen.steps import Law, Stage
from actuator_sim.errors import ConfigError
from actuator_sim.parameters import Parameter


@wp.func
def _window(
    true_velocity: float,
    back_emf: float,
    circuit_resistance: float,
    current_scale: float,
    max_current: float,
    max_duty: float,
    min_voltage: float,
    kt_estimate: float,
    resistance_estimate: float,
    nominal_voltage: float,
) -> tuple[float, float, float, float, float]:
    if max_current <= 0.0:
        return -UNLIMITED, UNLIMITED, 0.0, -max_duty, max_duty
    middle = wp.where(kt_estimate > 0.0, kt_estimate * true_velocity, back_emf)
    half = wp.where(resistance_estimate > 0.0, resistance_estimate, circuit_resistance) * max_current / current_scale
    if nominal_voltage <= 0.0:
        conductance = current_scale / circuit_resistance
        error = middle - back_emf
        return (error - half) * conductance, (error + half) * conductance, min_voltage, -max_duty, max_duty
    if nominal_voltage <= min_voltage:
        return -UNLIMITED, UNLIMITED, 0.0, -max_duty, max_duty
    least = clip((middle - half) / nominal_voltage, -max_duty, max_duty)
    return -UNLIMITED, UNLIMITED, 0.0, least, clip((middle + half) / nominal_voltage, -max_duty, max_duty)


@wp.func
def _limit_duty(
    output: float,
    supply_voltage: float,
    back_emf: float,
    circuit_resistance: float,
    current_scale: float,
    current_low: float,
    current_high: float,
    window_voltage: float,
    duty_low: float,
    duty_high: float,
) -> tuple[float, float, float, float, float, float]:
    """Apply the window to a duty at a known voltage, and take it out of the signals."""
    duty = output
    if supply_voltage > window_voltage and current_high < UNLIMITED:
        resistance = circuit_resistance / current_scale
        least = (back_emf + resistance * current_low) / supply_voltage
        duty = clip(output, least, (back_emf + resistance * current_high) / supply_voltage)
    return clip(duty, duty_low, duty_high), -UNLIMITED, UNLIMITED, 0.0, -1.0, 1.0


@wp.func
def _no_motor() -> tuple[float, float]:
    return 0.0, 1.0


_BOUNDS = ("current_low", "current_high", "window_voltage", "duty_low", "duty_high")


class ClampingCurrentDuty(ClampingBase):
    """Clips duty to (k·v ± r·max_current)/V, then to ±max_duty.

    k and r are the driver's idea of the motor's constants at the joint. V is the supply, or ``nominal_voltage``.
    The duty bound comes last, so at overspeed the current can pass its limit.

    To be solved in the same tick as the battery, it must be the last duty clamp, and the only one of its type.
    """

    PARAMETERS = {
        "max_current": Parameter("Limit on the motor's current; 0 for none.", "A", 0.0, minimum=0),
        "max_duty": Parameter("Largest share of the supply voltage.", "", 1.0, minimum=0, maximum=1),
        "min_voltage": Parameter("The current limit acts only above this supply.", "V", 1e-6, positive=True),
        "kt_estimate": Parameter("The driver's kt; by default the motor's.", "N·m/A", None, positive=True),
        "resistance_estimate": Parameter("The driver's resistance; by default the motor's.", "Ω", None, positive=True),
        "voltage_source": Parameter(
            "Whether the driver measures its supply or assumes `nominal_voltage`.",
            default="input",
            kind=str,
            choices=("input", "nominal"),
            shared=True,
        ),
        "nominal_voltage": Parameter("The supply that the driver assumes.", "V", None, positive=True),
    }
    WINDOW = Law(_window, *_BOUNDS)
    ORDER = 90
    input_space = DriveOutputSpace.DUTY

    def __init__(
        self,
        max_current: wp.array[wp.float32],
        kt_estimate: wp.array[wp.float32] | None = None,
        resistance_estimate: wp.array[wp.float32] | None = None,
        max_duty: wp.array[wp.float32] | None = None,
        voltage_source: str = "input",
        nominal_voltage: wp.array[wp.float32] | None = None,
        min_voltage: wp.array[wp.float32] | None = None,
    ) -> None:
        self.PARAMETERS["voltage_source"].convert("voltage_source", voltage_source)
        self.complete({"voltage_source": voltage_source, "nominal_voltage": nominal_voltage})
        self._motor: Any = None
        self._needs_motor = kt_estimate is None or resistance_estimate is None
        # The law takes 0 for a value that was not given.
        optional = {
            "kt_estimate": kt_estimate,
            "resistance_estimate": resistance_estimate,
            "nominal_voltage": nominal_voltage,
        }
        self._adopt(
            max_current=max_current,
            max_duty=max_duty,
            min_voltage=min_voltage,
            voltage_source=voltage_source,
            **{name: 0.0 if value is None else value for name, value in optional.items()},
        )

    @classmethod
    def complete(cls, values: dict[str, Any]) -> dict[str, Any]:
        if (values["voltage_source"] == "nominal") == (values["nominal_voltage"] is None):
            raise ConfigError("nominal_voltage: is required with voltage_source 'nominal', and allowed only then")
        return values

    def attach_motor(self, motor: Any) -> None:
        self._motor = motor

    def laws(self) -> Sequence[Law]:
        return (Law(_window, *_BOUNDS), Law(_limit_duty, "output", *_BOUNDS))

    def stages_alone(self) -> list[Stage]:
        if not self._needs_motor:
            return [Stage(Law(_no_motor, "back_emf", "circuit_resistance")), *super().stages_alone()]
        if self._motor is None:
            raise ValueError("outside an Actuator, ClampingCurrentDuty needs kt_estimate and resistance_estimate")
        return [*self._motor.resting_circuit(), *super().stages_alone()]
