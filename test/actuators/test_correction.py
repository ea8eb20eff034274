"""The correction for a robot that runs its own drive: it fades, and only ever takes from the robot's effort."""

import numpy as np
import pytest
from setups import HEAT, POWERED, vary

from actuator_sim import Pipeline
from actuator_sim.flags import Limit, Status

DT, TICKS = 0.01, 50
CORRECTING = vary(POWERED, effort_output="correction", rate=1 / DT, engage_time=TICKS * DT)
FADE = np.maximum(1 - np.arange(1, TICKS + 11) / TICKS, 0)


def held_back(**top):
    """Return a pipeline whose joints ask for 10 N·m and get 2."""
    pipe = Pipeline.from_parameters(vary(CORRECTING, {"g.clamping.current_duty.max_current": 4}, **top))
    pipe.inputs.target_position[:] = 1
    assert run(pipe, 2) == pytest.approx(-8)
    return pipe


def run(pipe, ticks, dt=DT, **inputs):
    for name, value in inputs.items():
        getattr(pipe.inputs, name)[:] = value
    found = []
    for _ in range(ticks):
        pipe.step(dt)
        found.append(float(pipe.outputs.effort[0, 0]))
    return np.array(found)


LOSSES = [{"status": bit} for bit in (Status.STALE, Status.WAITING, Status.LIMP, Status.DAMP)]
LOSSES += [{"enabled": False}, {"velocity": np.nan}]


@pytest.mark.parametrize("loss", LOSSES, ids=str)
@pytest.mark.parametrize("pause", [1, 20, TICKS + 10])
def test_it_fades_when_the_demand_is_lost_and_comes_back_with_no_jump(loss, pause):
    pipe = held_back()
    fade = run(pipe, pause, **loss)
    assert fade == pytest.approx(-8 * FADE[:pause], abs=1e-4)
    back = run(pipe, TICKS + 10, status=0, enabled=True, velocity=0)
    assert back == pytest.approx(fade[-1] * FADE - 8 * (1 - FADE), abs=1e-4)


@pytest.mark.parametrize("empty_ticks", [0, 1])
def test_the_silence_before_a_timeout_does_not_count_towards_the_fade(empty_ticks):
    pipe = held_back()
    assert run(pipe, empty_ticks, 0, status=Status.STALE) == pytest.approx(-8)
    assert [*run(pipe, 1, 0.25, status=Status.STALE), *run(pipe, 2)] == pytest.approx(-8 * FADE[:3])


def test_a_latched_correction_fades_to_its_end_though_states_return():
    pipe = held_back(on_recovery="latch")
    fade = [*run(pipe, 5, status=Status.STALE), *run(pipe, TICKS + 5, status=0)]
    assert fade == pytest.approx(-8 * FADE, abs=1e-4) and fade[-1] == 0


def test_with_no_engage_time_it_goes_and_comes_at_once():
    pipe = held_back(engage_time=0)
    assert run(pipe, 1, status=Status.STALE) == 0 and run(pipe, 1, status=0) == pytest.approx(-8)


def test_the_robot_keeps_a_feedforward_that_has_timed_out_here():
    pipe = held_back()
    assert run(pipe, 1, feedforward=-7, status=Status.NO_FEEDFORWARD | Status.NO_VELOCITY) == pytest.approx(-1)


@pytest.mark.parametrize("robot_limit", [None, 3])
def test_the_sum_lies_between_zero_and_the_robots_own_effort(robot_limit):
    keys, worlds = {"g.robot_effort_limit": robot_limit}, 200
    correction = Pipeline.from_parameters(vary(CORRECTING, keys), worlds)
    random = np.random.default_rng(1)
    correction.set("actuators.g.faults.motor_shorted", random.random((worlds, 2)) < 0.05)
    for tick in range(30):
        target, speed = random.normal(0, 0.6, (worlds, 2)), random.normal(0, 40, (worlds, 2))
        fresh = random.random((worlds, 2)) < (0.8 if tick else 1)
        correction.inputs.status[:] = np.where(fresh, 0, Status.STALE)
        correction.inputs.target_position[:], correction.inputs.velocity[:] = target, speed
        correction.step(DT)
        own = np.clip(10 * target, *((-robot_limit, robot_limit) if robot_limit else (-np.inf, np.inf)))
        share = ((own + correction.outputs.effort) / own)[fresh]
        assert share.min() >= -1e-5 and share.max() <= 1
    assert (share < 1e-5).any() and (share == 1).any()


def test_a_robot_that_limits_its_own_effort_gets_what_the_motor_delivers():
    pipe = Pipeline.from_parameters(vary(CORRECTING, {"g.robot_effort_limit": [5, 3], "main.resistance": 0}))
    pipe.inputs.target_position[:], pipe.inputs.velocity[:] = 4, 32
    pipe.step(DT)
    assert np.array([5, 3]) + pipe.outputs.effort[0] == pytest.approx([0.5 * (24 - 16), 3])
    assert pipe.outputs.motor_current[0] == pytest.approx([8, 6])


LOSSY = {"kt": 0.05, "resistance": 0.4, "gear_ratio": 30, "gear_efficiency": 0.7, "no_load_current": 0.3}
LOSSY |= {"nominal_voltage": 48, "vin": 48}
SENSORS = {"delay": {"delay_steps": 2}, "noise": {"velocity_deviation": 0.1}, "backlash": {"backlash_joint": "b"}}


@pytest.mark.parametrize(
    "group",
    [
        {"preset": "sts3215"},
        {"preset": "xl330", "effort_mode": "implicit", "inertia": 0.002},
        {"drive": {"kp": 5, "kd": 0.1}, "motor": LOSSY, "input_processors": SENSORS},
        {"drive": {"kp": 0.5, "output_space": "duty"}, "motor": LOSSY},
    ],
    ids=["friction", "implicit", "gear and sensors", "duty"],
)
def test_it_is_exactly_zero_while_nothing_is_limited(group):
    pipe = Pipeline.from_parameters(
        {"joints": ["a", "b"], "effort_output": "correction", "actuators": {"g": group}}, 200
    )
    random = np.random.default_rng(2)
    for _ in range(10):
        pipe.inputs.target_position[:] = random.normal(0, 0.5, (200, 2)) * random.choice([0, 1e-4, 1], (200, 2))
        pipe.inputs.velocity[:] = random.normal(0, 3, (200, 2))
        pipe.step(DT)
        assert pipe.outputs.demanded_effort.any() and not pipe.outputs.effort.any()


def test_a_duty_drive_is_corrected_for_derating():
    keys = {f"g.motor.{key}": value for key, value in (HEAT | {"initial_temperature": 120}).items()}
    keys |= {"g.drive.output_space": "duty", "main.resistance": 0, "g.motor.temperature_coefficient": 0}
    pipe = Pipeline.from_parameters(vary(CORRECTING, keys))
    correction = run(pipe, 1, feedforward=0.5)
    assert (pipe.outputs.limit == Limit.HEAT).all() and correction < -2
    assert 0.5 * 12 + correction == pytest.approx(0.5 * pipe.outputs.motor_current[0, 0])


def test_a_cut_off_also_cancels_what_the_robot_goes_on_integrating():
    pipe = Pipeline.from_parameters(vary(CORRECTING, {"g.drive.type": "pid", "g.drive.ki": 20}))
    pipe.set("batteries.main.faults.disconnected", True)
    assert run(pipe, 10, target_position=0.1)[-1] == pytest.approx(-(10 * 0.1 + 20 * 0.1 * 10 * DT))
