"""Cuts a chain of steps into loops at its calls and barriers, and gives storage to the signals that cross a cut."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest
from typing import Any

import warp as wp

from actuator_sim.codegen.block_forms import BlockFormKernel, FusedFormKernel
from actuator_sim.codegen.kernel import FusedKernel, WorldKernel
from actuator_sim.codegen.steps import Barrier, Call, Clear, Port, SlotLoop, Stage, Step, index_port, needed_signals
from actuator_sim.codegen.teams import TeamKernel, team_size


@dataclass(eq=False)
class BoundCall:
    """A `Call` with its ports."""

    call: Call
    inputs: Mapping[str, Port]
    outputs: Mapping[str, Port]


Task = SlotLoop | BoundCall


class Chain:
    """Steps over ``size`` slots. Signals start from ``sources`` and those in ``results`` end up there.

    ``phases`` holds the tasks between barriers.
    """

    def __init__(
        self,
        steps: Sequence[Step],
        size: int,
        device: Any,
        sources: Mapping[str, Port | float | int],
        results: Mapping[str, Port],
        mask: Port | None = None,
    ) -> None:
        self.size, self.device = size, device
        self.phases: list[list[Task]] = [[]]
        self._sources: dict[str, Port | float | int] = dict(sources)
        self._velocity = sources.get("velocity")
        self._results, self._mask = dict(results), mask
        self._scratch: list[tuple[Port, Port | None]] = []
        pending: list[Stage | Clear] = []
        for position, step in enumerate(steps):
            if isinstance(step, Stage | Clear):
                pending.append(step)
                continue
            self._close(pending, steps[position:])
            pending = []
            if isinstance(step, Barrier):
                self.phases.append([])
            else:
                self._bind(step)
        self._close(pending, ())

    def allocate(self, requires_grad: bool = False) -> None:
        """Make the scratch arrays. A tape needs each step's values, so with ``requires_grad`` they are always new."""
        for port, like in self._scratch:
            size = self.size if like is None else len(like.array)
            if requires_grad or port.array is None or len(port.array) != size:
                port.array = wp.zeros(size, dtype=port.dtype, device=self.device, requires_grad=requires_grad)

    def _close(self, steps: list[Stage | Clear], later: Sequence[Step]) -> None:
        written = dict.fromkeys(name for step in steps for name in step.writes)
        rewritten = {name for step in later for name in step.writes}
        needed = needed_signals(later)
        stores = {
            name: self._results.pop(name)
            for name in list(self._results)
            if name not in rewritten and (name in written or not later)
        }
        for name in written:
            # Other chains may read a result at a barrier, so it is stored there even if it is rewritten later.
            if name in self._results and not self._results[name].accumulate:
                stores[name] = self._results[name]
            elif name in needed and name not in stores:
                stores[name] = self._new_scratch(name, needed[name])
        if steps or stores:
            self.phases[-1].append(SlotLoop(steps, dict(self._sources), stores, self.size, self._mask))
        self._sources.update(stores)

    def _bind(self, call: Call) -> None:
        constants = {name: self._new_scratch(name) for name in call.reads if not isinstance(self._sources[name], Port)}
        if constants:
            self.phases[-1].append(SlotLoop([], dict(self._sources), constants, self.size))
            self._sources.update(constants)
        inputs: dict[str, Any] = {name: self._sources[name] for name in call.reads}
        outputs = {
            name: Port(index=index_port(), optional=True) if call.replaces else self._new_scratch(name)
            for name in call.writes
        }
        self.phases[-1].append(BoundCall(call, inputs, outputs))
        self._sources.update(outputs)

    def _new_scratch(self, name: str, dtype: Any = wp.float32) -> Port:
        # Drives index their custom inputs like velocities, so velocities keep their shape and indices.
        like = self._velocity if name == "velocity" and isinstance(self._velocity, Port) else None
        port = Port(index=like.index if like else None, dtype=dtype, scratch=True)
        self._scratch.append((port, like))
        return port


def in_turns(chains: Iterable[Chain]) -> list[Task]:
    """Return the tasks of chains that take turns, each running up to its next barrier."""
    turns = zip_longest(*(chain.phases for chain in chains), fillvalue=())
    return [task for phases in turns for tasks in phases for task in tasks]


class Program:
    """Tasks in running order. With ``worlds``, neighbouring loops share a kernel; without, each has its own.

    With ``blocks`` that is the CPU's `BlockKernel`; with ``listed``, a `WorldKernel`; else CUDA's `TeamKernel`.
    ``repeats`` and ``listed`` are as for a `WorldKernel`.
    """

    def __init__(
        self,
        tasks: Iterable[Task],
        device: Any,
        worlds: int | None = None,
        blocks: bool = False,
        repeats: Port | None = None,
        listed: Port | None = None,
    ) -> None:
        self.device = device
        self.launches: list[FusedKernel | BoundCall] = []
        runs: list[tuple[bool, list[Any]]] = [
            (is_loop, list(run)) for is_loop, run in groupby(tasks, lambda task: isinstance(task, SlotLoop))
        ]
        for is_loop, run in runs:
            if not is_loop:
                self.launches += run
            elif worlds is None:
                on_cpu = wp.get_device(device).is_cpu
                for loop in run:
                    kind = FusedFormKernel if on_cpu and FusedFormKernel.suits(loop) else FusedKernel
                    self.launches.append(kind(loop))
            elif blocks:
                self.launches.append(BlockFormKernel(run, worlds, repeats, alone=len(runs) == 1))
            elif listed:
                self.launches.append(WorldKernel(run, worlds, repeats, listed))
            else:
                self.launches.append(TeamKernel(run, worlds, repeats, team_size(device)))

    def run(self, dt: float | None = None, differentiable: bool = False, worlds: range | None = None) -> None:
        """Launch everything, or some ``worlds``. ``dt`` [s] is for calls; kernels read theirs from a port."""
        for launch in self.launches:
            if isinstance(launch, WorldKernel):
                launch.launch(self.device, worlds=worlds)
            elif isinstance(launch, FusedKernel):
                launch.launch(self.device, differentiable)
            else:
                launch.call.function(launch.inputs, launch.outputs, dt)
