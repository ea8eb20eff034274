"""The laws for a robot that runs its own drives, and takes only positions or only velocities.

For the pass-through, a tick also says what each drive may put out, in terms that hold on any supply: an effort, or
for a duty drive the voltage across its motor. `loop.pass_through` turns that into commands.
"""

from __future__ import annotations

from collections.abc import Iterator

import warp as wp

from actuator_sim.actuators import shadow
from actuator_sim.actuators.motors.shaft import shaft_current
from actuator_sim.codegen.steps import Copy, Law, Member, Stage
from actuator_sim.flags import LARGEST_POSITION, Status

INTEGRAL = "integral_output"
"""The further input: a speed loop's integral term, which the loop sums more exactly than a tick could."""
RESULTS = ("follows", "motor_supply", "least_output", "most_output", "measured_output", "output_slope")
"""The further outputs."""
_NO_TARGET = 2.0 * LARGEST_POSITION


@wp.func
def _take_position(status: int) -> int:
    return status | Status.NO_VELOCITY | Status.NO_FEEDFORWARD


@wp.func
def _take_velocity(status: int) -> tuple[float, int]:
    return _NO_TARGET, status | Status.NO_FEEDFORWARD


@wp.func
def _follows(
    commanded: float, driving: float, trips: int, status: int, least_effort: float, most_effort: float
) -> float:
    free = driving != 0.0 and trips == 0 and (status & Status.DAMP) == 0 and least_effort < most_effort
    return wp.where(free, 1.0, wp.where(commanded != 0.0, 0.0, -1.0))


@wp.func
def _motor_voltage(
    output: float,
    torque_constant: float,
    drag_current: float,
    backdrive_gain: float,
    back_emf: float,
    circuit_resistance: float,
) -> float:
    current = shaft_current(output, torque_constant, drag_current, backdrive_gain, back_emf, circuit_resistance)
    return back_emf + circuit_resistance * current


@wp.func
def _slope(torque_constant: float, circuit_resistance: float) -> float:
    return torque_constant * torque_constant / circuit_resistance


TAKE_ONLY = {"position": Law(_take_position, "status"), "velocity": Law(_take_velocity, "target_position", "status")}
"""By ``command_output``: the law that drops the targets which never reach the robot."""


def result_stages(has_motor: bool, by_duty: bool, measured_unit: str) -> Iterator[Stage]:
    """Yield the stages that write `RESULTS`."""
    yield Stage(Law(_follows, "follows"))
    current = {"motor_current": "robot_current"}
    for law in shadow.MEASURED[measured_unit]:
        yield Stage(law, Member(), current, {**current, "output": "measured_output"})
    sources = {"least_output": "least_effort", "most_output": "most_effort", "measured_output": "measured_output"}
    for result, source in sources.items():
        if by_duty:
            yield Stage(Law(_motor_voltage, result), Member(), {"output": source})
        elif result != source:
            yield Stage(Copy(result, source))
    if has_motor:
        yield Stage(Copy("motor_supply", "supply_voltage"))
        if not by_duty:
            yield Stage(Law(_slope, "output_slope"))
