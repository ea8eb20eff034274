"""Twists and setpoints, and which of several kinds of command a joint follows."""

import math

import cdr
import pytest
from loop_rig import Rig
from setups import BASE, IDEAL, vary

from actuator_sim.loop.findings import OK, WARN
from actuator_sim.loop.indirect import Rank
from actuator_sim.loop.indirect_decoders import read_twist
from actuator_sim.loop.topics import TWIST, TWIST_STAMPED

WHEELS = vary(IDEAL, {"g.drive.kd": 1, **{f"base.{key}": value for key, value in BASE.items()}})
SPINNING = {"velocity": [1, 1], "after": 0.1}


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("frame", [None, "", "base", "base_link"])
def test_a_twist_is_read_with_or_without_a_header(frame, order):
    kind = TWIST if frame is None else TWIST_STAMPED
    assert read_twist(kind, cdr.twist(1.5, -2, frame, order=order)) == (1.5, -2, kind)


def test_only_a_base_takes_twists():
    assert "cmd_vel" in Rig(WHEELS).readers and "cmd_vel" not in Rig(IDEAL).readers


@pytest.mark.parametrize(
    ("changes", "driven", "last"),
    [
        ({}, 4, -1),
        ({"command_timeout": 0}, 4, -1),
        ({"base.cmd_vel_timeout": 1.25}, 12, -1),
        ({"base.cmd_vel_timeout": 0}, 20, 8),
        ({"on_command_timeout": "zero"}, 4, 0),
    ],
)
def test_a_twist_sets_the_wheels_speeds_until_its_publisher_falls_silent(changes, driven, last):
    (rig := Rig(vary(WHEELS, changes))).state()
    rig.send("cmd_vel", cdr.twist(1, 0.5))
    efforts = [rig.state(**SPINNING) for _ in range(20)]
    assert efforts[:driven] == [[8, 10]] * driven and efforts[-1][0] == last
    assert driven == 20 or efforts[driven] == [-1, -1]


def test_a_stopped_base_is_no_problem_and_sets_off_again_at_once():
    (rig := Rig(WHEELS)).state()
    rig.send("cmd_vel", cdr.twist(1, 0))
    for _ in range(15):
        rig.state(**SPINNING)
    assert rig.problems("inputs") == (OK, "OK")
    assert rig.health.inputs.finding().values["following cmd_vel"] == "a, b (silent, so stopped)"
    rig.send("cmd_vel", cdr.twist(0, 5))
    assert rig.state() == [-10, 10]


def test_a_twist_that_came_long_before_the_first_state_moves_nothing():
    rig = Rig(WHEELS)
    rig.send("cmd_vel", cdr.twist(1, 0))
    assert rig.state(after=0.6) == [0, 0]


@pytest.mark.parametrize(
    "bad", [cdr.twist(math.nan, 0), cdr.twist(0, math.inf), cdr.twist(1e9, 0), cdr.twist(1, 0)[:-1]]
)
def test_bad_twists_do_not_keep_the_base_going(bad):
    (rig := Rig(WHEELS)).state()
    rig.send("cmd_vel", cdr.twist(1, 0))
    for _ in range(6):
        rig.send("cmd_vel", bad)
        rig.state(after=0.1)
    assert rig.efforts[-3:] == [[10, 10], [0, 0], [0, 0]] and rig.loop.dropped.total() == 6


def test_a_setpoint_is_a_target_that_lapses():
    (rig := Rig(vary(WHEELS, on_command_timeout="zero"))).state()
    rig.send("controller_state", cdr.setpoint("ba", [1, 2], [3, 4], [5, 6]))
    assert [rig.state(after=0.2) for _ in range(3)] == [[30, 18], [30, 18], [0, 0]]


MESSAGES = {
    "cmd_vel": cdr.twist(0.1, 0),
    "joint_trajectory": cdr.trajectory("ab", [(0, [0.2, 0.2])]),
    "controller_state": cdr.setpoint("ab", [0.3, 0.3]),
    "joint_commands": cdr.joint_state("ab", [0.4, 0.4]),
    "position_commands": cdr.array([0.5, 0.5]),
}
EFFORTS = dict(zip(MESSAGES, range(1, 6), strict=True))


@pytest.mark.parametrize("lower", list(MESSAGES)[:3])
@pytest.mark.parametrize("lower_first", [True, False])
def test_a_joint_follows_the_most_direct_kind_of_command_until_a_reset(lower, lower_first):
    (rig := Rig(WHEELS)).state()
    for higher in list(MESSAGES)[EFFORTS[lower] :]:
        rig.loop.reset()
        for topic in (lower, higher, lower)[not lower_first :]:
            rig.send(topic, MESSAGES[topic])
            rig.state()
        assert rig.state() == pytest.approx([EFFORTS[higher]] * 2)
        level, message = rig.problems("inputs")
        assert level == OK and f"ignoring {lower} until a reset" in message
    rig.loop.reset()
    rig.send(lower, MESSAGES[lower])
    assert rig.state() == pytest.approx([EFFORTS[lower]] * 2)


def test_no_other_command_stands_in_for_a_controller_that_has_died():
    (rig := Rig(vary(WHEELS, on_command_timeout="zero"))).state()
    rig.command(position=[1, 1])
    for _ in range(10):
        for topic in list(MESSAGES)[:3]:
            rig.send(topic, MESSAGES[topic])
        rig.state(after=0.1)
    level, message = rig.problems("inputs")
    assert rig.efforts[-1] == [0, 0] and level == WARN and "ignoring joint_trajectory" in message


def test_each_joint_has_its_own_kind():
    (rig := Rig(WHEELS)).state()
    rig.send("joint_trajectory", cdr.trajectory("ab", [(1, [1, 1])]))
    rig.state()
    rig.command("b", [-1])
    assert rig.state(after=0.1) == pytest.approx([10 * 0.1 + 1, -10])


def test_a_topic_is_left_to_a_bridge_until_it_shows_which_joints_that_drives():
    (rig := Rig(WHEELS)).state()
    rig.loop.indirect.leave_to({Rank.JOINT_TRAJECTORY: "/bridge"})
    rig.send("joint_trajectory", MESSAGES["joint_trajectory"])
    assert rig.state() == [0, 0] and "leaving joint_trajectory to /bridge" in rig.problems("inputs")[1]
    rig.command("b", [-1])
    rig.send("joint_trajectory", MESSAGES["joint_trajectory"])
    assert rig.state() == pytest.approx([2, -10])
