"""Targets, gains and command timeouts."""

from math import inf, nan

import cdr
import pytest
from loop_rig import PATIENT, Rig
from setups import IDEAL, vary

DAMPED = vary(IDEAL, {"g.drive.kd": 2})


def test_a_joint_state_sets_all_three_targets_of_the_joints_it_names():
    rig = Rig(DAMPED)
    assert rig.state(position=[1, 1], velocity=[1, 1]) == [0, 0]
    rig.command("b", [1], [2], [3])
    assert rig.state(position=[1, 0]) == [0, 17]
    rig.command("ab", velocity=[1, 1])
    assert rig.state(position=[5, 5]) == [2, 2]
    rig.command(["other", "a"], effort=[9, 4])
    assert rig.state() == [4, 2]


@pytest.mark.parametrize(
    ("position", "velocity", "effort"), [(nan, nan, nan), (inf, -inf, inf), (2.146e9, 16000, 0), (-1e300, 1e300, 1e300)]
)
def test_a_target_that_is_not_finite_or_a_sentinel_is_not_commanded(position, velocity, effort):
    rig = Rig(DAMPED)
    rig.command("ab", [position, 1], [velocity, 0], [effort, 0])
    assert rig.state(position=[0.5, 0.5], velocity=[1, 1]) == [-2, 3]


def test_an_array_sets_its_own_target_and_lapses_by_itself():
    rig = Rig(vary(DAMPED, state_timeout=0))
    for target, values in (("position", [1, 2]), ("velocity", [1, 0]), ("effort", [0, 3])):
        rig.send(f"{target}_commands", cdr.array(values))
    assert rig.state() == [12, 23]
    rig.wait(0.3)
    rig.send("velocity_commands", cdr.array([1, 0]))
    assert rig.state(after=0.3) == [12, 20]
    assert rig.problems("inputs") == (1, "command timeout of the velocity target or feedforward: a, b")


def test_short_arrays_are_decoded_only_by_declared_interfaces():
    groups = {
        "g": {"joints": ["a"], "command_interfaces": ["position"], "drive": {"kp": 10, "kd": 2}},
        "h": {"joints": ["b"], "command_interfaces": ["velocity"], "drive": {"kp": 10, "kd": 2}},
    }
    rig = Rig({"joints": ["a", "b"], "actuators": groups})
    rig.command("ba", [1], [5])
    assert rig.state() == [10, 10]
    rig.command(["x", "a", "y", "b"], [2, 3], [7])  # either stranger may have the second position
    rig.command("ab", [2], [7], [1])
    assert rig.state() == [10, 10] and rig.loop.dropped.total() == 2
    for number, (names, positions) in enumerate([("axb", [2]), ("xab", [9, 2]), ("abxy", [2, 9]), ("xyab", [9, 2])]):
        rig.command(names, positions, [number])
        assert rig.state() == [20, 2 * number]


def test_a_joint_that_takes_no_commands_is_passed_over_and_not_waited_for():
    groups = {
        "g": {"joints": ["a"], "command_interfaces": [], "drive": {"kp": 10, "kd": 2}},
        "h": {"joints": ["b"], "command_interfaces": ["position"], "drive": {"kp": 10, "kd": 2}},
    }
    rig = Rig({"joints": ["a", "b"], "actuators": groups})
    rig.command("ab", [1])
    assert rig.state(velocity=[1, 0]) == [0, 10] and rig.problems("inputs") == (0, "OK")
    rig.send("position_commands", cdr.array([5, 2]))
    assert rig.state() == [0, 20]


def test_targets_and_gains_in_one_array_are_taken_together_or_not_at_all():
    rig = Rig(DAMPED)
    rig.send("impedance_commands", cdr.array([1, 2, 3, 4, 5, 6, 20, 30, 1, 0]))
    assert rig.state() == [28, 66]
    for values in ([9] * 9 + [-1], [9] * 9, [9] * 8 + [nan, 1]):
        rig.send("impedance_commands", cdr.array(values))
    assert rig.state() == [28, 66] and rig.loop.dropped.total() == 3
    rig.pipe.set("actuators.g.drive.kp", 1)
    rig.send("impedance_commands", cdr.array([1, 2, 3, 4, 5, 6, 20, 30, 1, 0]))
    assert rig.state() == [28, 66]


def test_a_reset_leaves_a_corrected_robots_targets_and_gains():
    rig = Rig(vary(IDEAL, {"g.drive.kp": 60, "g.clamping.max_effort.max_effort": 2}, effort_output="correction"))
    rig.send("kp_commands", cdr.array([10, 10]))
    rig.command(position=[0.5, 0.1])
    assert rig.state() == [-3, 0]
    rig.loop.reset()
    assert [rig.state(after=0.1) for _ in range(3)] == [[-3, 0]] * 3


@pytest.mark.parametrize(("policy", "lapsed", "back"), [("hold", 8, 10), ("damp", -2, 0.1), ("zero", 0, 0.1)])
def test_a_command_lapses_at_its_timeout_and_only_a_limp_one_ramps_back(policy, lapsed, back):
    rig = Rig(vary(DAMPED, on_command_timeout=policy, state_timeout=0))
    rig.command("ab", [1, 1], [2, 2], [3, 3])
    assert rig.state(velocity=[1, 1], after=0.4999) == [15, 15]
    assert rig.state(velocity=[1, 1], after=0.0001) == [lapsed] * 2
    assert rig.problems("inputs")[0] == 1
    rig.command("ab", [1, 1])
    assert rig.state(after=0.01) == pytest.approx([back] * 2)


def test_each_joint_has_its_own_timeout():
    rig = Rig(vary(IDEAL, state_timeout=0))
    rig.command("ab", effort=[1, 2])
    for _ in range(6):
        rig.command("a", effort=[1])
        efforts = rig.state(after=0.1)
    assert efforts == [1, 0]


def test_a_delay_is_in_seconds_of_stamps_and_a_timeout_bypasses_it():
    rig = Rig(vary(IDEAL, {"g.input_processors.delay.time": 0.05}, state_timeout=0))
    for step in (0.001, 0.01, 0.025):
        rig.loop.reset()
        rig.command(effort=[1, 1])
        rig.state(after=step)
        rig.command(effort=[3, 3])
        seen = [rig.state(after=step)[0] for _ in range(round(0.05 / step) + 1)]
        assert seen == [1] * round(0.05 / step) + [3]
    assert rig.state(after=0.5 - 0.075 - 0.001) == [3, 3]
    assert rig.state() == [0, 0]


def test_gains_from_topics_hold_until_a_reset_and_bad_ones_change_nothing():
    rig = Rig(vary(IDEAL, **PATIENT))
    rig.command(position=[1, 1])
    for gains in ([1, 2], [nan, 5], [-1, 5], [inf, 5], [5], []):
        rig.send("kp_commands", cdr.array(gains))
    assert rig.state() == [1, 2] and rig.loop.dropped.total() == 5
    rig.loop.reset()
    assert rig.state() == [0, 0]
    rig.command(position=[1, 1])
    assert rig.state() == [10, 10]
