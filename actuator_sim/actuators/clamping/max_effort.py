"""A fixed bound on effort."""

from __future__ import annotations

import math
from typing import ClassVar

import warp as wp

from actuator_sim.actuators.clamping.base import ClampingBase
from actuator_sim.actuators.numeric import clip
from actuator_sim.codegen.steps import Law
from actuator_sim.parameters import Parameter


@wp.func
def limit_effort(output: wp.Float, max_effort: wp.Float) -> wp.Float:
    return clip(output, -max_effort, max_effort)


@wp.func
def _from_row(
    value: wp.float64, q: wp.float64, qd: wp.float64, params: wp.array2d[wp.float32], i: int, base: int
) -> wp.float64:
    return limit_effort(value, wp.float64(params[i, base]))


class ClampingMaxEffort(ClampingBase):
    """Clips effort to ±max_effort."""

    PARAMETERS = {
        "max_effort": Parameter("Largest effort in either direction.", "N·m", math.inf, minimum=0),
    }
    LAW = Law(limit_effort, "output")
    evaluate_clamp = _from_row
    PACKED: ClassVar[tuple[str, ...]] = ("max_effort",)
    ORDER = 30

    def __init__(self, max_effort: wp.array[wp.float32]) -> None:
        self._adopt(max_effort=max_effort)
