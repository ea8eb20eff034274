"""``actuator_sim run`` as a user types it."""

import json
from xml.etree import ElementTree

import pytest
from run_rig import write

from actuator_sim.cli import main

CONTROLLER = """
import numpy as np
from neighbour import ANGLE

class Policy:
    def __init__(self, robot):
        print("loading")
    def __call__(self, state):
        return np.full_like(state.position, ANGLE)
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "nowhere")  # which undoes what loading adds to the path
    write(tmp_path)
    (tmp_path / "json.py").write_text(CONTROLLER)  # a name that must not shadow the module
    (tmp_path / "neighbour.py").write_text("ANGLE = 0.1")

    def command(*words, controller="json.py:Policy"):
        status = main(["run", "robot.yaml", *words, "--model", "robot.xml", "--controller", controller])
        return status, *capsys.readouterr()

    return command


def test_a_run_that_passes_exits_0_and_prints_only_its_json(run):
    status, out, err = run("--duration", "0.1", "--json", "--set", "initial_state_of_charge=0.5")
    figures = json.loads(out)
    assert status == 0 and figures["passed"] and figures["failures"] == [] and "loading" in err
    assert figures["batteries"]["main"]["final_state_of_charge"] == pytest.approx(0.5, abs=1e-3)
    assert figures["base_position"] == [0, 0, 0] and figures["joints"]["wheel"]["tracking_error"] > 0


def test_a_run_that_fails_exits_3_and_its_junit_says_why(run, tmp_path):
    (tmp_path / "flat.yaml").write_text("/**: {ros__parameters: {batteries.main.initial_state_of_charge: 1.0e-5}}")
    status, out, _ = run("flat.yaml", "--duration", "1", "--require", "energy_wh<1", "--junit", "report.xml")
    suite = ElementTree.parse("report.xml").find("testsuite")
    failed = {case.get("name"): case.find("failure").text for case in suite.iter("testcase") if len(case)}
    assert status == 3 and "FAILED at 0.0" in out and (suite.get("tests"), suite.get("failures")) == ("4", "1")
    assert "main cut off (empty)" in failed["no pack cuts off"]
    status, _, err = run("--duration", "1", "--junit", "report.xml")
    assert status == 1 and "exists" in err and ElementTree.parse("report.xml").getroot().get("failures") == "1"
    assert "would replace or change the input" in run("--duration", "1", "--junit", "json.py", "--force")[2]


def test_a_controller_may_come_from_a_module(run):
    assert run("--duration", "0.02", controller="run_rig:Hold")[0] == 0


@pytest.mark.parametrize(
    ("words", "controller", "message"),
    [
        ([], "json.py:Policy", "give --duration"),
        (["--duration", "0"], "json.py:Policy", "must be above 0"),
        (["--duration", "1e9"], "json.py:Policy", "at most 86400"),
        (["--duration", "1"], "json.py", "write FILE.py:Class"),
        (["--duration", "1"], "walk.py:Policy", "no such controller file"),
        (["--duration", "1"], "json.py:policy", "Did you mean 'Policy'"),
        (["--duration", "1"], "no_package.walk:Policy", "ModuleNotFoundError"),
        (["--duration", "1", "--set", "charge=1"], "json.py:Policy", "no such key"),
        (["--duration", "1", "--device", "gpu"], "json.py:Policy", "not cpu, cuda or cuda:N"),
    ],
)
def test_a_run_that_cannot_be_made_exits_1_with_the_cause(run, words, controller, message):
    status, _, err = run(*words, controller=controller)
    assert status == 1 and message in err
