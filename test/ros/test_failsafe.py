"""Effort ends when the node dies or freezes, against real processes."""

import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from setups import IDEAL, vary

pytest.importorskip("rclpy", reason="rclpy is not installed")

from examples import Robot, set_clock
from node_harness import children, joint_state
from std_msgs.msg import Float64, Float64MultiArray

PATIENT = {"state_timeout": 0, "command_timeout": 0}
CLAMPED = vary(IDEAL, {"g.clamping.max_effort.max_effort": 2}, effort_output="correction", engage_time=0.5, **PATIENT)


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def pushing(bench, expected=(8, 8)):
    """Have the node publish an effort, with the failsafe's publisher matched too. Return the two process ids."""
    bench.connect().until(lambda: bench.probe.count_publishers("joint_efforts") == 2)
    bench.command(position=[0.8, 0.8])
    bench.until(lambda: bench.tick() == pytest.approx(expected))
    return bench.pid, children(bench.pid)[0]


def kill(bench, number):
    os.kill(bench.pid, number)
    bench.end()
    bench.process.returncode = 0


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGQUIT, signal.SIGTERM])
def test_after_the_nodes_death_every_effort_topic_gets_a_zero_and_no_process_is_left(start_node, number):
    topics = {"effort_array_topic": "array", "effort_joint_topic": "force/{joint}"}
    bench = start_node(vary(IDEAL, **PATIENT, **topics), "-r", "array:=/hardware/array")
    array, single = bench.listen(Float64MultiArray, "/hardware/array"), bench.listen(Float64, "force/b")
    _, failsafe = pushing(bench)
    bench.until(lambda: array and single and array[-1].data[1] == single[-1].data == 8, bench.tick)
    kill(bench, number)
    named = bench.heard["joint_efforts"]
    bench.until(lambda: [*named[-1].effort, *array[-1].data, single[-1].data] == [0] * 5, patience=10)
    bench.until(lambda: not running(failsafe), patience=10)
    assert ("actuator_sim died" in bench.log) == (number != signal.SIGTERM) and "Traceback" not in bench.log


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_correction_fades_when_the_node_ends(start_node, number):
    bench = start_node(CLAMPED)
    _, failsafe = pushing(bench, expected=(-6, -6))
    heard = bench.heard["joint_efforts"]
    seen = len(heard)
    kill(bench, number)
    bench.until(lambda: not any(heard[-1].effort) and not running(failsafe), patience=10)
    times = np.array([m.header.stamp.sec + 1e-9 * m.header.stamp.nanosec for m in heard[seen:]])
    efforts = np.array([m.effort[0] for m in heard[seen:]])
    assert np.count_nonzero(efforts) > 5
    np.testing.assert_allclose(efforts, np.minimum(0, efforts[0] + 12 * (times - times[0])), atol=0.01)


def test_a_frozen_node_gets_a_zero_sent_for_it_and_then_ramps_back(start_node):
    bench = start_node(vary(IDEAL, command_timeout=0, state_timeout=2.0, engage_time=0.05))
    node, _ = pushing(bench)
    heard = bench.heard["joint_efforts"]

    def flow():
        bench.time += 0.001
        bench.publish("joint_states", joint_state("ab", [0, 0], [0, 0], time=bench.time))

    os.kill(node, signal.SIGSTOP)
    try:
        bench.until(lambda: not any(heard[-1].effort), flow, patience=10)
        seen = len(heard)
    finally:
        os.kill(node, signal.SIGCONT)
    bench.until(lambda: heard[-1].effort[0] == 8, bench.tick)
    back = [message.effort[0] for message in heard[seen - 1 :]]
    assert np.diff(back).max() < 1 and "actuator_sim froze" in bench.log


def test_under_simulated_time_only_a_clock_that_runs_on_makes_a_freeze(start_node):
    bench = start_node(vary(IDEAL, command_timeout=0, use_sim_time=True))
    robot = Robot(bench, "ab")
    bench.publish("joint_commands", joint_state("ab", [0.8, 0.8]))
    bench.until(lambda: robot.step([0, 0], [0, 0]) == [8, 8])
    os.kill(bench.pid, signal.SIGSTOP)
    try:
        bench.spin(1.0, lambda: set_clock(bench, bench.time))
        assert list(robot.answers[-1].effort) == [8, 8]
        bench.until(lambda: not any(robot.answers[-1].effort), lambda: set_clock(bench, bench.time + 0.01), 10)
    finally:
        os.kill(bench.pid, signal.SIGCONT)


def test_a_failsafe_that_is_killed_is_replaced(start_node):
    bench = start_node(vary(IDEAL, **PATIENT))
    node, failsafe = pushing(bench)
    known = {bytes(one.endpoint_gid) for one in bench.probe.get_publishers_info_by_topic("/joint_efforts")}
    os.kill(failsafe, signal.SIGTERM)
    bench.until(lambda: "failsafe process had died" in bench.log)
    found = bench.probe.get_publishers_info_by_topic
    bench.until(lambda: {bytes(one.endpoint_gid) for one in found("/joint_efforts")} - known)
    time.sleep(0.5)
    (failsafe,) = children(node)
    kill(bench, signal.SIGKILL)
    bench.until(lambda: not any(bench.heard["joint_efforts"][-1].effort) and not running(failsafe), patience=10)


def test_a_node_that_publishes_no_effort_has_no_failsafe(start_node):
    bench = start_node({"batteries": {"main": {"nominal_voltage": 24, "resistance": 0.1}}})
    bench.until(lambda: "ready" in bench.log)
    assert not children(bench.pid)


def test_simulated_time_with_no_clock_leaves_no_effort_standing(start_node):
    bench = start_node(vary(IDEAL, command_timeout=0, state_timeout=1.0, engage_time=0, use_sim_time=True))
    pushing(bench)
    bench.diagnosed("wall time stands in", bench.tick)
    bench.until(lambda: not any(bench.heard["joint_efforts"][-1].effort), patience=10)
    set_clock(bench, 5000)
    bench.until(lambda: bench.tick() == [8, 8], patience=10)
