"""Which of a topic's publishers is heard."""

import cdr
import numpy as np
import pytest

from actuator_sim.loop.owners import Owners, Sender
from actuator_sim.loop.wire import JointStateLayout

JOINTS = ["a", "b", "c"]
MS = 1_000_000


def joints_of(data):
    return sum(1 << JOINTS.index(name) for name in JointStateLayout(data).names)


def heard(streams, patience=None):
    """Play each publisher's (joints, times [ms]), and return the times at which each was heard, and the owners."""
    owners, senders = Owners(JOINTS, joints_of, 1000, patience), {name: Sender() for name in streams}
    events = sorted((time, name) for name, (_, times) in streams.items() for time in times)
    admitted = {name: {} for name in streams}
    for time, name in events:
        joints = streams[name][0]
        senders[name].times.append(round(time * MS))
        if data := owners.admit(senders[name], cdr.joint_state(joints, [JOINTS.index(one) for one in joints])):
            layout = JointStateLayout(data)
            admitted[name][time] = dict(zip(layout.names, layout.arrays[0], strict=True))
    return admitted, owners


def every(period, start, end):
    return np.arange(start, end, period).tolist()


@pytest.mark.parametrize("period", [1, 7, 100, 900])
def test_a_second_publisher_is_ignored(period):
    admitted, _ = heard({"robot": ("ab", every(1, 0, 2000)), "second": ("ab", every(period, 50.5, 2000))})
    assert len(admitted["robot"]) == 2000 and not admitted["second"]


def test_a_slow_publisher_does_not_stand_in_for_a_dead_driver_but_a_restarted_one_is_heard():
    streams = {"robot": ("ab", every(1, 0, 500)), "zeros": ("ab", every(100, 50.5, 4000))}
    admitted, _ = heard(streams | {"restarted": ("ab", every(1, 3050, 4000))})
    assert not admitted["zeros"] and len(admitted["restarted"]) == 950


def test_a_robot_that_starts_late_takes_its_joints_from_a_slow_publisher():
    admitted, owners = heard({"zeros": ("ab", every(100, 0, 2000)), "robot": ("ab", every(1, 510.5, 2000))})
    assert min(admitted["robot"]) < 602 and max(admitted["zeros"]) <= 600 and owners.changes == 1


def test_a_twin_takes_over_once_the_owner_has_ended():
    admitted, _ = heard({"old": ("ab", every(1, 0, 500)), "new": ("ab", every(1, 300.5, 1000))})
    assert min(admitted["new"]) == pytest.approx(750, abs=1) and len(admitted["new"]) == 251


def test_a_slow_controller_follows_only_after_the_command_timeout():
    streams = {"fast": ("ab", every(2, 0, 500)), "slow": ("ab", every(100, 51, 2000))}
    assert min(heard(streams, patience=500 * MS)[0]["slow"]) == 1051


def test_single_messages_from_one_publisher_after_another_are_all_heard():
    admitted, _ = heard({name: ("ab", [time]) for time, name in enumerate("wxyz")})
    assert all(admitted.values())


def test_a_publisher_is_heard_for_the_joints_that_nobody_else_has():
    admitted, _ = heard({"arm": ("ab", every(1, 0, 300)), "all": ("abc", every(10, 20.5, 300))})
    assert list(admitted["all"].values()) == [{"c": 2}] * 28 and len(admitted["arm"]) == 300
