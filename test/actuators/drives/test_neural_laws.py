"""When a network samples and what it holds, in a pipeline. The network shows the sum of its last three errors."""

import numpy as np
import pytest

pytest.importorskip("onnx")

import onnx_graphs
from actuators.rig import tick

from actuator_sim import Pipeline
from actuator_sim.config.load import load


@pytest.fixture
def build(tmp_path):
    def build(worlds=1, group=None, staged=False, device="cpu", weights=(1, 100, 1e4, 0, 0, 0), **drive):
        path = onnx_graphs.linear(tmp_path / f"{hash(weights)}.onnx", weights)
        drive = {"type": "neural_mlp", "model_path": path, "input_idx": [0, 1, 2], "sample_time": 0.005, **drive}
        parameters = {"joints": ["a"], "rate": 200, "actuators": {"g": {"drive": drive, **(group or {})}}}
        return Pipeline(load(parameters), worlds, device, staged=staged)

    return build


def efforts(pipe, steps, first=1):
    """Step with errors of first, first + 1, ...: the effort's digits, in pairs, are the last three samples."""
    return [round(tick(pipe, dt, target_position=first + n).item()) for n, dt in enumerate(steps)]


@pytest.mark.parametrize("staged", [False, True])
def test_the_output_is_held_between_samples_in_one_captured_kernel(build, staged):
    pipe = build(staged=staged)
    assert efforts(pipe, [0.001] * 11) == [1] * 5 + [106] * 5 + [10611]
    assert pipe.captured and len(pipe.program.launches) == 1


def test_cuda_gives_the_same(build, cuda):
    assert efforts(build(device=cuda), [0.001] * 11) == [1] * 5 + [106] * 5 + [10611]


def test_a_step_of_no_time_advances_nothing(build):
    assert efforts(build(), [0, 0, 0.005, 0, 0, 0.005]) == [1, 2, 3, 3, 3, 306]
    assert efforts(build(sample_time=None), [0, 0.001, 0, 0, 0.001]) == [1, 2, 203, 204, 205]


def test_jitter_at_the_networks_own_rate_skips_and_doubles_no_sample(build):
    stamps = np.arange(61) * 0.005 + np.random.default_rng(0).uniform(-0.0007, 0.0007, 61)
    assert efforts(build(), np.diff(stamps))[2:] == [10_000 * n + 100 * (n + 1) + n + 2 for n in range(1, 59)]


@pytest.mark.parametrize("dt", [0.0007, 0.002, 1 / 300])
def test_the_mean_rate_is_kept_where_the_tick_does_not_divide_it(build, dt):
    pipe = build(weights=(1, 0, 0, 0, 0, 0))
    assert len(set(efforts(pipe, [dt] * round(2 / dt)))) == pytest.approx(400, abs=1)


def test_a_long_step_takes_the_samples_that_it_spans_and_a_gap_leaves_no_backlog(build):
    assert efforts(build(), [0.01, 0.01, 0.01]) == [1, 10202, 20303]
    assert efforts(build(), [0.005, 1e20, 0.001, 0.004]) == [1, 20202, 20202, 20204]


def test_history_and_clock_restart_while_the_driver_is_off(build):
    pipe = build()
    efforts(pipe, [0.001] * 12)
    assert tick(pipe, enabled=False).item() == 0
    pipe.inputs.enabled[:] = True
    assert efforts(pipe, [0.001] * 6) == [1] * 5 + [106]


def test_reset_restarts_only_the_masked_worlds(build):
    pipe = build(worlds=2)
    tick(pipe, 0.005, target_position=1)
    pipe.reset([True, False])
    assert tick(pipe, 0.005, target_position=2).ravel().tolist() == [2, 102]


def test_an_overflow_gives_no_effort_and_does_not_stay_in_memory(build):
    pipe = build(weights=(1, 100, 1e4, 1e30, 0, 0))
    assert tick(pipe, 0.005, target_position=5, velocity=1e30).item() == 0
    pipe.inputs.velocity[:] = 0
    assert efforts(pipe, [0.005] * 2) == [1, 102]


def test_implicit_mode_holds_the_tangent_and_solves_it_like_a_pd_drive(build):
    kp, kd, inertia, h = 4000.0, 3.0, 0.01, 0.005
    pipe = build(group={"effort_mode": "implicit", "inertia": inertia}, weights=(kp, 0, 0, -kd, 0, 0), sample_time=0.02)
    for q, v, target in ((0.0, 0.5, 1.0), (0.2, -1.0, 9.0), (0.3, 2.0, 9.0)):
        expected = (kp * (1.0 - q - h * v) - kd * v) / (1 + h / inertia * (h * kp + kd))
        assert tick(pipe, h, position=q, velocity=v, target_position=target).item() == pytest.approx(expected, rel=1e-5)
    pipe.reset()
    damped = tick(pipe, h, velocity=1.0, target_position=np.nan).item()
    assert damped == pytest.approx(-kd / (1 + h / inertia * kd), rel=1e-5)
    assert pipe.captured
