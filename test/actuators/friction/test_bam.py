import json
from pathlib import Path

import numpy as np
import pytest
import warp as wp
from numpy.testing import assert_allclose
from servo_bench import bench, close_loop, resolved

from actuator_sim.actuators import FrictionBAM
from actuator_sim.actuators.friction.bam import friction_budget
from actuator_sim.actuators.friction.bam_file import MODELS

KEYS = list(friction_budget.input_types)[3:]
COEFFICIENTS = dict(zip(KEYS, (0.1, 0.02, 0.11, 0.12, 0.13, 0.2, 0.21, 0.22, 0.23, 0.03, 0.04, 2.0, 1.5), strict=True))


@pytest.fixture
def bam():
    return pytest.importorskip("bam.model", reason="better-actuator-models is not installed; .ci/run installs it")


@pytest.fixture
def bam_files(bam):
    """The folder of fitted servos that BAM ships."""
    return Path(bam.__file__).parent / "params"


def budget(values, motor, load, speed):
    columns = (motor, load, speed, *(np.full(len(motor), values[key]) for key in KEYS))
    return wp.map(friction_budget, *(wp.array(column, dtype=float, device="cpu") for column in columns)).numpy()


def model_values(model):
    return FrictionBAM.resolve_arguments({"inertia": 1.0} | {key: COEFFICIENTS[key] for key in MODELS[model]})


@pytest.mark.parametrize("model", MODELS)
def test_each_model_is_its_published_formula(model):
    m, x, v = np.random.default_rng(0).normal(size=(3, 500)) * 2
    fade = np.exp(-(abs(v / 2.0) ** 1.5))
    directional = abs(0.12 * m - 0.13 * x) + fade * (0.2 + abs(0.22 * m - 0.23 * x))
    term = {
        "m1": 0.0,
        "m2": fade * 0.2,
        "m3": 0.11 * abs(m - x),
        "m4": 0.11 * abs(m - x) + fade * (0.2 + 0.21 * abs(m - x)),
        "m5": directional,
        "m6": directional + fade * (m * x < 0) * np.where(abs(m) > abs(x), 0.04 * x**2, 0.03 * m**2),
    }[model]
    assert_allclose(budget(model_values(model), m, x, v), 0.1 + 0.02 * abs(v) + term, rtol=1e-5)


def test_friction_that_locks_the_joint_is_flagged():
    (warning,) = resolved("friction", friction={"inertia": 0.01, "load_friction_motor": 26.7})[1]
    assert "cannot move" in warning


def test_budgets_agree_with_bam_for_all_its_files(bam, bam_files):
    m, x, v = np.random.default_rng(0).normal(size=(3, 2000)) * 2
    m[:100], x[100:200], v[200:300], m[300:400] = 0.0, 0.0, 0.0, -x[300:400]
    paths, worst = sorted(bam_files.glob("*/m?.json")), 0.0
    for path in paths:
        loss, damping = bam.load_model(str(path)).compute_frictions(m, x, v)
        ours = budget(FrictionBAM.resolve_arguments({"bam_path": str(path)}), m, x, v)
        worst = max(worst, abs(ours / (loss + damping * abs(v)) - 1).max())
    print(f"{len(paths)} files, worst relative difference {worst:.1e}")
    assert paths and worst < 1e-4  # float32, where two load terms nearly cancel


@pytest.mark.parametrize(("name", "mass"), [("mx64", 1.0), ("mx106", 1.5), ("xl320", 0.08), ("xl330", 0.2)])
def test_a_preset_swings_a_pendulum_as_bam_does(bam, bam_files, name, mass):
    from bam.simulate import Simulator

    model = bam.load_model_from_dict(json.loads((bam_files / name / "m6.json").read_bytes()))
    model.q_offset.value, model.actuator.max_current = 0.0, None
    time = np.arange(6000) * 0.001
    goal, enabled = np.sin(time**2), time < 4.5
    log = {"mass": mass, "arm_mass": 0.0, "length": 0.15, "kp": model.actuator.kp, "dt": 0.001}
    log["entries"] = [
        {"position": 0.0, "goal_position": g, "torque_enable": e} for g, e in zip(goal, enabled, strict=True)
    ]
    theirs = np.array(Simulator(model).rollout_log(log, simulate_control=True)[0])
    scale = {"xl320": 0.4615}.get(name, 1.0)  # its preset has BAM's full voltage at this duty
    limit = {"clamping": {"current_duty": {"max_duty": scale}}} if scale < 1 else {}
    inertia = mass * 0.15**2 + model.armature.value
    ours = close_loop(
        bench(4, preset=name, friction={"inertia": [model.armature.value] * 2 + [inertia] * 2}, **limit),
        inertia,
        lambda t, q: -mass * 9.80665 * 0.15 * np.sin(q),
        len(time),
        late=[0, 3] * 2,
        inputs=lambda t, v: {"target_position": np.sin(t**2), "enabled": t < 4.5},
    )[0]
    difference = abs(ours[:-1] - theirs[1:, None]).mean(axis=0)
    print(name, difference.round(4))
    assert difference[:2].max() < 0.03 and difference[2:].max() < 0.01  # with the whole inertia, the load is BAM's
