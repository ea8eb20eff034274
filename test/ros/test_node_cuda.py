"""A real node process on a GPU. It skips without one."""

import numpy as np
import pytest
from setups import ON_CELLS, vary

pytest.importorskip("rclpy", reason="rclpy is not installed")

from actuator_sim import Pipeline


def test_a_node_on_cuda_gives_the_efforts_of_a_pipeline_on_the_cpu(start_node, cuda):
    parameters = vary(ON_CELLS, {"g.drive.kd": 0.5}, rate=100, state_timeout=0, command_timeout=0)
    bench, pipe = start_node(parameters | {"device": cuda}).connect(), Pipeline.from_parameters(parameters, 1, "cpu")
    assert "on cuda" in bench.log
    bench.command(position=[0.5, -0.2])
    pipe.inputs.target_position[:] = [0.5, -0.2]
    for position, velocity in np.random.default_rng(0).uniform(-1, 1, (200, 2, 2)):
        pipe.inputs.position[:], pipe.inputs.velocity[:] = position, velocity
        pipe.step(0.01)
        efforts = bench.tick(position=position, velocity=velocity, dt=0.01)
        assert efforts == pytest.approx(pipe.outputs.effort[0], abs=1e-4)  # a few steps of float32 at 10 N·m
    assert pipe.outputs.effort.any()
