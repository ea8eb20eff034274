"""Decides where a sweep's batches run, and runs again those whose process has died.

Without an executor, batches run one after another, with their bodies on all cores. Once their pace shows that it
would pay, the rest is shared among a worker for each core.
"""

from __future__ import annotations

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from actuator_sim.errors import UserError
from actuator_sim.plant.closed_loop.job import Job
from actuator_sim.plant.sweeps import parcel
from actuator_sim.plant.sweeps.batch import START_COST, BatchOrder, BatchResult, Pace, run_batch, run_parcel
from actuator_sim.plant.sweeps.executors import Pool, usable_cores
from actuator_sim.plant.sweeps.grid import Point, SweepGrid
from actuator_sim.plant.sweeps.worker import Died, WorkerFailure, call_worker, end_workers

_MOST_WORLDS = {"cpu": 1024, "cuda": 8192}  # in one batch
_MOST_DEATHS = 16  # with no batch done, beside one for each slot
Done = Iterator[tuple[Point, dict[str, Any]]]


@dataclass(eq=False)
class _Piece:
    """Points for one batch, how many ``deaths`` are held against them, and the ``share`` that has been run."""

    points: Sequence[Point]
    deaths: int = 0
    share: float = 0.0

    def advance(self, share: float) -> None:
        self.share += share


class Dispatcher:
    """Runs the points of the sweep named ``sweep``. ``show`` hears how many have been run, with fractions.

    With ``apart``, no controller runs in this process. Whatever it starts ends with ``cleanup``.
    """

    def __init__(
        self,
        job: Job,
        grid: SweepGrid,
        sweep: str,
        pool: Pool | None,
        apart: bool,
        cleanup: ExitStack,
        show: Callable[[float], None],
    ) -> None:
        self._job, self._grid, self._sweep, self._pool, self._apart = job, grid, sweep, pool, apart
        self._cleanup, self._show, self._cores = cleanup, show, usable_cores()
        self._own_pool, self._may_widen = False, self._cores > 1 and job.device == "cpu"
        self._queue, self._numbers = deque[_Piece](), itertools.count()
        self._finished = self._batches = self._deaths = self._false_starts = 0
        self.notes = dict[str, None]()
        """Those of the runs, and on how they were run."""
        cleanup.callback(end_workers, sweep)
        self._parcel = self._pack() if apart or pool else None
        if self._pool:
            cleanup.callback(self._pool.end_workers, sweep)
        elif job.duration is None and self._may_widen:  # such runs are long, and report no pace
            self._widen(None)

    def run(self, points: Iterable[Point], more_rounds: int = 0) -> Done:
        """Yield each point with its results, as they come. ``more_rounds`` like this one are likely to follow."""
        batches: dict[Any, list[Point]] = {}
        for point in points:
            batches.setdefault(self._grid.batch_of(point), []).append(point)
        self._queue.extend(map(_Piece, batches.values()))
        self._divide()
        later = more_rounds * len(self._queue)
        while self._queue:
            yield from self._run_in_pool(self._pool) if self._pool else self._run_next(later)

    def _pack(self) -> parcel.Parcel | None:
        try:
            packed = parcel.pack(self._job, self._sweep)
        except UserError as error:
            if not (self._pool and isinstance(self._pool.executor, ThreadPoolExecutor)):
                raise
            self._stay_here(error)
            return None
        if not self._pool or self._pool.is_here:
            return packed
        inputs = call_worker(self._sweep, parcel.read_inputs_apart, packed)
        if isinstance(inputs, Died):
            raise UserError(f"{self._job.commands} killed its process ({inputs.how}) when it was first tried")
        return replace(packed, inputs=inputs)

    def _stay_here(self, error: UserError) -> None:
        self._pool, self._parcel, self._may_widen = None, None, False
        self.notes[f"the sweep ran in one process, which is slower: {error}"] = None

    def _widen(self, work: Pace | None) -> None:
        """Go on with workers, as many as the ``work`` that is left makes worth starting."""
        if self._parcel is None:
            try:
                self._parcel = replace(parcel.pack(self._job, self._sweep), inputs=parcel.read_inputs(self._job))
            except UserError as error:
                return self._stay_here(error)
        worth = max(2, math.ceil(2 * max(work) / START_COST)) if work else self._cores
        slots = min(self._cores, worth) if self._job.device == "cpu" else 1
        self._pool = Pool(self._cleanup.enter_context(ThreadPoolExecutor(slots, "actuator_sim")), slots)
        self._cleanup.callback(end_workers, self._sweep)  # before the threads are waited for
        self._own_pool = True
        return self._divide()

    def _divide(self) -> None:
        """Split batches that are too large, or too few for the slots. Worlds in one batch may share a body."""
        pieces, slots = list(self._queue), self._pool.slots if self._pool else 1
        most, total = _MOST_WORLDS[self._job.device.partition(":")[0]], sum(len(one.points) for one in pieces)
        self._queue.clear()
        for piece in pieces:
            size = len(piece.points)
            count = min(size, max(-(-size // most), -(-size * slots // total)))
            # Every nth point, since neighbours cost alike: weak packs need bodies of their own, or end early.
            self._queue.extend(_Piece(piece.points[first::count], piece.deaths) for first in range(count))

    def _order(self, piece: _Piece, threads: int, waiting: int | None = None) -> BatchOrder:
        return BatchOrder(
            scene=self._grid.scene(piece.points[0]),
            worlds=[self._grid.changes(point) for point in piece.points],
            threads=threads,
            verdicts_only=self._grid.sought is not None,
            waiting=waiting,
            number=next(self._numbers),
        )

    def _run_next(self, later: int) -> Done:
        piece = self._queue.popleft()
        waiting = len(self._queue) + later
        order = self._order(piece, self._cores, waiting if self._may_widen else None)

        def done(share: float) -> None:
            piece.advance(share)
            self._show(self._finished + piece.share * len(piece.points))

        if self._apart:
            answer = call_worker(self._sweep, run_parcel, self._parcel, order, done=done)
        else:
            answer = run_batch(self._job, order, done)
        if isinstance(answer, Died):
            yield from self._after_death(piece, answer)
            if self._may_widen and self._deaths > 1:  # each further one would cost a start
                self._widen(None)
        elif answer.worlds is None:
            self._queue.appendleft(_Piece(piece.points, piece.deaths))
            self._widen(answer.pace)
        else:
            yield from self._take(piece, answer)
            rest = answer.pace.times(waiting)  # the first batch's includes loading the kernels
            if (
                self._may_widen
                and self._batches > 1
                and waiting
                and rest.saving(min(self._cores, waiting)) > START_COST
            ):
                self._widen(rest)

    def _run_in_pool(self, pool: Pool) -> Done:
        """Run the queue. If the pool gives out, put back what it has not done and choose another way."""
        flying: dict[Future[Any], _Piece] = {}
        threads = max(1, self._cores // min(pool.slots, len(self._queue))) if pool.is_here else 1
        try:
            while self._queue or flying:
                while self._queue and len(flying) < 4 * pool.slots + 16:
                    piece = self._queue[0]
                    in_thread = isinstance(pool.executor, ThreadPoolExecutor)
                    call = partial(call_worker, done=piece.advance) if in_thread else call_worker
                    order = self._order(piece, threads)
                    flying[pool.executor.submit(call, self._sweep, run_parcel, self._parcel, order)] = piece
                    self._queue.popleft()
                for future in wait(flying, 0.2, FIRST_COMPLETED).done:
                    answer = _answer(future, pool)
                    piece = flying.pop(future)
                    yield from (
                        self._after_death(piece, answer) if isinstance(answer, Died) else self._take(piece, answer)
                    )
                self._show(self._finished + sum(one.share * len(one.points) for one in flying.values()))
        except BrokenExecutor:
            self.notes["a process of the executor was killed, which broke it, so local workers did the rest"] = None
            self._apart = True
            self._widen(None)
        except UserError as error:
            if self._apart or not self._own_pool or self._deaths:
                raise
            end_workers(self._sweep)  # they lack something that this process has, or it will raise the same
            self._stay_here(error)
        finally:
            for future, piece in flying.items():
                future.cancel()
                self._queue.append(_Piece(piece.points, piece.deaths))

    def _take(self, piece: _Piece, answer: BatchResult) -> Done:
        self._finished += len(piece.points)
        self._batches, self._false_starts = self._batches + 1, 0
        for point, result, doubts in zip(
            piece.points, answer.worlds or (), self._grid.warnings(piece.points), strict=True
        ):
            self.notes |= dict.fromkeys(result.pop("notes"))
            yield point, {**result, "warnings": list(dict.fromkeys((*doubts, *result["warnings"])))}

    def _after_death(self, piece: _Piece, death: Died) -> Done:
        """Run a batch again, then its halves. Only a variant that twice dies alone is held to blame."""
        self._deaths, self._false_starts = self._deaths + 1, self._false_starts + (not death.begun)
        most, points = _MOST_DEATHS + (self._pool.slots if self._pool else 1), piece.points
        if self._false_starts > most or (self._deaths > most and not self._batches):
            advice = (
                "The controller crashes or exits: try it with `actuator_sim run`"
                if death.begun
                else "They do not start"
            )
            raise UserError(f"the sweep's workers died {self._deaths} times (the last: {death.how}). {advice}")
        if not death.begun or not piece.deaths:
            self._queue.append(_Piece(points, piece.deaths + death.begun))
        elif len(points) > 1:
            halves = points[: len(points) // 2], points[len(points) // 2 :]
            self._queue.extend(_Piece(half, int(len(half) > 1)) for half in halves)
        else:
            self._finished += 1
            failure = {"cause": f"the run killed its process ({death.how})", "time": None, "kind": "controller"}
            yield points[0], {"passed": False, "failures": [failure], "warnings": []}


def _answer(future: Future[Any], pool: Pool) -> BatchResult | Died:
    try:
        answer: BatchResult | Died = future.result()
    except (UserError, WorkerFailure, BrokenExecutor):
        raise
    except CancelledError:
        raise UserError("the executor dropped the sweep's work: it was shut down, or its scheduler is gone") from None
    except Exception as error:
        if type(error).__name__ == "KilledWorker":  # Dask has tried it on three that died
            return Died("Dask's workers were killed", begun=False)
        if pool.is_here:
            raise
        raise UserError(
            f"the cluster could not run a batch ({type(error).__name__}: {error}). "
            "Its scheduler and workers all need this version of actuator_sim"
        ) from error
    return answer
