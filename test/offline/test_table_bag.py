"""Tables as logs."""

import numpy as np
import pytest
from recordings import figures, refusal, run, ticks, write_bag
from robot_logs import NO_DRAG, PLAIN, bag_entries, robot_log, without, write_table
from setups import vary, write_parameters

LOG = robot_log(seconds=2, load_current=3.0, **NO_DRAG)


@pytest.fixture
def params(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_parameters(tmp_path / "robot.yaml", PLAIN)


@pytest.fixture
def table(tmp_path):
    return lambda columns, **options: write_table(tmp_path / "log.csv", columns, **options)


def renamed(columns, **titles):
    return {titles.get(name.replace("/", "_"), name): cells for name, cells in columns.items()}


def test_a_table_plays_as_its_bag_does_and_as_the_closed_form_says(params, table, tmp_path):
    played, of_bag = ticks(params, table(LOG)), ticks(params, write_bag(tmp_path / "bag", bag_entries(LOG)))
    for name in ("time", "main/voltage", "main/current"):
        assert played[name] == pytest.approx(LOG[name], rel=1e-4)  # float32
        assert played[name] == pytest.approx(of_bag[name], rel=1e-6)


def test_units_in_the_header_and_decimal_commas_give_the_same(params, table):
    scaled = LOG | {"time": 1000 * LOG["time"] + 5000, "main/voltage": 1000 * LOG["main/voltage"]}
    scaled["a/velocity"] = LOG["a/velocity"] * 30 / np.pi
    titles = {"time": "Time [ms]", "main_voltage": "main/voltage (mV)", "a_velocity": "a / velocity (RPM)"}
    found = figures(
        "replay", params, table(renamed(scaled, **titles, b_effort="b/effort [A]"), separator=";", mark=",")
    )
    assert found["duration"] == pytest.approx(2)
    assert max(errors["rms"] for errors in found["measured"].values()) < 1e-3


def test_headers_in_capitals_give_the_same(params, table):
    clean = figures("replay", params, table(LOG))
    capitals = figures("replay", params, table({name.upper(): cells for name, cells in LOG.items()}))
    assert capitals | {"plot": None} == clean | {"plot": None}


def test_positions_stand_in_for_velocities(params, table):
    columns = without(LOG, "a/velocity") | {"a/position": np.cumsum(LOG["a/velocity"]) / 100}
    found = figures("replay", params, table(columns))
    current = ticks(params, "log.csv")["main/current"]
    assert current[1:] == pytest.approx(LOG["main/current"][1:], rel=1e-4)  # the first row has no speed
    assert "velocity is estimated from positions for a" in found["notes"]
    assert not [note for note in found["notes"] if "dropped" in note or "contradict" in note]


def test_empty_cells_are_not_zeros(params, table):
    thinned = LOG | {name: np.where(np.arange(201) % 2, np.nan, LOG[name]) for name in ("a/velocity", "main/current")}
    errors = figures("replay", params, table(thinned))["measured"]
    assert (errors["main/current"]["readings"], errors["main/voltage"]["readings"]) == (101, 201)
    assert errors["main/current"]["rms"] < 1e-3 and errors["main/voltage"]["rms"] < 1e-3


def test_a_long_gap_in_a_joint_is_neither_played_nor_scored(params, table):
    gap = (LOG["time"] > 0.505) & (LOG["time"] < 1.495)
    found = figures("replay", params, table(LOG | {"b/effort": np.where(gap, np.nan, LOG["b/effort"])}))
    assert (found["duration"], found["not_counted"]) == pytest.approx((1, 1), abs=1e-3)
    assert found["measured"]["main/voltage"]["readings"] == 201 - 99
    assert found["measured"]["main/voltage"]["rms"] < 0.1  # the two rows beside the gap share one time
    assert any("99 rows" in note and "b/effort" in note for note in found["notes"])


def test_what_is_not_used_is_named(params, table):
    extra = {"imu/yaw": LOG["time"], "c/velocity": LOG["time"], "spare/voltage": LOG["time"]}
    notes = "\n".join(figures("replay", params, table(LOG | extra))["notes"])
    assert "not used: imu/yaw" in notes and "lacks these joints of log.csv: c" in notes
    assert "spare/voltage is not used" in notes


def test_the_only_battery_may_have_another_name(params, table):
    columns = {name.replace("main/", "pack/"): cells for name, cells in LOG.items()}
    assert figures("replay", params, table(columns))["measured"]["main/current"]["rms"] < 1e-3


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        (without(LOG, "time"), "A log has the columns time"),
        (without(LOG, "velocity"), "no JOINT/velocity or JOINT/position of a, b"),
        (without(LOG, "effort"), "no JOINT/effort"),
        (LOG | {"time": LOG["time"] % 1}, "line 102: '0' goes back in time"),
        (LOG | {"time": 0 * LOG["time"]}, "no time passes"),
        (LOG | {"time": 1000 * LOG["time"]}, "'time (ms)'"),
        (LOG | {"a/Effort": LOG["time"]}, "a/Effort twice"),
        (renamed(LOG, a_velocity="a/velocity (counts)"), "unknown unit"),
        (renamed(LOG, a_effort="a/effort (N·m)"), "actuators.g.measured_effort_unit to effort"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(params, table, columns, cause):
    assert cause in refusal("replay", params, table(columns))


def test_options_for_bags_are_refused(params, table):
    log = table(LOG)
    assert "is a table" in refusal("replay", params, log, "--states", "/joint_states")
    assert "is a table" in refusal("replay", params, log, "--battery", "/bms")
    assert "give it alone" in refusal("replay", params, log, log)
    assert "would replace" in refusal("replay", params, log, "-o", log, "--force")


def test_a_table_of_loads_alone_drives_a_battery(params, table):
    write_parameters(params, vary(PLAIN, joints=None, effort_source=None) | {"actuators": {}})
    params.write_text(params.read_text().replace("    actuators: {}\n", ""))
    found = figures("replay", params, table({"time": LOG["time"], "main/load_current": 0 * LOG["time"] + 10}))
    volts = (23.5 + np.sqrt(23.5**2 - 4 * 0.15 * 12)) / 2
    assert found["batteries"]["main"]["mean_current"] == pytest.approx(10 + 12 / volts, rel=2e-3)


def test_sweep_and_plot_take_a_table(params, table, tmp_path):
    swept = figures("sweep", params, table(LOG), "--vary", "main.resistance=0.15,0.3")["variants"]
    lowest = [variant["batteries"]["main"]["lowest_voltage"] for variant in swept]
    assert lowest[0] == pytest.approx(LOG["main/voltage"].min(), rel=1e-4) and lowest[1] < lowest[0]
    sparse = LOG | {"main/voltage": np.where(np.arange(201) % 5, np.nan, LOG["main/voltage"])}
    assert f"lowest {np.nanmin(sparse['main/voltage']):.2f} V" in run("plot", table(sparse))
    assert (tmp_path / "log.png").stat().st_size > 10_000
