"""Decodes a mapped state or command into the arrays that a `Loop` takes, with one gather for each type of number."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actuator_sim.loop.decoders import ORDINARY
from actuator_sim.loop.messages.definitions import FittedMessage, only
from actuator_sim.loop.messages.layout import Cells, Layout, Layouts
from actuator_sim.loop.routes import Array, BadMessage, JointArrays, Match, Plan
from actuator_sim.loop.topics import ENABLED, FIELDS, GAINS
from actuator_sim.loop.wire import LAST_TIME

QUANTITIES = (*FIELDS, *GAINS, ENABLED)
"""What a loop takes of a mapped message, in the order in which they lie in `MappedArrays`."""
_TOP = 7 if np.little_endian else 0  # a number's most significant byte


def joint_places(layout: Layout, slots: Sequence[str], joints: Collection[str]) -> dict[str, int]:
    """Return the place in a message of each of ``joints`` that it has, in their order."""
    places = {name: place for place, name in enumerate(layout.names or slots)}
    return {joint: places[joint] for joint in joints if joint in places}


def joint_cells(layout: Layout, fitted: FittedMessage, joints: Collection[str]) -> tuple[list[str], dict[str, Cells]]:
    """Return a message's joints, and their cells for each of its keys. Those of an empty sequence are empty."""
    cells = {key: layout.joined(key) for key in fitted.fields if key in (*QUANTITIES, "temperature", "voltage")}
    if layout.names:
        return layout.names, cells
    places = joint_places(layout, fitted.slots, joints)
    if not places or len(places) < len(joints):
        raise BadMessage("no joint names, and messages.slots lacks some of 'joints'")
    for key, some in cells.items():
        if 0 < len(some) <= max(places.values()):
            raise BadMessage(f"too few values of {fitted.fields[key][0]} for the slots")
    return list(places), {key: some[list(places.values())] if len(some) else some for key, some in cells.items()}


def _stamp_parts(layout: Layout) -> list[tuple[Cells, float]]:
    """Return the numbers that add up to a stamp, each with its unit [ns], which is an int where that is exact."""
    units = ((one, float(one.factors[0]) * 1e9) for one in layout.cells.get("stamp", ()) if len(one))
    return [(one, round(unit) if abs(unit - round(unit)) < 1e-6 < unit < 1e18 else unit) for one, unit in units]


def stamp_reader(layout: Layout) -> Callable[[], int] | None:
    """Return what reads the loaded message's stamp [ns], if it has one. One that cannot be a time is 0."""
    parts = [(one.body(layout.message).item, int(one.items[0]), unit) for one, unit in _stamp_parts(layout)]

    def read() -> int:
        stamp: float = 0
        for item, place, unit in parts:
            stamp += item(place) * unit
        return round(stamp) if 0 < stamp <= LAST_TIME else 0

    return read if parts else None


def read_stamps(layout: Layout, messages: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Do as `stamp_reader`, for a row of bytes for each message."""
    roughly, stamps = np.zeros(len(messages)), np.zeros(len(messages), np.int64)
    for cells, unit in _stamp_parts(layout):
        numbers = cells.raw(messages)[:, 0]
        roughly += (part := numbers.astype(float) * unit)
        exact = cells.dtype.kind != "f" and isinstance(unit, int)
        stamps += numbers.astype(np.int64) * int(unit) if exact else np.rint(part).astype(np.int64)
    return np.where((roughly > 0) & (roughly <= LAST_TIME), stamps, 0)


class MappedArrays(JointArrays):
    """Its arrays lie one after the other in ``values_in_turn``. ``sizes`` has each one's length, by quantity."""

    def __init__(self, names: Sequence[str], sizes: Mapping[str, int]) -> None:
        self._bytes = bytearray(8 * sum(sizes.values()))
        self.values_in_turn: Array = np.frombuffer(self._bytes, np.float64)
        rows = dict(zip(sizes, np.split(self.values_in_turn, list(accumulate(sizes.values()))), strict=False))
        # A gain that a message leaves empty stays as it was.
        super().__init__(names, {key: row for key, row in rows.items() if len(row) or key in FIELDS})
        self._tops = slice(_TOP, 8 * (len(self.arrays[0]) + len(self.arrays[1])), 8)

    def copiers(self, match: Match, table: Array) -> list[Plan]:
        """Return one plan for all rows."""
        size = len(self.arrays[0])
        return [match.copier(self.values_in_turn[: len(table) * size].reshape(len(table), size), table)]

    def is_ordinary(self) -> bool:
        """Tell by the numbers' top bytes alone."""
        return not self._bytes[self._tops].translate(None, ORDINARY)


class MappedDecoder:
    """Decodes one mapped topic for a set-up with these ``joints``."""

    def __init__(self, fitted: FittedMessage, joints: Collection[str]) -> None:
        self._fitted, self._joints = only(fitted, "names", "stamp", *QUANTITIES), joints
        self._load = Layouts(self._fitted, self._plan).load
        # Layouts that differ only in other fields share their arrays, so that their names are matched once.
        self._arrays = lru_cache(256)(lambda names, sizes: MappedArrays(names, dict(sizes)))

    def decode(self, data: bytes) -> JointArrays:
        """Return a message's arrays, which a later call may overwrite. Raises `BadMessage`."""
        arrays, gathers, factors, read_stamp = self._load(data)
        for values, take, items in gathers:
            values[...] = take(items)
        if factors is not None:
            arrays.values_in_turn *= factors
        if read_stamp:
            arrays.stamp = read_stamp()
        return arrays

    def _plan(self, layout: Layout) -> tuple[MappedArrays, list[tuple[Array, Any, Any]], Array | None, Any]:
        names, found = joint_cells(layout, self._fitted, self._joints)
        cells = {key: found[key] for key in QUANTITIES if key in found}
        arrays = self._arrays(tuple(names), tuple((key, len(some)) for key, some in cells.items()))
        gathers, start = [], 0
        for _, group in groupby(cells.values(), lambda some: some.dtype):
            alike = list(group)
            items: NDArray[np.intp] = np.concatenate([some.items for some in alike])
            values = arrays.values_in_turn[start : (start := start + len(items))]
            gathers.append((values, alike[0].body(layout.message).take, items))
        factors = np.concatenate([some.factors for some in cells.values()])
        return arrays, gathers, None if (factors == 1).all() else factors, stamp_reader(layout)
