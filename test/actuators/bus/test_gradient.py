"""Rollouts on one tape against central differences of an independent float64 model."""

from types import SimpleNamespace

import numpy as np
import pytest
import warp as wp
from actuators.rig import reals
from scipy.optimize import brentq

from actuator_sim import actuators as lib

STEPS, JOINTS, DT, DELAY = 6, 4, 0.02, 2
DUTY = np.array([True, True, False, False])  # two duty drives and two current-controlled ones
CELL = {"ocv_voltage": [20.0, 25.0], "initial_state_of_charge": 0.7}


def scenario(charge, **changes):
    """Joint 1 is at its current limit, and joint 3 runs out of voltage."""
    random = np.random.default_rng(3)
    values = {
        "goal": np.array([0.4, 1.0, -0.5, 1.0]) + random.uniform(-0.1, 0.1, (STEPS, JOINTS)),
        "ff": random.uniform(-0.05, 0.05, (STEPS, JOINTS)),
        "q": random.uniform(-0.05, 0.05, (STEPS, JOINTS)),
        "v": np.array([3.0, 1.0, 4.0, 20.0]) + random.uniform(-1, 1, (STEPS, JOINTS)),
        "kp": [1.0, 0.8, 5.0, 12.0],
        "ki": [0.5, 0.2, 3.0, 1.0],
        "kd": [0.02, 0.01, 0.1, 0.05],
        "kt": [0.6, 0.5, 0.7, 0.6],
        "resistance": [1.5, 1.2, 1.0, 1.4],
        "max_current": [30.0, 5.0, 30.0, 40.0],
        "max_duty": [1.0, 1.0, 1.0, 0.9],
        "pack_resistance": [0.15],
    }
    if charge:
        values |= {"capacity_ah": [0.002], "polarization_resistance": [0.1], "polarization_time_constant": [0.05]}
    else:
        values |= {"nominal_voltage": [24.0], "min_voltage": [1.0]}
    return {name: np.array(value, dtype=np.float64) for name, value in (values | changes).items()}


def reference(values, coupling):
    """Return efforts and voltages, (steps, joints + 1), written from the equations alone."""
    p = SimpleNamespace(**values)
    charge, integral, rows = "capacity_ah" in values, 0.0, []
    level, relaxed = CELL["initial_state_of_charge"], 0.0
    voltage = 20 + 5 * level if charge else p.nominal_voltage[0]
    for step in range(STEPS):
        late = max(step - DELAY, 0)
        error, emf = p.goal[late] - p.q[step], p.kt * p.v[step]
        integral = integral + DT * error
        out = p.ff[late] + p.kp * error + p.ki * integral - p.kd * p.v[step]

        def motors(bus, out=out, emf=emf):
            asked = np.where(DUTY, np.clip(out, -1, 1) * bus, p.resistance * out / p.kt + emf)
            window = p.resistance * p.max_current
            terminal = np.clip(np.clip(asked, emf - window, emf + window), -p.max_duty * bus, p.max_duty * bus)
            current = (terminal - emf) / p.resistance
            return p.kt * current, np.sum(terminal * current) / bus

        if charge:
            kept = np.exp(-DT / p.polarization_time_constant[0])
            source = 20 + 5 * level - kept * relaxed
            drain = DT / (3600 * p.capacity_ah[0])
            inner = p.pack_resistance[0] + p.polarization_resistance[0] * (1 - kept) + 5 * drain
            floor, ceiling = 0, np.inf
        else:
            source, inner, floor, ceiling = p.nominal_voltage[0], p.pack_resistance[0], p.min_voltage[0], None
        if coupling == "same_tick":
            root = brentq(lambda bus, e=source, r=inner: bus - e + r * motors(bus)[1], 12, 40, xtol=1e-14)
            voltage = np.clip(root, floor, ceiling or source)
        effort, current = motors(voltage)
        if coupling == "lagged":
            voltage = np.clip(source - inner * current, floor, ceiling or source)
        if charge:
            relaxed = kept * relaxed + (1 - kept) * p.polarization_resistance[0] * current
            level -= current * drain
        rows.append([*effort, voltage])
    return np.array(rows)


def build(values, requires_grad):
    builder = lib.Builder()
    for joint in range(JOINTS):

        def of(*names, joint=joint):
            return {name: values[name][joint] for name in names}

        builder.add_actuator(
            lib.DrivePID,
            joint,
            output_space="duty" if DUTY[joint] else "effort",
            input_processors=[(lib.InputProcessorDelay, {"delay_steps": DELAY})],
            clamping=[(lib.ClampingCurrentDuty, of("max_current", "max_duty"))],
            motor=(lib.MotorDC, {**of("kt", "resistance"), "supply_from_battery": True}),
            **of("kp", "ki", "kd"),
        )
    kind = lib.BatteryEquivalentCircuit if "capacity_ah" in values else lib.BatteryConstantResistance
    pack = {name: values[name][0] for name in kind.PARAMETERS if name in values and name != "resistance"}
    pack |= CELL if "capacity_ah" in values else {}
    builder.add_battery(kind, range(JOINTS), resistance=values["pack_resistance"][0], **pack)
    return builder.finalize("cpu", requires_grad=requires_grad)


def rollout(values, coupling, weights=None):
    """Return the library's efforts and voltages and, with ``weights``, the gradients of their weighted sum."""
    taped = weights is not None
    model = build(values, taped)
    rows = {name: [reals(row, grad=taped) for row in values[name]] for name in ("q", "v", "goal", "ff")}
    controls, states = [model.control() for _ in range(STEPS + 1)], [model.state() for _ in range(STEPS + 1)]
    with wp.Tape() as tape:
        model.reset(controls[0])
        for step, control in enumerate(controls[:-1]):
            control.joint_target_q, control.joint_act = rows["goal"][step], rows["ff"][step]
            state = SimpleNamespace(joint_q=rows["q"][step], joint_qd=rows["v"][step])
            model.step(state, control, *states[step : step + 2], DT, coupling=coupling, next_control=controls[step + 1])
    efforts = [control.joint_f for control in controls[:-1]]
    voltages = [control.actuator_supply_voltage for control in controls[coupling == "lagged" :][:STEPS]]
    result = np.array([[*f.numpy(), u.numpy()[0]] for f, u in zip(efforts, voltages, strict=True)])
    if not taped:
        return result, None
    seeds = {f: reals(row[:-1]) for f, row in zip(efforts, weights, strict=True)}
    tape.backward(grads=seeds | {u: reals(row[-1], 0, 0, 0) for u, row in zip(voltages, weights, strict=True)})
    gradients = {name: np.array([row.grad.numpy() for row in arrays]) for name, arrays in rows.items()}
    (battery,) = model.batteries
    if "capacity_ah" in values:  # its laws read derived arrays
        branches = battery.branch_resistance.grad.numpy()[0]
        gradients |= {"pack_resistance": branches[:1], "polarization_resistance": branches[1:]}
        gradients["capacity_ah"] = 3600 * battery.full_charge.grad.numpy()
    else:
        gradients["pack_resistance"] = battery.resistance.grad.numpy()
    for name in values.keys() - gradients.keys():
        parts = [part for a in model.actuators for part in (a.drive, a.motor, *a.clamping) if name in part.PARAMETERS]
        parts = [battery] if name in battery.PARAMETERS and name != "resistance" else parts
        gradients[name] = np.concatenate([getattr(part, name).grad.numpy().ravel() for part in parts])
    return result, gradients


def differences(values, name, loss, central=True):
    result = np.zeros_like(values[name])
    for entry in np.ndindex(result.shape):
        nudge = np.zeros_like(result)
        nudge[entry] = 1e-6 * max(abs(values[name][entry]), 0.01)
        ahead, behind = (loss(values | {name: values[name] + sign * nudge}) for sign in (1, -central))
        result[entry] = (ahead - behind) / ((1 + central) * nudge[entry])
    return result


@pytest.mark.parametrize("charge", [False, True], ids=["constant_resistance", "equivalent_circuit"])
@pytest.mark.parametrize("coupling", ["lagged", "same_tick"])
@pytest.mark.parametrize("of", ["effort", "voltage"])
def test_gradients_match_finite_differences(charge, coupling, of):
    values = scenario(charge)
    weights = np.random.default_rng(5).uniform(0.5, 1.5, (STEPS, JOINTS + 1))
    weights[:, slice(JOINTS, None) if of == "effort" else slice(JOINTS)] = 0
    result, gradients = rollout(values, coupling, weights)
    np.testing.assert_allclose(result, reference(values, coupling), rtol=2e-5)
    for name, gradient in gradients.items():
        expected = differences(values, name, lambda nudged: np.sum(weights * reference(nudged, coupling)))
        assert name == "min_voltage" or expected.any(), f"the scenario does not exercise {name}"
        # 0.1 % of each entry; the floor is float32 rounding where terms cancel.
        np.testing.assert_allclose(gradient, expected, rtol=1e-3, atol=1e-5 * np.abs(expected).max(), err_msg=name)


@pytest.mark.parametrize(
    ("changes", "moves"),
    [
        ({"min_voltage": [23.9]}, "min_voltage"),
        ({"goal": np.tile([0.5, 0.4, -0.3, -0.3], (STEPS, 1)), "v": np.full((STEPS, JOINTS), 15.0)}, "nominal_voltage"),
    ],
    ids=["floor", "ceiling"],
)
def test_a_bus_at_a_bound_follows_only_that_bound(changes, moves):
    weights = np.zeros((STEPS, JOINTS + 1))
    weights[-1, -1] = 1
    _, gradients = rollout(scenario(False, **changes), "same_tick", weights)
    assert gradients.pop(moves) == 1
    assert not any(gradient.any() for gradient in gradients.values())


def test_a_fit_can_start_from_no_resistance():
    values, weights = scenario(False, pack_resistance=[0.0]), np.ones((STEPS, JOINTS + 1))
    expected = differences(values, "pack_resistance", lambda nudged: reference(nudged, "same_tick").sum(), False)
    np.testing.assert_allclose(rollout(values, "same_tick", weights)[1]["pack_resistance"], expected, rtol=1e-3)


def test_asking_for_gradients_changes_no_value():
    values = scenario(False)
    taped, _ = rollout(values, "same_tick", np.ones((STEPS, JOINTS + 1)))
    np.testing.assert_allclose(taped, rollout(values, "same_tick")[0], rtol=1e-6)


def two_packs():
    """Return a taped same-tick step of two packs whose motors alternate: the tape, the model and the control."""
    builder, motor = lib.Builder(), (lib.MotorDC, {"kt": 0.5, "resistance": 2, "supply_from_battery": True})
    for joint in range(4):
        builder.add_actuator(lib.DrivePD, joint, const_effort=1, output_space="duty", motor=motor)
    builder.add_battery(lib.BatteryConstantResistance, [3, 1], nominal_voltage=12, resistance=1)
    builder.add_battery(lib.BatteryConstantResistance, [0, 2], nominal_voltage=24, resistance=3)
    model = builder.finalize("cpu", requires_grad=True)
    control = model.control()
    with wp.Tape() as tape:
        model.reset(control)
        model.step(SimpleNamespace(joint_q=reals([0] * 4), joint_qd=reals([0] * 4)), control, dt=DT)
    return tape, model, control


def test_each_pack_has_the_gradient_of_its_own_divider():
    """Two stalled 2 Ω motors give 0.5·E/(1 + Rb) N·m together."""
    tape, model, control = two_packs()
    tape.backward(grads={control.joint_f: reals([1] * 4)})
    np.testing.assert_allclose(model.batteries[0].nominal_voltage.grad.numpy(), [0.5 / 2, 0.5 / 4], rtol=1e-5)
    np.testing.assert_allclose(model.batteries[0].resistance.grad.numpy(), [-6 / 2**2, -12 / 4**2], rtol=1e-5)


def test_a_backward_pass_changes_no_voltage_and_can_be_repeated():
    tape, model, control = two_packs()
    for _ in range(2):
        tape.backward(grads={control.joint_f: reals([1] * 4)})
        np.testing.assert_allclose(control.actuator_supply_voltage.numpy(), 6, rtol=1e-5)
        np.testing.assert_allclose(model.actuators[0].motor.kt.grad.numpy(), 3, rtol=1e-5)  # the stall current
        tape.zero()
