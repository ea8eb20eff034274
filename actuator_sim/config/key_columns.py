"""Reads the name and the value that `Pipeline.set` is given: which keys and joints are meant, and in what shape."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from actuator_sim.config.keys import flatten, fold_joint
from actuator_sim.config.patterns import select_joints, values_by_joint
from actuator_sim.config.schema import Config, Resolved
from actuator_sim.config.short_keys import full_names
from actuator_sim.config.tables import Table, plain_array
from actuator_sim.errors import ConfigError, counted


def on_host(value: Any) -> Any:
    """Return a Warp array or a torch tensor, on any device, as a NumPy array, and anything else as it is."""
    if hasattr(value, "detach") and hasattr(value, "cpu"):
        value = value.detach().cpu()
        value = value.double() if value.is_floating_point() else value  # NumPy has no bfloat16
    return value.numpy() if hasattr(value, "numpy") else value


def as_lists(value: Any) -> Any:
    """Return a value with its arrays, tuples and ranges as lists."""
    if isinstance(value, Mapping):
        return {key: as_lists(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [item if type(item) is float else as_lists(item) for item in value]
    value = on_host(value)
    return value.tolist() if hasattr(value, "tolist") else value


@dataclass(frozen=True)
class NamedKey:
    """One key that a name stands for: which of its block's ``slots``, and their ``columns`` among all those named."""

    name: str
    part: Resolved
    key: str
    slots: list[int]
    columns: list[int]

    @property
    def is_whole(self) -> bool:
        """Whether all the block's slots are meant."""
        return len(self.slots) == len(self.part.specs)

    def share(self, table: Table) -> Table:
        """Return this key's part of a table with a column for each that is named, or one for all."""
        return table if table.shape[1] == 1 else table[:, self.columns]


class KeyColumns:
    """The ``keys`` of parts that a short name stands for. Raises `ConfigError`.

    It has ``width`` columns: the batteries that it covers, and then the joints in the order of ``joints``.
    """

    def __init__(self, name: str, config: Config) -> None:
        self.name, known, blocks = name, config.keys(), []
        for full in full_names(name, config):
            whole, by_joint = fold_joint(full, None, known)
            if whole not in known:
                raise ConfigError(f"{full}: is not a live parameter. It can be given only at the start")
            blocks.append((whole, *known[whole]))
        self._joints = [joint for _, part, _ in blocks for joint in part.block.joints]
        chosen, found = set(select_joints(by_joint, self._joints, name) if by_joint else self._joints), []
        for whole, part, key in blocks:
            if (joints := [joint for joint in part.block.joints if joint in chosen]) or not by_joint:
                found.append((whole, part, key, [part.block.joints.index(joint) for joint in joints] or [0], joints))
        place = {joint: number for number, joint in enumerate(config.settings.joints)}
        order = sorted(
            (place[joint] if joint else -1, number, slot)
            for number, (*_, slots, joints) in enumerate(found)
            for slot, joint in zip(slots, joints or [""], strict=True)
        )
        columns = {(number, slot): column for column, (_, number, slot) in enumerate(order)}
        self.keys = [
            NamedKey(whole, part, key, slots, [columns[number, slot] for slot in slots])
            for number, (whole, part, key, slots, _) in enumerate(found)
        ]
        self.width, first = len(order), self.keys[0]
        declared = first.part.block.kind.PARAMETERS.get(first.key)
        self.is_list = bool(declared and declared.sequence)
        """Whether one value is a list, such as ``ocv_voltage``."""
        self._by_joint = bool(first.part.block.joints) and first.is_whole
        self.is_flat = self.width == 1 and not self._by_joint
        """Whether it names one battery or one joint, and so needs no columns."""

    def rows(self, value: Any, worlds: int, chosen: bool = False) -> Table | list[Any]:
        """Return a value as one row for each of so many worlds, or one for all: a table if it is numbers, else a list.

        In ``chosen`` worlds a flat list is always one a world, since their number may happen to be that of the joints.
        """
        value = on_host(value)
        if not (isinstance(value, np.ndarray) and value.ndim and value.dtype.kind in "biuf"):
            value = as_lists(value)
        rows = self._by_world(value, worlds, chosen)
        if (table := plain_array(rows)) is None:
            return [row[0] if self._is_wrapped(row) else row for row in rows]
        if self.is_list and table.ndim < 3:
            return table.reshape(len(table), 1, -1)
        table = table[:, None] if table.ndim == 1 else table
        if table.shape[1] not in (1, self.width) or table.ndim > 2 + self.is_list:
            shapes = dict.fromkeys([(worlds,), (worlds, self.width), (1, self.width)])
            raise ConfigError(f"{self.name}: has the shape {np.shape(value)}: give {' or '.join(map(str, shapes))}")
        return table

    def by_key(self, rows: Iterable[Any]) -> Iterator[tuple[NamedKey, list[Any]]]:
        """Yield each key with `rows` that are not plain numbers, as values for its whole block."""
        for key in self.keys:
            joints = [key.part.block.joints[slot] for slot in key.slots] if not key.is_whole else []
            values = [dict.fromkeys(joints, row) if joints else self._for_group(row, key) for row in rows]
            if any(value != {} for value in values):
                yield key, values

    def _for_group(self, row: Any, key: NamedKey) -> Any:
        """Return what a value that names joints says of one key's group, where the name covers several groups."""
        block = key.part.block
        if len(self.keys) == 1 or not block.joints or key.key not in (*block.kind.PARAMETERS, *block.kind.SETTABLE):
            return row
        if isinstance(row, Mapping):
            named = values_by_joint({name or "*": one for name, one in flatten(row).items()}, self._joints, self.name)
            return {joint: named[joint] for joint in block.joints if joint in named}
        if isinstance(row, list) and all(isinstance(item, str) for item in row):
            return [joint for joint in select_joints(row, self._joints, self.name) if joint in block.joints]
        return row

    def _is_wrapped(self, row: Any) -> bool:
        """Return whether a row holds one number, which then stands for all joints."""
        return not self.is_list and isinstance(row, list) and len(row) == 1 and not isinstance(row[0], str)

    def _by_world(self, value: Any, worlds: int, chosen: bool) -> Any:
        name, is_array = self.name, isinstance(value, np.ndarray)
        if not is_array and (not isinstance(value, list) or all(isinstance(item, str) for item in value)):
            return [value]  # a number, a mapping, or joints' names
        if value.ndim > 1 if is_array else any(isinstance(row, list | Mapping) for row in value):
            if len(value) not in (1, worlds):
                raise ConfigError(
                    f"{name}: has {len(value)} rows: give 1, or one for each of {counted(worlds, 'world')}"
                )
            return value
        joints = self.width if self._by_joint and not chosen else 0
        if not self.is_list and len(value) == worlds == joints and any(item != value[0] for item in value):
            raise ConfigError(
                f"{name}: {len(value)} values are ambiguous: they could be one a world or one a joint. Give the shape "
                f"({joints}, 1) for worlds or (1, {joints}) for joints, or a mapping by joint name or pattern"
            )
        if not self.is_list and len(value) in (1, worlds):
            return value
        if self.is_list or len(value) == joints:
            return value[None] if is_array else [value]
        hint = f", or one for each of {counted(joints, 'joint')}" if joints else ""
        hint += f". One for each joint has the shape (1, {self.width})" if self._by_joint and chosen else ""
        raise ConfigError(
            f"{name}: has {len(value)} values: give one for all, or one for each of {counted(worlds, 'world')}{hint}"
        )
