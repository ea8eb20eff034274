import os
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings, strategies
from recordings import figures, refusal, run

from actuator_sim import Pipeline
from actuator_sim.config.load import load_file
from actuator_sim.config.presets import load_preset, preset_names

ROOT = Path(__file__).parents[2]


def joint(name, kind="revolute", effort=20, velocity=8, more=""):
    limit = "" if effort is None else f'<limit effort="{effort}" velocity="{velocity}"/>'
    return f'<joint name="{name}" type="{kind}">{limit}{more}</joint>'


@pytest.fixture
def urdf(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(*parts, top='robot name="r"', encoding="utf-8"):
        (tmp_path / "r.urdf").write_text(f"<{top}>{''.join(parts)}</{top.split()[0]}>", encoding)
        return "r.urdf"

    return write


def test_joints_are_grouped_by_their_limits_and_passive_ones_left_out(urdf):
    path = urdf(
        joint("left_hip_joint"),
        joint("left_wheel", "continuous", 3, 40),
        joint("right_hip_joint"),
        joint("lift", "prismatic", 20, 8),
        joint("camera", "fixed"),
        joint("world", "floating"),
        joint("finger", more='<mimic joint="lift"/>'),
        '<transmission><joint name="lift"/></transmission><ros2_control><joint name="ghost"/></ros2_control>',
    )
    found, config = figures("init", path), load_file("r.yaml")
    assert {g.name: g.joints for g in config.groups} == {
        "hip": ("left_hip_joint", "right_hip_joint"),
        "wheel": ("left_wheel",),
        "lift": ("lift",),
    }
    assert config.settings.continuous_joints == ("left_wheel",)
    assert found["left_out"] == {"camera": "fixed", "world": "floating", "finger": "mimic"}
    assert found["warnings"] == config.warnings() == []


def linked(name, parent, kind="revolute"):
    """Return a joint whose child link has its own name."""
    return joint(name, kind, more=f'<parent link="{parent}"/><child link="{name}"/>')


@pytest.mark.parametrize("seed", range(5))
def test_an_arms_joints_run_from_base_to_tip_however_the_file_lists_them(urdf, seed):
    names = ["base", "pan", "lift", "mount", "elbow", "wrist", "jaw"]
    parts = [linked(name, parent, "fixed" if name == "mount" else "revolute") for parent, name in pairwise(names)]
    run("init", urdf(*np.random.default_rng(seed).permutation(parts)))
    assert load_file("r.yaml").settings.joints == ("pan", "lift", "elbow", "wrist", "jaw")


def test_limbs_are_listed_one_after_another_and_a_loop_loses_no_joint(urdf):
    mounts = [linked("left_mount", "waist", "fixed"), linked("right_mount", "waist", "fixed")]
    arms = [linked("r2", "r1"), linked("l2", "l1"), linked("l1", "left_mount"), linked("r1", "right_mount")]
    path = urdf(*mounts, *arms, linked("p", "q"), linked("q", "p"), linked("waist", "base"), linked("wheel", "base"))
    assert figures("init", path)["joints"] == ["waist", "r1", "r2", "l1", "l2", "wheel", "p", "q"]


def test_a_sized_motor_reaches_each_limit_and_every_estimate_is_marked(urdf):
    run(
        "init", urdf(joint("a"), joint("b")), "--voltage", 48, "--capacity", 5, "--parallel-cells", 2, "--load-power", 9
    )
    pipe = Pipeline.from_yaml("r.yaml")
    pipe.inputs.feedforward[:], pipe.inputs.target_velocity[:], pipe.inputs.velocity[:] = [99, 5], [0, 8], [0, 8]
    pipe.step(0.001)
    assert pipe.outputs.effort[0] == pytest.approx([20, 5], rel=1e-5)
    assert (pipe.outputs.cells[0, 0], pipe.outputs.capacity[0, 0]) == (13, pytest.approx(10))
    marked = {line.split(":")[0].strip() for line in Path("r.yaml").read_text().splitlines() if "# ESTIMATE" in line}
    assert marked >= {"kp", "kd", "kt", "resistance", "winding_thermal_resistance"}
    assert not marked & {"max_effort", "capacity_ah", "series_cells"}


@pytest.mark.parametrize(
    ("limits", "doubted"),
    [
        ((10, 10), True),
        ((1000, 3), True),
        ((5, 100), True),
        ((0, 0), True),
        ((-1, "inf"), True),
        ((None, None), True),
        ((10, 6.28), False),
        ((100, 2), False),
    ],
)
def test_placeholder_limits_are_called_out(urdf, limits, doubted):
    text = run("init", urdf(joint("a", "continuous", *limits)))
    assert ("Warning: a" in text) == ("WARNING" in Path("r.yaml").read_text()) == doubted
    load_file("r.yaml")


def test_every_preset_gives_a_valid_file_and_a_pack_to_match(urdf):
    for preset in preset_names("actuators"):
        found = figures("init", urdf(joint("a", effort=10, velocity=10)), "--preset", preset, "--force")
        assert found["warnings"] == [] and load_file("r.yaml").groups[0].battery == "main"
    for cell in preset_names("batteries"):
        assert figures("init", "r.urdf", "--cell", cell, "--force")["battery"]["voltage"] == pytest.approx(24, rel=0.1)
        assert load_file("r.yaml").warnings() == []
    text = run("init", urdf(joint("a"), joint("grip")), "--preset", "gr*=XL-330", "--voltage", 24, "--force")
    assert "is made for" in text
    armature = load_preset("actuators", "xl330")["motor"]["armature"]
    assert Path("r.yaml").read_text(encoding="utf-8").count(f"--armature {armature}") == 1
    assert [group.drive.block.kind.__name__ for group in load_file("r.yaml").groups] == ["DrivePD", "DriveServo"]


@settings(derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck))
@given(
    strategies.dictionaries(
        strategies.sampled_from(
            ["1", "y", "on", "a.b", "Red/1", "a: #b", "[x]*", "é膝", "1e3", "it's", "\\", "&quot;", "x" * 200]
        ),
        strategies.tuples(
            strategies.sampled_from(["revolute", "prismatic", "Continuous"]), *[strategies.floats(0, 1e7)] * 2
        ),
        min_size=1,
    )
)
def test_any_names_and_limits_give_a_valid_file(urdf, described):
    run("init", urdf(*(joint(name, *rest) for name, rest in described.items())), "--force")
    assert load_file("r.yaml").settings.joints == tuple(name.replace("&quot;", '"') for name in described)


@pytest.mark.parametrize(
    ("parts", "top", "cause"),
    [
        (["<xacro:leg/>"], 'robot xmlns:xacro="http://www.ros.org/wiki/xacro"', "unknown macro name: xacro:leg"),
        (["<xacro:leg/>"], "robot", "unbound prefix"),
        ([joint("a", effort="${most}")], "robot", "'most' is not defined"),
        (["<joint"], "robot", "not valid XML"),
        ([], "sdf", "neither URDF nor MJCF"),
        ([joint("a", "fixed")], "robot", "0 joints"),
        ([joint("a"), joint("a")], "robot", "several joints are named a"),
        ([joint("a", "revolut")], "robot", "Did you mean 'revolute'"),
        ([joint("a", effort="1,5")], "robot", "the effort limit '1,5' is not a number"),
    ],
)
def test_what_is_no_usable_urdf_is_refused(urdf, parts, top, cause):
    assert cause in refusal("init", urdf(*parts, top=top))
    assert os.listdir() == ["r.urdf"]


def test_a_prefix_that_was_never_declared_is_taken_as_ros_takes_it(urdf):
    run("init", urdf(joint("a"), "<gazebo><sensor:camera/></gazebo>"))
    assert load_file("r.yaml").settings.joints == ("a",)


def test_bad_options_and_existing_files_are_refused(urdf):
    path = urdf(joint("a"), encoding="utf-16")
    assert "Did you mean 'xl330'" in refusal("init", path, "--preset", "xl33")
    assert "matches no joint" in refusal("init", path, "--preset", "b=xl330")
    assert "would replace" in refusal("init", path, "-o", path, "--force")
    run("init", path)
    assert "--force" in refusal("init", path)


def test_it_does_not_load_warp(tmp_path):
    script = "import sys, actuator_sim.cli as c; assert not c.main(sys.argv[1:]); assert 'warp' not in sys.modules"
    subprocess.run(
        [sys.executable, "-c", script, "init", "docs/example/arm.urdf", "-o", tmp_path / "a.yaml"], check=True, cwd=ROOT
    )


@pytest.mark.parametrize(
    ("file", "joints", "groups", "doubted"),
    [
        ("unitree/go2", 12, 2, False),
        ("unitree/g1_29dof", 29, 5, False),
        ("so_arm/so101_new_calib", 6, 1, True),
        ("ur5/ur5_robot", 6, 2, False),
    ],
)
def test_real_robots_pass_check_and_run(shared_data, tmp_path, file, joints, groups, doubted):
    found = figures("init", shared_data / "robots" / f"{file}.urdf", "-o", params := tmp_path / "robot.yaml")
    assert (len(found["joints"]), len(found["groups"]), bool(found["warnings"])) == (joints, groups, doubted)
    assert "is valid" in run("check", params)
    pipe = Pipeline.from_yaml(params)
    pipe.inputs.target_position[:] = 0.05
    pipe.step(0.001)
    assert np.all(pipe.outputs.effort > 0) and np.array_equal(pipe.outputs.limit, np.zeros((1, joints)))
