"""What `init` makes of xacro, MJCF, <ros2_control> tags and controllers files, and whether its gains do the job."""

from pathlib import Path

import numpy as np
import pytest
from described_robots import EXAMPLE, arm, controllers, joint, link, rover, tag
from recordings import figures, refusal, run

import actuator_sim
from actuator_sim.config.load import load_file

pytest.importorskip("mujoco", reason="needs MuJoCo")

TRAJECTORY = "joint_trajectory_controller/JointTrajectoryController, joints: [shoulder], command_interfaces: [position]"
DIFF_DRIVE = (
    "diff_drive_controller/DiffDriveController, left_wheel_names: [wheel_a], right_wheel_names: [wheel_b], "
    "wheel_radius: 0.098, wheel_separation: 0.4, wheel_separation_multiplier: 1.5, cmd_vel_timeout: 0.25"
)
XACRO = '<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">{}</robot>'


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(text, name="r.urdf"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


def drives(path="r.yaml"):
    return {name: group.drive.block.kind.__name__ for group in load_file(path).groups for name in group.joints}


def errors_on_the_way(model, goal, params="r.yaml", **options):
    """Move to a goal in 2 s, as a trajectory controller at 100 Hz. Return the errors, as shares of the goal."""
    errors = []

    class Move:
        period = 0.01

        def __init__(self, robot):
            pass

        def __call__(self, state):
            share = np.clip((state.time - 0.5) / 2, 0, 1)
            target = np.array(goal) * share**2 * (3 - 2 * share)
            errors.append(np.abs((target - state.position[0]) / goal).max())
            return target[None]

    assert actuator_sim.run(params, model, Move, 4.0, **options).passed
    return np.array(errors)


@pytest.mark.parametrize(("length", "mass"), [(0.06, 0.03), (0.3, 1.0), (1.2, 80.0)])
def test_an_arm_of_any_size_follows_a_trajectory_against_gravity(length, mass):
    model = write(arm(length, mass, tag(lift="position", waist="position", shoulder="position", elbow="position")))
    assert figures("init", model)["warnings"] == []
    errors = errors_on_the_way(model, [length / 2, 1.0, 1.0, -1.0])
    assert errors.max() < 0.15 and errors[350:].max() < 0.02  # on the way, and from 1 s after the end


def test_a_real_arm_does_so_with_and_without_its_payload(shared_data):
    run("init", model := shared_data / "robots/ur5/ur5_robot.urdf", "-o", "r.yaml")
    for payload in (0, 5):
        errors = errors_on_the_way(model, [1.5, -1, 1, -1, 1, 1], payload={"wrist_3_link": payload})
        assert errors.max() < 0.1 and errors[350:].max() < 0.01


def test_a_preset_with_no_rotor_inertia_is_stable_on_light_links_whatever_that_inertia():
    model = write(arm(0.1, 0.1).replace("effort=", 'effort="14" old='))
    run("init", model, "--interface", "position", "--preset", "[wse]*=robstride_rs00")
    for rotor in (0.001, 0.01):
        assert errors_on_the_way(model, [0.05, 1, 1, -1], armature={"[wse]*": rotor})[350:].max() < 0.02


def test_a_low_rate_and_an_unknown_inertia_are_called_out():
    assert "only a soft position loop is stable at 50 Hz" in run("init", EXAMPLE / "arm.urdf", "--rate", 50)
    model = write('<robot><joint name="a" type="revolute"><limit effort="9" velocity="4"/></joint></robot>')
    assert "add --interface position" in run("init", model)
    assert "a: the gains rest on an assumed inertia" in run("init", model, "--interface", "position", "--force")


def test_the_tag_gives_each_joint_its_drive_and_leaves_out_the_rest():
    found = figures(
        "init", write(arm(more=tag(lift="effort", waist="velocity", shoulder="velocity position", elbow="")))
    )
    assert drives() == {"lift": "DrivePD", "waist": "DriveVelocity", "shoulder": "DrivePID"}
    assert found["left_out"] == {"elbow": "no command interface"}
    assert [group["interfaces"] for group in found["groups"]] == [["effort"], ["velocity"], ["position", "velocity"]]
    pipe = actuator_sim.Pipeline.from_yaml("r.yaml")
    pipe.inputs.feedforward[:], pipe.inputs.velocity[:] = 3.0, 0.1
    pipe.step(0.001)
    assert pipe.outputs.effort[0, 0] == pytest.approx(3.0)  # undamped


def test_the_first_controller_of_a_joint_counts_before_the_tag_and_the_option_before_both():
    everything = "position velocity effort"
    model = write(arm(more=tag(lift=everything, waist=everything, shoulder="effort", elbow=f"{everything} kp kd")))
    turn = "velocity_controllers/JointGroupVelocityController, joints: [waist]"
    push = "forward_command_controller/ForwardCommandController, joints: [waist], interface_name: effort"
    file = write(controllers(turn=turn, push=push, move=TRAJECTORY), "c.yaml")
    found = figures("init", model, "--controllers", file, "--interface", "lift=velocity")
    assert [group["command"] for group in found["groups"]] == ["velocity", "velocity", "position", None]
    assert "would replace" in refusal("init", model, "--controllers", file, "-o", file, "--force")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (controllers(move=TRAJECTORY.replace("shoulder", "sholder")), "'sholder', which the URDF lacks"),
        (controllers(base=DIFF_DRIVE.replace("0.098", "'0,098'")), "write 0.098"),
        (controllers(base=DIFF_DRIVE.replace("wheel_radius: 0.098,", "")), "wheel_radius must be a number above 0"),
        (controllers(base=DIFF_DRIVE.replace("[wheel_b]", "[wheel_a]")), "other right_wheel_names"),
        ("/**: {ros__parameters: {joints: [a]}}", "names no controller"),
        ("controller_manager: [", "not valid YAML"),
    ],
)
def test_a_controllers_file_that_does_not_fit_is_refused(text, cause):
    assert cause in refusal("init", write(rover()), "--controllers", write(text, "c.yaml"))
    assert not Path("r.yaml").exists()


@pytest.mark.parametrize(("radius", "separation", "mass"), [(0.033, 0.16, 1.0), (0.165, 0.57, 120.0)])
def test_a_base_is_found_by_its_wheels_and_holds_its_speed_uphill(radius, separation, mass):
    caster = link("caster", 0.01, 1e-6) + joint("caster", "continuous", "base", "0.1 0 0", "0 1 0", "")
    found = figures("init", model := write(rover(radius, separation, mass, caster)))
    base = load_file("r.yaml").base
    assert (base.left, base.right, base.mirrored) == (("wheel_a",), ("wheel_b",), ("wheel_b",))
    assert (base.wheel_radius, base.wheel_separation) == pytest.approx((radius, separation))
    assert found["left_out"] == {"caster": "caster"} and found["warnings"] == []
    speeds = []

    class Drive:
        period = 0.02

        def __init__(self, robot):
            pass

        def __call__(self, state):
            speeds.append(state.base_linear_velocity[0, 0])
            return actuator_sim.Targets(velocity=base.wheel_speeds([0.5], 0.0))

    assert actuator_sim.run("r.yaml", model, Drive, 3.0, floating_base=True, slope=3).passed
    assert np.mean(speeds[-25:]) == pytest.approx(0.5, rel=0.03)  # the tyres slip a little


def test_a_diff_drive_controller_counts_before_the_shapes():
    text = "/robot_1:\n" + "".join(f"  {line}\n" for line in controllers(base=DIFF_DRIVE).splitlines())
    run("init", write(rover()), "--controllers", write(text, "c.yaml"))
    base = load_file("r.yaml").base
    assert (base.wheel_radius, base.wheel_separation, base.cmd_vel_timeout, base.mirrored) == (0.098, 0.6, 0.25, ())
    assert set(drives().values()) == {"DriveVelocity"}


def test_wheels_with_no_shape_get_no_base_and_a_warning():
    assert "no differential base was found" in run("init", write(rover().replace("collision", "visual")))
    assert load_file("r.yaml").base is None


def test_xacro_is_expanded_with_its_arguments_and_the_packages_beside_it():
    macro = '<xacro:macro name="axis" params="name"><joint name="${name}" type="revolute">'
    macro += '<limit effort="${2 * $(arg effort)}" velocity="3"/></joint></xacro:macro>'
    write(XACRO.format(macro), "src/parts/axis.xacro")
    write("<package><name>bot</name></package>", "src/renamed/package.xml")
    write(XACRO.format('<xacro:axis name="b"/>'), "src/renamed/b.xacro")
    includes = '<xacro:include filename="$(find parts)/axis.xacro"/><xacro:include filename="$(find bot)/b.xacro"/>'
    path = write(XACRO.format(includes), "src/renamed/urdf/bot.urdf.xacro")
    found = figures("init", path, "--xacro", "effort:=7")
    assert (found["joints"], found["groups"][0]["effort"], found["output"]) == (["b"], 14, "bot.yaml")
    assert "Give it as --xacro NAME:=VALUE" in refusal("init", path)
    assert "NAME:=VALUE" in refusal("init", path, "--xacro", "effort=7")
    assert "there is no package lost" in refusal("init", write(XACRO.format(includes.replace("parts", "lost"))))


def test_a_run_takes_a_xacro_file_too():
    text = arm().replace("<robot ", '<robot xmlns:xacro="http://www.ros.org/wiki/xacro" ')
    model = write(text.replace('<mass value="1.0"/>', '<mass value="$(arg mass)"/>'))
    run("init", model, "--xacro", "mass:=1", "--interface", "position")
    assert errors_on_the_way(model, [0.1, 1, 1, -1], xacro="mass:=1")[-1] < 0.01


def test_mjcf_gives_the_joints_that_its_actuators_drive():
    body = '<body pos="0.3 0 0"><joint name="{}" axis="0 -1 0" range="-170 170"/><geom size="0.04" pos="0.3 0 0"/>'
    write(f"<mujocoinclude>{''.join(map(body.format, 'abcde'))}{'</body>' * 5}</mujocoinclude>", "links.xml")
    actuators = '<position joint="a" kp="99" forcerange="-60 60"/><velocity joint="b" kv="3" forcerange="-30 30"/>'
    actuators += '<motor joint="c" gear="8" ctrlrange="-2 2"/>'
    text = '<mujoco model="m"><worldbody><include file="links.xml"/></worldbody><equality>'
    text += f'<joint joint1="d" joint2="c"/></equality><actuator>{actuators}</actuator></mujoco>'
    found = figures("init", write(text, "r.xml"))
    assert drives() == {"a": "DrivePID", "b": "DriveVelocity", "c": "DrivePD"}
    assert [group["effort"] for group in found["groups"]] == [60, 30, 16]
    assert found["left_out"] == {"d": "mimic", "e": "no actuator"}
    assert "the MJCF has no usable velocity limit" in found["warnings"][0]


def test_a_legged_mjcf_keeps_its_springs():
    run("init", Path(actuator_sim.__file__).parent / "demo/quadruped.xml", "-o", "r.yaml")
    assert list(drives().values()) == ["DrivePD"] * 12


def test_the_examples_weak_pack_holds_the_arm_but_cannot_lift_it():
    write(
        "time,waist/position,shoulder/position,elbow/position\n0,0,-.6,.9\n3,0,-.6,.9\n4,1.5,1.2,-.6\n5,1.5,1.2,-.6\n",
        "job.csv",
    )
    files = EXAMPLE / "arm.yaml", EXAMPLE / "arm.urdf"
    assert actuator_sim.run(*files, follow="job.csv").passed
    weak = actuator_sim.run(
        *files, follow="job.csv", set={"initial_state_of_charge": 0.15, "main.ambient_temperature": 0}
    )
    assert weak.failures[0]["kind"] == "cutoff" and 3 < weak.failures[0]["time"] < 4
