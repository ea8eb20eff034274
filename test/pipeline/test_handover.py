"""A reset and a new zero for positions, which a running robot must not feel."""

import math

import numpy as np
import pytest
from setups import IDEAL, ON_CELLS, POWERED, vary

from actuator_sim import Pipeline
from actuator_sim.config.load import load
from actuator_sim.flags import Status
from actuator_sim.pipeline.handover import can_shift, reset_smoothly, set_correction, shift_positions

DT = 0.01


def efforts(pipe, ticks, status=0):
    """Return the first joint's effort on each of so many ticks."""
    pipe.inputs.status[:], found = status, []
    for _ in range(ticks):
        pipe.step(DT)
        found.append(float(pipe.outputs.effort[0, 0]))
    return np.array(found)


def pushing(changes=None, **top):
    pipe = Pipeline.from_parameters(vary(POWERED, changes, rate=1 / DT, engage_time=0.5, **top))
    pipe.inputs.feedforward[:] = 5
    return pipe


RAMP = 5 * np.minimum(np.arange(1, 61) / 50, 1)


@pytest.mark.parametrize("waits", [0, 1, 100])
@pytest.mark.parametrize("cause", [Status.STALE, Status.LIMP, "pack"])
def test_a_latched_joint_ramps_back_after_a_reset(cause, waits):
    pipe = pushing(on_recovery="latch")
    efforts(pipe, 2)
    pipe.set("batteries.main.faults.disconnected", cause == "pack")
    efforts(pipe, 2, 0 if cause == "pack" else cause)
    pipe.set("batteries.main.faults.disconnected", False)
    assert not efforts(pipe, 5).any()
    reset_smoothly(pipe)
    assert not efforts(pipe, waits, Status.WAITING).any()
    for status in (0, Status.STALE, 0, 0):
        pipe.inputs.status[:] = status
        pipe.step(0.0)
        assert not pipe.outputs.effort.any() and not pipe.engagement().any()
    assert efforts(pipe, 60) == pytest.approx(RAMP, abs=1e-4)


@pytest.mark.parametrize("waits", [0, 1, 100])
def test_a_joint_at_full_effort_acts_in_full_at_its_next_command(waits):
    pipe = pushing(on_recovery="latch")
    efforts(pipe, 2)
    reset_smoothly(pipe)
    reset_smoothly(pipe)
    efforts(pipe, waits, Status.WAITING)
    assert efforts(pipe, 3) == pytest.approx(5)


def test_a_ramp_goes_on_through_a_reset_and_through_a_restart_of_time():
    pipe = pushing()
    efforts(pipe, 1)
    efforts(pipe, 1, Status.STALE)
    first = efforts(pipe, 20)
    reset_smoothly(pipe)
    efforts(pipe, 100, Status.WAITING)
    second = efforts(pipe, 10)
    pipe.restart_control()
    assert [*first, *second, *efforts(pipe, 30)] == pytest.approx(RAMP, abs=1e-4)


def test_a_joint_that_was_never_driven_and_a_plain_reset_start_in_full():
    pipe = pushing()
    efforts(pipe, 3, Status.WAITING)
    reset_smoothly(pipe)
    efforts(pipe, 3, Status.WAITING)
    assert efforts(pipe, 1) == pytest.approx(5)
    efforts(pipe, 1, Status.STALE)
    reset_smoothly(pipe)
    pipe.reset()
    efforts(pipe, 1, Status.WAITING)
    assert efforts(pipe, 1) == pytest.approx(5)


@pytest.mark.parametrize("recovery", ["ramp", "latch"])
def test_power_that_comes_after_the_first_command_starts_a_ramp(recovery):
    pipe = pushing(on_recovery=recovery)
    pipe.set("batteries.main.faults.disconnected", True)
    assert not efforts(pipe, 100).any()
    pipe.set("batteries.main.faults.disconnected", False)
    assert efforts(pipe, 60) == pytest.approx(RAMP, abs=1e-4)


@pytest.mark.parametrize("demand", [4, 20])
def test_a_joint_that_the_fresh_pack_makes_stronger_ramps_up_from_where_it_was(demand):
    pipe = Pipeline.from_parameters(ON_CELLS)
    pipe.set("batteries.main.state_of_charge", 0.1)
    pipe.inputs.feedforward[:], pipe.inputs.velocity[0, 0] = demand, 30
    weak = efforts(pipe, 2)[-1]
    reset_smoothly(pipe)
    after = efforts(pipe, 110)
    assert pipe.outputs.state_of_charge[0, 0] > 0.99 and after[-1] > 2 * weak > 0
    assert np.abs(np.diff([weak, *after])).max() <= 1.1 * demand * DT


def test_an_integrator_and_a_slewed_target_keep_their_effort_through_a_reset():
    keys = {"g.drive.type": "pid", "g.drive.ki": 100, "g.drive.integral_max": 0.02}
    pipe = Pipeline.from_parameters(vary(IDEAL, keys | {"g.input_processors.slew.max_velocity": 1}))
    pipe.inputs.target_position[:] = 0.3
    assert efforts(pipe, 50)[-1] == pytest.approx(3 + 2)
    reset_smoothly(pipe)
    assert efforts(pipe, 2) == pytest.approx(3 + 2)


@pytest.mark.parametrize("waits", [0, 1, 30])
def test_a_standing_correction_fades_after_a_reset(waits):
    pipe = pushing(effort_output="correction", on_recovery="latch")
    efforts(pipe, 1)
    pipe.set("batteries.main.faults.disconnected", True)
    efforts(pipe, 1)
    pipe.set("batteries.main.faults.disconnected", False)
    assert efforts(pipe, 3) == pytest.approx(-5)
    reset_smoothly(pipe)
    fade = np.array([-5, *efforts(pipe, waits, Status.WAITING), *efforts(pipe, 50)])
    assert fade[-1] == 0 and 0 <= np.diff(fade).min() <= np.diff(fade).max() <= 5 / 50 + 1e-5


def test_a_correction_sets_out_from_what_the_robot_is_said_to_have():
    pipe = pushing({"g.clamping.current_duty.max_current": 2}, effort_output="correction", on_recovery="latch")
    assert efforts(pipe, 2) == pytest.approx(-4)
    set_correction(pipe, [-1, 0])
    assert efforts(pipe, 60) == pytest.approx(-1 - 3 * RAMP / 5, abs=1e-4)


WHEEL = {
    "g.input_processors": {
        "delay": {"time": 0.03},
        "random_delay": {"max_delay": 2},
        "slew": {"max_velocity": 9},
        "quantization": {"resolution": 0.013, "velocity_window": 0.02},
        "sensor_delay": {"delay_steps": 2},
    },
    "g.drive.type": "pid",
    "g.drive.ki": 1,
    "g.drive.kd": 0.1,
}


def _roll(pipe, shifts, fault=None):
    """Return a wheel's efforts, where ``shifts`` moves the zero of its positions by so much at these ticks."""
    inputs, origin, found = pipe.inputs, np.zeros(2), []
    for tick in range(40):
        if tick in shifts:
            origin += shifts[tick]
            shift_positions(pipe, shifts[tick])
        if fault and tick == 15:
            pipe.set(f"actuators.g.faults.{fault}", True)
        angle = 0.0801 * tick
        inputs.position[:], inputs.velocity[:] = angle - origin, 8.01
        inputs.target_position[:] = 2.146e9 if tick == 19 and not fault else angle + 0.3 - origin
        pipe.step(DT)
        if tick % 7 == 2:
            pipe.flush()
            found.append(pipe.outputs.effort.copy())
    return np.array(found)


@pytest.mark.parametrize(
    ("worlds", "fault"),
    [(1, None), (1, "frozen_encoder"), (1, "lost_commands"), (3, None)],
)
def test_effort_goes_on_as_it_would_when_positions_get_a_new_zero(worlds, fault):
    shifts = {8: np.array([math.tau, 0]), 20: np.array([-3 * math.tau, 2 * math.tau]), 21: np.array([0.5, 0.25])}
    config = load(vary(IDEAL, WHEEL))
    plain, shifted = (_roll(Pipeline(config, worlds, rollout=worlds > 1), some, fault) for some in ({}, shifts))
    assert np.abs(plain).max() > 1
    np.testing.assert_allclose(shifted, plain, atol=2e-4)


@pytest.mark.parametrize(("key", "value"), [("resolution", 0.013), ("counts_per_revolution", 1000)])
def test_an_encoders_counts_stay_in_place_over_a_million_turns(key, value):
    pipe = Pipeline.from_parameters(vary(IDEAL, {f"g.input_processors.quantization.{key}": value}))
    origin, count = 1e6 * math.tau, value if key == "resolution" else math.tau / value
    shift_positions(pipe, [origin, 0])
    pipe.inputs.position[:] = 0.1234
    pipe.step(DT)
    seen = [count * round((start + 0.1234) / count) - start for start in (origin, 0)]
    assert pipe.outputs.effort[0] == pytest.approx(-10 * np.array(seen), abs=1e-5)


def test_a_joint_whose_absolute_position_matters_cannot_be_shifted():
    groups = {
        "plain": {"joints": ["plain", "play"]},
        "geared": {"joints": ["geared"], "input_processors": {"backlash": {"backlash_joint": "play"}}},
        "linkage": {
            "joints": ["linkage", "crank"],
            "clamping": {"position_based": {"lookup_positions": [0, 1], "lookup_efforts": [1, 2]}},
        },
        "own": {"joints": ["own"], "drive": {"type": "actuators.user_parts:LawSpring", "gain": 1}},
    }
    joints = ["plain", "play", "geared", "linkage", "crank", "own"]
    pipe = Pipeline.from_parameters({"joints": joints, "continuous_joints": ["crank"], "actuators": groups})
    assert can_shift(pipe).tolist() == [True, False, True, False, True, False]
