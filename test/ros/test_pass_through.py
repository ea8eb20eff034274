"""The pass-through in real node processes: its topics, a whole arm and a base behind it, and how it ends."""

import os
import signal

import numpy as np
import pytest
from loop_rig import PATIENT
from pass_through_rig import BASE, SERVO, body, example, pick_and_place, rms, three_ways
from setups import vary

pytest.importorskip("rclpy", reason="rclpy is not installed")

from examples import start_example
from geometry_msgs.msg import Twist, TwistStamped, Vector3
from node_harness import joint_state
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

ARM = vary(SERVO, {"main.resistance": 1e-6}, command_array_topic="array", **PATIENT)


def exchange(bench, names, position, velocity, effort=(), dt=0.01, heard="limited_commands"):
    """Send a state, again if it gets no answer, and return the JointState that answers it."""
    bench.time += dt
    state, seen = joint_state(names, position, velocity, effort, bench.time), len(bench.heard[heard])
    looks = iter(range(10**9))
    return bench.until(
        lambda: [one for one in bench.heard[heard][seen:] if one.header.stamp == state.header.stamp],
        lambda: next(looks) % 200 or bench.publish("joint_states", state),
    )[0]


def start(bench, topic, command, names, position):
    """Repeat a command and a state at rest until the node answers, with its failsafe's publisher matched too."""
    heard = bench.listen(JointState, "limited_commands")
    bench.until(lambda: bench.probe.count_publishers("limited_commands") == 2)
    state = joint_state(names, position, [0] * len(names), time=bench.time)
    bench.until(lambda: heard, lambda: (bench.publish(topic, command), bench.publish("joint_states", state)))
    return heard


def kill(bench, number):
    os.kill(bench.pid, number)
    bench.end()
    bench.process.returncode = 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_an_arm_gets_each_command_reshaped_and_is_held_where_it_is_when_the_node_ends(start_node, number):
    bench = start_node(ARM)
    array = bench.listen(Float64MultiArray, "array")
    named = start(bench, "joint_commands", joint_state("a", [1.1]), "ba", [-0.5, 1])
    answer = exchange(bench, "ba", [-0.5, 1], [0, 0])
    assert (answer.name, list(answer.position), list(answer.effort)) == (["a"], pytest.approx([1.05]), [])
    bench.until(lambda: array and list(array[-1].data) == pytest.approx([1.05, -0.5]))
    assert not bench.probe.count_publishers("joint_efforts")

    bench.until(lambda: named[-1].position[0] < 1, lambda: bench.publish("joint_commands", joint_state("a", [0.9])))
    assert list(named[-1].position) == pytest.approx([0.95])  # with no state in between

    kill(bench, number)
    bench.until(lambda: [*named[-1].position, *array[-1].data] == [1, 1, -0.5], patience=10)
    bench.spin(0.3)
    assert all(0.9 < one.position[0] < 1.1 for one in named) and all(one.data[1] == -0.5 for one in array)
    assert number == signal.SIGTERM or bench.until(lambda: "held the robot's position" in bench.log, patience=10)
    assert "Traceback" not in bench.log


def test_a_node_that_dies_before_any_command_sends_nothing(start_node):
    bench = start_node(ARM)
    named, array = bench.listen(JointState, "limited_commands"), bench.listen(Float64MultiArray, "array")
    bench.diagnosed("on /joint_commands", lambda: bench.publish("joint_states", joint_state("ab", [1, 1], [0, 0])))
    kill(bench, signal.SIGKILL)
    bench.until(lambda: "had no command to end" in bench.log, patience=10)
    bench.spin(0.2)
    assert not named and not array


def test_a_frozen_nodes_arm_keeps_its_last_command(start_node):
    bench = start_node(vary(ARM, state_timeout=1.0))
    named = start(bench, "joint_commands", joint_state("ab", [1.1, -0.6]), "ab", [1, -0.5])
    bench.until(lambda: list(exchange(bench, "ab", [1, -0.5], [0, 0]).position) == pytest.approx([1.05, -0.55]))
    os.kill(bench.pid, signal.SIGSTOP)
    try:
        seen = len(named)
        bench.until(lambda: "froze" in bench.log and len(named) > seen, patience=10)
    finally:
        os.kill(bench.pid, signal.SIGCONT)
    exchange(bench, "ab", [1, -0.5], [0, 0])
    assert all(list(one.position) == pytest.approx([1.05, -0.55], abs=0.001) for one in named[seen:])


def test_a_node_refuses_to_feed_itself(start_node):
    bench = start_node(ARM, "-r", "limited_commands:=joint_commands")
    assert bench.end() == 1 and "which it reads itself" in bench.log


def twist(kind, linear, angular):
    plain = Twist(linear=Vector3(x=linear), angular=Vector3(z=angular))
    return plain if kind is Twist else TwistStamped(twist=plain)


def speeds(message):
    plain = getattr(message, "twist", message)
    return plain.linear.x, plain.angular.z


def start_base(start_node, kind, out, command):
    bench = start_example(start_node, "pass_through_base.yaml", base__cmd_vel_timeout=0.0, **PATIENT)
    if out is not kind:
        twists = bench.listen(out, "limited_cmd_vel")
    wheels = start(bench, "cmd_vel", twist(kind, *command), ["left", "right"], [0, 0])
    if out is kind:
        twists = bench.listen(out, "limited_cmd_vel")
    bench.until(lambda: twists, lambda: exchange(bench, ["left", "right"], [0, 0], [0, 0], dt=1e-6))
    return bench, wheels, twists


@pytest.mark.parametrize(("kind", "out", "number"), [(Twist, TwistStamped, 2), (TwistStamped, TwistStamped, 9)])
def test_a_base_gets_a_twist_of_the_type_that_it_reads_and_is_stopped_when_the_node_ends(start_node, kind, out, number):
    bench, wheels, twists = start_base(start_node, kind, out, (0.1, 0.2))
    assert speeds(twists[-1]) == pytest.approx((0.1, 0.2))
    assert list(wheels[-1].velocity) == pytest.approx([0.6, 1.4]) and not wheels[-1].position
    kill(bench, number)
    bench.until(lambda: [*speeds(twists[-1]), *wheels[-1].velocity] == [0] * 4, patience=10)
    assert "Traceback" not in bench.log


class NodeLink:
    """A node in lockstep with a robot, which takes the answer to each state."""

    def __init__(self, bench, rate, command, answer):
        self._bench, self._period, self.command, self._answer = bench, 1 / rate, command, answer

    def state(self, robot):
        state = robot.body.position, robot.body.velocity, robot.body.effort
        return self._answer(exchange(self._bench, robot.names, *state, dt=self._period))

    def wait(self, seconds):
        pass


def report(what, robots, quantity, scale=1.0):
    weak, *others = (getattr(robot, quantity) for robot in robots)
    without, behind = (scale * rms(weak, other).max() for other in others)
    print(f"\n{what}: {without:.3f} RMS on the bench supply, {behind:.3f} behind the node")
    return without, behind


def test_an_so101_behind_the_node_moves_as_on_the_pack(start_node, shared_data):
    pytest.importorskip("mujoco", reason="mujoco is not installed")
    parameters, job = example("pass_through.yaml"), pick_and_place()
    bench, names = start_example(start_node, "pass_through.yaml", **PATIENT), parameters["joints"]
    topic = "actuator_sim/position_commands"
    start(bench, topic, Float64MultiArray(data=job(0)), names, job(0))
    link = NodeLink(bench, 100, lambda to: bench.publish(topic, Float64MultiArray(data=to)), lambda one: one.position)
    model = shared_data / "robots/so_arm/so101_new_calib.urdf"
    options = {"payload": {"gripper": 0.3}, "pose": dict(zip(names, job(0), strict=True))}
    robots = three_ways(lambda: body(model, parameters, **options), parameters, job, 9, link)
    without, behind = report("SO-101 [degrees]", robots, "positions", np.degrees(1))
    assert without > 2 and behind < 0.2


def test_a_base_behind_the_node_climbs_as_on_the_pack(start_node, tmp_path):
    pytest.importorskip("mujoco", reason="mujoco is not installed")
    (model := tmp_path / "base.xml").write_text(BASE)
    parameters = example("pass_through_base.yaml")
    bench, wheels, twists = start_base(start_node, Twist, Twist, (0.0, 0.0))
    bench.spin(0.3)
    surplus = len(wheels) - len(twists)

    def answer(_):
        bench.until(lambda: len(wheels) - len(twists) <= surplus)
        linear, angular = speeds(twists[-1])
        return (linear + np.array([-0.2, 0.2]) * angular) / 0.1

    link = NodeLink(bench, 50, lambda to: bench.publish("cmd_vel", twist(Twist, 0.1 * to[0], 0.0)), answer)
    robots = three_ways(lambda: body(model, parameters, slope=8), parameters, lambda t: [min(10 * t, 15)] * 2, 4, link)
    without, behind = report("base [m/s]", robots, "velocities", 0.1)
    assert without > 0.2 and behind < 0.1 * without
