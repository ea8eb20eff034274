"""What switches a pack off, and what lets it back. Half full, it is 3.5 V a cell behind 10 mΩ. All share a kernel."""

import pytest
from setups import BATTERY_ONLY, vary

from actuator_sim import Pipeline
from actuator_sim.flags import Cutoff

DT = 0.125
PACK = {"initial_state_of_charge": 0.5, "thermal_resistance": 1, "thermal_time_constant": 1e4, "off_time": 2 * DT}
PACK |= {"cutoff_delay": DT, "overvoltage_delay": 2 * DT, "overcurrent_delay": 3 * DT, "overtemperature_delay": 4 * DT}


def pack(**keys):
    return Pipeline.from_parameters(vary(BATTERY_ONLY, {f"main.{key}": value for key, value in (PACK | keys).items()}))


def cutoffs(pipe, ticks, current=0):
    """Return the cut-off in each of these ticks, at a load [A]."""
    pipe.inputs.load_current[:], found = current, []
    for _ in range(ticks):
        pipe.step(DT)
        found.append(pipe.outputs.cutoff[0, 0])
    return found


@pytest.mark.parametrize(
    ("limit", "current", "ticks", "cause"),
    [
        ({"cutoff_voltage": 3.3}, 40, 1, Cutoff.UNDER_VOLTAGE),
        ({"overvoltage": 3.7}, -40, 2, Cutoff.OVER_VOLTAGE),
        ({"overcurrent": 30}, 40, 3, Cutoff.OVER_CURRENT),
        ({"overcurrent": 30}, -40, 3, Cutoff.OVER_CURRENT),
        ({"overtemperature": 20}, 0, 4, Cutoff.OVER_TEMPERATURE),
    ],
)
def test_each_limit_has_its_own_delay_and_the_current_counts_either_way(limit, current, ticks, cause):
    assert cutoffs(pack(**limit), ticks + 1, current) == [0] * ticks + [cause]


@pytest.mark.parametrize(
    ("limit", "cause", "within"),
    [({"cutoff_voltage": 3.6}, Cutoff.UNDER_VOLTAGE, 0.7), ({"overvoltage": 3.4}, Cutoff.OVER_VOLTAGE, 0.3)],
)
def test_a_pack_stays_off_until_its_voltage_at_rest_is_within_the_limit(limit, cause, within):
    pipe = pack(**limit)
    assert cutoffs(pipe, 12)[2:] == [cause] * 10
    pipe.set("batteries.main.state_of_charge", within)
    assert cutoffs(pipe, 2) == [0, 0]


@pytest.mark.parametrize(("latch", "cooled"), [(False, 0), (True, Cutoff.OVER_TEMPERATURE)])
def test_a_hot_pack_comes_back_5_k_under_its_limit_unless_it_latches(latch, cooled):
    pipe = pack(overtemperature=50, overtemperature_latch=latch)
    for temperature, cause in ((51, Cutoff.OVER_TEMPERATURE), (45.5, Cutoff.OVER_TEMPERATURE), (44.5, cooled)):
        pipe.set("batteries.main.temperature", temperature)
        assert cutoffs(pipe, 8)[-1] == cause


def test_a_bus_that_rises_past_a_pack_which_refuses_current_does_not_trip_it():
    pipe = pack(overvoltage=3.7, charge_blocked=True, brake={"voltage": 30, "resistance": 0.1})
    assert cutoffs(pipe, 8, -40) == [0] * 8 and pipe.outputs.voltage[0, 0] > 6 * 3.7
