"""URDFs as they really come: mimic joints, odd limits, impossible inertias and links with no mass."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from actuator_sim.errors import UserError
from actuator_sim.plant.model import load_model
from actuator_sim.plant.robot import Robot

BOX = '<collision><geometry><box size="0.1 0.1 0.1"/></geometry></collision>'


def inertial(mass=1, tensor=((0.02, 0, 0), (0, 0.02, 0), (0, 0, 0.02)), rpy="0 0 0"):
    moments = " ".join(f'i{"xyz"[a]}{"xyz"[b]}="{tensor[a][b]}"' for a in range(3) for b in range(a, 3))
    return f'<inertial><origin rpy="{rpy}"/><mass value="{mass}"/><inertia {moments}/></inertial>'


def fixed(name, inside, parent, x=0):
    joint = f'<joint name="{name}" type="fixed"><parent link="{parent}"/><child link="{name}"/>'
    joint += f'<origin xyz="{x} 0 0"/></joint>'
    return f'<link name="{name}">{inside}</link>{joint}'


def pushed(model, effort, **options):
    robot = Robot(model, 0.001, **options)
    robot.effort[0] = effort
    for _ in range(100):
        robot.step()
    return robot


def inertia_felt(model):
    return 0.1 / pushed(model, 1, armature=[("*", 0)]).velocity[0]


def test_a_dummy_link_with_an_impossible_inertia_changes_nothing_that_matters(urdf):
    model = urdf({"a": inertial()}, more=fixed("dummy", inertial(1e-5, np.full((3, 3), 1e-5)), "a"))
    assert inertia_felt(model) == pytest.approx(0.02, abs=3e-5)
    assert "dummy 1.5e-05" in model.notes[0]


def test_a_chain_of_fixed_links_carries_its_mass_at_its_end(urdf):
    model = urdf({"a": inertial()}, more=fixed("flange", "", "a", 0.2) + fixed("tool", inertial(3), "flange", 0.3))
    assert inertia_felt(model) == pytest.approx(2 * 0.02 + 3 * 0.5**2)


def test_an_inertia_is_turned_by_its_rpy(urdf):
    model = urdf({"a": inertial(1, np.diag([0.02, 0.03, 0.04]), f"{np.pi / 2} 0 1")})
    assert inertia_felt(model) == pytest.approx(0.03)


@pytest.mark.parametrize("seed", range(4))
def test_mending_raises_the_two_small_moments_by_half_the_excess_and_keeps_the_axes(urdf, seed):
    inner, outer = Rotation.random(2, seed)
    tensor = inner.as_matrix() @ np.diag([0.01, 0.02, 0.034]) @ inner.as_matrix().T
    model = urdf({"a": inertial(1, tensor, " ".join(map(str, outer.as_euler("xyz"))))})
    axis = (outer * inner).as_matrix()[2]
    assert inertia_felt(model) == pytest.approx(axis**2 @ [0.012, 0.022, 0.034], rel=1e-5)
    assert "a 0.002" in model.notes[0]


@pytest.mark.parametrize("tensor", [np.diag([0.01, 0.02, 0.03]), np.diag([0, 0.03, 0.03])], ids=["plate", "rod"])
def test_an_inertia_on_the_edge_of_the_possible_is_kept_with_no_note(urdf, tensor):
    model = urdf({"a": inertial(1, tensor)})
    assert (inertia_felt(model), model.notes) == (pytest.approx(0.03), [])


def test_a_link_with_no_inertial_weighs_nothing_whatever_its_shape(urdf):
    model = urdf({"a": BOX}, more=fixed("load", inertial(), "a") + fixed("cover", BOX, "base"), floating=True)
    assert (model.physics.body_mass.sum(), model.notes) == (pytest.approx(3), [])


def test_a_joint_that_would_move_nothing_takes_its_shapes_mass_or_else_only_its_armature(urdf):
    model = urdf({"bare": "", "zero": inertial(0, np.zeros((3, 3))), "solid": BOX})
    assert model.physics.body("solid").mass == pytest.approx([1])
    assert [note.rpartition(": ")[2] for note in model.notes] == ["solid", "bare, zero"]
    assert pushed(model, 1).velocity[0] == pytest.approx(0.1 / 0.01)


@pytest.mark.parametrize(("link", "cause"), [(inertial(-1), "mass of -1"), (inertial(1, np.full((3, 3), np.inf)), "")])
def test_what_cannot_be_mended_is_refused(urdf, link, cause):
    with pytest.raises(UserError, match=f"link 'a' has a.*{cause}"):
        urdf({"a": link})


def test_mimic_joints_start_on_their_leader_follow_it_and_load_it(urdf):
    joints = {"b": '<mimic joint="c" multiplier="2"/>', "c": '<mimic joint="a" multiplier="-0.5" offset="0.1"/>'}
    model = urdf(dict.fromkeys("abc", inertial()), joints=joints)
    assert Robot(model, 0.001, pose=[("a", 1)]).position == pytest.approx([1, -0.8, -0.4])
    robot = pushed(model, 3, armature=[("*", 0)])
    lead = robot.position[0]
    assert robot.position[1:] == pytest.approx([0.2 - lead, 0.1 - lead / 2], abs=1e-4)
    assert robot.velocity[0] == pytest.approx(3 * 0.1 / (0.02 * (1 + 1 + 0.25)), rel=1e-3)


def test_a_mimic_of_no_joint_is_noted(urdf):
    assert "it mimics 'gone'" in urdf({"a": inertial()}, joints={"a": '<mimic joint="gone"/>'}).notes[0]


def test_limits_mean_what_they_do_in_ros(urdf):
    wheel = urdf({"a": inertial()}, kind="continuous", joints={"a": '<limit lower="-1" upper="1" effort="-1"/>'})
    assert not wheel.physics.jnt_limited[0] and not wheel.physics.jnt_actfrclimited[0]
    flap = urdf({"a": inertial()}, joints={"a": '<limit upper="1" effort="2"/>'}).physics
    assert flap.jnt_limited[0] and list(flap.jnt_range[0]) == [0, 1]


@pytest.mark.parametrize("visuals", ["", '<mujoco><compiler discardvisual="false"/></mujoco>'])
def test_what_ros_overlooks_is_overlooked(urdf, tmp_path, visuals):
    colours = '<material name="m"><color rgba="1 0 0 1"/></material>' * 2
    odd = f'<visual><geometry><sphere radius="1"/></geometry>{colours}</visual><collision/>'
    odd += '<collision><geometry><sphere radius="0"/></geometry></collision>'
    urdf({"a": inertial() + odd}, more=f"<gazebo><sensor:camera/></gazebo>{visuals}")
    path = tmp_path / "robot.urdf"
    path.write_text(f'\n<?xml version="1.0"?>{path.read_text()}')
    assert inertia_felt(load_model(path, period=0.001)) == pytest.approx(0.02)


def test_a_floating_joint_under_a_frame_of_any_name_gets_a_floor(urdf):
    free = '<link name="odom"/><joint name="f" type="floating"><parent link="odom"/><child link="base"/></joint>'
    robot = Robot(urdf({"a": inertial() + BOX}, more=free), 0.001)
    assert robot.base()[0] == pytest.approx([0, 0, 0.05])
