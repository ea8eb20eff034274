"""A table of numbers as testers, loggers and spreadsheets save it. pandas parses it; this finds where it starts."""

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
_REMEDY = "give --decimal , or --decimal . for the mark before the decimals"
_HEAD = 200_000  # so many characters are searched for the separator and the header
_FOOT = 10  # so many last rows may be cut short, or hold totals
_VALUE = re.compile(r"\s*[-+−]?[.,]?\d|.{0,30}\d:\d\d")
_MISSING = re.compile(r"(nan|#?n/?a|null|none|-*)\s*", re.IGNORECASE)
_UNIT = re.compile(r"[(\[].*[)\]]|[mkuµn]?([savwm]|[aw]h|nm|ohm|rad)(/s)?|secs?|min|h|(°|deg ?)?[cfk]|%", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    """The rows under a file's header."""

    path: Path
    names: list[str]
    """A name for each column; "column 3" and the like where the file gives none."""
    cells: pd.DataFrame
    """Text, by line from 1 and column from 0."""

    def numbers(self, columns: Sequence[int], decimal: str | None = None) -> list[Array]:
        """Return columns as numbers, NaN where empty. Unless it is given, they settle the ``decimal`` mark together."""
        texts = [self.cells[column] for column in columns]
        marks = decimal or (".," if any("," in "".join(cells) for cells in texts) else ".")
        readings = [np.array([_numbers(cells, mark) for cells in texts]) for mark in marks]
        best, *others = sorted(readings, key=lambda reading: np.isnan(reading).sum())
        for other in others:
            if np.isnan(other).sum() == np.isnan(best).sum() and len(unlike := np.argwhere(abs(other - best) > 0)):
                raise self.fault(columns[unlike[0, 0]], unlike[0, 1], "could have decimals or thousands; " + _REMEDY)
        return [self.checked(column, values, "is not a number") for column, values in zip(columns, best, strict=True)]

    def checked(self, column: int, values: Array, complaint: str) -> Array:
        """Return the ``values`` read from a column, unless a cell that gave NaN holds something."""
        unread = np.flatnonzero(np.isnan(values[:-_FOOT]))
        if not (empty := self.cells[column].iloc[unread].str.fullmatch(_MISSING).to_numpy(bool)).all():
            raise self.fault(column, unread[empty.argmin()], complaint)
        return values

    def fault(self, column: int, row: int, complaint: str) -> UserError:
        """Return an error that names a cell and its line."""
        return UserError(f"{self.path}, line {self.cells.index[row]}: {self.cells.iat[row, column]!r:.60} {complaint}")


def _numbers(cells: pd.Series, mark: str) -> Array:
    """Return NaN for each cell that is no number with this decimal mark."""
    values = np.array(pd.to_numeric(cells, errors="coerce"), float) if mark == "." else np.full(len(cells), np.nan)
    places, rest = pd.factorize(cells[np.isnan(values)])
    rest, other = pd.Series(rest, dtype=object).str.strip().str.replace("−", "-"), ",."[mark == ","]
    grouped = rest.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{other}'\s]\d{{3}})+([{mark}]\d*)?").to_numpy(bool)
    rest[grouped] = rest[grouped].str.replace(rf"[{other}'\s]", "", regex=True)
    rest = rest.str.translate(str.maketrans(mark + other, ".,"))
    values[np.isnan(values)] = np.array(pd.to_numeric(rest, errors="coerce"), float)[places]
    return values


def read_table(path: Path) -> Table:
    """Read a file whose separator is a tab, semicolon, bar, comma or spaces. Titles and remarks are passed over."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise UserError(f"{path} is larger than {MAX_BYTES // 10**6} MB; cut it, or keep fewer columns")
    text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", errors="replace")
    try:
        separator, rows = _split(path, text.read(_HEAD).replace("\0", "?"))
        names, start, numeric = _header(rows)
        if len(names) * max(content.count(b"\n"), content.count(b"\r")) > MAX_CELLS:
            raise UserError(f"{path} has more than {MAX_CELLS // 10**6} million cells; cut it, or keep fewer columns")
        text.seek(0)
        for _ in range(start):
            text.readline()
        every = range(len(names))
        as_written = {"dtype": object, "na_filter": False, "skip_blank_lines": False, "index_col": False}
        cells = pd.read_csv(text, sep=separator, names=every, usecols=every, skipinitialspace=True, **as_written)
    except (csv.Error, pd.errors.ParserError) as error:
        raise UserError(f"{path} is not a table; is a quotation mark left open? {error}") from None
    cells.index += start + 1
    remarks = cells
    for column in numeric:  # a row with no value is blank, a remark, or the header again
        remarks = remarks[~remarks[column].str.match(_VALUE).to_numpy(bool)]
    return Table(path, names, cells[~cells.index.isin(remarks.index) & ~cells[0].str.match("#(?![A-Z])")])


def _split(path: Path, head: str) -> tuple[str, dict[int, list[str]]]:
    """Return the separator that gives most rows two or more values, and the rows that are not blank, by line."""
    for separator in "\t;|, ":
        reader = csv.reader(io.StringIO(re.sub(r"(?m)^# *", "", head)), delimiter=separator, skipinitialspace=True)
        rows = dict((reader.line_num, [*map(str.strip, row)]) for row in reader if "".join(row).strip())  # noqa: C402
        counts = [len(_values(row)) for row in rows.values()]
        if 2 * counts.count(1) < len(counts) - counts.count(0):
            return separator, rows
    raise UserError(f"{path}: found no rows of numbers. Export or save it as CSV (UTF-8)")


def _values(row: Sequence[str]) -> set[int]:
    """Return the columns that hold a number or a time."""
    return {column for column, cell in enumerate(row) if _VALUE.match(cell)}


def _header(rows: dict[int, list[str]]) -> tuple[list[str], int, set[int]]:
    """Return the columns' names, how many lines come before the data, and the columns that hold values."""
    lines, full = list(rows), [line for line, row in rows.items() if len(_values(row)) > 1]
    numeric = _values(rows[full[len(full) // 2]])
    # The data is under way where many rows on end have no words in place of values. The header is the last with words.
    words = [
        sum(not _MISSING.fullmatch(row[n]) for n in numeric - _values(row) if n < len(row)) for row in rows.values()
    ]
    run = min(20, len(full) // 2 + 1)
    first = next((n for n in range(len(lines) - run + 1) if not any(words[n : n + run])), lines.index(full[0]))
    above = [*rows.values()][:first]
    units = [row for row in above if 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in row) > sum(map(bool, row))]
    titles = [row for row, count in zip(above, words, strict=False) if count >= min(len(numeric), 3)]
    header = ([row for row in titles if row not in units] or titles)[-1:]
    header += [row for row in units[-1:] if header and above.index(row) > above.index(header[0])]
    start = (
        lines[above.index(header[-1])] if header else next(line for line in full if numeric <= _values(rows[line])) - 1
    )
    width, names = max(len(rows[line]) for line in full if line >= min(start, full[-1])), []
    for column, name, unit in zip_longest(range(width), *([row[:width] for row in header] + [[], []])[:2]):
        name, unit = name or f"column {column + 1}", (unit or "").strip("()[]-")
        names.append(f"{name} ({unit})" if unit and name[-1] not in ")]" else name)
    return names, start, numeric
