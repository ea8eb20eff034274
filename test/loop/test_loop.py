"""Watchdogs, recovery, reset, overload and the script."""

import cdr
import numpy as np
import pytest
from loop_rig import PATIENT, Rig
from setups import IDEAL, ON_CELLS, POWERED, vary

from actuator_sim.loop.routes import BadMessage, JointArrays

WEAK = vary(POWERED, {"main.cutoff_voltage": 20, "main.cutoff_delay": 0.01, "main.off_time": 0.1}, **PATIENT)


def test_stale_state_gives_zeros_at_the_rate_and_then_a_ramp():
    rig = Rig(vary(IDEAL, command_timeout=0, rate=100, engage_time=0.5))
    rig.command(position=[1, 1])
    rig.state()
    rig.wait(0.25)
    assert rig.efforts == [[10, 10]]
    rig.wait(1)
    assert rig.efforts[1:] == [[0, 0]] * 100
    assert [rig.state(after=0.1)[0] for _ in range(3)] == pytest.approx([0, 2, 4])
    assert rig.problems("actuators") == (1, "ramping back: a, b")
    signature = rig.health.signature()
    assert [rig.state(after=0.1)[0] for _ in range(4)] == pytest.approx([6, 8, 10, 10])
    assert rig.health.signature() != signature and rig.problems("actuators") == (0, "OK")


def test_the_first_command_acts_in_full_after_any_wait():
    rig = Rig(vary(IDEAL, on_command_timeout="zero"))
    rig.state()
    rig.wait(1)
    rig.state()
    rig.command(position=[1, 1])
    assert rig.state() == [10, 10]


def test_a_command_before_the_first_state_waits_for_it():
    rig = Rig(IDEAL)
    rig.command(position=[1, 1], effort=[3, 3])
    rig.wait(2)
    assert not rig.efforts
    assert rig.state() == [10, 10]


@pytest.mark.parametrize("cause", ["stale", "damp", "zero"])
def test_a_latch_holds_until_a_reset_and_effort_then_ramps_back(cause):
    silent = {"command_timeout": 0} if cause == "stale" else {"state_timeout": 0, "on_command_timeout": cause}
    rig = Rig(vary(IDEAL, on_recovery="latch", **silent))
    rig.command(position=[1, 1])
    rig.state()
    rig.state(after=1)
    for _ in range(20):
        rig.command(position=[1, 1])
        assert rig.state(after=0.1) == [0, 0]
    assert rig.problems("actuators") == (2, "latched off until ~/reset: a, b")
    rig.loop.reset()
    for tenth in range(11):
        rig.command(position=[1, 1])
        assert rig.state(after=0.1) == pytest.approx([tenth] * 2)


def test_a_cut_off_is_announced_once_and_effort_ramps_back():
    rig = Rig(WEAK)
    rig.command(position=[100, 100])
    for _ in range(20):
        rig.state()
    assert rig.switches == [False] and rig.efforts[-1] == [0, 0]
    assert rig.problems("battery main") == (2, "cut off: under-voltage")
    rig.command(position=[0.1, 0.1])
    for _ in range(60):
        rig.state(after=0.01)
    assert rig.switches == [False, True] and rig.efforts[-1] == pytest.approx([0.5, 0.5], abs=0.02)


def test_a_paused_clock_trips_nothing():
    rig = Rig(IDEAL)
    rig.command(effort=[3, 3])
    for _ in range(1000):
        rig.loop.poll(rig.now)
        assert rig.state(after=0) == [3, 3]


def test_a_reset_refills_the_pack_forgets_commands_and_restarts_the_script():
    event = {"time": 0.1, "parameter": "actuators.g.drive.kp", "value": 1.0}
    rig = Rig(vary(ON_CELLS, script={"soft": event}, **PATIENT))
    rig.wait(1)  # the script begins with the first tick
    for _ in range(2):
        assert rig.state() == [0, 0] and rig.steps[-1] == 0
        rig.command(position=[0.1, 0.1])
        assert [rig.state(after=0.05)[0] for _ in range(2)] == pytest.approx([1, 0.1])
        assert rig.used() > 0
        rig.loop.reset()
        assert rig.used() == 0


def test_a_scripted_change_that_clashes_with_a_live_one_is_reported_and_ticks_go_on():
    event = {"time": 0.01, "parameter": "batteries.main.cutoff_voltage", "value": 30.0}
    rig = Rig(vary(POWERED, script={"late": event}, **PATIENT))
    rig.pipe.set("batteries.main.overvoltage", 28)
    rig.command(position=[0.1, 0.1])
    rig.state()
    assert rig.state(after=0.1) == pytest.approx([1, 1])
    level, message = rig.problems("loop")
    assert level == 2 and "refused: batteries.main.overvoltage" in message


def test_states_that_are_passed_over_still_count_their_time():
    rig = Rig(IDEAL)
    rig.state(stamp=1)
    for number in range(1, 10):
        rig.readers["joint_states"].pass_over(
            cdr.joint_state("ab", [0, 0], [0, 0], stamp=10**9 + number * 10**6), rig.now
        )
    rig.state(stamp=1.01)
    assert rig.steps == [0, 0.01]
    assert rig.problems("loop") == (1, "overloaded: skipped 9 states for newer ones")


def test_bad_loads_and_charger_messages_are_counted_and_change_nothing():
    rig = Rig(ON_CELLS)
    for current in (2.0, float("nan"), 1e300):
        rig.load(current)
    rig.send("load_current", b"")
    rig.send("charger_connected", cdr.scalar("B", 7))
    rig.wait(0.05)
    assert rig.reports[-1][0].current == pytest.approx(-2) and rig.loop.dropped.total() == 4
    assert not rig.pipe.inputs.charger_connected.any()


@pytest.mark.parametrize(("pause", "polled"), [(0.3, True), (0.6, True), (2.0, True), (2.0, False)])
def test_a_correction_never_jumps_over_a_pause_in_the_states(pause, polled):
    clamped = vary(IDEAL, {"g.clamping.max_effort.max_effort": 2}, effort_output="correction", rate=100)
    rig = Rig(clamped)
    rig.command(position=[2, 0], effort=[14, 0])
    assert rig.state()[0] == -32
    if polled:
        rig.wait(pause)
    else:
        rig.now += round(pause * 1e9)
    for _ in range(120):
        rig.state(after=0.01 * (len(rig.efforts) > 1))
    efforts = np.array(rig.efforts)[:, 0]
    assert np.abs(np.diff(efforts)).max() < 0.33 and efforts[-1] == -32
    assert efforts.max() == pytest.approx(-32 * max(0, 1.25 - pause) if polled else -32, abs=0.7)


def test_plain_arrays_drive_a_loop_with_no_message_at_all():
    rig, position = Rig(vary(IDEAL, {"g.drive.kd": 1})), np.zeros(3)
    state = JointArrays(["b", "other", "a"], {"position": position, "velocity": np.array([1.0, 9.0, 0.0])})
    command = JointArrays(["b", "a"], {"position": np.array([1.0, 2.0]), "kp": np.array([3.0, 5.0])})
    rig.loop.on_command(command, rig.now)
    for step in range(3):
        position[:], state.stamp = 0.5 * step, 10**9 + step * 10**7
        rig.loop.on_state(state, rig.now + step * 10**7)
    assert rig.efforts == [[5 * (2 - q), 3 * (1 - q) - 1] for q in (0, 0.5, 1)] and rig.steps == [0, 0.01, 0.01]
    position[2], state.stamp = np.nan, state.stamp + 10**7  # the last good one stands in
    rig.loop.on_state(state, rig.now + 3 * 10**7)
    assert rig.efforts[-1] == [5, -1]
    with pytest.raises(BadMessage, match="only some of 'joints'"):
        rig.loop.on_command(JointArrays(["a"], {"kp": np.ones(1)}), rig.now + 3 * 10**7)
