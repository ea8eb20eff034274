"""A robot's clock that is set, or stands still, while its states come on time."""

import numpy as np
import pytest
from loop_rig import PATIENT, Rig
from setups import IDEAL, ON_CELLS, vary

INTEGRATOR = vary(IDEAL, {"g.drive.type": "pid", "g.drive.kp": 0, "g.drive.ki": 1}, command_timeout=0)


@pytest.mark.parametrize("leap", [0.15, 0.5, 6 * 3600, 1.7e9, -0.5, -400])
@pytest.mark.parametrize("publishers", [["ab"], ["a", "b"]])
def test_a_clock_that_is_set_changes_nothing(leap, publishers):
    steady, stepped = (Rig(vary(ON_CELLS, command_timeout=0)) for _ in range(2))
    for rig, shift in ((steady, 0), (stepped, leap)):
        rig.load(1.0)
        rig.command(effort=[3, 3])
        for tick in range(40):
            rig.wait(0.01)
            for names in publishers:
                rig.state(names, after=0, stamp=500 + 0.01 * tick + shift * (tick >= 20))
    assert stepped.efforts == steady.efforts and stepped.used() == pytest.approx(steady.used(), rel=1e-5)
    assert stepped.stamps[-1] == pytest.approx((500.39 + leap) * 1e9)
    assert stepped.problems("loop") == (0, "OK") and "clock was set" in stepped.problems("inputs")[1]


def test_a_clock_that_is_set_back_keeps_an_integrator_and_gives_no_false_velocity():
    rig = Rig(vary(INTEGRATOR, {"g.drive.kd": 1}))
    rig.command(position=[1, 0])
    script = [(9.0, 0.0), (9.1, 0.1), (9.2, 0.2), (2.0, 0.3), (2.1, 0.4)]
    seen = [rig.state(position=[0, angle], velocity=[], after=0.1, stamp=time) for time, angle in script]
    assert [a for a, _ in seen] == pytest.approx([0, 0.1, 0.2, 0.3, 0.4])
    assert rig.pipe.inputs.velocity[0, 1] == pytest.approx(1) and min(b for _, b in seen) > -1.2


def test_a_clock_that_is_set_during_a_silence_costs_only_the_silence():
    rig = Rig(ON_CELLS)
    rig.load(1.0)
    rig.state(stamp=5, after=0)
    rig.state(stamp=9000, after=2)
    assert rig.used() == pytest.approx(2, rel=1e-4)


@pytest.mark.parametrize("options", [{"simulated": True}, PATIENT], ids=["simulated time", "lockstep"])
def test_in_a_simulation_a_leap_is_time_that_passed(options):
    rig = Rig(vary(ON_CELLS, **options)) if options is PATIENT else Rig(ON_CELLS, **options)
    rig.load(1.0)
    for stamp in (5, 5.001, 65.001):
        rig.state(stamp=stamp, after=0)
    assert rig.used() == pytest.approx(60.001, abs=0.011)


def test_a_simulation_that_takes_long_steps_quickly_is_believed():
    rig = Rig(IDEAL)
    for tick in range(5):
        rig.state(stamp=1 + 0.2 * tick)
    assert rig.steps[2:] == [0.2] * 3


@pytest.mark.parametrize("resumes_at", [0.0, 4.0])
def test_the_nodes_clock_takes_over_from_stamps_that_stand_still(resumes_at):
    rig = Rig(vary(ON_CELLS, command_timeout=0))
    rig.load(1.0)
    rig.state(stamp=7, after=0)
    for _ in range(400):
        rig.state(stamp=7, after=0.01)
    assert rig.used() == pytest.approx(4, rel=1e-4) and max(rig.steps) <= 0.02
    assert "stamps stand still" in rig.problems("inputs")[1]
    for tick in range(1, 101):
        rig.state(stamp=7 + resumes_at + 0.01 * tick, after=0.01)
    assert rig.used() == pytest.approx(5, rel=1e-4) and not rig.loop.gaps


def test_a_ramp_goes_on_under_stamps_that_stand_still():
    rig = Rig(vary(IDEAL, command_timeout=0))
    rig.command(position=[1, 1])
    rig.state(stamp=7)
    rig.state(stamp=8, after=1)
    ramp = np.array([rig.state(stamp=8, after=0.01)[0] for _ in range(101)])
    assert ramp[-1] == 10 and np.diff(ramp).max() < 0.21


def test_stamps_in_whole_seconds_count_all_the_time():
    rig = Rig(ON_CELLS)
    rig.load(1.0)
    for tick in range(351):
        rig.state(stamp=10 + tick // 100, after=0.01 * bool(tick))
    assert rig.used() == pytest.approx(3.5, rel=1e-4) and not rig.loop.gaps


def test_in_lockstep_a_state_that_is_sent_again_takes_no_time():
    rig = Rig(vary(IDEAL, **PATIENT))
    for _ in range(20):
        rig.state(stamp=3, after=0.05)
    assert set(rig.steps) == {0}


@pytest.mark.parametrize("leap", [-0.09, -0.01, -0.0009, 0.002, 0.05, 3.0])
def test_a_small_step_of_the_clock_gives_no_false_velocity(leap):
    rig = Rig(vary(IDEAL, {"g.drive.kp": 0, "g.drive.kd": 1}, command_timeout=0))
    rig.command(velocity=[0, 0])
    for tick in range(150):
        rig.state(position=[0.003 * tick, 0], velocity=[], stamp=50 + 0.001 * tick + leap * (tick >= 20))
    np.testing.assert_allclose(np.array(rig.efforts)[1:, 0], -3, rtol=1e-3)


@pytest.mark.parametrize("frozen", [False, True])
def test_old_states_in_a_burst_neither_race_through_the_ramp_nor_count_twice(frozen):
    rig = Rig(vary(ON_CELLS, {"g.drive.kp": 0.01}, command_timeout=0))
    rig.load(1.0)
    rig.command(position=[1, 1])
    for tick in range(10):
        rig.state(stamp=5 + 0.01 * tick, after=0.01 * bool(tick))
    if frozen:
        rig.now += 2 * 10**9
        rig.loop.interrupt(rig.now)
    else:
        rig.wait(2)
    kept = [tick for tick in range(10, 212) if not (frozen and 20 < tick < 29)]  # a queue overflows in a freeze
    burst = [rig.state(stamp=5 + 0.01 * tick, after=1e-4)[0] for tick in kept]
    assert max(burst) < 0.03 * 0.01 and rig.used() == pytest.approx(2.11, rel=2e-3)
    assert [rig.state(stamp=5 + 0.01 * tick, after=0.01)[0] for tick in range(212, 312)][-1] == pytest.approx(0.01)


@pytest.mark.parametrize("step", [0.001, 0.02])
def test_a_hole_in_the_states_does_not_hurry_a_ramp(step):
    rig = Rig(vary(IDEAL, command_timeout=0, engage_time=0.5))
    rig.command(position=[1, 1])
    for _ in range(3):
        rig.state(after=step)
    ramp = [rig.state(after=after)[0] for after in (1, step, step, 0.24, step)]
    assert np.diff(ramp) == pytest.approx(10 / 0.5 * np.array([step, step, max(2 * step, 0.025), step]), rel=1e-4)
