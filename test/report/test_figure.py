import numpy as np
import pytest
from matplotlib.image import imread

from actuator_sim.errors import UserError
from actuator_sim.report.figure import Line, Panel, Row, extremes, save_figure


@pytest.mark.parametrize("seed", range(20))
def test_thinning_keeps_both_ends_and_every_lone_dip_and_peak(seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=random.integers(3, 50_000))
    values[random.random(len(values)) < 0.01] = np.nan
    dip, peak = random.choice(len(values), 2, replace=False)
    values[dip], values[peak] = -50, 50
    kept = extremes(values, buckets=100)
    assert {0, dip, peak, len(values) - 1} <= set(kept)
    assert len(kept) <= 202 and np.all(np.diff(kept) > 0) and kept[-1] < len(values)


def test_a_dip_of_one_sample_in_a_million_is_drawn(tmp_path):
    time, voltage = np.arange(1e6), np.full(1_000_000, 24.0)
    voltage[654_321] = 3
    save_figure(
        tmp_path / "plot.png", [Row(r"$\bad{$", [Panel([Line(time, voltage, color="#ff0000")])], from_zero=True)]
    )
    image = imread(tmp_path / "plot.png")
    red_rows = ((image[..., 0] > 0.9) & (image[..., 1] < 0.3)).any(axis=1)
    assert red_rows.mean() > 0.5


def test_a_nearly_steady_value_is_labelled_in_full(tmp_path):
    save_figure(tmp_path / "plot.svg", [Row("charge", [Panel([Line(np.arange(2.0), np.array([100, 99.988]))])])])
    assert "<!-- 99.99" in (tmp_path / "plot.svg").read_text()


def test_no_file_is_overwritten_or_left_empty(tmp_path):
    rows = [Row("x", [Panel([Line(np.arange(2.0), np.arange(2.0))])])]
    (tmp_path / "mine.png").write_text("mine")
    with pytest.raises(FileExistsError):
        save_figure(tmp_path / "mine.png", rows)
    with pytest.raises(UserError, match="must end in"):
        save_figure(tmp_path / "plot.docx", rows)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
