"""The world kernel for CUDA, in which a team of threads, one CUDA block, takes a few worlds, with a thread a slot.

The team meets after each loop. Slots that add to one entry do so in a loop of its own, in their order, so that the sum
rounds as it does on the CPU.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import warp as wp

from actuator_sim.codegen.kernel import WorldKernel
from actuator_sim.codegen.steps import Law, Port, SlotLoop, Stage, index_port

_THREADS = 128  # in a team on a GPU


def team_size(device: Any) -> int:
    """Return how many threads a team has. On the CPU, where tests run this kernel, one thread does it all."""
    return _THREADS if wp.get_device(device).is_cuda else 1


@wp.func_native("WP_TILE_SYNC();")
def _meet() -> None:
    """Wait for the team's other threads, and see what they wrote."""


@wp.func
def _add_up(total: Any, terms: wp.array[Any], starts: wp.array[wp.int32], slot: int):
    for term in range(starts[slot], starts[slot + 1]):
        total += terms[term & 0x7FFFFFFF]
    return total


_ADD_UP = Law(_add_up, "total")


def _with_sums_apart(loop: SlotLoop) -> Iterator[SlotLoop]:
    """Yield a loop that keeps its terms, and then a loop for each of its sums."""
    stores, sums = dict(loop.stores), []
    for name, port in loop.stores.items():
        if not (port.accumulate and isinstance(port.index, Port)):
            continue
        device, index = port.array.device, port.index.array.numpy()
        entries, counts = np.unique(index, return_counts=True)
        places = np.argsort(np.argsort(index, kind="stable"))
        terms = wp.zeros(loop.size, dtype=port.dtype, device=device)
        stores[name] = Port(terms, index_port(wp.array(places, dtype=wp.uint32, device=device)), port.dtype)
        total = Port(port.array, index_port(wp.array(entries, dtype=wp.uint32, device=device)), port.dtype)
        starts = wp.array(np.cumsum([0, *counts]), dtype=wp.int32, device=device)
        sources = {"total": total, "terms": Port(terms, dtype=port.dtype), "starts": Port(starts, dtype=wp.int32)}
        sums.append(SlotLoop([Stage(_ADD_UP)], sources, {"total": total}, len(entries)))
    yield replace(loop, stores=stores)
    yield from sums


class TeamKernel(WorldKernel):
    """Does what `WorldKernel` does, with ``threads`` in a team."""

    def __init__(self, loops: Sequence[SlotLoop], worlds: int, repeats: Port | None, threads: int) -> None:
        self.block = max(1, _THREADS * worlds // max(loop.size for loop in loops))
        self._team = threads
        super().__init__([part for loop in loops for part in _with_sums_apart(loop)], worlds, repeats)
        self.source.block_dim = threads

    def _thread_count(self, worlds: range) -> int:
        return -(-len(worlds) // self.block) * self._team

    def _around(self, lines: list[str]) -> list[str]:
        first, last = self._storage(self._first, "first"), self._storage(self._last, "last")
        block = self.source.argument("block", "block", "int", lambda: self.block)
        return [
            "lane = wp.tid() % wp.block_dim()",
            f"base = {first} + wp.tid() // wp.block_dim() * {block}",
            f"stop = wp.min(base + {block}, {last})",
            *lines,
        ]

    def _each_slot(self, slot: str, width: str, lines: list[str]) -> list[str]:
        loop = self._while(slot, f"base * {width} + lane", f"stop * {width}", "wp.block_dim()", lines)
        return [*loop, f"{self.source.name(_meet, 'meet')}()"]
