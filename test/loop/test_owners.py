"""Which of a topic's publishers is heard."""

import cdr
import numpy as np
import pytest

from actuator_sim.loop.decoders import JointStateLayout
from actuator_sim.loop.owners import Owners, Sender

JOINTS = ["a", "b", "c"]
MS = 1_000_000


def joints_of(data):
    return sum(1 << JOINTS.index(name) for name in JointStateLayout(data).names)


def heard(streams, commands=False, ended=None):
    """Play each publisher's (joints, times [ms]), and return the times at which each was heard, and the owners."""
    owners, senders = Owners(JOINTS, 1000, commands), {}
    events = sorted((time, name) for name, (_, times) in streams.items() for time in times)
    admitted = {name: {} for name in streams}
    for time, name in events:
        joints = streams[name][0]
        if name not in senders:
            senders[name] = Sender(joints_of)
            owners.add(senders[name])
        if ended is not None and time >= ended:
            owners.note_departure(ended * MS)
        joints = joints if isinstance(joints, str) else joints[int(time) % len(joints)]
        data = cdr.joint_state(joints, [JOINTS.index(one) for one in joints])
        senders[name].times.append(round(time * MS))
        senders[name].messages.append(data)
        if data := owners.admit(senders[name], data) if owners.contested else data:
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
    admitted, _ = heard(streams | {"restarted": ("ab", every(1, 3050, 4000))}, ended=510)
    assert not admitted["zeros"] and len(admitted["restarted"]) == 950


def test_a_robot_that_starts_late_takes_its_joints_from_a_slow_publisher():
    admitted, owners = heard({"zeros": ("ab", every(100, 0, 2000)), "robot": ("ab", every(1, 510.5, 2000))})
    assert min(admitted["robot"]) < 702 and max(admitted["zeros"]) <= 700 and owners.changes == 1


def test_a_twin_takes_over_once_the_owner_has_ended():
    admitted, _ = heard({"old": ("ab", every(1, 0, 500)), "new": ("ab", every(1, 300.5, 1000))}, ended=510)
    assert min(admitted["new"]) == pytest.approx(750, abs=1) and len(admitted["new"]) == 251


def test_a_rival_controller_follows_one_that_has_ended_but_not_one_that_pauses():
    streams = {"first": ("ab", every(50, 0, 500)), "stray": ("ab", every(100, 101, 2000))}
    assert min(heard(streams, commands=True, ended=510)[0]["stray"]) == 701
    streams["first"][1].extend(every(50, 1500, 2000))
    admitted, _ = heard(streams, commands=True)
    assert not admitted["stray"] and len(admitted["first"]) == 20


def test_a_successor_may_overlap_a_little_with_a_controller_that_stays_but_falls_silent():
    admitted, _ = heard({"first": ("ab", every(10, 0, 500)), "next": ("ab", every(10, 455, 900))}, commands=True)
    assert min(admitted["next"]) == 545


def test_a_slow_script_holds_up_its_successor_for_a_quarter_second_at_most():
    admitted, _ = heard({"script": ("ab", every(3000, 0, 9001)), "controller": ("ab", every(10, 9100, 9500))}, True)
    assert min(admitted["controller"]) == 9260


def test_a_publisher_that_sends_a_joint_a_message_owns_them_all():
    admitted, _ = heard({"split": (["a", "b"], every(1, 0, 300)), "zeros": ("ab", every(100, 20.5, 300))}, True)
    assert not admitted["zeros"]


def test_single_messages_from_one_publisher_after_another_are_all_heard():
    admitted, _ = heard({name: ("ab", [time]) for time, name in enumerate("wxyz")})
    assert all(admitted.values())


def test_a_publisher_is_heard_for_the_joints_that_nobody_else_has():
    admitted, _ = heard({"arm": ("ab", every(1, 0, 300)), "all": ("abc", every(10, 20.5, 300))})
    assert list(admitted["all"].values()) == [{"c": 2}] * 28 and len(admitted["arm"]) == 300
