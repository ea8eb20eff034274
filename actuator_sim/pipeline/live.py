"""Changes parameters between ticks, in the arrays that a captured graph reads."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from actuator_sim.actuators.bus.parts import Bus
from actuator_sim.config.schema import Config, Resolved
from actuator_sim.config.tables import Rows, Table, TableResolver, alike, as_table, joined, widened
from actuator_sim.errors import ConfigError, suggest
from actuator_sim.pipeline.part_values import Home, PartValues
from actuator_sim.pipeline.worlds import Ids

_KEPT = object()  # in place of the value of a joint that a mapping leaves out


def _has_value(part: Resolved, key: str) -> bool:
    """Return whether a declared key came out as a value that could have been given, and not as a stand-in for none."""
    try:
        part.block.kind.PARAMETERS[key].convert(key, part.specs[0].values.get(key))
    except ConfigError:
        return False
    return True


def _without_files(part: Resolved) -> tuple[dict[str, list[Any]], bool]:
    """Return a block's arguments for each slot, with what its files gave in the place of their paths.

    So no change reads a file. Also return whether the block then still resolves as it did.
    """
    given = {key: part.block.spread(key, value) for key, value in part.block.arguments.items()}
    if not any(key.endswith("_path") for key in given):
        return given, True
    for key, declared in part.block.kind.PARAMETERS.items():
        if _has_value(part, key) and any(value != declared.default for value in part.column(key)):
            given.setdefault(key, part.column(key))
    given = {key: column for key, column in given.items() if not key.endswith("_path")}

    def resolves_alike(slot: int, before: Mapping[str, Any]) -> bool:
        values = part.block.resolve_slot({key: column[slot] for key, column in given.items()}).values
        return repr({**values, **{key: before[key] for key in before if key.endswith("_path")}}) == repr(before)

    try:
        return given, all(resolves_alike(slot, spec.values) for slot, spec in enumerate(part.specs))
    except ConfigError:
        return given, False


def overwritten(table: Table, width: int, slots: Sequence[int], values: Table) -> Table:
    """Return a copy of a table of ``width`` slots, with ``values`` in some of them."""
    table, values = alike(table, values)
    table = widened(table, max(len(table), len(values)), width).copy()
    table[:, slots] = values
    return table


class LiveParameters:
    """The present value of every part's parameters, by full name, and the means to change them."""

    def __init__(self, config: Config, homes: Iterable[Home], worlds: int) -> None:
        self._keys, self._worlds = config.keys(), worlds
        self._lagged = config.settings.coupling == "lagged"
        self.changes = 0
        """How many times values have been changed."""
        detached = {id(part): _without_files(part) for part in config.parts}
        self._tied_to_file = {number for number, (_, same) in detached.items() if not same}
        self._values: dict[int, list[PartValues]] = defaultdict(list)
        for home in homes:
            self._values[id(home.resolved)].append(PartValues(home, detached[id(home.resolved)][0], worlds))

    def get(self, name: str, ids: Ids = None) -> Table:
        """Return a state's values in these worlds, or a parameter's: as last given, or else as derived or by default.

        The table has a column for each slot, and may have one row for all worlds.
        """
        part, key = self.find(name)
        if key in part.block.kind.SETTABLE:
            self.check_live(name)
            shares = [home.columns.read(getattr(home.member.current, key), ids) for home in self.homes(name)]
        else:
            shares = [values.get(key, ids) for values in self._values[id(part)]]
        table = shares[0][:, :1]
        for home, share in zip(self.homes(name), shares, strict=True):
            table = overwritten(table, len(part.specs), home.slots, share)
        return table

    def is_live(self, name: str) -> bool:
        """Return whether a parameter can change in this set-up."""
        return name in self._keys and self._obstacle(*self._keys[name]) is None

    def check_live(self, name: str) -> None:
        """Raise `ConfigError`, which says why, unless a parameter can change in this set-up."""
        if obstacle := self._obstacle(*self.find(name)):
            raise ConfigError(f"{name}: {obstacle}")

    def is_state(self, name: str) -> bool:
        """Return whether a name is that of a state, such as ``state_of_charge``, and not of a constant."""
        part, key = self.find(name)
        return key in part.block.kind.SETTABLE

    def homes(self, name: str) -> list[Home]:
        """Return where a parameter's values live."""
        return [values.home for values in self._values[id(self.find(name)[0])]]

    def table(self, name: str, values: Sequence[Any], present: Table | None = None, ids: Ids = None) -> Table:
        """Return a table from a value for each of these worlds, or one for all. A list among them has a value a joint.

        Joints that a mapping leaves out keep their value in ``present``, by default the one that they have.
        """
        part, key = self.find(name)
        width, values = len(part.specs), [one.tolist() if hasattr(one, "tolist") else one for one in values]
        if not any(isinstance(value, list | tuple | Mapping) for value in values):
            return as_table([[value] for value in values])
        rows = [part.block.spread(key, value, [_KEPT] * width) for value in values]
        if not any(value is _KEPT for row in rows for value in row):
            return as_table(rows)
        present = self.get(name, ids) if present is None else present
        if len(rows) == 1:
            named = [slot for slot, value in enumerate(rows[0]) if value is not _KEPT]
            return overwritten(present, width, named, as_table([[rows[0][slot] for slot in named]]))
        pairs = zip(rows, widened(present, len(rows), width).tolist(), strict=True)
        return as_table([[old if new is _KEPT else new for new, old in zip(*pair, strict=True)] for pair in pairs])

    def prepare(self, changes: Mapping[str, Rows], ids: Ids = None) -> Callable[[], None]:
        """Check changes in these worlds together, and return the function that makes them.

        Raises `ConfigError`, changing nothing.
        """
        states: list[Callable[[], None]] = []
        by_part: dict[int, dict[str, Table]] = defaultdict(dict)
        for name, rows in changes.items():
            self.check_live(name)
            (part, key), table = self.find(name), as_table(rows)
            if key in part.block.kind.SETTABLE:
                states.append(partial(self.write_state, name, self._checked_state(name, table), ids))
            else:
                is_list = key in part.block.kind.PARAMETERS and part.block.kind.PARAMETERS[key].sequence
                by_part[id(part)][key] = (
                    table[..., None] if is_list and table.ndim == 2 and table.dtype != object else table
                )
        steps = [
            values.prepare({key: values.home.share(table) for key, table in tables.items()}, ids)
            for number, tables in by_part.items()
            for values in self._values[number]
        ]

        def commit() -> None:
            for step in (*steps, *states):
                step()
            self.changes += 1

        return commit

    def write_state(self, name: str, table: Table, ids: Ids) -> None:
        """Store a state's values, which have been checked, in these worlds."""
        for home in self.homes(name):
            home.columns.write(getattr(home.member.current, self.find(name)[1]), home.share(table), ids)

    def find(self, name: str) -> tuple[Resolved, str]:
        """Return the block and the key behind a name. Raises `ConfigError`."""
        if name not in self._keys:
            raise ConfigError(f"{name}: is not a live parameter. {suggest(name, filter(self.is_live, self._keys))}")
        return self._keys[name]

    def _checked_state(self, name: str, table: Table) -> Table:
        part, key = self.find(name)
        convert = part.block.kind.SETTABLE[key].convert
        resolver = TableResolver(lambda given: {key: convert(name, given[key])}, {}, {key: table}, {}, True)
        return joined(resolver.pieces(), key, resolver.shape)

    def _obstacle(self, part: Resolved, key: str) -> str | None:
        kind, declared = part.block.kind, part.block.kind.PARAMETERS.get(key)
        if key in kind.SETTABLE:
            present = all(key in values.home.member.fields for values in self._values[id(part)])
            return None if present else "is not modelled in this set-up"
        if key in kind.SHARED_PARAMS or key in getattr(kind, "JOINT_PARAMS", ()) or (declared and not declared.live):
            return "is part of the set-up's structure, and cannot change at run time"
        if key.endswith("_path") or isinstance(part.specs[0].values.get(key), str) or id(part) in self._tied_to_file:
            return "cannot change at run time: it is text, or its part would have to read a file again"
        spellings = getattr(kind, "SPELLINGS", {}).get(key, ())
        for other in (other for other in spellings if other in part.block.arguments):
            return f"is given as {other}: change that"
        if kind is Bus and self._lagged:
            return "needs the bus to be solved, which 'coupling: lagged' leaves out"
        if declared and key not in part.block.arguments and not _has_value(part, key):
            return "can change at run time only if the parameters gave it at the start"
        return None
