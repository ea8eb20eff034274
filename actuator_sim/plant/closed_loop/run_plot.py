"""The plot of a closed-loop run: what gave way and when, over the signals that led up to it."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from actuator_sim.flags import Limit
from actuator_sim.pipeline.trips import distinct_levels, protection_levels, trip_levels
from actuator_sim.plant.closed_loop.run_traces import AFTER, BEFORE
from actuator_sim.plant.closed_loop.simulation import Simulation
from actuator_sim.plant.closed_loop.text import SHOWN_AS, Results, verdict_text
from actuator_sim.report import cause_marks, overview
from actuator_sim.report.figure import Line, Mark, Panel, Row, save_figure
from actuator_sim.report.traces import Signals, Traces
from actuator_sim.report.trips import trip_name

_MOST_LINES, _MOST_MARKS = 3, 4
_LABEL, _TITLE = 40, 220  # letters
_WARMING = 1.0  # °C, from which heat has a row
_NEAR = 0.3  # a limit further from the lines than this share of their size would only flatten them
_LIMIT_COLORS = "#8c510a", "#542788", "#01665e"
_REQUIRED = {
    "lowest_voltage": "voltage",
    "highest_voltage": "voltage",
    "peak_current": "current",
    "lowest_state_of_charge": "state_of_charge",
    "final_state_of_charge": "state_of_charge",
    "final_temperature": "temperature",
    "peak_temperature": "motor_temperature",
    "hottest_temperature": "motor_temperature",
    "peak_tracking_error": "error",
    "peak_tilt": "peak_tilt",
    "lowest_height": "lowest_height",
}
"""The quantity in whose row the limit of a requirement on a figure is drawn."""
_PROTECTIONS = {
    "overvoltage": ("voltage", "over-voltage cut-off"),
    "overcurrent": ("current", "over-current cut-off"),
    "overtemperature": ("temperature", "over-temperature cut-off"),
}

Limits = Sequence[tuple[str, str, float]]
"""Each has a quantity, a label, and a value in that quantity's unit."""


def save_plot(path: Path, simulation: Simulation, traces: Traces, results: Results) -> None:
    """Draw a run into the new file ``path``. A long one that failed gets a second column, close to that moment."""
    failed = results["failures"][0]["time"] if results["failures"] else math.inf
    rows, marks = _rows(traces, _until(traces, failed), results, list(_limits(simulation))), _marks(traces, results)
    panels = [[replace(row.panels[0], marks=marks)] for row in rows]
    job = f"{Path(results['controller']).name} on {Path(results['model']).name}"
    titles = [f"{job}\n{textwrap.shorten(verdict_text(results).splitlines()[0], _TITLE)}"]
    spans = [(0.0, max(traces.duration, simulation.dt))]
    if results["failures"] and traces.duration > 2 * (BEFORE + AFTER):
        titles.append("Around the first failure")
        spans.append((max(failed - BEFORE, 0), min(failed + AFTER, traces.duration)))
        panels = [[panel, _close_up(panel, *spans[1])] for (panel,) in panels]
    save_figure(path, [replace(row, panels=own) for row, own in zip(rows, panels, strict=True)], titles, spans)


def _until(traces: Traces, time: float) -> Traces:
    """Return the signals that are known before a time [s], as far as that, or else all."""
    signals: Signals = {}
    for quantity, named in traces.signals.items():
        for name, (times, values) in named.items():
            if not np.isnan(values[times < time]).all():
                signals.setdefault(quantity, {})[name] = times[times < time], values[times < time]
    return Traces(signals) if signals else traces


def _rows(traces: Traces, early: Traces, results: Results, limits: Limits) -> list[Row]:
    """The joints shown are those that stand out in the ``early`` part, since a fallen robot's tell nothing."""
    signals, rows = traces.signals, overview.rows(traces, overview.choose_joints(early, ()))
    packs: list[str] = [quantity for quantity in ("voltage", "current", "state_of_charge") if quantity in signals]
    for number, quantity in enumerate(packs):
        rows[number] = _with_limits(rows[number], quantity, limits, 100 if quantity == "state_of_charge" else 1)
    blamed = {one["of"] for one in results["requirements"] if one["holds"] is False}

    def add_row(quantity: str, label: str, scale: float = 1, unit: str | None = None) -> None:
        named, known = signals.get(quantity, {}), early.signals.get(quantity, {})
        names = [name for name in named if not unit or results["joints"][name]["position_unit"] == unit]
        names.sort(key=lambda name: (name not in blamed, -np.nanmax(np.abs(known[name][1])) if name in known else 0))
        if lines := [Line(named[name][0], scale * named[name][1], name) for name in names[:_MOST_LINES]]:
            rows.append(_with_limits(Row(label, [Panel(lines)]), quantity, limits, scale))

    for unit, (scale, shown, _) in SHOWN_AS.items():
        add_row("error", f"largest tracking\nerrors ({shown.strip()})", scale, unit)
    for quantity, label in (("motor_temperature", "hottest\nmotors (°C)"), ("temperature", "battery (°C)")):
        warms = any(
            np.nanmax(values) - np.nanmin(values) > _WARMING for _, values in signals.get(quantity, {}).values()
        )
        if warms or any(of == quantity for of, _, _ in limits):
            add_row(quantity, label)
    add_row("peak_tilt", "most tilt\nso far (°)")
    add_row("lowest_height", "lowest centre of\nmass so far (m)")
    return rows


def _close_up(panel: Panel, start: float, end: float) -> Panel:
    """Return a panel with only what lies between two times [s], and no labels."""
    lines = []
    for line in panel.lines:
        kept = slice(max(line.time.searchsorted(start) - 1, 0), line.time.searchsorted(end, "right") + 1)
        lines.append(replace(line, time=line.time[kept], values=line.values[kept], label=""))
    return replace(panel, lines=lines, marks=[replace(mark, label="") for mark in panel.marks])


def _limits(simulation: Simulation) -> Iterator[tuple[str, str, float]]:
    """Yield each limit that fails a run, but for the bus's levels, which `overview` draws."""
    pipeline, job = simulation.pipeline, simulation.job
    for key, (quantity, label) in _PROTECTIONS.items() if pipeline.battery_names else ():
        levels = protection_levels(pipeline, key)
        yield from ((quantity, label, level) for level in distinct_levels(levels) if 0 < level < math.inf)
    for level in distinct_levels(trip_levels(pipeline, Limit.OVERTEMPERATURE)):
        yield "motor_temperature", "trip", level
    yield "peak_tilt", "fall", job.max_tilt
    yield "lowest_height", "fall", simulation.coupling.base.min_height
    for one in job.requirements:
        if quantity := _REQUIRED.get(one.figure, ""):
            yield quantity, one.text, one.limit
            yield from [(quantity, "", -one.limit)] * (quantity == "error")


def _with_limits(row: Row, quantity: str, limits: Limits, scale: float) -> Row:
    """Add a dashed line for each of the quantity's limits that the row's lines came near."""
    (panel,) = row.panels
    drawn = np.concatenate([line.values for line in panel.lines if not line.dashed])
    low, high, reach = np.nanmin(drawn), np.nanmax(drawn), _NEAR * np.nanmax(np.abs(drawn))
    ends, lines, count = panel.lines[0].time[[0, -1]], list(panel.lines), 0
    for of, label, value in limits:
        count += of == quantity and bool(label)
        if of == quantity and low - reach <= scale * value <= high + reach:
            color = _LIMIT_COLORS[(count - 1) % len(_LIMIT_COLORS)]
            lines.append(Line(ends, np.full(2, scale * value), label, color, dashed=True, width=1.0))
    return replace(row, panels=[replace(panel, lines=lines, legend_above=any(line.label for line in lines))])


def _marks(traces: Traces, results: Results) -> list[Mark]:
    """Return the first failures. A trip is shaded for as long as it held joints off."""
    causes = (trip_name(trip["cause"]) for trip in cause_marks.trips(traces))
    trips = dict(zip(causes, cause_marks.trip_marks(traces), strict=True))
    marks = []
    for failure in results["failures"][:_MOST_MARKS]:
        cause = textwrap.shorten(
            failure["cause"].partition(":")[0].replace("does not hold", "fails"), _LABEL, placeholder=" …"
        )
        label, time = f"{failure['time']:.3f} s: {cause}", np.array([failure["time"]])
        marks.append(replace(trips.get(failure["cause"], Mark("", time, time)), label=label))
    return marks
