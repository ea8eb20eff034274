"""A recording is judged by its own stamps and rate. Two wheels take 16 W, so the energy shows what was counted."""

import numpy as np
import pytest
from recordings import (
    COLD,
    START,
    clock,
    figures,
    holding,
    joints,
    merged,
    read_bag,
    refusal,
    rolling,
    run,
    ticks,
    write_bag,
)

TIMES = np.arange(401) / 50
LATE = TIMES > 3


def counted(files, entries, changes=None, seconds=8.0, within=1e-3):
    found = figures("replay", *files(entries, {**COLD, **(changes or {})}))
    assert found["duration"] == pytest.approx(seconds, rel=within)
    assert found["batteries"]["main"]["energy_wh"] == pytest.approx(16 * seconds / 3600, rel=within)
    return found


def notes(found):
    return "\n".join(found["notes"])


RATES = {
    "2 Hz": np.arange(17) / 2,
    "0.5 Hz": np.arange(5) * 2.0,
    "a change of rate": np.r_[np.arange(200) / 50, 4 + np.arange(9) / 2],
    "lost messages": TIMES[TIMES % 1 < 0.85],
    "a burst each second": TIMES[TIMES % 1 < 0.15],
}


@pytest.mark.parametrize("times", RATES.values(), ids=list(RATES))
def test_slow_states_are_all_counted(files, times):
    assert counted(files, rolling(times))["not_counted"] == 0


@pytest.mark.parametrize(
    "recorded",
    [
        np.where((TIMES > 3) & (TIMES < 5), 5, TIMES),
        np.ceil(TIMES),
        np.where(TIMES < 0.1, -START, TIMES + 3000 - START),
        TIMES + 3600 * LATE,
        TIMES / 10,
    ],
    ids=["a stall", "batches", "before the first clock", "the recorder's clock is set", "played fast"],
)
def test_the_recorders_delays_do_not_count(files, recorded):
    assert counted(files, rolling(TIMES, recorded=recorded))["not_counted"] == 0


@pytest.mark.parametrize(
    "stamps",
    [
        *(TIMES + step * LATE for step in (0.2, 0.5, 6 * 3600, -0.5, -6 * 3600)),
        np.where(LATE, TIMES, TIMES + 20 - START),
        np.where(LATE & (TIMES < 7), 3, TIMES),
        np.where(LATE, np.maximum(3, TIMES - 4), TIMES),
        np.where(TIMES == 3, 900, TIMES),
        np.floor(TIMES),
        0 * TIMES,
        0 * TIMES - START,
    ],
)
def test_a_clock_that_is_set_or_stands_still_changes_nothing(files, stamps):
    found = counted(files, rolling(TIMES, stamps))
    assert (found["not_counted"], found["ticks"]) == (0, 401)
    assert "was set" in notes(found) or "stand still" in notes(found)


def test_states_without_stamps_that_come_in_bursts_are_spread_out(files):
    counted(files, rolling(TIMES, 0 * TIMES - START, np.ceil(TIMES)))


@pytest.mark.parametrize("hole", [1.0, 600.0, 1e8])
@pytest.mark.parametrize("changes", [{}, {"state_timeout": 0}, {"on_recovery": "latch"}, {"tick": "timer"}])
def test_a_hole_is_left_out_and_reported(files, hole, changes):
    found = counted(files, rolling(TIMES + hole * LATE), changes, 7.98, within=3e-3)
    assert found["not_counted"] == pytest.approx(hole + 0.02)
    assert "not counted: 1 hole" in notes(found)


def test_the_text_says_what_was_not_counted_and_a_bag_keeps_the_stamps(files):
    entries = rolling(TIMES + 4 * LATE)
    assert "Not counted: 4.0 s" in run("replay", *files(entries), "-o", "out")
    assert [m.header.stamp for m in read_bag("out")["/joint_efforts"]] == [m.header.stamp for *_, m in entries]


def test_no_speed_or_acceleration_is_worked_out_across_a_hole(files):
    entries = rolling(TIMES + 100 * LATE)
    for *_, message in entries:
        message.velocity = np.zeros(0)
    found = figures("replay", *files(entries, COLD))
    assert found["batteries"]["main"]["peak_current"] == pytest.approx(16 / 24, rel=0.01)
    turned = rolling(TIMES[~LATE]) + rolling(TIMES[LATE] + 100, speed=-4)
    found = figures("replay", *files(turned, {"effort_source": "motion", "g.inertia": 1.0}), "--repeat", 2)
    assert found["joints"]["a"]["peak_demand"] == 0


@pytest.mark.parametrize("with_clock", [False, True])
def test_a_slow_simulation_with_pauses_is_timed_by_its_stamps(files, with_clock):
    dates = 3 * TIMES + 5 * LATE
    entries = rolling(TIMES, TIMES + 1 - START, dates)
    repeats = [(9 + wait, *entries[150][1:]) for wait in np.arange(1, 40) / 10]
    clocks = [(date, "/clock", clock(time + 1)) for time, date in zip(TIMES, dates, strict=True)] * with_clock
    assert counted(files, merged(clocks, entries, repeats))["not_counted"] == 0


def test_states_without_stamps_follow_the_bags_clock(files):
    clocks = [(2 * time, "/clock", clock(time)) for time in TIMES]
    entries = merged(clocks, rolling(TIMES, 0 * TIMES - START, 2 * TIMES))
    counted(files, entries)
    assert figures("replay", *files(entries, {"use_sim_time": False}))["duration"] == pytest.approx(16)


def tracking(late_topic=None):
    """Return commands that lead the states by 0.1 rad, where the recorder may hold one topic up for 2 s."""
    entries = []
    for time in TIMES:
        for topic, lead, delay in (("/joint_commands", 0.1, 0.001), ("/joint_states", 0, 0.002)):
            held = late_topic in (topic, "both") and 3 < time < 5
            entries.append(((5 if held else time) + delay, topic, joints(time, [time + lead] * 2, [1, 1])))
    return merged(entries)


@pytest.mark.parametrize("late_topic", ["/joint_commands", "/joint_states", "both"])
def test_a_topic_that_the_recorder_held_up_is_put_back_in_its_place(files, late_topic):
    effort = ticks(*files(tracking(late_topic)))["a/effort"]
    assert np.abs(effort - 1).max() < 0.81  # kp 10, and at worst four periods out of step
    assert effort.mean() == pytest.approx(1, abs=0.06)


def split(entries, name, shift=0.0):
    states = ((date, topic, message.position[0]) for date, topic, message in entries)
    return [(date, topic, joints(date + shift, [place], [4], [1], names=name)) for date, topic, place in states]


@pytest.mark.parametrize("shift", [0, 0.4, -5000])
def test_publishers_may_have_their_own_rates_and_clocks(files, shift):
    entries = merged(split(rolling(np.arange(9.0)), "b", shift), split(rolling(TIMES), "a"))
    assert counted(files, entries, within=0.01)["not_counted"] == 0


def test_a_publisher_that_dies_is_named_and_draws_nothing(files):
    found = figures("replay", *files(merged(split(rolling(TIMES), "a"), split(rolling(TIMES[:101]), "b")), COLD))
    assert found["batteries"]["main"]["energy_wh"] == pytest.approx(8 * (8 + 2.5) / 3600, rel=0.01)
    assert "stale state, so no load: b" in notes(found)


@pytest.mark.parametrize("fields", [1, 3])
def test_a_second_publisher_of_zeros_is_ignored_and_named(files, fields):
    zeros = [(time, "/joint_states", joints(time, *[[0, 0]] * fields)) for time in np.arange(80) / 10 + 0.05]
    assert "a second publisher on /joint_states" in notes(counted(files, merged(rolling(TIMES), zeros)))


def test_a_second_publisher_keeps_the_joints_that_nobody_else_has(files):
    zeros = [(time, "/joint_states", joints(time, [0, 0])) for time in np.arange(80) / 10 + 0.05]
    found = figures("replay", *files(merged(split(rolling(TIMES), "a"), zeros), COLD))
    assert found["batteries"]["main"]["energy_wh"] == pytest.approx(8 * 8 / 3600, rel=0.01)


def test_commands_that_go_on_after_the_states_are_time_not_counted(files):
    entries = [entry for entry in holding(3) if entry[1] == "/joint_commands" or entry[0] <= 1]
    found = figures("replay", *files(entries))
    assert (found["duration"], found["not_counted"]) == pytest.approx((1, 2))


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
@pytest.mark.parametrize("stamps", [TIMES, TIMES - 2 * LATE], ids=["alone", "with the robot's"])
def test_a_recorders_clock_that_is_set_back_changes_nothing(files, tmp_path, storage, stamps):
    bag = write_bag(tmp_path / "set", rolling(TIMES, stamps, TIMES - 2.003 * LATE), storage)
    found = figures("replay", files(holding(0), COLD)[0], bag)
    assert (found["duration"], found["not_counted"]) == pytest.approx((8, 0))


@pytest.mark.parametrize("step", [0.303, 2.003])
def test_stamps_that_go_back_and_forth_are_refused(files, step):
    assert "back and forth" in refusal("replay", *files(merged(rolling(TIMES, recorded=TIMES - step * LATE))))


@pytest.mark.parametrize("topic", ["/joint_commands", "/joint_states"])
def test_a_topic_that_always_comes_in_bursts_is_played_by_its_stamps(files, topic):
    commands = [(time - 0.001, "/joint_commands", joints(time - 0.001, [time + 0.1] * 2)) for time in TIMES]
    entries = commands + [(time, "/joint_states", joints(time, [time] * 2, [1, 1])) for time in TIMES]
    held = [(np.ceil(2 * time + 0.01) / 2 if name == topic else time, name, one) for time, name, one in entries]
    assert ticks(*files(merged(held)))["a/effort"] == pytest.approx(1, abs=1e-3)
    late = [(time + 0.2 * (name == topic), name, one) for time, name, one in entries]
    assert "taken for a difference of clocks" in run("replay", *files(merged(late)))


def test_states_that_were_stamped_as_they_arrived_in_bursts_are_spread_out(files):
    arrivals = (np.arange(401) + 9) // 10 / 5 + TIMES * 1e-4
    entries = rolling(TIMES, arrivals, arrivals)
    for *_, message in entries:
        message.velocity = np.zeros(0)
    counted(files, entries, within=0.005)


def test_a_second_publisher_of_a_pose_at_rest_is_ignored(files):
    resting = [(time, "/joint_states", joints(time, [0.5, -1], [0, 0], [0, 0])) for time in TIMES[:-1:2] + 0.003]
    assert "a second publisher" in notes(counted(files, merged(rolling(TIMES), resting)))


def test_a_second_publisher_does_not_count_before_or_after_the_driver(files):
    zeros = [(time, "/joint_states", joints(time, [0, 0])) for time in np.arange(-20, 100) / 10 + 0.05]
    assert counted(files, merged(rolling(TIMES), zeros))["not_counted"] == 0
