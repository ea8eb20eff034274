"""Statistics and trips of a few ticks, worked out by hand. The supply is 24 V behind 0.2 Ω, and all share a kernel."""

import pytest
from setups import HEAT, POWERED, vary

from actuator_sim import Pipeline
from actuator_sim.config.load import load
from actuator_sim.flags import Limit

DRIVER = {"undervoltage": 12, "overvoltage": 40, "overtemperature": 100, "restart_delay": 0.5}
WATCHED = vary(POWERED, {"g.driver": DRIVER, **{f"g.motor.{key}": value for key, value in HEAT.items()}})
DT = 0.25
UNPLUGGED = "batteries.main.faults.disconnected"


def build(changes=None, worlds=1):
    return Pipeline(load(vary(WATCHED, changes)), worlds, "cpu", statistics=True)


def draw(pipe, *currents):
    """Take a tick at each of these loads [A], and return the first joint's trips in each."""
    trips = []
    for current in currents:
        pipe.inputs.load_current[:] = current
        pipe.step(DT)
        trips.append(pipe.outputs.trips[0, 0])
    return trips


def total(pipe, owner, *keys):
    return [pipe.statistics.total.field(owner, key)[0, 0] for key in keys]


def test_peaks_outlast_a_charge_that_flows_back():
    pipe = build()
    draw(pipe, 10, 30, -20, 0)
    found = total(pipe, "battery", "charge", "most_charge", "peak_current", "highest_voltage", "lowest_voltage")
    assert found == pytest.approx([20 * DT, 40 * DT, 30, 24, 18])  # this model never passes 24 V


def test_a_pack_that_is_off_does_not_sag():
    pipe = build()
    draw(pipe, 30)
    pipe.set(UNPLUGGED, True)
    draw(pipe, 30)
    assert total(pipe, "battery", "deepest_sag") == pytest.approx([6 / 24])


def test_only_ticks_at_the_floor_count_as_time_there():
    pipe = build({"main.min_voltage": 20})
    draw(pipe, 10, 30, 30, 10, 10)
    assert total(pipe, "battery", "floor_time", "floored") == [2 * DT, 1]


def test_the_headroom_is_what_the_supply_has_over_the_need_at_the_highest_duty():
    pipe = build({"g.clamping.current_duty.max_duty": 0.8, "main.resistance": 0})
    pipe.inputs.velocity[:], pipe.inputs.feedforward[:] = [10, -10], [1, -2]  # 5 V of back-EMF, and 2 A or 4 A in 1 Ω
    pipe.step(1e-4)
    found = pipe.statistics.total.field("joint", "least_headroom")[0]
    assert found == pytest.approx([24 - 7 / 0.8, 24 - 9 / 0.8], rel=1e-4)  # the winding has warmed a little


def test_the_hottest_winding_is_remembered_after_it_has_cooled():
    pipe = build()
    pipe.inputs.feedforward[:] = 4
    draw(pipe, 0, 0, 0)
    pipe.inputs.feedforward[:], hot = 0, pipe.outputs.motor_temperature[0, 0]
    draw(pipe, 0, 0, 0)
    assert total(pipe, "joint", "hottest") == [hot] and hot > pipe.outputs.motor_temperature[0, 0] > 26


def test_a_pause_leaves_out_its_ticks_and_its_resets():
    pipe = build()
    draw(pipe, 10)
    with pipe.statistics.paused():
        draw(pipe, 30)
        pipe.reset()
    draw(pipe, 20)
    assert total(pipe, "battery", "duration", "charge", "peak_current") == pytest.approx([2 * DT, 30 * DT, 20])


def test_a_reset_of_one_world_clears_its_float64_sums_and_no_others():
    pipe = build(worlds=4)
    draw(pipe, 10)
    pipe.reset([2])
    assert pipe.statistics.total.field("battery", "charge")[:, 0] == pytest.approx([2.5, 2.5, 0, 2.5])


def test_each_trip_waits_out_the_whole_restart_delay_and_the_first_keeps_its_date():
    pipe, low = build(), Limit.UNDERVOLTAGE
    assert draw(pipe, 0, 70, 0, 0, 0, 70, 0, 0, 0) == [0, 0, low, low, 0, 0, low, low, 0]
    assert total(pipe, "battery trips", "first_trip", "later_charge") == pytest.approx([2 * DT, 70 * DT])
    assert total(pipe, "joint trips", "joint_count", "joint_first") == [2, 3 * DT]


def test_the_first_latched_trip_dates_the_stop():
    pipe = build({"g.driver.restart_delay": None})
    draw(pipe, 0, 70, 10, 10, 10)
    found = total(pipe, "battery trips", "first_stop", "stop_causes", "stopped_energy")
    assert found == pytest.approx([2 * DT, Limit.UNDERVOLTAGE, 3 * DT * 10 * 22])


def test_the_lowest_voltage_after_a_trip_leaves_out_a_pack_that_is_off():
    pipe = build()
    draw(pipe, 70, 10)
    pipe.set(UNPLUGGED, True)
    draw(pipe, 10, 10)
    assert total(pipe, "battery trips", "later_lowest") == pytest.approx([22])


def test_a_driver_that_is_both_hot_and_short_of_voltage_names_both():
    pipe = build()
    draw(pipe, 70)
    pipe.set("actuators.g.driver.overtemperature", 20)
    assert draw(pipe, 0) == [Limit.UNDERVOLTAGE | Limit.OVERTEMPERATURE]
