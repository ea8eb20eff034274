"""Logs laid end to end, and a kernel that repeats a tick through them with a slot for each candidate of a fit."""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import ArrayLike

from actuator_sim.actuators.part import restart_steps
from actuator_sim.codegen.chain import Chain, in_turns
from actuator_sim.codegen.kernel import TICK, WorldKernel
from actuator_sim.codegen.steps import Law, Member, Port, SlotLoop, Stage


@wp.func
def _look_up(table: wp.array2d[float], slot: int, log: int) -> float:
    return table[slot, log]


def cpu_array(values: ArrayLike, dtype: Any = wp.float32) -> Any:
    """Return a Warp array. Time is sequential and candidates are few, so fits run on the CPU."""
    return wp.array(np.asarray(values), dtype=dtype, device="cpu")


def by_tick(values: ArrayLike, dtype: Any = wp.float32) -> Port:
    """Return a port that gives all slots the same value, which is another for each tick."""
    return Port(cpu_array(values, dtype), TICK, dtype)


class JoinedLogs:
    """Logs of these ``lengths`` in ticks. ``firsts`` has the step at which each starts, and at which the last ends."""

    def __init__(self, lengths: ArrayLike) -> None:
        self.firsts = np.append(0, np.cumsum(lengths))
        logs = np.repeat(np.arange(len(self.firsts) - 1), np.diff(self.firsts))
        self.sources = {"step": by_tick(np.arange(len(logs)), wp.int32), "log": by_tick(logs, wp.int32)}
        """The numbers of the step and of its log, for laws to read."""
        self._begins = by_tick(np.diff(logs, prepend=-1), wp.bool)

    def kernel(self, chains: Sequence[Chain], starts: Sequence[tuple[Any, ArrayLike]]) -> WorldKernel:
        """Return a kernel that runs the chains, in turns, through every step.

        ``starts`` pairs arrays that have an entry a slot with their values, of shape (logs,) or (slots, logs).
        Before each log they take its values, and then all state starts afresh.
        """
        size, loops = chains[0].size, [task for task in in_turns(chains) if isinstance(task, SlotLoop)]
        stores = {f"start{number}": Port(array) for number, (array, _) in enumerate(starts)}
        tables = (SimpleNamespace(table=cpu_array(np.multiply(np.ones((size, 1)), values))) for _, values in starts)
        look_ups = [Stage(Law(_look_up, name), Member(table)) for name, table in zip(stores, tables, strict=True)]
        members = dict.fromkeys(step.member for loop in loops for step in loop.steps if step.member.fields)
        restarts: list[Any] = [step for member in members for step in restart_steps(member)]
        for chain in chains:
            chain.allocate()
        set_up = SlotLoop([*look_ups], self.sources, stores, size, self._begins)
        restart = SlotLoop(restarts, {}, {}, size, self._begins)
        return WorldKernel([set_up, restart, *loops], 1, Port(cpu_array(self.firsts[-1:], wp.int32), 0, wp.int32))
