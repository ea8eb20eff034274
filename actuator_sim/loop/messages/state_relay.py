"""Writes the emulated battery and motor temperatures into a robot's messages, for its controller to see."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from actuator_sim.loop.loop import Loop
from actuator_sim.loop.messages.checksum import Checksum
from actuator_sim.loop.messages.decoder import MappedDecoder, joint_places
from actuator_sim.loop.messages.definitions import FittedMessage
from actuator_sim.loop.messages.layout import Cells, Layout, Layouts, whole_range
from actuator_sim.loop.readers import TopicReader
from actuator_sim.loop.routes import BadMessage
from actuator_sim.loop.topics import Topic
from actuator_sim.pipeline import Pipeline

_OF_BATTERY = ("voltage", "current", "state_of_charge", "temperature")
_PREFIX = "battery."


class StateEdits:
    """Edits messages that hold ``states``, a ``battery`` or both. What is not modelled stays the robot's."""

    def __init__(self, pipeline: Pipeline, states: FittedMessage | None, battery: FittedMessage | None) -> None:
        fitted, outputs, self._joints = states or battery, pipeline.outputs, pipeline.joint_names
        assert fitted
        fields = {key: paths for key, paths in fitted.fields.items() if states or key == "checksum"}
        if battery:
            fields |= {
                _PREFIX + key: battery.fields[key] for key in (*_OF_BATTERY, "cell_voltage") if key in battery.fields
            }
        self._fitted, self._feeders = replace(fitted, fields=fields), pipeline.config.feeders()
        self._battery = pipeline.battery_names.index(pipeline.config.messages.battery_name) if battery else 0
        self._cells, self._capacities = outputs.cells[0], outputs.capacity[0]
        rows = {key: getattr(outputs, key)[0] for key in _OF_BATTERY} | {"motor": outputs.motor_temperature[0]}
        self._rows = [np.zeros(1, np.float32), *rows.values()]
        self._starts = dict(zip(rows, np.cumsum([len(row) for row in self._rows]).tolist(), strict=False))
        self._values = np.concatenate(self._rows)
        self._unmodelled, self._load = b"", Layouts(self._fitted, self._plan).load

    def message(self, data: bytes) -> bytes:
        """Return a message with the last tick's values. Raises `BadMessage`."""
        np.concatenate(self._rows, out=self._values)
        if (unmodelled := np.isnan(self._values).tobytes()) != self._unmodelled:
            self._unmodelled, self._load = unmodelled, Layouts(self._fitted, self._plan).load
        buffer, checksum, (sources, factors, least, most, numbers, whole), writes = self._load(data)
        np.divide(self._values.take(sources), factors, out=numbers)
        np.rint(np.minimum(np.maximum(whole, least, out=whole), most, out=whole), out=whole)
        for body, items, some in writes:
            body[items] = some
        if checksum:
            checksum.renew()
        return bytes(buffer)

    def _plan(self, layout: Layout) -> tuple[Any, ...]:
        """Lay all numbers out in one array, the whole ones first, so that each step of their conversion is one call."""
        entries = sorted(
            (cells.dtype.kind == "f", cells.dtype.str, item, factor, source)
            for cells, sources in self._targets(layout)
            for item, factor, source in zip(cells.items.tolist(), cells.factors.tolist(), sources, strict=False)
            if not math.isnan(self._values[source])
        )
        numbers, writes, start = np.zeros(len(entries)), [], 0
        for code, group in groupby(entries, lambda entry: entry[1]):
            cells = Cells(np.dtype(code), np.array([entry[2] for entry in group]), numbers)
            writes.append((cells.body(layout.message), cells.items, numbers[start : (start := start + len(cells))]))
        ranges = np.array([whole_range(code) for is_real, code, *_ in entries if not is_real]).reshape(-1, 2)
        sources, factors = np.array([entry[4] for entry in entries], np.intp), np.array([entry[3] for entry in entries])
        checksum = Checksum(self._fitted, layout) if "checksum" in self._fitted.fields else None
        return layout.buffer, checksum, (sources, factors, *ranges.T.copy(), numbers, numbers[: len(ranges)]), writes

    def _targets(self, layout: Layout) -> Iterator[tuple[Cells, Sequence[int]]]:
        """Yield cells, and the place of each one's value among the outputs. The first of those is 0."""
        starts, places = self._starts, joint_places(layout, self._fitted.slots, self._joints)
        for key in layout.cells.keys() & {"temperature", "voltage"}:
            cells = layout.joined(key)
            for number, (joint, feeder) in enumerate(zip(self._joints, self._feeders, strict=True)):
                if places.get(joint, len(cells)) < len(cells) and (key == "temperature" or feeder >= 0):
                    source = starts["motor"] + number if key == "temperature" else starts["voltage"] + feeder
                    yield cells[[places[joint]]], [source]
        for key in _OF_BATTERY:
            for cells in layout.cells.get(_PREFIX + key, ()):
                yield cells, [starts[key] + self._battery] * len(cells)
        for cells in layout.cells.get(_PREFIX + "cell_voltage", ()):
            if not math.isnan(self._capacities[self._battery]):  # else it has no cells
                count = int(self._cells[self._battery])
                sources = [starts["voltage"] + self._battery] * count + [0] * len(cells)
                yield replace(cells, factors=cells.factors * count), sources


class StateRelay(TopicReader):
    """Reads the robot's states for a loop, and gives ``send`` each one as its tick leaves it."""

    def __init__(
        self,
        topic: Topic,
        loop: Loop,
        states: FittedMessage,
        battery: FittedMessage | None,
        send: Callable[[bytes], None],
    ) -> None:
        super().__init__(topic, loop, MappedDecoder(states, loop.settings.joints).decode)
        self._edit, self._send = StateEdits(loop.pipeline, states, battery).message, send

    def read(self, data: bytes, now: int) -> None:
        """Take a state. One that cannot be used is counted, and not passed on."""
        try:
            self._deliver(self.decode(data), now)
            self._send(self._edit(data))
        except BadMessage as cause:
            self._loop.drop(self.topic.tail, cause)
