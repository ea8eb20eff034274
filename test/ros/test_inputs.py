"""Inputs that have broken other products, against a real process.

Most share one node on simulated time, which the test moves, so that a busy machine trips no timeout.
"""

import time
from math import isfinite, nan

import cdr
import pytest
from setups import CELLS, IDEAL, ON_CELLS, vary

pytest.importorskip("rclpy", reason="rclpy is not installed")

from node_harness import Bench, joint_state, stamp
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import BatteryState, JointState
from std_msgs.msg import Float64
from std_srvs.srv import Trigger

SHARED = vary(ON_CELLS, {"g.drive.type": "pid"}, continuous_joints=["a"], use_sim_time=True, engage_time=0)
CHARGE, KD, KI = "batteries.main.state_of_charge", "actuators.g.drive.kd", "actuators.g.drive.ki"


def near(*efforts):
    return pytest.approx(list(efforts), abs=1e-4)


def set_clock(bench, seconds):
    """Return the battery message that shows that the node has this time."""
    heard, clock = bench.heard["battery_state"], Clock(clock=stamp(seconds))
    seen = len(heard)
    bench.publish("/clock", clock)
    return bench.until(
        lambda: [m for m in heard[seen:] if m.header.stamp == clock.clock], lambda: bench.publish("/clock", clock)
    )[0]


def live(bench, ticks, **state):
    """Move the clock and the stamps on by 0.1 s at a time, and return each tick's efforts."""
    efforts = []
    for _ in range(ticks):
        set_clock(bench, bench.time + 0.1)
        efforts.append(bench.tick(dt=0.1, **state))
    return efforts


def battery(bench):
    live(bench, 1)
    return set_clock(bench, bench.time + 0.05)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("inputs"), SHARED)
    try:
        bench.connect().listen(BatteryState, "battery_state")
        yield bench
    finally:
        bench.close()


@pytest.fixture
def bench(shared):
    shared.publish("load_current", Float64(data=0.0))
    assert shared.set_parameter(KD, 0.0).successful and shared.set_parameter(KI, 0.0).successful
    live(shared, 1)
    assert shared.call(Trigger, "actuator_sim/reset").success
    shared.tick()
    yield shared
    assert "Traceback" not in shared.log


def test_states_are_matched_by_name_and_a_missing_velocity_is_estimated(bench):
    bench.command(position=[0, 0])
    assert bench.tick("ba", [0.2, 0.1], [nan, nan], dt=0.1) == near(-1, -2)
    bench.set_parameter(KD, 1.0)
    assert bench.tick("ba", [0.3, 0.1], [nan, nan], dt=0.1) == near(-1, -4)
    bench.diagnosed("velocity estimated from positions: a, b")


def test_a_nan_effort_is_ignored_and_a_nan_position_is_counted(bench):
    bench.set_parameter(KI, 1.0)
    bench.command(position=[0, 0])
    assert bench.tick(position=[0.1, 0.2], effort=[nan, nan], dt=1e-6) == near(-1, -2)
    assert all(map(isfinite, bench.tick(position=[nan, 0.2], dt=1e-6)))
    bench.diagnosed("dropped on joint_states: a position is not finite=1")
    assert bench.tick(position=[0.1, 0.2], dt=0.1) == near(-1.01, -2.02)
    assert 0.99 < battery(bench).percentage <= 1


def test_empty_arrays_are_used_and_malformed_states_are_dropped_by_cause(bench):
    bench.command(position=[0, 0])
    assert bench.tick(position=[0.1, 0.2], velocity=[], dt=0.1) == near(-1, -2)
    answers, raw = len(bench.heard["joint_efforts"]), bench.publisher(JointState, "joint_states")
    bad = {
        "no joint names, and not 2 values, one for each of 'joints'": JointState(),
        "a joint named twice": joint_state("aba", [1, 1, 1], [0, 0, 0]),
        "an array's length differs from the number of names": joint_state("ab", [1], [0, 0]),
        "neither positions nor velocities": joint_state("ab", effort=[1, 1]),
        "truncated": cdr.joint_state("ab", [1, 1], [0, 0])[:-16],
    }
    for message in bad.values():
        raw.publish(message)
    status = bench.diagnosed("dropped on joint_states: truncated=1")
    assert {(f"dropped on joint_states: {cause}", "1") for cause in bad} <= {(v.key, v.value) for v in status.values}
    assert bench.tick(position=[0.3, 0]) == near(-3, 0) and len(bench.heard["joint_efforts"]) == answers + 1


def test_short_command_arrays_are_dropped_with_the_key_that_would_decode_them(bench):
    bench.set_parameter(KD, 1.0)
    bench.command(position=[1], velocity=[5])
    assert bench.tick() == [0, 0]
    bench.diagnosed("command_interfaces")


def test_nan_targets_are_not_commanded(bench):
    bench.set_parameter(KD, 1.0)
    bench.command(position=[1, nan], velocity=[nan, 5])
    assert bench.tick(position=[0, 2]) == near(10, 5)


def test_three_publishers_are_all_tracked_and_one_goes_stale_alone(bench):
    publishers = {name: bench.publisher(JointState, "joint_states") for name in ("a", "b", "other")}
    heard = bench.heard["joint_efforts"]

    def answer(names, position):
        set_clock(bench, bench.time + 0.1)
        bench.time += 0.1
        for name in names:
            publishers[name].publish(joint_state([name], [position], [0], time=bench.time))
        return list(bench.until(lambda: heard[-1].header.stamp == stamp(bench.time) and heard[-1]).effort)

    bench.command(position=[0, 0])
    assert answer(["a", "b", "other"], 0.1) == near(-1, -1)
    publishers["a"].publish(joint_state("a", [0.1], [0], time=bench.time + 0.001))  # the next is its second
    assert [answer(["a", "other"], 0.2) for _ in range(4)][::3] == [near(-2, -1), near(-2, 0)]
    assert bench.diagnosed("stale state").message.startswith("stale state, so no effort: b")


def test_one_position_command_holds_through_five_seconds_of_silence(bench):
    bench.command("a", position=[1])
    assert live(bench, 50, position=[0.9, 0]) == [near(1, 0)] * 50
    assert bench.diagnosed("command timeout, holding the position target: a").level == b"\1"


def test_a_dead_senders_feedforward_ends_at_the_timeout(bench):
    bench.command(effort=[3, 3])
    assert bench.tick() == near(3, 3)
    set_clock(bench, bench.time + 0.01)
    assert live(bench, 7) == [near(3, 3)] * 4 + [[0, 0]] * 3
    assert bench.diagnosed("command timeout").level == b"\1"


def test_a_best_effort_publisher_and_a_reliable_listener_connect(bench):
    loose = bench.publisher(JointState, "joint_states", QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT))
    bench.command(position=[0, 0])
    state = joint_state("ab", [0.5, 0], [0, 0], time=bench.time)
    bench.until(lambda: list(bench.heard["joint_efforts"][-1].effort) == near(-5, 0), lambda: loose.publish(state))


def test_two_states_with_one_stamp_are_both_answered_and_take_no_time(bench):
    bench.set_parameter(KI, 100.0)
    bench.command(position=[0, 0])
    assert [bench.tick(position=[angle, 0], velocity=[], dt=0)[0] for angle in (0.1, 0.2)] == near(-1, -2)


@pytest.mark.parametrize("clock_too", [True, False])
def test_a_jump_back_restarts_integrators_and_timeouts_still_work(bench, clock_too):
    bench.time += 10
    set_clock(bench, clock := bench.time)
    bench.tick()
    bench.call(Trigger, "actuator_sim/reset")
    bench.set_parameter(KI, 10.0)
    bench.command(position=[0.1, 0], effort=[0, 3])
    assert [bench.tick(dt=0.1)[0] for _ in range(3)] == near(1, 1.1, 1.2)
    bench.time, clock = 0.001, 0.001 if clock_too else clock + 0.01
    seen = []
    for number in range(7):
        set_clock(bench, clock + 0.11 * number)
        seen.append(bench.tick(dt=0.1))
    assert [a for a, _ in seen] == near(1, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6)
    assert [b for _, b in seen] == near(3, 3, 3, 3, 3, 0, 0)


def test_the_largest_stamp_and_a_damaged_clock_do_not_stop_the_node(bench):
    state, heard = joint_state("ab", [0, 0], [0, 0]), bench.heard["joint_efforts"]
    state.header.stamp.sec, state.header.stamp.nanosec = 2**31 - 1, 2**32 - 1
    bench.publish("joint_states", state)
    bench.until(lambda: heard[-1].header.stamp.sec == 2**31 - 1)
    bench.publisher(Clock, "/clock").publish(b"\0\1\0\0\1\0\0\0")
    bench.diagnosed("dropped on clock: truncated")


def test_battery_state_follows_the_messages_rules(bench):
    bench.set_parameter(CHARGE, 0.5)
    bench.publish("load_current", Float64(data=2.0))
    state = battery(bench)
    assert (state.current, state.percentage, state.charge, state.capacity) == pytest.approx((-2, 0.5, 5, 10), abs=1e-3)
    assert state.present and state.power_supply_status == BatteryState.POWER_SUPPLY_STATUS_DISCHARGING
    assert state.power_supply_health == BatteryState.POWER_SUPPLY_HEALTH_GOOD
    assert list(state.cell_voltage) == pytest.approx([3.48] * 6, abs=1e-3)


def test_on_an_empty_pack_the_joint_coasts_and_charge_stays_at_zero(bench):
    bench.set_parameter(CHARGE, 1e-6)
    bench.command(position=[1, 1])
    assert live(bench, 4, velocity=[3, -3])[1:] == [[0, 0]] * 3
    assert battery(bench).percentage == 0
    assert bench.diagnosed("cut off: empty").level == b"\2"


def test_a_small_current_at_a_kilohertz_drains_a_large_pack(bench):
    bench.publish("load_current", Float64(data=1.0))
    for _ in range(200):
        bench.tick()
    assert 1 - set_clock(bench, bench.time).percentage == pytest.approx(0.2 / 36000, rel=0.02)


def test_a_continuous_joint_takes_the_short_way(bench):
    bench.command("a", position=[3.142])
    assert bench.tick(position=[-3.1414, 0]) == pytest.approx([0, 0], abs=0.01)


def test_declared_interfaces_decode_short_arrays_and_a_delay_spares_the_state(start_node):
    def group(joint, interface):
        chain = {"drive": {"kp": 10, "kd": 1}, "input_processors": {"delay": {"time": 0.05}}}
        return {"joints": [joint], "command_interfaces": [interface], **chain}

    groups = {"arm": group("a", "position"), "wheel": group("b", "velocity")}
    bench = start_node({**IDEAL, "actuators": groups, "state_timeout": 0, "command_timeout": 0}).connect()
    bench.command(position=[1], velocity=[5])
    assert [bench.tick(dt=0.01) for _ in range(6)] == [[0, 0]] * 5 + [[10, 5]]
    bench.command(position=[2], velocity=[0])
    assert bench.tick(position=[0.5, 0], velocity=[0, 1]) == [5, 4]


def test_a_fast_timer_under_a_slow_clock_counts_every_simulated_second(start_node):
    bench = start_node({"batteries": {"main": CELLS}, "tick": "timer", "rate": 1000, "use_sim_time": True})
    bench.listen(BatteryState, "battery_state")
    bench.publish("load_current", Float64(data=1.0))
    bench.publish("/clock", Clock())
    bench.diagnosed("discharge current [A]=1.000", lambda: bench.publish("/clock", Clock()))
    for tenth in range(1, 360):
        bench.publish("/clock", Clock(clock=stamp(tenth / 10)))
        time.sleep(0.001)
    assert 10 - set_clock(bench, 36).charge == pytest.approx(0.01, abs=2e-6)
