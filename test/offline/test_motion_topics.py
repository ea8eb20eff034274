"""Trajectories and twists in recordings."""

import numpy as np
import pytest
from recordings import (
    COLD,
    ROBOT,
    figures,
    joints,
    merged,
    nanoseconds,
    refusal,
    ticks,
    trajectory,
    twist,
    write_bag,
)
from setups import BASE, vary, write_parameters

WHEELS = vary(ROBOT, {**COLD, "g.drive.kd": 0.1, "base": BASE})


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(*streams, parameters=WHEELS):
        return write_parameters(tmp_path / "robot.yaml", parameters), write_bag(tmp_path / "bag", merged(*streams))

    return write


def resting(times, offset=0, effort=()):
    return [(time, "/joint_states", joints(time + offset, [0, 0], [0, 0], effort)) for time in times]


def effort_of(*arguments):
    return ticks(*arguments)["a/effort"]


@pytest.mark.parametrize(("offset", "stamp", "start"), [(0, None, 0.51), (-5000, -4999.3, 0.7), (-5000, 0.705, 0.7)])
def test_a_trajectory_starts_when_it_did_for_the_robot(files, offset, stamp, start):
    times, points = np.arange(201) / 100, [(0, [0, 0]), (1, [0.2, 0])]
    message = trajectory(points, stamp=nanoseconds(stamp) if stamp else 0)
    effort = effort_of(*files(resting(times, offset), [(0.505, "/joint_trajectory", message)]))
    moving = (times > start - 0.005) & (times < start + 0.995)
    assert effort == pytest.approx(2 * np.clip(times - start, 0, 1) + 0.02 * moving, abs=1e-4)


def test_a_trajectory_goes_on_through_a_hole_in_the_recording(files):
    times = np.r_[0:50, 300:350] / 100
    effort = effort_of(*files(resting(times), [(0.005, "/joint_trajectory", trajectory([(4, [0.4, 0])]))]))
    assert effort[-1] == pytest.approx(3.48 + 0.01, abs=0.011)


@pytest.mark.parametrize("frame", [None, "base_link"])
def test_twists_drive_the_wheels_until_they_stop(files, frame):
    twists = [(0.005 + number / 10, "/cmd_vel", twist(1, 0.5, frame)) for number in range(5)]
    given = files(resting(np.arange(120) / 100), twists)
    assert effort_of(*given) == pytest.approx([0] + [0.9] * 89 + [0] * 30)
    assert (found := figures("replay", *given))["commands"] == ["/cmd_vel"] and "cmd_vel" not in str(found["notes"])
    varied = figures("sweep", *given, "--vary", "wheel_radius=0.1,0.2")["variants"]
    assert [one["joints"]["a"]["peak_demand"] for one in varied] == pytest.approx([0.9, 0.45])


def test_twists_need_a_base(files):
    given = files(resting([0, 0.01]), [(0, "/cmd_vel", twist(1, 0))], parameters=ROBOT)
    assert "/cmd_vel (geometry_msgs/msg/Twist)" in refusal("replay", *given)
    assert "needs a 'base'" in refusal("replay", *given, "--commands", "cmd_vel")


def test_targets_come_before_trajectories_and_twists_joint_by_joint(files):
    commands = [(0, "/joint_commands", joints(0, [0.1], names=["b"])), (0, "/cmd_vel", twist(9, 0))]
    given = files(resting([0, 0.01]), commands, [(0, "/joint_trajectory", trajectory([(0, [0.2, 0.2])]))])
    assert figures("replay", *given)["commands"] == ["/joint_commands", "/joint_trajectory"]
    found = ticks(*given)
    assert (found["a/effort"][-1], found["b/effort"][-1]) == pytest.approx((2, 1))


@pytest.mark.parametrize("effort", [(), (1, 1)])
def test_measured_effort_is_better_than_a_controllers_own_trajectories(files, effort):
    topic = "/arm_controller/joint_trajectory"
    given = files(resting([0, 0.01], effort=effort), [(0, topic, trajectory([(0, [0.2, 0.2])]))])
    found = figures("replay", *given)
    assert found["commands"] == [topic] * (not effort) and (topic in str(found["notes"])) == bool(effort)
    assert effort_of(*given, "--commands", topic)[-1] == pytest.approx(2)
    assert "no targets to draw" in refusal("plot", given[1], "--commands", topic, "-o", "plot.png")
