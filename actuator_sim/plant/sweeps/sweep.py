"""A closed-loop sweep with its outputs, for ``actuator_sim sweep --model`` and for Python."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from actuator_sim.errors import UserError
from actuator_sim.offline import variants
from actuator_sim.offline.options import check_sweep_output
from actuator_sim.offline.sweep import warning_notes
from actuator_sim.offline.variants import Axis, Variant
from actuator_sim.plant.closed_loop.job import Job
from actuator_sim.plant.closed_loop.junit import write_junit
from actuator_sim.plant.closed_loop.options import PathLike, make_job
from actuator_sim.plant.controller import ControllerClass
from actuator_sim.plant.scene import several
from actuator_sim.plant.sweeps.dispatch import Dispatcher
from actuator_sim.plant.sweeps.executors import open_pool
from actuator_sim.plant.sweeps.grid import SweepGrid, find_text, vary_texts
from actuator_sim.plant.sweeps.search import SCAN, Search
from actuator_sim.plant.sweeps.store import Entry, PackedVariants, write_json
from actuator_sim.plant.sweeps.text import sweep_cases, sweep_text, write_csv
from actuator_sim.report.output import PATIENCE, closing_text, progress, require_tools, staged

_LISTED = 4096  # variants are a plain list
_SEARCHED_TOGETHER = 4096
_ALL_IN_CONTROLLER = "the controller itself failed in every run, so this says nothing of the robot or its pack"


class SweepResult(dict[str, Any]):
    """The JSON of ``actuator_sim sweep``, whose keys are attributes too. It prints as the command's text.

    It is true if every variant has passed. In ``variants``, the last key of ``vary`` changes fastest.
    """

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"a sweep has no figure {name!r}. Each of its variants has its own")
        return self[name]

    def __bool__(self) -> bool:
        """Whether every variant has passed, so that ``assert sweep(...)`` cannot hold by mistake."""
        return bool(self["passed"])

    def __repr__(self) -> str:
        written = [self[key] and Path(self[key]) for key in ("output", "plot", "junit")]
        return "\n".join(filter(None, [sweep_text(self), closing_text(self["notes"], written)]))


@dataclass(frozen=True)
class SweepFiles:
    """The files to write, and the parameter files, which none of them may replace."""

    params: Sequence[Path]
    output: Path | None
    plot: Path | None
    junit: Path | None
    force: bool

    @property
    def wanted(self) -> dict[str, Path]:
        return {name: path for name in ("output", "plot", "junit") if (path := getattr(self, name))}

    def __post_init__(self) -> None:
        check_sweep_output(self.output)
        if len({path.resolve() for path in self.wanted.values()}) < len(self.wanted):
            raise UserError("-o, --plot and --junit each need a file of their own")
        if self.plot:
            require_tools("matplotlib")
            from actuator_sim.report.figure import picture_format

            picture_format(self.plot)


def sweep(
    params: PathLike | Sequence[PathLike],
    model: PathLike,
    controller: str | ControllerClass | None = None,
    duration: float | None = None,
    *,
    vary: Mapping[str, Any] | Sequence[str] | str | None = None,
    find: Mapping[str, Any] | str | None = None,
    executor: Executor | None = None,
    cluster: str | None = None,
    output: PathLike | None = None,
    plot: PathLike | None = None,
    junit: PathLike | None = None,
    force: bool = False,
    **options: Any,
) -> SweepResult:
    """Run a controller on a model in every combination of some keys, and return each variant's verdict and figures.

    - ``vary`` gives the values to try, such as ``{"series_cells": [6, 8]}``.
    - ``find`` gives one key to search and its range, such as ``{"initial_state_of_charge": (0, 1)}``.
      Both take the command's texts too.
    - ``executor`` is any ``concurrent.futures.Executor``, or a Dask client, to run the work on.
    - ``cluster`` is the address of a Dask scheduler.
    - ``output``, ``plot`` and ``junit`` name the files to write. By default there are none.

    The other arguments are those of `run`. Bad input raises `UserError`.

    A small sweep without an executor stays in your process. So a debugger works, and a controller's crash ends it.
    """
    require_tools("tqdm")
    job = make_job(params, model, controller, duration, **options)
    written = (None if path is None else Path(path) for path in (output, plot, junit))
    files = SweepFiles([Path(path) for path in several(params)], next(written), next(written), next(written), force)
    return sweep_job(job, vary_texts(vary), find_text(find), files, executor, cluster)


def sweep_job(
    job: Job,
    vary: Sequence[str],
    find: str | None,
    files: SweepFiles,
    executor: Executor | None = None,
    cluster: str | None = None,
    workers_of: str | None = None,
) -> SweepResult:
    """Sweep a job, and write its outputs. With ``workers_of``, the name of started workers, no controller runs here."""
    job = replace(job, until_failure=True)
    grid, inputs = SweepGrid(job, vary, find), [*files.params, job.scene.model, *job.commands.files]
    with ExitStack() as outputs:
        drafts = {key: outputs.enter_context(staged(path, files.force, inputs)) for key, path in files.wanted.items()}
        with ExitStack() as cleanup:
            pool = cleanup.enter_context(open_pool(executor, cluster))
            meter = _Meter(cleanup.enter_context(progress("Sweeping", 100, "%", PATIENCE)))
            name = workers_of or uuid.uuid4().hex
            dispatcher = Dispatcher(job, grid, name, pool, workers_of is not None, cleanup, meter.show)
            result = _collect(job, grid, dispatcher, meter, files)
        _write(drafts, result)
    return result


class _Meter:
    """Shows the share of the runs that are done. How many a search needs is known only as it goes."""

    def __init__(self, step: Callable[..., None]) -> None:
        self._step, self._shown, self._expected = step, 0, 1

    def expect(self, runs: int) -> None:
        self._expected = runs

    def show(self, runs: float) -> None:
        more = max(0, min(100, int(100 * runs / self._expected + 1e-6)) - self._shown)
        self._shown += more
        self._step(f"{int(runs)} runs", more)


def _collect(job: Job, grid: SweepGrid, dispatcher: Dispatcher, meter: _Meter, files: SweepFiles) -> SweepResult:
    every = {variant: number for number, variant in enumerate(variants.combinations(grid.varied))}
    stored, names = PackedVariants(len(every)), [axis.name for axis in grid.varied]
    doubts: list[Entry] = [{}] * len(every)
    texts, runs, passed = dict[str, str](), 0, 0
    controller_failed = True
    meter.expect(len(every))
    found = _search(grid, grid.sought, list(every), dispatcher, meter) if grid.sought else dispatcher.run(every)
    for variant, figures in found:
        values = dict(zip(names, variant, strict=True))
        stored.put(every[variant], {"values": values, **figures})
        doubts[every[variant]] = {"values": values, "warnings": [texts.setdefault(t, t) for t in figures["warnings"]]}
        controller_failed &= {one["kind"] for one in figures["failures"]} == {"controller"}
        runs, passed = runs + len(figures.get("probes", [0])), passed + figures["passed"]
    meter.expect(runs)
    meter.show(runs)
    return SweepResult(
        model=str(job.scene.model),
        controller=str(job.commands),
        duration=job.duration,
        passed=passed == len(every),
        passed_variants=passed,
        runs=runs,
        keys={axis.name: list(axis.keys or [axis.name]) for axis in grid.varied},
        values={axis.name: list(axis.values) for axis in grid.varied},
        units={axis.name: grid.unit(axis) for axis in grid.axes},
        find=grid.sought and _described(grid.sought),
        notes=[*warning_notes(doubts), *sorted(dispatcher.notes), *[_ALL_IN_CONTROLLER] * controller_failed],
        **dict.fromkeys(("output", "plot", "junit")) | {key: str(path) for key, path in files.wanted.items()},
        variants=list(stored) if len(stored) <= _LISTED else stored,
    )


def _described(axis: Axis) -> dict[str, Any]:
    step = float(f"{max(high - low for low, high in pairwise(axis.values)):.9g}")
    ends = {"low": axis.values[0], "high": axis.values[-1], "step": step, "values": len(axis.values)}
    return {"key": axis.name, "keys": list(axis.keys or [axis.name]), **ends}


def _search(
    grid: SweepGrid, axis: Axis, every: list[Variant], dispatcher: Dispatcher, meter: _Meter
) -> Iterator[tuple[Variant, Entry]]:
    """Yield each variant with what ``--find`` gives it. Thousands of them share the batches of each round."""
    places, runs = {value: place for place, value in enumerate(axis.values)}, 0
    usual = min(len(places), 2 * SCAN + 1)  # with one boundary
    every.sort(key=grid.batch_of)
    for first in range(0, len(every), _SEARCHED_TOGETHER):
        searches = {variant: Search(axis.values) for variant in every[first : first + _SEARCHED_TOGETHER]}
        scan, others = True, len(every) - first - len(searches)
        while points := [(*one, axis.values[place]) for one, search in searches.items() for place in search.wanted()]:
            meter.expect(runs + (usual * len(searches) if scan else len(points)) + usual * others)
            for point, result in dispatcher.run(points, more_rounds=int(scan and len(places) > SCAN)):
                searches[point[:-1]].add(places[point[-1]], result)
            runs, scan = runs + len(points), False
        yield from ((variant, search.figures()) for variant, search in searches.items())


def _write(drafts: Mapping[str, Path], result: SweepResult) -> None:
    if (output := drafts.get("output")) and output.suffix.lower() == ".csv":
        write_csv(output, result)
    elif output:
        with output.open("x", encoding="utf-8") as file:
            write_json(file, result)
    if "junit" in drafts:
        title = f"{result['controller']} on {result['model']}"
        write_junit(drafts["junit"], title, sweep_cases(result), sweep_text(result))
    if "plot" in drafts:
        from actuator_sim.plant.sweeps.plot import plot_sweep

        plot_sweep(drafts["plot"], result)
