"""The node's contract, against a real process."""

import math
import signal

import numpy as np
import pytest
from setups import CELLS, IDEAL, ON_CELLS, POWERED, vary

pytest.importorskip("rclpy", reason="rclpy is not installed")

from node_harness import joint_state
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import BatteryState, JointState
from std_msgs.msg import Bool, Float64, Float64MultiArray
from std_srvs.srv import Trigger

from actuator_sim import Pipeline

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
PATIENT = {"state_timeout": 0, "command_timeout": 0}


def test_no_effort_until_the_first_command_which_acts_in_full(start_node):
    bench = start_node(vary(POWERED, {"g.drive.kd": 1}, **PATIENT)).connect()
    assert bench.tick(position=[0.3, 0.3], velocity=[2, 2]) == [0, 0]
    bench.command(position=[0.5, -0.2])
    assert bench.tick() == pytest.approx([5, -2])
    assert bench.heard["joint_efforts"][-1].name == ["a", "b"]
    assert "on cpu" in bench.log or "on cuda" in bench.log


def test_array_topics_set_one_target_each_and_efforts_go_to_every_effort_topic(start_node):
    topics = {"effort_array_topic": "controller/commands", "effort_joint_topic": "/model/m/joint/{joint}/cmd_force"}
    bench = start_node(vary(IDEAL, {"g.drive.kd": 2}, **PATIENT, **topics)).connect()
    array = bench.listen(Float64MultiArray, "controller/commands")
    single = bench.listen(Float64, "/model/m/joint/b/cmd_force")
    for topic, values in (("position", [1.0, 2.0]), ("velocity", [0.5, 0.0]), ("effort", [0.0, 3.0])):
        bench.publish(f"actuator_sim/{topic}_commands", Float64MultiArray(data=values))
    assert bench.tick() == [11, 23]
    bench.publish("actuator_sim/kp_commands", Float64MultiArray(data=[1.0, 2.0]))
    bench.publish("actuator_sim/kd_commands", Float64MultiArray(data=[4.0, 0.0]))
    bench.publish("actuator_sim/position_commands", Float64MultiArray(data=[7.0]))
    assert bench.tick() == [3, 7]
    bench.until(lambda: array and single and list(array[-1].data) == [3, 7] and single[-1].data == 7, bench.tick)
    bench.diagnosed("dropped on position_commands: not 2 values")


def test_battery_topics_follow_the_load_and_telemetry_shows_the_shortfall(start_node):
    bench = start_node(vary(POWERED, **PATIENT)).connect()
    states, lowest = bench.listen(BatteryState, "battery_state"), bench.listen(Float64, "battery_voltage")
    demands = bench.listen(JointState, "actuator_sim/demanded_efforts")
    currents = bench.listen(Float64MultiArray, "actuator_sim/motor_currents")
    bench.command(position=[100, 100])
    sagged = 24 / (1 + 0.2 * 2 / 1.0)  # two stalled motors at full duty
    assert bench.tick() == pytest.approx([0.5 * sagged] * 2, rel=1e-5)
    bench.until(lambda: states and states[-1].voltage == pytest.approx(sagged, rel=1e-5), bench.tick)
    assert states[-1].current == pytest.approx(-2 * sagged, rel=1e-5)
    assert math.isnan(states[-1].percentage) and states[-1].present and not states[-1].cell_voltage
    bench.until(lambda: demands and currents and list(demands[-1].effort) == [1000, 1000], bench.tick)
    bench.until(lambda: list(currents[-1].data) == pytest.approx([sagged] * 2, rel=1e-5))
    bench.diagnosed("limited by voltage: a, b", bench.tick)
    bench.command(position=[0, 0])
    bench.until(lambda: lowest and lowest[-1].data == 24, bench.tick)


def test_each_of_several_batteries_has_its_own_topics(start_node):
    spare = {f"batteries.spare.{key}": value for key, value in CELLS.items()}
    bench = start_node(vary(ON_CELLS, {**spare, "g.battery": "main"}))
    main, other = (bench.listen(BatteryState, f"{name}/battery_state") for name in ("main", "spare"))
    bench.until(
        lambda: other and other[-1].current == -3, lambda: bench.publish("spare/load_current", Float64(data=3.0))
    )
    assert bench.until(lambda: main)[-1].current == 0


def test_stale_state_gives_zeros_and_effort_then_ramps_back(start_node):
    bench = start_node(vary(IDEAL, command_timeout=0, state_timeout=1.0, engage_time=0.5)).connect()
    bench.command(position=[1, 1])
    assert bench.tick() == [10, 10]
    heard = bench.heard["joint_efforts"]
    seen = len(heard)
    bench.until(lambda: len(heard) > seen + 50)
    assert all(list(message.effort) == [0, 0] for message in heard[seen:])
    assert bench.diagnosed("stale state, so no effort: a, b").level == b"\2"
    ramp = [bench.tick(dt=0.025)[0] for _ in range(22)]  # a longer step would pass for a hole
    assert ramp == pytest.approx([*np.arange(21) / 2, 10], abs=1e-4)


def test_a_cut_off_is_latched_on_powered_and_a_reset_clears_it(start_node):
    changes = {"main.cutoff_voltage": 20, "main.cutoff_delay": 0.01, "main.cutoff_latch": True}
    bench = start_node(vary(POWERED, changes, **PATIENT)).connect()
    bench.command(position=[100, 100])
    efforts = [bench.tick()[0] for _ in range(15)]
    assert np.count_nonzero(efforts) == 10 and efforts[-1] == 0
    powered = bench.listen(Bool, "powered", LATCHED)
    assert [message.data for message in bench.until(lambda: powered)] == [False]
    bench.diagnosed("cut off: under-voltage")
    assert bench.call(Trigger, "actuator_sim/reset").success
    bench.until(lambda: powered[-1].data)
    assert bench.tick() == [0, 0]
    bench.command(position=[0.1, 0.1])
    assert [bench.tick(dt=0.05)[0] for _ in range(21)] == pytest.approx([*np.arange(1, 21) / 20, 1], abs=1e-5)


def test_a_timer_ticks_on_the_latest_state(start_node):
    bench = start_node(vary(IDEAL, tick="timer", rate=200, **PATIENT)).connect()
    bench.command(position=[1, 1])
    bench.tick(position=[0.5, 0])
    heard = bench.heard["joint_efforts"]
    seen = len(heard)
    bench.until(lambda: len(heard) > seen + 20)
    assert list(heard[-1].effort) == [5, 10]


def test_qos_overrides_apply(start_node):
    override = {"qos_overrides./joint_states.subscription.reliability": "reliable"}
    bench = start_node(vary(IDEAL, override))
    found = bench.until(lambda: bench.probe.get_subscriptions_info_by_topic("/joint_states"))
    assert found[0].qos_profile.reliability == ReliabilityPolicy.RELIABLE


def test_two_robots_in_two_namespaces_do_not_disturb_each_other(start_node):
    first = start_node(vary(IDEAL, **PATIENT), "-r", "__ns:=/r1")
    second = start_node(vary(IDEAL, {"g.drive.kp": 3}, **PATIENT), "-r", "__ns:=/r2", domain=first.domain)
    for bench, space in ((first, "r1"), (second, "r2")):
        bench.connect(
            efforts=f"{space}/joint_efforts", states=f"{space}/joint_states", commands=f"{space}/joint_commands"
        )
    first.command(position=[1, 1])
    assert (first.tick(), second.tick()) == ([10, 10], [0, 0])
    second.command(position=[2, 2])
    assert (first.tick(), second.tick()) == ([10, 10], [6, 6])
    assert first.call(Trigger, "r1/actuator_sim/reset").success
    assert (first.tick(), second.tick()) == ([0, 0], [6, 6])


def test_an_internal_error_ends_with_zero_effort(start_node, tmp_path):
    (tmp_path / "brittle.py").write_text(
        "from actuator_sim.actuators import DrivePD\n"
        "class Brittle(DrivePD):\n"
        "    def compute(self, positions, *others, **options):\n"
        "        if positions.numpy()[0] > 1:\n"
        "            raise RuntimeError('snapped')\n"
        "        super().compute(positions, *others, **options)\n"
    )
    bench = start_node(vary(IDEAL, {"g.drive.type": "brittle:Brittle"}, **PATIENT), python_path=[tmp_path]).connect()
    bench.command(position=[1, 1])
    assert bench.tick() == [10, 10]
    bench.publish("joint_states", joint_state("ab", [2, 2], [0, 0], time=5))
    assert bench.end() == 1 and "snapped" in bench.log
    bench.process.returncode = 0
    bench.until(lambda: list(bench.heard["joint_efforts"][-1].effort) == [0, 0], patience=5)


def test_a_real_arms_recording_gives_one_effort_a_state_equal_to_the_pipelines(start_node, shared_data):
    highlevel = pytest.importorskip("rosbags.highlevel", reason="rosbags is not installed")
    names = ["Red/1", "Red/2", "Red/3"]
    changes = {"joints": names, "g.drive.kd": 0.5, "g.drive.kp": 30, "g.input_processors.delay.time": 0.02}
    parameters = vary(ON_CELLS, changes, rate=100, **PATIENT)
    bench, pipe = start_node(parameters).connect(names), Pipeline.from_parameters(parameters)
    pipe.inputs.status[:] = 32  # no command yet
    pipe.step(0)
    before, expected, got = len(bench.heard["joint_efforts"]), [], []
    last = None
    with highlevel.AnyReader(list((shared_data / "bags" / "hebi_ros1").glob("*.bag"))) as bag:
        for connection, _, raw in bag.messages([c for c in bag.connections if c.topic.startswith("/hebi/joint_")]):
            message = bag.deserialize(raw, connection.msgtype)
            order = [message.name.index(name) for name in names]
            arrays = (message.position, message.velocity, message.effort)
            position, velocity, effort = (array[order] if len(array) else np.full(3, np.nan) for array in arrays)
            if connection.topic.endswith("commands"):
                bench.command(message.name, *arrays)
                pipe.inputs.status[:] = 0
                pipe.inputs.target_position[:], pipe.inputs.target_velocity[:] = position, velocity
                pipe.inputs.feedforward[:] = effort
                continue
            time = message.header.stamp.sec % 10**6 + message.header.stamp.nanosec * 1e-9
            dt, last = 0.01 if last is None else time - last, time
            got.append(bench.tick(message.name, *arrays, dt=dt))
            pipe.inputs.position[:], pipe.inputs.velocity[:] = position, velocity
            pipe.step(dt)
            expected.append(pipe.outputs.effort[0].tolist())
    assert len(got) == len(bench.heard["joint_efforts"]) - before == 2911
    assert np.abs(expected).max() > 1
    np.testing.assert_allclose(got, expected, atol=1e-6)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_last_effort_on_a_signal_is_zero(start_node, number):
    bench = start_node(vary(IDEAL, **PATIENT)).connect()
    bench.command(position=[0.5, 0.5])
    assert bench.tick() == [5, 5]
    assert bench.end(number) == 0 and "Traceback" not in bench.log
    bench.until(lambda: list(bench.heard["joint_efforts"][-1].effort) == [0, 0], patience=5)


def test_states_that_queued_in_a_stall_get_the_commands_of_their_own_time(start_node, tmp_path):
    (tmp_path / "stalling.py").write_text(
        "import time\n"
        "from actuator_sim.actuators import DrivePD\n"
        "class Stalling(DrivePD):\n"
        "    def compute(self, positions, *others, **options):\n"
        "        time.sleep(1 if 0.5 < positions.numpy()[0] < 1 else 0)\n"
        "        super().compute(positions, *others, **options)\n"
    )
    parameters = vary(IDEAL, {"g.drive.type": "stalling:Stalling"}, **PATIENT)
    bench = start_node(parameters, python_path=[tmp_path]).connect()
    heard = bench.heard["joint_efforts"]
    seen = len(heard)
    for step in range(1, 21):
        bench.command(position=[step, step])
        bench.publish("joint_states", joint_state("ab", [step - 0.1] * 2, [0, 0], time=2 + step * 0.001))
        bench.spin(0.02)
    bench.until(lambda: len(heard) >= seen + 20)
    assert [message.effort[0] for message in heard[seen:]] == pytest.approx([1] * 20, abs=1e-3)
