"""Runs one batch of a sweep, and measures whether more processes would end the sweep sooner."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from actuator_sim.plant.closed_loop.job import Job
from actuator_sim.plant.scene import Scene
from actuator_sim.plant.sweeps.parcel import Parcel, unpack

START_COST = 2.0
"""[s] that workers must save to be started. One needs about half of it to load Python, Warp and MuJoCo."""
_WATCHED = 0.3  # s of a batch from which its pace is judged
_VERDICT = ("passed", "failures", "warnings", "notes")
_ONE_AT_A_TIME = threading.RLock()  # Warp builds kernels and captures graphs in one thread at a time


@dataclass(frozen=True, kw_only=True)
class BatchOrder:
    """The ``worlds`` of one batch, by their parameters, in one ``scene`` and on ``threads`` cores."""

    scene: Scene
    worlds: Sequence[Mapping[str, Any]]
    threads: int
    verdicts_only: bool
    waiting: int | None = None
    """How many batches wait for this one. If it is given, the batch gives up when workers would be faster."""
    number: int = 0
    """Differs between attempts, since Dask answers an equal call from its cache."""


class Pace(NamedTuple):
    """The ``wall`` time and the ``cpu`` time [s] of some work."""

    wall: float
    cpu: float

    def times(self, factor: float) -> Pace:
        return Pace(self.wall * factor, self.cpu * factor)

    def saving(self, cores: int) -> float:
        """Return the time [s] that a process on each of so many cores would save."""
        return self.wall - max(self.cpu, self.wall) / cores


class BatchResult(NamedTuple):
    """Each world's results, and what they took. A batch that gave up has none, and the pace of all that is left."""

    worlds: list[dict[str, Any]] | None
    pace: Pace


class _TooSlow(Exception):
    pass


def _since(start: Pace | None = None) -> Pace:
    wall, cpu = start or (0.0, 0.0)
    return Pace(time.perf_counter() - wall, time.process_time() - cpu)


def run_batch(job: Job, order: BatchOrder, done: Callable[[float], None]) -> BatchResult:
    """Run a batch in this process. ``done`` hears each further share of it that has been run."""
    from actuator_sim.plant.closed_loop.simulation import run_worlds

    under_way: Pace | None = None  # from the first report on, since compiling says nothing of the pace
    left, watched = 1.0, 0.0

    def watch(share: float) -> None:
        nonlocal under_way, left, watched
        done(share)
        left -= share
        if under_way is None or order.waiting is None:
            under_way = _since()
            return
        watched += share
        if (pace := _since(under_way)).wall > _WATCHED and left > 0.05:
            whole = pace.times(1 / watched)
            rest = whole.times(1 + order.waiting)
            cores = min(order.threads, len(order.worlds) + order.waiting)
            if rest.saving(cores) - whole.wall * (1 - left) > START_COST:
                raise _TooSlow(rest)

    with _ONE_AT_A_TIME:
        start = _since()
        try:
            results = run_worlds(replace(job, scene=order.scene), order.worlds, order.threads, watch)
        except _TooSlow as slow:
            return BatchResult(None, slow.args[0])
    if order.verdicts_only:
        results = [{key: one[key] for key in _VERDICT} for one in results]
    return BatchResult(results, _since(start))


def run_parcel(parcel: Parcel, order: BatchOrder, done: Callable[[float], None]) -> BatchResult:
    """Do `run_batch` in a worker."""
    return run_batch(unpack(parcel), order, done)
