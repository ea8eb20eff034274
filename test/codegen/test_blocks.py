"""The CPU's kernel, against CUDA's, which stores every value at once."""

from dataclasses import astuple
from typing import Any, ClassVar

import numpy as np
import pytest
import warp as wp
from setups import CROSSED, DELAYED_PID, POWERED, every_part, vary

from actuator_sim import Pipeline
from actuator_sim.actuators import DriveBase, Parameter
from actuator_sim.codegen.blocks import BlockKernel
from actuator_sim.codegen.steps import Field, Law, Member, Port, SlotLoop, Stage
from actuator_sim.config.load import load


def assert_kernels_agree(parameters, worlds, steps=30):
    config, random = load(parameters), np.random.default_rng(worlds)
    blocks, plain = pipes = [Pipeline(config, worlds, "cpu", staged=staged) for staged in (False, True)]
    assert isinstance(blocks.program.launches[0], BlockKernel)
    assert not isinstance(plain.program.launches[0], BlockKernel)
    for step in range(steps):
        values, mask = random.normal(0, 2, (3, *blocks.inputs.position.shape)), random.random(worlds) < 0.5
        dt = random.choice([0, 0.0005, 0.001, 0.002])
        for pipe in pipes:
            pipe.inputs.position[:], pipe.inputs.velocity[:], pipe.inputs.target_position[:] = values
            if step % 11 == 10:
                pipe.reset(mask)
            pipe.step(dt)
        for ours, theirs in zip(astuple(blocks.outputs), astuple(plain.outputs), strict=True):
            # Vector and scalar code may fuse multiplications and additions differently.
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-3)
    assert blocks.outputs.effort.any()


@pytest.mark.parametrize(("joints", "worlds"), [(2, 3), (2, 7), (2, 16), (2, 37), (13, 1), (29, 19), (300, 5)])
def test_any_number_of_joints_and_worlds(joints, worlds):
    names = [f"j{number}" for number in range(joints)]
    assert_kernels_agree(vary(DELAYED_PID, {"g.driver.undervoltage": 0}, joints=names), worlds)  # 300 collapse the bus


@pytest.mark.parametrize("coupling", ["same_tick", "lagged"])
def test_groups_and_batteries_that_cross(coupling):
    assert_kernels_agree(vary(CROSSED, coupling=coupling), 21)


def test_every_built_in_part(tmp_path):
    assert_kernels_agree(every_part(tmp_path), 6)


@wp.func
def count(calls: int, position: float) -> tuple[int, wp.mat44]:
    return calls + 1, wp.identity(4, dtype=float) * position


@wp.func
def trace(tensor: wp.mat44) -> float:
    return wp.trace(tensor)


def test_a_share_of_the_worlds_leaves_the_others_alone_and_large_values_pass_between_loops():
    worlds, width = 40, 3
    given = Port(wp.array(np.arange(worlds * width), dtype=float, device="cpu"))
    state = type("State", (), {"calls": wp.zeros(worlds * width, dtype=int, device="cpu")})
    tensor = Port(wp.zeros(worlds * width, dtype=wp.mat44, device="cpu"), dtype=wp.mat44, scratch=True)
    result = Port(wp.zeros(worlds * width, device="cpu"))
    counter = Stage(Law(count, "calls", "tensor"), Member(None, {"calls": Field(wp.int32)}, state, state))
    loops = [
        SlotLoop([counter], {"position": given}, {"tensor": tensor}, worlds * width),
        SlotLoop([Stage(Law(trace, "sum"))], {"tensor": tensor}, {"sum": result}, worlds * width),
    ]
    BlockKernel(loops, worlds).launch("cpu", worlds=range(5, 26))
    own = np.repeat(np.isin(np.arange(worlds), range(5, 26)), width)
    assert np.array_equal(state.calls.numpy(), own)
    assert np.array_equal(result.array.numpy(), 4 * given.array.numpy() * own)


@wp.func
def push(scale: float, bias: float) -> float:
    return scale * bias


class Biased(DriveBase):
    PARAMETERS: ClassVar = {"scale": Parameter("Gain.", "", 2.0)}
    LAW = Law(push, "output")

    def __init__(self, scale):
        self.scale, self.bias = scale, 0.0

    def is_graphable(self):
        return False


def test_an_uncaptured_law_sees_a_python_float_that_started_at_zero():
    pipe = Pipeline.from_parameters({"joints": ["a"], "actuators": {"g": {"drive": {"type": f"{__name__}:Biased"}}}})
    pipe.joint_batches[0].actuator.drive.bias = 1.5
    pipe.step(0.001)
    assert pipe.outputs.effort[0, 0] == 3.0


@wp.func
def add_up(scale: float, ticks: Any, loads: float, entry: float, settled: float):
    return scale * float(ticks) + loads + entry + settled


class Adding(Biased):
    LAW = Law(add_up, "output")
    custom_inputs = ("loads", "entry", "settled")


def test_a_law_may_take_a_whole_number_generically_and_give_its_inputs_plain_names():
    pipe = Pipeline.from_parameters(vary(POWERED, {"g.drive.type": f"{__name__}:Adding", "g.drive.kp": None}))
    for values, value in zip(pipe.custom_inputs.values(), (0.5, 0.25, 0.125), strict=True):
        values[:] = value
    pipe.step(0.001)
    np.testing.assert_allclose(pipe.outputs.effort, 2.875, rtol=1e-6)
