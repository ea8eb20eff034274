"""What a log measured on the real robot: its batteries' voltage and current, and its motors' temperatures."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from actuator_sim.config.schema import Config
from actuator_sim.errors import UserError, suggest
from actuator_sim.loop.decoders import read_clock
from actuator_sim.loop.topics import BATTERY
from actuator_sim.offline import topic_search as search
from actuator_sim.offline.bag_reader import Bag, Column
from actuator_sim.offline.bag_writer import standard_types
from actuator_sim.offline.mapped_bag import MappedBag
from actuator_sim.offline.recording import Recording
from actuator_sim.report.figure import Array
from actuator_sim.report.output import listing

UNITS = {"voltage": "V", "current": "A", "temperature": "°C"}
"""Of the quantities that are compared. A current is positive when the battery discharges."""

_TEMPERATURE = "sensor_msgs/msg/Temperature"
_PLAUSIBLE = {"voltage": (0.0, 1e4), "current": (-1e5, 1e5), "temperature": (-100.0, 400.0)}
_MOSTLY = 0.9
_CHARGING, _UNKNOWN = 1, 0  # of a BatteryState's enumerations


@dataclass(frozen=True)
class Readings:
    """One sensor's ``values``, at each ``time`` [s] since the first tick. ``column`` is its battery's or joint's."""

    owner: str
    quantity: str
    column: int
    time: Array
    values: Array

    @property
    def name(self) -> str:
        """As a table's column."""
        return f"{self.owner}/{self.quantity}"


def read_readings(recording: Recording, config: Config, chosen: Sequence[str] = ()) -> list[Readings]:
    """Return what was measured while there were states, and add to the notes. ``chosen`` are ``[BATTERY=]TOPIC``."""
    bag, notes, found = recording.bag, recording.notes, []
    if bag.kind == "table":
        if chosen:
            raise UserError(f"--battery chooses a bag's topic, and {bag.name} is a table")
        columns = _table_columns(bag, config)
    else:
        columns, standard = _mapped_columns(bag, config, chosen)
        topics = _battery_topics(recording, config, standard, notes) if standard or not chosen else {}
        topics = {name: topic for name, topic in topics.items() if all(name != owner for owner, *_ in columns)}
        columns += [*_battery_columns(bag, topics, notes), *_temperature_columns(bag, config)]
    for owner, quantity, stamps, recorded, values in columns:
        owners = config.settings.joints if quantity == "temperature" else [one.name for one in config.batteries]
        time, (low, high) = recording.played_times(stamps, recorded), _PLAUSIBLE[quantity]
        counted, sound = np.isfinite(time) & ~np.isnan(values), (values > low) & (values < high)
        if not values[counted].any():  # a field that the driver does not fill
            continue
        if junk := int((counted & ~sound).sum()):
            notes.append(f"{junk} of the readings of {owner}/{quantity} cannot be true, and are left out")
        if (kept := counted & sound).any():
            found.append(Readings(owner, quantity, owners.index(owner), time[kept], values[kept]))
    return found


def _mapped_columns(bag: Bag, config: Config, chosen: Sequence[str]) -> tuple[list[Column], Sequence[str]]:
    """Return what the mapped messages measured, and those of the ``chosen`` batteries that are not among them."""
    if not isinstance(bag, MappedBag):
        return [], chosen
    own = [text for text in chosen if bag.is_mapped_battery(text.rpartition("=")[2])]
    others = [text for text in chosen if text not in own]
    replaced = not own and any(text.rpartition("=")[0] in ("", config.messages.battery_name) for text in others)
    columns = bag.measured(None if replaced else [text.rpartition("=")[2] for text in own], heat=True)
    return [column for column in columns if column[1] in UNITS], others


def _table_columns(table: Any, config: Config) -> list[Column]:
    named = {quantity: table.of_batteries(quantity, config) for quantity in ("voltage", "current")}
    heat = table.columns.values["temperature"]
    named["temperature"] = {joint: heat[joint] for joint in config.settings.joints if joint in heat}
    return [
        (owner, quantity, table.stamps, table.stamps, cells)
        for quantity, columns in named.items()
        for owner, cells in columns.items()
    ]


def _decoded(bag: Bag, topic: str) -> Iterator[tuple[int, int, Any]]:
    """Yield the stamp and the time of recording [ns] of each sound message, and the message."""
    for connection, time, data in bag.messages([topic]):
        try:
            yield read_clock(data), time, standard_types().deserialize_cdr(data, connection.msgtype)
        except Exception:  # a damaged message fails in rosbags' generated code, with any type
            continue


def _is_emulated(state: Any) -> bool:
    """Return whether a BatteryState is the node's, or a replay's: no driver fills all its fields just so."""
    cells = np.asarray(state.cell_voltage)
    sums = (state.capacity, state.percentage * state.capacity), (state.design_capacity, state.charge)
    return bool(
        state.location
        and not (state.serial_number or state.header.frame_id)
        and state.power_supply_technology == _UNKNOWN != state.power_supply_status
        and len(state.cell_temperature) == len(cells)
        and bool(len(cells)) != math.isnan(state.capacity)
        and np.allclose(cells * len(cells), state.voltage, rtol=1e-5)
        and np.allclose(*sums, rtol=1e-5, equal_nan=True)
    )


def _battery_topics(recording: Recording, config: Config, chosen: Sequence[str], notes: list[str]) -> dict[str, str]:
    """Return the topic of each battery that was measured."""
    bag, known = recording.bag, [battery.name for battery in config.batteries]
    pairs = (text.rpartition("=") for text in chosen)
    given = [(name, search.named_topic(bag, topic, "--battery", [BATTERY])) for name, _, topic in pairs]
    places: dict[str, str] = {}
    for topic in [topic for _, topic in given] or bag.of_type(BATTERY):
        if real := next((state for *_, state in _decoded(bag, topic) if not _is_emulated(state)), None):
            places[topic] = real.location
        elif given:
            raise UserError(f"--battery {topic}: that is actuator_sim's own emulated battery, and no measurement")
        else:
            notes.append(f"{topic} is actuator_sim's own emulated battery, so it is not taken for a measurement")
    for name, topic in given:
        if name not in known and (name or len(known) != 1):
            raise UserError(f"--battery {topic}: write BATTERY=TOPIC. {suggest(name, known)}")
    if given:
        return {name or known[0]: topic for name, topic in given}
    topics = {}
    for name in known:
        own = [topic for topic, place in places.items() if name == place or name in topic.split("/")]
        if len(found := own or (search.nearby(list(places), recording.states) if len(known) == 1 else [])) == 1:
            topics[name] = found[0]
    if known and (left := [topic for topic in places if topic not in topics.values()]):
        notes.append(f"no battery of the set-up is compared with {listing(left)}: --battery BATTERY=TOPIC chooses")
    return topics


def _battery_columns(bag: Bag, topics: dict[str, str], notes: list[str]) -> Iterator[Column]:
    for name, topic in topics.items():
        rows = [
            (stamp, time, state.voltage, -state.current, state.power_supply_status == _CHARGING)
            for stamp, time, state in _decoded(bag, topic)
            if not _is_emulated(state)
        ]
        stamps, recorded, voltage, current, charging = map(np.array, zip(*rows, strict=True))
        if not charging.any() and (current < 0).sum() > _MOSTLY * (abs(current) > 0).sum():
            current = -current
            notes.append(f"the current of {topic} is positive though it is not charging, so that is discharge")
        yield from ((name, "voltage", stamps, recorded, voltage), (name, "current", stamps, recorded, current))


def _temperature_columns(bag: Bag, config: Config) -> Iterator[Column]:
    """A Temperature is a motor's if its frame, or a part of its topic's name, is the joint."""
    joints, rows = set(config.settings.joints), defaultdict(list)
    for topic in bag.of_type(_TEMPERATURE):
        for stamp, time, message in _decoded(bag, topic):
            if joint := next((name for name in (message.header.frame_id, *topic.split("/")) if name in joints), None):
                rows[joint].append((stamp, time, message.temperature))
    for joint, some in rows.items():
        stamps, recorded, values = map(np.array, zip(*sorted(some, key=lambda row: row[1]), strict=True))
        yield joint, "temperature", stamps, recorded, values
