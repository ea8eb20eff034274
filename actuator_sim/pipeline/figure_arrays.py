"""Figures of many worlds: nested by name as in JSON, with an array that has an entry a world in place of each value."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Figures = dict[str, Any]


def known(values: Any, where: Any = True) -> NDArray[np.float64]:
    """Return numbers with NaN, which stands for no figure, where they are not finite or ``where`` is false."""
    return np.where(np.isfinite(values) & where, values, math.nan).astype(float)


def named(codes: NDArray[Any], name: Callable[[int], Any]) -> NDArray[np.object_]:
    """Return what a function makes of each code. It is asked once for each different one."""
    distinct, places = np.unique(codes, return_inverse=True)
    names = np.empty(len(distinct), object)
    for number, code in enumerate(distinct.tolist()):
        names[number] = name(code)
    return names[places.reshape(codes.shape)]


def by_column(names: list[str], tables: Mapping[str, NDArray[Any]]) -> Figures:
    """Return figures of the shape (worlds, names) under each name."""
    return {name: {key: table[:, number] for key, table in tables.items()} for number, name in enumerate(names)}


def of_each_world(figures: Figures, worlds: int) -> list[Figures]:
    """Return each world's figures as plain values, with ``None`` for NaN."""

    def values(one: Any) -> list[Any]:
        if isinstance(one, dict):
            return of_each_world(one, worlds)
        if one.dtype == object:
            return [_copied(item) for item in one.tolist()]
        return [item if item == item else None for item in one.tolist()]

    if not figures:
        return [{} for _ in range(worlds)]
    return [dict(zip(figures, row, strict=True)) for row in zip(*map(values, figures.values()), strict=True)]


def _copied(item: Any) -> Any:
    """Return a value that shares no list with another world's."""
    if isinstance(item, dict):
        return {key: _copied(one) for key, one in item.items()}
    return [*map(_copied, item)] if isinstance(item, list) else item


def of_some_worlds(figures: Figures, rows: slice) -> Figures:
    """Return the figures of a range of worlds."""
    return {key: of_some_worlds(one, rows) if isinstance(one, dict) else one[rows] for key, one in figures.items()}


def numbers(figures: Figures, prefix: str = "") -> Iterator[tuple[str, NDArray[np.float64]]]:
    """Yield the path of each figure that is a number in some world, and its values in those worlds."""
    for key, one in figures.items():
        if isinstance(one, dict):
            yield from numbers(one, f"{prefix}{key}/")
        elif one.dtype != object and len(values := one[one == one].astype(float)):
            yield prefix + key, values
