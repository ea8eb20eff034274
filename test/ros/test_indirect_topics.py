"""Trajectories and twists from real publishers, to a real node."""

import pytest
from setups import BASE, IDEAL, vary

pytest.importorskip("rclpy")

from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Twist, TwistStamped, Vector3
from node_harness import Bench
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

WHEELS = vary(IDEAL, {"g.drive.kd": 1, "base": BASE}, state_timeout=0, command_timeout=0)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("indirect"), WHEELS)
    try:
        yield bench.connect()
    finally:
        bench.close()


@pytest.fixture
def bench(running):
    running.call(Trigger, "actuator_sim/reset")
    return running


def to(position):
    point = JointTrajectoryPoint(positions=position, time_from_start=Duration(sec=1))
    return JointTrajectory(joint_names=["a", "b"], points=[point])


def test_twists_of_either_type_drive_the_wheels_until_they_stop(bench):
    twist = Twist(linear=Vector3(x=1.0), angular=Vector3(z=0.5))
    for message in (TwistStamped(twist=twist), twist, TwistStamped(twist=twist)):
        publisher = bench.publisher(type(message), "cmd_vel")
        publisher.publish(message)
        bench.until(lambda: bench.tick(dt=1e-5) == [9, 11])
        assert [bench.tick(dt=0.2) for _ in range(3)] == [[9, 11], [9, 11], [0, 0]]
        bench.probe.destroy_publisher(publisher)


@pytest.mark.parametrize("qos", [1, qos_profile_sensor_data], ids=["reliable", "best effort"])
def test_one_trajectory_moves_the_targets_by_the_states_stamps(bench, qos):
    publisher = bench.publisher(JointTrajectory, "joint_trajectory", qos)
    publisher.publish(to([1.0, -2.0]))
    assert bench.until(lambda: (efforts := bench.tick())[0] and efforts) == pytest.approx([1, -2])
    assert bench.tick(dt=0.5) == pytest.approx([6, -12]) and bench.tick(dt=0.7) == pytest.approx([10, -20])
    bench.probe.destroy_publisher(publisher)


def test_a_node_that_turns_trajectories_into_targets_keeps_that_job(bench):
    assert bench.probe.count_publishers("joint_commands")
    subscription = bench.probe.create_subscription(JointTrajectory, "joint_trajectory", lambda _: None, 1)
    publisher = bench.publisher(JointTrajectory, "joint_trajectory")
    bench.diagnosed("leaving joint_trajectory to /probe", lambda: publisher.publish(to([0.0, 0.0])))
    publisher.publish(to([1.0, 1.0]))
    bench.spin(0.2)
    assert bench.tick() == bench.tick(dt=0.5) == [0, 0]
    bench.probe.destroy_subscription(subscription)
    bench.probe.destroy_publisher(publisher)


def test_a_controller_state_of_another_type_is_left_alone(bench):
    publisher = bench.probe.create_publisher(String, "controller_state", 1)
    bench.spin(0.3)
    assert dict(bench.probe.get_topic_names_and_types())["/controller_state"] == ["std_msgs/msg/String"]
    bench.probe.destroy_publisher(publisher)


def test_a_controllers_reference_is_the_target(bench):
    package = pytest.importorskip("control_msgs.msg", reason="control_msgs comes with ros2_control and has no wheel")
    state = package.JointTrajectoryControllerState(joint_names=["b", "a"])
    state.reference.positions, state.reference.velocities, state.feedback.positions = [1.0, 2.0], [3.0, 4.0], [9.0, 9.0]
    publisher = bench.publisher(type(state), "controller_state")
    bench.until(lambda: bench.tick() == [24, 13], lambda: publisher.publish(state))
    bench.probe.destroy_publisher(publisher)


def test_a_wrong_type_on_cmd_vel_is_named(bench):
    publisher = bench.probe.create_publisher(JointState, "cmd_vel", 1)
    bench.diagnosed("sensor_msgs/msg/JointState on /cmd_vel, which must be geometry_msgs/msg/Twist or")
    bench.probe.destroy_publisher(publisher)
