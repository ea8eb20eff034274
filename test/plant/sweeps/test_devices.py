"""A sweep whose bodies are in MuJoCo Warp, beside the same in MuJoCo."""

import pytest

pytest.importorskip("mujoco_warp", reason="MuJoCo Warp is not installed")

from concurrent.futures import ThreadPoolExecutor

from warp_scenes import Turn, sled_job

import actuator_sim


def check(folder, **back_end):
    sled_job(folder)
    job = folder / "sled.yaml", folder / "sled.xml", Turn, 0.1
    search = {"vary": {"main.ambient_temperature": [0, 25]}, "find": "initial_state_of_charge=0:1"}
    expected, found = (actuator_sim.sweep(*job, **search, **options).variants for options in ({}, back_end))
    assert expected[0]["lowest_pass"] > expected[1]["lowest_pass"] > 0
    assert [one["passing_ranges"] for one in found] == [one["passing_ranges"] for one in expected]


def test_find_gives_the_same_with_mujoco_warp_on_the_cpu(tmp_path):
    check(tmp_path, physics="mujoco_warp")


def test_find_gives_the_same_on_cuda_here_and_in_a_worker(tmp_path, cuda):
    check(tmp_path, device=cuda)
    with ThreadPoolExecutor(1) as executor:
        check(tmp_path, device=cuda, executor=executor)
