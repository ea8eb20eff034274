import math
import tracemalloc
from dataclasses import astuple

import numpy as np
import pytest
import warp as wp
from setups import CELLS, IDEAL, ON_CELLS, POWERED, vary, write_parameters

from actuator_sim import ConfigError, Pipeline
from actuator_sim.config.load import load
from actuator_sim.flags import Limit, Status

DELAYED = vary(ON_CELLS, {"g.input_processors.delay.time": 0.003, "g.drive.type": "pid", "g.drive.ki": 5})


def rollout(pipe, steps=40, seed=0, same_in_all_worlds=False):
    random, rows = np.random.default_rng(seed), []
    shape = pipe.inputs.position.shape[same_in_all_worlds:]
    for _ in range(steps):
        for array in (pipe.inputs.position, pipe.inputs.velocity, pipe.inputs.target_position):
            array[:] = random.normal(0, 2, shape)
        pipe.step(0.001)
        rows.append(np.hstack([pipe.outputs.effort, pipe.outputs.voltage, pipe.outputs.state_of_charge]))
    return np.array(rows)


def test_a_file_gives_views_of_the_documented_shapes(tmp_path):
    pipe = Pipeline.from_yaml(write_parameters(tmp_path / "robot.yaml", POWERED), worlds=3, device="cpu")
    assert pipe.inputs.position.shape == pipe.outputs.effort.shape == (3, 2)
    assert pipe.inputs.load_current.shape == pipe.outputs.voltage.shape == (3, 1)
    assert pipe.inputs.enabled.all() and not pipe.inputs.target_position.any()
    assert (pipe.outputs.voltage == 24).all() and np.isnan(pipe.outputs.state_of_charge).all()


def test_a_tick_of_built_in_parts_is_one_kernel_and_keeps_no_memory():
    pipe = Pipeline.from_parameters(DELAYED)
    assert pipe.captured and len(pipe.program.launches) == 1
    tracemalloc.start()
    for _ in range(2000):
        pipe.step(0.001)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4096


def test_runs_repeat_bit_for_bit_after_a_reset_and_through_staged_copies():
    pipe = Pipeline.from_parameters(DELAYED, 5, "cpu")
    first = rollout(pipe)
    pipe.reset()
    assert np.array_equal(first, rollout(pipe))
    assert np.array_equal(first, rollout(Pipeline(load(DELAYED), 5, "cpu", staged=True)))


def test_cuda_agrees_with_the_cpu(cuda):
    on_cpu, on_gpu = (rollout(Pipeline.from_parameters(DELAYED, 300, device)) for device in ("cpu", cuda))
    np.testing.assert_allclose(on_gpu, on_cpu, rtol=1e-4, atol=1e-3)


def test_every_world_of_a_batch_on_several_threads_matches_a_lone_world():
    alone = rollout(Pipeline.from_parameters(DELAYED), same_in_all_worlds=True)
    batch = rollout(Pipeline.from_parameters(DELAYED, 5003), same_in_all_worlds=True)
    # Vector and scalar code may fuse multiplications and additions differently.
    np.testing.assert_allclose(batch, np.broadcast_to(alone, batch.shape), rtol=1e-5, atol=1e-4)


def test_a_mask_resets_only_its_worlds():
    pipe, untouched, fresh = (Pipeline.from_parameters(DELAYED, 3) for _ in range(3))
    rollout(pipe), rollout(untouched)
    pipe.reset([False, True, False])
    after, kept, new = (rollout(each, seed=1) for each in (pipe, untouched, fresh))
    assert np.array_equal(after[:, 1], new[:, 1]) and np.array_equal(after[:, ::2], kept[:, ::2])
    with pytest.raises(ValueError, match="3 bools"):
        pipe.reset([True])


def test_groups_in_any_order_draw_from_their_own_supplies():
    motor = {"kt": 0.5, "resistance": 1.0}
    pipe = Pipeline.from_parameters(
        {
            "joints": ["l1", "own", "r1", "ideal", "l2"],
            "actuators": {
                "left": {"joints": ["l*"], "motor": motor, "battery": "one"},
                "right": {"joints": ["r1"], "motor": motor, "battery": "two"},
                "bench": {"joints": ["own"], "motor": {**motor, "vin": 6}},
                "ideal": {"joints": ["ideal"]},
            },
            "batteries": {"two": CELLS, "one": {"nominal_voltage": 12, "resistance": 0.5}},
        }
    )
    pipe.inputs.feedforward[:] = 100
    pipe.step(0.001)
    assert pipe.outputs.voltage[0] == pytest.approx([24 / 1.06, 6], rel=1e-4)
    assert pipe.outputs.effort[0] == pytest.approx([3, 3, 12 / 1.06, 100, 3], rel=1e-4)


def test_an_effort_drive_gets_its_demand_until_current_or_voltage_runs_out():
    pipe = Pipeline.from_parameters(vary(POWERED, {"g.clamping.current_duty.max_current": 8, "main.resistance": 0}))
    cases = [
        (3, 0, 3, 0),
        (5, 0, 4, Limit.CURRENT),
        (3, 40, 2, Limit.VOLTAGE),
        (-3, 40, -3, 0),
        (0, 60, -3, Limit.VOLTAGE),
    ]
    for demand, speed, effort, limit in cases:
        pipe.inputs.feedforward[:], pipe.inputs.velocity[:] = demand, speed
        pipe.step(0.001)
        assert (pipe.outputs.effort[0, 0], pipe.outputs.limit[0, 0]) == (pytest.approx(effort), limit)
        assert pipe.outputs.demanded_effort[0, 0] == demand


def test_a_driver_that_is_off_coasts_where_zero_duty_brakes():
    pipe = Pipeline.from_parameters(vary(POWERED, {"g.drive.output_space": "duty"}))
    pipe.inputs.velocity[:], pipe.inputs.enabled[0, 1] = 4, False
    pipe.step(0.001)
    assert pipe.outputs.effort[0].tolist() == [-1, 0] and pipe.outputs.motor_current[0].tolist() == [-2, 0]


@pytest.mark.parametrize("position", [math.nan, math.inf, 2.146e9])
@pytest.mark.parametrize("velocity", [math.nan, -math.inf, 16000])
def test_targets_that_are_not_finite_or_are_sentinels_are_not_commanded(position, velocity):
    pipe = Pipeline.from_parameters(vary(IDEAL, {"g.drive.kd": 2}))
    inputs = pipe.inputs
    inputs.position[:], inputs.velocity[:], inputs.feedforward[:] = 0.5, 1, math.nan
    inputs.target_position[0], inputs.target_velocity[0] = (position, 1), (3, velocity)
    pipe.step(0.001)
    assert pipe.outputs.effort[0].tolist() == [4, 3]


def test_no_input_makes_an_effort_or_the_charge_not_finite():
    pipe, random = Pipeline.from_parameters(DELAYED, 64), np.random.default_rng(0)
    nasty = [math.nan, math.inf, -math.inf, 3e38, -3e38, 1e20, 1e-40, 0, 1, -5]
    inputs, outputs = pipe.inputs, pipe.outputs
    arrays = (inputs.position, inputs.velocity, inputs.target_position, inputs.target_velocity, inputs.feedforward)
    for _ in range(200):
        for array in (*arrays, inputs.load_current):
            array[:] = random.choice(nasty, array.shape)
        pipe.step(random.choice([0, 1e-9, 0.001]))
        assert all(np.isfinite(array).all() for array in (outputs.effort, outputs.voltage, outputs.state_of_charge))
    assert all(np.isfinite(array).all() for array in astuple(outputs)[:3])


@pytest.mark.parametrize("dt", [0.0001, 0.0007, 0.001, 0.003, 0.01])
def test_a_command_acts_on_the_first_tick_at_least_its_delay_later(dt):
    pipe = Pipeline.from_parameters(vary(IDEAL, {"g.input_processors.delay.time": [0.003, 0.02]}))
    lags = np.ceil(np.array([0.003, 0.02]) / dt - 1e-3)
    for tick in range(300):
        pipe.inputs.feedforward[:] = tick
        pipe.step(dt)
        assert pipe.outputs.effort[0].tolist() == np.maximum(tick - lags, 0).tolist()


def test_a_step_of_no_time_gives_effort_and_advances_nothing():
    pipe = Pipeline.from_parameters(DELAYED)
    pipe.inputs.target_position[:] = 0.3
    for _ in range(50):
        pipe.step(0)
    assert pipe.outputs.effort[0] == pytest.approx(3) and pipe.outputs.state_of_charge[0, 0] == 1
    for dt in (-1, math.nan, math.inf):
        with pytest.raises(ValueError, match="dt must be"):
            pipe.step(dt)


def test_timeouts_bypass_the_delay_and_an_integrator_does_not_wind_up_while_off():
    pipe = Pipeline.from_parameters(vary(DELAYED, engage_time=0))
    pipe.inputs.feedforward[:] = 3
    pipe.step(0.001)
    pipe.inputs.status[0, 0] = Status.NO_FEEDFORWARD
    pipe.step(0.001)
    assert pipe.outputs.effort[0].tolist() == [0, 3]
    pipe.inputs.status[:], pipe.inputs.target_position[:], pipe.inputs.feedforward[:] = Status.LIMP, 0.1, 0
    for _ in range(100):
        pipe.step(0.1)
    pipe.inputs.status[:] = 0
    pipe.step(0.001)
    assert pipe.outputs.effort[0] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("space", ["effort", "duty"])
def test_the_ramp_scales_the_current_of_a_spinning_motor_from_zero(space):
    pipe = Pipeline.from_parameters(vary(POWERED, {"g.drive.output_space": space, "main.resistance": 0}))
    pipe.inputs.velocity[:], pipe.inputs.feedforward[:] = 8, 2 if space == "duty" else 10
    efforts = []
    for status in (0, Status.STALE, 0, 0, 0, 0, 0):
        pipe.inputs.status[:] = status
        pipe.step(0.25)
        efforts.append(pipe.outputs.effort[0, 0])
    assert efforts == pytest.approx([10, 0, 2.5, 5, 7.5, 10, 10])


@pytest.mark.skipif(wp.is_cuda_available(), reason="there is a CUDA GPU")
def test_cuda_without_a_gpu_is_refused_and_auto_takes_the_cpu():
    with pytest.raises(ConfigError, match=r"device: 'cuda'.*no such CUDA GPU"):
        Pipeline.from_parameters(vary(IDEAL, device="cuda"))
    assert Pipeline.from_parameters(IDEAL).device.is_cpu


@pytest.mark.parametrize("worlds", [0, -1, 1.5, 10**9])
def test_an_impossible_number_of_worlds_is_refused(worlds):
    with pytest.raises(ConfigError, match="worlds"):
        Pipeline.from_parameters(IDEAL, worlds)


def test_a_latch_lets_a_timeout_damp_and_then_keeps_the_joint_off():
    pipe = Pipeline.from_parameters(vary(IDEAL, {"g.drive.kd": 1}, on_recovery="latch"))
    pipe.inputs.velocity[:], pipe.inputs.target_position[:] = 2, 1
    efforts = []
    for status in (0, Status.DAMP, Status.DAMP, 0, Status.DAMP, 0):
        pipe.inputs.status[:] = status
        pipe.step(0.01)
        efforts.append(pipe.outputs.effort[0, 0])
    assert efforts == [8, -2, -2, 0, 0, 0]
