"""Turns what `Pipeline.set` is given into tables by full name, and tables into what `Pipeline.get` returns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actuator_sim.config.key_columns import KeyColumns, as_lists
from actuator_sim.config.schema import Config
from actuator_sim.config.tables import Table, as_table, widened
from actuator_sim.errors import ConfigError
from actuator_sim.pipeline.live import LiveParameters, overwritten
from actuator_sim.pipeline.runner import LOG
from actuator_sim.pipeline.worlds import Ids


class NamedValues:
    """Looks each short name up once."""

    def __init__(self, config: Config, live: LiveParameters, worlds: int) -> None:
        self._config, self._live, self._worlds = config, live, worlds
        self._columns: dict[str, KeyColumns] = {}
        self._warned_of_order = set[str]()

    def tables(self, values: Mapping[str, Any], ids: Ids) -> dict[str, Table]:
        """Return the changes that values by short name stand for in these worlds. Raises `ConfigError`."""
        tables: dict[str, Table] = {}
        for name, value in values.items():
            columns = self._find(name)
            if ids is None or len(ids):
                self._add(tables, columns, value, ids)
            elif isinstance(value := as_lists(value), list) and len(value) > 1 and not columns.is_list:
                raise ConfigError(f"{name}: has {len(value)} values, and no world is chosen")
        return tables

    def _add(self, tables: dict[str, Table], columns: KeyColumns, value: Any, ids: Ids) -> None:
        rows = columns.rows(value, self._worlds if ids is None else len(ids), chosen=ids is not None)
        if not isinstance(rows, np.ndarray):
            for key, values in columns.by_key(rows):
                tables[key.name] = self._live.table(key.name, values, tables.get(key.name), ids)
            return
        for key in columns.keys:
            if not key.is_whole:
                present = tables[key.name] if key.name in tables else self._live.get(key.name, ids)
                tables[key.name] = overwritten(present, len(key.part.specs), key.slots, key.share(rows))
                continue
            tables[key.name] = key.share(rows)
            if rows.shape[1] > 1 and len(columns.keys) == 1 and key.name not in self._warned_of_order:
                for warning in self._config.order_warnings([(key.name, rows[0].tolist())]):
                    self._warned_of_order.add(key.name)
                    LOG.warning("%s", warning)

    def read(self, name: str, ids: Ids) -> NDArray[Any]:
        """Return the values in these worlds, a row for each. Raises `ConfigError`."""
        columns, count = self._find(name), self._worlds if ids is None else len(ids)
        whole = None
        for key in columns.keys:
            table = self._live.get(key.name, ids)[:, key.slots]
            if table.dtype == object and (table := as_table(table.tolist())).dtype == object:
                raise ConfigError(f"{key.name}: has no number in this set-up")
            if (declared := key.part.block.kind.PARAMETERS.get(key.key)) is None or declared.kind is not bool:
                table = table.astype(declared.kind if declared else float)
            table = widened(table[..., None] if columns.is_list and table.ndim == 2 else table, count, len(key.slots))
            whole = overwritten(table[:, :1] if whole is None else whole, columns.width, key.columns, table)
        assert whole is not None
        one_list = columns.is_list and whole.dtype != object and (whole == whole[:, :1]).all()
        return whole[:, 0] if columns.is_flat or one_list else whole

    def _find(self, name: str) -> KeyColumns:
        if name not in self._columns:
            self._columns[name] = KeyColumns(name, self._config)
        return self._columns[name]
