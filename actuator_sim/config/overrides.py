"""Loads a set-up with values by short key on top, some of which may differ from world to world."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from actuator_sim.config.key_columns import KeyColumns, NamedKey, as_lists
from actuator_sim.config.keys import flatten, fold_joint
from actuator_sim.config.load import load_given
from actuator_sim.config.ros_yaml import Given, gather
from actuator_sim.config.schema import Config, Event
from actuator_sim.config.settings import SETTINGS
from actuator_sim.config.short_keys import adds_block, full_names
from actuator_sim.config.tables import Table
from actuator_sim.errors import ConfigError

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def from_files(paths: Paths, node: str | None = None) -> Given:
    """Return what one parameter file gives, or several of which the later override the earlier."""
    files = [Path(paths)] if isinstance(paths, str | os.PathLike) else [*map(Path, paths)]
    if not files:
        raise ConfigError("give at least one parameter file")
    return gather(files, node)


def from_mapping(parameters: Mapping[str, Any]) -> Given:
    """Return what stands under ``ros__parameters``, nested or by dotted key, as if a file gave it."""
    return Given(flatten(parameters), (), (), "", "")


def load_overridden(given: Given, values: Mapping[str, Any], worlds: int = 1) -> tuple[Config, dict[str, Any]]:
    """Return the set-up with ``values`` by short key, and those of them that differ between worlds.

    Those remain to be set, and the set-up has the first world's. But it has each world's states in its script.
    Raises `ConfigError`.
    """
    config = load_given(given)
    if not values:
        return config, {}
    # Presets and new blocks come first, since they decide which other keys there are.
    changes, of_parts = _outer_changes(given, config, values, worlds)
    config = load_given(given, changes) if changes else config
    differing, states = {}, list[Event]()
    for name, value in of_parts.items():
        columns = KeyColumns(name, config)
        rows = columns.rows(value, worlds)
        same = (rows == rows[:1]).all() if isinstance(rows, np.ndarray) else all(row == rows[0] for row in rows)
        by_key = [
            (key, _block_values(key, key.share(rows[:1] if same else rows)))
            for key in columns.keys
            if isinstance(rows, np.ndarray)
        ]
        for key, some in by_key or columns.by_key(rows[:1] if same else rows):
            if key.key in key.part.block.kind.SETTABLE:  # as in a file, it is an event at the start of the script
                states.append(Event(key.name, 0.0, key.name, some, math.inf, by_world=True))
                continue
            changes |= flatten({key.name: some[0]})
            if not same:
                differing[name] = value
    config = load_given(given, changes)
    return replace(config, script=(*config.script, *states)), differing


def _block_values(key: NamedKey, table: Table) -> list[Any]:
    """Return a table's rows as a file would give them. Only a state needs more than the first."""
    rows = (table if key.key in key.part.block.kind.SETTABLE else table[:1]).tolist()
    if table.shape[1] == 1 and key.is_whole:
        return [row[0] for row in rows]
    joints = [key.part.block.joints[slot] for slot in key.slots]
    return [dict(zip(joints, row * (len(joints) // len(row)), strict=True)) for row in rows]


def _outer_changes(
    given: Given, config: Config, values: Mapping[str, Any], worlds: int
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return, by full name, the settings, presets and first values of new blocks; and the values for parts."""
    changes, of_parts, known = dict[str, Any](), dict[str, Any](), config.keys()
    presets = [key for key in given.values if key.endswith(".preset")]
    for name, value in values.items():
        try:
            keys = full_names(name, config, presets)
        except ConfigError:  # a preset may yet bring it
            keys = ()
        if all(fold_joint(key, None, known)[0] in known for key in keys):
            of_parts[name] = value
            continue
        plain = as_lists(value)
        if adds_block(name, config):
            of_parts[name] = value
            while isinstance(plain, list) and plain:
                plain = plain[0]
        elif isinstance(plain, list) and len(plain) == worlds and _takes_one(keys[0]):
            if any(item != plain[0] for item in plain):
                raise ConfigError(f"{name}: is part of the set-up's structure, so all worlds must have the same")
            plain = plain[0]
        changes |= dict.fromkeys(keys, plain)
    return changes, of_parts


def _takes_one(key: str) -> bool:
    return not SETTINGS[key].sequence if key in SETTINGS else not key.endswith(".value")
