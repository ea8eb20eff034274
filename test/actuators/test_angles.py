"""A continuous joint gets the same effort however its states and targets count their turns."""

import math

import numpy as np
import pytest
from actuators.rig import tick

from actuator_sim import Pipeline
from actuator_sim.pipeline.handover import can_shift, shift_positions

DT = 0.01
COUNTINGS = (
    lambda angle: angle,
    lambda angle: (angle + math.pi) % math.tau - math.pi,
    lambda angle: angle % math.tau,
    lambda angle: math.fmod(angle, math.tau) - 2 * math.tau * (angle % (2 * math.tau) > math.tau),
)
PAIRS = [(state, target) for state in COUNTINGS for target in COUNTINGS]
PROCESSORS = {
    "delay": {"time": 0.02},
    "random_delay": {"min_delay": 1, "max_delay": 1},
    "backlash": {"backlash_joint": "play"},
    "encoder": {"output_joint": "play"},
    "slew": {"max_velocity": 25},
    "quantization": {"counts_per_revolution": 512, "velocity_window": 0.02},
    "sensor_delay": {"delay_steps": 2},
}
CRANK = {"position_based": {"lookup_positions": [0, 3, 6.2832], "lookup_efforts": [0.5, 9, 0.5]}}
PID = {"type": "pid", "kp": 10, "ki": 3, "kd": 0.1}


def wheel(group, worlds=1):
    groups = {"wheel": {"joints": ["wheel"], **group}, "play": {"joints": ["play"]}}
    return Pipeline.from_parameters(
        {"joints": list(groups), "continuous_joints": ["wheel"], "actuators": groups}, worlds
    )


def efforts_by_counting(group):
    """Return the efforts, (ticks, pairs), of a wheel that is 0.4 rad behind its target for three turns."""
    pipe, found = wheel(group, len(PAIRS)), []
    for angle in 0.2003 * np.arange(100):
        pipe.inputs.position[:] = [(state(angle), state(-0.01)) for state, _ in PAIRS]
        pipe.inputs.target_position[:, 0] = [target(angle + 0.4) for _, target in PAIRS]
        found.append(tick(pipe, DT, velocity=[20.03, 0])[:, 0])
    return np.array(found)


@pytest.mark.parametrize(
    ("start", "goal", "way"), [(3.1, -3.1, 1), (-3.1, 3.1, -1), (0.04, 6.24, -1), (21.95, -3.1, 1)]
)
def test_a_slewed_target_takes_the_shorter_way(start, goal, way):
    pipe = wheel({"input_processors": {"slew": {"max_velocity": 5}}, "drive": {"kp": 1}})
    errors = [tick(pipe, DT, position=start, target_position=goal)[0, 0] for _ in range(3)]
    assert errors == pytest.approx(way * np.array([0.05, 0.083, 0.083]), abs=5e-4)


@pytest.mark.parametrize(
    "group",
    [
        {"input_processors": PROCESSORS, "drive": PID},
        {"drive": PID, "clamping": CRANK},
        {"drive": PID, "clamping": CRANK, "effort_mode": "implicit", "inertia": 0.1},
    ],
    ids=["processors", "crank", "implicit"],
)
def test_effort_does_not_depend_on_how_turns_are_counted(group):
    efforts = efforts_by_counting(group)
    assert np.ptp(efforts[:, 0]) > 1 and np.ptp(efforts, axis=1).max() < 1e-3


def test_a_network_in_implicit_mode_holds_its_sample_across_a_wrap_and_a_shift(tmp_path):
    pytest.importorskip("onnx", reason="onnx is not installed")
    import onnx_graphs

    path, _ = onnx_graphs.mlp(tmp_path / "mlp.onnx", (4, 8), metadata={"input_idx": [0, 1], "vel_scale": 0.02})
    group = {"drive": {"type": "neural_mlp", "model_path": path, "sample_time": 4 * DT}}
    group |= {"effort_mode": "implicit", "inertia": 0.1}
    efforts = efforts_by_counting(group)
    assert np.ptp(efforts[:, 0]) > 0.01 and np.ptp(efforts, axis=1).max() < 1e-4

    pipe, inputs = wheel(group, len(PAIRS)), {"position": 1.0, "target_position": 1.4}
    before = [tick(pipe, DT, **inputs) for _ in range(2)][-1]
    shift_positions(pipe, [0.7, 0])
    assert can_shift(pipe).all() and tick(pipe, DT, position=0.3, target_position=0.7) == pytest.approx(
        before, abs=1e-5
    )
