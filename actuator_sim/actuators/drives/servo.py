"""The position loop in a smart servo's firmware."""

from __future__ import annotations

from typing import ClassVar

import warp as wp

from actuator_sim.actuators.drives.base import DriveBase, DriveOutputSpace
from actuator_sim.codegen.steps import Law
from actuator_sim.parameters import Parameter


@wp.func
def _servo_duty(position: wp.Float, target_position: wp.Float, kp: wp.Float, error_gain: wp.Float) -> wp.Float:
    return kp * error_gain * (target_position - position)


@wp.func
def _from_row(
    q: wp.float64,
    qd: wp.float64,
    target_q: wp.float64,
    target_qd: wp.float64,
    feedforward: wp.float64,
    params: wp.array2d[wp.float32],
    i: int,
) -> wp.float64:
    return _servo_duty(q, target_q, wp.float64(params[i, 0]), wp.float64(params[i, 1]))


class DriveServo(DriveBase):
    """duty = kp·error_gain·(target position − position), with kp the number in the servo's own register.

    Like the servo, it takes no velocity target and no feedforward.
    """

    PARAMETERS = {
        "kp": Parameter("The firmware's position gain, as written to the servo.", minimum=0),
        "error_gain": Parameter("Duty for a position error, at a firmware gain of 1.", "1/rad", positive=True),
    }
    LAW = Law(_servo_duty, "output")
    evaluate_force = _from_row
    PACKED: ClassVar[tuple[str, ...]] = ("kp", "error_gain")
    output_space = DriveOutputSpace.DUTY

    def __init__(self, kp: wp.array[wp.float32], error_gain: wp.array[wp.float32]) -> None:
        self._adopt(kp=kp, error_gain=error_gain)
