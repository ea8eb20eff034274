"""What each tick's step is, and that charge comes out the same however time is cut up."""

import cdr
import numpy as np
import pytest
from loop_rig import PATIENT, Rig
from setups import BATTERY_ONLY, IDEAL, ON_CELLS, vary

INTEGRATOR = vary(IDEAL, {"g.drive.type": "pid", "g.drive.kp": 0, "g.drive.ki": 1})


def steps_for(stamps, simulated=False, **settings):
    rig = Rig(vary(IDEAL, **settings), simulated=simulated)
    for stamp in stamps:
        rig.state(stamp=stamp, after=0.002)
    return rig.steps


def test_the_step_is_between_stamps_and_none_for_a_first_repeated_or_overtaken_one():
    assert steps_for([5, 5.01, 5.01, 5.04, 5.03, 5.05]) == [0, 0.01, 0, 0.03, 0, 0.01]


def test_the_nodes_clock_stands_in_for_zero_stamps():
    assert steps_for([0, 0, 0]) == [0, 0.002, 0.002]
    assert steps_for([5, 0.01, 0, 0.02], simulated=True) == [0, 0, 0.002, 0.008]


def test_a_simulation_counts_from_its_zero_but_a_late_clock_does_not():
    assert steps_for([0, 0.01, 0.02]) == [0, 0.01, 0.01]
    rig = Rig(ON_CELLS)
    rig.load(1.0)
    for stamp in (0, 5000, 5000.01):
        rig.state(stamp=stamp, after=0)
    assert rig.used() == pytest.approx(0.01, rel=1e-4)


def test_a_change_to_another_epoch_is_no_step():
    assert steps_for([5, 1.7e9, 1.7e9 + 0.5], state_timeout=0) == pytest.approx([0, 0, 0.5])


def test_each_answer_carries_its_states_stamp():
    rig = Rig(IDEAL)
    for stamp in (5, 0, 3.5, -2):
        rig.state(stamp=stamp)
    assert rig.stamps == [5e9, 0, 3.5e9, -2e9]


@pytest.mark.parametrize("clock_too", [False, True])
def test_a_jump_back_restarts_integrators_and_leaves_timeouts_working(clock_too):
    rig = Rig(INTEGRATOR, start=10, simulated=True)
    rig.command(position=[1, 1], effort=[0, 3])
    assert [rig.state(after=0.1)[0] for _ in range(3)] == pytest.approx([0, 0.1, 0.2])
    if clock_too:
        rig.leap(0.001)
    seen = [rig.state(after=0.09, stamp=0.09 * n) for n in range(7)]
    assert [a for a, _ in seen] == pytest.approx(0.09 * np.arange(7), abs=1e-6)
    assert seen[0][1] == 3 and seen[-1][1] == seen[-1][0]
    assert "time jumped back" in rig.problems("loop")[1]
    rig.wait(0.3)
    assert rig.efforts[-1] == [0, 0] and min(rig.steps) == 0


@pytest.mark.parametrize(("step", "loss"), [(0.001, 0), (0.001, 0.5), (0.02, 0), (0.01, 0.3), (0.2, 0)])
def test_charge_is_the_same_at_any_rate_and_with_lost_states(step, loss):
    rig, random = Rig(vary(ON_CELLS, {"main.ocv_voltage": [4.0, 4.0]}, command_timeout=0)), np.random.default_rng(1)
    rig.command(effort=[2, 2])
    rig.state(after=0)
    for lost in [*(random.random(round(1 / step) - 1) < loss), False]:
        rig.wait(step) if lost else rig.state(after=step)
    # Two windings of 1 Ω at 4 A take 32 W from 24 V behind 0.06 Ω.
    assert rig.used() == pytest.approx((24 - np.sqrt(24**2 - 4 * 0.06 * 32)) / 0.12, rel=1e-5)


@pytest.mark.parametrize("stamp", [None, 0])
@pytest.mark.parametrize("tick", ["state", "timer"])
def test_no_time_is_counted_twice_or_lost_around_silences(stamp, tick):
    rig = Rig(vary(ON_CELLS, tick=tick, rate=100))
    rig.load(1.0)
    rig.wait(1.005)  # before the first state
    for silence in (0, 0.1, 0.7, 0.01, 0.26, 2.0, 0.01):
        rig.state(after=silence, stamp=stamp)
    # The first tick drops what is left of a waiting step, and a timer has yet to count the last period.
    assert rig.used() == pytest.approx(4.08, abs=0.0101 if tick == "timer" else 1e-4)


def test_over_a_gap_in_the_stamps_only_other_loads_draw_and_effort_ramps_back():
    rig = Rig(vary(ON_CELLS, command_timeout=0), simulated=True)
    rig.load(1.0)
    rig.command(effort=[5, 5])
    assert rig.state(stamp=1, after=0) == pytest.approx([5, 5])
    assert rig.state(stamp=11) == [0, 0]
    assert rig.used() == pytest.approx(10, rel=1e-5)
    assert rig.state(stamp=11.1) == pytest.approx([0.5, 0.5])
    assert rig.problems("loop") == (1, "1 step longer than state_timeout, with drivers off")


def test_a_timer_that_was_held_up_does_not_charge_the_motors_for_it():
    rig = Rig(vary(ON_CELLS, tick="timer", command_timeout=0))
    rig.command(effort=[5, 5])
    rig.state()
    rig.wait(1e-6)
    assert rig.steps == [0] and rig.efforts[0] == pytest.approx([5, 5])
    rig.now += 10 * 10**9
    rig.send("joint_states", cdr.joint_state("ab", [0, 0], [0, 0], stamp=rig.now))  # read before the timer
    rig.loop.poll(rig.now)
    assert rig.used() == 0 and rig.efforts[-1] == [0, 0]


def test_a_timer_ticks_at_its_rate_on_the_latest_state():
    rig = Rig(vary(IDEAL, tick="timer", rate=100, **PATIENT))
    rig.command(position=[1, 1])
    rig.wait(0.5)
    assert not rig.efforts
    rig.state(stamp=7)
    rig.state(position=[0.5, 0.5], after=0.015, stamp=8)
    rig.wait(0.02)
    assert [a for a, _ in rig.efforts] == [10, 10, 5, 5] and rig.steps == [0, 0.01, 0.01, 0.01]
    assert rig.stamps == [7e9, 7e9, 8e9, 8e9]


def test_a_slow_simulated_clock_counts_all_its_time_and_a_pause_none():
    rig = Rig(vary(BATTERY_ONLY, tick="timer"), start=0)
    assert "waiting for /clock" in rig.problems("inputs")[1]
    rig.load(1.0)
    for tenth in range(361):
        for _ in range(3):
            rig.leap(50 + tenth / 10)
    assert rig.used() == pytest.approx(36, rel=1e-6)


def test_batteries_run_while_only_some_joints_have_ever_had_a_state():
    rig = Rig(vary(ON_CELLS, **PATIENT))
    rig.load(1.0)
    assert rig.state("a") is None
    rig.wait(1)
    assert rig.used() == pytest.approx(1, abs=0.011)
