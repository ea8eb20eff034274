"""What fails a run, when, and with what margin the rest stood."""

import math
import sys
from functools import partial

import numpy as np
import pytest
from run_rig import CART, HOLDING, KP, KT, WINDING, Hold, Wave, write

import actuator_sim
from actuator_sim import Targets, UserError
from actuator_sim.plant.closed_loop.options import make_job
from actuator_sim.plant.closed_loop.simulation import run_worlds
from actuator_sim.plant.controller import RobotInfo

CHARGE = "batteries.main.initial_state_of_charge"
STILL = {"pose": {"shoulder": 0.09763}}
POWER = (KP * 0.09763 / KT) ** 2 * WINDING  # W to hold the arm there


def kinds(result):
    return [one["kind"] for one in result["failures"]]


def test_a_pack_runs_out_when_its_charge_says(tmp_path):
    result = actuator_sim.run(*write(tmp_path), Hold, until="failure", set={"initial_state_of_charge": 1e-3}, **STILL)
    current = (10 - math.sqrt(100 - 4 * 0.1 * POWER)) / (2 * 0.1)
    (failure,) = result.failures
    assert not result and failure["cause"] == "main cut off (empty)"
    assert failure["time"] == pytest.approx(3.6 / current, abs=0.004) and result.duration < failure["time"] + 0.021
    (margin,) = result.margins
    assert margin["to"] == "undervoltage trip" and margin["margin"] == pytest.approx(7 - 0.1 * current, abs=0.01)


@pytest.mark.parametrize(("delay", "passes"), [(0.4, True), (0.1, False)])
def test_a_negative_margin_in_a_run_that_passes_names_the_delay(tmp_path, delay, passes):
    result = actuator_sim.run(
        *write(tmp_path), Hold, 0.3, set={"cutoff_voltage": 13.95, "cutoff_delay": delay}, **STILL
    )
    assert result.passed == passes == (f"(under-voltage) needs {delay} s past its limit" in str(result))
    negative = [one["delay"] for one in result.margins if one["margin"] < 0]
    assert negative == pytest.approx([delay] * passes)


def test_an_arm_that_stalls_passes_with_a_warning_until_a_requirement_judges_it(tmp_path):
    heavy = *write(tmp_path), Hold, 1
    stalled = actuator_sim.run(*heavy, payload={"tip": 4})
    assert stalled.passed and "shoulder ran out of effort" in str(stalled)
    assert "ran out" not in str(actuator_sim.run(*heavy, payload={"tip": 4}, require="peak_tracking_error<3"))
    assert "ran out" not in str(actuator_sim.run(*heavy))


def test_a_run_goes_on_after_a_failure_and_its_margins_are_those_at_the_first(tmp_path):
    options = {"set": ["cutoff_voltage=9", "cutoff_delay=0.01"], "require": ["peak_current<15", "duration>0.5"]}
    whole = actuator_sim.run(*write(tmp_path), Wave, 1, **options | {"set": [*options["set"], "main.resistance=0.5"]})
    short = actuator_sim.run(
        *write(tmp_path), Wave, 1, until="failure", **options | {"set": [*options["set"], "main.resistance=0.5"]}
    )
    assert whole.duration == pytest.approx(1) and short.duration < 0.2
    assert whole.failures[0] == short.failures[0] and whole.margins == short.margins
    assert [one["holds"] for one in short.requirements][1] is None and whole.requirements[1]["holds"]


def test_a_trip_fails_the_run_and_names_its_joints(tmp_path):
    result = actuator_sim.run(*write(tmp_path), Wave, 0.5, set={"main.resistance": 3, "undervoltage": 8})
    assert kinds(result) == ["trip"] and result.failures[0]["time"] == pytest.approx(result.first_trip_time)
    assert "undervoltage trip of shoulder, wheel" in str(result) and "after the robot failed" in str(result)


def test_a_cart_tips_on_the_slope_that_its_shape_says(tmp_path):
    params, model = write(tmp_path, CART.replace('mass="4"', 'mass="4" friction="1.2"'))
    edge = math.degrees(math.atan(0.1 / 0.13))  # half its width over the height of its centre of mass
    standing, fallen = (actuator_sim.run(params, model, Hold, 1.5, slope=edge + more) for more in (-2, 2))
    assert standing.passed and standing.peak_tilt < 1 and standing.lowest_height == pytest.approx(0.13, abs=0.003)
    assert kinds(fallen) == ["fall"] and "tilted by more than 60°" in fallen.failures[0]["cause"]
    assert actuator_sim.run(params, model, Hold, 1.5, slope=edge + 4, max_tilt=180, min_height=0).passed


def test_a_body_that_sinks_without_tilting_has_fallen_too_whatever_else_is_in_the_scene(tmp_path):
    door = '<worldbody><body pos="5 0 1"><joint name="door"/><geom size="0.1"/></body>'
    params, model = write(tmp_path, CART.replace("<worldbody>", door))
    assert actuator_sim.run(params, model, Hold, 1, height=1).passed
    result = actuator_sim.run(params, model, Hold, 1, height=1, min_height=0.5)
    assert "sank" in result.failures[0]["cause"]
    assert result.failures[0]["time"] == pytest.approx(math.sqrt(2 * 0.53 / 9.81), abs=0.021)


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("lowest_voltage>13.8", True),
        ("lowest_voltage > 13.95", False),
        ("main/energy_wh<1", True),
        ("batteries.main.Peak_Current>=5", False),
        ("tracking_error<0.05", False),
        ("wheel/tracking_error<0.05", True),
        ("sh*.sag>0.09", True),
        ("first_limited_time>100", True),
        ("trip_count==0", True),
        ("base_position[0]<=0", True),
        ("hottest_temperature<80", False),  # which is not modelled
    ],
)
def test_requirements(tmp_path, text, holds):
    result = actuator_sim.run(*write(tmp_path), Hold, 0.1, require=text, **STILL)
    assert result.passed is holds is result.requirements[0]["holds"]
    assert [text in one["cause"] for one in result.failures] == [True] * (not holds)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lowest_voltage", "needs those quotes"),
        ("lowest_voltage>15V", "without a unit"),
        ("lowest_voltage>1,5", "write 1.5"),
        ("lowest_voltage>nan", "not a number"),
        ("lowest_volts>15", "Did you mean 'lowest_voltage'"),
        ("elbow/sag<1", "no battery or joint is called 'elbow'"),
        ("main/sag<1", "no number 'sag'"),
        ("limited_by<1", "no number 'limited_by'"),
        ("peak_tilt<10", "the robot's base is fixed"),
    ],
)
def test_a_bad_requirement_is_refused_before_the_run(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        actuator_sim.run(*write(tmp_path), Hold, 1e4, require=text)


def test_a_figure_that_only_gets_worse_is_dated_to_the_tick_and_ends_the_run(tmp_path):
    result = actuator_sim.run(*write(tmp_path), Hold, until="failure", require="lowest_state_of_charge>0.9995", **STILL)
    current = (14 - math.sqrt(196 - 4 * 0.1 * POWER)) / (2 * 0.1)
    assert result.failures[0]["time"] == pytest.approx(1.8 / current, abs=0.003) and kinds(result) == ["requirement"]


@pytest.mark.parametrize(
    ("text", "holds"),
    [("run_time>0.2", True), ("run_time>0.3", True), ("run_time>0.4", False), ("run_time<0.2", False)],
)
def test_a_pack_that_is_still_going_has_lasted_as_long_as_the_run(tmp_path, text, holds):
    assert actuator_sim.run(*write(tmp_path), Hold, 0.3, require=text).passed is holds


def test_a_push_that_would_never_come_is_refused(tmp_path):
    with pytest.raises(UserError, match="the run is over by 2 s"):
        actuator_sim.run(*write(tmp_path, CART), Hold, 2, push=["1=0,5,0", "2=0,5,0"])


def test_an_instance_is_refused_but_a_class_with_arguments_is_taken(tmp_path):
    class Aim(Hold):
        def __init__(self, robot, angle):
            self.targets = np.full((robot.worlds, 2), angle)

    with pytest.raises(UserError, match="give the class Aim as the controller, and not an instance"):
        actuator_sim.run(*write(tmp_path), Aim(RobotInfo([], 1, []), 0.3), 0.02)
    result = actuator_sim.run(*write(tmp_path), partial(Aim, angle=0.3), 0.02)
    assert result.joints["wheel"]["peak_tracking_error"] == pytest.approx(0.3)


def test_each_controller_file_gets_its_own_neighbours(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    source = "from gait_angles import ANGLE\ndef Aim(robot):\n    return lambda state: [ANGLE, ANGLE]\n"
    for angle in (0.1, 0.2):
        (folder := tmp_path / str(angle)).mkdir()
        (folder / "gait_angles.py").write_text(f"ANGLE = {angle}")
        (folder / "aim.py").write_text(source)
    for angle in (0.1, 0.2, 0.1):
        result = actuator_sim.run(*write(tmp_path), f"{tmp_path}/{angle}/aim.py:Aim", 0.02)
        assert result.joints["wheel"]["peak_tracking_error"] == pytest.approx(angle)


def test_a_run_that_nothing_would_end_needs_a_duration(tmp_path):
    with pytest.raises(UserError, match="no battery has a capacity"):
        actuator_sim.run(*write(tmp_path, batteries={"wall": {"type": "supply", "voltage": 12}}), Hold, until="failure")


def misbehaving(act):
    class Misbehaving(Hold):
        def __call__(self, state):
            return act(self.targets) if state.time >= 0.1 else self.targets

    return Misbehaving


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda targets: {}["gait"], "raised KeyError: 'gait' (test_verdict.py, line"),
        (lambda targets: sys.exit(0), "raised SystemExit"),
        (lambda targets: None, "returned None"),
        (lambda targets: (targets, targets), "in the shape (2, 1, 2), not (worlds, joints) = (1, 2)"),
        (lambda targets: targets[:, :1], "in the shape (1, 1)"),
        (lambda targets: 0.0, "in the shape ()"),
        (lambda targets: "up", "a str"),
        (lambda targets: [[0, math.nan]], "NaN as the position of wheel"),
        (lambda targets: Targets(targets, effort=math.inf), "inf as the effort of shoulder"),
        (lambda targets: Targets(targets, kp=[1, -1]), "-1 as the kp of wheel"),
    ],
)
def test_a_controller_that_misbehaves_fails_its_run_with_the_cause(tmp_path, act, cause):
    result = actuator_sim.run(*write(tmp_path), misbehaving(act), 1, require="energy_wh<1")
    (failure,) = result.failures
    assert not result.passed and cause in failure["cause"] and failure["time"] == 0.1 and result.ticks == 50
    assert result.requirements[0]["holds"] is None


def test_a_controller_that_cannot_be_built_fails_at_the_start(tmp_path):
    result = actuator_sim.run(*write(tmp_path), lambda robot: open(tmp_path / "policy.onnx"), 1)  # noqa: SIM115
    assert result.failures[0]["time"] == 0 and "building the controller raised FileNotFoundError" in str(result)


@pytest.mark.parametrize("fault", ["raise", "nan"])
def test_only_the_world_in_which_a_controller_misbehaves_fails(tmp_path, fault):
    class Fussy(Hold):
        def __call__(self, state):
            low = (state.voltage < 11) & (state.time > 0.05)
            if fault == "raise" and low.any():
                raise RuntimeError("too low")
            return np.where(low, math.nan, self.targets)

    job, worlds = make_job(*write(tmp_path), Fussy, 0.2), [{CHARGE: charge} for charge in (1, 0.9, 0.1, 0.8, 0.7)]
    results = run_worlds(job, worlds)
    assert [one["passed"] for one in results] == [True, True, False, True, True]
    assert results == [run_worlds(job, [world])[0] for world in worlds]


def test_a_controller_for_one_world_never_steers_another(tmp_path):
    class Single(Hold):
        def __call__(self, state):
            return [state.state_of_charge[0, 0], 0]

    results = run_worlds(make_job(*write(tmp_path), Single, 0.02), [{CHARGE: 0.2}, {CHARGE: 0.7}])
    assert [one["joints"]["shoulder"]["peak_tracking_error"] for one in results] == pytest.approx([0.2, 0.7])
    assert "each variant ran alone" in results[0]["notes"][-1]


@pytest.mark.parametrize("kd", [30, 1e12], ids=["slowly", "in one step"])
def test_a_body_that_diverges_never_passes_and_spoils_no_other(tmp_path, kd):
    unlimited = {"actuators": {"all": {"drive": {"type": "pd", "kp": KP, "kd": 1}}}, "batteries": {}}
    job = make_job(*write(tmp_path, **unlimited), Wave, 1)
    worlds = [{"actuators.all.drive.kd": value} for value in (1, kd)]
    sound, diverged = run_worlds(job, worlds)
    assert kinds(diverged) == ["diverged"] and diverged["failures"][0]["time"] < 0.1
    assert [sound, diverged] == [run_worlds(job, [world])[0] for world in worlds] and sound["passed"]
    assert sound["joints"]["shoulder"]["peak_demand"] > HOLDING
