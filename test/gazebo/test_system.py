"""The system through a pause, a reset, a cut-off and a model's removal, and on mistakes, in real Gazebo."""

from xml.etree import ElementTree

import numpy as np
import pytest

ON_THE_RAMP = "3.94 0 0.62 0 -10 0"


@pytest.fixture(scope="module")
def gazebo(rig, start_gazebo, tmp_path_factory):
    world = rig.World("rover.sdf", tmp_path_factory.mktemp("system"))
    world.rover("rover", ON_THE_RAMP, 1, "<set>capacity_ah=0.01</set>")
    arm = world.include("arm_bounds.sdf", "arm", "-3 0 0 0 0 0", "<set>capacity_ah=0.01</set>")
    arm.find("plugin[joint_name='shoulder']").append(ElementTree.fromstring("<initial_position>1</initial_position>"))
    started = start_gazebo(world)
    started.batteries("rover", "arm")
    return started


@pytest.fixture
def fresh(gazebo):
    gazebo.reset()
    gazebo.spin(0.2)
    for messages in gazebo.heard.values():
        messages.clear()
    return gazebo


def by_time(rig, messages):
    return {round(rig.seconds(one), 2): (one.current, one.percentage) for one in messages}


def test_a_reset_repeats_the_run_and_a_pause_changes_nothing(rig, fresh):
    heard = fresh.heard["/arm/battery_state"]
    fresh.advance(1.0, "arm")
    first, first_motion = by_time(rig, heard), fresh.motion("arm")
    fresh.reset()
    heard.clear()
    for _ in range(2):
        fresh.advance(0.5, "arm")
        fresh.spin(0.6)  # longer than the timeouts
    second = by_time(rig, heard)
    times = [time for time in first.keys() & second.keys() if time > 0.02]
    assert len(times) > 90 and first[max(times)][1] < 0.98
    assert np.array([second[time] for time in times]) == pytest.approx(
        np.array([first[time] for time in times]), abs=0.01
    )
    assert "waiting for" not in fresh.log
    assert fresh.motion("arm")["shoulder"] == pytest.approx(first_motion["shoulder"], abs=0.01)


def test_a_pack_that_is_emptied_while_paused_lets_its_own_robot_roll_back(rig, fresh):
    from std_msgs.msg import Bool

    from actuator_sim.ros.endpoints import LATCHED

    powered = fresh.listen(Bool, "/rover/powered", LATCHED)
    fresh.advance(1.0, "rover")
    assert fresh.motion("rover", 0.9)["left_wheel"][:, 1].min() > 0
    assert fresh.set_parameter("batteries.main.state_of_charge", 0.0, "/rover/actuator_sim").successful
    fresh.advance(1.5, "rover")
    motion = fresh.motion("rover", 2.0)
    # The wheels are free: 20 kg on 10 degrees, with the inertia of the wheels, their rotors and the caster.
    rolling = 20 * 9.8 * np.sin(np.radians(10)) / (20 + 2 * 0.025 / 0.1**2 + 0.0003 / 0.05**2)
    assert 0.1 * np.polyfit(motion["time"], motion["left_wheel"][:, 1], 1)[0] == pytest.approx(-rolling, rel=0.01)
    assert not powered[-1].data
    assert fresh.heard["/arm/battery_state"][-1].percentage > 0.5


def test_a_spawned_model_can_be_removed_and_spawned_again(rig, fresh):
    from sensor_msgs.msg import BatteryState

    system = rig.system(rig.EXAMPLES / "arm.yaml", "efforts", "<remap>battery_state:=pack</remap>")
    urdf = (rig.EXAMPLES / "arm.urdf").read_text().replace("</robot>", f"<gazebo>{system}</gazebo></robot>")
    (file := fresh.world.folder / "spawned.urdf").write_text(urdf)
    for _ in range(2):
        fresh.request("create", "EntityFactory", f'sdf_filename: "{file}", name: "guest", pose: {{position: {{y: 9}}}}')
        heard = fresh.listen(BatteryState, "/guest/pack")
        heard.clear()
        fresh.until(lambda: heard, lambda: fresh.advance(0.1, "arm"))  # noqa: B023
        assert heard[-1].current == pytest.approx(-10 / 25.2, rel=0.01)
        fresh.request("remove", "Entity", 'name: "guest", type: MODEL')
        fresh.until(lambda: not fresh.probe.count_publishers("/guest/pack"))


def add(xml):
    return lambda world, robot: robot.find("plugin[module_name]").append(ElementTree.fromstring(xml))


def slow_steps(world, robot):
    world.world.find("physics/max_step_size").text = "0.004"


def twins(world, robot):
    for one in (robot, world.rover("twin", "0 2 0.1 0 0 0", 1)):
        one.find("plugin/namespace").text = ""


def in_the_world(world, robot):
    world.world.append(robot.find("plugin[module_name]"))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (add("<parameters>parameters.yaml</parameters>"), "no joint named 'left_whel'. Did you mean 'left_wheel'?"),
        (add("<set>resistence=1</set>"), "resistence"),
        (slow_steps, "Set rate to 250, or the world's max_step_size to 0.001"),
        (twins, "another model has the node /actuator_sim: give each <namespace>{model}</namespace>"),
        (in_the_world, "the plugin belongs inside a <model>"),
    ],
)
def test_a_mistake_ends_gazebo_with_its_cause(rig, start_gazebo, tmp_path, mistake, message):
    world = rig.World("rover.sdf", tmp_path)
    mistake(world, world.rover("rover", "0 0 0.1 0 0 0", 1))
    misspelt = {"joints": ["left_whel", "right_wheel"], "base": {"left": ["left_whel"]}}
    gazebo = start_gazebo(world, parameters=misspelt, options=["-r", "--iterations", "100"])
    assert gazebo.end() == 1
    assert message in gazebo.log and "Traceback" not in gazebo.log


@pytest.mark.parametrize("example", ["rover.sdf", "arm.sdf", "arm_bounds.sdf"])
def test_an_example_runs_by_its_name_alone(rig, start_gazebo, tmp_path, example):
    gazebo = start_gazebo(rig.World(example, tmp_path), file=example, options=["-r", "--iterations", "100"])
    assert gazebo.end() == 0
    assert "ready: 2 joints and 1 battery" in gazebo.log and "Err" not in gazebo.log
