"""``actuator_sim sweep --model`` as a user types it."""

import json
from xml.etree import ElementTree

import pytest
from run_rig import CART, write

from actuator_sim.cli import main

CONTROLLER = """
import os

class Policy:
    def __init__(self, robot):
        os.write(1, b"loading")
    def __call__(self, state):
        return 0 * state.position

class Killed(Policy):
    def __call__(self, state):
        if state.time > 0.02 and not os.path.exists("killed"):
            os.mkdir("killed")
            os.kill(os.getpid(), 9)
        return super().__call__(state)
"""
LOOP = "--model robot.xml --controller still.py:Policy --duration 0.05"


@pytest.fixture
def sweep(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "nowhere")  # which undoes what loading adds to the path
    write(tmp_path, CART)
    (tmp_path / "still.py").write_text(CONTROLLER)
    return lambda words: (main(["sweep", "robot.yaml", *words.split()]), *capfd.readouterr())


def test_find_prints_only_its_json_and_writes_its_files(sweep, tmp_path):
    search = "--vary undervoltage=11.02,15 --find initial_state_of_charge=0:1"
    status, out, err = sweep(f"{LOOP} {search} --json -o least.json --junit least.xml")
    figures = json.loads(out)
    assert status == 0 and "loading" in err and figures == json.loads((tmp_path / "least.json").read_text())
    assert [one["lowest_pass"] for one in figures["variants"]] == [0.26, None] and figures["duration"] == 0.05
    assert [len(case) for case in ElementTree.parse("least.xml").iter("testcase")] == [0, 1]
    assert (tmp_path / "least.png").read_bytes().startswith(b"\x89PNG")


def test_a_killed_worker_loses_nothing(sweep, tmp_path):
    words = f"{LOOP} --vary initial_state_of_charge=0,0.5,1 --json"
    calm, killed = (json.loads(sweep(words.replace("Policy", name))[1]) for name in ("Policy", "Killed"))
    assert (tmp_path / "killed").exists() and killed["variants"] == calm["variants"] and calm["passed_variants"] == 2


def test_later_parameter_files_override_and_an_earlier_plot_is_kept(sweep, tmp_path):
    (tmp_path / "picky.yaml").write_text("/**: {ros__parameters: {actuators.all.driver.undervoltage: 12.0}}")
    (tmp_path / "sweep.png").write_text("mine")
    status, out, _ = sweep(f"picky.yaml {LOOP} --vary initial_state_of_charge=0.4,0.6")
    assert status == 0 and "1 failed: undervoltage trip" in out and "1 of 2 variants passed a run of 0.05 s" in out
    assert (tmp_path / "sweep.png").read_text() == "mine" and len(list(tmp_path.glob("sweep*.png"))) == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--vary kp=1,2", "give --model and --controller to close the loop, or a BAG"),
        ("bag --find kp=1:2", "--find is for a sweep in closed loop: give --model"),
        (f"{LOOP} --vary kp=1,2 --repeat 2", "--repeat is for a sweep of a recording"),
        (f"walk.mcap {LOOP} --vary kp=1,2", "use --follow"),
        (f"{LOOP} --find kp=1:2 --find kd=1:2", "--find takes one key"),
        (f"{LOOP} --vary kp=1,2 --junit still.py --force", "would replace or change the input"),
        (f"{LOOP} --vary kp=1,2 -o all.json --junit all.json", "each need a file of their own"),
    ],
)
def test_a_sweep_that_cannot_be_made_exits_1_with_the_cause_and_writes_nothing(sweep, tmp_path, words, message):
    status, _, err = sweep(words)
    assert status == 1 and message in err and not list(tmp_path.glob("*.png"))
