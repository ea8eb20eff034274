"""One closed-loop run with its outputs, for ``actuator_sim run`` and for Python."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from actuator_sim.errors import UserError
from actuator_sim.plant.closed_loop.job import Job
from actuator_sim.plant.closed_loop.junit import run_cases, write_junit
from actuator_sim.plant.closed_loop.options import PathLike, make_job
from actuator_sim.plant.closed_loop.simulation import Simulation
from actuator_sim.plant.closed_loop.text import run_text
from actuator_sim.plant.controller import ControllerClass
from actuator_sim.plant.scene import several
from actuator_sim.plant.viewer import open_viewer
from actuator_sim.report.output import PATIENCE, closing_text, progress, staged

_SOON = 0.05  # s, within which a run that stops at a failure has done so


class RunResult(dict[str, Any]):
    """The JSON of ``actuator_sim run``, whose keys are attributes too. It is true if the run has passed.

    It prints as the command's text, so ``assert result.passed, result`` says what went wrong.
    """

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"a run has no figure {name!r}")
        return self[name]

    def __bool__(self) -> bool:
        return bool(self["passed"])

    def __repr__(self) -> str:
        written = [self[key] and Path(self[key]) for key in ("output", "plot", "junit")]
        return "\n\n".join(filter(None, [run_text(self), closing_text(self["notes"], written)]))


def run(
    params: PathLike | Sequence[PathLike],
    model: PathLike,
    controller: str | ControllerClass | None = None,
    duration: float | None = None,
    *,
    junit: PathLike | None = None,
    viewer: bool = False,
    force: bool = False,
    **options: Any,
) -> RunResult:
    """Run a controller on a model, with the actuators and batteries of ``params``, and return the verdict and figures.

    The keywords are the options of ``actuator_sim run``. ``set`` and ``payload`` take dictionaries too, as do the
    options that have a value for each joint. Bad input raises `UserError`; a run that fails raises nothing.
    """
    job = make_job(params, model, controller, duration, **options)
    return run_job(job, [Path(path) for path in several(params)], Path(junit) if junit else None, viewer, force)


def run_job(job: Job, params: Sequence[Path], junit: Path | None, viewer: bool, force: bool) -> RunResult:
    """Run a job, whose parameter files ``params`` are, and write its outputs."""
    inputs = [*params, job.scene.model, *job.commands.files]
    if viewer and job.in_warp:
        raise UserError("--viewer shows MuJoCo on the CPU: leave out --device and --physics")
    with ExitStack() as outputs:
        report = junit and outputs.enter_context(staged(junit, force, inputs))
        simulation = Simulation(job)
        with _watching(simulation, viewer) as each_look:
            simulation.run(each_look)
        (figures,) = simulation.results()
        notes = [*simulation.pipeline.config.warnings(), *figures.pop("warnings"), *simulation.notes]
        if (lost := [one["time"] for one in figures["failures"] if one["kind"] != "requirement"]) and (
            figures["duration"] > lost[0] + _SOON
        ):
            notes.append(
                "these figures take in the time after the robot failed. --until failure gives those up to then"
            )
        result = RunResult(
            figures,
            model=str(job.scene.model),
            controller=str(job.commands),
            **job.commands.sources,
            effort_source="model",
            measured={},
            ticks=simulation.ticks,
            notes=list(dict.fromkeys(notes)),
            output=None,
            plot=None,
            junit=junit and str(junit),
        )
        if report:
            write_junit(report, f"{result['controller']} on {result['model']}", run_cases(result), run_text(result))
    return result


@contextmanager
def _watching(simulation: Simulation, viewer: bool) -> Iterator[Callable[[], bool]]:
    """Yield what shows a run as it goes: the viewer, which holds it to real time, or else its progress."""
    if viewer:
        with open_viewer(simulation.robot) as redraw:
            start = time.monotonic()

            def draw() -> bool:
                time.sleep(max(0.0, start + simulation.time - time.monotonic()))
                return redraw()

            yield draw
        return
    total = simulation.job.duration and int(simulation.job.duration)
    with progress("Running", total or None, "simulated s", PATIENCE) as step:
        seconds = 0

        def count() -> bool:
            nonlocal seconds
            if simulation.time >= seconds + 1:
                step(count=int(simulation.time) - seconds)
                seconds = int(simulation.time)
            return True

        yield count
