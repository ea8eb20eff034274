"""A table of numbers and times as testers, loggers and spreadsheets save it, read with pandas."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from actuator_sim.errors import UserError

Array = NDArray[np.float64]

MAX_BYTES, MAX_CELLS = 200_000_000, 100_000_000
_VALUE = re.compile(r"\s*[-+−]?[.,]?\d|.{0,30}\d:\d\d")
_MISSING = re.compile(r"(nan|#?n/?a|null|none|-*)\s*", re.IGNORECASE)
_UNIT = re.compile(r"[(\[].*[)\]]|[mkuµn]?([savwm]|[aw]h|nm|ohm|rad)(/s)?|secs?|min|h|(°|deg ?)?[cfk]|%", re.IGNORECASE)
_SECONDS = r"(\d:\d+):(\d\d?(?:[.,]\d+)?)(?![\d:])"
_DURATION = r"^(?:(\d+)(?:\.| ?[dD][ays]*,? *))?(\d+:\d+:00)$"
_AS_WRITTEN = {"dtype": object, "na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}


@dataclass(frozen=True)
class Table:
    """The rows under a file's header. ``cells`` holds text, by line from 1 and column from 0."""

    path: Path
    names: list[str]
    cells: pd.DataFrame
    spared: int = 10
    """How many of the last rows may hold anything, since they may be cut short or hold totals."""

    def strict(self, clock: int) -> Table:
        """Return the rows up to the last that has a time, with none spared."""
        timed = np.flatnonzero(self.cells[clock].str.match(_VALUE).to_numpy(bool))
        return Table(self.path, self.names, self.cells.iloc[: timed.max(initial=0) + 1], spared=0)

    def holds_clock(self, column: int) -> bool:
        """Return whether a column is written as dates or as h:mm:ss."""
        return bool(self.cells[column].iloc[:100].str.contains(r"\d:\d\d").any())

    def numbers(self, columns: Sequence[int], decimal: str | None = None) -> list[Array]:
        """Return columns as numbers, NaN where empty. Unless it is given, they settle the ``decimal`` mark together."""
        marks = decimal or (".," if any("," in "".join(self.cells[column]) for column in columns) else ".")
        readings = [np.array([_numbers(self.cells[column], mark) for column in columns]) for mark in marks]
        best, *others = sorted(readings, key=lambda reading: np.isnan(reading).sum())
        rivals = [other for other in others if np.isnan(other).sum() == np.isnan(best).sum()]
        if rivals and len(at := np.argwhere(abs(rivals[0] - best) > 0)):
            raise self.error(columns[at[0, 0]], at[0, 1], "could have decimals or thousands; give --decimal , or .")
        return [self._checked(column, values, "is not a number") for column, values in zip(columns, best, strict=True)]

    def seconds(self, column: int, form: str | None = None) -> Array:
        """Return a clock's readings [s] from any origin, NaN where empty. ``form`` is as for `time.strptime`."""
        remedy = "give its form with --time-format, such as '%d/%m/%Y %H:%M:%S' or '%M:%S'"
        try:
            best, *others = sorted(_times(self.cells[column].str.strip(), form), key=_oddness)
        except (ValueError, OverflowError, re.error) as error:
            raise UserError(f"{self.path}: {self.names[column]!r} is not a time ({error}); {remedy}") from None
        unread, turns, gap = _oddness(self._checked(column, best, f"is not a time; {remedy}"))
        for other in others:  # only a log without long gaps shows the order of day and month by itself
            if gap > 3600 and _oddness(other)[:2] == (unread, turns) and (unlike := abs(other - best) > 1).any():
                raise self.error(column, int(unlike.argmax()), f"could have the day or the month first; {remedy}")
        if not (abs(best) >= 86400).any():  # a time of day starts again at midnight
            best[np.isfinite(best)] = np.unwrap(best[np.isfinite(best)], 23 * 3600, period=86400)
        return best

    def error(self, column: int, row: int, complaint: str) -> UserError:
        """Return an error that names a cell and its line."""
        return UserError(f"{self.path}, line {self.cells.index[row]}: {self.cells.iat[row, column]!r:.60} {complaint}")

    def _checked(self, column: int, values: Array, complaint: str) -> Array:
        unread = np.flatnonzero(np.isnan(values[: -self.spared or None]))
        if not (empty := self.cells[column].iloc[unread].str.fullmatch(_MISSING).to_numpy(bool)).all():
            raise self.error(column, unread[empty.argmin()], complaint)
        return values


def _numbers(cells: pd.Series, mark: str) -> Array:
    """Return NaN for each cell that is no number with this decimal mark."""
    values = np.array(pd.to_numeric(cells, errors="coerce"), float) if mark == "." else np.full(len(cells), np.nan)
    rest = cells[np.isnan(values)].str.translate(str.maketrans(".,−" if mark == "." else ",.−", ".,-", "\0"))
    grouped = rest.str.fullmatch(r"[-+]?[1-9]\d{0,2}([,'\s]\d{3})+(\.\d*)?\s*").to_numpy(bool)
    rest[grouped] = rest[grouped].str.replace(r"[,'\s]", "", regex=True)
    values[np.isnan(values)] = pd.to_numeric(rest, errors="coerce")
    return values


def _times(cells: pd.Series, form: str | None) -> list[Array]:
    """Return the seconds by each way to read the cells: as durations, or as dates in each order."""
    places, rest = slice(None), 0.0
    if not form:  # with the seconds set aside, few texts are left to parse
        cells = cells.str.replace(r"^(?=\d+:\d\d[.,]\d+$)", "0:", regex=True)  # a spreadsheet's mm:ss.0
        rest = cells.str.extract(_SECONDS)[1].str.replace(",", ".").astype(float).fillna(0).to_numpy()
        places, texts = pd.factorize(cells.str.replace(_SECONDS, r"\1:00", n=1, regex=True))
        clear = texts.str.fullmatch(r"(?!\d+:\d+$).{0,30}\d:\d\d.{0,20}")  # a bare 13:45 could be hours or minutes
        cells = pd.Series(texts, dtype=object).where(clear, "")
    orders = [{}] if form or cells.str.match(r"\d{4}").any() else [{}, {"dayfirst": True}, {"yearfirst": True}]
    if not form and (spans := cells.str.match(_DURATION)).any():
        ways = [pd.to_timedelta(cells.where(spans, "").str.replace(_DURATION, r"0\1 days \2", regex=True))]
    else:
        ways = [pd.to_datetime(cells, format=form or "mixed", utc=True, errors="coerce", **order) for order in orders]
    return [np.array((way - way.min()).dt.total_seconds(), float)[places] + rest for way in ways]


def _oddness(time: Array) -> tuple[int, bool, float]:
    """Return how many cells were not read, whether time goes both ways, and its longest step [s]."""
    steps = np.diff(time[np.isfinite(time)])
    return np.isnan(time).sum(), bool((steps < 0).any() and (steps > 0).any()), abs(steps).max(initial=0)


def read_table(path: Path) -> Table:
    """Read a file whose separator is a tab, semicolon, bar, comma or spaces. Titles and remarks are passed over."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", errors="replace")
    head = re.sub(r"(?m)^# *", "", text.read(csv.field_size_limit()).replace("\0", "?"))
    for separator in "\t;|, ":
        lines = io.StringIO(re.sub(r"(?<=\w) (?=[(\[])", "", head) if separator == " " else head)
        rows = [[*map(str.strip, row)] for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]
        full = [values for values in map(_values, rows) if len(values) > 1]
        if 2 * len(full) > sum(map(bool, map(_values, rows))):
            break
    else:
        raise UserError(f"{path}: found no rows of numbers. Export or save it as CSV (UTF-8)")
    names, start = _header(rows, numeric := full[len(full) // 2])
    if len(content) > MAX_BYTES or len(names) * max(map(content.count, b"\n\r")) > MAX_CELLS:
        raise UserError(f"{path} is over {MAX_BYTES // 10**6} MB or {MAX_CELLS:,} cells; keep fewer rows or columns")
    text.seek(0)
    try:
        every = range(len(names))
        cells = remarks = pd.read_csv(text, sep=separator, skiprows=start, names=every, usecols=every, **_AS_WRITTEN)
    except ValueError as error:
        raise UserError(f"{path} is not a table; is a quotation mark left open? {error}") from None
    cells.index += start + 1
    for column in numeric:  # a row with no value is blank, a remark, or the header again
        remarks = remarks[~remarks[column].str.match(_VALUE).to_numpy(bool)]
    return Table(path, names, cells[~cells.index.isin(remarks.index) & ~cells[0].str.match("#(?![A-Z])")])


def _values(row: Sequence[str]) -> set[int]:
    return {column for column, cell in enumerate(row) if _VALUE.match(cell)}


def _header(rows: list[list[str]], numeric: set[int]) -> tuple[list[str], int]:
    """Return the names and their line: the last row with words in the ``numeric`` columns before data is under way."""
    whole = [place for place, row in enumerate(rows) if numeric <= _values(row)]
    above = rows[: whole[min(20, len(whole) // 2)]]
    words = [{n for n in numeric - _values(row) if n < len(row) and not _MISSING.fullmatch(row[n])} for row in above]
    titles = [row for row, worded in zip(above, words, strict=True) if len(worded) >= min(len(numeric), 3)]
    units = [row for row in above if 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in row) > sum(map(bool, row))]
    header = ([row for row in titles if row not in units] or titles or [[]])[-1]
    start = rows.index(header) + 1 if header else whole[0]
    below = next((row for row in above[start:] if row in units), [])
    width = max(len(row) for row in rows[min(start, whole[-1]) :] if _values(row))
    names = [name or f"column {n + 1}" for n, name in zip_longest(range(width), header[:width])]
    pairs = zip_longest(names, (unit.strip("()[]-") for unit in below[:width]))
    return [f"{name} ({unit})" if unit and name[-1] not in ")]" else name for name, unit in pairs], start
