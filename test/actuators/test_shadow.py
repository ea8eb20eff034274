"""What a shadowed robot takes from the pack where the emulated motors could not have kept up."""

import numpy as np
import pytest
from setups import POWERED, vary

from actuator_sim import Pipeline
from actuator_sim.flags import Limit

WORLDS = 400
BASE = {"g.motor.kt": 2.0, "g.motor.resistance": 8.0, "main.nominal_voltage": 12, "main.load_power": 6}


@pytest.mark.parametrize("source", ["measured", "motion"])
def test_wheels_that_outrun_the_pack_do_not_charge_it(source):
    keys = BASE | {"g.inertia": 0.01, "g.coulomb_friction": 0.02}
    pipe = Pipeline.from_parameters(vary(POWERED, keys, effort_source=source))
    pipe.inputs.velocity[0], pipe.inputs.measured_effort[0] = (8, -8), (0.02, -0.02)
    for _ in range(3):
        pipe.step(0.01)
        assert pipe.outputs.voltage[0, 0] * pipe.outputs.current[0, 0] == pytest.approx(6)
        assert (pipe.outputs.limit == Limit.VOLTAGE).all() and not pipe.outputs.motor_current.any()


def test_wheels_that_brake_at_such_a_speed_return_only_what_they_brake_with():
    pipe = Pipeline.from_parameters(vary(POWERED, BASE, effort_source="measured"))
    pipe.inputs.velocity[:], pipe.inputs.measured_effort[:] = 8, -0.2
    pipe.step(0.01)
    assert pipe.outputs.voltage[0, 0] * pipe.outputs.current[0, 0] == pytest.approx(6 + 2 * (-0.2 * 8 + 0.1**2 * 8))
    assert (pipe.outputs.limit == Limit.VOLTAGE).all()


def test_on_a_stiff_supply_a_limited_motor_gets_the_current_that_the_voltage_allows():
    pipe = Pipeline.from_parameters(vary(POWERED, BASE | {"main.resistance": 0}, effort_source="measured"))
    pipe.inputs.velocity[0], pipe.inputs.measured_effort[:] = (4, -1), 5
    pipe.step(0.01)
    assert pipe.outputs.motor_current[0] == pytest.approx([(12 - 8) / 8, (12 + 2) / 8])


@pytest.mark.parametrize(
    ("coupling", "driver"),
    [
        ("same_tick", {}),
        ("same_tick", {"kt_estimate": 0.3}),
        ("same_tick", {"voltage_source": "nominal", "nominal_voltage": 24}),
        ("lagged", {}),
    ],
)
def test_a_limit_moves_the_current_towards_zero_and_the_books_close(coupling, driver):
    keys = {f"g.clamping.current_duty.{key}": value for key, value in driver.items()}
    pipe = Pipeline.from_parameters(vary(POWERED, keys, effort_source="measured", coupling=coupling), WORLDS)
    random, outputs = np.random.default_rng(3), pipe.outputs
    pipe.set("actuators.g.clamping.current_duty.max_current", random.choice([0, 2, 10], WORLDS))
    pipe.set("actuators.g.clamping.current_duty.max_duty", random.choice([0.5, 1], WORLDS))
    pipe.set("batteries.main.resistance", random.choice([0, 0.05, 0.5, 3], WORLDS))
    for _ in range(20):
        speed = pipe.inputs.velocity[:] = random.normal(0, 40, (WORLDS, 2))
        effort = pipe.inputs.measured_effort[:] = random.normal(0, 4, (WORLDS, 2)) * random.choice(
            [0, 1e-3, 1], (WORLDS, 2)
        )
        other = pipe.inputs.load_current[:] = random.choice([0, 4], (WORLDS, 1))
        pipe.step(0.001)
        share = np.divide(outputs.effort, effort, out=np.abs(outputs.effort) + 1.0, where=effort != 0)
        working = outputs.voltage[:, 0] > 1
        assert share[working].min() >= 0 and share[working].max() <= 1 + 1e-5
        assert not (np.abs(outputs.effort - effort) > 1e-3)[outputs.limit == 0].any()
        if coupling == "same_tick":
            taken = (outputs.effort * speed + outputs.motor_current**2 * 1.0).sum(axis=1)
            np.testing.assert_allclose((outputs.voltage * (outputs.current - other))[:, 0], taken, 1e-4, 2e-3)
        driving = (effort * speed >= 0).all(axis=1)
        assert (outputs.current - other)[driving].min() >= -1e-5
    assert 0.1 < (outputs.limit != 0).mean() < 0.9 and working.mean() > 0.9
