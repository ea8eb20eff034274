"""A key's values in many worlds, as one array, and how a part's arguments are resolved for all of them at once."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actuator_sim.slot_numbers import SlotNumbers, SlotsDisagree

Table = NDArray[Any]
"""A value for each world and each of a block's slots. An axis of length 1 stands for all.

A list of numbers takes a third axis. What is neither numbers nor switches is held as objects.
"""
Rows = Sequence[Sequence[Any]] | Table
"""A `Table`, or the same as lists."""
Piece = tuple[NDArray[np.intp], Mapping[str, Any]]
"""Some entries of the tables, by flat index, and their resolved values."""

_SWITCHES, _WHOLE = {bool, np.bool_}, {int, np.int64, np.int32}
_NUMBERS = {*_WHOLE, float, np.float64, np.float32}


def plain_array(values: Any) -> NDArray[Any] | None:
    """Return nested lists as an array of bool, int64 or float64, if they are even and hold one of those alone."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return values.astype({"b": bool, "f": float}.get(values.dtype.kind, np.int64))
    try:
        array = np.array(values, object)
        kinds = set(map(type, array.flat))
        if kinds <= _NUMBERS or kinds <= _SWITCHES:
            return array.astype(bool if kinds & _SWITCHES else np.int64 if kinds and kinds <= _WHOLE else float)
    except (ValueError, OverflowError):
        pass
    return None


def as_table(rows: Rows) -> Table:
    """Return a new table."""
    table = plain_array(rows)
    return _objects(rows) if table is None else table


def _objects(rows: Rows) -> Table:
    table = np.empty((len(rows), len(rows[0])), object)
    for world, row in enumerate(rows):
        for slot, value in enumerate(row):
            table[world, slot] = value
    return table


def widened(table: Table, worlds: int, slots: int) -> Table:
    """Return a read-only view with this many rows and columns."""
    return np.broadcast_to(table, (worlds, slots, *table.shape[2:]))


def alike(first: Table, second: Table) -> tuple[Table, Table]:
    """Return two tables in one type, so that one can take values from the other."""
    kinds = {first.dtype.kind, second.dtype.kind}
    if first.shape[2:] == second.shape[2:] and (len(kinds) == 1 or kinds == {"i", "f"}):
        dtype = np.result_type(first, second)
        return first.astype(dtype, copy=False), second.astype(dtype, copy=False)
    return _objects(first.tolist()), _objects(second.tolist())


def varies(value: Any) -> bool:
    """Return whether a resolved value is, or holds, `SlotNumbers`."""
    return isinstance(value, SlotNumbers) or (isinstance(value, tuple) and SlotNumbers in map(type, value))


def joined(pieces: Sequence[Piece], key: str, shape: tuple[int, int]) -> Table:
    """Return the table of one resolved key, which is a number or a list of them. Raises `ValueError` if it is not."""
    first = pieces[0][1][key]
    if len(pieces) == 1 and not varies(first):
        return as_table([[first]])
    is_list = isinstance(first, tuple | list | np.ndarray)
    table = np.empty((math.prod(shape), len(first) if is_list else 1))
    for entries, values in pieces:
        items = values[key] if is_list else [values[key]]
        if values[key] is None or len(items) != table.shape[1]:
            raise ValueError(f"{key} differs in form")
        where = entries if len(pieces) > 1 else slice(None)
        for place, item in enumerate(items):
            table[where, place] = item.array if isinstance(item, SlotNumbers) else item
    table = table.reshape((*shape, -1) if is_list else shape)
    return table.astype(type(first)) if type(first) is bool else table


class TableResolver:
    """Calls ``resolve`` with the arguments of each entry of some ``tables``, which it adds to the ``common`` ones.

    ``holding`` says, for a key that only some worlds have been given, which rows have it. With ``together``, entries
    that take the same branches share a call, as `SlotNumbers`. Errors always come from a call on plain values.
    """

    def __init__(
        self,
        resolve: Callable[[dict[str, Any]], Mapping[str, Any]],
        common: Mapping[str, Any],
        tables: Mapping[str, Table],
        holding: Mapping[str, NDArray[np.bool_]],
        together: bool,
    ) -> None:
        self._resolve, self._common, self._together = resolve, common, together
        shapes = [(1, 1), *(table.shape[:2] for table in tables.values()), *((len(one), 1) for one in holding.values())]
        self.shape: tuple[int, int] = max(rows for rows, _ in shapes), max(slots for _, slots in shapes)
        """That of the results."""
        self._columns = {key: self._flat(table) for key, table in tables.items()}
        self._holding = {key: self._flat(mask[:, None]) for key, mask in holding.items()}
        self._codes = {
            key: self._flat(_codes(table)) for key, table in tables.items() if together and table.dtype.kind not in "if"
        }

    def pieces(self) -> list[Piece]:
        """Return the results."""
        waiting, done = [np.arange(math.prod(self.shape))], list[Piece]()
        if not self._together:
            return list(self._one_by_one(waiting[0]))
        while waiting:
            entries = waiting.pop()
            try:
                with np.errstate(all="raise"):  # as Python does
                    results = self._resolve(self._arguments(entries)) if len(entries) > 1 else None
            except SlotsDisagree as split:
                waiting += [entries[~split.mask], entries[split.mask]]
                continue
            except Exception:  # a value is refused, or the code needs plain numbers
                results = None
            done += self._one_by_one(entries) if results is None else [(entries, results)]
        return done

    def _flat(self, table: Table) -> NDArray[Any]:
        whole = table if table.shape[:2] == self.shape else widened(table, *self.shape)
        return whole.reshape(math.prod(self.shape), *table.shape[2:])

    def _arguments(self, entries: NDArray[np.intp]) -> dict[str, Any]:
        arguments, where = dict(self._common), entries if len(entries) < math.prod(self.shape) else slice(None)
        for key, column in self._columns.items():
            if key in self._holding and not SlotNumbers(self._holding[key][where]):
                continue
            if key in self._codes:  # these cannot stand in for one value, so entries that differ in them part
                codes = self._codes[key][where]
                bool(SlotNumbers(codes == codes[0]))
                arguments[key] = column[entries[:1]].tolist()[0]
            else:
                numbers = column[where].astype(float, copy=False)
                arguments[key] = SlotNumbers(numbers) if numbers.ndim == 1 else list(map(SlotNumbers, numbers.T))
        return arguments

    def _one_by_one(self, entries: NDArray[np.intp]) -> Iterator[Piece]:
        columns = {key: column[entries].tolist() for key, column in self._columns.items()}
        same: dict[str, list[int]] = defaultdict(list)
        given = {}
        for place, entry in enumerate(entries.tolist()):
            keys = (key for key in columns if key not in self._holding or self._holding[key][entry])
            arguments = {key: columns[key][place] for key in keys}
            same[text := repr(arguments)].append(entry)
            given[text] = arguments
        for text, some in same.items():
            yield np.array(some), self._resolve({**self._common, **given[text]})


def _codes(table: Table) -> Table:
    """Return a number for each entry, which is equal where they are."""
    if table.dtype.kind == "b" and table.ndim == 2:
        return table
    numbers: dict[str, int] = {}
    return np.array([[numbers.setdefault(repr(one), len(numbers)) for one in row] for row in table.tolist()])
