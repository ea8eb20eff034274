"""Closed-loop sweeps in one process, against closed forms and single runs."""

import csv
import json
import math
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from run_rig import CART, KP, LENGTH, MASS, PARAMETERS, G, Hold, Wave, write

import actuator_sim
from actuator_sim import Targets, UserError
from actuator_sim.plant.sweeps import dispatch, sweep

CHARGE = "initial_state_of_charge"


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    monkeypatch.setattr(dispatch, "usable_cores", lambda: 1)


def test_each_variant_has_the_figures_of_its_own_run(tmp_path):
    files, vary = write(tmp_path), {CHARGE: [0.1, 1], "main.resistance": [0.1, 2], "payload.tip": [0, 0.2]}
    result = actuator_sim.sweep(*files, Wave, 0.3, vary=vary)
    assert [tuple(one["values"].values()) for one in result.variants][:3] == [
        (0.1, 0.1, 0),
        (0.1, 0.1, 0.2),
        (0.1, 2, 0),
    ]
    assert 0 < result.passed_variants < 8 and not result
    for variant in result.variants:
        values = dict(variant.pop("values"))
        payload, _ = {"tip": values.pop("payload.tip")}, variant.pop("warnings")
        alone = actuator_sim.run(*files, Wave, 0.3, set=values, payload=payload, until="failure")
        assert variant == {key: alone[key] for key in variant}


def test_the_charge_that_is_set_or_varied_wins_over_a_state_in_the_file(tmp_path):
    files = write(tmp_path, CART, batteries={"main": PARAMETERS["batteries"]["main"] | {"state_of_charge": 0.9}})
    results = [actuator_sim.run(*files, Hold, 0.02, set=changes) for changes in ({}, {CHARGE: 0.1})]
    results += actuator_sim.sweep(*files, Hold, 0.02, vary={CHARGE: [0.2, 0.3]}).variants
    charges = [one["batteries"]["main"]["final_state_of_charge"] for one in results]
    assert charges == pytest.approx([0.9, 0.1, 0.2, 0.3])


def test_a_controller_that_cannot_be_built_fails_every_variant_at_once(tmp_path):
    built = []

    def missing_network(robot):
        built.append(robot.worlds)
        return open(tmp_path / "policy.onnx")

    result = actuator_sim.sweep(*write(tmp_path), missing_network, 1, vary=f"{CHARGE}=0.1:1:0.1")
    assert built == [10, 1] and not result.passed_variants and "says nothing of the robot" in result.notes[-1]
    assert all("FileNotFoundError" in one["failures"][0]["cause"] for one in result.variants)


def test_a_gain_that_the_controller_overrides_is_not_varied_in_silence(tmp_path):
    class Stiff(Hold):
        def __call__(self, state):
            return Targets(self.targets, kp=30)

    assert "takes the place of the kp" in str(actuator_sim.sweep(*write(tmp_path), Stiff, 0.02, vary={"kp": [1, 2]}))
    assert "takes the place" not in str(actuator_sim.sweep(*write(tmp_path), Stiff, 0.02, vary={"kd": [1, 2]}))


def test_find_gives_the_charges_between_two_trips_with_the_cause_at_each_end(tmp_path):
    """The cart draws nothing, so its bus is at 10 V + 4 V × charge."""
    options = {"set": {"driver.overvoltage": 13.02}, "vary": {"undervoltage": [11.02, 12.98, 13.01]}}
    result = actuator_sim.sweep(*write(tmp_path, CART), Hold, 0.1, find={CHARGE: (0, 1)}, **options)
    wide, narrow, none = result.variants
    assert [(one["lowest_pass"], one["highest_pass"]) for one in result.variants] == [
        (0.26, 0.75),
        (0.75, 0.75),
        (None, None),
    ]
    low, high = wide["failing_ranges"]
    assert (low["low"], low["high"], low["causes"][-1]) == (0, 0.25, "undervoltage trip")
    assert high == {"low": 0.76, "high": 1, "causes": ["overvoltage trip"]}
    assert narrow["passed"] and not none["passed"] and "lowest pass for 0.1 s" in str(result)


def test_find_gives_the_payload_that_the_drives_spring_carries(tmp_path):
    result = actuator_sim.sweep(*write(tmp_path), Hold, 1, find="payload.tip=0:1", require="shoulder/sag<0.15")
    # The lag of a spring with a damper is kd / kp = 0.05 s, which the mean over 1 s lacks.
    angle = 0.15 / 0.95
    most = (KP * angle / math.cos(angle) / G - MASS * LENGTH) / (2 * LENGTH)
    assert result.variants[0]["highest_pass"] == pytest.approx(most - 0.005, abs=0.006)


def test_a_cart_tips_on_the_slope_and_slides_at_the_push_of_statics(tmp_path):
    files = write(tmp_path, CART)  # 5 kg, 0.2 m wide, with its centre of mass 0.13 m up, on a friction of 1
    steepest = math.degrees(math.atan(0.1 / 0.13))
    slopes = actuator_sim.sweep(*files, Hold, 0.5, vary={"slope": [steepest - 3, steepest + 3]}, max_tilt=3)
    assert [[failure["kind"] for failure in one["failures"]] for one in slopes.variants] == [[], ["fall"]]
    pushes = actuator_sim.sweep(*files, Hold, 0.3, vary="push=40,60", push="0:1=0,2,0", require="distance<0.02")
    assert [one["passed"] for one in pushes.variants] == [True, False] and pushes.variants[1]["base_position"][1] > 0


def test_a_key_of_whole_numbers_is_searched_in_whole_steps(tmp_path):
    files = write(tmp_path, CART)
    result = actuator_sim.sweep(*files, Hold, 0.02, find="series_cells=1:6", require="lowest_voltage>40")
    assert result.variants[0]["lowest_pass"] == 3 and result.find["step"] == 1 and result.runs == 6


def _raise(_):
    raise ValueError("too low")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (_raise, "raised ValueError: too low (test_sweep.py, line"),
        (lambda low: np.zeros((len(low), 3)), "in the shape (1, 3), not (worlds, joints) = (1, 2)"),
        (lambda low: np.where(low, np.nan, [0.0, 0.0]), "returned NaN as the position of shoulder"),
        (lambda low: None, "returned None"),
    ],
)
def test_a_controller_that_goes_wrong_fails_only_its_own_variant(tmp_path, answer, cause):
    class Fussy(Hold):
        def __call__(self, state):
            low = (abs(state.state_of_charge - 0.4) < 0.01) & (state.time > 0.03)
            return answer(low) if low.any() else self.targets

    files, vary = write(tmp_path), {CHARGE: [0.2, 0.4, 0.6, 0.8]}
    good, result = (actuator_sim.sweep(*files, one, 0.1, vary=vary).variants for one in (Hold, Fussy))
    (failure,) = result[1]["failures"]
    assert (
        not result[1]["passed"]
        and (failure["kind"], failure["time"]) == ("controller", 0.04)
        and cause in failure["cause"]
    )
    assert [result[n] for n in (0, 2, 3)] == [good[n] for n in (0, 2, 3)]


def test_a_body_that_diverges_fails_only_its_own_variant(tmp_path):
    files = write(tmp_path, batteries=None, actuators={"all": {"drive": {"type": "pd", "kp": KP, "kd": 1}}})
    result = actuator_sim.sweep(*files, Wave, 0.5, vary={"kd": [1, 1000, 2]})
    assert [[failure["kind"] for failure in one["failures"]] for one in result.variants] == [[], ["diverged"], []]
    assert "the simulation diverged" in str(result)


def test_a_controller_for_one_world_is_swept_a_variant_at_a_time(tmp_path):
    class Single(Hold):
        def __call__(self, state):
            return Targets(position=-0.1 * state.position[0])

    result = actuator_sim.sweep(*write(tmp_path), Single, 0.05, vary={CHARGE: [0.5, 1]})
    assert result.passed and "each variant ran alone" in str(result)


def test_a_small_sweep_starts_no_process_on_any_number_of_cores(tmp_path, monkeypatch):
    files = write(tmp_path)
    monkeypatch.setattr(dispatch, "usable_cores", lambda: 64)
    monkeypatch.setattr(subprocess, "Popen", lambda *words, **_: pytest.fail(f"it started {words}"))
    assert actuator_sim.sweep(*files, Hold, 0.1, vary={CHARGE: np.linspace(0.5, 1, 8)}).passed_variants == 8


def test_the_outputs_hold_the_result_and_replace_nothing(tmp_path):
    files, vary = write(tmp_path), {CHARGE: [0, 1], "payload.tip": [0, 0.1]}
    paths = {"output": tmp_path / "all.csv", "plot": tmp_path / "all.svg", "junit": tmp_path / "all.xml"}
    result = actuator_sim.sweep(*files, Hold, 0.1, vary=vary, **paths)
    rows = list(csv.DictReader(paths["output"].read_text().splitlines()))
    assert [(row["passed"], row["cause"]) for row in rows] == [("False", "main cut off (empty)")] * 2 + [
        ("True", "")
    ] * 2
    assert float(rows[3]["shoulder/sag"]) == pytest.approx(result.variants[3]["joints"]["shoulder"]["sag"])
    cases = {case.get("name"): len(case) for case in ElementTree.parse(paths["junit"]).iter("testcase")}
    assert list(cases.values()) == [1, 1, 0, 0] and f"{CHARGE}=1, payload.tip=0.1" in cases
    picture = paths["plot"].read_text()
    assert "2 of 4 variants passed a run of 0.1 s" in picture and "main cut off (empty)" in picture
    with pytest.raises(UserError, match="exists"):
        actuator_sim.sweep(*files, Hold, 0.2, vary=vary, plot=paths["plot"])
    assert paths["plot"].read_text() == picture


def test_a_sweep_that_is_too_large_for_one_batch_or_a_list_gives_the_same(tmp_path, monkeypatch):
    files, options = write(tmp_path), {"vary": {"main.resistance": [0.1, 1, 2]}, "find": {CHARGE: (0, 1)}}
    whole = actuator_sim.sweep(*files, Wave, 0.1, **options)
    monkeypatch.setattr(dispatch, "_MOST_WORLDS", {"cpu": 16})
    monkeypatch.setattr(sweep, "_LISTED", 2)
    monkeypatch.setattr(sweep, "_SEARCHED_TOGETHER", 2)
    parted = actuator_sim.sweep(*files, Wave, 0.1, output=tmp_path / "all.json", **options)
    assert list(parted.variants) == whole.variants == json.loads((tmp_path / "all.json").read_text())["variants"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give --vary KEY=VALUES, --find KEY=LOW:HIGH or both"),
        ({"find": f"{CHARGE}=1:0"}, "with LOW under HIGH"),
        ({"find": f"{CHARGE}=0:1:0.1"}, "write KEY=LOW:HIGH"),
        ({"find": f"{CHARGE}=0:100"}, f"--find {CHARGE}: .*100 is not allowed"),
        ({"find": {CHARGE: (0, 1), "kp": (1, 2)}}, "give one key"),
        ({"find": "kp=1:2", "vary": "drive.kp=1,2"}, "varied twice"),
        ({"vary": {"initial_charge": [1]}}, "--vary initial_charge: .*no such key"),
        ({"vary": {"kp": []}}, "write KEY=V1,V2"),
        ({"vary": {"kp": [1, math.nan]}}, "neither a number nor a range"),
        ({"vary": ["kp=1:1000", "kd=1:1000"]}, "too many"),
        ({"vary": "payload=1,2"}, "name the link"),
        ({"vary": "payload.tip=1,-1"}, "--vary payload.tip: "),
        ({"vary": "payload.tup=1"}, "no link, site or joint 'tup'"),
        ({"vary": "push=1,2"}, "with --push"),
        ({"vary": "slope=0,95"}, "--vary slope: "),
        ({"vary": "kp=1,2", "executor": 4}, "neither a concurrent.futures.Executor"),
        ({"vary": "kp=1,2", "output": "all.txt"}, "must end in .csv or .json"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        actuator_sim.sweep(*write(tmp_path), Hold, 0.1, **options)


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    root = Path(__file__).parents[3]
    for path in (*root.glob("actuator_sim/demo/quadruped.*ml"), root / "docs/example/squats.py"):
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "nowhere")  # which undoes what loading adds to the path
    (example,) = re.findall(r"```python\n(.*?)```", (root / "docs/how-to/closed-loop-sweeps.md").read_text(), re.DOTALL)
    exec(example, names := {})
    assert names["result"].passed
