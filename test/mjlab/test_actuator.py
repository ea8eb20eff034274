"""The actuator in real mjlab environments, beside closed forms, a bare pipeline and mjlab's own PD actuator."""

import math

import numpy as np
import pytest

pytest.importorskip("mjlab.actuator", reason="mjlab is not installed; .ci/mjlab runs these tests")

import torch
from mjlab.actuator import ActuatorCmd, DcMotorActuatorCfg, IdealPdActuatorCfg
from mjlab.envs.mdp import dr
from mjlab_rig import (
    ALL,
    ARM,
    DECIMATION,
    DEVICE,
    DT,
    ENVS,
    JOINTS,
    KP,
    OHMS,
    VOLTS,
    arm,
    assert_close,
    efforts,
    environment,
    write_parameters,
)

from actuator_sim import ConfigError, Pipeline
from actuator_sim.mjlab import PipelineActuatorCfg, battery_voltage, pipeline_of, replace_actuators, state_of_charge

GAINS = torch.tensor([KP[name] for name in JOINTS]).expand(ENVS, -1)


def split(file, first=(), second=()):
    return (
        PipelineActuatorCfg(parameters=file, target_names_expr=("b",), **dict(first)),
        PipelineActuatorCfg(parameters=file, target_names_expr=("a", "c"), **dict(second)),
    )


@pytest.mark.parametrize("sort_actuators", [False, True])
def test_joints_are_matched_by_name_and_all_configs_draw_on_one_pack(tmp_path, sort_actuators):
    env = environment(arm(*split(write_parameters(tmp_path)), sort_actuators=sort_actuators))
    target = torch.tensor([0.1, 0.2, 0.3])
    assert_close(efforts(env, target), GAINS * target)
    # At stall all power is copper loss, and V·(E − V)/R equals it. The tolerance is for one tick's charge.
    loss = 0.5 * float((GAINS[0] * target).square().sum())
    volts = (VOLTS + math.sqrt(VOLTS**2 - 4 * OHMS * loss)) / 2
    assert_close(battery_voltage(env), torch.full((ENVS, 1), volts), atol=0.01, rtol=0)


def test_it_moves_like_mjlabs_delayed_dc_motor_through_resets(tmp_path):
    line, delay = {"saturation_effort": 3.0, "velocity_limit": 2.0}, {"delay_min_lag": 2, "delay_max_lag": 2}
    common = {"stiffness": 8.0, "damping": 0.3, "effort_limit": 2.0, "armature": 0.02, "viscous_damping": 0.1}
    robot = arm(DcMotorActuatorCfg(target_names_expr=(".*",), **line, **delay, **common))
    file = write_parameters(tmp_path, {"clamping": {"dc_motor": line}})  # and a pack that is no limit
    theirs, ours = environment(robot), environment(replace_actuators(robot, file))
    # mjlab's delay takes in the cleared target of its extra call after a reset, so it is emptied once more.
    theirs.scene["robot"].reset()
    for step, action in enumerate(torch.rand(20, ENVS, 3) - 0.5):
        if step == 10:
            theirs.reset(), theirs.scene["robot"].reset(), ours.reset()
        theirs.step(action), ours.step(action)
        assert_close(ours.sim.data.qpos[:], theirs.sim.data.qpos[:], atol=1e-5, rtol=0)
    assert theirs.sim.data.qpos.abs().max() > 0.05


def test_a_joint_gets_its_motors_armature_only_where_model_and_config_have_none(tmp_path):
    file = write_parameters(tmp_path, {"motor": {"kt": 1.0, "resistance": 0.5, "armature": 0.03}})
    for xml, expected in ((ARM, [0.05, 0.02, 0.05]), (ARM.replace('armature="0.05"', ""), [0.03, 0.02, 0.03])):
        assert arm(*split(file, {"armature": 0.02}), xml=xml).build().compile().dof_armature.tolist() == expected


def test_each_physics_step_drains_the_pack_once_whatever_is_reset(tmp_path):
    file = write_parameters(tmp_path, battery={"load_power": 24})
    env, bare = (
        environment(arm(*split(file))),
        Pipeline.from_yaml(file, ENVS, "cpu", statistics=False, effort_range=False),
    )
    for _ in range(5):
        with torch.inference_mode():  # as mjlab's trainer runs it
            env.reset(env_ids=ALL[:1])
            assert state_of_charge(env)[0] == 1
            env.step(torch.zeros(ENVS, 3))
        bare.reset(np.arange(ENVS) == 0)
        for _ in range(DECIMATION):
            bare.step(DT)
    assert bare.outputs.state_of_charge[1] < 0.998
    np.testing.assert_allclose(state_of_charge(env).cpu(), bare.outputs.state_of_charge, atol=1e-6)


def test_a_reset_leaves_the_other_environments_bit_for_bit(tmp_path):
    delay = {"delay_min_lag": 0, "delay_max_lag": 3}
    quiet, busy = (environment(arm(*split(write_parameters(tmp_path), delay, delay))) for _ in range(2))
    for action in torch.rand(10, ENVS, 3):
        quiet.step(action), busy.step(action)
        busy.reset(env_ids=ALL[1:2])
        assert torch.equal(battery_voltage(quiet)[2:], battery_voltage(busy)[2:])
    assert torch.equal(quiet.sim.data.qpos[2:], busy.sim.data.qpos[2:])


def test_a_command_straight_after_a_reset_acts_and_asking_twice_takes_no_time(tmp_path):
    env = environment(arm(*split(write_parameters(tmp_path))))
    robot, pipe = env.scene["robot"], pipeline_of(env)
    robot.reset(ALL[:1])  # as a motion command does, with no further call before the next step
    robot.set_joint_position_target(torch.full((ENVS, 3), 0.3, device=DEVICE))
    robot.write_data_to_sim()
    assert_close(efforts(env, 0.1), GAINS * 0.1)
    assert pipe.time == pytest.approx(DT)
    robot.reset(ALL[:1])
    robot.write_data_to_sim()
    robot.update(DT)
    assert pipe.time == pytest.approx(2 * DT)


def test_compute_takes_a_command_of_the_callers_own(tmp_path):
    actuator = environment(arm(*split(write_parameters(tmp_path)))).scene["robot"].actuators[1]
    position, zero = torch.tensor([0.1, 0.2]).expand(ENVS, -1), torch.zeros(ENVS, 2)
    effort = actuator.compute(ActuatorCmd(*(one.to(DEVICE) for one in (zero, zero, zero + 1, position, zero + 2))))
    assert_close(effort, 1 - GAINS[:, [0, 2]] * position - 0.5 * 2)


def lags(env, ticks):
    """Return how many ticks old each joint's target is, shape (ticks, environments, joints)."""
    return torch.stack([tick - (efforts(env, tick * 1e-4) / GAINS / 1e-4).round() for tick in range(1, ticks + 1)])


def test_a_fixed_delay_is_each_configs_own_and_starts_from_the_first_action(tmp_path):
    env = environment(arm(*split(write_parameters(tmp_path), {"delay_min_lag": 2, "delay_max_lag": 2})))
    assert lags(env, 5)[:, 0].T.tolist() == [[0] * 5, [0, 1, 2, 2, 2], [0] * 5]


@pytest.mark.parametrize(
    ("options", "changes"), [({}, 2 / 3), ({"delay_hold_prob": 0.5}, 1 / 3), ({"delay_update_period": 4}, 1 / 6)]
)
def test_a_random_delay_is_drawn_as_mjlab_draws_it(tmp_path, options, changes):
    delay = {"delay_min_lag": 1, "delay_max_lag": 3, **options}
    seen = lags(environment(arm(*split(write_parameters(tmp_path), delay, delay))), 500)[5:]
    assert seen.unique().tolist() == [1, 2, 3]
    assert torch.equal(seen[..., 0], seen[..., 2]) and not torch.equal(seen[:, 0], seen[:, 1])
    assert (seen.diff(dim=0) != 0).float().mean() == pytest.approx(changes, abs=0.04)  # four standard deviations


def test_mjlabs_randomisers_change_the_gains_and_limits_of_the_chosen_environments(tmp_path):
    file = write_parameters(tmp_path, {"clamping": {"max_effort": {"max_effort": 4}}})
    env = environment(arm(*split(file, {"effort_limit": 3.0}, {"effort_limit": 5.0})))
    for _ in range(2):  # each scales the file's value, not the last one
        dr.pd_gains(env, ALL[1:3], (0.5, 0.9), (2, 2))
        dr.effort_limits(env, ALL[2:], (0.5, 0.5))
    single, pair = env.scene["robot"].actuators
    gains = torch.stack([pair.stiffness[:, 0], single.stiffness[:, 0], pair.stiffness[:, 1]], dim=1).cpu()
    shares = gains / GAINS
    assert (shares[[0, 3]] == 1).all() and ((shares[1:3] >= 0.5) & (shares[1:3] <= 0.9)).all()
    assert_close(efforts(env, 0.01), gains * 0.01)
    assert pipeline_of(env).get("kd")[:, 0].tolist() == [0.5, 1, 1, 0.5]
    assert_close(efforts(env, 2.0), torch.tensor([[4.0, 3, 4]] * 2 + [[2, 1.5, 2]] * 2))


def test_a_limit_that_the_file_lacks_can_be_set_but_not_scaled(tmp_path):
    env = environment(arm(*split(write_parameters(tmp_path))))
    with pytest.raises(ConfigError, match="infinite effort limit cannot be scaled"):
        dr.effort_limits(env, None, (0.5, 0.9))
    dr.effort_limits(env, None, (1.5, 1.5), operation="abs")
    assert_close(efforts(env, 1.0), torch.full((ENVS, 3), 1.5))


def test_a_servo_keeps_its_own_gain_which_can_be_scaled(tmp_path):
    file = write_parameters(tmp_path, {"drive": {"type": "servo", "kp": 10, "error_gain": 0.1}})
    robot = arm(IdealPdActuatorCfg(target_names_expr=(".*",), stiffness=8.0, damping=0.3, effort_limit=2.0))
    with pytest.raises(ConfigError, match="keep_gains=False"):
        environment(replace_actuators(robot, file))
    env = environment(replace_actuators(robot, file, keep_gains=False))
    dr.pd_gains(env, ALL[:1], (2, 2), (2, 2))
    effort = efforts(env, 0.01)
    assert_close(effort[0], 2 * effort[1], rtol=0.01, atol=0)  # the pack sags a little more
    with pytest.raises(ConfigError, match="no such key"):
        dr.effort_limits(env, None, (1, 1), operation="abs")


@pytest.mark.parametrize("patterns", [("b", "a|c"), (".*",)])
def test_joints_that_the_file_lacks_keep_mjlabs_actuator_and_set_overrides_the_others(tmp_path, caplog, patterns):
    file = write_parameters(tmp_path, {"drive": {"kp": 1}}, joints=["c", "a"])
    robot = arm(*(IdealPdActuatorCfg(target_names_expr=(one,), stiffness=8.0, damping=0) for one in patterns))
    env = environment(replace_actuators(robot, file, set={"kp": 2}))
    assert_close(efforts(env, 0.1)[0], torch.tensor([0.2, 0.8, 0.2]))
    assert "lacks b, which keep mjlab's actuators" in caplog.text
    with pytest.raises(ConfigError, match=r"no actuator for d\. It has one for (a, b|b, a)"):
        replace_actuators(robot, file, set={"joints": ["c", "d"]})


@pytest.mark.parametrize(
    ("settings", "first", "message"),
    [
        ({}, {"set": {"kd": 1}}, "the same 'parameters' and 'set'"),
        ({"joints": ["a", "c"]}, {}, "lacks b, which target_names_expr matches"),
        ({"joints": ["a", "b", "c", "d"]}, {}, "no actuator's target_names_expr matches d"),
        ({"effort_output": "correction"}, {}, "effort_output: must be 'total'"),
        ({}, {"transmission_type": "tendon"}, "not tendons or sites"),
        ({}, {"delay_max_lag": 2, "delay_update_period": 4, "delay_per_env_phase": False}, "delay_per_env_phase"),
    ],
)
def test_what_cannot_be_honoured_is_refused(tmp_path, settings, first, message):
    with pytest.raises(ConfigError, match=message):
        environment(arm(*split(write_parameters(tmp_path, {"drive": {"kp": 1}}, **settings), first)))


def test_a_delay_in_ticks_of_another_rate_is_pointed_out(tmp_path, caplog):
    file = write_parameters(tmp_path, {"input_processors": {"delay": {"delay_steps": 2}}}, rate=1000)
    assert pipeline_of(environment(arm(*split(file)))).config.settings.rate == 1 / DT
    assert "delay_steps: counts ticks, which last 5 ms in mjlab and 1 ms" in caplog.text
