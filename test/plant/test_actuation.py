"""What an MJCF says of its actuators."""

import mujoco
import numpy as np
import pytest

from actuator_sim.plant.model import load_model
from actuator_sim.plant.robot import Robot

SERVO = '<position joint="a" kp="10" forcerange="-9 9"/>'


@pytest.fixture
def build(tmp_path):
    def build(actuators, joint="", more="", body="", **options):
        (tmp_path / "robot.xml").write_text(f"""<mujoco>{more}
          <default><default class="small"><general forcerange="-4 6"/></default></default>
          <worldbody><body name="link" {body}><joint name="a" {joint}/><geom size="0.2" mass="1"/></body></worldbody>
          <tendon><fixed name="t"><joint joint="a" coef="0.5"/></fixed></tendon>
          <actuator>{actuators}</actuator></mujoco>""")
        return Robot(load_model(tmp_path / "robot.xml", period=0.001), 0.001, **options)

    return build


@pytest.mark.parametrize(
    ("actuators", "joint", "limits"),
    [
        ('<position joint="a" kp="50" ctrlrange="-1 1" forcerange="-7 8"/>', "", (-7, 8)),
        ('<position joint="a" kp="50" class="small" gear="2"/>', "", (-8, 12)),
        ('<motor joint="a" gear="-30" ctrlrange="-0.5 1"/>', "", (-30, 15)),
        ('<motor jointinparent="a" gear="2" ctrlrange="-10 3" forcerange="-5 5"/>', "", (-10, 6)),
        ('<general joint="a" gainprm="4" ctrlrange="0 2"/>', "", (0, 8)),
        ('<motor joint="a" ctrlrange="-1 1"/><motor joint="a" ctrlrange="-2 2"/>', "", (-3, 3)),
        ('<motor joint="a" ctrlrange="-20 2"/>', 'actuatorfrcrange="-5 5"', (-5, 2)),
        ('<position tendon="t" kp="50" forcerange="-10 10"/>', "", (-5, 5)),
    ],
)
def test_effort_stays_within_what_mujocos_own_actuators_can_give(build, tmp_path, actuators, joint, limits):
    for own_pd in (False, True):
        robot = build(actuators, joint, kp=[("*", 100)] * own_pd)
        for sign, limit in zip((-1, 1), limits, strict=True):
            (robot.targets[0] if own_pd else robot.effort)[:] = sign * 100
            robot.step()
            assert robot.applied_effort == pytest.approx([limit])

    physics = mujoco.MjModel.from_xml_path(str(tmp_path / "robot.xml"))
    data, reached = mujoco.MjData(physics), []
    for control in (-1e3, 1e3):
        data.ctrl[:] = control
        mujoco.mj_forward(physics, data)
        reached.append(data.qfrc_actuator[0])
    assert sorted(reached) == pytest.approx(limits)


def test_a_servos_range_of_targets_is_no_effort_limit_and_a_limit_can_be_overridden(build):
    assert np.isinf(build('<position joint="a" kp="5" ctrlrange="-1 1"/>').effort_limits).all()
    assert build(SERVO, max_effort=[("a", 30)]).effort_limits.tolist() == [[-30], [30]]


def top_speed(robot):
    robot.effort[:] = 1
    for _ in range(1000):
        robot.step()
    return robot.velocity[0]


@pytest.mark.parametrize("on_actuator", [False, True])
def test_damping_is_noted_until_it_is_given(build, on_actuator):
    if on_actuator and not hasattr(mujoco.MjModel, "actuator_damping"):
        pytest.skip("this MuJoCo has no damping on actuators")
    model = ('<motor joint="a" gear="2" damping="0.5"/>', "") if on_actuator else (SERVO, 'damping="2"')
    stated, given = build(*model), build(*model, damping=[("*", 0.5)])
    assert "a 2." in stated.notes[0] and "--damping 0" in stated.notes[0]
    assert not any("damp" in note for note in given.notes)
    assert (top_speed(stated), top_speed(given)) == pytest.approx((1 / 2, 1 / 0.5))


def test_slight_damping_is_not_noted(build):
    assert build(SERVO, 'damping="0.001" armature="0.1"').notes == []


def test_a_joint_that_no_actuator_drives_gets_no_rotor(build):
    assert top_speed(build('<motor tendon="t"/>')) == pytest.approx(1 / 0.016)
    assert top_speed(build(SERVO)) == pytest.approx(1 / 0.026)


def test_weight_that_the_model_carries_for_free_is_noted(build):
    assert "gravcomp" in build(SERVO, 'armature="0.1"', body='gravcomp="1"').notes[0]
