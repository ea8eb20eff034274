"""Run with pytest. It fails if a change to the controller, the robot or the pack makes the robot brown out."""

import pytest

import actuator_sim


@pytest.mark.parametrize(("temperature", "charge"), [(25, 0.3), (0, 0.6)])
def test_the_robot_squats_on_the_least_charge_that_we_allow(temperature, charge):
    result = actuator_sim.run(
        "quadruped.yaml",
        model="quadruped.xml",
        controller="squats.py:Squats",
        duration=10,
        set={"main.ambient_temperature": temperature, "initial_state_of_charge": charge},
        require=["tracking_error<0.2"],
    )
    assert result.passed, result
