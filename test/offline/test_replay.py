import math
import os
import subprocess
import sys

import numpy as np
import pytest
from recordings import (
    COLD,
    array,
    controller_state,
    figures,
    holding,
    joints,
    number,
    read_bag,
    refusal,
    run,
    swinging,
    ticks,
)
from setups import BATTERY_ONLY, IDEAL

PATHS = os.pathsep.join(map(os.path.abspath, sys.path))


def test_the_summary_of_a_steady_load_is_the_closed_form(files):
    found = figures("replay", *files(holding(2), COLD))
    power = 2**2 + 4**2  # efforts of 1 and 2 N·m, at kt 0.5 and 1 Ω
    voltage = (24 + math.sqrt(24**2 - 4 * 0.06 * power)) / 2
    pack = found["batteries"]["main"]
    assert (found["ticks"], found["duration"]) == (201, pytest.approx(2))
    assert pack["energy_wh"] == pytest.approx(power * 2 / 3600, rel=1e-5)
    assert [pack["mean_current"], pack["peak_current"]] == pytest.approx([power / voltage] * 2, rel=1e-4)
    assert pack["lowest_voltage"] == pytest.approx(voltage, abs=1e-3)
    assert found["voltage_headroom"] == pytest.approx(voltage - 4, abs=1e-3)
    assert found["hottest_motor"] == "b"
    assert found["hottest_temperature"] == pytest.approx(25 + 16 * 2 * (1 - math.exp(-2 / 30)), abs=0.02)
    assert (found["limited_share"], pack["cutoffs"], found["first_limited_time"]) == (0, 0, None)
    assert "does not react" in found["notes"][-1]


def test_the_limited_share_is_the_time_spent_short_of_voltage(files):
    inputs = files(holding(0.75) + holding(0.24, (0.1, 2), begin=0.76), COLD)
    found = figures("replay", *inputs)
    assert found["joints"]["a"]["limited_share"] == 0
    assert found["joints"]["b"]["limited_share"] == found["limited_share"] == pytest.approx(0.25)
    assert (found["limited_by"], found["first_limited_time"]) == (["voltage"], pytest.approx(0.76))
    assert found["voltage_headroom"] == pytest.approx(found["batteries"]["main"]["lowest_voltage"] - 40, abs=1e-3)
    text = run("replay", *inputs)
    assert "limited 25.0 % of the time, first at 0.76 s" in text and "does not react" in text


def test_the_csv_and_the_bag_hold_the_same_ticks(files):
    inputs = files(swinging(), {"battery_rate": 10})
    table, found = ticks(*inputs), figures("replay", *inputs, "-o", "out")
    written = read_bag("out")
    assert list(table)[:5] == ["time", "a/effort", "b/effort", "main/voltage", "main/current"]
    states = [message for _, topic, message in swinging() if topic == "/joint_states"]
    assert [m.header.stamp for m in written["/joint_efforts"]] == [m.header.stamp for m in states]
    np.testing.assert_allclose([m.effort[1] for m in written["/joint_efforts"]], table["b/effort"], rtol=1e-6)
    lowest = found["batteries"]["main"]["lowest_voltage"]
    assert min(m.data for m in written["/battery_voltage"]) == lowest == pytest.approx(table["main/voltage"].min())
    energy = np.sum((table["main/voltage"] * table["main/current"])[1:] * np.diff(table["time"]))
    assert energy / 3600 == pytest.approx(found["batteries"]["main"]["energy_wh"], rel=1e-4)
    assert len(written["/battery_state"]) == pytest.approx(41, abs=1) and written["/battery_state"][-1].current < 0
    assert [m.data for m in written["/powered"]] == [True]


def test_a_command_recorded_at_the_instant_of_a_state_is_read_first(files):
    state, command = (0, "/joint_states", joints(0, [0, 0], [0, 0])), (0, "/joint_commands", joints(0, [0.1, 0.1]))
    assert list(ticks(*files([state, command]))["a/effort"]) == [1]
    later = [(0, "/joint_commands", joints(0, [0.2, 0.2])), (0, "/joint_states", joints(0.01, [0, 0], [0, 0]))]
    assert list(ticks(*files([command, state, *later]))["a/effort"]) == [1, 2], "a coarse clock keeps the order"


@pytest.mark.parametrize(
    ("release", "filled", "topic"),
    [
        ("jazzy", "reference", "controller_state"),
        ("humble", "reference", "controller_state"),
        ("humble", "desired", "state"),
        ("noetic", "desired", "state"),
    ],
)
def test_a_trajectory_controllers_state_serves_as_commands(files, release, filled, topic):
    command = controller_state(0, [0.1, 0.2], [1, 0], [0, 0.5], release, filled)
    entries = [(0, f"/arm/{topic}", command), (0.01, "/joint_states", joints(0, [0, 0], [0, 0], release=release))]
    table = ticks(*files(entries, {"g.drive.kd": 2}, release=release))
    assert [table["a/effort"][0], table["b/effort"][0]] == pytest.approx([1 + 2, 2 + 0.5])


def test_the_nodes_other_inputs_are_played_too(files):
    states = [entry for entry in holding(0.1) if entry[1] == "/joint_states"]
    entries = [
        (0, "/actuator_sim/position_commands", array([0.1, 0.1])),
        (0, "/load_current", number(2)),
        (0.045, "/actuator_sim/kp_commands", array([20, 0])),
    ]
    table = ticks(*files(sorted(entries + states, key=lambda entry: entry[0]), COLD))
    assert table["a/effort"] == pytest.approx([1] * 5 + [2] * 6)
    assert table["main/current"][-1] == pytest.approx(2 + 16 / table["main/voltage"][-1], rel=1e-5)


def test_a_battery_alone_plays_its_load(files):
    inputs = files([(0, "/load_current", number(3.6)), (1, "/load_current", number(0))], {"rate": 100}, BATTERY_ONLY)
    assert figures("replay", *inputs, "-o", "out")["batteries"]["main"]["charge_ah"] == pytest.approx(0.001, rel=0.02)


def measured(effort):
    return [(t / 100, "/joint_states", joints(t / 100, [0, 0], [0, 0], effort)) for t in range(101)]


def test_without_commands_the_measured_effort_is_used_and_that_is_said(files):
    inputs = files(measured([1, -2]), {**COLD, "effort_output": "correction", "effort_array_topic": "forces"})
    found = figures("replay", *inputs)
    assert found["batteries"]["main"]["energy_wh"] == pytest.approx(20 / 3600, rel=1e-5)
    assert found["effort_source"] == "measured" and "no commands" in found["notes"][0]
    both = sorted([*measured([1, -2]), (0, "/joint_commands", joints(0, [1, 1]))], key=lambda entry: entry[0])
    assert figures("replay", *files(both, COLD), "--measured")["batteries"] == found["batteries"]


def test_effort_that_is_really_milliamperes_is_called_out(files):
    assert "measured_effort_unit" in run("replay", *files(measured([300, 200])))


@pytest.mark.parametrize("effort", [[], [0, 0], [math.nan, math.nan]])
def test_with_neither_commands_nor_effort_it_says_what_is_missing(files, effort):
    message = refusal("replay", *files(measured(effort)), "-o", "out")
    assert "no commands" in message and "no measured effort" in message
    assert len(os.listdir()) == 2


def test_mismatches_name_their_cause(files):
    assert "give a motor to actuators.g" in refusal("replay", *files(measured([1, 1]), base=IDEAL))
    assert "/joint_states names a, b" in refusal("replay", *files(holding(0.1), {"joints": ["p", "q"]}))
    assert "no sensor_msgs/msg/JointState" in refusal("replay", *files([(0, "/load_current", number(1))]))
    short = [(0, "/actuator_sim/position_commands", array([1])), *measured([1, 1])]
    assert "not 2 values" in refusal("replay", *files(short))
    partial = [(0, "/joint_commands", joints(0, [1], names=["a"])), *measured([])]
    assert "no commands for b" in run("replay", *files(partial))


def test_set_overrides_a_parameter_by_the_end_of_its_name(files):
    inputs = files(holding(0.1))
    assert ticks(*inputs, "--set", "kp=20,5")["b/effort"][0] == pytest.approx(-1)
    assert "Did you mean 'series_cells'" in refusal("replay", *inputs, "--set", "series_cell=3")
    assert "actuators.g.motor.resistance, " in refusal("replay", *inputs, "--set", "resistance=3")


def test_a_value_can_be_set_for_one_joint(files):
    table = ticks(*files(holding(0.1), {"g.drive.kp": {"a": 30, "b": 30}}), "--set", "kp=20", "--set", "kp.b=5")
    assert [table["a/effort"][0], table["b/effort"][0]] == pytest.approx([2, -1])


def test_a_name_that_a_spreadsheet_would_run_stays_text(files):
    names = ["=1+1", 'b,"c']
    entries = [(0, topic, joints(0, [0, 0], [0, 0], names=names)) for topic in ("/joint_commands", "/joint_states")]
    assert list(ticks(*files(entries, {"joints": names})))[1:3] == ["'=1+1/effort", 'b,"c/effort']


@pytest.mark.parametrize(
    ("bag", "names", "count", "source"),
    [
        ("contact-bag", ["base", "shoulder"], 2647, "measured"),
        ("hebi_ros1/2022-01-27-17-23-12.bag", ["Red/1", "Red/2"], 2911, "model"),
        ("wx200_ros1/waist_diagnostics.bag", ["waist", "elbow"], 10598, "measured"),
    ],
)
def test_real_recordings_go_through_every_command(files, shared_data, bag, names, count, source):
    params, bag = files([], {"joints": names})[0], shared_data / "bags" / bag
    found = figures("replay", params, bag, "-o", "out")
    assert (found["ticks"], found["effort_source"]) == (count, source)
    pack = found["batteries"]["main"]
    assert figures("plot", "out")["batteries"]["battery"]["lowest_voltage"] == pack["lowest_voltage"]
    assert figures("plot", bag)["duration"] == pytest.approx(found["duration"], abs=0.1)
    variant = figures("sweep", params, bag, "--vary", "series_cells=5,6")["variants"][1]
    assert variant["batteries"]["main"]["energy_wh"] == pytest.approx(pack["energy_wh"], rel=1e-4)


def test_a_replay_that_draws_nothing_loads_no_matplotlib(files):
    code = "import sys; from actuator_sim.cli import main; sys.exit(main() or 'matplotlib' in sys.modules)"
    line = [sys.executable, "-c", code, "replay", *map(str, files(holding(0.1))), "--no-run-time"]
    result = subprocess.run(line, capture_output=True, text=True, timeout=300, env=os.environ | {"PYTHONPATH": PATHS})
    assert result.returncode == 0, result.stderr
