"""The trial behind ``device: auto``. The CPU stands in for the GPU: it runs the GPU's kernel, with the GPU's copies."""

import logging
import time

import numpy as np
import pytest
import warp as wp
from actuators.user_parts import Spring
from setups import HEAT, ON_CELLS, POWERED, vary

from actuator_sim import ConfigError, Pipeline
from actuator_sim.config.load import load
from actuator_sim.flags import Limit
from actuator_sim.pipeline import devices
from actuator_sim.pipeline.buffers import Buffer
from actuator_sim.pipeline.layout import Layout
from actuator_sim.pipeline.tick import Tick

SLOW = vary(POWERED, rate=0.1)  # a tick has a second to spare, on any machine


@pytest.fixture(autouse=True)
def stand_in(monkeypatch, caplog):
    monkeypatch.setattr(devices, "find_gpu", lambda: wp.get_device("cpu"))
    caplog.set_level(logging.INFO, "actuator_sim")


def on_gpu(pipe):
    return pipe.layout.buffer.device is not pipe.layout.buffer.host


@pytest.fixture
def altered(monkeypatch):
    """Return a function that makes every pipeline call ``after_step(pipe)`` after each tick that takes time."""
    step = Pipeline.step

    def alter(after_step):
        monkeypatch.setattr(Pipeline, "step", lambda pipe, dt: step(pipe, dt) or (dt and after_step(pipe)))
        return Pipeline

    return alter


def test_a_gpu_that_agrees_and_is_quick_is_taken(caplog):
    assert on_gpu(Pipeline.from_parameters(SLOW))
    assert "agrees with the CPU" in caplog.text and "a tenth of the period is 1000000 µs" in caplog.text


def test_a_tick_over_a_tenth_of_the_period_leaves_the_cpu_though_it_fits_the_period(altered, caplog):
    slowed = altered(lambda pipe: on_gpu(pipe) and time.sleep(0.002))
    assert not on_gpu(slowed(load(vary(POWERED, rate=100))))
    assert "takes the CPU" in caplog.text and "a tenth of the period is 1000 µs" in caplog.text


@pytest.mark.parametrize("rollout", [False, True])
@pytest.mark.parametrize("gpu_is_slow", [False, True])
def test_a_batch_takes_the_quicker_device_whatever_its_rate(rollout, gpu_is_slow, altered, caplog):
    slowed = altered(lambda pipe: on_gpu(pipe) == gpu_is_slow and time.sleep(0.004))
    config = load(vary(POWERED, rate=0.1 if gpu_is_slow else 100_000))
    assert on_gpu(slowed(config, 2, rollout=rollout, statistics=rollout)) != gpu_is_slow
    assert "where the CPU takes" in caplog.text


def test_one_offline_world_takes_the_cpu_untried(altered, caplog):
    assert not on_gpu(altered(pytest.fail)(load(SLOW), offline=True)) and "quicker for one world" in caplog.text


def spoil_effort(outputs):
    outputs.effort *= 1.01


def spoil_only_when_limited(outputs):
    outputs.effort[outputs.limit != 0] = outputs.demanded_effort[outputs.limit != 0]


def spoil_last_world(outputs):
    outputs.voltage[-1] = np.nan


def spoil_flag(outputs):
    outputs.limit[:] = 0


@pytest.mark.parametrize(
    ("spoil", "name"),
    [
        (spoil_effort, "effort"),
        (spoil_only_when_limited, "effort"),
        (spoil_last_world, "voltage"),
        (spoil_flag, "limit"),
    ],
)
@pytest.mark.parametrize("worlds", [1, 3])
def test_a_wrong_result_leaves_the_cpu_and_is_named(spoil, name, worlds, altered, caplog):
    def spoil_the_gpu(pipe):
        if on_gpu(pipe):
            spoil(type("Views", (), vars(pipe.outputs).copy()))
        else:
            time.sleep(0.001)  # so that the GPU is the quicker

    assert not on_gpu(altered(spoil_the_gpu)(load(SLOW), worlds))
    assert f"disagrees with it on {name} (" in caplog.text


def test_inputs_that_never_reach_the_gpu_are_noticed(monkeypatch, caplog):
    monkeypatch.setattr(Buffer, "upload", lambda self: None)
    assert not on_gpu(Pipeline.from_parameters(SLOW)) and "disagrees" in caplog.text


@pytest.mark.parametrize(
    ("owner", "method"),
    [(Tick, "restart_parts"), (Layout, "upload"), (Pipeline, "write_gain")],
    ids=["building", "capturing", "running"],
)
def test_an_exception_on_the_gpu_leaves_a_cpu_that_works(owner, method, monkeypatch, caplog):
    usual = getattr(owner, method)

    def fail(self, *arguments):
        if getattr(self, "layout", self).options.staged:
            raise RuntimeError("out of memory")
        usual(self, *arguments)

    monkeypatch.setattr(owner, method, fail)
    pipe = Pipeline(load(SLOW))
    pipe.inputs.target_position[:] = 0.1
    pipe.step(0.001)
    assert not on_gpu(pipe) and pipe.outputs.effort == pytest.approx(1)
    assert "failed: RuntimeError: out of memory" in caplog.text


def test_a_users_class_is_first_called_outside_the_capture(monkeypatch):
    """On a GPU, an upload that it makes on its first call would be replayed from memory that is gone."""
    capturing, compute = [], Spring.compute

    def note(*arguments, **options):
        capturing.append(wp.get_device().is_capturing)
        compute(*arguments, **options)

    monkeypatch.setattr(Spring, "compute", note)
    drive = {"type": "actuators.user_parts:Spring", "gain": 1}
    Pipeline(load({"joints": ["a", "b"], "actuators": {"g": {"drive": drive}}}), 2, "cpu", staged=True)
    assert capturing == [False, True, True]  # the graphs of step and of launch


def test_the_trial_reaches_the_limits_and_moves_charge_and_heat(altered):
    keys = {f"g.motor.{key}": value for key, value in HEAT.items()} | {"g.clamping.current_duty.max_current": 20}
    seen = []
    altered(lambda pipe: seen.append(pipe.snapshot()))(load(vary(ON_CELLS, keys)))
    every = {name: np.array([one[name] for one in seen]) for name in seen[0]}
    assert (every["limit"] == 0).any() and all((every["limit"] & bit).any() for bit in (Limit.VOLTAGE, Limit.CURRENT))
    assert every["current"].min() < 0 < every["current"].max()
    assert every["state_of_charge"].min() < 1 - devices.TOLERANCE and every["motor_temperature"].max() > 26


def test_the_trial_leaves_nothing_behind():
    event = {"script.e.time": 25, "script.e.parameter": "actuators.g.drive.kp", "script.e.value": 3}
    config = load(vary(ON_CELLS, event, rate=0.1))
    tried, untried = Pipeline(config), Pipeline(config, device="cpu", staged=True)
    assert on_gpu(tried) and tried.time == 0 and not tried.script.refused
    np.testing.assert_equal(vars(tried.inputs), vars(untried.inputs))
    for _ in range(4):
        np.testing.assert_equal(tried.snapshot(), untried.snapshot())
        for pipe in (tried, untried):
            pipe.inputs.target_position[:] = 0.5
            pipe.step(10.0)


@pytest.mark.parametrize("device", ["auto", "cpu"])
def test_with_no_gpu_to_try_one_pipeline_is_built_and_nothing_is_logged(device, monkeypatch, caplog):
    if device == "auto":
        monkeypatch.setattr(devices, "find_gpu", lambda: None)
    built, build = [], Tick.__init__
    monkeypatch.setattr(Tick, "__init__", lambda tick, *arguments: built.append(tick) or build(tick, *arguments))
    assert [Pipeline(load(POWERED), device=device).tick] == built and "device" not in caplog.text


@pytest.mark.skipif(wp.is_cuda_available(), reason="there is a CUDA GPU")
def test_cuda_insists_and_names_the_driver():
    with pytest.raises(ConfigError, match=r"needs an NVIDIA driver for CUDA \d+ or later|built without CUDA"):
        Pipeline.from_parameters(POWERED, device="cuda")
