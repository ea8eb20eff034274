"""CUDA's kernel, with real teams, against the plain one that takes a world at a time.

Without a GPU, Warp runs a team's threads in turns, each up to the next meeting. Here they take their slots backwards,
so that a slot which leans on an earlier one's work in the same loop is found out.
"""

from dataclasses import astuple

import numpy as np
import pytest
import warp as wp
from setups import CROSSED, DELAYED_PID, every_part, vary

from actuator_sim import Pipeline
from actuator_sim.codegen import chain
from actuator_sim.codegen.kernel import WorldKernel
from actuator_sim.codegen.teams import TeamKernel
from actuator_sim.config.load import load


class Backwards(TeamKernel):
    def _around(self, lines):
        return super()._around(["lane = wp.block_dim() - 1 - lane", *lines])


@pytest.fixture
def build(monkeypatch):
    """Return what builds a set-up twice: with teams, and with a thread for each world."""
    device = wp.get_preferred_device()
    if device.is_cpu:
        monkeypatch.setattr(wp.config, "enable_cpu_blocks", True)
        monkeypatch.setattr(chain, "team_size", lambda device: 128)
        monkeypatch.setattr(chain, "TeamKernel", Backwards)

    def both(parameters, worlds):
        config = load(parameters)
        teams = Pipeline(config, worlds, str(device), staged=True, statistics=True)
        with monkeypatch.context() as patch:
            patch.setattr(chain, "TeamKernel", lambda loops, worlds, repeats, _: WorldKernel(loops, worlds, repeats))
            plain = Pipeline(config, worlds, str(device), staged=True, statistics=True)
        assert [isinstance(pipe.program.launches[0], TeamKernel) for pipe in (teams, plain)] == [True, False]
        return teams, plain

    return both


def run(pipe, steps=12):
    random, results = np.random.default_rng(pipe.worlds), []
    for _ in range(steps):
        inputs = pipe.inputs
        inputs.position[:], inputs.velocity[:], inputs.target_position[:] = random.normal(
            0, 2, (3, *inputs.status.shape)
        )
        pipe.step(0.001)
        results += [np.ravel(values) for values in astuple(pipe.outputs)]
    assert pipe.outputs.effort.any()
    sums = (pipe.statistics.total.read(owner) for owner in ("joint", "battery", "world"))
    return np.concatenate([*results, *(np.ravel(values) for read in sums for values in read.values())])


def assert_agree(teams, plain):
    # A compiler may fuse multiplications and additions differently in the two.
    np.testing.assert_allclose(run(teams), run(plain), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(("joints", "worlds"), [(1, 130), (2, 3), (12, 1), (12, 31), (128, 2), (300, 3)])
def test_any_number_of_joints_and_worlds(build, joints, worlds):
    names = [f"j{number}" for number in range(joints)]
    assert_agree(*build(vary(DELAYED_PID, {"g.driver.undervoltage": 0}, joints=names), worlds))


@pytest.mark.parametrize("coupling", ["same_tick", "lagged"])
def test_groups_and_batteries_that_cross(build, coupling):
    assert_agree(*build(vary(CROSSED, coupling=coupling), 45))


def test_every_built_in_part(build, tmp_path):
    assert_agree(*build(every_part(tmp_path), 6))


def test_a_gpu_repeats_a_large_batch_bit_for_bit(cuda):
    config = load(vary(DELAYED_PID, {"g.driver.undervoltage": 0}, joints=[f"j{number}" for number in range(29)]))
    first, *others = (run(Pipeline(config, 3000, cuda, statistics=True)) for _ in range(3))
    assert all(np.array_equal(first, other, equal_nan=True) for other in others)
