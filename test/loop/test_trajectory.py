"""Trajectories, from their bytes to the loop's targets, against SciPy's splines and the controller's own rules."""

import math
import random

import cdr
import numpy as np
import pytest
from loop_rig import Rig, ns
from scipy.interpolate import BPoly
from setups import IDEAL, vary

from actuator_sim.loop.indirect_decoders import read_trajectory
from actuator_sim.loop.routes import BadMessage


def send(rig, points, names="ab", stamp=0.0):
    rig.send("joint_trajectory", cdr.trajectory(names, points, ns(stamp)))


def targets(rig, after=0.1, **state):
    """Return the rows of position, velocity and effort that a tick has, ``after`` the last."""
    rig.state(after=after, **state)
    return rig.loop.origins.targets.copy()


@pytest.fixture
def rig():
    (rig := Rig(IDEAL)).state()
    return rig


@pytest.mark.parametrize("seed", range(20))
def test_any_layout_of_waypoints_is_read(seed):
    rng = random.Random(seed)
    names, mixed = rng.sample(cdr.NAMES, rng.randint(1, 5)), seed % 2
    given = [True, *(rng.random() < 0.5 for _ in range(3))]
    points = []
    for number in range(rng.choice([1, 2, 3, 40, 700])):
        given = [True, *(has != (mixed and rng.random() < 0.04) for has in given[1:])]
        points.append((0.37 * number, *([rng.gauss(0, 1) for _ in names] * has for has in given)))
    options = {"order": rng.choice("<>"), "padding": rng.randbytes}
    data = cdr.trajectory(names, points, 12_000_000_034, "x" * seed, **options)
    read = read_trajectory(data)
    assert (read.names, read.stamp, read.times) == (names, 12_000_000_034, [ns(point[0]) for point in points])
    assert read.points.tolist() == [[row or [0] * len(names) for row in point[1:]] for point in points]
    assert read.given.tolist() == [[bool(row) for row in point[1:]] for point in points]
    for end in rng.sample(range(len(data)), 20):
        with pytest.raises(BadMessage):
            read_trajectory(data[:end])


@pytest.mark.parametrize("rows", [1, 2, 3], ids=["linear", "cubic", "quintic"])
def test_the_targets_are_the_spline_from_the_joints_state_through_the_waypoints(rig, rows):
    rng = np.random.default_rng(rows)
    times, values = [0, 0.35, 0.52, 1.25], rng.normal(size=(4, 3, 2))
    values[0, 2] = 0  # a state has no acceleration
    send(rig, [(time, *point[:rows, ::-1]) for time, point in zip(times[1:], values[1:], strict=True)], "ba")
    spline = BPoly.from_derivatives(times, values[:, :rows])
    for time in np.arange(42) * 0.03:
        position, velocity, effort = targets(rig, 0.03, position=values[0, 0], velocity=values[0, 1])
        assert np.r_[position, velocity, effort] == pytest.approx(np.r_[spline(time), spline(time, 1), 0, 0])


def test_a_segment_has_the_degree_that_both_its_ends_allow_and_efforts_are_linear(rig):
    send(rig, [(0.4, [1], [0], [], [2]), (0.8, [2], [], [], [4])], "a")
    seen = np.array([targets(rig)[:, 0] for _ in range(8)])
    assert seen[1] == pytest.approx([3 / 16 - 2 / 64, (6 / 4 - 6 / 16) / 0.4, 0.5])
    assert seen[5] == pytest.approx([1.25, 2.5, 2.5])


def test_the_last_point_holds_at_rest_however_commands_lapse():
    (rig := Rig(vary(IDEAL, on_command_timeout="zero"))).state()
    send(rig, [(0.2, [0.5, -0.5], [3, 3], [], [1, 2])])
    assert [targets(rig).tolist() for _ in range(20)][-1] == [[0.5, -0.5], [0, 0], [1, 2]]
    assert rig.efforts[-1] == pytest.approx([6, -3]) and rig.problems("inputs") == (
        0,
        "OK",
    )


@pytest.mark.parametrize(("lead", "expected"), [(0.5, [0, 0.25, 0.5, 0.75, 1, 1.5]), (-0.05, [1.75, 2, 2])])
@pytest.mark.parametrize("clock", ["shared", "states", "node"])
def test_a_stamp_is_the_start_on_whichever_clock_is_near(lead, expected, clock):
    rig, stamps = Rig(IDEAL), 100 if clock == "shared" else 5000
    rig.state(after=0, stamp=stamps)
    send(rig, [(0, [1]), (0.2, [2])], "a", (100 if clock == "node" else stamps) + lead)
    seen = [targets(rig, stamp=stamps + 0.1 * (tick + 1))[0, 0] for tick in range(len(expected))]
    assert seen == pytest.approx(expected)


@pytest.mark.parametrize(("start", "expected"), [("state", [0.1, 0.05]), ("target", [0.2, 0.1])])
def test_a_new_trajectory_replaces_the_running_one_at_once(start, expected):
    (rig := Rig(vary(IDEAL, trajectory_start=start))).state()
    send(rig, [(1, [1, 1])])
    assert [targets(rig)[0, 0] for _ in range(3)] == pytest.approx([0, 0.1, 0.2])
    send(rig, [(0.2, [0])], "a")
    seen = np.array([targets(rig, position=[0.1, 0.1]) for _ in range(2)])
    assert seen[:, 0, 0] == pytest.approx(expected)
    assert seen[-1, :2, 1] == pytest.approx([0.2, 0])  # the joint that it leaves out holds


def test_trajectories_with_no_joint_in_common_run_side_by_side(rig):
    send(rig, [(1, [1, 9])], ["a", "other"])
    targets(rig)
    assert rig.efforts[-1][1] == 0 and np.isnan(targets(rig)[:, 1]).all()
    send(rig, [(1, [-1])], "b")
    assert [targets(rig) for _ in range(2)][-1][0] == pytest.approx([0.3, -0.1])


def test_a_continuous_joint_takes_the_short_way_to_the_first_point():
    (rig := Rig(vary(IDEAL, continuous_joints=["a"]))).state()
    send(rig, [(1, [6, 6])])
    assert targets(rig)[1] == pytest.approx([6 - math.tau, 6]) and rig.efforts[-1] == pytest.approx([0, 0], abs=1e-4)


def test_a_joint_sets_off_only_from_a_fresh_state():
    rig = Rig(IDEAL)
    send(rig, [(1, [1, 1])])
    rig.wait(3)
    for _ in range(3):
        rig.state("a", [0.5], after=0.001)
    assert rig.loop.origins.target[0] == pytest.approx(0.5, abs=0.01) and np.isnan(rig.loop.origins.target[1])
    assert targets(rig, 0.001, position=[0.5, -1])[0] == pytest.approx([0.5, -1], abs=0.01)


def test_a_group_gets_only_the_targets_that_it_declares():
    (rig := Rig(vary(IDEAL, {"g.command_interfaces": ["position"]}))).state()
    send(rig, [(1, [1, 1], [0, 0])])
    assert np.isnan(targets(rig)).all(axis=1).tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("names", "points", "stamp", "cause"),
    [
        ("ab", [], 0, "no points, so the last trajectory goes on"),
        ("", [(1, [1, 1])], 0, "no joint names"),
        ("aa", [(1, [1, 1])], 0, "named twice"),
        ("ab", [(1, [1, 1], [1])], 0, "not one value a name"),
        ("ab", [(1, [], [1, 1])], 0, "no positions"),
        ("ab", [(1, [1, math.nan])], 0, "not finite"),
        ("ab", [(1, [1, 1]), (1, [2, 2])], 0, "does not rise"),
        ("ab", [(n, [1, 1], [1, 1] * (n % 2)) for n in range(300)], 0, "keep changing"),
        ("ab", [(1, [1, 1])], 50, "ends in the past"),
        ("ab", [(1, [1, 1])], 1.7e9, "starts in more than a day"),
    ],
)
def test_a_trajectory_that_cannot_be_followed_is_counted_and_changes_nothing(rig, names, points, stamp, cause):
    send(rig, [(1, [1, 2])])
    targets(rig)
    send(rig, points, names, stamp)
    assert targets(rig)[0] == pytest.approx([0.1, 0.2]) and cause in rig.problems("inputs")[1]
