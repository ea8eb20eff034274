"""`actuator_sim plant` as a real process, with the test as its node."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from setups import write_parameters

from actuator_sim.cli import main
from actuator_sim.demo.processes import isolate

rclpy = pytest.importorskip("rclpy")

from builtin_interfaces.msg import Duration  # noqa: E402
from nav_msgs.msg import Odometry  # noqa: E402
from rclpy.executors import SingleThreadedExecutor  # noqa: E402
from rosgraph_msgs.msg import Clock  # noqa: E402
from sensor_msgs.msg import Imu, JointState  # noqa: E402
from std_msgs.msg import Float64MultiArray  # noqa: E402
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint  # noqa: E402


def nanoseconds(stamp):
    return stamp.sec * 10**9 + stamp.nanosec


class Peer:
    def __init__(self, model, log):
        self.model, self.log, self.process = model, log, None
        self.context = rclpy.Context()
        self.context.init()
        node = rclpy.create_node("peer", namespace="rig", context=self.context)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.executor.add_node(node)
        self.node, self.states, self.last = node, [], {}
        node.create_subscription(JointState, "joint_states", self.states.append, 1000)
        for topic, kind in [("/clock", Clock), ("imu", Imu), ("odom", Odometry)]:
            node.create_subscription(kind, topic, lambda message, topic=topic: self.last.update({topic: message}), 1)
        self.efforts = node.create_publisher(JointState, "joint_efforts", 10)
        self.commands = node.create_publisher(JointState, "joint_commands", 10)

    def start(self, *options):
        command = [
            sys.executable,
            "-m",
            "actuator_sim",
            "plant",
            self.model,
            *options,
            "--ros-args",
            "-r",
            "__ns:=/rig",
        ]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        self.until(lambda: self.states)

    def until(self, done, each=lambda: None):
        deadline = time.monotonic() + 60
        while not done():
            assert time.monotonic() < deadline and self.process.poll() is None, self.log.read_text()
            seen = len(self.states)
            self.executor.spin_once(timeout_sec=0.05)
            if len(self.states) > seen:
                each()

    def more(self, count, each=lambda: None):
        """Wait for more states, new or resent."""
        count += len(self.states)
        self.until(lambda: len(self.states) >= count, each)

    @property
    def now(self):
        return nanoseconds(self.states[-1].header.stamp)

    def answer(self, effort, name=("spin",)):
        self.efforts.publish(JointState(header=self.states[-1].header, name=name, effort=effort))

    def command(self, name=("spin",), **targets):
        self.commands.publish(JointState(header=self.states[-1].header, name=name, **targets))


@pytest.fixture
def peer(flywheel, tmp_path, monkeypatch):
    environment = dict(os.environ)
    isolate(environment)
    for name in os.environ.keys() - environment.keys():
        monkeypatch.delenv(name)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    peer = Peer(flywheel, tmp_path / "plant.log")
    yield peer
    if peer.process:
        peer.process.kill()
        peer.process.wait()
    peer.node.destroy_node()
    peer.context.shutdown()


@pytest.mark.parametrize("wait", ["sleep", "spin"])
def test_lockstep_takes_one_step_for_each_answer_and_resends_without_one(peer, wait):
    peer.start("--rate=100", "--speed=0", f"--wait={wait}")
    peer.more(3, lambda: peer.efforts.publish(JointState(name=["spin"], effort=[9.0])))  # it answers no state
    assert {nanoseconds(state.header.stamp) for state in peer.states} == {10_000_000}

    peer.until(lambda: peer.now == 510_000_000, lambda: peer.now < 510_000_000 and peer.answer([7, 0.5], ["x", "spin"]))
    assert list(peer.states[-1].velocity) == pytest.approx([0.5 / 0.05 * 0.5])
    assert list(peer.states[-1].effort) == pytest.approx([0.5])
    peer.until(lambda: "/clock" in peer.last and nanoseconds(peer.last["/clock"].clock) == peer.now)

    for bad in ([np.nan], [1.0, 2.0]):
        peer.more(3, lambda bad=bad: peer.answer(bad))
    assert np.isfinite(peer.states[-1].velocity).all()
    peer.process.send_signal(signal.SIGINT)
    assert peer.process.wait(30) == 0
    assert "Traceback" not in peer.log.read_text()


def test_time_stands_until_the_first_command_while_the_sensors_can_be_heard(peer):
    peer.node.destroy_publisher(peer.commands)
    peer.node.create_subscription(JointState, "joint_commands", lambda _: None, 1)  # as the node has
    peer.start("--rate=100", "--speed=0", "--floating-base", "--height=0.5")
    peer.more(40, lambda: peer.answer([0.0]))  # two seconds
    peer.until(lambda: "odom" in peer.last)
    assert {nanoseconds(state.header.stamp) for state in peer.states} == {10_000_000}
    assert peer.last["odom"].pose.pose.position.z == 0.5

    commander = rclpy.create_node("commander", namespace="rig", context=peer.context)  # which has no use for /clock
    peer.commands = commander.create_publisher(JointState, "joint_commands", 10)
    peer.until(lambda: peer.now > 10_000_000, lambda: peer.command(position=[0.0]))
    peer.until(lambda: peer.last["odom"].pose.pose.position.z < 0.4, lambda: peer.answer([0.0]))
    commander.destroy_node()


def test_a_failsafe_that_is_found_before_its_node_does_not_make_time_run(peer):
    for publisher in (peer.commands, peer.efforts):
        peer.node.destroy_publisher(publisher)
    failsafe = rclpy.create_node("_actuator_sim_failsafe_1", namespace="rig", context=peer.context)
    peer.efforts = failsafe.create_publisher(JointState, "joint_efforts", 10)
    peer.start("--rate=100", "--speed=0")
    peer.more(50, lambda: peer.answer([0.0]))
    assert {nanoseconds(state.header.stamp) for state in peer.states} == {10_000_000}
    failsafe.destroy_node()


@pytest.mark.parametrize(
    ("controller", "reason"),
    [("peer", "peer follows /clock"), ("other", "other has sent no command"), (None, "peer sends the efforts")],
)
def test_time_runs_with_the_robot_held_for_a_controller_that_may_be_waiting_for_that(peer, controller, reason):
    other = rclpy.create_node("other", namespace="rig", context=peer.context)
    if controller:
        peer.node.create_subscription(JointState, "joint_commands", lambda _: None, 1)
    if controller != "peer":
        peer.node.destroy_publisher(peer.commands)
    if controller == "other":
        other.create_publisher(JointState, "joint_commands", 1)
    peer.start("--rate=100", "--floating-base", "--height=0.5")
    peer.until(lambda: peer.now > 500_000_000 and "odom" in peer.last, lambda: peer.answer([0.0]))
    assert peer.last["odom"].pose.pose.position.z == 0.5 and reason in peer.log.read_text()
    peer.until(lambda: peer.last["odom"].pose.pose.position.z < 0.4, lambda: peer.answer([0.1]))
    other.destroy_node()


def test_hold_keeps_a_robot_in_the_air_until_effort_comes_and_sensors_show_its_fall(peer):
    peer.start("--mode=realtime", "--rate=200", "--floating-base", "--height=0.5", "--hold")
    peer.until(lambda: peer.now > 500_000_000 and {"imu", "odom"} <= peer.last.keys(), lambda: peer.answer([0.0]))
    assert peer.last["odom"].pose.pose.position.z == 0.5
    peer.until(lambda: peer.states[-1].effort[0], lambda: peer.answer([1e-3]))
    landed = peer.now + 10**9
    peer.until(lambda: min(nanoseconds(peer.last[topic].header.stamp) for topic in ("imu", "odom")) > landed)
    imu, odom = peer.last["imu"], peer.last["odom"]
    assert (odom.pose.pose.position.z, odom.pose.pose.orientation.w) == pytest.approx((0.1, 1), abs=2e-3)
    assert (imu.linear_acceleration.z, imu.orientation.w) == pytest.approx((9.81, 1), abs=0.01)
    assert (odom.header.frame_id, odom.child_frame_id, imu.header.frame_id) == ("odom", "base", "base")


@pytest.mark.parametrize("names", [["spin"], ["takes_only_velocity", "spin"]])
def test_hold_ends_for_a_target_at_the_first_pose_but_for_no_other_that_brings_no_effort(peer, names):
    peer.start("--rate=100", "--floating-base", "--height=0.5", "--pose=0.3", "--hold")

    def drive(target):
        peer.command(names, position=[target])
        peer.answer([0.0])

    peer.until(lambda: "odom" in peer.last and peer.commands.get_subscription_count(), lambda: peer.answer([0.0]))
    for unheeded in (np.nan, 0.4):  # no controller is active yet; the node has not heard it
        peer.until(lambda end=peer.now + 800_000_000: peer.now > end, lambda target=unheeded: drive(target))
        assert peer.last["odom"].pose.pose.position.z == 0.5
    peer.until(lambda: peer.last["odom"].pose.pose.position.z < 0.4, lambda: drive(0.3))


def test_own_pd_follows_commands_and_adds_the_nodes_correction(peer):
    peer.start("--rate=50", "--speed=0", "--kp=20", "--kd=spin=2", "--command-period=0.1", "--hold")

    def drive():
        peer.command(position=[0.2], velocity=[16000.0])  # Unitree's "no target"
        peer.answer([-1.0])

    peer.until(lambda: peer.states[-1].position[0], drive)
    peer.until(lambda end=peer.now + 10**9: peer.now >= end, drive)
    assert list(peer.states[-1].position) == pytest.approx([0.2 - 1 / 20], abs=1e-4)

    silent_since = peer.now
    peer.more(15, lambda: peer.answer([-1.0]))
    assert peer.now <= silent_since + 100_000_000


def test_own_pd_takes_targets_and_gains_from_an_array_in_the_nodes_order(peer, tmp_path):
    wheel = '<body pos="{} 0 0"><joint name="{}" armature="0.05"/><geom size="0.01"/></body>'
    peer.model = tmp_path / "wheels.xml"
    peer.model.write_text(f"<mujoco><worldbody>{wheel.format(0, 'a')}{wheel.format(1, 'b')}</worldbody></mujoco>")
    arrays = peer.node.create_publisher(Float64MultiArray, "actuator_sim/impedance_commands", 10)
    peer.start("--rate=50", "--speed=0", "--kp=1", "--command-period=0.1", "--hold")

    def drive(kp_of_a=40.0):
        arrays.publish(Float64MultiArray(data=[0.2, -0.4, 0.0, 0.0, 0.5, 0.0, 20.0, kp_of_a, 2.0, 3.0]))
        peer.answer([-1.0, 2.0], ["b", "a"])

    peer.until(lambda: peer.states[-1].position[0], drive)
    peer.until(lambda: peer.states[-1].position[0] < -0.3, drive)
    peer.until(lambda end=peer.now + 10**9: peer.now >= end, drive)
    peer.until(lambda: "a gain is negative" in peer.log.read_text(), lambda: drive(-1.0))
    peer.until(lambda end=peer.now + 10**8: peer.now >= end, lambda: drive(-1.0))
    assert list(peer.states[-1].position) == pytest.approx([-0.4 + 2 / 40, 0.2 + (0.5 - 1) / 20], abs=1e-3)


def test_own_pd_follows_a_trajectory_which_paces_the_plant_to_its_end(peer):
    peer.node.destroy_publisher(peer.commands)
    trajectories = peer.node.create_publisher(JointTrajectory, "joint_trajectory", 1)
    peer.start("--rate=50", "--speed=0", "--kp=20", "--kd=2", "--command-period=0.1")
    peer.until(trajectories.get_subscription_count)
    point = JointTrajectoryPoint(positions=[1.0], time_from_start=Duration(sec=2))
    trajectories.publish(JointTrajectory(joint_names=["spin"], points=[point]))
    peer.until(lambda: peer.now >= 2_100_000_000, lambda: peer.answer([0.0]))
    halfway = next(state for state in peer.states if nanoseconds(state.header.stamp) == 1_020_000_000)
    assert halfway.position[0] == pytest.approx(0.5, abs=0.011) and halfway.velocity[0] == pytest.approx(0.5, abs=0.01)
    assert "waiting for /clock" not in peer.log.read_text()


def test_tf_has_the_odometrys_pose(peer):
    kind = pytest.importorskip("tf2_msgs.msg", reason="tf2_msgs comes with a ROS 2 install and has no wheel").TFMessage
    peer.node.create_subscription(kind, "/tf", lambda message: peer.last.update(tf=message), 1)
    peer.start("--rate=100", "--floating-base", "--height=0.5", "--slope=20", "--tf")
    peer.until(lambda: "tf" in peer.last and "odom" in peer.last)
    (link,), odom = peer.last["tf"].transforms, peer.last["odom"]
    assert (link.header, link.child_frame_id) == (odom.header, odom.child_frame_id)
    at, pose = link.transform.translation, odom.pose.pose
    assert (at.x, at.z, link.transform.rotation) == (pose.position.x, pose.position.z, pose.orientation)


def test_an_effort_that_is_not_renewed_lapses_and_one_that_is_stands(peer):
    peer.start("--mode=realtime", "--rate=100")
    peer.until(lambda: peer.states[-1].effort[0], lambda: peer.answer([0.01]))
    peer.until(lambda: not peer.states[-1].effort[0], lambda: peer.answer([1.0], ["other"]))
    assert sum(bool(state.effort[0]) for state in peer.states) >= 49  # 0.5 s
    assert "joint_efforts has stopped" in peer.log.read_text()


def test_an_mjcfs_limit_cuts_the_nodes_effort_which_stands_while_it_is_renewed(peer, tmp_path):
    peer.model = tmp_path / "wheel.xml"
    peer.model.write_text(
        '<mujoco><worldbody><body><joint name="spin" damping="0.4"/><geom size="0.3"/></body></worldbody>'
        '<actuator><motor joint="spin" gear="3" ctrlrange="-1 1"/></actuator></mujoco>'
    )
    peer.start("--rate=20", "--speed=0")
    peer.until(lambda: peer.now > 2 * 10**9, lambda: peer.answer([8.0]))
    efforts = [state.effort[0] for state in peer.states if nanoseconds(state.header.stamp) > 50_000_000]
    assert efforts == pytest.approx([3] * len(efforts))
    assert "cut to the model's limit on spin" in peer.log.read_text() and "--damping 0" in peer.log.read_text()


@pytest.mark.parametrize("lag", [3_000_000, 25_000_000])
def test_a_controller_that_sleeps_on_the_clock_and_stamps_late_keeps_the_plant_running(peer, lag):
    """As ros2_control's manager does on topic-based hardware. Its first command was lost, and its arrays are short."""
    period, woke = 10_000_000, [1_000_000]

    def manage():
        peer.answer([0.0])
        if peer.now >= woke[-1] + period:
            woke.append(peer.now)
            command = JointState(name=["spin", "wheel"], position=[0.0], velocity=[0.0])
            command.header.stamp.nanosec = max(0, peer.now - lag)
            peer.commands.publish(command)

    peer.start("--speed=0", "--command-period=0.01")
    peer.until(lambda: peer.now > 300_000_000, manage)
    assert len(woke) >= 15  # at least every other period: the plant still waits for it


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--mode=realtime", "--speed=0"], "need --mode lockstep"),
        (["--tf"], "needs a floating base"),
        (["--kp=elbow=3"], "'elbow' matches no joint"),
    ],
)
def test_options_that_cannot_work_are_refused(flywheel, capsys, options, message):
    assert main(["plant", str(flywheel), *options]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("option", ["--rate=0", "--rate=nan", "--kp=-1", "--pose=spin=", "--armature=inf"])
def test_bad_numbers_are_refused(flywheel, capsys, option):
    with pytest.raises(SystemExit):
        main(["plant", str(flywheel), option])
    assert "is not a number" in capsys.readouterr().err


def test_a_missing_package_names_the_extra(flywheel, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    assert main(["plant", str(flywheel)]) == 1
    assert "mujoco" in (error := capsys.readouterr().err) and "actuator_sim[tools]" in error


def test_the_nodes_parameters_give_the_rate_and_the_rotors_inertia(peer):
    motor = {"kt": 0.1, "resistance": 1, "vin": 24, "armature": 0.5}
    parameters = {"joints": ["spin"], "rate": 50, "actuators": {"all": {"drive": {"type": "pd"}, "motor": motor}}}
    file = write_parameters(peer.log.with_name("robot.yaml"), parameters)
    peer.start("--params", file, "--set=armature=0.06", "--speed=0")
    peer.until(lambda: peer.now == 40_000_000, lambda: peer.now < 40_000_000 and peer.answer([1.0]))
    assert list(peer.states[-1].velocity) == pytest.approx([0.02 / (0.04 + 0.06)])
