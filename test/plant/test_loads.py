"""Payloads, pushes and slopes against statics and momentum."""

import math

import numpy as np
import pytest
from run_rig import ARM, CART, HOLDING, LENGTH, G

from actuator_sim.errors import UserError
from actuator_sim.plant.scene import make_scene

URDF = """<robot name="r"><link name="base"/>
<link name="arm_link"><inertial><origin xyz="0.2 0 0"/><mass value="1"/>
  <inertia ixx="1e-3" iyy="1e-3" izz="1e-3" ixy="0" ixz="0" iyz="0"/></inertial></link><link name="tool"/>
<joint name="shoulder" type="continuous"><parent link="base"/><child link="arm_link"/><axis xyz="0 1 0"/></joint>
<joint name="flange" type="fixed"><parent link="arm_link"/><child link="tool"/><origin xyz="0.5 0 0"/></joint>
</robot>"""


def robot_of(folder, text, **options):
    (folder / "robot.xml").write_text(text)
    return make_scene(folder / "robot.xml", **options).robot(0.002)


@pytest.mark.parametrize(
    ("model", "payload", "lever"),
    [
        (ARM, "arm=2", LENGTH),
        (ARM, "tip=2", 2 * LENGTH),
        (ARM, "shoulder=2@0.3,0,0.1", 0.3),
        (URDF, {"tool": 2}, 0.5),
        (URDF, ["arm=1.5", "arm_link=0.5", "tool=0"], 0.2),
    ],
    ids=["link", "site", "joint", "fixed link", "several"],
)
def test_a_payload_adds_its_weight_times_its_lever(tmp_path, model, payload, lever):
    robot = robot_of(tmp_path, model, payload=payload)
    assert -robot.data.joint("shoulder").qfrc_bias[0] == pytest.approx(HOLDING + 2 * G * lever)


def test_a_slope_leans_a_fixed_robot(tmp_path):
    bias = robot_of(tmp_path, ARM, slope=60).data.joint("shoulder").qfrc_bias[0]
    assert -bias == pytest.approx(HOLDING * math.cos(math.radians(60)))


@pytest.mark.parametrize("duration", [0.1, 0.0105, 0.0004])
def test_a_push_gives_its_impulse_in_the_worlds_frame_whatever_the_tick(tmp_path, duration):
    robot = robot_of(tmp_path, CART, height=5, slope=20, push=f"0.01:{duration}=50,-100,0")
    places = []
    for _ in range(100):
        robot.step()
        places.append(robot.data.subtree_com[robot.root].copy())
    x, y, z = (places[-1] - places[-2]) / 0.002  # in the floor's frame
    level = x * math.cos(math.radians(20)) - z * math.sin(math.radians(20))
    assert (level, y) == pytest.approx(np.array([50, -100]) * duration / 5, rel=0.01)
    assert robot.base()[1][1] < 0  # its nose points uphill


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"payload": "arms=1"}, "Did you mean 'arm'"),
        ({"payload": "arm=0,3"}, "write LINK=KG"),
        ({"payload": "arm=-1"}, "not a mass"),
        ({"payload": "world=1"}, "fixed to the world"),
        ({"push": "1=0,0,9"}, "name the link to push"),
        ({"push": "1=9@arm"}, "write TIME"),
        ({"push": "1:0=0,0,9@arm"}, "duration more than 0"),
        ({"slope": math.nan}, "not an angle"),
        ({"slop": 3}, "Did you mean 'slope'"),
    ],
)
def test_what_cannot_be_is_refused_with_the_cause(tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        robot_of(tmp_path, ARM, **options)
