import numpy as np
import pytest
from setups import HEAT, ON_CELLS, POWERED, vary

from actuator_sim import Pipeline
from actuator_sim.flags import Status
from actuator_sim.pipeline.handover import reset_smoothly

CHARGE = "batteries.main.initial_state_of_charge"
WARM = vary(ON_CELLS, {f"g.motor.{key}": value for key, value in HEAT.items()})


def charges(pipe, dt=0.001):
    pipe.step(dt)
    return pipe.outputs.state_of_charge[:, 0].tolist()


@pytest.mark.parametrize(
    ("base", "name", "value"),
    [
        (WARM, CHARGE, 0.2),
        (WARM, "batteries.main.ambient_temperature", -10),
        (WARM, "actuators.g.motor.ambient_temperature", 60),
        (vary(POWERED, coupling="lagged"), "batteries.main.nominal_voltage", 3),
    ],
)
def test_a_value_set_before_the_first_step_acts_as_it_does_from_the_file(base, name, value):
    changed, filed = Pipeline.from_parameters(base), Pipeline.from_parameters(vary(base, {name: value}))
    changed.set(name, value)
    for _ in range(3):
        for pipe in (changed, filed):
            pipe.inputs.target_position[:] = 1
            pipe.step(0.001)
        np.testing.assert_equal(changed.snapshot(), filed.snapshot())


def test_only_worlds_that_have_not_run_since_their_reset_start_again():
    pipe = Pipeline.from_parameters(ON_CELLS, 3)
    pipe.step(0.0)
    pipe.set(CHARGE, [0.25, 0.5, 0.75])
    assert charges(pipe) == [0.25, 0.5, 0.75]
    pipe.set(CHARGE, 0.125)
    assert charges(pipe) == [0.25, 0.5, 0.75]
    pipe.reset(np.array([True, False, False]))
    pipe.reset(np.array([False, False, True]))
    pipe.set(CHARGE, [0.375, 0.625, 0.875])
    assert charges(pipe) == [0.375, 0.5, 0.875]


@pytest.mark.parametrize("name", [CHARGE, "actuators.g.motor.ambient_temperature", "actuators.g.drive.kd"])
def test_a_change_right_after_the_nodes_reset_leaves_the_ramp_in_place(name):
    pipe = Pipeline.from_parameters(vary(WARM, on_recovery="latch"))
    pipe.step(0.001)
    pipe.inputs.status[:] = Status.STALE
    pipe.step(0.001)
    reset_smoothly(pipe)
    pipe.set(name, 0.5)
    pipe.inputs.status[:], pipe.inputs.target_position[:] = 0, 1
    pipe.step(0.1)
    assert 0 < pipe.outputs.effort.max() < 1.01  # a tenth of the way up to 10 N·m


def test_a_motor_starts_at_its_ambient_temperature_after_a_masked_reset():
    pipe = Pipeline.from_parameters(WARM, 3)
    pipe.step(0.001)
    pipe.reset(np.array([False, True, False]))
    pipe.set("actuators.g.motor.ambient_temperature", [[40, 50]])
    pipe.step(0.0)
    assert pipe.outputs.motor_temperature == pytest.approx(np.array([[25, 25], [40, 50], [25, 25]]))


def test_a_state_that_was_set_stays_until_its_world_is_reset():
    pipe = Pipeline.from_parameters(ON_CELLS, 3)
    pipe.set("batteries.main.state_of_charge", 0.5)
    pipe.reset(np.array([False, True, False]))
    pipe.set(CHARGE, 0.25)
    assert charges(pipe) == [0.5, 0.25, 0.5]
