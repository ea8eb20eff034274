"""Trips in a replay's figures, text, run time and plots, and in a sweep.

Two wheels take 8 W each from a stiff 24 V behind 0.2 Ω. A 70 A load then pulls the bus to under 10 V for one tick.
"""

import csv
from pathlib import Path

import numpy as np
import pytest
from recordings import COLD, ROBOT, figures, holding, joints, merged, number, read_bag, rolling, run, ticks
from setups import BATTERY_ONLY, POWERED, vary

from actuator_sim.offline import run_time, sweep_report
from actuator_sim.offline.bag_reader import Bag
from actuator_sim.offline.bag_traces import read_bag as read_traces
from actuator_sim.report import overview
from actuator_sim.report.traces import Traces

WHEELS = vary(POWERED, {"g.driver.undervoltage": 12}, rate=100, engage_time=0.5)
ON_CELLS = vary(ROBOT, {**COLD, "g.driver.undervoltage": 20})


def dips(*times):
    """The tick at each of these times has the load, so the next one is tripped."""
    loads = [
        (time + shift, "/load_current", number(amps)) for time in times for shift, amps in ((-0.005, 70), (0.005, 0))
    ]
    return merged(rolling(np.arange(201) / 100), loads)


def test_a_latched_trip_ends_the_run_and_what_follows_is_not_the_consumption(files):
    inputs = files(dips(0.5), base=WHEELS)
    found = figures("replay", *inputs)
    trip = {"cause": "undervoltage", "joints": ["a", "b"], "count": 1, "latched": True, "level": 12}
    assert found["trips"] == [{**trip, "first_time": pytest.approx(0.51)}]
    assert found["joints"]["a"]["trip_count"] == found["trip_count"] == 1
    pack = found["batteries"]["main"]
    assert (pack["run_time"], pack["run_time_cause"]) == (pytest.approx(0.5), "undervoltage")
    assert pack["lowest_voltage"] == 12  # and not that tick's 9.7 V
    assert pack["mean_current_before_trip"] == pytest.approx((0.49 * 0.67 + 0.01 * 71.7) / 0.5, rel=0.01)
    assert pack["run_energy_wh"] == pack["energy_before_trip_wh"] == pytest.approx(pack["energy_wh"])
    assert sum("nothing while" in note for note in found["notes"]) == 1
    assert not any("under half" in note or "restart" in note for note in found["notes"])
    lines = [" ".join(line.split()) for line in run("replay", *inputs).splitlines()]
    assert {"undervoltage 0.510 s 1 latched off a, b", "ended by undervoltage trip"} <= set(lines)
    assert "The robot fails: undervoltage trip at 0.51 s." in lines
    assert [line for line in lines if line.startswith("mean current")] == ["mean current before the trip 2.09 A"]


def test_a_second_trip_within_the_ramp_counts_and_a_restart_ends_no_run(files):
    found = figures("replay", *files(dips(0.5, 0.8, 1.7), {"g.driver.restart_delay": 0.1}, WHEELS))
    assert [(trip["count"], trip["latched"]) for trip in found["trips"]] == [(3, False)]
    assert found["batteries"]["main"]["run_time"] is None and found["batteries"]["main"]["lowest_voltage"] == 12


def test_a_bus_that_stays_under_the_level_shows_its_true_voltage(files):
    bag = merged(rolling(np.arange(101) / 100), [(0.495, "/load_current", number(70))])
    assert figures("replay", *files(bag, base=WHEELS))["batteries"]["main"]["lowest_voltage"] == pytest.approx(10)


def test_only_the_pack_of_the_tripped_joint_ends(files):
    group, pack = WHEELS["actuators"]["g"], WHEELS["batteries"]["main"]
    groups = {name: {**group, "joints": [name], "battery": fed} for name, fed in (("a", "main"), ("b", "weak"))}
    robot = {**WHEELS, "actuators": groups, "batteries": {"main": pack, "weak": {**pack, "nominal_voltage": 11}}}
    found = figures("replay", *files(rolling(np.arange(51) / 100), base=robot))
    assert found["trips"][0]["joints"] == ["b"]
    assert [pack["run_time_cause"] for pack in found["batteries"].values()] == [None, "undervoltage"]
    assert found["batteries"]["main"]["first_trip_time"] is None


def test_a_computer_reset_ends_the_run(files):
    changes = {"g.driver.undervoltage": 5, "main.computer": {"min_voltage": 15, "boot_time": 0.3}}
    inputs = files(dips(0.5), changes, WHEELS)
    found = figures("replay", *inputs)
    assert [(trip["cause"], trip["level"]) for trip in found["trips"]] == [("computer", 15)]
    assert found["batteries"]["main"]["run_time"] == pytest.approx(0.5)
    assert "computer reset" in run("replay", *inputs)


def test_the_run_time_ends_where_the_pack_has_run_down_to_the_level(files):
    """A cell falls from 4 to 3 V, so 20 V of six is met with a third of the charge left."""
    pack = figures("replay", *files(holding(1), {"main.resistance": 0}, ON_CELLS))["batteries"]["main"]
    assert (pack["run_time_cause"], pack["run_ended_by_trip"], pack["run_limited_by"]) == ("undervoltage", True, [])
    assert pack["run_energy_wh"] == pytest.approx(22 * 10 * 2 / 3, rel=0.01)


def test_restarting_drivers_fall_short_from_there_and_the_run_time_says_so(files):
    changes = {"main.resistance": 0, "g.driver.restart_delay": 0.1, "main.load_power": 20}
    found = figures("replay", *files(holding(1), changes, ON_CELLS))
    pack = found["batteries"]["main"]
    assert (pack["run_time_cause"], pack["run_limited_by"]) == ("empty", ["undervoltage"])
    assert pack["run_limited_time"] == pytest.approx(22 * 10 * 2 / 3 / 40 * 3600, rel=0.02)
    assert any("drivers restart" in note for note in found["notes"])


@pytest.mark.parametrize("peak", [2, 503, 1000])
def test_a_peak_of_one_tick_ends_a_shortened_run_when_it_ends_the_whole_one(files, monkeypatch, peak):
    efforts = np.where(np.arange(1001) == peak, 6.0, 3.0)  # too little energy for thinning to notice
    bag = [(k / 1000, "/joint_states", joints(k / 1000, [0, 0], [0, 0], [e, e])) for k, e in enumerate(efforts)]
    inputs = files(bag, {"main.resistance": 0.02, "main.capacity_ah": 1, "rate": 1000}, ON_CELLS)
    monkeypatch.setattr(run_time, "_WORK", 1)
    ticks, play = [], run_time._RunDown._pass
    monkeypatch.setattr(run_time._RunDown, "_pass", lambda run, tape: ticks.append(tape.count) or play(run, tape))
    pack = figures("replay", *inputs)["batteries"]["main"]
    assert ticks[-1] < 200  # the tape is still thin
    at_rest = 20 + 0.12 * 2 * 12**2 / 20
    assert pack["run_energy_wh"] == pytest.approx(
        ((24 + at_rest) / 2 - 0.12 * 72 / 22.5) * (24 - at_rest) / 6, rel=0.02
    )


def test_a_sweep_calls_no_tripped_variant_safe_and_ranks_them_last(files, monkeypatch):
    inputs = *files(dips(0.5), base=WHEELS), "--vary", "undervoltage=15,12,5"
    text = run("sweep", *inputs, "-o", "all.csv")
    assert "1 of 3 variants were never limited; 2 tripped" in text and text.count("undervoltage trip at 0.51 s") == 2
    with open("all.csv") as file:
        rows = [(row["trip_count"], row["tripped_by"], row["first_trip_time"][:4]) for row in csv.DictReader(file)]
    assert rows[2] == ("0", "", "") and rows[0][:2] == rows[1][:2] == ("1", "undervoltage")
    assert "+4.67 V" in text  # from 9.67 V down to the level of 5 V
    monkeypatch.setattr(sweep_report, "_ROWS_SHOWN", 1)
    assert "trip" not in sweep_report.table(figures("sweep", *inputs)["variants"]).splitlines()[1]


@pytest.mark.parametrize("output", ["out", "out.csv"])
def test_a_plot_marks_each_trip_and_draws_its_level(files, output):
    run("replay", *files(dips(0.5, 1.2), {"g.driver.restart_delay": 0.1}, WHEELS), "-o", output)
    found = figures("plot", output, "-o", "out.svg")
    assert found["trips"] == [
        {"cause": "undervoltage", "first_time": pytest.approx(0.51), "count": 2, "most_joints": 2}
    ]
    picture = Path("out.svg").read_text()
    assert "undervoltage trip at 0.51 s (2 in all)" in picture and "undervoltage trip level, 12 V" in picture
    assert "lowest" not in overview.headline(found) and found["limited_by"] == ["undervoltage"]


@pytest.mark.parametrize("output", ["out", "out.csv"])
def test_a_plot_draws_the_packs_cut_off_from_the_first_tick_on(files, output):
    run("replay", *files(dips(), {"main.cutoff_voltage": 3.1}, ROBOT), "-o", output)
    run("plot", output, "-o", "out.svg")
    level = 3.1 * ROBOT["batteries"]["main"]["series_cells"]
    assert f"cut-off level, {level:.4g} V" in Path("out.svg").read_text()
    assert ticks(*files(dips(), {"main.cutoff_voltage": 3.1}, ROBOT))["power/level"] == pytest.approx(level)


def test_a_demand_that_runs_away_does_not_flatten_the_delivered_effort():
    time = np.arange(3.0)
    signals = {"effort": {"a": (time, np.array([1, -2, 0]))}, "demanded_effort": {"a": (time, np.array([1, -2, 500]))}}
    effort, position = overview.rows(Traces(signals | {"position": {"a": (time, 100 * time)}}), ["a"])
    assert (effort.reach, position.reach) == (8, np.inf)


def test_a_plot_names_other_causes_and_shows_when_they_act(files):
    times = np.arange(101) / 100
    bag = [(t, "/joint_states", joints(t, [0, 0], [0, 0], [1, 30 if 0.3 <= t < 0.6 else 1])) for t in times]
    inputs = files(bag, {"g.driver.undervoltage": 5}, WHEELS)
    run("replay", *inputs, "-o", "out")
    assert "limited by voltage" in run("plot", "out")
    with Bag([Path("out")]) as opened:
        rows = {row.label: row for row in overview.rows(read_traces(opened, (), (), "", False), [])}
    (lane,) = rows["limited\nby"].panels[0].lanes
    assert (lane.label, *lane.starts, *lane.ends) == (
        "voltage",
        pytest.approx(0.3, abs=0.04),
        pytest.approx(0.6, abs=0.04),
    )
    assert ticks(*inputs)["voltage/limited"].sum() == 30


def test_a_supply_has_no_charge_and_its_brake_takes_what_the_motors_return(files):
    supply = {"type": "supply", "voltage": 24, "capacitance": 1e-4, "brake": {"voltage": 26, "resistance": 5}}
    braking = [(t, "/joint_states", joints(t, [20 * t] * 2, [20, 20], [-1, -1])) for t in np.arange(101) / 100]
    inputs = files(braking, base={**WHEELS, "batteries": {"main": supply}})
    pack = figures("replay", *inputs, "-o", "out")["batteries"]["main"]
    assert pack["highest_voltage"] == pytest.approx(26, abs=0.01)
    assert 3600 * pack["brake_energy_wh"] == pytest.approx(2 * (20 - 4) - 1e-4 * (26**2 - 24**2) / 2, rel=0.002)
    assert pack["run_time"] is pack["run_time_more_than"] is pack["final_state_of_charge"] is None
    text = run("replay", *inputs)
    assert "into the brake" in text and "run time" not in text and "charge at" not in text
    state = read_bag(Path("out"))["/battery_state"][-1]
    assert np.isnan([state.percentage, state.charge, state.capacity]).all() and not len(state.cell_voltage)
    assert (state.present, state.power_supply_status) == (False, state.POWER_SUPPLY_STATUS_NOT_CHARGING)


def test_a_computer_ends_the_run_of_a_battery_without_joints(files):
    changes = {"main.resistance": 0, "main.computer.min_voltage": 21}
    loads = [(time, "/load_current", number(10)) for time in np.arange(11) / 10]
    pack = figures("replay", *files(loads, changes, BATTERY_ONLY))["batteries"]["main"]
    assert (pack["run_time_cause"], pack["run_time"]) == ("computer", pytest.approx(1800, rel=0.01))


ON_SUPPLY = {**WHEELS, "batteries": {"main": {"type": "supply", "voltage": 24, "capacitance": 1e-4}}}
BRAKE = "--set", "brake.voltage=35", "--set", "batteries.main.brake.resistance=5"


def braking():
    """The wheels return 32 W."""
    return [(t, "/joint_states", joints(t, [20 * t] * 2, [20, 20], [-1, -1])) for t in np.arange(101) / 100]


def test_the_margin_is_to_the_nearest_voltage_trip(files):
    inputs = *files(braking(), {"g.driver.overvoltage": 36}, ON_SUPPLY), *BRAKE
    assert "Least margin to a trip: +1.00 V (overvoltage)." in run("replay", *inputs)
    found = figures("sweep", *inputs, "--vary", "driver.overvoltage=36,100")["variants"]
    assert [one["nearest_trip"] for one in found] == ["overvoltage", "undervoltage"]
    assert [one["trip_margin"] for one in found] == pytest.approx([1, 12], abs=0.01)


def test_a_bus_that_runs_away_is_named_unless_a_brake_holds_it(files):
    inputs = files(braking(), base=ON_SUPPLY)
    text = run("replay", *inputs)
    assert "The bus of main ran away" in text and text.count("far above its source") == 1
    assert "far above" not in run("replay", *inputs, *BRAKE)
    text = run("sweep", *inputs, "--set", "brake.voltage=35", "--vary", "brake.resistance=5,200")
    assert "highest" in text and "35.00 V" in text and "80.00 V" in text  # √(32 W · 200 Ω)
    assert "in 1 a bus ran away" in text and "with brake.resistance=200: the bus of main rose" in text


def test_a_supply_that_the_script_turns_down_has_not_run_away(files):
    script = {"dip": {"time": 0.3, "parameter": "batteries.main.voltage", "value": 15}}
    found = figures("replay", *files(rolling(np.arange(101) / 100), base={**ON_SUPPLY, "script": script}))
    assert not found["batteries"]["main"]["bus_ran_away"]


def test_a_sweep_varies_a_switch(files):
    text = run("sweep", *files(braking(), {"g.driver.overvoltage": 36}, WHEELS), "--vary", "charge_blocked=false,true")
    rows = {line.split()[0]: line for line in text.splitlines() if line}
    assert "overvoltage trip" in rows["true"] and "trip" not in rows["false"]


def test_a_sweep_of_the_diodes_says_why_they_change_little(files):
    found = figures("sweep", *files(braking(), base=WHEELS), "--vary", "diodes=false,true")
    assert [one["values"]["diodes"] is True for one in found["variants"]] == [False, True]
    assert any("diodes change little" in note for note in found["notes"])


@pytest.mark.parametrize("base", [WHEELS, ON_CELLS])
def test_an_early_trip_that_restarts_is_where_joints_fall_short_and_no_matter_of_units(files, base):
    changes = {"g.driver.restart_delay": 0.3, "g.driver.overvoltage": 36, "main.charge_blocked": True}
    found = figures("replay", *files(braking(), {**changes, "main.load_power": 5}, base))
    pack = found["batteries"]["main"]
    assert pack["run_limited_by"] == found["tripped_by"] == ["overvoltage"]
    assert pack["run_limited_time"] == pytest.approx(found["first_trip_time"], abs=0.011)
    assert found["limited_share"] > 0.5 and not any("measured_effort_unit" in note for note in found["notes"])
