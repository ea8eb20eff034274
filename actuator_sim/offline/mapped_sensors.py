"""Reads what a robot's own messages measured: its battery, and its motors' temperatures."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from actuator_sim.loop.messages.decoder import joint_cells, read_stamps
from actuator_sim.loop.messages.definitions import FittedMessage, only
from actuator_sim.loop.messages.layout import Cells, Layout, Layouts
from actuator_sim.loop.routes import BadMessage
from actuator_sim.offline.bag_reader import Column, Message
from actuator_sim.offline.layout_groups import alike

_PIECE = 1024  # messages that are read at once
_OF_BATTERY = ("voltage", "current", "state_of_charge")
_HEAT_PERIOD = 100_000_000  # ns between the temperatures that are kept


class Sensors:
    """Those of one topic: a ``battery`` of this ``name``, the temperatures of ``joints`` in ``states``, or both."""

    def __init__(
        self, battery: FittedMessage | None, name: str, states: FittedMessage | None, joints: Sequence[str]
    ) -> None:
        self._name, self._joints = name, joints
        self._heat = (
            only(states, "names", "temperature") if states and joints and "temperature" in states.fields else None
        )
        self.any = bool(battery or self._heat)
        parts = [battery and only(battery, "stamp", *_OF_BATTERY), states and only(states, "stamp"), self._heat]
        self._parts = [part for part in parts if part]

    def read(self, messages: Iterator[Message], refuse: Callable[[BadMessage], None]) -> list[Column]:
        """Return their columns. ``refuse`` is told why a message cannot be read."""
        fields = {key: paths for part in self._parts for key, paths in part.fields.items()}
        layouts = Layouts(replace(self._parts[0], fields=fields), lambda layout: (layout, dict(self._cells(layout))))
        parts: dict[tuple[str, str], list[Any]] = defaultdict(list)
        while piece := list(islice(messages, _PIECE)):
            recorded = np.array([time for _, time, _ in piece])
            is_due = np.diff(recorded // _HEAT_PERIOD, prepend=-1) != 0
            for (layout, found), numbers, rows in alike(layouts.load, [data for *_, data in piece], refuse):
                with np.errstate(all="ignore"):
                    stamps = read_stamps(layout, rows)
                    for name, cells in found.items():
                        kept = is_due[numbers] if name[1] == "temperature" else slice(None)
                        parts[name].append((stamps[kept], recorded[numbers[kept]], cells.read(rows[kept])[:, 0]))
        columns = []
        for (owner, quantity), some in parts.items():
            stamps, recorded, values = map(np.concatenate, zip(*some, strict=True))
            order = np.argsort(recorded, kind="stable")
            columns += [(owner, quantity, stamps[order], recorded[order], values[order])] * bool(len(order))
        return columns

    def _cells(self, layout: Layout) -> Iterator[tuple[tuple[str, str], Cells]]:
        """Of several fields for one of the battery's quantities, the first counts."""
        for key in _OF_BATTERY:
            if key in layout.cells and (cells := layout.cells[key][0][:1]):
                yield (self._name, key), cells
        if self._heat:
            names, found = joint_cells(layout, self._heat, self._joints)
            for place, name in enumerate(names[: len(found["temperature"])]):
                if name in self._joints:
                    yield (name, "temperature"), found["temperature"][[place]]
