"""A batch, whose joints run their networks together, against single worlds, whose joints run them one by one."""

import numpy as np
import pytest
import warp as wp

pytest.importorskip("onnx")

import onnx_graphs
from actuators.rig import bools, indices, reals, tick, whole, world_of
from setups import CELLS, MOTOR

from actuator_sim import Pipeline, actuators
from actuator_sim.codegen.block_forms import FusedFormKernel
from actuator_sim.config.load import load

JOINTS, WORLDS = 9, 6  # a whole block and part of one, neither of which fills its lanes
# No time, held ticks, single samples, and several at once.
STEPS = (0, 0.002, 0.001, 0.002, 0.005, 0, 0.002, 0.012, 0.001, 0.008, 0.002, 0.002, 0.005, 0.013, 0.001, 0.005)


def drive_of(kind, path):
    if kind == "mlp":
        onnx_graphs.mlp(path, (6, 21, 13), "Relu", {"input_idx": [0, 1, 3]})
    elif kind == "lstm":
        onnx_graphs.lstm(path, 7)
    else:
        onnx_graphs.gru(
            path, 3, 5, metadata=onnx_graphs.gru_metadata(("position_error", "load", "velocity"), 1, ["load"])
        )
    return {"type": f"neural_{kind}", "model_path": str(path), "sample_time": 0.005}


def play(pipe, worlds):
    """Return the efforts of those worlds. Their clocks fall out of step as they are reset, switched off or overflow."""
    random, efforts = np.random.default_rng(0), []
    for dt in STEPS:
        position, velocity, target, extra = random.normal(size=(4, WORLDS, JOINTS))[:, worlds]
        velocity[random.random((WORLDS, JOINTS))[worlds] < 0.03] = 3e38
        enabled = random.random((WORLDS, JOINTS))[worlds] > 0.1
        pipe.reset(random.random(WORLDS)[worlds] < 0.1)
        for values in pipe.custom_inputs.values():
            values[:] = extra
        efforts.append(
            tick(pipe, dt, position=position, velocity=velocity, target_position=target, enabled=enabled).copy()
        )
    return np.array(efforts)


@pytest.mark.parametrize("kind", ["mlp", "lstm", "gru"])
def test_a_world_in_a_batch_equals_that_world_alone(tmp_path, kind):
    drive = drive_of(kind, tmp_path / "network.onnx") | {"vel_scale": 2}
    config = load({"joints": [f"joint{n}" for n in range(JOINTS)], "actuators": {"g": {"drive": drive}}})
    batch, alone = Pipeline(config, WORLDS, "cpu"), Pipeline(config, 1, "cpu")
    assert "sample_block" in batch.explain() and "sample_block" not in alone.explain()
    together = play(batch, slice(None))
    for world in range(WORLDS):
        alone.reset()
        np.testing.assert_array_equal(together[:, [world]], play(alone, [world]))
    assert np.count_nonzero(together) > together.size / 2


def test_also_among_other_groups_on_one_battery(tmp_path):
    drives = {"x": drive_of("lstm", tmp_path / "x.onnx"), "y": drive_of("mlp", tmp_path / "y.onnx"), "z": {"kp": 10}}
    chain = {"motor": MOTOR, "input_processors": {"delay": {"delay_steps": 1}}}
    groups = {name: {"joints": [f"{name}*"], "drive": drive, **chain} for name, drive in drives.items()}
    joints = [f"{name}{n}" for n in range(2) for name in groups]
    config = load({"joints": joints, "actuators": groups, "batteries": {"main": CELLS}})
    batch, alone = (Pipeline(config, worlds, "cpu", as_batch=True) for worlds in (19, 1))
    assert batch.explain().count("= sample_block") == 2
    for target in np.random.default_rng(0).normal(size=(12, 19, len(joints))):
        efforts = tick(batch, 0.002, target_position=target)
        np.testing.assert_array_equal(efforts[-1:], tick(alone, 0.002, target_position=target[-1]))
    assert efforts.all()


def library_actuator(kind, path, joints, **options):
    """Return a network between a delay and a clamp, on these entries of the arrays."""
    drive = getattr(actuators, f"DriveNeural{kind.upper()}")(drive_of(kind, path)["model_path"], sample_time=0.005)
    delay = actuators.InputProcessorDelay(whole(joints % 3), max_delay=2)
    clamp = actuators.ClampingMaxEffort(reals(0.1 + 0.01 * joints))
    return actuators.Actuator(indices(joints), drive, [delay], [clamp], **options)


def random_world(random, size):
    position, velocity, target, extra = random.normal(size=(4, size))
    world = world_of(size, q=position, v=velocity, goal=target)
    world.load = reals(extra)
    return world


def play_library(actuator, joints, size):
    """Return the efforts of those joints, whose clocks fall out of step as they are reset."""
    random, states, efforts = np.random.default_rng(0), [actuator.state(), actuator.state()], []
    for dt in STEPS:
        world = random_world(random, size)
        states[0].reset(bools(random.random(size)[joints] < 0.1))
        before = states[0].drive_state.memory.numpy().copy()
        actuator.step(world, world, *states, dt)
        np.testing.assert_array_equal(states[0].drive_state.memory.numpy(), before)
        states.reverse()
        efforts.append(world.joint_f.numpy()[joints])
    return np.array(efforts)


@pytest.mark.parametrize("kind", ["mlp", "lstm", "gru"])
def test_a_large_actuator_equals_small_ones(tmp_path, kind):
    size, path = 150, tmp_path / "network.onnx"
    joints = np.random.default_rng(1).permutation(size)
    large = library_actuator(kind, path, joints)
    together = play_library(large, joints, size)
    assert isinstance(large._routine.program.launches[-1], FusedFormKernel)
    apart = [play_library(library_actuator(kind, path, some), some, size) for some in np.split(joints, 3)]
    np.testing.assert_array_equal(together, np.hstack(apart))
    assert len(np.unique(together)) > together.size / 10


def test_a_large_actuator_has_the_gradient_of_small_ones(tmp_path):
    size, gradients = 100, []
    for parts in (1, 2):
        world = random_world(np.random.default_rng(0), size)
        world.joint_q.requires_grad = world.joint_f.requires_grad = True
        with wp.Tape() as tape:
            for joints in np.split(np.arange(size), parts):
                actuator = library_actuator("lstm", tmp_path / "network.onnx", joints, requires_grad=True)
                actuator.step(world, world, actuator.state(), actuator.state(), 0.005)
        tape.backward(grads={world.joint_f: reals(np.ones(size))})
        gradients.append(world.joint_q.grad.numpy())
    np.testing.assert_array_equal(*gradients)
    assert np.count_nonzero(gradients[0]) > size / 2
