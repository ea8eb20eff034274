"""Gradients through the parts that test_bus_gradient.py leaves out."""

from types import SimpleNamespace

import numpy as np
import pytest
import warp as wp
from actuators.rig import indices, inputs_of, reals, whole, world_of
from numpy.testing import assert_allclose

from actuator_sim import actuators as lib

TABLE = {"lookup_positions": [0, 1, 2, 3], "lookup_efforts": [1, 2, 5, 6]}


def last_effort_gradients(steps, q=0.0, v=0.0, goal=0.0, **chain):
    """Return the model, and the last effort's gradients by each step's position, velocity and target."""
    builder = lib.Builder()
    builder.add_actuator(lib.DrivePD, 0, **chain)
    model = builder.finalize("cpu", requires_grad=True)
    arrays = [[reals(value, grad=True) for value in (q, v, goal)] for _ in range(steps)]
    states = [model.state() for _ in range(steps + 1)]
    with wp.Tape() as tape:
        for step, (position, velocity, target) in enumerate(arrays):
            control = model.control()
            control.joint_target_q = target
            model.step(SimpleNamespace(joint_q=position, joint_qd=velocity), control, *states[step : step + 2], 0.001)
    tape.backward(grads={control.joint_f: reals(1)})
    return model.actuators[0], control, np.array([[array.grad.numpy()[0] for array in row] for row in arrays]).T


def test_delays_in_seconds_and_noise_pass_gradients_to_the_right_step():
    processors = [
        (lib.InputProcessorRandomDelay, {"min_time": 0.003, "max_time": 0.003}),
        (lib.InputProcessorSensorDelay, {"time": 0.001}),
        (lib.InputProcessorNoise, {"position_deviation": 0.5}),
    ]
    actuator, control, gradients = last_effort_gradients(6, kp=2, kd=3, input_processors=processors)
    assert gradients.tolist() == [[0, 0, 0, 0, -2, 0], [0, 0, 0, 0, -3, 0], [0, 0, 2, 0, 0, 0]]
    assert_allclose(actuator.input_processors[2].position_deviation.grad.numpy(), control.joint_f.numpy() / 0.5)


@pytest.mark.parametrize(("q", "v", "expected"), [(1.5, 0, [3, 0, 0]), (2.5, 8, [0, -1, 0])], ids=["table", "speed"])
def test_a_clamp_that_acts_passes_the_gradient_of_its_bound(q, v, expected):
    speed = {"saturation_effort": 10, "velocity_limit": 10}
    clamps = [(lib.ClampingDCMotor, speed), (lib.ClampingPositionBased, TABLE), (lib.ClampingMaxEffort, {})]
    actuator, _, gradients = last_effort_gradients(1, q, v, 100, kp=1, clamping=clamps)
    assert_allclose(gradients.ravel(), expected)
    assert_allclose(actuator.clamping[0].saturation_effort.grad.numpy(), 0.2 if v else 0, rtol=1e-6)


def test_own_methods_are_differentiable_over_steps():
    delay, drive = lib.InputProcessorDelay(whole(1)), lib.DrivePID(reals(2), reals(10, grad=True), reals(0))
    lib.Actuator(indices(0), drive, [delay], requires_grad=True)
    goals = [reals(value, grad=True) for value in (1, 2, 3, 4)]
    lines, integrals = ([part.state(1, "cpu") for _ in range(5)] for part in (delay, drive))
    with wp.Tape() as tape:
        for step, goal in enumerate(goals):
            inputs, forces = inputs_of(1), reals(0, grad=True)
            inputs.target_pos = goal
            late = delay.process(inputs, lines[step], 0.5)
            drive.compute(*list(vars(late).values())[:9], forces, integrals[step], 0.5)
            delay.update_state(inputs, *lines[step : step + 2])
            drive.update_state(*integrals[step : step + 2])
    tape.backward(grads={forces: reals(1)})
    assert [goal.grad.numpy()[0] for goal in goals] == [10, 5, 7, 0]
    assert drive.ki.grad.numpy()[0] == 0.5 * (1 + 1 + 2 + 3)


def test_every_array_of_a_warming_motor_and_a_full_cell_has_its_gradient():
    """A term that Warp differentiates wrongly is far off, so float32 differences to 2 % are enough to find it."""
    builder, steps = lib.Builder(), 6
    motor = {"kt": 0.6, "resistance": 1.5, "supply_from_battery": True, "gear_efficiency": 0.8}
    motor |= {"winding_thermal_resistance": 2, "winding_time_constant": 1}
    cell = {"capacity_ah": 0.005, "ocv_voltage": [3, 3.6, 4.2], "series_cells": 6, "initial_state_of_charge": 0.9}
    cell |= {"resistance": 0.06, "polarization_resistance": [0.02, 0.04], "polarization_time_constant": [0.3, 2]}
    cell |= {"resistance_factor": [2, 1.2, 1], "activation_energy": 2e4, "cold_capacity_loss": 0.01}
    cell |= {"ambient_temperature": 10, "thermal_resistance": 20, "thermal_time_constant": 3}
    cell |= {"diffusion_lead": 0.2, "diffusion_time_constant": 1}
    servo = builder.add_actuator(lib.DrivePD, 0, const_effort=0.5, output_space="duty", motor=(lib.MotorDC, motor))
    builder.add_battery(lib.BatteryEquivalentCircuit, [servo], **cell)
    model = builder.finalize("cpu", requires_grad=True)
    states, joint = [model.state() for _ in range(steps + 1)], SimpleNamespace(joint_q=reals(0), joint_qd=reals(2))

    def last_effort():
        controls = [model.control() for _ in range(steps)]
        model.reset(controls[0], states[0])
        for step, control in enumerate(controls):
            model.step(joint, control, *states[step : step + 2], 0.1)
        return control.joint_f

    with wp.Tape() as tape:
        effort = last_effort()
    tape.backward(grads={effort: reals(1)})
    parts, felt = (model.batteries[0], model.actuators[0].motor), 0
    for name, array in (item for part in parts for item in vars(part).items()):
        values = array.numpy() if isinstance(array, wp.array) and array.requires_grad else np.zeros(0)
        for entry in zip(*np.nonzero(values), strict=True):
            value, efforts = values[entry], []
            for factor in (1.01, 0.99, 1):
                values[entry] = value * factor
                efforts.append(float(last_effort().numpy()[0]))
            change = efforts[0] - efforts[1]
            assert 0.02 * value * array.grad.numpy()[entry] == pytest.approx(change, rel=0.02, abs=3e-6), name
            felt += abs(change) > 1e-4
    assert felt > 20


def test_a_motor_past_its_temperature_limit_gives_no_effort_whatever_its_parameters():
    motor = {"kt": 0.5, "resistance": 1, "vin": 12, "winding_thermal_resistance": 2, "winding_time_constant": 20}
    motor |= {"max_temperature": 100, "initial_temperature": 130}
    actuator, control, gradients = last_effort_gradients(3, goal=1, kp=1, motor=(lib.MotorDC, motor))
    assert control.joint_f.numpy() == 0 and not gradients.any()
    for name in ("resistance", "winding_thermal_resistance", "winding_time_constant", "ambient_temperature"):
        assert getattr(actuator.motor, name).grad.numpy() == 0, name


@pytest.mark.parametrize(("v", "alpha"), [(0, 0.7), (0, 1.35), (0.1, 1), (0.1, 1.35)])
def test_stribeck_friction_has_its_gradient_at_rest_and_at_any_exponent(v, alpha):
    """The motor overcomes the friction, so the effort is 1 − 0.1·exp(−|v/0.2|^alpha)."""
    friction = lib.FrictionBAM, {"inertia": 0.01, "friction_stribeck": 0.1, "alpha": alpha}
    actuator, _, gradients = last_effort_gradients(1, v=v, goal=1, kp=1, friction=friction)
    fading = (v / 0.2) ** alpha
    slope = 0.1 * np.exp(-fading) * fading
    assert_allclose(actuator.friction.alpha.grad.numpy(), slope * np.log(0.5), rtol=1e-4)
    by_velocity = slope * alpha / v if v else -1.5  # at rest, the damper of a stuck joint
    assert_allclose(gradients.ravel(), [-1, by_velocity, 1], rtol=1e-4)


def test_a_parameter_left_at_its_default_has_a_gradient_like_the_others():
    drive = lib.DrivePD(reals(2, grad=True), reals(0, grad=True))
    world = world_of(1)
    world.joint_f.requires_grad = True
    with wp.Tape() as tape:
        lib.Actuator(indices(0), drive, requires_grad=True).step(world, world)
    tape.backward(grads={world.joint_f: reals(3)})
    assert drive.const_effort.grad.numpy() == 3
