import numpy as np
import pytest

from actuator_sim.report.envelope import Envelope


@pytest.mark.parametrize("count", [1, 8192, 8193, 100_000])
def test_each_stretch_has_the_extremes_of_its_rows_however_they_came(count):
    random, envelope = np.random.default_rng(count), Envelope(2)
    rows = random.normal(size=(count, 2))
    rows[random.random(count) < 0.3, 1] = np.nan
    for block in np.split(rows, np.sort(random.integers(0, count, 20))):
        envelope.add(block)
    firsts, lows, highs = envelope.read()
    assert min(count, 4096) <= len(firsts) <= 8192
    np.testing.assert_array_equal(lows, np.fmin.reduceat(rows, firsts.astype(int)))
    np.testing.assert_array_equal(highs, np.fmax.reduceat(rows, firsts.astype(int)))
