"""The SO-101 of docs/how-to/following-a-recording.md: its table, and the arm at rest against its formula."""

import math
import re
from pathlib import Path

import mujoco
import numpy as np
import pytest
from recordings import read_bag

import actuator_sim
from actuator_sim.plant.scene import make_scene

DOCS = Path(__file__).parents[3] / "docs"
EXAMPLE = DOCS / "example" / "so101"
ROW = r"\| `(\w+\.yaml)` \| (\S+) kg \| (\S+)° \| (\S+)° \| (\S+)° \| (\S+) A"
KT, KP, ERROR_GAIN, RESISTANCE, FRICTION = 1.2116, 32, 0.166, 2.6762, 0.052393  # the preset's


@pytest.fixture
def model(robots):
    return robots / "so_arm" / "so101_new_calib.urdf"


def run(model, source, job, payload, **options):
    return actuator_sim.run(
        [EXAMPLE / "arm.yaml", EXAMPLE / source], model, follow=job, payload={"gripper": payload}, **options
    )


def test_the_table_of_the_manual(model):
    rows = re.findall(ROW, (DOCS / "how-to/following-a-recording.md").read_text())
    assert len(rows) == 6
    for source, payload, *stated in rows:
        result = run(model, source, EXAMPLE / "pick.csv", float(payload))
        shoulder, elbow = result.joints["shoulder_lift"], result.joints["elbow_flex"]
        found = [shoulder["sag_degrees"], math.degrees(shoulder["peak_tracking_error"]), elbow["sag_degrees"]]
        found.append(result.batteries["main"]["peak_current"])
        assert result.passed and found == pytest.approx(list(map(float, stated)), abs=0.06)
    (trip,) = run(model, "supply_5v.yaml", EXAMPLE / "pick.csv", 0.6, until="failure").failures
    assert (trip["cause"], trip["time"]) == ("undervoltage trip", pytest.approx(4.18, abs=0.01))


@pytest.mark.parametrize("source", ["pack_2s.yaml", "supply_5v.yaml"])
def test_at_rest_each_servos_spring_carries_gravity_but_for_what_friction_holds(model, source, tmp_path):
    header, *_, reaching = (EXAMPLE / "pick.csv").read_text().splitlines()[:-1]
    pose = reaching.partition(",")[2]
    (tmp_path / "hold.csv").write_text(f"{header}\n0,{pose}\n2,{pose}\n")
    run(model, source, tmp_path / "hold.csv", 0.3, output=tmp_path / "bag")
    topics, robot = read_bag(tmp_path / "bag"), make_scene(model, payload={"gripper": 0.3}).robot(0.001)
    state, volts = topics["/joint_states"][-1], topics["/battery_state"][-1].voltage
    for name, position in zip(state.name, state.position, strict=True):
        robot.data.joint(name).qpos = position
    mujoco.mj_forward(robot.physics, robot.data)
    gravity = np.array([robot.data.joint(name).qfrc_bias[0] for name in state.name])
    errors, stiffness = (
        topics["/joint_commands"][-1].position - state.position,
        KT * volts * KP * ERROR_GAIN / RESISTANCE,
    )
    assert errors == pytest.approx(gravity / stiffness, abs=1.01 * FRICTION / stiffness)
    assert np.abs(gravity).max() > 20 * FRICTION
