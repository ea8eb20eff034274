"""One battery log in SI units, with a note of everything that had to be assumed or left out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from actuator_sim.errors import UserError
from actuator_sim.fit.battery.columns import QUANTITIES, ZERO_CELSIUS, Quantity, find_columns, written_unit
from actuator_sim.fit.battery.sensors import connected, counted_charge, discharge_current, sensed_temperature
from actuator_sim.offline.table import Array, Table, read_table

Options = Mapping[str, str | None]

MIN_ROWS = 20
_SLIPS = (1e-6, 1e-3, 60, 3600)
_LARGEST = {"time": 1e13, "current": 1e5, "voltage": 1e4, "temperature": 200.0, "charge": 1e7}


@dataclass(frozen=True)
class Log:
    """Rows in time order. Each row's current is taken to have flowed since the row before."""

    path: Path
    time: Array
    """[s] from the first row."""
    current: Array
    """[A], positive when discharging."""
    voltage: Array
    """[V]"""
    temperature: Array | None
    """The cell's [°C]."""
    counted: Array | None
    """Charge taken since the row before, by the log's counter [A·s]; NaN where the counter was reset."""
    notes: list[str]


def read_log(path: Path, options: Options) -> Log:
    """Read a log. ``options`` are the command's: a column for each quantity, ``QUANTITY_unit``, and so on."""
    table, notes = read_table(path), list[str]()
    columns: dict[Quantity, int] = {}
    for quantity in QUANTITIES:
        if (column := _choose(table, quantity, options, notes)) is not None:
            if other := next((other.name for other, taken in columns.items() if taken == column), None):
                raise UserError(f"{path}: {table.names[column]!r} cannot be both --{other} and --{quantity.name}")
            columns[quantity] = column
    raw, units = _read(table, columns, options)
    whole = np.isfinite(raw["time"]) & np.isfinite(raw["current"]) & np.isfinite(raw["voltage"])
    whole[whole] = connected(raw["current"][whole], raw["voltage"][whole])
    if whole.sum() < MIN_ROWS:
        raise UserError(f"{path}: {whole.sum()} rows have a time, a current and a voltage; a fit needs {MIN_ROWS}")
    if not whole.all():
        first = table.cells.index[whole.argmin()]
        notes.append(f"left out {(~whole).sum()} rows with a missing value or no battery, the first on line {first}")

    values, used = {"row": np.flatnonzero(whole).astype(float)}, []
    for quantity, column in columns.items():
        name, numbers, unit = quantity.name, raw.pop(quantity.name)[whole], units[quantity.name]
        if name == "temperature":
            numbers = sensed_temperature(numbers, chosen=options.get(name) is not None)
        if len(known := np.flatnonzero(np.isfinite(numbers))):
            numbers = np.interp(np.arange(len(numbers)), known, numbers[known])
            values[name] = _convert(table, quantity, column, numbers, unit, values["row"])
            used.append(f"{name} from {table.names[column]!r} in {unit or f'{next(iter(quantity.units))} (assumed)'}")
        else:
            notes.append(f"{table.names[column]!r} is empty, or has no sensor behind it")
    notes.insert(0, ", ".join(used))
    values = _in_time_order(table, values, notes)
    time, voltage = values["time"], values["voltage"]
    if voltage.max() < 0.3:
        raise UserError(f"{path}: {voltage.max():g} V at most is not a battery's; check --voltage and --voltage-unit")
    current = discharge_current(table, values, options.get("discharge"), notes)
    counted, speed = counted_charge(time, current, values["charge"]) if "charge" in values else (None, 1.0)
    if not 0.8 < speed < 1.25:
        doubt = f"it moves {speed:.3g} times as fast as the current; see --current-unit, --time-unit, --charge-unit"
        # A factor between two units shows that one which was assumed is wrong.
        if units["charge"] and not (units["time"] and units["current"]) and np.isclose(speed, _SLIPS, 0.2, 0).any():
            raise UserError(f"{path}: the charge counter has another unit than was assumed: {doubt}")
        counted = None
        notes.append(f"the charge counter is not used: {doubt}")
    return Log(path, time, current, voltage, values.get("temperature"), counted, notes)


def _choose(table: Table, quantity: Quantity, options: Options, notes: list[str]) -> int | None:
    """Return a quantity's column. Where the header points to several, their contents may settle it."""
    option, found = f"--{quantity.name}", find_columns(table, quantity, options.get(quantity.name))
    if quantity.name == "time":
        found = found or [column for column in table.cells if table.holds_clock(column)]
        found = _finest_clock(table, quantity, found, options) if len(found) > 1 else found
    elif len(found) > 1:
        found = [column for column in found if table.cells[column].nunique() > 1] or found
    if len(found) > 1:
        listed = " or ".join(f"{table.names[column]!r} (column {column + 1})" for column in found[:10])
        doubt = f"the {quantity.name} could be {listed}; choose with {option}"
        if quantity.name != "charge":
            raise UserError(f"{table.path}: {doubt}" + ("" if quantity.required else f", or give {option} none"))
        notes.append(f"no charge counter is used: {doubt}")
    if not found and quantity.required:
        seen = f"{', '.join(table.names):.400}"
        raise UserError(f"{table.path}: found no {quantity.name} among {seen}; give its name or number with {option}")
    return found[0] if len(found) == 1 else None


def _finest_clock(table: Table, time: Quantity, columns: Sequence[int], options: Options) -> list[int]:
    """Of the columns that run through the log, return the finest if they agree on its length, or else all."""
    spans, ticks = {}, {}
    for column in columns:
        with suppress(UserError):
            raw, units = _read(table, {time: column}, options)
            steps = np.diff(raw["time"][np.isfinite(raw["time"])]) * time.units[units["time"] or "s"]
            if (steps > 0).any() != (steps < 0).any():
                spans[column], ticks[column] = abs(steps.sum()), np.count_nonzero(steps)
    agree = spans and max(spans.values()) < 1.01 * min(spans.values()) + 2
    return [max(ticks, key=ticks.__getitem__)] if agree else list(spans or columns)


def _read(table: Table, columns: Mapping[Quantity, int], options: Options) -> tuple[dict[str, Array], Options]:
    """Return each quantity's numbers and, if an option or the header gives one, their unit."""
    raw, units = {}, dict[str, str | None]()
    for quantity, column in columns.items():
        if quantity.name == "time" and (options.get("time_format") or table.holds_clock(column)):
            raw["time"], units["time"] = table.seconds(column, options.get("time_format")), "s"
    plain = {quantity: column for quantity, column in columns.items() if quantity.name not in raw}
    for quantity, numbers in zip(plain, table.numbers([*plain.values()], options.get("decimal")), strict=True):
        raw[quantity.name] = numbers
        units[quantity.name] = options.get(f"{quantity.name}_unit") or written_unit(table, quantity, plain[quantity])
    return raw, units


def _convert(table: Table, quantity: Quantity, column: int, numbers: Array, unit: str | None, rows: Array) -> Array:
    """Return a column in the quantity's first unit. Without a ``unit`` that one is assumed, unless it is doubtful."""
    name, peak = quantity.name, np.abs(numbers).max()
    if unit is None:
        unit = next(iter(quantity.units))
        if name == "time":
            doubtful = np.median(np.abs(np.diff(numbers))) >= (5 if (numbers % 1 == 0).all() else 600)
            doubtful |= 0 < np.ptp(numbers) < 10  # hours, or a spreadsheet's days
            if 1.9e13 < numbers[0] < 2.2e13:
                raise table.error(column, int(rows[0]), "looks like a date; give --time-format '%Y%m%d%H%M%S'")
        else:
            doubtful = {"current": peak > 400, "voltage": peak > 900, "temperature": numbers[0] > 55}.get(name, False)
        if doubtful:
            raise UserError(
                f"{table.path}: {table.names[column]!r} has no unit, and its values ({numbers[0]:g}, {numbers[1]:g}, "
                f"... up to {peak:g}) may not be in {unit}. Give --{name}-unit: one of {', '.join(quantity.units)}"
            )
    numbers = (numbers - (numbers[0] if name == "time" else ZERO_CELSIUS.get(unit, 0))) * quantity.units[unit]
    if (wild := (np.abs(numbers) > _LARGEST[name]) | ((name == "temperature") & (numbers < -100))).any():
        raise table.error(column, int(rows[wild.argmax()]), f"is not a believable {name} in {unit}; see --{name}-unit")
    return numbers


def _in_time_order(table: Table, values: dict[str, Array], notes: list[str]) -> dict[str, Array]:
    if (np.diff(values["time"]) <= 0).all():  # newest first
        values = {name: column[::-1] for name, column in values.items()}
    time = values["time"] - values["time"][0]
    steps = np.diff(time)
    if (steps < 0).any():
        row = (steps < 0).argmax()
        line = table.cells.index[int(values["row"][row + 1])]
        raise UserError(
            f"{table.path}, line {line}: time goes back by {-steps[row]:g} s. "
            "Choose a column that runs through the whole test with --time, or split the file there"
        )
    if time[-1] == 0:
        raise UserError(f"{table.path}: time stands still; choose its column with --time")
    if (steps == 0).mean() > 0.3:
        stamps, firsts = np.unique(time, return_index=True)
        tick = np.median(np.diff(stamps))
        shares = np.diff(firsts, append=len(time))
        spans = np.minimum(np.diff(stamps, append=np.inf), tick) / shares
        time = time + (np.arange(len(time)) - np.repeat(firsts, shares)) * np.repeat(spans, shares)
        notes.append("the clock is coarser than the rows, so rows with one stamp are spread evenly")
    return {**values, "time": time}
