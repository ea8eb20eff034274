"""The proportional-integral-derivative drive."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar

import warp as wp

from actuator_sim.actuators.drives.base import DriveBase, DriveOutputSpace
from actuator_sim.actuators.drives.pd import DrivePD, pd, pd_from_row
from actuator_sim.actuators.numeric import clip
from actuator_sim.codegen.steps import Field, Law
from actuator_sim.parameters import Parameter


@wp.func
def _integrate(
    position: float, target_position: float, integral: float, integral_max: float, integrating: float, dt: float
) -> float:
    if integrating == 0.0:
        return 0.0
    return clip(integral + dt * (target_position - position), -integral_max, integral_max)


@wp.func
def _add_integral(output: float, ki: float, integral: float) -> float:
    return output + ki * integral


@wp.func
def _keep_term(ki: float, integral: float, slot: int, integral_term: wp.array[wp.float32]) -> None:
    integral_term[slot] = ki * integral


@wp.func
def _pid_from_row(
    q: wp.float64,
    qd: wp.float64,
    target_q: wp.float64,
    target_qd: wp.float64,
    feedforward: wp.float64,
    params: wp.array2d[wp.float32],
    i: int,
) -> wp.float64:
    return pd_from_row(q, qd, target_q, target_qd, feedforward, params, i) + wp.float64(params[i, 3])


INTEGRATE = Law(_integrate, "integral")
_LAWS = (INTEGRATE, Law(pd, "output"), Law(_add_integral, "output"))
KEEP_INTEGRAL_TERM = Law(_keep_term)
_IMPLICIT_LAWS = (INTEGRATE, KEEP_INTEGRAL_TERM)


class DrivePID(DriveBase):
    """`DrivePD` plus ki·z, where z integrates the position error within ±integral_max.

    A saturated output does not stop the integration.

    z advances before it acts. Under a correction it goes on while the emulated pack is off, as the robot's own does.
    """

    PARAMETERS = {
        **DrivePD.PARAMETERS,
        "ki": Parameter("Gain on the integral of the position error.", "N·m/(rad·s)", 0.0, minimum=0),
        "integral_max": Parameter("Bound on that integral, not on its effort.", "rad·s", math.inf, minimum=0),
    }
    STATE = {"integral": Field()}
    evaluate_force = _pid_from_row
    PACKED: ClassVar[tuple[str, ...]] = (*DrivePD.PACKED, "integral_term", "ki", "integral_max")

    def __init__(
        self,
        kp: wp.array[wp.float32],
        ki: wp.array[wp.float32],
        kd: wp.array[wp.float32],
        integral_max: wp.array[wp.float32] | None = None,
        const_effort: wp.array[wp.float32] | None = None,
        output_space: DriveOutputSpace | str = DriveOutputSpace.EFFORT,
    ) -> None:
        space = DriveOutputSpace(output_space)
        self._adopt(kp=kp, ki=ki, kd=kd, integral_max=integral_max, const_effort=const_effort, output_space=space)
        self.integral_term = wp.zeros_like(kp, requires_grad=False)
        """In implicit mode, ki·z. The integral advances by the error that the step starts with."""

    def laws(self) -> Sequence[Law]:
        return _LAWS

    def implicit_laws(self) -> Sequence[Law]:
        return _IMPLICIT_LAWS
