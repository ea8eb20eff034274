"""Second, latched, vanished and mistyped publishers, and pairing over a freeze, against a real process."""

import os
import signal
import time
from math import nan

import pytest
from setups import IDEAL, ON_CELLS, vary

pytest.importorskip("rclpy", reason="rclpy is not installed")

from node_harness import Bench, joint_state
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import BatteryState, JointState
from std_msgs.msg import Bool, Float32, Float64, Float64MultiArray

PATIENT = {"state_timeout": 0, "command_timeout": 0}
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("publishers"), vary(ON_CELLS, **PATIENT))
    try:
        yield bench.connect()
    finally:
        bench.close()


@pytest.mark.parametrize("topic", ["joint_states", "joint_commands", "actuator_sim/position_commands"])
def test_a_second_publisher_of_the_same_joints_is_ignored_and_named(bench, topic):
    kind = JointState if topic.startswith("joint") else Float64MultiArray
    second, heard = bench.publisher(kind, topic), bench.heard["joint_efforts"]

    def step():
        bench.command(position=[0.5, 0.5])
        return bench.tick(position=[0.4, 0.4])

    def disturbed():
        for _ in range(5):
            step()
        second.publish(
            joint_state("ab", [0, 0], [0, 0], time=bench.time) if kind is JointState else kind(data=[0.0] * 2)
        )

    for _ in range(5):
        step()
    seen = len(heard)
    status = bench.diagnosed(f"ignoring a second publisher of a, b on /{topic}: /probe", disturbed)
    for _ in range(10):
        disturbed()
    bench.probe.destroy_publisher(second)
    assert status.level == b"\1" and [m.effort[0] for m in heard[seen:]] == pytest.approx([1] * (len(heard) - seen))


def test_one_command_just_after_another_publishers_last_is_not_lost(bench):
    successor = bench.publisher(JointState, "joint_commands")
    for _ in range(20):
        bench.command(position=[0.5, 0.5])
        bench.tick()
    successor.publish(joint_state("ab", [0.2, 0.2]))
    bench.until(lambda: bench.tick() == pytest.approx([2, 2]), patience=10)
    bench.probe.destroy_publisher(successor)


def test_targets_and_gains_in_one_message_act_on_one_tick(start_node):
    bench = start_node(vary(IDEAL, **PATIENT)).connect()
    heard, both = bench.heard["joint_efforts"], bench.publisher(Float64MultiArray, "actuator_sim/impedance_commands")
    for tick in range(200):
        kp, target = (35.0, -1.8) if tick % 2 else (0.0, 0.0)
        both.publish(Float64MultiArray(data=[target, target, 0.0, 0.0, 0.25, 0.5, kp, kp, 0.0, 0.0]))
        bench.time += 0.001
        bench.publish("joint_states", joint_state("ab", [-1.8, -1.8], [0, 0], time=bench.time))
    bench.tick(position=[-1.8, -1.8])
    assert {tuple(message.effort) for message in heard[-100:]} == {(0.25, 0.5)}


def test_states_that_queued_in_a_freeze_get_the_commands_of_their_own_time(bench):
    heard = bench.heard["joint_efforts"]

    def on_target(ticks, start):
        for tick in range(start, start + ticks):
            bench.command(position=[0.1 * tick] * 2)
            bench.time += 0.01
            bench.publish("joint_states", joint_state("ab", [0.1 * tick] * 2, [0, 0], time=bench.time))
            time.sleep(0.01)

    time.sleep(0.3)
    on_target(10, 0)
    bench.tick(position=[0.9, 0.9])
    seen = len(heard)
    os.kill(bench.pid, signal.SIGSTOP)
    try:
        on_target(15, 10)
    finally:
        os.kill(bench.pid, signal.SIGCONT)
    bench.tick(position=[2.4, 2.4])
    assert [message.effort[0] for message in heard[seen:]] == pytest.approx([0] * 16, abs=1e-4)


def test_commands_that_hold_only_nan_are_named(bench):
    bench.diagnosed("commands hold only NaN, so damping only: b", lambda: bench.command(position=[0, nan]))


def test_a_topic_of_the_wrong_type_is_named(start_node):
    bench = start_node(vary(IDEAL, **PATIENT))
    bench.probe.create_publisher(Float32, "actuator_sim/kp_commands", 1)
    found = bench.diagnosed("publishes std_msgs/msg/Float32 on /actuator_sim/kp_commands")
    assert "must be std_msgs/msg/Float64MultiArray" in found.message and found.level == b"\2"


def test_latched_messages_from_before_the_start_count_and_a_load_that_nobody_publishes_is_named(start_node):
    bench = start_node(
        vary(ON_CELLS, {"main.initial_state_of_charge": 0.5, "main.charger": {"current": 3, "voltage": 24}}, **PATIENT)
    )
    bench.probe.create_publisher(Bool, "charger_connected", LATCHED).publish(Bool(data=True))
    load = bench.probe.create_publisher(Float64, "load_current", LATCHED)
    load.publish(Float64(data=1.0))
    assert "ready" not in bench.log
    states = bench.listen(BatteryState, "battery_state")
    bench.until(lambda: states and states[-1].current == pytest.approx(2, abs=1e-3), patience=30)
    bench.probe.destroy_publisher(load)
    bench.diagnosed("1 A still flows from /load_current, whose publisher has gone")


def test_a_second_node_for_the_same_joints_refuses_to_start_but_one_for_others_runs(start_node, bench):
    twin = start_node(vary(IDEAL, joints=["c", "b"]), domain=bench.domain)
    assert twin.end() == 1 and "already drives b on /joint_efforts" in twin.log and "Traceback" not in twin.log
    other = start_node(vary(IDEAL, joints=["c", "d"]), domain=bench.domain)
    other.until(lambda: "ready" in other.log)
