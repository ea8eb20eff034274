"""The speed loop of a wheel or a spindle."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar

import warp as wp

from actuator_sim.actuators.drives.base import OUTPUT_SPACE, DriveBase, DriveOutputSpace
from actuator_sim.actuators.drives.pid import KEEP_INTEGRAL_TERM
from actuator_sim.actuators.numeric import clip
from actuator_sim.codegen.steps import Field, Law
from actuator_sim.flags import SILENCED, Status
from actuator_sim.parameters import Parameter

_EMPTYING = SILENCED | Status.DAMP  # the status bits that empty the integral


@wp.func
def _speed_loop(
    velocity: wp.Float, target_velocity: wp.Float, feedforward: wp.Float, kp: wp.Float, integral_term: wp.Float
) -> wp.Float:
    return feedforward + kp * (target_velocity - velocity) + integral_term


@wp.func
def _output(
    velocity: float, target_velocity: float, feedforward: float, kp: float, ki: float, integral: float
) -> float:
    return _speed_loop(velocity, target_velocity, feedforward, kp, ki * integral)


@wp.func
def _with_integral(velocity: float, target_velocity: float, kp: float, integral_output: float) -> float:
    return _speed_loop(velocity, target_velocity, 0.0, kp, integral_output)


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
    return _speed_loop(qd, target_qd, feedforward, wp.float64(params[i, 0]), wp.float64(params[i, 1]))


@wp.func
def _effort_held_back(last_limit: int, last_demand: float, last_output: float, engagement: float) -> float:
    """Return a number with the sign in which the joint could not follow its drive, or 0."""
    return wp.where(engagement < 1.0, last_demand, wp.where(last_limit != 0, last_demand - last_output, 0.0))


@wp.func
def _duty_held_back(
    velocity: float,
    target_velocity: float,
    feedforward: float,
    kp: float,
    ki: float,
    integral: float,
    last_limit: int,
    last_motor_current: float,
    last_back_emf: float,
    last_circuit_resistance: float,
    last_supply_voltage: float,
    engagement: float,
) -> float:
    """Likewise for a duty: the voltage that it asks for, less the one that the motor had."""
    duty = _output(velocity, target_velocity, feedforward, kp, ki, integral)
    lack = duty * last_supply_voltage - last_back_emf - last_circuit_resistance * last_motor_current
    return wp.where(last_limit != 0 or engagement < 1.0, lack, 0.0)


@wp.func
def _integrate(
    velocity: float, target_velocity: float, integral: float, integral_max: float, ki: float, status: int, dt: float
) -> float:
    advanced = clip(integral + dt * (target_velocity - velocity), -integral_max, integral_max)
    return wp.where(ki > 0.0 and (status & _EMPTYING) == 0, advanced, 0.0)


@wp.func
def _integrate_unless_held(
    velocity: float,
    target_velocity: float,
    integral: float,
    integral_max: float,
    ki: float,
    status: int,
    held_back: float,
    driving: float,
    dt: float,
) -> float:
    step = wp.where(held_back * (target_velocity - velocity) > 0.0, 0.0, dt)
    return driving * _integrate(velocity, target_velocity, integral, integral_max, ki, status, step)


_HELD_BACK = {
    DriveOutputSpace.EFFORT: Law(_effort_held_back, "held_back"),
    DriveOutputSpace.DUTY: Law(_duty_held_back, "held_back"),
}
_INTEGRATE, _INTEGRATE_UNLESS_HELD = Law(_integrate, "integral"), Law(_integrate_unless_held, "integral")
_OUTPUT = Law(_output, "output")


class DriveVelocity(DriveBase):
    """output = feedforward + kp·(target velocity − velocity) + ki·z, where z integrates that error.

    z stands still while the joint is limited in the direction of the error, and is 0 while the driver is off.
    A position target is ignored.

    After a command timeout, z goes on towards a speed of 0 with ``on_command_timeout: hold``, and is 0 with ``damp``.
    To call `compute` outside an `Actuator`, turn ``anti_windup`` off.
    """

    PARAMETERS = {
        "kp": Parameter("Gain on the velocity error.", "N·m·s/rad", 0.0, minimum=0),
        "ki": Parameter("Gain on the integral of the velocity error.", "N·m/rad", 0.0, minimum=0),
        "integral_max": Parameter("Bound on that integral, not on its effort.", "rad", math.inf, minimum=0),
        "anti_windup": Parameter(
            "Whether limits and trips stop the integral. Turn it off where a robot runs the loop, and sees neither.",
            default=True,
            kind=bool,
            shared=True,
        ),
        "output_space": OUTPUT_SPACE,
    }
    STATE = {"integral": Field()}
    WITH_GIVEN_INTEGRAL = Law(_with_integral, "output")
    """In place of its laws, where the pass-through keeps the integral."""
    evaluate_force = _from_row
    PACKED: ClassVar[tuple[str, ...]] = ("kp", "integral_term", "ki", "integral_max")

    def __init__(
        self,
        kp: wp.array[wp.float32],
        ki: wp.array[wp.float32],
        integral_max: wp.array[wp.float32] | None = None,
        anti_windup: bool = True,
        output_space: DriveOutputSpace | str = DriveOutputSpace.EFFORT,
    ) -> None:
        space = DriveOutputSpace(output_space)
        self._adopt(kp=kp, ki=ki, integral_max=integral_max, anti_windup=anti_windup, output_space=space)
        self._integration = (_HELD_BACK[space], _INTEGRATE_UNLESS_HELD) if anti_windup else (_INTEGRATE,)
        self.integral_term = wp.zeros_like(kp, requires_grad=False)
        """In implicit mode, ki·z. The integral advances by the error that the step starts with."""

    def laws(self) -> Sequence[Law]:
        return (*self._integration, _OUTPUT)

    def implicit_laws(self) -> Sequence[Law]:
        return (*self._integration, KEEP_INTEGRAL_TERM)
