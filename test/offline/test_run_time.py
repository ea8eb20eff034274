"""Run times against closed forms, and against the same recording played to the end in real time."""

import re
from pathlib import Path

import numpy as np
import pytest
from recordings import COLD, ROBOT, figures, holding, joints, merged, number, run, swinging
from setups import BATTERY_ONLY, vary

from actuator_sim.offline import run_time
from actuator_sim.pipeline.tape import Tape

IDEAL_CELLS = {**COLD, "main.resistance": 0}


def pack(*arguments):
    return figures("replay", *arguments)["batteries"]["main"]


def packs(*arguments):
    return [variant["batteries"]["main"] for variant in figures("sweep", *arguments)["variants"]]


@pytest.mark.parametrize("capacity", [0.01, 10, 150])
@pytest.mark.parametrize(("cutoff", "volts", "cause"), [(0, 3.5, "empty"), (3.5, 3.75 / 2, "under-voltage")])
def test_a_steady_power_lasts_as_long_as_the_energy_above_the_cut_off(files, capacity, cutoff, volts, cause):
    found = pack(*files(holding(1), {**IDEAL_CELLS, "main.capacity_ah": capacity, "main.cutoff_voltage": cutoff}))
    assert found["run_time_cause"] == cause
    assert found["run_energy_wh"] == pytest.approx(6 * volts * capacity, rel=0.01, abs=20 * 0.11 / 3600)
    assert found["run_time"] == pytest.approx(found["run_energy_wh"] * 3600 / 20, rel=0.002)


@pytest.mark.parametrize("preset", ["lead_acid", "li_ion", "lfp"])
def test_a_shortened_run_ends_when_the_whole_one_does(files, monkeypatch, preset):
    lead = preset == "lead_acid"
    battery = {"preset": preset, "series_cells": 12 if lead else 7, "capacity_ah": 3, "load_power": 20}
    robot = {**ROBOT, "batteries": {"main": {**battery, "cutoff_voltage": 1.7 if lead else 2.6}}}
    inputs = *files(swinging(4), {"g.drive.kp": 4}, robot), "--vary", "main.ambient_temperature=-10,25"
    monkeypatch.setattr(run_time, "_WORK", 1)  # as in the largest sweep
    shortened = packs(*inputs)
    whole = packs(*inputs, "--repeat", int(1.1 * shortened[1]["run_time"] / 4))
    for short, real in zip(shortened, whole, strict=True):
        assert real["run_time"] == real["first_cutoff_time"] > 600
        assert (short["cutoffs"], short["run_time_cause"]) == (0, real["first_cutoff_cause"])
        assert short["run_time"] == pytest.approx(real["run_time"], rel=0.02)
        assert short["run_energy_wh"] == pytest.approx(real["run_energy_wh"], rel=0.02)
    assert shortened[0]["run_time"] < shortened[1]["run_time"]


def test_pulses_do_not_overheat_a_winding_in_a_shortened_run(files, monkeypatch):
    bag = merged(holding(1.99, (0.3, 0.3)), holding(6, (0.02, 0.02), begin=2))
    inputs = files(bag, {"main.capacity_ah": 3, "main.cutoff_voltage": 3.1, "main.load_power": 20})
    monkeypatch.setattr(run_time, "_WORK", 1)
    short = pack(*inputs)
    real = packs(*inputs, "--vary", "series_cells=6,7", "--repeat", int(1.1 * short["run_time"] / 8))[0]
    assert short["run_time"] == pytest.approx(real["first_cutoff_time"], rel=0.015)


@pytest.mark.parametrize("delay", [{"time": 0.003}, {"time": 0.05}, {"time": None, "delay_steps": 2}])
def test_a_delay_does_not_keep_ticks_from_being_thinned(files, monkeypatch, delay):
    times = np.arange(2001) / 1000
    states = [(time, "/joint_states", joints(time, [5 * time] * 2, [5] * 2)) for time in times]
    commands = [(time, "/joint_commands", joints(time, [5 * time + 0.4] * 2)) for time in times]
    delay = {f"g.input_processors.delay.{key}": value for key, value in delay.items()}
    inputs = files(merged(commands, states), {**IDEAL_CELLS, **delay, "rate": 1000})
    strides, thinned = [], Tape.thinned
    monkeypatch.setattr(Tape, "thinned", lambda *given: strides.append(given[1]) or thinned(*given))
    monkeypatch.setattr(run_time, "_WORK", 1)
    found = pack(*inputs)
    assert strides[-1] >= 5
    assert found["run_time"] == pytest.approx(6 * 3.5 * 10 / found["energy_wh"] * 2, rel=0.007)


def test_a_users_own_class_gets_the_same_run_time_as_its_law(files, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/how-to/custom-parts.md").read_text(encoding="utf-8")
    (tmp_path / "soft_spring.py").write_text(re.search(r"```python\n(# soft_spring\.py\n.*?)```", page, re.DOTALL)[1])
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "docs/example/actuators")
    monkeypatch.syspath_prepend(tmp_path)
    found = []
    for module in ("soft_spring_kernel", "soft_spring"):
        drive = {"g.drive.type": f"{module}:SoftSpring", "g.drive.kp": None, "g.drive.stiffness": 9, "g.drive.limit": 5}
        found.append(pack(*files(holding(0.2), {**COLD, **drive, "main.cutoff_voltage": 3.6}))["run_time"])
    assert found[0] == pytest.approx(found[1], rel=0.005)


def test_a_pack_that_ends_within_minutes_is_run_in_real_time(files):
    battery = {"preset": "lfp", "series_cells": 7, "capacity_ah": 1, "load_power": 20, "cutoff_voltage": 2.6}
    set_up = files(swinging(4), {"g.drive.kp": 4}, {**ROBOT, "batteries": {"main": battery}})
    inputs = *set_up, "--vary", "main.ambient_temperature=-10,25"
    cold, whole = packs(*inputs)[0], packs(*inputs, "--repeat", 10)[0]
    assert cold["cutoffs"] == 0 and cold["run_time"] == pytest.approx(whole["first_cutoff_time"], abs=0.02)


def test_thinned_ticks_do_not_fall_in_step_with_the_commands(files, monkeypatch):
    times = np.arange(4001) / 1000
    states = [(time, "/joint_states", joints(time, [10 * time] * 2, [10] * 2)) for time in times]
    commands = [(time, "/joint_commands", joints(time, [10 * time + 0.1] * 2)) for time in times[::20]]
    inputs = files(merged(commands, states), {**IDEAL_CELLS, "main.load_power": 5, "rate": 1000})
    monkeypatch.setattr(run_time, "_WORK", 1)
    found = pack(*inputs)
    assert found["run_time"] == pytest.approx(6 * 3.5 * 10 / found["energy_wh"] * 4, rel=0.007)


def test_a_run_ends_at_its_first_trip_whenever_that_comes(files):
    inputs = files(holding(1), IDEAL_CELLS)  # 20 W: 0.83 A when full, and 1.11 A when empty
    early, late, never = packs(*inputs, "--vary", "overcurrent=0.5,1,100")
    assert [one["run_time_cause"] for one in (early, late, never)] == ["over-current", "over-current", "empty"]
    assert early["run_time"] == pytest.approx(0.1, abs=0.011)
    assert late["run_time"] == pytest.approx(10 * (2 / 3) * (24 + 20) / 2 / 20 * 3600, rel=0.005)


def test_time_scale_changes_neither_the_run_time_nor_what_the_pack_gives(files):
    inputs = files(holding(2), {**COLD, "main.capacity_ah": 0.2, "main.cutoff_voltage": 3.2})
    plain = pack(*inputs)
    script = {"script.fast": {"time": 1, "parameter": "batteries.main.time_scale", "value": 50}}
    others = (
        pack(*inputs, "--set", "time_scale=1000"),
        pack(*files(holding(2), {**COLD, "main.capacity_ah": 0.2, "main.cutoff_voltage": 3.2, **script})),
        *packs(*inputs, "--vary", "time_scale=0,1,60"),
    )
    assert others[0]["cutoffs"]
    for other in others:
        assert other["run_time"] == pytest.approx(plain["run_time"], rel=0.005)
        assert other["run_energy_wh"] == pytest.approx(plain["run_energy_wh"], rel=0.005)


def test_the_script_keeps_real_time_beyond_the_recordings_end(files):
    script = {"script.heater": {"time": 100, "parameter": "batteries.main.load_power", "value": 80}}
    found = pack(*files(holding(1), {**IDEAL_CELLS, "main.capacity_ah": 1, **script}))
    assert found["run_time"] == pytest.approx(100 + (21 * 3600 - 20 * 100) / 100, rel=0.005)


def test_a_pack_that_outlasts_the_limit_gets_a_bound_and_no_figure(files):
    inputs = files(holding(1, (0, 0)))
    found = pack(*inputs)
    assert (found["run_time"], found["run_time_more_than"]) == (None, run_time.LONGEST)
    assert "more than 1000.0 h" in run("replay", *inputs)


def test_each_pack_has_its_own_end(files):
    cells = BATTERY_ONLY["batteries"]["main"]
    set_up = {"batteries": {"main": cells, "small": {**cells, "capacity_ah": 0.1}}, "rate": 100}
    entries = [(time, f"/{name}/load_current", number(2)) for time in (0, 2) for name in ("main", "small")]
    found = figures("replay", *files(entries, base=vary(set_up)))["batteries"]
    assert [found[name]["run_time"] for name in ("main", "small")] == pytest.approx([18_000, 180], rel=0.01)


def test_the_summary_says_when_joints_fall_short_before_the_end(files):
    inputs = files(holding(1, (1.05, 0)), {**IDEAL_CELLS, "main.capacity_ah": 100})  # 21 V: half of the charge
    found = pack(*inputs)
    assert found["run_limited_by"] == ["voltage"]
    assert found["run_limited_time"] == pytest.approx(50 * 22.5 / 21**2 * 3600, rel=0.01)
    assert "joints fall short from" in run("replay", *inputs)


def test_a_servo_takes_the_same_power_while_its_pack_runs_down(files):
    servo = {"g.drive.type": "servo", "g.drive.kp": 1, "g.drive.error_gain": 1}
    found = pack(*files(holding(1, (0.25, 0)), {**IDEAL_CELLS, **servo}))  # a quarter of 24 V on 1 Ω
    assert found["run_time"] == pytest.approx(6 * 3.5 * 10 / 36 * 3600, rel=0.005)


def test_without_running_down_only_a_trip_in_the_recording_is_a_run_time(files):
    tripped, on = packs(*files(holding(1)), "--vary", "overcurrent=0.5,100", "--no-run-time", "--repeat", 2)
    assert (tripped["run_time"], on["run_time"], on["run_time_more_than"]) == (tripped["first_cutoff_time"], None, None)
