"""`actuator_sim controller` as a real process: beside the node and the plant, or a robot that the test plays."""

import json
import re
import signal
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy")

import controller_rig
from controller_rig import DEMO, SQUATS, bag_times, finish, last_place, log_of, started, witnessed
from examples import seconds
from nav_msgs.msg import Odometry
from node_harness import joint_state
from sensor_msgs.msg import Imu, JointState
from setups import POWERED, write_parameters

import actuator_sim
from actuator_sim.cli import main
from actuator_sim.config.keys import nest
from actuator_sim.config.ros_yaml import gather, read_parameters

QUADRUPED, SIMULATED = DEMO / "quadruped.xml", ("-p", "use_sim_time:=true")
NAMED = ("--ros-args", "-r", "__ns:=/")
WHEELS = "".join(
    f'<body pos="{x} 0 1"><joint name="{name}" armature="0.05"/><geom size="0.01"/></body>'
    for x, name in enumerate("bca")
)


@pytest.fixture
def wheels(tmp_path):
    """A fixed base with the joints of `POWERED` in another order, and one more."""
    (tmp_path / "wheels.xml").write_text(f"<mujoco><worldbody>{WHEELS}</worldbody></mujoco>")
    return tmp_path / "wheels.xml"


def assert_sees_what_run_shows(bench, monkeypatch, kind, model, duration, **options):
    monkeypatch.setenv("WITNESS", str(alone := bench.file.with_name("alone")))
    result = actuator_sim.run(bench.file, model, getattr(controller_rig, kind), duration, **options)
    (robot, *states), (expected_robot, *expected) = witnessed(bench.file.with_name("witness")), witnessed(alone)
    assert robot == expected_robot and [one.time for one in states] == [one.time for one in expected]
    for state, other in zip(states, expected, strict=True):
        for value, wanted in zip(astuple(state), astuple(other), strict=True):
            np.testing.assert_allclose(value, wanted, rtol=1e-9, atol=1e-9, err_msg=f"at {state.time} s")
            assert np.shape(value) == np.shape(wanted)
    return result, states


def test_a_class_that_starts_slowly_sees_what_it_sees_under_run(start_node, monkeypatch):
    # Over ROS a delay holds back the first command too, which under `run` acts at once.
    parameters = {key: value for key, value in read_parameters(DEMO / "quadruped.yaml").items() if "delay." not in key}
    bench = start_node(nest(parameters | {"joints": parameters["joints"][::-1]}), *SIMULATED)
    scene = ["--speed=0", "--slope=5", "--push=0.1=0,40,0"]
    arguments = ["--controller=controller_rig:SlowWithGains", "--duration=0.4"]
    with started(bench, "plant", QUADRUPED, *scene), started(bench, "controller", *arguments) as process:
        finish(bench, process)
    _, states = assert_sees_what_run_shows(
        bench, monkeypatch, "SlowWithGains", QUADRUPED, 0.4, slope=5, push=["0.1=0,40,0"]
    )
    assert [state.time for state in states[:4]] == [0, 0.013, 0.025, 0.038]
    assert states[0].state_of_charge == np.float32(0.8) and not states[0].velocity.any()


def test_a_fixed_base_a_call_on_every_tick_and_a_gain_that_comes_late(start_node, monkeypatch, wheels):
    bench = start_node(POWERED | {"rate": 250}, *SIMULATED)
    arguments = [f"{controller_rig.__file__}:LateGain", "--params", bench.file, "--duration=0.4"]
    with started(bench, "plant", wheels, "--rate=250"), started(bench, "controller", *arguments) as process:
        finish(bench, process)
    _, states = assert_sees_what_run_shows(bench, monkeypatch, "LateGain", wheels, 0.4)
    assert len(states) == 100 and states[-1].base_orientation.tolist() == [[1, 0, 0, 0]]


def assert_same_verdict(bench, model, controller, duration, passed, within):
    """Run over ROS and under `run`. Failures must come ``within`` so many seconds of each other."""
    plant = ["plant", model, "--params", bench.file, "--speed=0"]
    arguments = ["controller", controller, f"--duration={duration}"]
    with started(bench, *plant), started(bench, *arguments) as process:
        log = finish(bench, process, 0 if passed else 3)
    result = actuator_sim.run(bench.file, model, controller, duration)
    assert result.passed == passed == ("PASSED" in log), log
    failures = re.findall(r"(?:FAILED|Then) at (\S+) s, (.*)\.", log)
    assert [cause for _, cause in failures] == [failure["cause"] for failure in result.failures]
    assert [float(at) for at, _ in failures] == pytest.approx([one["time"] for one in result.failures], abs=within)
    if passed:
        assert last_place(log) == pytest.approx(result.base_position, abs=0.005)
    return result


@pytest.mark.parametrize("weak", [False, True])
def test_the_quadruped_keeps_up_or_trips_and_falls_as_it_does_under_run(start_node, weak):
    bench = start_node(nest(gather([DEMO / "quadruped.yaml", *[DEMO / "weak_pack.yaml"] * weak]).values), *SIMULATED)
    result = assert_same_verdict(bench, QUADRUPED, SQUATS, 3.4, not weak, 0.006)  # one call's period
    assert [failure["kind"] for failure in result.failures] == ["trip", "fall"] * weak


@pytest.mark.parametrize(("robot", "charge"), [("Go1", 1), ("Go1", 0.15), ("G1", 1), ("G1", 0.08)])
def test_a_policy_walks_or_loses_its_power_as_it_does_under_run(start_node, shared_data, robot, charge):
    pytest.importorskip("onnxruntime")
    folder, policy = shared_data / "policies" / robot.lower(), f"{Path(__file__).parents[1] / 'policies.py'}:{robot}"
    parameters = read_parameters(folder / "robot.yaml") | {"batteries.main.initial_state_of_charge": charge}
    parameters |= {"batteries.main.ambient_temperature": 0} if (robot, charge) == ("Go1", 0.15) else {}
    bench = start_node(nest(parameters), *SIMULATED)
    result = assert_same_verdict(bench, folder / "model.xml", policy, 3, charge == 1, 0.0021)  # one tick
    assert result.base_position[0] > 2 if charge == 1 else result.failures[0]["kind"] == "cutoff"


def test_the_bag_has_each_step_once_and_replays_to_the_energy_that_run_gives(start_node, monkeypatch, capsys, wheels):
    bench, bag = start_node(POWERED, *SIMULATED), wheels.with_name("bag")
    arguments = ["controller_rig:LateGain", "--duration=0.3", "-o", bag]
    with started(bench, "plant", wheels, "--hold", "--speed=0"), started(bench, "controller", *arguments) as process:
        finish(bench, process)
    result, _ = assert_sees_what_run_shows(bench, monkeypatch, "LateGain", wheels, 0.3)
    times = bag_times(bag)
    assert times["/joint_states"] == times["/joint_efforts"] == times["/joint_commands"]
    assert np.diff(times["/joint_states"]).tolist() == [1_000_000] * 299
    assert times["/actuator_sim/kp_commands"] == times["/joint_states"][101:] and times["/battery_state"]
    assert main(["replay", str(bench.file), str(bag), "--json"]) == 0
    energies = (one["batteries"]["main"]["energy_wh"] for one in (json.loads(capsys.readouterr().out), result))
    assert next(energies) == pytest.approx(next(energies), rel=0.02)


def test_a_second_controller_goes_on_where_the_first_ended_and_ctrl_c_leaves_its_bag_whole(start_node, wheels):
    bench, bag = start_node(POWERED, *SIMULATED), wheels.with_name("bag")
    with started(bench, "plant", wheels, "--speed=0"):
        with started(bench, "controller", "controller_rig:Witness", "--duration=0.1") as process:
            finish(bench, process)
        states = bench.listen(JointState, "joint_states")
        with started(bench, "controller", "controller_rig:Witness", "-o", bag) as process:
            bench.until(lambda: states and seconds(states[-1]) > 0.5)
            process.send_signal(signal.SIGINT)
            assert "PASSED" not in finish(bench, process)
    times = bag_times(bag)["/joint_efforts"]
    assert times[0] == 102_000_000 and len(times) > 350 and set(np.diff(times)) == {1_000_000}


def test_a_plant_with_its_own_pd_gets_each_command_on_time(start_node, monkeypatch, wheels):
    bench = start_node(POWERED | {"effort_output": "correction"}, *SIMULATED)
    arguments = ["controller_rig:LateGain", "--duration=0.3"]
    with started(bench, "plant", wheels, "--kp=10"), started(bench, "controller", *arguments) as process:
        finish(bench, process)
    _, *states = witnessed(bench.file.with_name("witness"))
    gains = [30 + 100 * state.time if state.time > 0.1 else 10 for state in states]
    efforts = [kp * (0.05 - state.position) for kp, state in zip(gains, states, strict=True)]
    np.testing.assert_allclose([state.effort for state in states[1:]], efforts[:-1], atol=1e-9)


def test_a_plant_in_real_time_waits_for_nobody_and_still_gives_its_base(start_node):
    bench = start_node(nest(read_parameters(DEMO / "quadruped.yaml")), *SIMULATED)
    plant = ["plant", QUADRUPED, "--mode=realtime", "--hold", "--sensor-rate=0"]
    arguments = ["controller_rig:SlowWithGains", "--duration=0.5"]
    with started(bench, *plant), started(bench, "controller", *arguments) as process:
        finish(bench, process)
    _, *states = witnessed(bench.file.with_name("witness"))
    assert states[0].time == 0 and states[0].base_position[0, 2] > 0.2 and states[0].voltage > 25
    assert np.all(np.diff([state.time // 0.0124999 for state in states]) >= 1)


@pytest.mark.parametrize(
    ("ros_arguments", "changes", "message"),
    [((), {}, "use_sim_time:=true"), (SIMULATED, {"joints": ["b", "a"]}, "or another order: a, b, main")],
)
def test_a_node_that_would_give_wrong_results_is_refused(start_node, wheels, ros_arguments, changes, message):
    bench = start_node(POWERED, *ros_arguments)
    own = write_parameters(wheels.with_suffix(".yaml"), POWERED | changes)
    arguments = ["controller_rig:Witness", "--params", own]
    with started(bench, "plant", wheels), started(bench, "controller", *arguments) as process:
        assert message in finish(bench, process, 1)


class OtherRobot:
    """Publishes states at 200 Hz of its own time, from 100 s on, and repeats one until it has had a command."""

    def __init__(self, bench):
        self.bench, self.tick, self.commands = bench, 0, []
        bench.probe.create_subscription(JointState, "joint_commands", self.commands.append, 1000)

    def send(self):
        self.tick += bool(self.commands)
        self.bench.publish("joint_states", joint_state("bxa", (2, 9, 1), (4, 9, 3), time=100 + self.tick / 200))

    def states(self):
        return witnessed(self.bench.file.with_name("witness"))[1:]


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("Raises", "raised KeyError: 'gait' (controller_rig.py"),
        ("WrongShape", "returned its position in the shape (3,)"),
        ("NotANumber", "returned NaN as the velocity of b"),
    ],
)
def test_a_controller_that_fails_ends_with_the_cause_and_sends_nothing_bad(start_node, kind, cause):
    robot = OtherRobot(bench := start_node(POWERED))
    with started(bench, "controller", f"controller_rig:{kind}", "--listeners=2", *NAMED) as process:
        assert f" s the controller {cause}" in finish(bench, process, 1, robot.send)
    assert {(seconds(one), *one.name, *one.position, *one.velocity) for one in robot.commands} == {(100, *"ab", 1, 2)}
    assert [state.time > 0 for state in robot.states()] == [False, True]  # however often the first state came


def test_with_no_namespace_given_it_drives_nothing_but_the_plant(start_node, wheels):
    robot = OtherRobot(bench := start_node(POWERED, *SIMULATED))
    with started(bench, "controller", "controller_rig:Witness") as process:
        bench.until(lambda: "name its namespace" in log_of(bench), robot.send)
        with started(bench, "plant", wheels, "--mode=realtime"):
            assert "another robot publishes joint_states" in finish(bench, process, 1)
    assert not robot.commands and not robot.states()


@pytest.mark.parametrize(
    ("sensor", "expected", "words"),
    [
        ("odom", [1, 2, 3, 0.8, 0, 0.6, 0, 4, 0, 0, 0, 0, 5], ""),
        ("imu", [*[np.nan] * 3, 0.8, 0, 0.6, 0, *[np.nan] * 3, 0, 0, 5], "position and linear velocity are NaN"),
        ("none", [np.nan] * 13, "the base's state is NaN"),
        ("--fixed-base", [0, 0, 0, 1, *[0] * 9], ""),
    ],
)
def test_another_robots_base_is_what_it_publishes_and_no_more(start_node, sensor, expected, words):
    robot, odom, imu = OtherRobot(bench := start_node(POWERED)), Odometry(), Imu()
    pose, twist = odom.pose.pose, odom.twist.twist
    pose.position.x, pose.position.y, pose.position.z, pose.orientation.w, pose.orientation.y = 1.0, 2.0, 3.0, 0.8, 0.6
    twist.linear.x, twist.angular.z = 4.0, 5.0
    imu.orientation, imu.angular_velocity = pose.orientation, twist.angular
    message = {"odom": odom, "imu": imu}.get(sensor)
    publisher = message and bench.probe.create_publisher(type(message), sensor, 1)

    def send():
        if publisher:
            publisher.publish(message)
        robot.send()

    options = ["--listeners=2", "--duration=0.1", *[sensor] * sensor.startswith("-")]
    with started(bench, "controller", "controller_rig:Witness", *options, *NAMED) as process:
        log = finish(bench, process, 0, send)
    first = robot.states()[0]
    np.testing.assert_array_equal(np.hstack(astuple(first)[4:8]), [expected])
    assert words in log and ("are NaN" in log or "is NaN" in log) == bool(words)
    assert (first.position.tolist(), first.velocity.tolist(), first.voltage.tolist()) == ([[1, 2]], [[3, 4]], [[24]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.py:A", "--controller=b.py:B"], "give one controller"),
        (["walk.py"], "write FILE.py:Class"),
        (["--controller", "nowhere.py:Policy"], "no such controller file"),
        ([SQUATS, "--max-tilt=0"], "--max-tilt must be above 0"),
        ([SQUATS, "-o", str(DEMO)], "exists already"),
    ],
)
def test_bad_input_is_refused_before_ros_starts(capsys, arguments, message):
    assert main(["controller", *arguments]) == 1
    assert message in capsys.readouterr().err
