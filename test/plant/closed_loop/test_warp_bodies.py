"""The bodies in MuJoCo Warp, on Warp's CPU device, beside closed forms and MuJoCo."""

import numpy as np
import pytest
import warp as wp

pytest.importorskip("mujoco_warp", reason="MuJoCo Warp is not installed")

from warp_scenes import DT, INERTIA, MASS, check_overflow, check_policy, check_verdicts, sled

from actuator_sim.errors import UserError
from actuator_sim.plant.closed_loop.warp_bodies import WarpBodies


def weightless(folder, worlds):
    robot = sled(folder, 'gravity="0 0 0"', height=1.0).robot(DT)
    return robot, WarpBodies(robot, worlds, "cpu")


@pytest.mark.parametrize("capturable", [True, False])
def test_efforts_and_pushes_give_their_impulse(tmp_path, capturable):
    robot, bodies = weightless(tmp_path, 2)
    torques, forces = np.zeros((2, 7), np.float32), np.zeros((robot.physics.nbody, 6))
    torques[:, 6], forces[robot.root, 1] = (0.1, -0.2), 3.0
    bodies.push(forces)
    source = wp.array(torques, device="cpu")
    bodies.stepper(lambda: bodies.qfrc_applied.assign(source), capturable)(100)
    speeds, time = bodies.qvel.numpy(), 100 * DT
    np.testing.assert_allclose(speeds[:, 1], 3.0 * time / MASS, rtol=1e-4)
    np.testing.assert_allclose(INERTIA * speeds[:, 6] + 0.01 * speeds[:, 5], torques[:, 6] * time, rtol=1e-4)


def test_a_wheel_and_a_base_that_have_gone_far_keep_their_precision(tmp_path):
    robot = sled(tmp_path, 'gravity="0 0 0"', height=1.0).robot(DT)
    robot.data.qpos[[0, 7]], robot.data.qvel[[0, 6]] = (65_536, 1e6), (1.0, 10.0)  # float32 resolves 8 mm and 0.06 rad
    bodies = WarpBodies(robot, 1, "cpu")
    bodies.stepper(lambda: None, True)(500)
    np.testing.assert_allclose(bodies.qpos.numpy()[0, [0, 7]], (65_537, 1e6 + 10), atol=1e-3, rtol=0)


def test_a_buffer_that_overflows_grows_and_the_step_is_taken_again(tmp_path):
    check_overflow(tmp_path, "cpu")


def test_a_world_that_diverges_is_reported_and_leaves_the_others_alone(tmp_path):
    _, bodies = weightless(tmp_path, 4)
    bodies.qfrc_applied.numpy()[:, 6] = 0.1, np.nan, 1e12, 1e12
    bodies.drop(np.array([3]))
    sizes = dict(bodies.sizes)
    bodies.stepper(lambda: None, True)(10)
    assert bodies.broken() == dict.fromkeys((1, 2), "a speed grew without bound") and bodies.sizes == sizes
    assert bodies.body_of.numpy().tolist() == [0, 1, 2, -1]
    assert bodies.qvel.numpy()[0, 6] == pytest.approx(0.1 * 10 * DT / INERTIA, rel=0.01)


def test_a_feature_that_mujoco_warp_lacks_is_refused_at_the_start(tmp_path):
    with pytest.raises(UserError, match=r"MuJoCo Warp cannot run this model: .*PGS.*on the CPU"):
        WarpBodies(sled(tmp_path, 'solver="PGS"').robot(DT), 2, "cpu")


def test_verdicts_and_figures_are_those_of_mujoco(tmp_path):
    check_verdicts(tmp_path, physics="mujoco_warp")


@pytest.mark.parametrize("name", ["Go1", "G1"])
def test_a_walking_policy_gets_the_verdicts_of_mujoco(shared_data, name):
    policies = pytest.importorskip("policies", reason="onnxruntime is not installed")
    check_policy(shared_data / "policies" / name.lower(), getattr(policies, name), (0.8, 0.02), physics="mujoco_warp")
