"""The effort-speed envelope of a DC motor, as a clamp."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import warp as wp

from actuator_sim.actuators.clamping.base import ClampingBase
from actuator_sim.actuators.numeric import clip, is_finite
from actuator_sim.codegen.steps import Law
from actuator_sim.errors import ConfigError
from actuator_sim.parameters import Parameter


@wp.func
def limit_by_speed(
    output: wp.Float,
    true_velocity: wp.Float,
    saturation_effort: wp.Float,
    velocity_limit: wp.Float,
    max_motor_effort: wp.Float,
) -> wp.Float:
    lost = type(output)(0.0)
    if is_finite(velocity_limit) and is_finite(saturation_effort):
        lost = saturation_effort * true_velocity / velocity_limit
    available = clip(output, -saturation_effort - lost, saturation_effort - lost)
    return clip(available, -max_motor_effort, max_motor_effort)


@wp.func
def _from_row(
    value: wp.float64, q: wp.float64, qd: wp.float64, params: wp.array2d[wp.float32], i: int, base: int
) -> wp.float64:
    saturation = wp.float64(params[i, base])
    return limit_by_speed(value, qd, saturation, wp.float64(params[i, base + 1]), wp.float64(params[i, base + 2]))


class ClampingDCMotor(ClampingBase):
    """Clips effort between −S·(1 + v/W) and S·(1 − v/W), and to ±max_motor_effort.

    S is the saturation effort and W the velocity limit. Above W the bounds exclude zero, so the joint brakes.
    """

    PARAMETERS = {
        "saturation_effort": Parameter("Effort available at standstill.", "N·m", math.inf, minimum=0),
        "velocity_limit": Parameter("Speed at which no driving effort is left.", "rad/s", math.inf, positive=True),
        "max_motor_effort": Parameter("Largest effort at any speed.", "N·m", math.inf, minimum=0),
    }
    LAW = Law(limit_by_speed, "output")
    evaluate_clamp = _from_row
    PACKED: ClassVar[tuple[str, ...]] = ("saturation_effort", "velocity_limit", "max_motor_effort")
    ORDER = 10

    def __init__(
        self,
        saturation_effort: wp.array[wp.float32],
        velocity_limit: wp.array[wp.float32],
        max_motor_effort: wp.array[wp.float32] | None = None,
    ) -> None:
        self._adopt(
            saturation_effort=saturation_effort, velocity_limit=velocity_limit, max_motor_effort=max_motor_effort
        )

    @classmethod
    def complete(cls, values: dict[str, Any]) -> dict[str, Any]:
        if values["velocity_limit"] < math.inf and values["saturation_effort"] == math.inf:
            raise ConfigError("saturation_effort: is required, and must be finite, with a finite velocity_limit")
        return values
