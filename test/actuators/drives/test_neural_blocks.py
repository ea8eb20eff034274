"""A batch, whose joints run their networks together, against single worlds, whose joints run them one by one."""

import numpy as np
import pytest

pytest.importorskip("onnx")

import onnx_graphs
from actuators.rig import tick
from setups import CELLS, MOTOR

from actuator_sim import Pipeline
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
