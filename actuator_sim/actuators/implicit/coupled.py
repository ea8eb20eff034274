"""The implicit mode of an `Actuator`: the response comes from the caller's inverse mass matrices."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np
import warp as wp

from actuator_sim.actuators.implicit.dense import DenseSolve
from actuator_sim.actuators.implicit.force import SlotInputs
from actuator_sim.actuators.implicit.mode import ImplicitMode
from actuator_sim.actuators.implicit.options import ImplicitOptions
from actuator_sim.actuators.implicit.response import Placement
from actuator_sim.actuators.tick.part_steps import PartSteps
from actuator_sim.codegen.steps import Call, Law, Member, Stage, Step


@wp.func
def _respond(dt: float, place: wp.vec4i, inverse_blocks: wp.array3d[wp.float32]) -> tuple[float, float]:
    return dt, inverse_blocks[place[0], place[1], place[1]]


@wp.func
def _drift(
    horizon: float, place: wp.vec4i, inverse_blocks: wp.array3d[wp.float32], bias_force: wp.array[wp.float32]
) -> wp.float64:
    """The bias acts on the whole articulation, its unactuated joints too."""
    total = wp.float64(0.0)
    if bias_force.shape[0] > 0:
        response = inverse_blocks[place[0], place[1]]
        for j in range(place[3]):
            total += wp.float64(response[j]) * wp.float64(bias_force[place[2] + j])
    return -wp.float64(horizon) * total


_RESPONSE = (Law(_respond, "horizon", "inverse_mass"), Law(_drift, "drift"))


class CoupledMode(ImplicitMode):
    """Call `begin` before each step."""

    def __init__(self, parts: PartSteps, response: Any, options: ImplicitOptions | None) -> None:
        actuator = parts.actuator
        dofs, device = actuator.indices.numpy(), actuator.device
        if actuator.requires_grad:
            raise NotImplementedError("the implicit mode has no gradient: build the Actuator without requires_grad")
        if not np.array_equal(actuator.effort_indices.numpy(), dofs):
            raise NotImplementedError(
                "the implicit mode predicts the joint that the effort acts on, so effort_indices must equal indices"
            )
        self._response, self._placement = response, Placement(response, dofs, device)
        blocks, rows, counts = self._placement.blocks, self._placement.rows, self._placement.counts
        self.place = wp.array(np.stack([blocks, rows, dofs - rows, counts], 1), dtype=wp.vec4i, device=device)
        self.inverse_blocks = response.inverse_blocks
        self.bias_force = self._no_bias = wp.zeros(0, device=device)
        self._dense = DenseSolve(self, self._placement, device) if len(np.unique(blocks)) < len(blocks) else None
        self._options = options or ImplicitOptions()
        super().__init__(parts, ImplicitOptions(**vars(self._options)))
        self._configured = dict(vars(self._options))
        for step in (step for steps in parts.processors for step in steps):
            if isinstance(step, Stage) and {"position", "velocity"} & {*step.writes}:
                name = type(step.member.part).__name__
                message = f"{name} changes the measured state, which the implicit mode predicts only approximately"
                warnings.warn(message, stacklevel=3)
                break

    def begin(self, sim_state: Any, dt: float | None, bias_force: Any) -> None:
        """Check one step's arguments, and pick up any change to the options or the response."""
        if dt is None or not 0.0 < dt < math.inf:
            raise ValueError(f"the implicit mode needs dt > 0, the time step in seconds, not {dt!r}")
        if vars(self._options) != self._configured:
            self.configure(ImplicitOptions(**vars(self._options)))
            self._configured = dict(vars(self._options))
        if (blocks := self._response.inverse_blocks) is not self.inverse_blocks:
            if getattr(blocks, "shape", None) != self.inverse_blocks.shape:
                raise ValueError(f"inverse_blocks must stay a Warp array of shape {self.inverse_blocks.shape}")
            self.inverse_blocks = blocks
        self.bias_force = self._no_bias
        if bias_force is not None:
            velocities = getattr(sim_state, self._actuator.state_vel_attr)
            self.bias_force = self._placement.local_bias(bias_force, sim_state, velocities)

    def response_steps(self) -> list[Step]:
        return [Stage(law, Member(self)) for law in _RESPONSE]

    def solve_steps(self) -> list[Step]:
        if self._dense is None:
            return super().solve_steps()
        return [Call("dense solve", self._dense, ("row",), ("output", "solved_effort"), types={"row": SlotInputs})]
