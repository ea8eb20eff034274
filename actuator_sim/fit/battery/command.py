"""Fit an equivalent-circuit battery to logs of current and voltage.

    actuator_sim fit battery pulses.csv drive.csv --validate other.csv -o cell.yaml
    actuator_sim fit battery flight.csv --time 1 --time-unit ms --voltage 2 --current 7 --current-unit mA \\
        --series-cells 4 --capacity-ah 1.5 -o pack.yaml

A log is a CSV file with time, current and voltage and, optionally, the cell's temperature and a charge counter.
It should start at rest. State of charge 1 is the fullest point in the logs.
"""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from actuator_sim.config.tree import NO_PRESET
from actuator_sim.errors import UserError
from actuator_sim.fit import output
from actuator_sim.fit.battery.columns import QUANTITIES
from actuator_sim.report.output import progress, require_tools

if TYPE_CHECKING:
    from actuator_sim.fit.battery.score import Score
    from actuator_sim.fit.battery.search import Fit
    from actuator_sim.fit.battery.segments import Run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    output.add_common_arguments(parser, "CSV files of one battery, or of like ones")
    logs = parser.add_argument_group("reading the logs", "A column is a name, or a number from 1.")
    for quantity in QUANTITIES:
        optional = "" if quantity.required else "; 'none' to use none"
        logs.add_argument(f"--{quantity.name}", metavar="COLUMN", help=f"default: found by name{optional}")
        logs.add_argument(f"--{quantity.name}-unit", choices=list(quantity.units), help="default: the header's")
    logs.add_argument("--time-format", metavar="FORMAT", help="such as '%%d/%%m/%%Y %%H:%%M:%%S'; default: found")
    logs.add_argument("--decimal", choices=[".", ","], metavar="MARK", help=". or , (default: as the numbers show)")
    logs.add_argument("--discharge", choices=["positive", "negative"], help="its sign; default: as the voltage shows")
    add = parser.add_argument_group("the battery").add_argument
    add("--series-cells", type=int, default=1, metavar="N", help="cells in series in the logged pack (default: 1)")
    add("--parallel-cells", type=int, default=1, metavar="N", help="cells in parallel in it (default: 1)")
    add("--capacity-ah", type=float, metavar="AH", help="of one cell; default: as deep as the logs go")
    add("--pairs", type=int, default=4, choices=range(1, 7), metavar="N", help="RC pairs, 1 to 6 (default: 4)")
    add("--ambient-temperature", type=float, default=25.0, metavar="C", help="for logs without one (default: 25)")
    add(
        "--initial-state-of-charge",
        type=float,
        metavar="SHARE",
        help="at which the --validate logs start, 0 to 1; default: judged from each one's first row",
    )
    add("--name", default="main", help="the battery's name in the parameter file (default: main)")


def run(arguments: argparse.Namespace) -> int:
    """Fit, write the parameter file and the plot, and print the errors."""
    output.check_start(arguments)
    require_tools("pandas")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", arguments.name):
        raise UserError(f"--name {arguments.name!r} must be a letter, then letters, digits or underscores")
    from actuator_sim.actuators.batteries.equivalent_circuit import BatteryEquivalentCircuit
    from actuator_sim.pipeline.runner import quiet_warp

    for key in ("series_cells", "parallel_cells", "capacity_ah", "ambient_temperature", "initial_state_of_charge"):
        if (value := getattr(arguments, key)) is not None:
            BatteryEquivalentCircuit.PARAMETERS[key].convert(f"--{key.replace('_', '-')}", value)
    runs, new_runs = _read(arguments.logs, arguments), _read(arguments.validate, arguments)
    _check_alike([*runs, *new_runs])
    from actuator_sim.fit.battery import plot, score, search, verdict

    quiet_warp()
    series = arguments.series_cells
    with progress("Fitting") as step:
        fit = search.fit(runs, arguments.pairs, arguments.capacity_ah, step)
    fitted = score.score(fit, runs, fit.starts, fit.lags, series)
    left_out = score.validate(fit, runs, new_runs, arguments.initial_state_of_charge, series)
    for each in (*fitted, *left_out):
        print(f"{each.log.path}:", *each.log.notes, sep="\n  ", file=sys.stderr)
    misses, remedy = verdict.judge(fit, runs, fitted)
    if remedy:
        output.refuse_poor_fit(arguments, misses, remedy)

    notes = [*misses, *_limits(fit, runs, arguments)]
    figures: dict[str, Any] = {
        "rms": score.rms([each.error for each in fitted]),
        "validation_rms": score.rms([each.error for each in left_out]) if left_out else None,
        "capacity_ah": fit.keys["capacity_ah"],
        "logs": [_describe(each) for each in fitted],
        "validation_logs": [_describe(each) for each in left_out],
        "notes": notes,
    }
    lines = [f"{'RMS, mV':>9} {'worst, mV':>10} {'start':>6} {'°C':>5} {'lag':>5}"]
    for role, entries in (("fitted", figures["logs"]), ("left out", figures["validation_logs"])):
        lines += [
            f"{1000 * entry['rms']:9.1f} {1000 * entry['max_error']:10.0f} {entry['initial_state_of_charge']:6.3f} "
            f"{entry['ambient_temperature']:5.1f} {entry['lag']:5.2f}  {role:8}  {Path(entry['path']).name}"
            for entry in entries
        ]
    lines += [f"Capacity: {fit.keys['capacity_ah']:.4g} Ah a cell.", *notes]
    cells = {"series_cells": series, "parallel_cells": arguments.parallel_cells}
    battery = {"type": "equivalent_circuit", "preset": NO_PRESET, **cells, **fit.keys}
    if "activation_energy" in fit.keys:
        airs = [round(entry["ambient_temperature"], 1) for entry in figures["logs"]]
        battery["fitted_temperatures"] = [min(airs), max(airs)]
    parameters = {"batteries": {arguments.name: battery}}
    comment = "\n".join(("Written by `actuator_sim fit battery`. Values are for one cell at 25 °C.", *lines))
    output.write_results(arguments, parameters, comment, plot.draw(fitted, left_out))
    output.report(arguments, figures, "\n".join(lines))
    return 0


def _read(paths: Sequence[Path], arguments: argparse.Namespace) -> list[Run]:
    from actuator_sim.fit.battery.log import read_log
    from actuator_sim.fit.battery.segments import split_log

    runs = []
    for path in paths:
        log = read_log(path, vars(arguments))
        runs += split_log(log, arguments.series_cells, arguments.parallel_cells, arguments.ambient_temperature)
    return runs


def _check_alike(runs: Sequence[Run]) -> None:
    """Refuse logs whose voltages cannot be one battery's."""
    low, high = min(runs, key=lambda run: run.voltage.max()), max(runs, key=lambda run: run.voltage.max())
    if high.voltage.max() > 1.9 * low.voltage.max():
        raise UserError(
            f"{low.log.path} reaches {low.log.voltage.max():g} V and {high.log.path} {high.log.voltage.max():g} V. "
            "All logs must be of one kind of battery; check --voltage and --voltage-unit"
        )


def _limits(fit: Fit, runs: Sequence[Run], arguments: argparse.Namespace) -> list[str]:
    """Return a sentence for each thing that the logs could not settle."""
    notes = []
    if arguments.capacity_ah is None:
        notes.append("The capacity is as deep as the logs go. If they stop short of empty, give --capacity-ah.")
    elif fit.deepest > 0.02:
        notes.append(
            f"The logs say nothing under a state of charge of {fit.deepest:.2f}; there the tables are drawn out."
        )
    if arguments.series_cells == 1 and fit.rough.volts > 5:
        notes.append("The whole pack is written as one cell. For values per cell, give --series-cells.")
    if "thermal_resistance" not in fit.keys:
        notes.append("No fitted log has a temperature, so this battery neither heats up nor feels the cold.")
    elif "cold_capacity_loss" not in fit.keys:
        notes.append("The logs share one ambient temperature, so far from it the battery rests on typical figures.")
    if sum((abs(run.current[1:] - run.current[:-1]) > 0.1 * fit.rough.amperes).sum() for run in runs) < 6:
        notes.append("The current hardly ever changes, so the resistances are guesses. Add a log with pulses.")
    if fit.crowded:
        notes.append("The current changes more often than the search can follow. Fewer or shorter logs may fit better.")
    return notes


def _describe(score: Score) -> dict[str, Any]:
    return {
        "path": str(score.log.path),
        "rows": len(score.error),
        "rms": float((score.error**2).mean() ** 0.5),
        "max_error": float(abs(score.error).max()),
        "rms_without_lag": score.rms_without_lag,
        "initial_state_of_charge": score.start,
        "ambient_temperature": score.ambient,
        "lag": score.lag,
        "notes": score.log.notes,
    }
