"""Keeps the lowest and highest values of evenly spaced rows, in memory that does not grow with their number."""

from __future__ import annotations

import numpy as np

from actuator_sim.report.figure import Array

_STRETCHES = 8192  # at least half are in use, which is several for each pixel


class Envelope:
    """Takes rows of ``columns`` values. A dip or a peak that lasts one row is never lost, and NaN hides no value."""

    def __init__(self, columns: int) -> None:
        self._lows, self._highs = np.full((2, _STRETCHES, columns), np.nan)
        self._count, self._width = 0, 1

    def add(self, rows: Array) -> None:
        """Take the next rows."""
        while self._count + len(rows) > _STRETCHES * self._width:
            self._width *= 2
            for kept, extreme in ((self._lows, np.fmin), (self._highs, np.fmax)):
                kept[: _STRETCHES // 2] = extreme(kept[::2], kept[1::2])
                kept[_STRETCHES // 2 :] = np.nan
        stretches, starts = np.unique((self._count + np.arange(len(rows))) // self._width, return_index=True)
        for kept, extreme in ((self._lows, np.fmin), (self._highs, np.fmax)):
            kept[stretches] = extreme(kept[stretches], extreme.reduceat(rows, starts))
        self._count += len(rows)

    def read(self) -> tuple[Array, Array, Array]:
        """Return the number of each stretch's first row, and its lowest and its highest values."""
        firsts = np.arange(0, self._count, self._width, dtype=np.float64)
        return firsts, self._lows[: len(firsts)], self._highs[: len(firsts)]
