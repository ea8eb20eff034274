"""The one pipeline behind all of a robot's actuators, and when it ticks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from mjlab.actuator import ActuatorCmd

from actuator_sim.mjlab.parameters import Claim, robot_config, tick_warnings
from actuator_sim.mjlab.torch_pipeline import INPUTS, EnvIds, TorchPipeline
from actuator_sim.pipeline import Pipeline
from actuator_sim.pipeline.runner import LOG

_FIELDS = ("position_target", "velocity_target", "effort_target", "pos", "vel")  # a command's, for each of INPUTS


def as_columns(numbers: list[int], device: str) -> torch.Tensor | slice:
    """Return an index for these columns: a slice where they lie side by side, since that is quicker to copy."""
    run = range(numbers[0], numbers[0] + len(numbers))
    return slice(run.start, run.stop) if numbers == list(run) else torch.tensor(numbers, device=device)


def _targets(data: Any) -> tuple[torch.Tensor, ...]:
    return data.joint_pos_target, data.joint_vel_target, data.joint_effort_target


class RobotPipeline:
    """``command`` holds the targets and states of all its joints, in the pipeline's order.

    After a reset mjlab asks for efforts once more, with cleared targets and with no physics step to follow. A tick
    then would drain every pack twice, and start the delay lines with a target of 0. So there is none until a target
    has been written or the physics steps, and a second tick before one step takes no time.
    """

    def __init__(self, entity: Any, claims: Sequence[Claim], envs: int, dt: float, device: str) -> None:
        config, first = robot_config(claims, dt, torch.initial_seed() % 2**31), claims[0][0]
        for warning in (*config.warnings(), *tick_warnings(first.parameters, first.set, dt)):
            LOG.warning("%s", warning)
        options = {name: any(getattr(cfg, name) for cfg, _ in claims) for name in ("statistics", "effort_range")}
        self.tensors = TorchPipeline(Pipeline(config, envs, str(device), total_only=True, **options), dt)
        self._entity, inputs = entity, self.tensors.inputs
        self.command = ActuatorCmd(**{field: inputs[name] for field, name in zip(_FIELDS, INPUTS, strict=True)})
        joints = [entity.joint_names.index(name) for name in config.settings.joints]
        of_states = (
            addresses[joints].tolist() for addresses in (entity.indexing.joint_q_adr, entity.indexing.joint_v_adr)
        )
        self._columns = [as_columns(numbers, device) for numbers in (joints, joints, joints, *of_states)]
        self._writes_at_reset: list[int] | None = None

    def read(self) -> None:
        """Take the robot's targets and state."""
        data = self._entity.data
        sources = (*_targets(data), data.data.qpos[:], data.data.qvel[:])
        for target, source, columns in zip(self.tensors.inputs.values(), sources, self._columns, strict=True):
            if isinstance(columns, slice):
                target.copy_(source[:, columns])
            else:
                torch.index_select(source, 1, columns, out=target)

    def overwrite(self, command: ActuatorCmd, columns: torch.Tensor | slice) -> None:
        """Take a command that does not come from `read`, for some of the joints."""
        for field, name in zip(_FIELDS, INPUTS, strict=True):
            self.tensors.inputs[name][:, columns] = getattr(command, field)
        self._writes_at_reset = None

    def tick(self) -> None:
        """Bring the efforts up to date, unless there has been no command since a reset."""
        if self._writes_at_reset is None or self._writes_at_reset != self._writes():
            self._writes_at_reset = None
            self.tensors.tick()

    def finish_step(self, dt: float) -> None:
        """Note a physics step of ``dt`` [s], and make its tick if there was none."""
        if not self.tensors.ticked:
            self.tensors.tick()
        self.tensors.finish_step(dt)
        self._writes_at_reset = None

    def reset(self, env_ids: EnvIds) -> None:
        """Reset some environments, whose targets mjlab has just cleared."""
        self.tensors.reset(env_ids)
        self._writes_at_reset = self._writes()

    def _writes(self) -> list[int] | None:
        """Return how often each target has been written. Torch counts that on the host, so nothing waits for a GPU."""
        targets = _targets(self._entity.data)
        return None if targets[0].is_inference() else [target._version for target in targets]
