import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm
from servo_bench import bench, resolved, tick

from actuator_sim import ConfigError
from actuator_sim.flags import Limit

KT, R = 0.0234, 2.18  # maxon's RE 25, part 118743
WINDING = {"kt": KT, "resistance": R, "vin": 24, "winding_thermal_resistance": 3.1, "winding_time_constant": 12}
MOTOR = WINDING | {"housing_thermal_resistance": 14, "housing_time_constant": 612}


def hold(pipe, current, seconds, dt):
    tick(pipe, 0.0, feedforward=KT * np.asarray(current))
    for _ in range(round(seconds / dt)):
        pipe.step(dt)
    return pipe.outputs.motor_temperature[0].astype(float)


@pytest.mark.parametrize("dt", [0.001, 0.01, 0.5, 20.0])
def test_heating_follows_the_linear_network_at_any_step(dt):
    random, count = np.random.default_rng(0), 8
    rw, tw, rh, th = 10 ** random.uniform((-1, 0, -1, 0), (1, 2, 1.5, 3), (count, 4)).T
    keys = (
        "winding_thermal_resistance",
        "winding_time_constant",
        "housing_thermal_resistance",
        "housing_time_constant",
    )
    motor = MOTOR | dict(zip(keys, map(list, (rw, tw, rh, th)), strict=True)) | {"temperature_coefficient": 0}
    found = hold(bench(count, motor=motor | {"initial_temperature": 60}), 1.0, 20.0, dt)
    for n in range(count):
        inflow = rh[n] / rw[n] / th[n]
        rates = np.array([[-1 / tw[n], 1 / tw[n]], [inflow, -inflow - 1 / th[n]]])
        steady = 25 + R * np.array([rw[n] + rh[n], rh[n]])
        assert found[n] == pytest.approx((steady + expm(20 * rates) @ (60 - steady))[0], abs=2e-3)


def test_a_warm_winding_gives_less_torque():
    pipe = bench(drive={"output_space": "duty"}, motor=WINDING | {"vin": 3, "ambient_temperature": 40})
    for _ in range(200):
        effort = tick(pipe, 1.0, feedforward=1.0)
    temperature = pipe.outputs.motor_temperature[0, 0]
    warm = R * (1 + 0.0039 * (temperature - 25))
    assert temperature == pytest.approx(40 + 3.1 * 3**2 / warm, rel=1e-5)
    assert effort == pytest.approx(KT * 3 / warm, rel=1e-5)


def test_an_hour_is_the_same_at_any_rate_and_time_scale():
    fed = {key: value for key, value in MOTOR.items() if key != "vin"}
    quick = bench(1, {"batteries": {"b": {"nominal_voltage": 24, "time_scale": 60}}}, motor=fed)
    plain = hold(bench(motor=MOTOR), 1.2, 3600, 0.1)
    assert_allclose([hold(quick, 1.2, 60, 0.001), hold(bench(motor=MOTOR), 1.2, 3600, 1.0)], [plain, plain], atol=0.01)


@pytest.mark.parametrize(("motor", "path"), [(MOTOR, 17.1), (WINDING, 3.1)])
@pytest.mark.parametrize("dt", [0.25, 5.0])
def test_derating_settles_at_the_limit_and_the_continuous_current(motor, path, dt):
    pipe = bench(motor=motor | {"max_temperature": 100})
    assert tick(pipe, feedforward=5 * KT) == pytest.approx(5 * KT)
    temperatures = [hold(pipe, 5.0, dt, dt)[0] for _ in range(round(1500 / dt))]
    assert max(temperatures) < 100 + 0.2 * dt  # the housing warms within a step
    assert temperatures[-1] == pytest.approx(100, abs=0.02)
    assert pipe.outputs.motor_current[0, 0] == pytest.approx(np.sqrt(75 / path / (R * (1 + 0.0039 * 75))), rel=1e-3)
    assert pipe.outputs.limit[0, 0] & Limit.HEAT


def test_temperatures_can_be_set_and_reset():
    pipe = bench(motor=MOTOR | {"max_temperature": 100})
    pipe.set("actuators.g.motor.winding_temperature", 130)
    assert tick(pipe, 0.0, feedforward=KT) == 0 and pipe.outputs.motor_temperature == 130
    pipe.reset()
    assert tick(pipe, 0.0) == pytest.approx(KT) and pipe.outputs.motor_temperature == 25


def test_one_absurd_state_does_not_stay_in_the_temperature():
    pipe = bench(motor=MOTOR)
    tick(pipe, velocity=1e30)
    tick(pipe, 1e5, velocity=0.0)
    assert pipe.outputs.motor_temperature == pytest.approx(25, abs=0.01)


def test_heat_is_off_unless_configured():
    pipe = bench(motor={"kt": KT, "resistance": R, "vin": 24})
    assert np.isnan(hold(pipe, 5.0, 1.0, 1.0))


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"max_temperature": 100}, "winding_thermal_resistance: is required with max_temperature"),
        (WINDING | {"housing_thermal_resistance": 14}, "housing_time_constant: is required"),
        (WINDING | {"ambient_temperature": 298.15}, "ambient_temperature: 298.15 is not allowed"),
    ],
)
def test_incomplete_thermal_figures_are_refused(keys, problem):
    with pytest.raises(ConfigError, match=problem):
        resolved("motor", motor={"kt": KT, "resistance": R, "vin": 24} | keys)


@pytest.mark.parametrize(("current", "words"), [(1.24, None), (1.6, "settle at 177 °C"), (3.0, "without bound")])
def test_a_continuous_current_that_would_overheat_is_flagged(current, words):
    warnings = resolved("motor", motor=MOTOR | {"max_temperature": 100, "continuous_current": current})[1]
    assert [words in warning for warning in warnings] == ([True] if words else [])
