"""Observations, a termination and an event for mjlab's managers. ``asset_cfg`` names the robot."""

from __future__ import annotations

from typing import Any

import torch
from mjlab.envs.mdp.dr._types import resolve_distribution, resolve_operation
from mjlab.managers.scene_entity_config import SceneEntityCfg

from actuator_sim.errors import ConfigError, suggest
from actuator_sim.mjlab.actuator import pipeline_actuators
from actuator_sim.mjlab.torch_pipeline import EnvIds, TorchPipeline
from actuator_sim.pipeline import Pipeline

_ROBOT = SceneEntityCfg("robot")


def _tensors(env: Any, name: str) -> TorchPipeline:
    if not (actuators := pipeline_actuators(env.scene[name])):
        raise ConfigError(f"the entity '{name}' has no PipelineActuatorCfg among its actuators")
    return actuators[0].shared.tensors


def _of_batteries(tensors: TorchPipeline, output: str, battery: str | None) -> torch.Tensor:
    """Return a copy, since mjlab scales observations in place."""
    names = tensors.pipeline.battery_names
    if not names:
        raise ConfigError("batteries: the parameter files have none to observe")
    if battery is None:
        return tensors.outputs[output].clone()
    if battery not in names:
        raise ConfigError(f"battery: there is no '{battery}'. {suggest(battery, names)}")
    return tensors.outputs[output][:, names.index(battery), None].clone()


def pipeline_of(env: Any, name: str = "robot") -> Pipeline:
    """Return the pipeline of the entity of this name. Its worlds are the environments."""
    return _tensors(env, name).pipeline


def battery_voltage(env: Any, battery: str | None = None, asset_cfg: SceneEntityCfg = _ROBOT) -> torch.Tensor:
    """Return the bus voltage [V] as an observation, shape (environments, batteries).

    ``battery`` picks one by name. ``asset_cfg`` is for a robot that is not called ``robot``. The other terms take
    these in the same way.
    """
    return _of_batteries(_tensors(env, asset_cfg.name), "voltage", battery)


def battery_current(env: Any, battery: str | None = None, asset_cfg: SceneEntityCfg = _ROBOT) -> torch.Tensor:
    """Return the current [A] as an observation, positive when discharging; shape (environments, batteries)."""
    return _of_batteries(_tensors(env, asset_cfg.name), "current", battery)


def state_of_charge(env: Any, battery: str | None = None, asset_cfg: SceneEntityCfg = _ROBOT) -> torch.Tensor:
    """Return the state of charge, 0 to 1, as an observation; shape (environments, batteries)."""
    tensors = _tensors(env, asset_cfg.name)
    for name in tensors.without_charge:
        if battery in (None, name):
            raise ConfigError(f"batteries.{name}: has no capacity, and so no state of charge to observe")
    return _of_batteries(tensors, "state_of_charge", battery)


def battery_power(env: Any, battery: str | None = None, asset_cfg: SceneEntityCfg = _ROBOT) -> torch.Tensor:
    """Return what the batteries give together [W] in the last tick, shape (environments,), for a reward or metric."""
    return (battery_voltage(env, battery, asset_cfg) * battery_current(env, battery, asset_cfg)).sum(dim=1)


def power_lost(env: Any, trips: bool = True, asset_cfg: SceneEntityCfg = _ROBOT) -> torch.Tensor:
    """Return the environments that have lost power at any time in this episode, as a termination.

    That is where a pack has cut off, or a driver or guard has tripped. With ``trips=False`` only cut-offs count.
    """
    seen = _tensors(env, asset_cfg.name).seen
    cut_off = (seen["cutoff"] != 0).any(dim=1)
    return cut_off | (seen["trips"] != 0).any(dim=1) if trips else cut_off


def randomize(
    env: Any,
    env_ids: EnvIds,
    key: str,
    ranges: tuple[float, float],
    distribution: Any = "uniform",
    operation: Any = "abs",
    shared_random: bool = False,
    asset_cfg: SceneEntityCfg = _ROBOT,
) -> None:
    """Draw a new value of a live parameter or a state, as an event.

    - ``key`` is a short key such as ``state_of_health``, a pattern such as ``*.motor.resistance``, or one joint's,
      such as ``kp.FL_calf_joint``.
    - ``ranges`` is the least and the most; for ``gaussian``, the mean and the standard deviation.
    - ``distribution`` is ``uniform``, ``log_uniform`` or ``gaussian``.
    - ``operation`` is ``abs`` to take the draw itself. ``scale`` and ``add`` apply it to the file's value, or to a
      state's present one.
    - ``shared_random`` gives all of an environment's joints or batteries one draw, and not one each.

    For the charge that an episode starts with, draw ``initial_state_of_charge`` at the reset. The state
    ``state_of_charge`` is for events in the middle of an episode.
    """
    tensors = _tensors(env, asset_cfg.name)
    ids, sampler, combiner = tensors.ids(env_ids), resolve_distribution(distribution), resolve_operation(operation)
    low, high = (torch.tensor(float(end), device=env.device) for end in ranges)
    shared = sampler.sample(low, high, (len(ids), 1), env.device) if shared_random else None
    for named in tensors.number_keys(key):
        is_state = tensors.pipeline.live.is_state(named.name)
        if is_state and tensors.just_reset and f"initial_{named.key}" in named.part.block.kind.PARAMETERS:
            raise ConfigError(
                f"{named.name}: is a state, which an episode's first observation would miss. "
                f"At a reset or at the start, draw initial_{named.key} instead"
            )
        present = is_state or not (combiner.uses_defaults or combiner.name == "abs")
        base = (tensors.get(named.name, ids) if present else tensors.default(named.name)[ids])[:, named.slots]
        drawn = sampler.sample(low, high, base.shape, env.device) if shared is None else shared.expand_as(base)
        tensors.set(named.name, combiner.combine(base, drawn), ids, named.slots)
