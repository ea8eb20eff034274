"""An mjlab actuator whose efforts come from a parameter file's drives, motors and batteries."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from mjlab.actuator import Actuator, ActuatorCmd, IdealPdActuator, IdealPdActuatorCfg
from mjlab.utils.spec import create_motor_actuator

from actuator_sim.errors import ConfigError
from actuator_sim.mjlab.parameters import effort_clamp, file_config, paths
from actuator_sim.mjlab.robot_pipeline import RobotPipeline, as_columns
from actuator_sim.mjlab.torch_pipeline import Change, EnvIds


@dataclass(kw_only=True)
class PipelineActuatorCfg(IdealPdActuatorCfg):  # type: ignore[misc]
    """An mjlab actuator config for some or all of the joints of a parameter file.

    A robot may have several, which share one pipeline and so one pack. They must name the same ``parameters`` and
    ``set``, and together match each of the file's joints once.

    mjlab's own fields work too:

    - ``armature``, ``frictionloss`` and ``viscous_damping`` go to MuJoCo's joint. A joint with no armature from here
      or from the model gets its motor's.
    - ``delay_min_lag``, ``delay_max_lag``, ``delay_hold_prob`` and ``delay_update_period`` count physics steps, on
      top of any delay in the file. The joints of one config share a lag. Random lags follow from the environment's
      seed, and each episode repeats them. ``set_lags`` and ``delay_per_env_phase=False`` are refused.
    """

    parameters: str | tuple[str, ...]
    """The parameter file, or several of which later ones override earlier ones."""
    set: dict[str, Any] = field(default_factory=dict)
    """Values by short key, such as ``{"state_of_health": 0.8}``, which override the files and the fields below."""
    statistics: bool = False
    """Keep the sums that ``pipeline_of(env).summary()`` needs."""
    effort_range: bool = False
    """Compute the outputs ``min_effort`` and ``max_effort``, for terms of your own."""
    target_names_expr: tuple[str, ...] = (".*",)
    """Regular expressions for the joints."""
    stiffness: float | None = None
    """Replaces the drive's ``kp`` [N·m/rad]. Refused for a drive whose gains are not efforts, such as a servo's."""
    damping: float | None = None
    """Replaces the drive's ``kd`` [N·m·s/rad]."""
    effort_limit: float = math.inf
    """Bounds the effort [N·m] where the files' ``max_effort`` is higher or missing."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.parameters = paths(self.parameters)
        if self.transmission_type != "joint":
            raise ConfigError("transmission_type: a parameter file describes joints, and not tendons or sites")
        if self.delay_min_lag < self.delay_max_lag and self.delay_update_period > 1 and not self.delay_per_env_phase:
            raise ConfigError(
                "delay_per_env_phase: must be true, since each environment draws its lag at its own phase"
            )

    def build(self, entity: Any, target_ids: list[int], target_names: list[str]) -> PipelineActuator:
        return PipelineActuator(self, entity, target_ids, target_names)


class PipelineActuator(IdealPdActuator):  # type: ignore[misc]
    """A robot's actuators of this class share one pipeline, which the first of them runs.

    It is a PD actuator to mjlab so that ``dr.pd_gains`` and ``dr.effort_limits`` take it. ``stiffness``, ``damping``
    and ``force_limit`` show what `set_gains` and `set_effort_limit` last gave: writing into them changes nothing.

    An effort limit acts before the motor, so the pack pays only for the effort that is left.
    """

    shared: RobotPipeline

    @property
    def has_delay(self) -> bool:
        """False, so that mjlab keeps no buffer: the pipeline delays the commands as the config asks."""
        return False

    def edit_spec(self, spec: Any, target_names: list[str]) -> None:
        """Add motors with no limit of their own, which would withhold effort that the pack has paid for.

        A joint to which neither the model nor the config gives a rotor's inertia gets its motor's, as in a run.
        """
        joint = {name: getattr(self.cfg, name) for name in ("armature", "frictionloss", "viscous_damping")}
        for name in target_names:
            self._mjs_actuators.append(create_motor_actuator(spec, name, effort_limit=math.inf, **joint))
            if self.cfg.armature is None and not spec.joint(name).armature:
                spec.joint(name).armature = self._armatures.get(name.rpartition("/")[2], 0.0)

    @cached_property
    def _armatures(self) -> dict[str, float]:
        return file_config(self.cfg.parameters, self.cfg.set).armatures()

    def initialize(self, mj_model: Any, model: Any, data: Any, device: str) -> None:
        Actuator.initialize(self, mj_model, model, data, device)  # the PD actuator's would take gains from the config
        members = pipeline_actuators(self.entity)
        self._leads = members[0] is self
        if self._leads:
            claims = [(member.cfg, member.target_names) for member in members]
            self.shared = RobotPipeline(self.entity, claims, data.nworld, float(mj_model.opt.timestep), device)
        else:
            self.shared = members[0].shared
        joints = self.shared.tensors.pipeline.joint_names
        self._columns = as_columns([joints.index(name) for name in self.target_names], device)
        self.stiffness, self.damping = self._defaults("kp", 0.0), self._defaults("kd", 0.0)
        self.force_limit = self._defaults("max_effort", math.inf)
        self.default_stiffness, self.default_damping = self.stiffness.clone(), self.damping.clone()
        self.default_force_limit = self.force_limit.clone()

    def get_command(self, data: Any) -> ActuatorCmd:
        """Return the command of all the pipeline's joints, in its order, since one tick needs them all."""
        if self._leads:
            self.shared.read()
        return self.shared.command

    def compute(self, cmd: ActuatorCmd) -> torch.Tensor:
        """Return the efforts, shape (environments, targets), which the next tick may overwrite.

        ``cmd`` comes from `get_command`, or else has a column for each of this actuator's targets.
        """
        if cmd is not self.shared.command:
            self.shared.overwrite(cmd, self._columns)
            self.shared.tick()
        elif self._leads:
            self.shared.tick()
        effort = self.shared.tensors.outputs["effort"]
        return effort[:, self._columns] if isinstance(self._columns, slice) else effort.index_select(1, self._columns)

    def update(self, dt: float) -> None:
        if self._leads:
            self.shared.finish_step(dt)

    def reset(self, env_ids: EnvIds = None) -> None:
        if self._leads:
            self.shared.reset(env_ids)

    def set_gains(self, env_ids: EnvIds, kp: torch.Tensor | None = None, kd: torch.Tensor | None = None) -> None:
        self._set(env_ids, kp=kp, kd=kd)

    def set_effort_limit(self, env_ids: EnvIds, effort_limit: torch.Tensor) -> None:
        if effort_limit.isinf().any() and self.default_force_limit.isinf().any():
            raise ConfigError(
                "an infinite effort limit cannot be scaled: give the actuator an effort_limit, or the file a "
                "max_effort, or use actuator_sim.mjlab.randomize on the key that limits the motor's current"
            )
        self._set(env_ids, max_effort=effort_limit)

    def set_lags(self, lags: torch.Tensor, env_ids: EnvIds = None) -> None:
        raise ConfigError("the pipeline draws its own lags: give delay_min_lag, delay_max_lag and delay_hold_prob")

    def _places(self, key: str) -> Iterator[tuple[str, bool, list[int], list[int]]]:
        """For each group with some of this actuator's joints, yield the full name of a gain or of ``max_effort``,
        whether the group has it, and those joints' numbers here and in the group."""
        pipeline = self.shared.tensors.pipeline
        for group in pipeline.config.groups:
            if own := [number for number, name in enumerate(self.target_names) if name in group.joints]:
                part = effort_clamp(group) if key == "max_effort" else group.drive
                name = f"{part.block.path if part else f'actuators.{group.name}.clamping'}.{key}"
                yield name, pipeline.live.is_live(name), own, [group.joints.index(self.target_names[n]) for n in own]

    def _defaults(self, key: str, otherwise: float) -> torch.Tensor:
        tensors = self.shared.tensors
        values = tensors.outputs["effort"].new_full((tensors.pipeline.worlds, len(self.target_names)), otherwise)
        for name, present, own, slots in self._places(key):
            if present:
                values[:, own] = tensors.default(name)[:, slots]
        return values

    def _set(self, env_ids: EnvIds, **given: torch.Tensor | None) -> None:
        shown = {"kp": self.stiffness, "kd": self.damping, "max_effort": self.force_limit}
        ids, changes = self.shared.tensors.ids(env_ids), list[Change]()
        rows = {
            key: (one[:, None] if one.ndim == 1 else one).to(shown[key]).expand(len(ids), len(self.target_names))
            for key, one in given.items()
            if one is not None
        }
        for key, values in rows.items():
            for name, present, own, slots in self._places(key):
                if present:
                    changes.append((name, values if len(own) == values.shape[1] else values[:, own], slots))
                elif key != "kd" or values[:, own].any():  # a servo has no kd, and scaling leaves that 0
                    raise ConfigError(
                        f"{name}: this set-up has no such key. Use actuator_sim.mjlab.randomize on another"
                    )
        self.shared.tensors.update(changes, ids)
        for key, values in rows.items():
            shown[key][ids] = values


def pipeline_actuators(entity: Any) -> list[PipelineActuator]:
    """Return those of an entity's actuators that run on its pipeline."""
    return [actuator for actuator in entity.actuators if isinstance(actuator, PipelineActuator)]
