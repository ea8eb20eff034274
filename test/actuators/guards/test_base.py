"""The manual's lock-out, a guard in one file, in each set-up and each report."""

import re
from pathlib import Path

import numpy as np
import pytest
from actuators.rig import tick
from loop_rig import Rig
from setups import IDEAL, POWERED, vary, write_parameters

from actuator_sim import ConfigError, Pipeline
from actuator_sim.cli import main

LOCKOUT = {"type": "lockout:Lockout", "voltage": 20, "delay": 0.095}
GUARDED = vary(POWERED, {"g.guards.brownout": LOCKOUT}, engage_time=0.1, command_timeout=0)
BROWNOUT = 1 << 9

pytestmark = pytest.mark.usefixtures("manual_parts")


def test_the_manuals_example(manual_parts, capsys):
    exec(manual_parts["trip_it.py"], {})
    assert capsys.readouterr().out.strip() == manual_parts["trip_it.py"].rpartition("# ")[2].strip()


def test_the_manuals_error_and_explanation_are_what_check_prints(manual_parts, capsys, tmp_path):
    page = (Path(__file__).parents[3] / "docs/reference/architecture.md").read_text(encoding="utf-8")
    error, explanation = re.findall(r"```text\n(.*?)```", page, re.DOTALL)
    assert main(["check", "guarded.yaml", "--explain"]) == 0 and explanation in capsys.readouterr().out
    (tmp_path / "early.py").write_text(manual_parts["lockout.py"].replace("last_supply", "supply"))
    assert main(["check", "guarded.yaml", "-p", "actuators.leg.guards.brownout.type:=early:Lockout"]) == 1
    assert error in capsys.readouterr().err


@pytest.mark.parametrize("keys", [{}, {"effort_source": "measured"}, {"coupling": "lagged"}], ids=str)
def test_a_sag_switches_the_driver_off_a_tick_later_and_it_ramps_back_after_the_delay(keys):
    pipe = Pipeline.from_parameters(vary(GUARDED, keys))
    seen = []
    for load in [30, 0, *[0] * 22] if "coupling" in keys else [0, 30, *[0] * 22]:  # lagged motors feel it a tick late
        tick(pipe, 0.01, feedforward=1, measured_effort=1, load_current=load)
        seen.append((pipe.outputs.motor_current[0, 0], pipe.outputs.limit[0, 0]))
    currents, limits = zip(*seen, strict=True)
    assert currents == pytest.approx([2, 2, *[0] * 10, *np.linspace(0.2, 2, 10), 2, 2], abs=1e-5)
    assert limits == tuple(BROWNOUT * (current < 2) for current in currents)


def test_a_correction_cancels_the_effort_of_a_tripped_joint():
    pipe = Pipeline.from_parameters(vary(GUARDED, effort_output="correction"))
    assert [tick(pipe, feedforward=1, load_current=30)[0, 0] for _ in range(2)] == [0, -1]


def test_a_motors_own_supply_is_watched_and_each_name_has_its_own_bit():
    groups = {
        name: {"joints": [name], "motor": {"kt": 1, "resistance": 1, "vin": vin}, "guards": {f"low_{name}": LOCKOUT}}
        for name, vin in zip("abc", (12, 24, 12), strict=True)
    }
    pipe = Pipeline.from_parameters({"joints": list("abc"), "actuators": groups}, worlds=2)
    assert tick(pipe, feedforward=1).tolist() == [[0, 1, 0]] * 2 and len(pipe.joint_batches) == 1
    assert [pipe.config.causes.get(bits) for bits in pipe.outputs.limit[1]] == ["low_a", None, "low_c"]


def test_diagnostics_name_it_and_a_reset_clears_it():
    rig = Rig(vary(GUARDED, {"g.guards.brownout.delay": 100}))
    rig.command(effort=[1, 1])
    for load in (0, 30, 0, 0):
        rig.load(load)
        rig.state(after=0.01)
    rig.health.signature()
    assert [one.level for one in rig.health.findings() if "brownout: a, b" in one.message] == [1]
    rig.loop.reset()
    rig.command(effort=[1, 1])
    assert [rig.state(after=0.01)[0] for _ in range(11)] == pytest.approx(np.linspace(0, 1, 11), abs=1e-5)
    assert not rig.pipe.outputs.limit.any()


@pytest.mark.parametrize("source", ["model", "measured"])
def test_a_replay_and_a_sweep_name_it(tmp_path, source):
    recordings = pytest.importorskip("recordings")
    params = write_parameters(tmp_path / "guarded_robot.yaml", vary(GUARDED, effort_source=source, rate=100))
    commands = [entry for entry in recordings.holding() if entry[1] == "/joint_commands"]
    load = [(0.5, "/load_current", recordings.number(30))]
    states = recordings.rolling(np.arange(101) / 100, speed=0.0)
    bag = recordings.write_bag(tmp_path / "bag", recordings.merged(commands, states, load))
    assert "brownout" in recordings.run("replay", params, bag)
    swept = recordings.figures("sweep", params, bag, "--vary", "g.guards.brownout.voltage=10,20")
    assert [variant["joints"]["a"]["limited_by"] for variant in swept["variants"]] == [[], ["brownout"]]


@pytest.mark.parametrize(
    ("names", "message"), [(["voltage"], "'voltage' is one already"), ([f"n{n}" for n in range(23)], "22 different")]
)
def test_names_that_cannot_be_causes_are_refused(names, message):
    with pytest.raises(ConfigError, match=message):
        Pipeline.from_parameters(vary(IDEAL, {"g.guards": dict.fromkeys(names, LOCKOUT)}))
