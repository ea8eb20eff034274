from types import SimpleNamespace

import numpy as np
import pytest
import warp as wp
from actuators.rig import bools, indices, reals, rig_of, whole, world_of
from numpy.testing import assert_allclose

from actuator_sim import actuators as lib

DELAYED = {"kp": 1, "ki": 10, "input_processors": [(lib.InputProcessorDelay, {"delay_steps": 2})]}


def pd(*kp, **more):
    return lib.DrivePD(reals(kp), reals(np.full(len(kp), 0.5)), **more)


def test_each_array_is_read_by_its_own_indices():
    io = world_of(4, q=[1, 2, 3, 4], goal=[10, 20, 30, 40], v=[0, 2, 0, 0], speed=[0, 6, 0, 0], ff=[0, 100, 0, 0])
    lib.Actuator(indices(1), pd(1), pos_indices=indices(2)).step(io, io)
    lib.Actuator(indices(1), pd(1), None, None, None, indices(2), indices(0), indices(3)).step(io, io)
    assert io.joint_f.numpy().tolist() == [0, 27 + 2 + 100, 0, 7 + 2 + 100]


def test_efforts_add_to_the_output_and_slots_may_share_a_joint():
    io = world_of(2, goal=1, f=[100, 200])
    lib.Actuator(indices(0, 0, 1), pd(1, 2, 4)).step(io, io)
    assert io.joint_f.numpy().tolist() == [103, 204]


def test_arrays_can_be_renamed_and_the_output_before_clamps_kept():
    names = {"state_pos": "q", "state_vel": "v", "control_target_pos": "goal", "control_target_vel": "speed"}
    names |= {"control_feedforward": "ff", "control_output": "f", "control_computed_output": "raw"}
    clamps = [lib.ClampingMaxEffort(reals(5))]
    actuator = lib.Actuator(indices(0), pd(3), clamping=clamps, **{f"{key}_attr": name for key, name in names.items()})
    control = SimpleNamespace(goal=reals(4), speed=reals(0), ff=reals(0.25), f=reals(0), raw=reals(1))
    actuator.step(SimpleNamespace(q=reals(1), v=reals(2)), control)
    assert (control.f.numpy()[0], control.raw.numpy()[0]) == (5, 1 + 9 - 1 + 0.25)


def test_an_absent_feedforward_is_zero():
    io = world_of(1, goal=1, ff=50)
    lib.Actuator(indices(0), pd(1), control_feedforward_attr=None).step(io, io)
    del io.joint_act
    lib.Actuator(indices(0), pd(2)).step(io, io)
    assert io.joint_f.numpy()[0] == 3


def test_a_motor_overwrites_its_supply_current_and_is_the_computed_output():
    motor = lib.MotorDC(reals(0.5, 0.5), reals(2, 2), reals(12, 12), reals(0, 1))
    more = {"motor": motor, "actuator_indices": indices(2, 0), "control_computed_output_attr": "raw"}
    io = world_of(2, goal=0.5)
    io.raw, io.actuator_supply_voltage, io.actuator_supply_current = reals(0, 0), reals(24, 1, 1), reals(7, 7, 7)
    lib.Actuator(indices(0, 1), pd(1, 1, output_space="duty"), **more).step(io, io)
    assert io.joint_f.numpy().tolist() == io.raw.numpy().tolist() == [1.5, 3]
    assert io.actuator_supply_current.numpy().tolist() == [3, 7, 1.5]


def test_a_motor_by_itself_follows_the_same_law():
    random = np.random.default_rng(0)
    duty, v, supply = random.uniform(-1.5, 1.5, 50), random.uniform(-30, 30, 50), random.uniform(-5, 24, 50)
    duty[0], supply[1] = 0, 0  # both brake
    terminal = np.clip(duty, -1, 1) * np.maximum(supply, 0)
    current = (terminal - 0.6 * v) / 1.5
    drawn = np.where(supply > 0, current * np.clip(duty, -1, 1), 0)
    rig = rig_of(50, output_space="duty", motor=(lib.MotorDC, {"kt": 0.6, "resistance": 1.5, "vin": 1}))
    motor, order = rig.model.actuators[0].motor, indices(np.arange(50))
    forces, currents = reals(np.ones(50)), reals(np.ones(50))
    motor.compute(reals(duty), forces, reals(v), order, reals(supply))
    motor.compute(reals(duty), forces, reals(v), order, reals(supply), order, currents)
    motor.vin.assign(np.float32(supply))
    for effort, amperes in ((forces.numpy(), currents), (rig.step(ff=duty, v=v), rig.io.actuator_supply_current)):
        assert_allclose(effort, 0.6 * current, atol=1e-5)
        assert_allclose(amperes.numpy(), drawn, atol=1e-4)


def test_an_effort_drive_feeds_a_motor_until_the_voltage_runs_out():
    rig = rig_of(3, motor=(lib.MotorDC, {"kt": 0.5, "resistance": 1, "vin": 12}))
    assert_allclose(rig.step(ff=[2, 20, 5], v=[10, 0, 10]), [2, 6, 3.5])


def test_only_a_stateful_actuator_has_and_needs_states():
    assert lib.Actuator(indices(0), pd(1)).state() is None
    rig = rig_of(1, lib.DrivePID, input_processors=[(lib.InputProcessorEncoder, {"output_joint": 0})])
    (actuator,), (state,) = rig.model.actuators, rig.states[0]
    assert actuator.is_stateful() and actuator.is_graphable()
    assert state.input_processor_states == [None] and state.drive_state is not None
    with pytest.raises(ValueError, match="two objects from state"):
        actuator.step(rig.io, rig.io, state, None, 0.01)
    with pytest.raises(ValueError, match="DrivePID needs dt"):
        actuator.step(rig.io, rig.io, state, actuator.state())


def test_reset_takes_a_bool_a_slot():
    rig, fresh = rig_of(2, lib.DrivePID, **DELAYED), rig_of(2, lib.DrivePID, **DELAYED)
    untouched = rig_of(2, lib.DrivePID, **DELAYED)
    for goal in range(5):
        rig.step(goal=goal), untouched.step(goal=goal)
    rig.states[0][0].reset(bools(True, False))
    for goal in range(7, 12):
        assert rig.step(goal=goal).tolist() == [fresh.step(goal=goal)[0], untouched.step(goal=goal)[1]]
    with pytest.raises(ValueError, match="one entry a slot"):
        rig.states[0][0].reset(bools(True))


def test_assign_saves_and_restores_a_state():
    rig = rig_of(2, lib.DrivePID, **DELAYED)
    for goal in range(5):
        rig.step(goal=goal)
    (saved,) = rig.model.state()
    saved.assign(rig.states[0][0])
    first = [rig.step(goal=goal).tolist() for goal in range(9)]
    rig.states[0][0].assign(saved)
    assert [rig.step(goal=goal).tolist() for goal in range(9)] == first


@pytest.mark.parametrize("steps", [1, 2, 3])
def test_a_captured_graph_replays_like_eager_steps(steps):
    eager, rig = rig_of(2, lib.DrivePID, **DELAYED), rig_of(2, lib.DrivePID, **DELAYED)
    (start,), _ = rig.states
    with wp.ScopedCapture("cpu", force_module_load=False) as capture:
        for _ in range(steps):
            rig.launch()
        if steps % 2:
            start.assign(rig.states[0][0])
    for goal in range(8):
        rig.write(goal=goal)
        wp.capture_launch(capture.graph)
        assert rig.io.joint_f.numpy().tolist() == [eager.step(goal=goal) for _ in range(steps)][-1].tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda: {"pos_indices": indices(0, 1)}, "pos_indices has shape"),
        (lambda: {"drive": pd(1, 2)}, "DrivePD has 2 slots"),
        (lambda: {"input_processors": [lib.InputProcessorDelay(whole(1, 1))]}, "InputProcessorDelay has 2 slots"),
        (lambda: {"drive": pd(1, output_space="duty")}, "needs a motor"),
        (lambda: {"clamping": [lib.ClampingCurrentDuty(reals(1))]}, "ClampingCurrentDuty bounds a duty"),
        (lambda: {"motor": lib.MotorDC(reals(1), reals(1), None, reals(1))}, "needs actuator_indices"),
        (
            lambda: {
                "drive": pd(1, output_space="duty"),
                "clamping": [lib.ClampingMaxEffort(reals(1))],
                "motor": lib.MotorDC(reals(1), reals(1), reals(1)),
            },
            "ClampingMaxEffort bounds an effort",
        ),
    ],
)
def test_parts_that_do_not_fit_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        lib.Actuator(indices(0), **{"drive": pd(1), **arguments()})


@pytest.mark.parametrize("name", ["joint_q", "joint_qd", "joint_target_q", "joint_f", "actuator_supply_voltage"])
def test_a_short_or_missing_array_is_refused(name):
    with pytest.warns(UserWarning, match="no battery"):
        rig = rig_of(2, motor=(lib.MotorDC, {"kt": 1, "resistance": 1, "supply_from_battery": True}))
    for array, message in ((reals(0), "has 1 entries, but this actuator needs 2"), (None, "is None")):
        setattr(rig.io, name, array)
        with pytest.raises(ValueError, match=f"{name} {message}"):
            rig.model.actuators[0].step(rig.io, rig.io)


def test_a_misspelt_keyword_of_a_part_is_refused():
    with pytest.raises(TypeError, match=r"gear_ration.*gear_ratio"):
        lib.MotorDC(reals(1), reals(1), reals(12), gear_ration=reals(50))
    with pytest.raises(TypeError, match=r"friction_bas\b.*friction_base"):
        lib.FrictionBAM(reals(1), friction_bas=reals(1))
