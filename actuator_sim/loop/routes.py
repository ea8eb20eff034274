"""Matches a JointState's names to the set-up's joints, once for each layout."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from actuator_sim.loop.wire import BadMessage, JointStateLayout

_REMEMBERED = 256  # layouts, and names of other joints
_SHARE = 8192  # a layout counts once more for each this many bytes, which bounds their memory

Index: TypeAlias = "slice | NDArray[np.intp]"
Plan: TypeAlias = tuple[Any, Any, Any, Any]


def compact(indices: Sequence[int]) -> Index:
    """Return indices as a slice where they are consecutive, which NumPy copies fastest."""
    first = indices[0] if indices else 0
    consecutive = list(indices) == list(range(first, first + len(indices)))
    return slice(first, first + len(indices)) if consecutive else np.array(indices, np.intp)


class Match:
    """The entries of a list of names that are joints of the set-up: ``items`` in the list, ``columns`` among joints."""

    def __init__(self, names: Sequence[str], joints: Mapping[str, int]) -> None:
        pairs = sorted((joints[name], item) for item, name in enumerate(names) if name in joints)
        self.columns = compact([column for column, _ in pairs])
        self.items = compact([item for _, item in pairs])
        self.mask = sum(1 << column for column, _ in pairs)

    def copier(self, source: np.ndarray[Any, Any], target: np.ndarray[Any, Any]) -> Plan:
        """Return a plan for `copy` that takes these joints' entries of ``source`` to their columns in ``target``.

        Both are one row, or equally many.
        """
        columns, items = self.columns, self.items
        to = (target[..., columns], ...) if isinstance(columns, slice) else (target, (..., columns))
        return *to, *((source[..., items], None) if isinstance(items, slice) else (source, (..., items)))


def copy(plans: Sequence[Plan]) -> None:
    """Carry out the plans of `Match.copier`."""
    for target, columns, source, items in plans:
        target[columns] = source if items is None else source[items]


class Route(Protocol):
    """What a reader has worked out for one layout."""

    layout: JointStateLayout


AnyRoute = TypeVar("AnyRoute", bound=Route)


class Router(Generic[AnyRoute]):
    """Finds each message's route, making it with ``plan`` the first time. ``strangers`` are other joints' names.

    A message with no names but a value for each joint is taken in the order of ``joints``, which sets ``nameless``.
    """

    def __init__(self, joints: Sequence[str], plan: Callable[[JointStateLayout], AnyRoute]) -> None:
        self.nameless = False
        self.joints = {name: column for column, name in enumerate(joints)}
        self.strangers: dict[str, None] = {}
        self._plan = plan
        self._routes: dict[int, list[AnyRoute]] = {}
        self._count = 0

    def find(self, data: bytes) -> tuple[AnyRoute, int]:
        """Return a message's route, with its numbers loaded, and its stamp [ns]. Raises `BadMessage`."""
        known = self._routes.get(len(data), ())
        for place, route in enumerate(known):
            stamp = route.layout.load(data)
            if stamp is not None:
                if place:  # a lone publisher is then found at the first try, and those that take turns at the second
                    self._routes[len(data)] = [*known[place:], *known[:place]]
                return route, stamp
        layout = JointStateLayout(data)
        if not layout.names:
            if max(map(len, layout.arrays)) != len(self.joints):
                raise BadMessage(f"no joint names, and not {len(self.joints)} values, one for each of 'joints'")
            layout.names, self.nameless = list(self.joints), True
        if len(set(layout.names)) < len(layout.names):
            raise BadMessage("a joint named twice")
        others = [name[:100] for name in layout.names if name not in self.joints]
        self.strangers.update(dict.fromkeys(others[: max(0, _REMEMBERED - len(self.strangers))]))
        route = self._plan(layout)
        if self._count >= _REMEMBERED:
            self.forget()
        self._routes.setdefault(len(data), []).append(route)
        self._count += 1 + len(data) // _SHARE
        return route, layout.load(data) or 0

    def forget(self) -> None:
        """Have every layout planned anew."""
        self._routes, self._count = {}, 0
