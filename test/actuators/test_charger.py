"""A pack on its charger: empty and overloaded, or full."""

import itertools

import numpy as np
import pytest
from setups import BATTERY_ONLY, ON_CELLS, vary

from actuator_sim import Pipeline
from actuator_sim.config.load import load
from actuator_sim.config.presets import preset_names
from actuator_sim.flags import Cutoff
from actuator_sim.loop.battery_state import BatteryReader

CHARGER = {"main.charger.current": 4, "main.charger.voltage": 24.6}
CHARGING, DISCHARGING, FULL = 1, 2, 4  # of sensor_msgs/BatteryState


def docked(base, changes):
    pipe = Pipeline.from_parameters(vary(base, CHARGER | changes))
    pipe.inputs.charger_connected[:] = True
    return pipe


@pytest.mark.parametrize(("cutoff", "cause"), [(0, Cutoff.EMPTY), (2.96, Cutoff.UNDER_VOLTAGE)])
def test_a_load_beyond_the_charger_ends_with_the_packs_charge_and_a_lighter_one_lets_it_charge(cutoff, cause):
    keys = {"initial_state_of_charge": 0.02, "time_scale": 30, "cutoff_voltage": cutoff, "cutoff_latch": True}
    pipe = docked(BATTERY_ONLY, {f"main.{key}": value for key, value in keys.items()})
    pipe.inputs.load_current[:], given = 9, 0.0
    for _ in range(1500):
        pipe.step(0.02)
        given += pipe.outputs.current[0, 0] * 0.02 * 30 / 3600
    # At 5 A the cut-off voltage is met at 1 %, and its delay is another 3 s to the pack.
    assert given == (pytest.approx(0.1 + 5 * 3 / 3600, abs=1e-3) if cutoff else pytest.approx(0.2, rel=1e-4))
    assert pipe.outputs.cutoff[0, 0] == cause
    pipe.inputs.load_current[:] = 3
    pipe.step(0.02)
    assert (pipe.outputs.cutoff[0, 0], pipe.outputs.current[0, 0]) == (0, -1)


def test_motors_on_an_empty_pack_get_no_more_than_the_charger_gives():
    pipe = docked(ON_CELLS, {"main.initial_state_of_charge": 0})
    pipe.inputs.feedforward[:], taken, supplied, cutoffs = 6, 0.0, 0.0, []
    for _ in range(2000):
        pipe.step(0.01)
        taken += np.sum(pipe.outputs.motor_current**2) * 0.01
        supplied += 4 * pipe.outputs.voltage[0, 0] * 0.01
        cutoffs.append(pipe.outputs.cutoff[0, 0])
    assert taken == pytest.approx(supplied, rel=0.1)  # each try's first and last tick are not shared out
    spells = [len(list(ticks)) for cause, ticks in itertools.groupby(cutoffs) if cause]
    assert len(spells) > 3 and set(spells[:-1]) == {200}, "it stays off for off_time each time"


def test_a_step_longer_than_the_charge_lasts_takes_only_that_charge():
    pipe = Pipeline.from_parameters(vary(BATTERY_ONLY, {"main.initial_state_of_charge": 0.1}))
    pipe.inputs.load_current[:] = 5
    pipe.step(3600)
    assert (pipe.outputs.current[0, 0], pipe.outputs.state_of_charge[0, 0]) == (pytest.approx(1, rel=1e-5), 0)


def test_the_charger_follows_the_motors_of_a_full_pack_within_the_tick():
    pipe, random = docked(ON_CELLS, {"main.load_power": 10}), np.random.default_rng(0)
    for _ in range(100):
        pipe.inputs.feedforward[:], pipe.inputs.load_current[:] = random.uniform(-2, 2, 2), random.uniform(0, 2)
        pipe.step(0.01)
        assert (pipe.outputs.current[0, 0], pipe.outputs.voltage[0, 0]) == (0, pytest.approx(24))


@pytest.mark.parametrize("preset", preset_names("batteries"))
@pytest.mark.parametrize("margin", [1.0, 1.08])
def test_a_charge_ends_full_at_no_current_and_stays_so_at_any_scale_and_step(preset, margin):
    keys = {"preset": preset, "series_cells": 8, "capacity_ah": 10, "initial_state_of_charge": 0.93, "load_power": 20}
    pipe, random = Pipeline(load({"batteries": {"main": keys}}), statistics=True), np.random.default_rng(0)
    full_voltage = 8 * pipe.config.batteries[0].model.specs[0].values["ocv_voltage"][-1]
    pipe.set("batteries.main.charger.voltage", margin * full_voltage)
    pipe.set("batteries.main.charger.current", 8)
    pipe.inputs.charger_connected[:] = True
    for scale, dt in ((1, 10.0), (60, 0.1), (1000, 0.01), (1000, 0.1), (1e5, 0.02)):
        pipe.set("batteries.main.time_scale", scale)
        pipe.reset()
        reader, statuses = BatteryReader(pipe), []
        for _ in range(max(50, round(40000 / (scale * dt)))):
            pipe.inputs.load_current[:] = random.uniform(0, 1)
            pipe.step(dt)
            reading, _ = reader.take()[0]
            statuses.append(reading.status)
        # A tick of over 1 % of the charge can pass the charger's voltage, and the load then takes that back.
        told = [status for status in statuses if status != DISCHARGING or scale * dt < 45]
        assert [status for status, _ in itertools.groupby(told)] in ([CHARGING, FULL], [FULL]), (scale, dt)
        assert statuses.count(DISCHARGING) <= 3
        assert abs(reading.current) < 0.05 and reading.percentage > 0.99
