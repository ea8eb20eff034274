"""Users' own classes in an Actuator, in a Model, and by name in a Pipeline."""

from dataclasses import replace

import numpy as np
import pytest
import warp as wp
import yaml
from actuators import user_parts as own
from actuators.rig import Rig, bools, indices, reals, rig_of
from numpy.testing import assert_allclose

from actuator_sim import ConfigError, Pipeline
from actuator_sim import actuators as lib

MOTOR = {"kt": 0.5, "resistance": 1.0}
FED = (lib.MotorDC, {**MOTOR, "supply_from_battery": True})


def typed(name, **keys):
    return {"type": f"actuators.user_parts:{name}", **keys}


def pipeline(group, worlds=1, **more):
    return Pipeline.from_parameters({"joints": ["a", "b"], "actuators": {"all": group}, **more}, worlds, "cpu")


def efforts(pipe, dt=0.01):
    pipe.step(dt)
    return pipe.outputs.effort.tolist()


def powered(battery, coupling, **arguments):
    builder = lib.Builder()
    arguments = {"kp": 1, "output_space": "duty", "motor": FED, **arguments}
    builder.add_battery(battery, [builder.add_actuator(lib.DrivePD, n, **arguments) for n in (0, 1)], rest=12, ohms=0.1)
    return Rig(builder, 2, coupling)


def test_a_drive_gets_its_state_its_custom_inputs_and_one_finalize():
    rig = rig_of(2, own.Spring, gain=10)
    drive = rig.model.actuators[0].drive
    assert drive.finalized == [(wp.get_device("cpu"), 2)]
    rig.io.joint_act = None
    assert rig.step(0.25, q=[1, 2], goal=3).tolist() == [20, 10]
    assert drive.seen == {"feedforward": None, "dt": 0.25, "custom_inputs": {"gravity": None}}
    rig.io.gravity = reals(100, 200)
    assert rig.step().tolist() == [121, 211]


def test_custom_inputs_are_not_validated():
    class Reader(own.Spring):
        def compute(self, *arguments, device=None, custom_inputs=None):
            self.seen = custom_inputs

    rig = rig_of(1, Reader, gain=1)
    rig.io.gravity = "anything"
    rig.step()
    assert rig.model.actuators[0].drive.seen == {"gravity": "anything"}


def test_a_state_without_methods_is_reset_and_assigned():
    rig = rig_of(2, own.Spring, gain=0)
    rig.step(), rig.step()
    (state,), (saved,) = rig.states[0], rig.model.state()
    saved.assign(state)
    state.reset(bools(False, True))
    assert rig.step().tolist() == [2, 0]
    rig.states[0][0].reset()
    assert rig.step().tolist() == [0, 0]
    rig.states[0][0].assign(saved)
    assert rig.step().tolist() == [2, 2]


def test_a_partial_reset_of_a_state_that_is_not_per_slot_asks_for_a_method():
    class Tally(own.Spring):
        def state(self, num_actuators, device):
            return own.Spring.State(wp.zeros(5, device=device))

    with pytest.raises(ValueError, match=r"needs a reset\(mask\) method: steps"):
        rig_of(2, Tally, gain=1).states[0][0].reset(bools(True, False))


def test_own_and_built_in_parts_mix_in_list_order():
    builder = lib.Builder()
    builder.add_joint("leader", 0, 2)
    builder.add_joint("follower", 1, 0)
    processors = [
        (lib.InputProcessorEncoder, {"output_joint": "leader"}),
        (own.Follower, {"leader": "leader", "ratio": 2}),
        (lib.InputProcessorDelay, {"delay_steps": 1}),
    ]
    clamps = [(lib.ClampingMaxEffort, {"max_effort": 12}), (own.Floor, {"least": -5}), (own.Floor, {"least": -20})]
    builder.add_actuator(own.Spring, 1, 0, processors, clamps, gain=3)
    rig = Rig(builder, 3)
    assert not rig.model.actuators[0].is_graphable()
    # The drive sees 0.5 + 4 and, from the third step on, aims at 2·4.
    assert [rig.step(q=[0.5, 0, 4])[1] for _ in range(3)] == [-5, -5, 12]
    assert rig.step(q=[2.5, 0, 4])[1] == 3 * (8 - 6.5) + 3


@pytest.mark.parametrize("change", [{"vel_indices": indices(0, 1)}, {"velocities": reals(0, 0, 0)}], ids=list)
def test_a_processor_must_keep_the_velocity_layout(change):
    class Meddler(own.Follower):
        def process(self, inputs, state, dt):
            return replace(inputs, **change)

    with pytest.raises(ValueError, match="Meddler must keep vel_indices and the shape of velocities"):
        rig_of(2, input_processors=[(Meddler, {})]).step()


def test_a_battery_with_only_step_and_reset_runs_lagged_and_is_named_otherwise():
    rig = powered(own.Sagging, "lagged")
    assert_allclose([rig.step(goal=1)[0], rig.step()[0]], [6, 4.8])
    with pytest.raises(ValueError, match=r"Sagging cannot join.*add source\(\) and advance\(\).*coupling='lagged'"):
        powered(own.Sagging, "same_tick").step()


def test_a_battery_with_a_source_joins_the_same_tick():
    rig = powered(own.Metered, "same_tick")
    assert_allclose(rig.step(0.5, goal=1), 5, rtol=1e-6)
    assert_allclose(rig.model.batteries[0].given, 10, rtol=1e-6)


def test_a_duty_clamp_joins_the_same_tick_only_if_it_ignores_the_voltage():
    rig = powered(own.Metered, "lagged", clamping=[(own.DutyFloor, {"least": 0.5})])
    assert_allclose(rig.step(), 3)
    assert rig.model.actuators[0].clamping[0].supply_voltage.numpy().tolist() == [12, 12]
    with pytest.raises(ValueError, match=r"DutyFloor.*uses_supply_voltage = False.*coupling='lagged'"):
        powered(own.Metered, "same_tick", clamping=[(own.DutyFloor, {})]).step()
    assert_allclose(powered(own.Metered, "same_tick", clamping=[(own.BlindDutyFloor, {"least": 1})]).step(), 5, 1e-6)


def test_a_law_reads_a_custom_input_by_name():
    rig = rig_of(2, own.LawSpring, gain=2)
    assert rig.step(goal=1).tolist() == [2, 2]
    rig.io.gravity = reals(10, 20)
    assert rig.step().tolist() == [12, 22]


@pytest.mark.parametrize("staged", [False, True])
@pytest.mark.parametrize(("name", "growth"), [("Spring", 1), ("LawSpring", 0)])
def test_pipeline_captures_a_drive_and_feeds_its_custom_input(name, growth, staged):
    config = pipeline({"drive": typed(name, gain=[1, 2])}).config
    pipe = Pipeline(config, 2, "cpu", staged=staged)
    assert pipe.captured
    pipe.inputs.target_position[:] = 1
    pipe.custom_inputs["gravity"][:] = [[10, 20], [30, 40]]
    assert efforts(pipe) == [[11, 22], [31, 42]]
    pipe.reset([False, True])
    pipe.set("actuators.all.drive.gain", 5)
    assert efforts(pipe) == [[15 + growth, 25 + growth], [35, 45]]


def test_pipeline_runs_a_host_drive_uncaptured_with_each_dt():
    pipe = pipeline({"drive": typed("HostTimer", rate=2)})
    assert not pipe.captured
    assert [efforts(pipe, dt)[0][0] for dt in (0.5, 0, 0.25)] == [1, 1, 1.5]
    pipe.reset()
    assert efforts(pipe, 0.5) == [[1, 1]]


def test_pipeline_takes_a_subclass_of_a_built_in_drive():
    pipe = pipeline({"drive": typed("ScaledPD", kp=2, scale=[3, 4])})
    pipe.inputs.target_position[:] = 1
    assert efforts(pipe) == [[6, 8]]


def test_pipeline_gives_a_processor_the_joints_of_its_own_world():
    follow = typed("Follower", leader=["b", "a"], offset=0.5)
    group = {
        "drive": {"kp": 1},
        "input_processors": {"follow": follow},
        "clamping": {"floor": typed("Floor", least=-2)},
    }
    pipe = pipeline(group, worlds=2)
    pipe.inputs.position[:] = [[1, 2], [3, 7]]
    assert efforts(pipe) == [[-0.5, -1.5], [-2, -2]]
    assert efforts(pipe) == [[1.5, -0.5], [4.5, -2]]


@pytest.mark.parametrize(
    ("name", "coupling", "expected"), [("Sagging", "lagged", [6, 4.8]), ("Metered", "same_tick", [5, 5])]
)
def test_pipeline_runs_a_battery(name, coupling, expected):
    group = {"drive": {"kp": 1, "output_space": "duty"}, "motor": MOTOR}
    pipe = pipeline(group, 2, coupling=coupling, batteries={"main": typed(name, rest=12, ohms=0.1)})
    pipe.inputs.target_position[:] = 1
    assert_allclose([efforts(pipe)[1][0], efforts(pipe)[1][0]], expected, rtol=1e-6)
    pipe.reset([True, False])
    assert pipe.outputs.voltage[0, 0] == 12 > pipe.outputs.voltage[1, 0]


@pytest.mark.parametrize(
    ("change", "battery", "message"),
    [
        ({}, "Sagging", r"Sagging cannot join the same-tick solve: add source\(\).*coupling: lagged"),
        ({"clamping": {"x": typed("DutyFloor")}}, "Metered", r"DutyFloor.*uses_supply_voltage = False.*lagged"),
        ({"drive": typed("Spring")}, "Metered", "Spring: needs the key 'gain'"),
        ({"drive": typed("Spring", gain=-1)}, "Metered", "Spring: gain must not be negative"),
        ({"drive": typed("Spring", gain=1, gian=2)}, "Metered", "gian: unknown key.*Did you mean 'gain'"),
        ({"drive": typed("Floor")}, "Metered", "is not a subclass of DriveBase"),
        ({"drive": typed("Absent")}, "Metered", "cannot load.*Absent"),
    ],
)
def test_pipeline_names_what_is_wrong_with_a_class(change, battery, message):
    group = {"drive": {"output_space": "duty"}, "motor": MOTOR, **change}
    with pytest.raises(ConfigError, match=message):
        pipeline(group, batteries={"main": typed(battery, rest=12, ohms=0.1)})


def test_the_worked_drives_of_the_manual(manual_parts):
    scope = {}
    exec(manual_parts["try_it.py"], scope)
    fused = scope["pipe"]
    assert_allclose(fused.outputs.effort, [[5 * np.tanh(0.8) + 1.5, 5 * np.tanh(0.4)]], rtol=1e-6)
    assert len(fused.program.launches) == 1
    parameters = yaml.safe_load(manual_parts["robot.yaml"].replace("soft_spring:", "soft_spring_kernel:"))
    own = Pipeline.from_parameters(parameters["/**"]["ros__parameters"], device="cpu")
    own.inputs.target_position[:], own.custom_inputs["gravity"][:] = 0.1, fused.custom_inputs["gravity"]
    assert_allclose(efforts(own), fused.outputs.effort, rtol=1e-6)


def test_the_worked_battery_of_the_manual(manual_parts):
    bank = {"type": "capacitor:Capacitor", "full_voltage": 24, "farads": 10}
    pipe = Pipeline.from_parameters({"batteries": {"main": bank}}, device="cpu")
    pipe.inputs.load_current[:] = 5
    for _ in range(5):
        pipe.step(1.0)
    assert pipe.outputs.voltage[0, 0] == pytest.approx(24 - 4 * 5 / 10 - 5 * 0.01)
