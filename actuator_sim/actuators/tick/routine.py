"""Runs steps outside a pipeline: a part's own method, or an `Actuator`'s tick."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import warp as wp

from actuator_sim.actuators.tick.checks import checked_chain
from actuator_sim.codegen.chain import Program, in_turns
from actuator_sim.codegen.steps import Port, Stage, Step


class Clock:
    """The time step of chains that run outside a pipeline. Give them ``ports`` as sources."""

    def __init__(self) -> None:
        self.ports = {"dt": Port(uniform=True), "ticks": Port(dtype=wp.int32, uniform=True)}

    def set(self, dt: float | None) -> None:
        """Make the next step one of ``dt`` [s]."""
        self.ports["dt"].array, self.ports["ticks"].array = dt, int(dt is None or dt > 0)


class Routine:
    """One chain, ready to run by itself, with a clock of its own."""

    def __init__(
        self,
        steps: Sequence[Step],
        size: int,
        device: Any,
        sources: Mapping[str, Port | float | int],
        results: Mapping[str, Port],
        mask: Port | None = None,
    ) -> None:
        self._clock = Clock()
        self._timed = [type(step.member.part) for step in steps if isinstance(step, Stage) and "dt" in step.reads]
        self.ports: dict[str, Any] = {**sources, **results}
        self.mask = mask
        self._chain = checked_chain(steps, size, device, {**self._clock.ports, **sources}, results, mask)
        self.program = Program(in_turns([self._chain]), device)

    def bind(self, name: str, array: Any, indices: Any = None) -> None:
        """Point a signal's port at ``array``, and its index port at ``indices``."""
        port = self.ports[name]
        port.array = array
        if indices is not None:
            port.index.array = indices

    def run(self, dt: float | None = None, differentiable: bool = False) -> None:
        """Run one step of ``dt`` [s]."""
        if dt is None and self._timed:
            raise ValueError(f"{self._timed[0].__name__} needs dt, the time step in seconds")
        self._clock.set(dt)
        self._chain.allocate(differentiable)
        self.program.run(dt, differentiable)
