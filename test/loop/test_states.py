"""States with missing or bad numbers."""

from math import inf, nan, pi

import numpy as np
import pytest
from loop_rig import PATIENT, Rig
from setups import IDEAL, POWERED, vary

DAMPER = vary(IDEAL, {"g.drive.kp": 0, "g.drive.kd": 1}, command_timeout=0)


@pytest.mark.parametrize("velocity", [[], [nan, nan], [inf, 1e30]])
@pytest.mark.parametrize("stamp", [None, 0])
def test_a_missing_velocity_is_estimated_until_one_comes(velocity, stamp):
    rig = Rig(DAMPER)
    rig.command(velocity=[0, 0])
    assert rig.state(position=[1, 1], velocity=velocity, stamp=stamp) == [0, 0]
    assert rig.state(position=[1.02, 0.99], velocity=velocity, after=0.01, stamp=stamp) == pytest.approx([-2, 1])
    assert rig.problems("inputs") == (0, "velocity estimated from positions: a, b")
    assert rig.state(velocity=[3, 4], stamp=stamp) == [-3, -4]
    assert rig.problems("inputs") == (0, "OK")


def test_an_estimate_holds_over_a_repeated_stamp_and_starts_again_after_a_jump():
    rig = Rig(DAMPER, simulated=True)
    rig.command(velocity=[0, 0])
    script = [(10.0, 0.0), (10.1, 0.1), (10.1, 0.1), (10.2, 0.3), (1.0, 50.0), (1.1, 50.1)]
    seen = [rig.state(position=[angle, 0], velocity=[], stamp=time)[0] for time, angle in script]
    assert seen == pytest.approx([0, -1, -1, -2, 0, -1])


def test_an_estimate_follows_a_continuous_joint_across_its_wrap():
    rig = Rig(vary(DAMPER, continuous_joints=["a"]))
    rig.command(velocity=[0, 0])
    rig.state(position=[pi - 0.01, 0], velocity=[])
    assert rig.state(position=[0.01 - pi, 0], velocity=[], after=0.01) == pytest.approx([-2, 0])


def test_unstamped_states_in_a_burst_give_no_spike():
    rig = Rig(DAMPER)
    rig.command(velocity=[0, 0])
    waits = [0.001, 0.001, 0.004, 1e-5, 1e-5, 1e-5, 0.001]
    seen = [rig.state(position=[0.001 * n, 0], velocity=[], after=wait, stamp=0)[0] for n, wait in enumerate(waits)]
    assert min(seen) == pytest.approx(-2) and seen[-1] == pytest.approx(-1)


@pytest.mark.parametrize("bad", [nan, -inf, 1e300])
def test_a_bad_position_is_held_for_the_state_timeout_and_then_gives_no_effort(bad):
    rig = Rig(vary(IDEAL, command_timeout=0))
    rig.command(position=[1, 1])
    rig.state(position=[0.5, 0.5])
    assert [rig.state(position=[bad, 0], after=0.1) for _ in range(3)] == [[5, 10], [5, 10], [0, 10]]
    assert rig.loop.dropped == {"joint_states: a position is not finite": 3}
    assert "no valid position, so no effort: a" in rig.problems("inputs")[1]
    assert rig.state(after=0.1) == pytest.approx([1, 10])


def test_a_wheel_that_reports_only_velocity_can_be_driven_by_velocity():
    rig = Rig(DAMPER)
    rig.command(velocity=[5, 5])
    assert rig.state(position=[], velocity=[1, 2]) == [4, 3]
    assert rig.problems("inputs") == (0, "OK")


def test_bad_numbers_of_other_joints_do_not_matter():
    rig = Rig(DAMPER)
    rig.command(velocity=[0, 0])
    assert rig.state(["b", "other", "a"], [0, nan, 0], [1, nan, 2]) == [-2, -1]
    assert rig.problems("inputs") == (0, "OK")


def test_effort_is_finite_whatever_the_numbers():
    rig = Rig(vary(IDEAL, {"g.drive.kd": 1}, engage_time=0, **PATIENT))
    random = np.random.default_rng(0)
    odd = [nan, inf, -inf, 0, 1, -1e6, 1e9, 3e38, -1e300, 5e-324]
    for _ in range(1000):
        rig.command("ab", *random.choice(odd, (3, 2)))
        rig.state("ab", *random.choice(odd, (3, 2)), stamp=random.choice([0, 1, 1.001, 1e5, 2e9, -5]))
        assert rig.problems("inputs")[1]
    assert np.isfinite(rig.efforts).all() and np.any(rig.efforts) and min(rig.steps) == 0


def test_states_without_names_are_taken_in_the_order_of_joints():
    rig = Rig(IDEAL)
    rig.command(position=[0, 0])
    assert rig.state([], [0.1, 0.2], [0, 0]) == pytest.approx([-1, -2])
    assert rig.problems("inputs") == (0, "states name no joints, so they are taken in the order of 'joints'")
    assert rig.state([], [0.1], [0]) is None and "not 2 values" in rig.problems("inputs")[1]


@pytest.mark.parametrize(("scale", "source"), [(0.0, "model"), (0.1, "measured"), (1.0, "measured")])
def test_velocities_that_contradict_the_positions_are_named_and_in_shadow_replaced(scale, source):
    rig = Rig(vary(POWERED, effort_source=source, command_timeout=0))
    if source == "model":
        rig.command(effort=[1, 1])
    for tick in range(60):
        rig.state(position=[0.4 * tick] * 2, velocity=[8 * scale, 8], effort=[1, 1], after=0.05)
        rig.health.signature()
        if tick % 20 == 19:
            rig.health.close_period(rig.now)
    assert ("not in rad/s): a" in rig.problems("inputs")[1]) == (scale != 1)
    assert rig.pipe.inputs.velocity[0] == pytest.approx([0 if source == "model" else 8, 8])
