import mujoco
import pytest

from actuator_sim.errors import UserError
from actuator_sim.plant.model import load_model
from actuator_sim.plant.robot import Robot

TETRAHEDRON = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
ARM = """<mujoco>
  <compiler angle="radian" meshdir="assets"/><option timestep="0.0004"/>
  <asset><mesh file="cover.obj"/></asset>
  <worldbody><body name="trunk"><geom size="0.1"/><geom type="mesh" mesh="cover"/>
    <body pos="0 0 0.3"><joint name="a"/><geom size="0.05"/></body>
    <body pos="0 0 0.6"><joint type="slide"/><geom size="0.05"/></body>
  </body></worldbody>
  <actuator><position joint="a" kp="100"/></actuator>
  <keyframe><key name="home" qpos="0.5 0.1"/><key name="away" qpos="-1 0"/></keyframe>
</mujoco>"""


@pytest.fixture
def arm(tmp_path):
    (tmp_path / "arm.xml").write_text(ARM)
    return tmp_path / "arm.xml"


def test_a_missing_mesh_is_left_out_and_the_mass_stays(flywheel):
    model = load_model(flywheel, period=0.001, floating_base=True)
    assert model.missing_meshes == ["wheel.obj"]
    assert model.physics.body_mass.sum() == pytest.approx(3)


@pytest.mark.parametrize("place", ["meshes", "wheels/meshes", "install/share/wheels/meshes"])
def test_package_meshes_are_found_in_a_checkout_or_an_install(flywheel, tmp_path, monkeypatch, place):
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"))
    (tmp_path / place).mkdir(parents=True)
    (tmp_path / place / "wheel.obj").write_text(TETRAHEDRON)
    model = load_model(flywheel, period=0.001)
    assert (model.missing_meshes, model.physics.nmesh) == ([], 1)


def test_mjcf_meshes_are_optional_too(arm):
    assert load_model(arm, period=0.001).missing_meshes == ["cover.obj"]
    (arm.parent / "assets").mkdir()
    (arm.parent / "assets" / "cover.obj").write_text(TETRAHEDRON)
    assert load_model(arm, period=0.001).physics.nmesh == 1


@pytest.mark.parametrize("floating", [False, True])
def test_keyframes_survive_a_new_free_joint(arm, floating):
    for keyframe, position in [(None, [0.5, 0.1]), ("away", [-1, 0])]:
        model = load_model(arm, period=0.001, floating_base=floating, keyframe=keyframe)
        assert Robot(model, 0.001).position == pytest.approx(position)
        assert (model.physics.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE)).sum() == floating
    with pytest.raises(UserError, match="Did you mean 'home'"):
        load_model(arm, period=0.001, keyframe="hom")


def test_a_step_is_one_period_and_the_files_servos_are_off(arm):
    robot = Robot(load_model(arm, period=0.001), 0.001)
    robot.step()
    assert robot.data.time == pytest.approx(0.001)
    assert robot.physics.opt.timestep <= 0.0004
    assert robot.velocity[0] == pytest.approx(0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "no such model file"),
        ("", "not valid XML"),
        ("<sdf/>", "neither URDF nor MJCF"),
        ('<robot xmlns:xacro="http://www.ros.org/wiki/xacro"><xacro:leg/></robot>', "xacro"),
        ('<robot><joint name="a"><limit effort="${most}"/></joint></robot>', "xacro"),
        ('<robot name="r"><link name="a"/></robot>', "no revolute"),
        ("<mujoco><worldbody><bodie/></worldbody></mujoco>", "MuJoCo cannot load.*bodie"),
        ("<mujoco><worldbody><body><joint/><geom size='1'/></body></worldbody></mujoco>", "ties it to the world"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(tmp_path, text, message):
    path = tmp_path / "robot.xml"
    if text is not None:
        path.write_text(text)
    with pytest.raises(UserError, match=message):
        load_model(path, period=0.001, floating_base=True)


@pytest.mark.parametrize(
    ("name", "joints", "floating"),
    [
        ("unitree/go2.urdf", 12, True),
        ("unitree/g1_29dof.urdf", 29, True),
        ("so_arm/so101_new_calib.urdf", 6, False),
        ("ur5/ur5_robot.urdf", 6, False),
    ],
)
def test_real_descriptions_load_and_hold_their_pose(robots, name, joints, floating):
    model = load_model(robots / name, period=0.001, floating_base=floating)
    robot = Robot(model, 0.001, kp=[("*", 500)], kd=[("*", 3)])
    start = robot.targets[0] = robot.position
    for _ in range(200):
        robot.step()
    assert len(robot.joints) == joints
    assert robot.position == pytest.approx(start, abs=0.25)  # the UR5, stretched out, sags 60 N·m / 500 and overshoots
