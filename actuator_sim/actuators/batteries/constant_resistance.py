"""An ideal source behind a fixed resistance."""

from __future__ import annotations

from typing import Any

import warp as wp

from actuator_sim.actuators.batteries.base import SOURCE_SIGNALS, BatteryBase
from actuator_sim.codegen.steps import Law
from actuator_sim.errors import ConfigError
from actuator_sim.parameters import Parameter


@wp.func
def _source(nominal_voltage: float, resistance: float, min_voltage: float) -> tuple[float, float, float, float]:
    return nominal_voltage, resistance, min_voltage, nominal_voltage


class BatteryConstantResistance(BatteryBase):
    """V = max(nominal_voltage − resistance·max(0, ΣI), min_voltage), the law of Better Actuator Models.

    The sum is signed, so a regenerating motor offsets a driving one, but V never passes the nominal voltage.
    Stepped after its motors, the loop settles only while resistance·Σ(max_duty²/motor resistance) < 1
    and no current limit acts. Solved in the same tick, it has no such bound.
    """

    PARAMETERS = {
        "nominal_voltage": Parameter("Voltage without load.", "V", minimum=0),
        "resistance": Parameter("Internal resistance, with the wiring's.", "Ω", 0.0, minimum=0),
        "min_voltage": Parameter("A floor, at which the pack delivers any power. Not a cut-off.", "V", 0.0, minimum=0),
    }
    SOURCE = Law(_source, *SOURCE_SIGNALS)

    def __init__(
        self,
        nominal_voltage: wp.array[wp.float32],
        resistance: wp.array[wp.float32],
        min_voltage: wp.array[wp.float32],
        actuator_start: wp.array[wp.int32],
        actuators: wp.array[wp.int32],
        *,
        world: wp.array[wp.int32] | None = None,
        world_count: int = 0,
    ) -> None:
        keys = {"nominal_voltage": nominal_voltage, "resistance": resistance, "min_voltage": min_voltage}
        super().__init__(actuator_start, actuators, world=world, world_count=world_count, **keys)

    @classmethod
    def complete(cls, values: dict[str, Any]) -> dict[str, Any]:
        floor, nominal = values["min_voltage"], values["nominal_voltage"]
        if floor > nominal:
            raise ConfigError(f"min_voltage: {floor:g} is not allowed: it must be at most nominal_voltage, {nominal:g}")
        return values
