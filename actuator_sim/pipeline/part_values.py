"""What a block's keys are in each world, as given and as resolved, for those of its slots that share a batch."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from actuator_sim.actuators.batching import hashable
from actuator_sim.codegen.blocks import is_built_in
from actuator_sim.codegen.steps import Member
from actuator_sim.config.schema import Resolved
from actuator_sim.config.tables import Piece, Table, TableResolver, alike, as_table, joined, varies, widened
from actuator_sim.errors import ConfigError
from actuator_sim.pipeline.worlds import Columns, Ids


@dataclass(frozen=True, eq=False)
class Home:
    """Where some of a block's ``slots`` live: in these ``columns`` of a batch's arrays."""

    resolved: Resolved
    member: Member
    slots: list[int]
    columns: Columns

    def share(self, table: Table) -> Table:
        """Return this home's part of a table of the whole block."""
        return table if table.shape[1] == 1 else table[:, self.slots]


class _Values:
    """Values by key: in ``common`` where all worlds and slots have the same, and else in ``tables``."""

    def __init__(self, columns: Mapping[str, Sequence[Any]], worlds: int) -> None:
        self._worlds = worlds
        self.common: dict[str, Any] = {}
        self.tables: dict[str, Table] = {}
        for key, (first, *others) in columns.items():
            if all(other is first or repr(other) == repr(first) for other in others):
                self.common[key] = first
            else:
                self.tables[key] = as_table([[first, *others]])

    def __contains__(self, key: str) -> bool:
        return key in self.common or key in self.tables

    def rows(self, key: str, ids: Ids) -> Table:
        table = self.tables[key] if key in self.tables else as_table([[self.common.get(key)]])
        return table if ids is None or len(table) == 1 else table[ids]

    def put(self, key: str, table: Table, ids: Ids) -> None:
        if ids is not None:
            whole, table = alike(self.rows(key, None) if key in self else table[:1], table)
            if len(whole) < self._worlds or whole.shape[1] < table.shape[1] or key not in self.tables:
                whole = widened(whole, self._worlds, max(whole.shape[1], table.shape[1])).copy()
            whole[ids] = table
        else:
            whole = table.copy()
        self.common.pop(key, None)
        self.tables[key] = whole
        if whole.shape[:2] == (1, 1):
            self.common[key] = self.tables.pop(key).tolist()[0][0]


class PartValues:
    """``given`` has each argument's value for each slot of the block."""

    def __init__(self, home: Home, given: Mapping[str, Sequence[Any]], worlds: int) -> None:
        self.home, self._block, self._worlds = home, home.resolved.block, worlds
        kind, specs = self._block.kind, [home.resolved.specs[slot].values for slot in home.slots]
        self._given = _Values({key: [column[slot] for slot in home.slots] for key, column in given.items()}, worlds)
        self._resolved = _Values({key: [values[key] for values in specs] for key in specs[0]}, worlds)
        self._holding: dict[str, NDArray[np.bool_]] = {}
        """For a key that only some worlds have been given, which."""
        self._fixed = {*getattr(kind, "JOINT_PARAMS", ()), *(key for key in specs[0] if key.endswith("_path"))}
        self._keys = specs[0].keys() - self._fixed
        # A user's own code may take many slots' numbers for one, and go wrong without an error.
        self._together = is_built_in(kind.resolve_arguments) and is_built_in(kind.complete)

    def get(self, key: str, ids: Ids) -> Table:
        """Return a key's values in these worlds: as last given, or else as derived or by default."""
        if key not in self._given:
            return self._resolved.rows(key, ids)
        if key not in self._holding:
            return self._given.rows(key, ids)
        given, resolved = alike(self._given.rows(key, ids), self._resolved.rows(key, ids))
        holding = self._holding[key] if ids is None else self._holding[key][ids]
        return np.where(holding.reshape(-1, *(1,) * (given.ndim - 1)), given, resolved)

    def prepare(self, changes: Mapping[str, Table], ids: Ids) -> Callable[[], None]:
        """Check changes in these worlds, and return the function that makes them. Raises `ConfigError`."""
        common = {key: value for key, value in self._given.common.items() if key not in changes}
        tables = {key: self._given.rows(key, ids) for key in self._given.tables if key not in changes} | dict(changes)
        holding = {key: mask if ids is None else mask[ids] for key, mask in self._holding.items() if key not in changes}
        resolver = TableResolver(
            lambda arguments: self._block.resolve_slot(arguments).values, common, tables, holding, self._together
        )
        after = self._changed(resolver.pieces(), resolver.shape, changes, ids)
        arrays = {key: getattr(self.home.member.part, key, None) for key in after}
        for key in () if self._block.kind.PARAMETERS else after:
            if not isinstance(arrays[key], wp.array):
                kind = self._block.kind.__name__
                raise ConfigError(f"{self._block.path}.{key}: {kind} keeps no array of that name to change")

        def commit() -> None:
            for key, table in after.items():
                if isinstance(arrays[key], wp.array):
                    self.home.columns.write(arrays[key], table, ids)
                self._resolved.put(key, table, ids)
            for key, table in changes.items():
                if ids is None:
                    self._holding.pop(key, None)
                elif key not in self._given or key in self._holding:
                    self._holding.setdefault(key, np.zeros(self._worlds, bool))[ids] = True
                self._given.put(key, table, ids)

        return commit

    def _changed(
        self, pieces: Sequence[Piece], shape: tuple[int, int], changes: Mapping[str, Table], ids: Ids
    ) -> dict[str, Table]:
        """Return the resolved values that the new arguments give or change, derived ones too."""
        found, before = {}, self._resolved
        if any(values.keys() - self._fixed != self._keys for _, values in pieces):
            raise self._structure_error()
        for key in self._keys:
            kept = key in before.common and all(_equal(values[key], before.common[key]) for _, values in pieces)
            if kept and (key not in changes or before.common[key] is None):
                continue
            try:
                old, new = before.rows(key, ids), joined(pieces, key, shape)
            except (ValueError, TypeError):
                raise self._structure_error() from None
            if (
                key in self._block.kind.SHARED_PARAMS
                or object in (old.dtype, new.dtype)
                or old.shape[2:] != new.shape[2:]
            ):
                raise self._structure_error()
            if key in changes or not ((old == new) | ((old != old) & (new != new))).all():
                found[key] = new
        return found

    def _structure_error(self) -> ConfigError:
        return ConfigError(f"{self._block.path}: that would change the set-up's structure, such as a list's length")


def _equal(new: Any, old: Any) -> bool:
    if new is old or varies(new):
        return new is old
    if type(new) is type(old) and type(new) in (float, int, tuple):
        try:
            return bool(new == old)
        except ValueError:  # a tuple of a user's arrays
            pass
    return hashable(new) == hashable(old)
