"""What holds for every processor."""

from dataclasses import fields

import numpy as np
import pytest
import warp as wp
from actuators.rig import inputs_of, pipeline_of, probe, tick
from numpy.testing import assert_allclose

from actuator_sim.actuators import InputProcessorBase, InputProcessorSlew
from actuator_sim.actuators.registry import INPUT_PROCESSORS

BLOCKS = {
    "a": {"type": "delay", "delay_steps": 2},
    "b": {"type": "delay", "time": 0.002},
    "c": {"type": "random_delay", "max_delay": 3},
    "d": {"type": "random_delay", "max_time": 0.003},
    "e": {"type": "encoder", "output_joint": 1},
    "f": {"type": "backlash", "backlash_joint": 0},
    "g": {"type": "noise", "position_deviation": 0.1, "velocity_deviation": 0.2},
    "h": {"type": "quantization", "resolution": 0.125, "velocity_window": 0.5},
    "i": {"type": "sensor_delay", "delay_steps": 1},
    "j": {"type": "sensor_delay", "time": 0.002},
}
CHAIN = [
    (INPUT_PROCESSORS.find(block["type"]), {key: value for key, value in block.items() if key != "type"})
    for block in BLOCKS.values()
]
NAMES = {"q": "position", "v": "velocity", "goal": "target_position", "speed": "target_velocity", "ff": "feedforward"}


def samples(count):
    return [dict(zip(NAMES, rows, strict=True)) for rows in np.random.default_rng(0).normal(size=(count, 5, 2))]


def test_own_methods_an_actuator_a_graph_and_a_pipeline_agree():
    rig, captured = (probe(*CHAIN, size=2, kd=0.5) for _ in range(2))
    with wp.ScopedCapture("cpu", force_module_load=False) as capture:
        captured.launch()
        captured.states[1][0].assign(captured.states[0][0])
    pipe = pipeline_of(BLOCKS, kp=1, kd=0.5)
    parts = probe(*CHAIN, size=2).model.actuators[0].input_processors
    states = [[part.state(2, "cpu"), part.state(2, "cpu")] for part in parts]
    for sample in samples(25):
        seen = inputs_of(2, **sample)
        for part, pair in zip(parts, states, strict=True):
            given, before = seen, [getattr(seen, field.name).numpy().copy() for field in fields(seen)]
            seen = part.process(given, pair[0], 0.001)
            part.update_state(given, *pair)
            pair.reverse()
            assert seen is not given and seen.vel_indices is given.vel_indices
            assert np.array_equal(before, [getattr(given, field.name).numpy() for field in fields(given)])
        q, v, goal, speed, ff = (getattr(seen, field.name).numpy() for field in fields(seen)[:5])
        captured.write(**sample)
        wp.capture_launch(capture.graph)
        piped = tick(pipe, **{NAMES[key]: value for key, value in sample.items()})[0]
        for effort in (rig.step(**sample), captured.io.joint_f.numpy(), piped):
            assert_allclose(effort, ff + goal - q + 0.5 * (speed - v), atol=1e-5)


def test_unknown_inputs_and_empty_ticks_leave_no_trace():
    pipe = pipeline_of(BLOCKS, kp=1, kd=0.5)
    for dt in (0, 0, 0.001, 0, 0.001):
        assert not tick(pipe, dt, **dict.fromkeys(NAMES.values(), np.nan)).any()
    efforts = [tick(pipe, 0.1, **dict.fromkeys(NAMES.values(), 0) | {"feedforward": 100}) for _ in range(25)]
    assert np.isfinite(efforts).all()
    assert_allclose(efforts[-1], 100, atol=2)
    assert tick(pipe, 0).tolist() == efforts[-1].tolist()


def test_the_base_class_has_no_law_or_state():
    base = InputProcessorBase()
    assert base.JOINT_PARAMS == base.SHARED_PARAMS == set()
    assert base.is_graphable() and not base.is_stateful() and base.state(1, "cpu") is None
    with pytest.raises(NotImplementedError):
        base.resolve_arguments({})
    with pytest.raises(NotImplementedError):
        base.process(inputs_of(1), None, None)


class Wrapped(InputProcessorSlew):
    def process(self, inputs, state, dt):
        return super().process(inputs, state, dt)


def test_a_first_step_of_a_class_that_calls_its_base_uploads_nothing(monkeypatch):
    """A CUDA graph would keep the address of the host's temporary array."""
    rig, uploads, upload = probe((Wrapped, {"max_velocity": 2}), size=3), [], wp.array._init_from_data
    monkeypatch.setattr(wp.array, "_init_from_data", lambda *given: uploads.append(given) or upload(*given))
    assert_allclose(rig.step(0.1, goal=[1, -1, 0.1]), [0.2, -0.2, 0.1])
    assert not uploads
    wp.array([1.0], dtype=float)
    assert uploads
