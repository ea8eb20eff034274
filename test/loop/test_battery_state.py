"""The batteries' messages."""

import pytest
from loop_rig import PATIENT, Rig
from setups import BATTERY_ONLY, POWERED, vary

from actuator_sim import Pipeline
from actuator_sim.config.load import load
from actuator_sim.loop.battery_state import BatteryReader


def dip(rig):
    """9 ms at rest and 1 ms at 10 A, which is 22 V."""
    for step, current in ((0, 0.0), (0.004, 0.0), (0.001, 10.0), (0.005, 0.0)):
        rig.load(current)
        rig.state(after=step)


def test_a_message_holds_the_means_over_time_and_the_lowest_voltage():
    rig = Rig(vary(POWERED, **PATIENT))
    dip(rig)
    rig.wait(0.011)
    (reading, lowest), (later, later_lowest) = rig.reports[-2:]
    assert (reading.voltage, reading.current, lowest) == pytest.approx((23.8, -1, 22))
    assert (later.voltage, later.current, later_lowest) == (24, 0, 24)


def test_diagnostics_and_messages_each_see_a_dip_once():
    rig = Rig(vary(POWERED, battery_rate=0.1, **PATIENT))
    dip(rig)
    seen = [rig.health.close_period(rig.now)[-1].values["lowest voltage [V]"] for _ in range(2)]
    rig.wait(10)
    assert seen == ["22.000", "24.000"] and rig.reports[-1][1] == 22


@pytest.mark.parametrize(("rate", "messages"), [(100, 100), (10, 10), (0, 500)])
def test_messages_come_at_the_battery_rate_with_states_or_without(rate, messages):
    rig = Rig(vary(POWERED, battery_rate=rate, rate=500))
    rig.state(after=0)
    for running in (True, False):
        rig.wait(0.001 if running else 0.5)
        before = len(rig.reports)
        for _ in range(500):
            rig.state(after=0.002) if running else rig.wait(0.002)
        assert len(rig.reports) - before == pytest.approx(messages, abs=1)


@pytest.mark.parametrize(
    ("charge", "load", "status", "health"), [(0.5, 2, 2, 1), (0.5, -2, 1, 1), (1, -2, 4, 1), (0, 2, 3, 3)]
)
def test_status_and_health_follow_the_message_definition(charge, load, status, health):
    rig = Rig(vary(BATTERY_ONLY, {"main.initial_state_of_charge": charge}))
    rig.load(load)
    rig.wait(0.05)
    reading = rig.reports[-1][0]
    assert (reading.status, reading.health, reading.present, reading.cells) == (status, health, True, 6)
    assert reading.percentage == pytest.approx(charge, abs=1e-4) and reading.capacity == pytest.approx(10)


def test_a_charge_that_has_tapered_reads_full_until_its_current_has_doubled():
    pipe = Pipeline(load(vary(BATTERY_ONLY, {"main.initial_state_of_charge": 0.97})), statistics=True)
    reader, statuses = BatteryReader(pipe), []
    for current in (0.101, 0.099, 0.101, -0.01, 0.21):  # into a pack of 10 Ah
        pipe.inputs.load_current[:] = -current
        pipe.inputs.charger_connected[:] = True
        pipe.step(0.01)
        statuses.append(reader.take()[0][0].status)
    assert statuses == [1, 4, 4, 4, 1]
