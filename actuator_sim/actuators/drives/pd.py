"""The proportional-derivative drive."""

from __future__ import annotations

from typing import ClassVar

import warp as wp

from actuator_sim.actuators.drives.base import OUTPUT_SPACE, DriveBase, DriveOutputSpace
from actuator_sim.codegen.steps import Law
from actuator_sim.parameters import Parameter


@wp.func
def pd(
    position: wp.Float,
    velocity: wp.Float,
    target_position: wp.Float,
    target_velocity: wp.Float,
    feedforward: wp.Float,
    kp: wp.Float,
    kd: wp.Float,
    const_effort: wp.Float,
) -> wp.Float:
    return const_effort + feedforward + kp * (target_position - position) + kd * (target_velocity - velocity)


@wp.func
def pd_from_row(
    q: wp.float64,
    qd: wp.float64,
    target_q: wp.float64,
    target_qd: wp.float64,
    feedforward: wp.float64,
    params: wp.array2d[wp.float32],
    i: int,
) -> wp.float64:
    kp = wp.float64(params[i, 0])
    return pd(q, qd, target_q, target_qd, feedforward, kp, wp.float64(params[i, 1]), wp.float64(params[i, 2]))


class DrivePD(DriveBase):
    """output = const_effort + feedforward + kp·(target position − position) + kd·(target velocity − velocity)."""

    PARAMETERS = {
        "kp": Parameter("Gain on the position error.", "N·m/rad", 0.0, minimum=0),
        "kd": Parameter("Gain on the velocity error.", "N·m·s/rad", 0.0, minimum=0),
        "const_effort": Parameter("Constant added to the output.", "N·m", 0.0),
        "output_space": OUTPUT_SPACE,
    }
    LAW = Law(pd, "output")
    evaluate_force = pd_from_row
    PACKED: ClassVar[tuple[str, ...]] = ("kp", "kd", "const_effort")

    def __init__(
        self,
        kp: wp.array[wp.float32],
        kd: wp.array[wp.float32],
        const_effort: wp.array[wp.float32] | None = None,
        output_space: DriveOutputSpace | str = DriveOutputSpace.EFFORT,
    ) -> None:
        self._adopt(kp=kp, kd=kd, const_effort=const_effort, output_space=DriveOutputSpace(output_space))
