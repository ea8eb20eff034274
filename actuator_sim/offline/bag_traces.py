"""Reads the signals of a bag, on the robot's own clock."""

from __future__ import annotations

import math
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from actuator_sim.errors import UserError
from actuator_sim.loop.decoders import read_array, read_float
from actuator_sim.loop.routes import BadMessage, JointArrays
from actuator_sim.loop.topics import BATTERY, BATTERY_VOLTAGE, DEMANDS, EFFORTS, FIELDS, LIMITS, Topic
from actuator_sim.offline import topic_search
from actuator_sim.offline.bag_reader import Bag, Column
from actuator_sim.offline.bag_writer import standard_types
from actuator_sim.offline.mapped_bag import MappedBag
from actuator_sim.offline.stamps import SECOND, own_time
from actuator_sim.report.figure import Array
from actuator_sim.report.output import listing, reading
from actuator_sim.report.traces import Collector, Signals, Traces
from actuator_sim.report.trips import LEVEL_KEY, first_met

_MATCHED = 2048  # efforts remembered while their demands are on the way
_LEAST_HOLE = SECOND // 4
_UNDATED = 1e-3  # s. In simulated time a recorder dates everything 0 until it hears of the clock
_LATE_START = 10.0  # s. A first date past this shows that such zeros are no dates
_FULLEST = 1.5  # a higher `percentage` counts to 100
_DRAINED = 0.01  # a fall of the charge that is more than noise
_DISCHARGING_SHARE = 0.9
_CHARGING = 1  # BatteryState.POWER_SUPPLY_STATUS_CHARGING

_Row = tuple[int, list[tuple[str, tuple[str, ...], Any]]]
"""A time of recording [ns], and for each quantity the names and their values."""


class _StampClock:
    """Converts times of recording to the time of one topic's stamps, in which a paused simulation stands still."""

    def __init__(self, topic: str | None) -> None:
        self._topic, self._names, self._positions = topic, list[str](), b""
        self._stamps, self._recorded, self._repeated = array("q"), array("q"), bytearray()
        self._first_date = math.inf

    def note_date(self, time: float) -> None:
        """Take the time of recording [s] of any message."""
        if _UNDATED < time < self._first_date:
            self._first_date = time

    def note_stamp(self, topic: str, time: int, layout: JointArrays) -> int:
        """Take a message. Return its time of recording [ns], which is made to rise for those that set the clock."""
        if topic != self._topic or (self._stamps and layout.names != self._names):
            return time
        stamp, positions = layout.stamp, layout.arrays[0].tobytes()
        self._repeated.append(bool(self._stamps) and (stamp, positions) == (self._stamps[-1], self._positions))
        self._recorded.append(max(time, self._recorded[-1] + 1) if self._recorded else time)
        self._stamps.append(stamp)
        self._names, self._positions = layout.names, positions
        return self._recorded[-1]

    def converter(self) -> Callable[[Array], Array]:
        """Return the conversion, of times in s."""
        first = self._first_date if _LATE_START < self._first_date < math.inf else 0.0
        if len(self._stamps) < 3:
            return lambda times: np.maximum(times, first)
        stamps, recorded = np.frombuffer(self._stamps, np.int64), np.frombuffer(self._recorded, np.int64)
        dated = np.maximum(recorded, round(first * 1e9))
        own = own_time(stamps, dated, np.array(self._repeated, bool), _LEAST_HOLE, False)
        dates, passed = recorded / 1e9, np.maximum.accumulate(own.times - own.times[0]) / 1e9

        def convert(times: Array) -> Array:
            times = np.maximum(times, min(first, dates[0]))
            return np.asarray(np.interp(times, dates, passed) + own.pace * (times - times.clip(dates[0], dates[-1])))

        return convert


class _Reader:
    """Turns topics into rows. ``joints`` are the node's, if the bag shows them. ``notes`` says what was assumed."""

    def __init__(self, bag: Bag, joints: Sequence[str], clock: _StampClock) -> None:
        self._bag, self._joints, self._clock = bag, tuple(joints), clock
        self.notes: dict[str, str] = {}
        self._charged: set[str] = set()

    def joints(self, topic: str, quantities: Sequence[str]) -> Iterator[_Row]:
        """Yield a JointState's position, velocity and effort as these quantities."""
        for _, time, layout in topic_search.layouts(self._bag, [topic]):
            names = tuple(layout.names) or self._names_for(topic, max(map(len, layout.arrays)))
            row = [(quantity, names, values) for quantity, values in zip(quantities, layout.arrays, strict=False)]
            yield self._clock.note_stamp(topic, time, layout), row

    def array(self, topic: str, quantity: str, names: Sequence[str]) -> Iterator[_Row]:
        """Yield a Float64MultiArray, whose joints are ``names`` where the user has given them."""
        for _, time, data in self._bag.messages([topic]):
            try:
                values = read_array(data)
            except BadMessage:
                continue
            yield time, [(quantity, tuple(names) or self._names_for(topic, len(values)), values)]

    def packs(self, states: Sequence[str], lows: Sequence[str]) -> Iterator[_Row]:
        """``battery_voltage`` is the lowest of its period, where BatteryState has the mean, so it is preferred."""
        names = {
            topic: (re.sub("battery_(state|voltage)$", "", topic).strip("/") or "battery",)
            for topic in (*states, *lows)
        }
        uses = Counter(names[topic] for topic in states)
        names |= {topic: (topic,) for topic in states if uses[names[topic]] > 1 and not topic.endswith("battery_state")}
        dipping = {names[topic] for topic in lows}
        for connection, time, data in self._bag.messages(names):
            name = names[connection.topic]
            try:
                if connection.topic in lows:
                    yield time, [("voltage", name, [read_float(data)])]
                    continue
                state: Any = standard_types().deserialize_cdr(data, connection.msgtype)
            except Exception:  # a damaged message fails in rosbags' generated code, with any type
                continue
            if state.power_supply_status == _CHARGING:
                self._charged.update(name)
            share = state.percentage
            if not share >= 0:  # not measured
                share = state.charge / state.capacity if state.capacity > 0 else math.nan
            values = {"voltage": state.voltage, "current": -state.current, "state_of_charge": share}
            yield time, [(key, name, [one]) for key, one in values.items() if key != "voltage" or name not in dipping]

    def mend_packs(self, signals: Signals) -> None:
        """Put right the two rules of BatteryState that drivers often break: a share of 1, and the current's sign."""
        for name, (_, charge) in signals.get("state_of_charge", {}).items():
            if np.nanpercentile(charge, 90) > _FULLEST:
                charge /= 100
                self.notes[f"{name} scale"] = f"{name} gives its percentage from 0 to 100, not 0 to 1; it is read so"
            known = charge[~np.isnan(charge)]
            if name in signals.get("current", {}) and name not in self._charged and known[0] - known[-1] > _DRAINED:
                current = signals["current"][name][1]
                if (current < 0).sum() > _DISCHARGING_SHARE * (abs(current) > 0).sum():
                    current *= -1
                    self.notes[f"{name} sign"] = f"{name} drains while its current is positive, so that is discharge"

    def _names_for(self, topic: str, count: int) -> tuple[str, ...]:
        known = count == len(self._joints)
        if count and topic not in self.notes:
            how = f"taken as {listing(self._joints)}" if known else "numbered from joint_0"
            self.notes[topic] = f"{topic} names no joints, so its values are {how}"
        return self._joints if known else tuple(f"joint_{number}" for number in range(count))


def read_bag(bag: Bag, states: Sequence[str], commands: Sequence[str], namespace: str, correction: bool) -> Traces:
    """Read the node's topics under ``namespace``, and the robot's states and commands.

    With ``correction``, ``joint_efforts`` holds delivered minus demanded effort.
    """
    space, named = f"/{namespace.strip('/')}/".replace("//", "/"), {f"/{t.split(':')[0]}" for t in (*states, *commands)}
    kept = {n: t for n, t in bag.topics.items() if f"/{n.lstrip('/')}".startswith(space) or {n, f"/{n}"} & named}
    if not kept:
        raise UserError(f"--namespace {namespace}: {bag.name} has no topic in it, only {topic_search.inventory(bag)}")
    bag.topics = kept
    efforts, demands = _output(bag, space, EFFORTS, 0), _output(bag, space, DEMANDS, 1)
    limits = _output(bag, space, LIMITS, 1)
    joints = topic_search.joints_of(bag, efforts) if efforts else None
    measured = topic_search.find_states(bag, states, joints) or _nameless(bag, topic_search.state_topics(bag))
    found = topic_search.find_commands(bag, commands, joints, measured)
    if motions := [name for name in bag.of_type(*topic_search.MOTION_TYPES) if name in found]:
        raise UserError(f"--commands {motions[0]}: holds no targets to draw. Plot the bag of `run --follow` on it")
    found = found or dict.fromkeys(_nameless(bag, topic_search.command_topics(bag, measured)))
    targets = [topic for topic, target in found.items() if target is None]
    arrays = {topic: target for topic, target in found.items() if target in FIELDS}
    orders = topic_search.given_orders(bag, commands)
    packs, lows = bag.of_type(BATTERY), topic_search.ending(bag, BATTERY_VOLTAGE)
    own_pack = bag.measured() if isinstance(bag, MappedBag) and not packs else []
    outputs = [topic for topic in (efforts, demands) if topic]
    clock = _StampClock(next(iter((*measured, *outputs, *targets)), None))
    reader, collector = _Reader(bag, joints or (), clock), Collector()
    quantities = ("position", "velocity") if efforts else ("position", "velocity", "measured_effort")
    rows = chain(
        _efforts(bag, efforts, demands, correction, clock) if outputs else (),
        *(reader.joints(topic, quantities) for topic in measured),
        *(reader.joints(topic, [f"target_{target}" for target in FIELDS]) for topic in targets),
        *(reader.array(topic, f"target_{target}", orders.get(topic, ())) for topic, target in arrays.items()),
        reader.packs(packs, lows),
        _column_rows(own_pack),
        _limits(bag, limits) if limits else (),
    )
    for time, values in reading(rows, bag.count([*outputs, *measured, *targets, *arrays, *packs, *lows])):
        clock.note_date(time / 1e9)
        for quantity, names, numbers in values:
            collector.add(quantity, names, time / 1e9, numbers)
    signals = collector.signals(clock.converter())
    if not signals:
        raise UserError(". ".join((f"{bag.name} has nothing to plot: {topic_search.inventory(bag)}", *bag.notes)))
    reader.mend_packs(signals)
    notes = (
        []
        if efforts or packs or own_pack
        else ["the bag holds none of the node's output: `replay` adds battery and effort"]
    )
    if efforts and not demands:
        notes.append("the bag has no ~/demanded_efforts, so a shortfall cannot be seen")
    if efforts and len(topic_search.ending(bag, EFFORTS)) > 1:
        notes.append(f"the efforts are those of {efforts}; --namespace chooses another node's")
    if efforts and not limits:
        notes.append("the bag has no ~/limits, so trips and the causes of a shortfall are not shown")
    return Traces(signals, [*bag.notes, *reader.notes.values(), *notes])


def _output(bag: Bag, space: str, wanted: Topic, depth: int) -> str | None:
    """Return the node's topic of this name: the only one, or the one that is ``depth`` names below its namespace."""
    found = topic_search.ending(bag, wanted)
    own = [topic for topic in found if topic.count("/") == space.count("/") + depth]
    return topic_search.only(own or found, "--namespace")


def _column_rows(columns: Sequence[Column]) -> Iterator[_Row]:
    for name, quantity, _, recorded, values in columns:
        if values.any():  # else the driver does not fill it
            for time, row in zip(recorded.tolist(), values[:, None], strict=True):
                yield time, [(quantity, (name,), row)]


def _nameless(bag: Bag, candidates: Sequence[str]) -> list[str]:
    return [topic for topic in candidates if not topic_search.joints_of(bag, topic)][:1]


def _cause_values(message: Any) -> dict[tuple[str, str], float]:
    """Return what a message of ``~/limits`` says, by a quantity of `Traces` and a cause."""
    found: dict[tuple[str, str], float] = {}
    for status in message.status:
        counts = Counter(pair.key for pair in status.values)
        found |= {(quantity, status.name): counts[quantity] for quantity in ("limited", "tripped")}
        if levels := [float(pair.value) for pair in status.values if pair.key == LEVEL_KEY]:
            found["level", status.name] = first_met(status.name, levels)
    return found


def _limits(bag: Bag, topic: str) -> Iterator[_Row]:
    """A cause that a message leaves out has ended."""
    last: dict[tuple[str, str], float] = {}
    for connection, time, data in bag.messages([topic]):
        try:
            values = _cause_values(standard_types().deserialize_cdr(data, connection.msgtype))
        except Exception:  # as for a battery's
            continue
        values = {key: math.nan if key[0] == "level" else 0 for key in last} | values
        yield time, [(key[0], (key[1],), [value]) for key, value in values.items() if value != last.get(key)]
        last = values


def _efforts(
    bag: Bag, efforts: str | None, demands: str | None, correction: bool, clock: _StampClock
) -> Iterator[_Row]:
    """An effort and a demand belong together if they have one stamp, whichever is recorded first."""
    if correction and not (efforts and demands):
        raise UserError(f"--correction needs joint_efforts and ~/demanded_efforts, and {bag.name} lacks one")
    latest: dict[str | None, dict[int, Array]] = {efforts: {}, demands: {}}
    for topic, time, layout in topic_search.layouts(bag, list(filter(None, latest))):
        stamp, names, values = layout.stamp, tuple(layout.names), layout.arrays[2].copy()
        row = [("demanded_effort", names, values)] if topic == demands else []
        row += [("effort", names, values)] if topic == efforts and not correction else []
        other = latest[demands if topic == efforts else efforts].pop(stamp, None)
        if other is None or len(other) != len(values):
            own = latest[topic]
            own[stamp] = values
            if len(own) > _MATCHED:
                latest[topic] = dict(islice(own.items(), _MATCHED // 2, None))
        elif correction:
            row += [("effort", names, values + other), ("shortfall", names, abs(values if topic == efforts else other))]
        elif stamp or topic == demands:  # where stamps are zero, only the latest effort is the demand's
            row.append(("shortfall", names, abs(values - other)))
        yield clock.note_stamp(topic, time, layout), row
