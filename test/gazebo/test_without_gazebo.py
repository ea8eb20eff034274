"""The parts of the Gazebo system that need no Gazebo."""

import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from actuator_sim import Pipeline, UserError
from actuator_sim.cli import main
from actuator_sim.config.load import load
from actuator_sim.gazebo.bounds import for_gazebo
from actuator_sim.gazebo.components import along
from actuator_sim.gazebo.options import read_options
from actuator_sim.gazebo.rotors import stable_inertias

ROOT = Path(__file__).parents[2]
WORLD = str(ROOT / "config/gazebo/rover.sdf")
GOOD = "<parameters>rover.yaml</parameters><mode>bounds</mode>"
SERVOS = {
    "joints": ["a", "b"],
    "actuators": {"all": {"preset": "sts3215"}},
    "batteries": {"main": {"type": "constant_resistance", "nominal_voltage": 7.4, "resistance": 0.0}},
}


def options(xml, model="rover"):
    return read_options(f"<plugin>{xml}</plugin>", model, ["<data-string>", WORLD])


def test_a_file_is_found_beside_the_world_or_among_gazebos_resources(monkeypatch):
    monkeypatch.setenv("GZ_SIM_RESOURCE_PATH", f"/nowhere:{ROOT}")
    more = "<parameters> package://config/arm.yaml\n</parameters><gz:system_priority>1</gz:system_priority>"
    read = options(f"{GOOD}{more}<namespace>fleet/{{model}}</namespace>", "rover-2")
    assert read.files == (ROOT / "config/gazebo/rover.yaml", ROOT / "config/arm.yaml")
    assert (read.namespace, read.add_rotor_inertia) == ("/fleet/rover_2", True)


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ("<parameters>rover.yaml</parameters>", "the mode is missing: write <mode>efforts</mode>"),
        ("<parameters>rover.yaml</parameters><mode>effort</mode>", "the mode 'effort' is unknown"),
        ("<mode>bounds</mode>", "<parameters> must name a parameter file"),
        ("<mode>bounds</mode><parameters>rovr.yaml</parameters>", "found no file rovr.yaml. Tried: .*config/gazebo"),
        (f"{GOOD}<mode>efforts</mode>", "<mode> is given 2 times"),
        (f"{GOOD}<name_space>a</name_space>", "<name_space> is unknown. Did you mean 'namespace'"),
        (f"{GOOD}<namespace>2nd</namespace>", "start with no digit"),
        (f"{GOOD}<add_rotor_inertia>0.01</add_rotor_inertia>", "must be true or false"),
    ],
)
def test_a_wrong_option_is_named(xml, message):
    with pytest.raises(UserError, match=message):
        options(xml)


def test_a_wrench_is_read_whichever_of_its_numbers_protobuf_leaves_out():
    def vector(tag, values):
        body = b"".join(struct.pack("<Bd", 0x11 + 8 * place, one) for place, one in enumerate(values) if one)
        return bytes([tag, len(body)]) + body

    random = np.random.default_rng(0)
    for _ in range(200):
        force, torque, axis = random.normal(size=(3, 3)) * (random.random((3, 3)) < 0.6)
        message = vector(0x12, force) + vector(0x1A, torque) + bytes(8)
        assert (along(message, axis, True), along(message, axis, False)) == pytest.approx((force @ axis, torque @ axis))
    assert along(bytes(8), (0, 0, 1), False) == 0


def test_a_bounded_servo_keeps_its_motor_and_limits_and_loses_its_firmware():
    config, bounded = for_gazebo(load(SERVOS), "bounds")
    pipe = Pipeline(config)
    pipe.inputs.feedforward[:], pipe.inputs.target_position[:] = [0.5, 100], 1
    pipe.step(0.001)
    assert bounded == ["a", "b"]
    assert pipe.outputs.motor_current[0] == pytest.approx([0.5 / 1.2116, 0.97 * 7.4 / 2.6762], rel=1e-4)


def test_a_file_for_a_real_robot_gives_the_whole_effort():
    for keys in ({"effort_output": "correction"}, {"command_output": "position", "bench_voltage": 7.4}):
        assert for_gazebo(load(SERVOS | keys), "efforts")[0].settings == load(SERVOS).settings


def test_a_script_cannot_change_a_drive_that_gazebo_replaces():
    script = {"script": {"soften": {"time": 1, "parameter": "actuators.all.drive.kp", "value": 8}}}
    assert for_gazebo(load(SERVOS | script), "efforts")[0].script
    with pytest.raises(UserError, match=r"script\.soften: actuators\.all\.drive\.kp does not act"):
        for_gazebo(load(SERVOS | script), "bounds")


def test_the_stable_inertia_follows_the_drive_or_else_the_back_emf():
    group = {"drive": {"kp": [4000, 0], "kd": [5, 0]}, "motor": {"kt": 2, "resistance": 2}}
    inertias = stable_inertias(Pipeline(load(SERVOS | {"actuators": {"all": group}})))
    assert inertias == pytest.approx([2 * 5e-3 + 4000e-6, 2 * 2**2 / 2 * 1e-3], rel=5e-3)


@pytest.mark.parametrize(
    ("report", "message"),
    [
        (None, "found no `gz` on PATH"),
        ("2.7 sim8", "Gazebo's Python is 2.7"),
        ("{}.{} math7".format(*sys.version_info), "has no gz.sim"),
    ],
)
def test_the_command_says_what_gazebo_lacks(tmp_path, monkeypatch, capsys, report, message):
    for name in ("gz", "python3") if report else ():
        (tmp_path / name).write_text(f"#!/bin/sh\necho {report}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main(["gazebo", "rover.sdf", "-r"]) == 1
    assert message in capsys.readouterr().err


def test_without_micromamba_the_ci_script_says_that_it_skips(tmp_path):
    (tmp_path / "dirname").symlink_to("/usr/bin/dirname")
    command = ["/bin/bash", ROOT / ".ci/gazebo"]
    done = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0 and "no micromamba" in done.stderr
