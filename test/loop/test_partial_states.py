"""States from several publishers."""

import pytest
from loop_rig import Rig
from setups import IDEAL, ON_CELLS, vary

THREE = vary(IDEAL, joints=["a", "b", "c"], command_timeout=0)


def answered(rig, names, stamp=None):
    """Send one state a joint, back to back, and return the joints whose state brought a tick."""
    rig.wait(0.001)
    return "".join(name for name in names if rig.state([name], after=0, stamp=stamp))


def test_one_tick_when_every_joint_has_a_new_state():
    rig = Rig(THREE)
    assert [answered(rig, "axbc") for _ in range(3)] == ["c"] * 3
    assert rig.steps == [0, 0.001, 0.001]


def test_a_second_state_does_not_wait_for_the_others_who_go_stale_alone():
    rig = Rig(THREE)
    rig.command("abc", position=[1, 1, 1])
    answered(rig, "abc")
    assert sum(len(answered(rig, "ac")) for _ in range(300)) >= 299
    assert rig.efforts[240] == [10, 10, 10] and rig.efforts[-1] == [10, 0, 10]
    assert rig.problems("inputs") == (2, "stale state, so no effort: b")


def test_a_joint_that_never_comes_does_not_hold_up_the_others():
    rig = Rig(THREE)
    rig.command("abc", position=[1, 1, 1])
    assert [answered(rig, ["a", "b", "c_joint"]) for _ in range(3)] == ["", "a", "a"]
    assert rig.efforts[-1] == [10, 10, 0]
    assert rig.problems("inputs") == (1, "waiting for c on joint_states (nearest names seen: c_joint)")


@pytest.mark.parametrize("upset", ["bc", "ac", "ab", "c", "silence"])
def test_ticks_return_to_the_end_of_a_round_after_a_loss(upset):
    rig = Rig(THREE)
    answered(rig, "abc")
    rig.wait(1) if upset == "silence" else answered(rig, upset)
    assert [answered(rig, "abc") for _ in range(3)][1:] == ["c", "c"]


@pytest.mark.parametrize("skew", [0.0, 0.02, -0.02, 5000.0, -50.0, 1.7e9])
def test_publishers_with_different_clocks_and_rates_count_time_once(skew):
    rig = Rig(ON_CELLS)
    rig.load(1.0)
    rig.state("a", after=0)
    for number in range(300):
        if number < 200:
            rig.state("a", after=0.01)
        if number > 20 and (number % 5 == 0 or number >= 200):
            rig.wait(0.01 * (number >= 200))
            rig.state("b", after=0, stamp=rig.now * 1e-9 + skew)
    assert rig.used() == pytest.approx(3, abs=0.031) and not rig.loop.gaps


def test_all_publishers_may_jump_back_together():
    rig = Rig(THREE)
    for stamp in (10, 10.001, 0.001, 0.002, 0.003):
        answered(rig, "abc", stamp)
    assert rig.steps[-2:] == [0.001, 0.001] and max(rig.steps) == 0.001 and rig.stamps[-1] == 3e6
