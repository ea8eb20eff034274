"""The bodies in MuJoCo Warp on a GPU, beside MuJoCo on the CPU."""

import pytest

pytest.importorskip("mujoco_warp", reason="MuJoCo Warp is not installed")

from warp_scenes import check_overflow, check_policy, check_verdicts


def test_a_buffer_that_overflows_grows_and_the_step_is_taken_again(tmp_path, cuda):
    check_overflow(tmp_path, cuda)


def test_verdicts_and_figures_are_those_of_mujoco_and_repeat(tmp_path, cuda):
    check_verdicts(tmp_path, device=cuda)


@pytest.mark.parametrize("name", ["Go1", "G1"])
def test_a_walking_policy_gets_the_verdicts_of_mujoco(shared_data, cuda, name):
    policies = pytest.importorskip("policies", reason="onnxruntime is not installed")
    check_policy(shared_data / "policies" / name.lower(), getattr(policies, name), (0.8, 0.02), device=cuda)
