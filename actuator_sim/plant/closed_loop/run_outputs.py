"""The files of one closed-loop run: its bag or table of ticks, its plot and its JUnit report."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass
from itertools import permutations
from pathlib import Path

from actuator_sim.errors import UserError
from actuator_sim.offline.tick_table import TickTable
from actuator_sim.plant.closed_loop.junit import run_cases, write_junit
from actuator_sim.plant.closed_loop.simulation import Simulation
from actuator_sim.plant.closed_loop.text import Results, run_text
from actuator_sim.report.output import require_tools, staged, staged_ticks


@dataclass(frozen=True)
class Outputs:
    """Each is the option of that name."""

    output: Path | None
    plot: Path | None
    junit: Path | None
    _: KW_ONLY
    force: bool = False

    def names(self) -> dict[str, str | None]:
        """Return the files as the JSON has them."""
        return {key: str(path) if (path := getattr(self, key)) else None for key in ("output", "plot", "junit")}

    def stage(self, ticks: ExitStack, reports: ExitStack, inputs: Sequence[Path]) -> Outputs:
        """Refuse what cannot be written, and return drafts, which take the files' places if their stack ends well."""
        for one, other in permutations(filter(None, (self.output, self.plot, self.junit)), 2):
            if one.resolve().is_relative_to(other.resolve()):
                raise UserError(f"the output {one} is, or lies in, the output {other}; choose another name")
        if self.output and self.output.suffix.lower() != ".csv":
            require_tools("rosbags")
        if self.plot:
            require_tools("matplotlib")
            from actuator_sim.report.figure import picture_format

            picture_format(self.plot)
        plot, junit = (
            path and reports.enter_context(staged(path, self.force, inputs)) for path in (self.plot, self.junit)
        )
        return Outputs(self.output and ticks.enter_context(staged_ticks(self.output, self.force, inputs)), plot, junit)


class Recorder:
    """Writes a run into ``drafts``, whose ticks stay open until ``stack`` ends. It imports only what those need."""

    def __init__(self, stack: ExitStack, simulation: Simulation, drafts: Outputs) -> None:
        self._simulation, self._drafts = simulation, drafts
        self._bag = self._traces = None
        self._takers: list[Callable[[float], None]] = []
        if drafts.output and drafts.output.suffix.lower() == ".csv":
            file = stack.enter_context(drafts.output.open("x", encoding="utf-8", newline=""))
            self._takers.append(TickTable(file, simulation.pipeline).tick)
        elif drafts.output:
            from actuator_sim.offline.bag_writer import BagWriter
            from actuator_sim.plant.closed_loop.run_bag import RunBag

            self._bag = RunBag(stack.enter_context(BagWriter(drafts.output)), simulation)
            self._takers.append(self._bag.tick)
        if drafts.plot:
            from actuator_sim.plant.closed_loop.run_traces import RunTraces

            self._traces = RunTraces(simulation)
            self._takers.append(self._traces.tick)

    def run(self, each_look: Callable[[], bool]) -> None:
        """Do as `Simulation.run`."""

        def look() -> bool:
            if self._traces:
                self._traces.look()
            return each_look()

        self._simulation.run(look, self._tick if self._takers else None)
        if self._bag:
            self._bag.state(self._simulation.time)

    def write_reports(self, results: Results) -> None:
        """Write the files that need the verdict."""
        if self._drafts.junit:
            title = f"{results['controller']} on {results['model']}"
            write_junit(self._drafts.junit, title, run_cases(results), run_text(results))
        if self._traces and self._drafts.plot:
            from actuator_sim.plant.closed_loop.run_plot import save_plot

            save_plot(self._drafts.plot, self._simulation, self._traces.end(), results)

    def _tick(self) -> None:
        simulation = self._simulation
        simulation.pipeline.flush()
        for take in self._takers:
            take((simulation.ticks - 1) * simulation.dt)
        simulation.coupling.look(judging=False)
