"""The observations, the termination and the event, as mjlab's managers call them."""

import pytest

pytest.importorskip("mjlab.actuator", reason="mjlab is not installed; .ci/mjlab runs these tests")

import torch
from mjlab.managers import EventTermCfg, ObservationGroupCfg, ObservationTermCfg, TerminationTermCfg
from mjlab_rig import ALL, ENVS, KP, VOLTS, arm, assert_close, efforts, environment, write_parameters

from actuator_sim import ConfigError
from actuator_sim import mjlab as power


def robot(folder, *changes, **settings):
    return arm(power.PipelineActuatorCfg(parameters=write_parameters(folder, *changes, **settings)))


def test_an_episode_starts_from_the_charge_drawn_for_it_and_sees_that_at_once(tmp_path):
    draw = {"key": "initial_state_of_charge", "ranges": (0.3, 0.7)}
    terms = {
        "volts": ObservationTermCfg(func=power.battery_voltage, scale=0.1),
        "charge": ObservationTermCfg(func=power.state_of_charge, params={"battery": "main"}),
    }
    env = environment(
        robot(tmp_path),
        events={"charge": EventTermCfg(func=power.randomize, mode="reset", params=draw)},
        observations={"actor": ObservationGroupCfg(terms)},
    )
    before = env.step(torch.ones(ENVS, 3) * 0.2)[0]["actor"].clone()
    volts, charge = env.reset(env_ids=ALL[:2])[0]["actor"].T
    assert ((charge[:2] >= 0.3) & (charge[:2] <= 0.7)).all() and ((charge - before[:, 1])[:2].abs() > 1e-3).all()
    assert_close(charge[:2], torch.tensor(power.pipeline_of(env).get("initial_state_of_charge")[:2]).float().flatten())
    assert_close(volts[:2], 0.1 * (VOLTS - 4 + 4 * charge[:2]))
    assert torch.equal(torch.stack([volts, charge], dim=1)[2:], before[2:])


def test_draws_scale_the_files_value_for_each_joint_or_for_all_alike(tmp_path):
    env, gains = environment(robot(tmp_path)), torch.tensor(list(KP.values()))
    for _ in range(3):
        power.randomize(env, ALL[:1], "kp", (0.5, 0.9), operation="scale")
        power.randomize(env, ALL[1:2], "kp", (0.5, 0.9), "log_uniform", "scale", shared_random=True)
        power.randomize(env, ALL[2:3], "kp.b", (1, 1), operation="add")
    shares = efforts(env, 0.1) / (0.1 * gains)
    assert ((shares[:2] >= 0.5) & (shares[:2] <= 0.9)).all() and shares[0].std() > 1e-3 > shares[1].std()
    assert_close(shares[2:], torch.tensor([[1, 1.05, 1], [1, 1, 1]]))


def test_a_draw_for_one_joint_starts_from_the_file_and_one_for_a_state_from_its_present_value(tmp_path):
    env = environment(robot(tmp_path))
    power.randomize(env, None, "kp", (3, 3), operation="scale")
    power.randomize(env, ALL[:0], "kp", (1, 2))
    power.randomize(env, None, "kp.b", (1, 1), operation="add")
    assert power.pipeline_of(env).get("kp").tolist() == [[90, 30, 21]] * ENVS
    with pytest.raises(ConfigError, match="draw initial_state_of_charge instead"):
        power.randomize(env, None, "state_of_charge", (0.5, 0.5))
    efforts(env, 0)
    for _ in range(2):
        power.randomize(env, ALL[:1], "state_of_charge", (0.5, 0.5), operation="scale")
        efforts(env, 0)
    assert power.state_of_charge(env).flatten().tolist() == [0.25, 1, 1, 1]


def test_the_power_at_stall_is_the_copper_loss(tmp_path):
    env = environment(robot(tmp_path))
    loss = 0.5 * efforts(env, 0.2).square().sum(dim=1)
    assert_close(power.battery_power(env), loss, rtol=1e-4, atol=0)


def test_a_cut_off_ends_only_that_episode_and_the_next_has_power(tmp_path):
    lost = TerminationTermCfg(func=power.power_lost, params={"trips": False})
    env = environment(robot(tmp_path), terminations={"power": lost})
    efforts(env, 0)
    power.randomize(env, ALL[1:2], "state_of_charge", (1e-5, 1e-5))
    ended = torch.stack([env.step(torch.full((ENVS, 3), 0.2))[2].clone() for _ in range(5)])
    assert ended.sum(dim=0).tolist() == [0, 1, 0, 0]
    assert power.battery_voltage(env).min() > 20


def test_a_trip_that_is_over_before_the_policy_looks_still_counts(tmp_path):
    env = environment(robot(tmp_path, {"driver": {"undervoltage": 22, "restart_delay": 0.05}}))
    target = torch.zeros(ENVS, 3)
    target[2] = 1
    for _ in range(4):
        efforts(env, target)
    for _ in range(400):
        efforts(env, 0)
    assert not power.pipeline_of(env).device_outputs.trips.numpy().any()
    assert power.power_lost(env).tolist() == [False, False, True, False]
    assert not power.power_lost(env, trips=False).any()
    env.reset(env_ids=ALL[2:3])
    assert not power.power_lost(env).any()


def test_a_wrong_name_or_a_charge_that_is_not_modelled_is_refused(tmp_path):
    env = environment(robot(tmp_path, batteries={"main": {"type": "supply", "voltage": 24}}))
    with pytest.raises(ConfigError, match="no state of charge"):
        power.state_of_charge(env)
    with pytest.raises(ConfigError, match="Did you mean 'main'"):
        power.battery_voltage(env, "mian")
    with pytest.raises(ConfigError, match="no such key"):
        power.randomize(env, None, "stiffness", (1, 2))
    with pytest.raises(ValueError, match="kp"):
        power.randomize(env, None, "kp", (-2, -1))
