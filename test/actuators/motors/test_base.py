"""A user's motor whose circuit keeps state."""

from typing import ClassVar

import pytest
import warp as wp
from setups import POWERED, vary

from actuator_sim import Pipeline
from actuator_sim.actuators import Law, MotorDC
from actuator_sim.codegen.steps import Field


@wp.func
def _age(circuit_resistance: float, age: float, dt: float) -> tuple[float, float, float]:
    return circuit_resistance + age + dt, age + dt, age + dt


@wp.func
def _halved(motor_current: float, torque_constant: float) -> float:
    return 0.5 * motor_current * torque_constant


class HalfMotor(MotorDC):
    LAW = Law(_halved, "output")


def test_a_subclasss_law_also_runs_behind_a_lossy_gear():
    keys = {"g.motor.type": "actuators.motors.test_base:HalfMotor", "g.motor.gear_efficiency": 0.8}
    pipe = Pipeline.from_parameters(vary(POWERED, keys))
    pipe.inputs.feedforward[:] = 2
    pipe.step(0.001)
    assert pipe.outputs.effort[0] == pytest.approx([1, 1])


class AgeingMotor(MotorDC):
    """Its resistance grows by 1 Ω a second, and it reports its age as its temperature."""

    STATE: ClassVar = {"age": Field()}

    def state_fields(self):
        return self.STATE

    def circuit_laws(self):
        return (*super().circuit_laws(), Law(_age, "circuit_resistance", "age", "motor_temperature"))


@pytest.mark.parametrize(
    "keys",
    [
        {"effort_source": "measured"},
        {"effort_source": "measured", "g.measured_effort_unit": "A", "coupling": "lagged"},
        {"g.effort_mode": "implicit", "g.inertia": 0.1, "g.drive.output_space": "duty"},
        {"g.effort_mode": "implicit", "g.inertia": 0.1},
    ],
    ids=str,
)
def test_the_circuit_runs_once_a_tick(keys):
    pipe = Pipeline.from_parameters(vary(POWERED, {"g.motor.type": "actuators.motors.test_base:AgeingMotor", **keys}))
    for _ in range(3):
        pipe.step(0.1)
    assert pipe.outputs.motor_temperature[0] == pytest.approx([0.3, 0.3])
