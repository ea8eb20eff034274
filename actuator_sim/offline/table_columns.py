"""The columns of a robot's log that is a table: ``time``, and ``NAME/quantity`` for joints and batteries."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from actuator_sim.errors import UserError, counted
from actuator_sim.offline.table import Array, Table, read_table
from actuator_sim.report.output import listing
from actuator_sim.report.traces import Collector, Traces

_AMPERES = {"A": 1.0, "mA": 1e-3}
_DEGREE = math.pi / 180
_POSITIONS = {"rad": 1.0, "m": 1.0, "mm": 1e-3, "deg": _DEGREE, "°": _DEGREE}
_VELOCITIES = {"rad/s": 1.0, "m/s": 1.0, "mm/s": 1e-3, "deg/s": _DEGREE, "°/s": _DEGREE, "rpm": math.tau / 60}
_UNITS: Mapping[str, Mapping[str, float]] = {
    "time": {"s": 1.0, "sec": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0},
    "position": _POSITIONS,
    "velocity": _VELOCITIES,
    "target_position": _POSITIONS,
    "target_velocity": _VELOCITIES,
    "target_effort": dict.fromkeys(("Nm", "N·m", "N"), 1.0),
    "effort": dict.fromkeys(("Nm", "N·m", "N", *_AMPERES), 1.0),  # the set-up says which it is
    "temperature": dict.fromkeys(("°C", "C", "degC"), 1.0),
    "voltage": {"V": 1.0, "mV": 1e-3},
    "current": _AMPERES,
    "load_current": _AMPERES,
}
"""By quantity, what one of each unit that a header may name is worth in SI."""
_TITLE = re.compile(r"'?(?:(.*?)\s*/\s*)?([a-z_]+)\s*(?:[(\[](.*)[)\]])?", re.IGNORECASE | re.DOTALL)
_MEANT_AS_TARGET = re.compile(r"/\s*target\W*_?(pos|vel|eff)", re.IGNORECASE)
_FORM = "A log has the columns time, JOINT/velocity or JOINT/position, JOINT/effort, BATTERY/voltage and so on"
_JOB_FORM = "A job has the columns time and JOINT/target_position or JOINT/position, in rad unless (deg) follows"
_LONGEST = 30 * 86_400.0  # s
_SLOWEST = 5.0  # s between rows; a whole number from here on is rather one of ms


@dataclass(frozen=True)
class LogColumns:
    """``values[quantity][name]`` has a number in SI units, or NaN, for each ``time`` [s], which never falls."""

    time: Array
    values: Mapping[str, Mapping[str, Array]]
    effort_units: Mapping[str, str]
    """The joints whose header gives the effort's unit, with that as a ``measured_effort_unit``."""
    notes: list[str]

    def traces(self) -> Traces:
        """Return the columns to plot."""
        collector = Collector()
        for quantity, named in self.values.items():
            for name, cells in named.items():
                time, known = self.time[np.isfinite(cells)], cells[np.isfinite(cells)]
                collector.add_block(quantity.replace("effort", "measured_effort"), name, time, known)
        return Traces(collector.signals(), self.notes)


def read_columns(
    path: Path, decimal: str | None = None, targets: bool = False, names: Sequence[str] = ()
) -> LogColumns:
    """Read a log. ``decimal`` is the decimal mark, where the numbers do not show it.

    Without ``targets``, columns of those are not used. A header may have one of ``names`` in another letter case.
    """
    table, wanted = read_table(path), [quantity for quantity in _UNITS if targets or not quantity.startswith("target_")]
    places: dict[tuple[str, str], tuple[int, str]] = {}
    unused = []
    for column, title in enumerate(table.names):
        name, quantity, unit = parts.groups("") if (parts := _TITLE.fullmatch(title)) else ("", "", "")
        alike = [] if name in names else [known for known in names if known.casefold() == name.casefold()]
        key = quantity.lower(), alike[0] if len(alike) == 1 else name
        if key[0] not in wanted or bool(name) == (key[0] == "time"):
            if targets and _MEANT_AS_TARGET.search(title):
                raise UserError(f"{path}: the column {title!r:.80} is not understood. {_JOB_FORM}")
            unused += [title] * bool(table.cells[column].str.strip().any())
        elif key in places:
            raise UserError(f"{path} has the column {title} twice")
        else:
            places[key] = column, _unit(table, column, key[0], unit)
    if ("time", "") not in places or len(places) < 2:
        form = _JOB_FORM if targets else _FORM
        raise UserError(f"{path} is no bag, and as a table it has the columns {listing(table.names):.300}. {form}")
    clock, time_unit = places["time", ""]
    if targets:  # a job may have only a few rows, each of which counts
        table = table.strict(clock)
    plain = {key: place for key, place in places.items() if key[0] != "time" or not table.holds_clock(clock)}
    numbers = table.numbers([column for column, _ in plain.values()], decimal)
    scaled = {key: row * _UNITS[key[0]].get(plain[key][1], 1.0) for key, row in zip(plain, numbers, strict=True)}
    time = scaled.pop(("time", "")) if ("time", "") in scaled else table.seconds(clock)
    rows = _timed_rows(table, clock, time, bool(time_unit) or table.holds_clock(clock))
    values: dict[str, dict[str, Array]] = {quantity: {} for quantity in _UNITS}
    for (quantity, name), cells in scaled.items():
        if np.isfinite(cells[rows]).any():
            values[quantity][name] = np.where(np.isfinite(cells[rows]), cells[rows], math.nan)
    notes = [f"these columns of {path.name} are not used: {listing(unused):.300}"] if unused else []
    if untimed := int((~np.isfinite(time) & np.isfinite(list(scaled.values())).any(axis=0)).sum()):
        notes.append(f"{path.name} has {counted(untimed, 'row')} without a time, left out")
    efforts = {name: unit for (quantity, name), (_, unit) in places.items() if quantity == "effort" and unit}
    units = {name: unit if unit in _AMPERES else "effort" for name, unit in efforts.items()}
    return LogColumns(time[rows], values, units, notes)


def _unit(table: Table, column: int, quantity: str, written: str) -> str:
    """Return the key in `_UNITS` of a unit as a header has it; nothing for none."""
    known = {unit.lower(): unit for unit in ("", *_UNITS[quantity])}
    if (plain := re.sub(r"[\s*.-]", "", written).lower()) not in known:
        raise UserError(
            f"{table.path}: {table.names[column]} has an unknown unit. Allowed: {listing(_UNITS[quantity])}"
        )
    return known[plain]


def _timed_rows(table: Table, clock: int, time: Array, unit_known: bool) -> NDArray[np.intp]:
    """Return the numbers of the rows that have a time, once that has proved sound."""
    rows = np.flatnonzero(np.isfinite(time))
    steps = np.diff(time[rows])
    if (steps < 0).any():
        raise table.error(clock, rows[1:][(steps < 0).argmax()], "goes back in time. Sort the rows, or split the log")
    if not steps.any():
        raise UserError(f"{table.path}: no time passes in it")
    usual = np.median(steps[steps > 0])
    if steps.sum() > _LONGEST or (not unit_known and usual >= _SLOWEST):
        raise UserError(
            f"{table.path}: in seconds, its rows are {usual:g} s apart and last {steps.sum():g} s. "
            "Give the unit in the header, such as 'time (ms)' or 'time (s)'"
        )
    return rows
