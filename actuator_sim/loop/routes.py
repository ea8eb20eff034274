"""`JointArrays`, which is what a `Loop` takes of any message, and how its names are matched to the set-up's joints."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from actuator_sim.loop.topics import FIELDS

LARGEST = 2.0**33
"""A state of this size or more counts as not finite."""
_STRANGERS = 256  # names of other joints that are remembered

Array: TypeAlias = NDArray[np.float64]
Index: TypeAlias = "slice | NDArray[np.intp]"
Plan: TypeAlias = tuple[Any, Any, Any, Any]
Route = TypeVar("Route")


class BadMessage(ValueError):
    """A message that cannot be used. Its text is the cause, which diagnostics count."""


class JointArrays:
    """A decoded state or command: for each quantity in ``values``, an array with a value for each of ``names``.

    The quantities are `FIELDS` and, in a command, `GAINS` and ``inputs/NAME``. A command sets only those that it has,
    and an empty array is "not commanded". Without names, values are in the order of the set-up's joints.

    Names are matched once for each of these objects. So to be fast, write each message into the same arrays.
    """

    def __init__(self, names: Sequence[str], values: Mapping[str, Array], stamp: int = 0) -> None:
        self.names, self.values = list(names), values
        self.stamp = stamp
        """[ns]; 0 for none."""
        self.arrays = [values.get(field, np.zeros(0)) for field in FIELDS]
        self.held = {name: array for name, array in values.items() if name not in FIELDS}
        """Gains and custom inputs, which hold until the next."""
        self.routes: dict[object, Any] = {}
        """What each of its users has worked out from the names and lengths."""

    def copiers(self, match: Match, table: Array) -> list[Plan]:
        """Return the plans that fill each row of ``table`` from one of the first ``arrays``, which must be full."""
        return [match.copier(array, row) for array, row in zip(self.arrays, table, strict=False)]

    def is_ordinary(self) -> bool:
        """Return whether every position and velocity is finite and under `LARGEST`."""
        return all((np.abs(array) < LARGEST).all() for array in self.arrays[:2])


def _compact(indices: Sequence[int]) -> Index:
    """Return indices as a slice where they are consecutive, which NumPy copies fastest."""
    first = indices[0] if indices else 0
    consecutive = list(indices) == list(range(first, first + len(indices)))
    return slice(first, first + len(indices)) if consecutive else np.array(indices, np.intp)


class Match:
    """The entries of a list of names that are joints of the set-up: ``items`` in the list, ``columns`` among joints."""

    def __init__(self, names: Sequence[str], joints: Mapping[str, int]) -> None:
        pairs = sorted((joints[name], item) for item, name in enumerate(names) if name in joints)
        self.columns = _compact([column for column, _ in pairs])
        self.items = _compact([item for _, item in pairs])
        self.mask, self._size = sum(1 << column for column, _ in pairs), len(names)

    def copier(self, source: Array, target: Array) -> Plan:
        """Return a plan for `copy` that takes these joints' entries of ``source`` to their columns in ``target``.

        Both are one row, or equally many. An empty ``source`` gives NaN.
        """
        columns, items, source = self.columns, self.items, source if len(source) else np.full(self._size, np.nan)
        to = (target[..., columns], ...) if isinstance(columns, slice) else (target, (..., columns))
        return *to, *((source[..., items], None) if isinstance(items, slice) else (source, (..., items)))


def copy(plans: Sequence[Plan]) -> None:
    """Carry out the plans of `Match.copier`."""
    for target, columns, source, items in plans:
        target[columns] = source if items is None else source[items]


class Router(Generic[Route]):
    """Finds each message's route, which ``plan`` makes of it and its names. ``strangers`` are other joints' names.

    A message with no names but a value for each joint is taken in the order of ``joints``, which sets ``nameless``.
    """

    def __init__(self, joints: Sequence[str], plan: Callable[[JointArrays, list[str]], Route]) -> None:
        self.nameless = False
        self.joints = {name: column for column, name in enumerate(joints)}
        self.strangers: dict[str, None] = {}
        self._plan = plan

    def find(self, message: JointArrays) -> Route:
        """Return a message's route. Raises `BadMessage`."""
        route: Route | None = message.routes.get(self)
        if route is None:
            route = message.routes[self] = self._plan(message, self._names(message))
        return route

    def _names(self, message: JointArrays) -> list[str]:
        if not (names := message.names):
            if max(map(len, message.values.values())) != len(self.joints):
                raise BadMessage(f"no joint names, and not {len(self.joints)} values, one for each of 'joints'")
            names, self.nameless = list(self.joints), True
        if len(set(names)) < len(names):
            raise BadMessage("a joint named twice")
        self.note_strangers(names)
        return names

    def note_strangers(self, names: Iterable[str]) -> None:
        """Remember those of a message's names that are not the set-up's."""
        others = [name[:100] for name in names if name not in self.joints]
        self.strangers.update(dict.fromkeys(others[: max(0, _STRANGERS - len(self.strangers))]))
