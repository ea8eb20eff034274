"""One closed-loop run with its outputs, for ``actuator_sim run`` and for Python."""

from __future__ import annotations

import math
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from actuator_sim.errors import UserError
from actuator_sim.plant.closed_loop.job import Job
from actuator_sim.plant.closed_loop.options import PathLike, make_job
from actuator_sim.plant.closed_loop.run_outputs import Outputs, Recorder
from actuator_sim.plant.closed_loop.simulation import Simulation
from actuator_sim.plant.closed_loop.text import run_text
from actuator_sim.plant.controller import ControllerClass
from actuator_sim.plant.scene import several
from actuator_sim.plant.viewer import open_viewer
from actuator_sim.report.output import PATIENCE, closing_text, handling, progress

_SOON = 0.05  # s, within which a run that stops at a failure has done so
_STUCK = 1.0  # s. Tools such as `timeout` pass one signal on twice
_ENDINGS = (signal.SIGINT, signal.SIGTERM)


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
    output: PathLike | None = None,
    plot: PathLike | None = None,
    junit: PathLike | None = None,
    viewer: bool = False,
    force: bool = False,
    **options: Any,
) -> RunResult:
    """Run a controller on a model, with the actuators and batteries of ``params``, and return the verdict and figures.

    - ``params`` is a parameter file, or several of which later ones override.
    - ``model`` is an MJCF or URDF file.
    - ``controller`` is a class (not an instance), or a text such as ``"walk.py:Policy"``. To follow a recording in
      its place, give ``follow="pick_bag"``.
    - ``duration`` is in simulated seconds.
    - ``output``, ``plot`` and ``junit`` name the files to write. One that exists is replaced only with ``force``.
    - ``options`` are the other options of ``actuator_sim run``, such as ``require="lowest_voltage>15"`` or
      ``until="failure"``. ``set``, ``payload`` and those with a value for each joint take dictionaries too, as in
      ``payload={"gripper": 0.3}``.

    Bad input raises `UserError`. A run that fails raises nothing, so check the result.
    Ctrl-C raises `KeyboardInterrupt` once the files hold the run so far.
    """
    job = make_job(params, model, controller, duration, **options)
    files = Outputs(*(Path(path) if path else None for path in (output, plot, junit)), force=force)
    result, interrupted = run_job(job, [Path(path) for path in several(params)], files, viewer)
    if interrupted:
        raise KeyboardInterrupt
    return result


def run_job(job: Job, params: Sequence[Path], files: Outputs, viewer: bool) -> tuple[RunResult, bool]:
    """Run a job, whose parameter files ``params`` are, and write its outputs. Also return whether Ctrl-C ended it."""
    if viewer and job.in_warp:
        raise UserError("--viewer shows MuJoCo on the CPU: leave out --device and --physics")
    with ExitStack() as reports:
        with ExitStack() as ticks:  # which are put in place first, so that trouble with a plot cannot cost them
            drafts = files.stage(ticks, reports, [*params, job.scene.model, *job.commands.files])
            simulation, interrupt = Simulation(job), _Interrupt()
            ticks.enter_context(handling(_ENDINGS, interrupt))
            recorder = Recorder(ticks, simulation, drafts)
            with _watching(simulation, viewer) as show:
                try:
                    recorder.run(lambda: show() and not interrupt.came)
                except KeyboardInterrupt:
                    interrupt.came = True
            interrupt.may_raise = False
        with handling(_ENDINGS, interrupt):
            result = RunResult(_figures(simulation), **files.names())
            recorder.write_reports(result)
    return result, interrupt.came


def _figures(simulation: Simulation) -> dict[str, Any]:
    (figures,), job = simulation.results(), simulation.job
    notes = [*simulation.pipeline.config.warnings(), *figures.pop("warnings"), *simulation.notes]
    lost = [one["time"] for one in figures["failures"] if one["kind"] != "requirement"]
    if lost and figures["duration"] > lost[0] + _SOON:
        notes.append("these figures take in the time after the robot failed. --until failure gives those up to then")
    return dict(
        figures,
        model=str(job.scene.model),
        controller=str(job.commands),
        **job.commands.sources,
        effort_source="model",
        measured={},
        ticks=simulation.ticks,
        notes=list(dict.fromkeys(notes)),
    )


class _Interrupt:
    """Notes a signal, so that the run ends between two ticks. One that comes much later breaks a controller's hang."""

    def __init__(self) -> None:
        self.came, self.may_raise, self._first = False, True, math.inf

    def __call__(self, *_: object) -> None:
        self.came, self._first = True, min(self._first, time.monotonic())
        if self.may_raise and time.monotonic() > self._first + _STUCK:
            raise KeyboardInterrupt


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
