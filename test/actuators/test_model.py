import re
from pathlib import Path

import numpy as np
import pytest
import warp as wp
from actuators.rig import Rig, reals
from numpy.testing import assert_allclose

from actuator_sim import Pipeline
from actuator_sim import actuators as lib

MOTOR = {"kt": 0.6, "resistance": 1.5}
FED = (lib.MotorDC, {**MOTOR, "supply_from_battery": True})
CELLS = {"capacity_ah": 0.01, "ocv_voltage": [20, 25], "resistance": 0.1}


def twelve_motors(coupling, drive=lib.DrivePD, battery=lib.BatteryConstantResistance, **pack):
    builder = lib.Builder()
    motors = [builder.add_actuator(drive, n, kp=1, output_space="duty", motor=FED) for n in range(12)]
    builder.add_battery(battery, motors, **(pack or {"nominal_voltage": 24, "resistance": 0.2}))
    return Rig(builder, 12, coupling)


def test_stalled_motors_oscillate_lagged_and_balance_in_the_same_tick():
    lagged, solved = twelve_motors("lagged"), twelve_motors("same_tick")
    assert_allclose([(lagged.step(goal=1)[0], lagged.voltage[0]) for _ in range(4)], [(9.6, 0), (0, 24)] * 2, 1e-6)
    voltage = 24 / (1 + 0.2 * 12 / 1.5)
    assert_allclose(
        [(solved.step(goal=1)[0], solved.voltage[0]) for _ in range(2)], [(0.4 * voltage, voltage)] * 2, 1e-6
    )


def test_the_same_tick_takes_the_highest_balance_beside_other_actuators():
    builder = lib.Builder()
    builder.add_actuator(lib.DrivePD, 0)
    builder.add_actuator(lib.DrivePD, 1, motor=(lib.MotorDC, {**MOTOR, "vin": 3}))
    limited = {"clamping": [(lib.ClampingCurrentDuty, {"max_current": 10})], "output_space": "duty"}
    motor = builder.add_actuator(lib.DrivePD, 2, motor=(lib.MotorDC, {**FED[1], "resistance": 0.3}), **limited)
    builder.add_battery(lib.BatteryConstantResistance, [motor], nominal_voltage=12, resistance=1)
    rig = Rig(builder, 3)
    assert_allclose(rig.step(ff=5), [5, 1.2, 6], rtol=1e-6)
    assert_allclose(rig.voltage[2], 6 + np.sqrt(6), rtol=1e-6)


@pytest.mark.parametrize("coupling", ["lagged", "same_tick"])
def test_eager_captured_and_pipeline_agree(coupling):
    eager, captured = (twelve_motors(coupling, lib.DrivePID, lib.BatteryEquivalentCircuit, **CELLS) for _ in range(2))
    with wp.ScopedCapture("cpu", force_module_load=False) as capture:
        captured.launch(), captured.launch()
    group = {"drive": {"type": "pid", "kp": 1, "output_space": "duty"}, "motor": MOTOR}
    setup = {"joints": [f"j{n}" for n in range(12)], "actuators": {"all": group}, "batteries": {"main": CELLS}}
    pipe = Pipeline.from_parameters({**setup, "coupling": coupling}, device="cpu")
    for goal, v in np.random.default_rng(0).normal(size=(30, 2, 12)):
        captured.write(goal=goal, v=v)
        wp.capture_launch(capture.graph)
        pipe.inputs.target_position[:], pipe.inputs.velocity[:] = goal, v
        for _ in range(2):
            effort = eager.step(goal=goal, v=v)
            pipe.step(0.001)
        assert captured.io.joint_f.numpy().tolist() == effort.tolist()
        assert_allclose(pipe.outputs.effort[0], effort, atol=1e-4)
    level = eager.model.batteries[0].member.current.state_of_charge.numpy()[0]
    assert level < 0.95 and pipe.outputs.state_of_charge[0, 0] == pytest.approx(level, rel=1e-6)


def test_the_same_tick_follows_a_change_of_effort_mode():
    builder = lib.Builder()
    motor = builder.add_actuator(lib.DrivePD, 0, kp=100, motor=FED)
    builder.add_battery(lib.BatteryConstantResistance, [motor], nominal_voltage=24, resistance=0.1)
    rig = Rig(builder, 1)
    assert_allclose(rig.step(0.01, goal=0.02), 2, rtol=1e-6)
    rig.model.actuators[0].set_effort_mode_implicit(lib.JointSpaceResponse(reals(100).reshape((1, 1, 1))))
    assert_allclose(rig.step(0.01), 2 / (1 + 100 * 100 * 0.01**2), rtol=1e-4)


def test_reset_selects_worlds_and_what_is_outside_them():
    builder = lib.Builder()
    for joint in range(3):
        if joint < 2:
            builder.begin_world()
        motor = builder.add_actuator(lib.DrivePID, joint, ki=1, output_space="duty", motor=FED)
        builder.add_battery(lib.BatteryEquivalentCircuit, [motor], **CELLS)
        if joint < 2:
            builder.end_world()
    rig = Rig(builder, 3)
    first = rig.step(0.1, goal=1)
    rig.reset([False, True, True])
    assert (rig.voltage == 25).tolist() == (rig.step(0.1) == first).tolist() == [False, True, True]
    rig.reset()
    assert rig.step(0.1).tolist() == first.tolist()


@pytest.mark.parametrize(("coupling", "dt", "message"), [("laged", 1, "Did you mean 'lagged'"), ("lagged", -1, "dt")])
def test_bad_step_arguments_are_refused(coupling, dt, message):
    with pytest.raises(ValueError, match=message):
        twelve_motors(coupling).step(dt)


def test_the_examples_of_the_manual_run():
    page = (Path(__file__).parents[2] / "docs/how-to/library.md").read_text(encoding="utf-8")
    scope = {}
    first, captured, taped = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    with wp.ScopedDevice("cpu"):
        for block in (first, captured):
            exec(block, scope)
            assert_allclose(scope["control"].joint_f.numpy(), 3.6923, rtol=1e-4)
        exec(taped, scope)
    # V = E/(1 + 8·Rb), and each effort is 0.4·V.
    assert_allclose(scope["model"].batteries[0].resistance.grad.numpy(), -12 * 0.4 * 24 * 8 / 2.6**2, rtol=1e-4)
