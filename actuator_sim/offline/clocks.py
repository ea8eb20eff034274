"""A table's column of dates, times of day or durations, as seconds. pandas reads them."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from actuator_sim.offline.table import Array, Table

_DAY = 86400
_SECONDS = r"(\d:\d+):(\d\d?(?:[.,]\d+)?)(?![\d:])"
_DURATION = r"^(?:(\d+)(?:\.| ?[dD][ays]*,? *))?(\d+:\d+:00)$"
_REMEDY = "give its form with --time-format, such as '%d/%m/%Y %H:%M:%S' or '%M:%S'"


def holds_clock(table: Table, column: int) -> bool:
    """Return whether a column is written as dates or as h:mm:ss."""
    return bool(table.cells[column].iloc[:100].str.contains(r"\d:\d\d").any())


def seconds(table: Table, column: int, form: str | None = None) -> Array:
    """Return a clock's readings [s] from any origin, NaN where empty. ``form`` is a format of `time.strptime`."""
    cells = table.cells[column].str.strip()
    try:
        readings = [_elapsed(pd.to_datetime(cells, format=form, utc=True, errors="coerce"))] if form else _ways(cells)
    except (ValueError, OverflowError, re.error) as error:
        raise table.fault(column, 0, f"cannot be read as a time: {error}") from None
    # Of the orders of day, month and year, the right one reads most cells, never turns back and has the least gap.
    ranked = sorted(readings, key=_oddness)
    best, (unread, turns, gap) = ranked[0], _oddness(ranked[0])
    table.checked(column, best, f"is not a time of the form {form!r}" if form else f"is not a time; {_REMEDY}")
    for other in ranked[1:]:
        if gap > _DAY / 24 and _oddness(other)[:2] == (unread, turns) and (unlike := abs(other - best) > 1).any():
            raise table.fault(column, unlike.argmax(), f"could have the day or the month first; {_REMEDY}")
    known = np.isfinite(best)
    if known.any() and np.ptp(best[known]) < _DAY:  # a time of day starts again at midnight
        best[known] = np.unwrap(best[known], 0.95 * _DAY, period=_DAY)
    return best


def _ways(cells: pd.Series) -> list[Array]:
    """Return each way to read the cells. Their seconds are set aside, which leaves few distinct texts to parse."""
    cells = cells.str.replace(r"^(?=\d+:\d\d[.,]\d+$)", "0:", regex=True)  # a spreadsheet's mm:ss.0
    rest = cells.str.extract(_SECONDS)[1].str.replace(",", ".").astype(float).fillna(0).to_numpy()
    places, texts = pd.factorize(cells.str.replace(_SECONDS, r"\1:00", n=1, regex=True))
    minutes = pd.Series(texts, dtype=object)
    if (durations := minutes.str.match(_DURATION)).any():
        ways = [
            pd.to_timedelta(
                minutes.where(durations).str.replace(_DURATION, r"0\1 days \2", regex=True), errors="coerce"
            )
        ]
    else:
        # A bare 13:45 could be hours or minutes.
        minutes = minutes.where(minutes.str.fullmatch(r"(?!\d+:\d+$).{0,30}\d:\d\d.{0,20}"))
        orders = [{}] if minutes.str.match(r"\d{4}").any() else [{}, {"dayfirst": True}, {"yearfirst": True}]
        ways = [pd.to_datetime(minutes, format="mixed", utc=True, errors="coerce", **order) for order in orders]
    return [_elapsed(way)[places] + rest for way in ways]


def _elapsed(times: pd.Series) -> Array:
    return np.array((times - times.bfill().iloc[0]).dt.total_seconds(), float)


def _oddness(time: Array) -> tuple[int, bool, float]:
    """Return how many cells were not read, whether time goes both ways, and its longest step [s]."""
    steps = np.diff(time[np.isfinite(time)])
    return np.isnan(time).sum(), (steps < 0).any() and (steps > 0).any(), abs(steps).max(initial=0)
