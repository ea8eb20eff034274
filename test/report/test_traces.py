import math
import subprocess
import sys

import numpy as np
import pytest
from recordings import ROBOT, START, array, figures, holding, joints, make, number, refusal, run, write_bag
from setups import vary, write_parameters

from actuator_sim.report import overview, traces


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_dip_of_one_tick_survives_in_a_long_run(tmp_path):
    random = np.random.default_rng(0)
    voltage, dips = 24 + random.random(100_000), np.sort(random.choice(100, 5, replace=False) * 1000 + 7)
    voltage[dips] = 10 + np.arange(5)
    table = np.column_stack((np.arange(len(voltage)) / 1000, voltage))
    np.savetxt("long.csv", table, "%.3f", ",", header="time,main/voltage", comments="")
    found = traces.read_csv(tmp_path / "long.csv", False)
    time, kept = found.signals["voltage"]["main"]
    assert len(kept) < 5000
    assert time[kept < 20] == pytest.approx(dips / 1000)
    assert overview.figures(found)["batteries"]["main"] == {"lowest_voltage": 10, "lowest_voltage_time": dips[0] / 1000}


def test_a_dip_survives_in_a_long_bag_and_warp_is_not_loaded(tmp_path):
    entries = [(n / 100, "/r1/battery_voltage", number(12 if n == 20_001 else 24)) for n in range(34_000)]
    script = "import sys, actuator_sim.cli as c; c.main(sys.argv[1:]); assert 'warp' not in sys.modules"
    line = [sys.executable, "-c", script, "plot", write_bag(tmp_path / "run", entries), "-o", tmp_path / "run.png"]
    done = subprocess.run(line, capture_output=True, text=True, check=True, cwd=traces.__file__.rsplit("/", 3)[0])
    assert "lowest 12.00 V at 200.01 s" in done.stdout
    assert (tmp_path / "run.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("output", ["out", "out.csv"])
@pytest.mark.parametrize("correction", [False, True])
def test_a_replay_shows_the_joint_that_falls_short(tmp_path, output, correction):
    changes = {"g.motor.temperature_coefficient": 0, "effort_output": "correction" if correction else "total"}
    params = write_parameters(tmp_path / "robot.yaml", vary(ROBOT, changes))
    pack = figures("replay", params, write_bag(tmp_path / "in", holding(0.5, (1, 2))), "-o", output)["batteries"][
        "main"
    ]
    found = figures("plot", output, "-o", "out.svg", *["--correction"] * correction)
    assert found["joints"] == ["b"]
    assert found["peak_shortfall"] == {"b": pytest.approx(20 - 0.5 * pack["lowest_voltage"], rel=1e-4)}
    drawn = (tmp_path / "out.svg").read_text()
    assert all(label in drawn for label in ("voltage (V)", "current (A)", "charge (%)", "demanded", "delivered"))
    assert "exists" in refusal("plot", output, "-o", "out.svg")


def test_a_robots_own_recording_shows_what_it_has(tmp_path):
    bag = write_bag(tmp_path / "walk", holding(0.1))
    assert "none of the node's output" in run("plot", bag)
    assert figures("plot", bag, "--joint", "*", "--force")["joints"] == ["a", "b"]
    assert "Allowed: a, b" in refusal("plot", bag, "--joint", "c", "--force")
    assert "must end in" in refusal("plot", bag, "-o", "walk.doc")
    assert "nothing to plot" in refusal("plot", write_bag(tmp_path / "other", [(0, "/x", number(1))]))


@pytest.mark.parametrize("field", ["position", "velocity", "effort"])
@pytest.mark.parametrize("kind", ["named", "nameless", "array"])
def test_a_bag_of_commands_alone_shows_them(tmp_path, field, kind):
    def command(time):
        if kind == "array":
            return f"/actuator_sim/{field}_commands", array([0, time])
        return "/joint_commands", joints(time, **{field: [0, time]}, names="ab" if kind == "named" else "")

    bag = write_bag(tmp_path / "in", [(time, *command(time)) for time in np.arange(21) / 10])
    found = figures("plot", bag, "-o", "out.svg")
    assert found["joints"] == ["b" if kind == "named" else "joint_1"] and found["duration"] == pytest.approx(2)
    assert f"{field} (" in (tmp_path / "out.svg").read_text()


def battery(time, percentage, current, charge=math.nan):
    fields = dict.fromkeys(("power_supply_status", "power_supply_health", "power_supply_technology"), 0)
    fields |= {"voltage": 12.0, "temperature": 20.0, "capacity": 2.0, "design_capacity": 2.0, "present": True}
    fields |= {"cell_voltage": np.zeros(0, "f4"), "cell_temperature": np.zeros(0, "f4")}
    fields |= {"location": "", "serial_number": "", "header": joints(time).header}
    return make("sensor_msgs/msg/BatteryState", percentage=percentage, current=current, charge=charge, **fields)


@pytest.mark.parametrize(("scale", "sign"), [(1, -1), (100, -1), (100, 1), (math.nan, -1)])
def test_a_batterys_charge_and_current_are_right_whichever_way_its_driver_counts(tmp_path, scale, sign):
    charges = enumerate(np.linspace(0.9, 0.4, 11))
    entries = [(time, "/battery_state", battery(time, scale * left, 3 * sign, 2 * left)) for time, left in charges]
    found = figures("plot", write_bag(tmp_path / "in", entries))
    pack = found["batteries"]["battery"]
    assert [pack[f"{end}_state_of_charge"] for end in ("initial", "final")] == pytest.approx([0.9, 0.4])
    assert pack["peak_current"] == 3 and len(found["notes"]) == (scale == 100) + (sign == 1)


def test_a_robots_own_battery_is_kept_apart_from_the_nodes(tmp_path):
    entries = [(0, "/battery", battery(0, 1, -5)), (0, "/battery_state", battery(0, 1, -2))]
    packs = figures("plot", write_bag(tmp_path / "in", entries))["batteries"]
    assert {name: pack["peak_current"] for name, pack in packs.items()} == {"/battery": 5, "battery": 2}


@pytest.mark.parametrize(
    "recorded",
    [
        pytest.param(lambda time: time if time > 0.5 else -START, id="before the first clock"),
        pytest.param(lambda time: 3 * time + 20 * (time > 1), id="a slow simulation with a pause"),
    ],
)
def test_time_is_that_of_the_stamps(tmp_path, recorded):
    entries = []
    for time in np.arange(201) / 100:
        entries += [(recorded(time), "/joint_states", joints(time, [time, 0], stamp=round((50 + time) * 1e9)))]
        entries += [(recorded(time), "/battery_voltage", number(12 if time == 1.5 else 24))]
    found = figures("plot", write_bag(tmp_path / "in", entries))
    assert (found["duration"], found["batteries"]["battery"]["lowest_voltage_time"]) == pytest.approx(
        (2, 1.5), abs=0.02
    )


def test_the_node_without_a_namespace_is_found_beside_another(tmp_path):
    topics = {"/joint_efforts": 1, "/actuator_sim/demanded_efforts": 3, "/r2/joint_efforts": 0}
    entries = [(0, topic, joints(0, effort=[effort, 0])) for topic, effort in topics.items()]
    found = figures("plot", write_bag(tmp_path / "in", entries))
    assert found["peak_shortfall"] == {"a": 2} and "those of /joint_efforts" in found["notes"][0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time;main/voltage\n0;1\n", "between commas"),
        ("time,a/effort\n", "no rows"),
        ("time,a/effort,a/other\n0,nan,1\n", "no voltage, current, effort or motion"),
        ("time,a/effort\n0,1\n1", "truncated"),
    ],
)
def test_a_csv_that_is_not_a_replays_is_refused(tmp_path, text, cause):
    (tmp_path / "ticks.csv").write_text(text)
    assert cause in refusal("plot", "ticks.csv")
