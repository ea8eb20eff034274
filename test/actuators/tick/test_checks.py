"""A law that does not fit its part or the tick is refused at load, by class, law and the nearest name."""

import sys

import pytest
import warp as wp
from actuators.rig import rig_of, tick
from setups import IDEAL, POWERED, vary

from actuator_sim import ConfigError, Pipeline
from actuator_sim.actuators import (
    BatteryConstantResistance,
    ClampingBase,
    DriveBase,
    Field,
    FrictionBase,
    GuardBase,
    InputProcessorBase,
    Law,
    MotorDC,
    Parameter,
)
from actuator_sim.actuators.tick.checks import checked_chain
from actuator_sim.codegen.steps import Stage

KEYS = {
    ClampingBase: "g.clamping.own",
    DriveBase: "g.drive",
    FrictionBase: "g.friction",
    GuardBase: "g.guards.own",
    InputProcessorBase: "g.input_processors.own",
    MotorDC: "g.motor",
    BatteryConstantResistance: "main",
}
SUM = {"total": Field()}


@wp.func
def cap(output: float) -> float:
    return wp.clamp(output, -1.0, 1.0)


@wp.func
def by_heat(output: float, motor_temperature: float) -> float:
    return output * motor_temperature


@wp.func
def by_current(output: float, motor_current: float) -> float:
    return output * motor_current


@wp.func
def by_last_heat(last_motor_temperature: float) -> float:
    return last_motor_temperature


@wp.func
def by_driving(driving: float) -> float:
    return driving


@wp.func
def misspelt(positon: float) -> float:
    return positon


@wp.func
def add_up(total: float, position: float) -> tuple[float, float]:
    return total, total + position


@wp.func
def by_status(status: float) -> float:
    return status


@wp.func
def within(limit: float) -> float:
    return limit


@wp.func
def two() -> float:
    return 2.0


@wp.func
def double(demand: float) -> float:
    return 2.0 * demand


@wp.func
def sag(current: float) -> tuple[float, float, float, float]:
    return 24.0 - current, 0.0, 0.0, 24.0


@wp.func
def half_done(output: float) -> float:
    if output > 1.0:
        return 1.0


@wp.func
def by_helper(output: float) -> float:
    return half_done(output)


@wp.func
def untyped(output) -> float:
    return output


@wp.func
def as_array(output: wp.array[float], slot: int) -> float:
    return output[slot]


@wp.func
def in_python(output: float) -> float:
    return sorted(output)


@wp.func
def count_up(output: float, total: float) -> tuple[float, float]:
    return wp.min(output, total), total + 1.0


@pytest.fixture
def build(monkeypatch):
    def pipeline(base, setup=POWERED, **members):
        monkeypatch.setattr(sys.modules[__name__], "Mine", type("Mine", (base,), members), raising=False)
        changes = {f"{KEYS[base]}.type": f"{__name__}:Mine", **({"g.drive.kp": None} if base is DriveBase else {})}
        return Pipeline.from_parameters(vary(setup, changes), device="cpu")

    return pipeline


@pytest.mark.parametrize(
    ("base", "members", "message"),
    [
        (ClampingBase, {"LAW": Law(cap, "effort")}, "Mine, law cap: the result 'effort' goes nowhere.*output"),
        (ClampingBase, {"LAW": Law(cap, "_")}, r"Mine: no law \(cap\) returns 'output'"),
        (ClampingBase, {"LAW": Law(by_heat, "output")}, "Mine, law by_heat.*later.*mean 'last_motor_temperature'"),
        (ClampingBase, {"LAW": Law(by_current, "output")}, "Mine, law by_current.*mean 'last_motor_current'"),
        (ClampingBase, {"LAW": Law(half_done, "output")}, "law half_done: .* on some paths only"),
        (ClampingBase, {"LAW": Law(by_helper, "output")}, "law by_helper: half_done returns .* some paths"),
        (ClampingBase, {"LAW": Law(untyped, "output")}, "law untyped: the argument 'output' .* needs a type"),
        (ClampingBase, {"LAW": Law(in_python, "output")}, "(?s)cannot be built.*in_python.*sorted"),
        (ClampingBase, {"PARAMETERS": {"top": Parameter("Bound.", "", 1.0)}, "LAWS": ()}, "Mine needs LAW or laws"),
        (
            DriveBase,
            {"LAW": Law(add_up, "output", "total"), "STATE": SUM, "PARAMETERS": {"total": Parameter("Sum.", "", 1.0)}},
            "'total' is in both STATE and PARAMETERS",
        ),
        (
            BatteryConstantResistance,
            {"START": Law(two, "totl"), "STATE": SUM},
            "Mine, law two: the result 'totl' is not a field of STATE.*mean 'total'",
        ),
        (ClampingBase, {"LAW": Law(as_array, "output")}, "law as_array: 'output' is one slot's number"),
        (ClampingBase, {"LAW": cap}, "Mine: .* is not a Law"),
        (DriveBase, {"LAW": Law(misspelt, "output")}, "Mine, law misspelt: the argument 'positon'.*mean 'position'"),
        (DriveBase, {"LAW": Law(cap, "output")}, "Mine, law cap: this set-up has no 'output' at that point"),
        (DriveBase, {"LAW": Law(add_up, "output", "totl"), "STATE": SUM}, "law add_up.*'totl'.*mean 'total'"),
        (DriveBase, {"LAW": Law(add_up, "output", "sum"), "STATE": {"sum": Field()}}, "law add_up.*'total'.* sum,"),
        (DriveBase, {"LAW": Law(add_up, "output"), "STATE": SUM}, "law add_up: it returns 2 values, but Law names 1"),
        (DriveBase, {"LAW": Law(add_up, "output", "_"), "STATE": SUM}, "no law returns the state 'total'"),
        (
            DriveBase,
            {"LAW": Law(add_up, "output", "total"), "STATE": SUM, "START": Law(two, "totals")},
            "law two: the result 'totals'.*mean 'total'",
        ),
        (
            DriveBase,
            {"LAW": Law(add_up, "output", "total"), "STATE": {"total": Field(wp.int32)}},
            "law add_up: 'total' is annotated as float32, but it is int32",
        ),
        (DriveBase, {"LAW": Law(by_status, "output")}, "'status' is annotated as float32, but it is int32"),
        (DriveBase, {"LAW": Law(by_last_heat, "output")}, "Mine, law by_last_heat: this set-up has no 'motor_temp"),
        (
            DriveBase,
            {"LAW": Law(within, "output"), "PARAMETERS": {"limit": Parameter("Bound.", "N·m", None)}},
            "law within: the attribute 'limit' is None",
        ),
        (FrictionBase, {"LAW": Law(by_heat, "output")}, "Mine, law by_heat: .* no 'motor_temperature'.*heat"),
        (GuardBase, {"LAW": Law(two, "trip")}, "'trip' is annotated as float32, but it is bool"),
        (GuardBase, {"LAW": Law(two, "driving")}, "'driving' goes nowhere.* a guard may write.*trip"),
        (InputProcessorBase, {"LAW": Law(by_driving, "position")}, "law by_driving.*mean 'last_driving'"),
        (
            MotorDC,
            {"circuit_laws": lambda self: (self.CIRCUIT, Law(two, "current_limt"))},
            "Mine, law two: the result 'current_limt'.*mean 'current_limit'",
        ),
        (
            BatteryConstantResistance,
            {"SOURCE": Law(sag, "source_voltage", "source_resistance", "floor", "ceiling")},
            "Mine, law sag: 'current' is known only later.*STATE",
        ),
        (
            BatteryConstantResistance,
            {"REPORT": Law(two, "total"), "STATE": SUM},
            "Mine, law two: a report only describes the state",
        ),
    ],
)
def test_a_pipeline_refuses_it(build, base, members, message):
    with pytest.raises(ConfigError, match=message):
        build(base, **members)


def test_the_library_refuses_it_too():
    class Cap(ClampingBase):
        LAW = Law(cap, "effort")

    with pytest.raises(ValueError, match=r"Cap, law cap.*output"):
        rig_of(clamping=[(Cap, {})])


def test_a_clamp_keeps_its_state_in_the_library():
    class Widening(ClampingBase):
        STATE, LAW = SUM, Law(count_up, "output", "total")

    rig = rig_of(clamping=[(Widening, {})])
    assert [rig.step(ff=2)[0] for _ in range(4)] == [0, 1, 2, 2]


def test_declarations_of_the_wrong_kind_are_named():
    with pytest.raises(TypeError, match=r"Mine.PARAMETERS\['top'\] must be a Parameter"):
        type("Mine", (ClampingBase,), {"PARAMETERS": {"top": 4.0}})
    with pytest.raises(TypeError, match=r"the unit 4\.0 must be text"):
        Parameter("Bound.", 4.0)
    with pytest.raises(TypeError, match=r"@wp\.func"):
        Law(lambda output: output, "output")


def test_a_parts_other_results_are_private_even_if_named_like_a_signal(build):
    pipe = build(FrictionBase, IDEAL, laws=lambda self: (Law(two, "demand"), Law(double, "output")))
    assert tick(pipe, target_position=1).tolist() == [[4, 4]] and pipe.outputs.demanded_effort.tolist() == [[10, 10]]


def test_a_custom_input_is_private_even_if_named_like_a_signal(build):
    pipe = build(DriveBase, IDEAL, LAW=Law(double, "output"), custom_inputs=("demand",))
    pipe.custom_inputs["demand"][:] = [1, 2]
    assert tick(pipe).tolist() == [[2, 4]]


def test_the_ticks_own_laws_must_declare_their_results():
    with pytest.raises(ConfigError, match=r"law two: the result 'efort' is not in the table.*mean 'effort'"):
        checked_chain([Stage(Law(two, "efort"))], 1, "cpu", {}, {})
