from pathlib import Path

import numpy as np
import pytest

from actuator_sim.fit.battery.log import Log
from actuator_sim.fit.battery.segments import split_log, thin


def log_with_gap(seconds, current, hidden=None):
    """Return 200 rows, a second apart but for one gap, over which a counter, if any, saw ``hidden`` [A·s]."""
    dt = np.r_[0, np.ones(99), seconds, np.ones(99)]
    counted = None if hidden is None else np.where(dt == seconds, hidden, current * dt)
    return Log(Path("log.csv"), np.cumsum(dt), current, 4 - 0.1 * current, None, counted, [])


def test_a_counter_bridges_a_gap_with_its_own_charge():
    log = log_with_gap(3000, np.ones(200), hidden=720)
    (segment,) = split_log(log, 2, 4, 25)
    assert segment.depth[-1] == pytest.approx((198 + 720) / 3600 / 4)
    np.testing.assert_allclose(segment.time[segment.rows > 0], log.time)
    np.testing.assert_allclose(segment.voltage[segment.rows > 0], log.voltage / 2)
    assert "bridged" in log.notes[0]


@pytest.mark.parametrize("hidden", [None, np.nan])
def test_a_long_gap_without_a_count_starts_a_new_run(hidden):
    log = log_with_gap(3000, np.ones(200), hidden)
    assert [segment.dt.sum() for segment in split_log(log, 1, 1, 25)] == [99, 99]
    assert "judged from the voltage" in log.notes[0]


def test_a_dropout_gets_the_mean_current_and_not_the_next_rows():
    (segment,) = split_log(log_with_gap(30, np.where(np.arange(200) == 100, 50.0, 2.0)), 1, 1, 25)
    assert segment.depth[-1] * 3600 == pytest.approx(2 * (198 + 30))


def test_a_cell_that_cools_before_its_first_load_has_the_ambient_temperature_only_then():
    time, current = np.arange(200.0), np.repeat([0.0, 2.0], 100)
    temperature = np.r_[np.linspace(17, -10, 100), np.linspace(-10, -5, 100)]
    (segment,) = split_log(Log(Path("log.csv"), time, current, 4 - current / 10, temperature, None, []), 1, 1, 25)
    assert segment.ambient == -10
    np.testing.assert_array_equal(segment.temperature, np.r_[np.full(100, -10), temperature[100:]])


@pytest.mark.parametrize("seed", range(5))
def test_thinning_keeps_time_charge_and_rows(seed):
    random = np.random.default_rng(seed)
    current = np.repeat(random.normal(size=500), 10)
    time = np.cumsum(random.choice([0, 0.1, 1], 5000, p=[0.05, 0.9, 0.05]))
    (segment,) = split_log(Log(Path("log.csv"), time - time[0], current, 4 - current / 10, None, None, []), 1, 1, 25)
    few, ends = thin(segment, 800, 1.0)
    assert 400 < len(ends) < 1000
    np.testing.assert_allclose(
        np.cumsum(few.dt * few.current), np.cumsum(segment.dt * segment.current)[ends], atol=1e-6
    )
    assert (few.dt.sum(), few.rows.sum()) == pytest.approx((segment.dt.sum(), 5000))
