"""A robot on its bench supply behind the pass-through, against the same robot on the pack, and against closed forms."""

import math

import numpy as np
import pytest
from pass_through_rig import (
    BASE,
    PD,
    SERVO,
    WHEELS,
    Inertias,
    LoopLink,
    PassThroughRig,
    Robot,
    body,
    drive,
    example,
    on_bench,
    pick_and_place,
    rms,
    three_ways,
)
from setups import CELLS, HEAT, vary

STIFF = {"main.resistance": 1e-6}


def charge(pipe):
    return pipe.statistics.total.read("battery")["charge"].item()


def gaps(robots, quantity):
    """Return the worst joint's RMS gap to the robot on the pack, without and with the pass-through."""
    weak, *others = (getattr(robot, quantity) for robot in robots)
    return [rms(weak, other).max() for other in others]


def settled(parameters, field, target, **options):
    rig = PassThroughRig(parameters, **options)
    rig.command(**{field: target})
    return rig, rig.answer(position=[1, 1])


@pytest.mark.parametrize("staged", [False, True])
def test_a_servos_error_is_scaled_by_the_sagged_voltage_and_clipped_at_full_duty(staged):
    rig, sent = settled(SERVO, "position", [1.1, -2], staged=staged)
    duties = np.array([0.6, -1])
    volts = 6 / (1 + 0.1 * (duties**2).sum() / 3)  # stalled motors are resistors
    assert rig.pipe.outputs.voltage.item() == pytest.approx(volts)
    assert sent == pytest.approx(1 + duties / 6 * volts / 12)


def test_a_group_can_have_its_own_bench_voltage_and_gains_are_live():
    rig, sent = settled(vary(SERVO, {**STIFF, "g.bench_voltage": [8, 24]}), "position", [1.1, 3])
    assert sent == pytest.approx([1 + 0.1 * 6 / 8, 1 + 6 / 24 / 6])
    rig.pipe.set("kp", 60)
    assert rig.answer(position=[1, 1])[1] == pytest.approx(1 + 6 / 24 / 12)


@pytest.mark.parametrize(
    ("changes", "most"),
    [
        ({}, 0.5 * 12),
        ({"g.clamping.current_duty.max_current": 4}, 0.5 * 4),
        ({"g.clamping.max_effort.max_effort": 3.5, "g.effort_mode": "implicit", "g.inertia": 0.01}, 3.5),
    ],
)
def test_a_pd_drive_gets_its_own_target_up_to_the_one_that_gives_its_most_effort(changes, most):
    _, sent = settled(vary(PD, {**STIFF, **changes}), "position", [1.05, -5])
    assert sent[0] == 1.05 and sent[1] == pytest.approx(1 - most / 30, rel=1e-5)


def test_targets_that_never_reach_the_robot_draw_nothing():
    for parameters, resting in ((PD, "position"), (vary(PD, command_output="velocity"), "velocity")):
        rig = PassThroughRig(parameters)
        rig.command(**{"position": [1, 1], "velocity": [5, 5], "effort": [2, 2], resting: [0, 0]})
        assert rig.answer().tolist() == [0, 0] and not rig.pipe.outputs.motor_current.any()


def test_a_command_of_the_other_kind_is_named():
    rig = PassThroughRig(SERVO)
    rig.command(velocity=[1, 1])
    assert np.isnan(rig.answer()).all() and "hold no position" in rig.problems("pass-through")[1]


def test_a_first_command_between_two_states_acts_in_full_and_later_ones_at_once():
    rig = PassThroughRig(vary(SERVO, STIFF))
    rig.state()
    rig.command(position=[0.1, 0.1])
    assert rig.answer() == pytest.approx([0.05, 0.05])
    rig.command(position=[-0.1, 0.02])
    assert rig.sent[-1] == pytest.approx([-0.05, 0.01])


@pytest.mark.parametrize("reports_effort", [False, True])
def test_on_a_healthy_pack_a_speed_loop_gets_the_controllers_own_commands(reports_effort):
    link = LoopLink(parameters := vary(WHEELS, {"main.nominal_voltage": 24}), reports_effort)
    robot = Robot(Inertias(0.03, load=[1, -0.5]), on_bench(parameters), "velocity")
    drive(robot, lambda time: [8.0, -3.0], 1, 100, link)
    assert np.array(link.rig.sent) == pytest.approx(np.broadcast_to([8, -3], (len(link.rig.sent), 2)), abs=1e-5)
    assert link.rig.pipe.outputs.effort[0] == pytest.approx([1, -0.5], abs=0.03)
    assert ("is inferred" in link.rig.problems("pass-through")[1]) != reports_effort


DUTY_LOOP = {"g.drive.kp": 0.05, "g.drive.ki": 0.4, "g.drive.output_space": "duty"}
DAMPER = {"g.drive.type": "pd", "g.drive.kp": None, "g.drive.ki": None, "g.drive.kd": 1}


@pytest.mark.parametrize("changes", [{}, DUTY_LOOP, DAMPER], ids=["current", "duty", "pd"])
def test_a_loaded_wheel_reaches_the_packs_top_speed_and_draws_its_current(changes):
    link = LoopLink(parameters := vary(WHEELS, changes))
    robot = Robot(Inertias(0.03, load=1.0), on_bench(parameters), "velocity")
    drive(robot, lambda time: [35.0, 35.0], 2.5, 100, link)
    amperes = 1.0 / 0.5
    assert robot.body.velocity == pytest.approx((12 - 0.2 * 2 * amperes - amperes) / 0.5, rel=0.01)
    assert link.rig.pipe.outputs.current.item() == pytest.approx(2 * amperes, rel=0.1)


@pytest.mark.parametrize("unit", ["effort", "A"])
def test_a_reported_effort_makes_up_for_a_speed_loop_whose_gains_are_not_known(unit):
    link = LoopLink(vary(WHEELS, {"g.measured_effort_unit": unit}), reports_effort={"effort": 1, "A": 2}[unit])
    real = vary(on_bench(WHEELS), {"g.drive.kp": 0.8, "g.drive.ki": 5})
    robot = drive(Robot(Inertias(0.03, load=1.0), real, "velocity"), lambda time: [35.0, 35.0], 2.5, 100, link)
    assert robot.body.velocity == pytest.approx((12 - 0.8 - 2) / 0.5, rel=0.01)


def test_a_pd_arm_that_runs_out_of_voltage_moves_as_on_the_pack():
    parameters = vary(PD, {"main.nominal_voltage": 7, "main.resistance": 0.5}, rate=200)
    link, job = LoopLink(parameters), lambda time: np.array([1.5, 0.5]) * math.sin(5 * time)
    robots = three_ways(lambda: Inertias(0.03, load=[1, 0.5]), parameters, job, 2, link)
    without, behind = gaps(robots, "positions")
    assert without > 0.1 and behind < 0.05 * without
    assert charge(link.rig.pipe) == pytest.approx(charge(robots[0].pipe), rel=0.05)


def test_a_servo_that_derates_with_heat_lifts_as_slowly_as_on_the_pack():
    heat = {**HEAT, "winding_thermal_resistance": 40, "initial_temperature": 120}
    hot = {f"g.motor.{key}": value for key, value in heat.items()}
    parameters, bench = vary(SERVO, hot), vary(on_bench(SERVO), hot, **{"g.motor.max_temperature": None})
    weak, behind = (
        drive(Robot(Inertias(0.03, load=0.65), one, "position"), lambda time: [3.0, 3.0], 0.4, 100, link)
        for one, link in ((parameters, None), (bench, LoopLink(parameters)))
    )
    assert 0.1 < weak.body.position[0] < 0.5  # at full duty it would have risen 1 rad
    assert behind.body.position == pytest.approx(weak.body.position, rel=0.05)


NIMH = example("pass_through.yaml")
TWO_CELLS = {**NIMH, "batteries": {"main": {**CELLS, "series_cells": 2, "resistance": 0.2}}}


@pytest.mark.parametrize(
    ("parameters", "payload", "timing"),
    [
        (NIMH, 0.3, {}),
        (vary(TWO_CELLS, {"main.initial_state_of_charge": 0.1}, rate=50, command_latency=0.004), 0.4, {"latency": 4}),
    ],
)
def test_an_so101_stays_within_a_fifth_of_a_degree(shared_data, parameters, payload, timing):
    pytest.importorskip("mujoco", reason="mujoco is not installed")
    model, job, link = shared_data / "robots/so_arm/so101_new_calib.urdf", pick_and_place(), LoopLink(parameters)
    options = {"payload": {"gripper": payload}, "pose": dict(zip(parameters["joints"], job(0), strict=True))}
    robots = three_ways(lambda: body(model, parameters, **options), parameters, job, 9, link, **timing)
    without, behind = np.degrees(gaps(robots, "positions"))
    assert without > 1 and behind < 0.2
    assert charge(link.rig.pipe) == pytest.approx(charge(robots[0].pipe), rel=0.04)


def test_a_base_climbs_a_slope_as_on_the_pack(tmp_path):
    pytest.importorskip("mujoco", reason="mujoco is not installed")
    (model := tmp_path / "base.xml").write_text(BASE)
    link = LoopLink(parameters := example("pass_through_base.yaml"), reports_effort=1)
    robots = three_ways(lambda: body(model, parameters, slope=8), parameters, lambda t: [min(10 * t, 15)] * 2, 3, link)
    without, behind = gaps(robots, "velocities")
    assert without > 2 and behind < 0.05 * without
    assert charge(link.rig.pipe) == pytest.approx(charge(robots[0].pipe), rel=0.06)
