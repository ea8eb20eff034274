"""A robot's log that is a table, as the messages that a bag of the same run would hold."""

from __future__ import annotations

import heapq
import math
from collections.abc import Collection, Iterator
from operator import itemgetter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy.integrate import cumulative_trapezoid

from actuator_sim.config.schema import Config
from actuator_sim.errors import UserError, suggest
from actuator_sim.loop.topics import COMMANDS, FIELDS, FLOAT, JOINT_STATE, STATES
from actuator_sim.loop.wire import LAST_TIME, JointStateWriter, float_message
from actuator_sim.offline.bag_reader import Bag, Message, RecordedTopic
from actuator_sim.offline.stamps import SECOND, Flags, Times
from actuator_sim.offline.table import Array
from actuator_sim.offline.table_columns import read_columns
from actuator_sim.report.output import listing

_LEAST_GAP = 0.25  # s without a column's values, under which they are always interpolated
_LOST = 5  # of its usual steps, likewise


class TableBag(Bag):
    """Its topics are ``joint_states`` and each ``BATTERY/load_current``. ``stamps`` [ns] has each row's time.

    Only the joints of ``config`` are taken. ``decimal`` is as for `read_columns`. For a body that is
    ``following`` it, efforts do not count, every row is a state, and the targets are the topic ``joint_commands``.
    """

    kind = "table"

    def __init__(self, path: Path, config: Config, decimal: str | None = None, following: bool = False) -> None:
        super().__init__([path])
        names = [*config.settings.joints, *(battery.name for battery in config.batteries)]
        self.columns = columns = read_columns(path, decimal, following, names)
        self.notes += columns.notes
        first, last = columns.time[[0, -1]]
        start = round(first * 1e6) * 1000 if first >= 1 and last * SECOND < LAST_TIME else SECOND
        self.stamps: Times = start + 1000 * np.rint((columns.time - first) * 1e6).astype(np.int64)
        self._commanded, self._targets = self._joint_targets(config)
        self._joints = self._moving_joints(config)
        if not following:
            self._check_efforts(config)
        if self._commanded:
            self.topics[COMMANDS.name] = RecordedTopic(JOINT_STATE, len(self.stamps))
        self._rows, self._states = self._whole_motion() if following else self._joint_states()
        if len(self._rows):
            self.topics[STATES.name] = RecordedTopic(JOINT_STATE, len(self._rows))
        self._loads = {
            f"{name}/load_current": cells for name, cells in self.of_batteries("load_current", config).items()
        }
        self.topics |= {
            name: RecordedTopic(FLOAT, int(np.isfinite(cells).sum())) for name, cells in self._loads.items()
        }

    def __enter__(self) -> TableBag:
        return self

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        """Yield the messages of these topics. A row's other loads and commands come before its state."""
        streams = [self._load_messages(name) for name in self._loads if name in topics]
        if COMMANDS.name in topics:
            streams.append(_joint_messages(COMMANDS.name, self._commanded, self._targets, self.stamps))
        if STATES.name in topics:
            streams.append(_joint_messages(STATES.name, self._joints, self._states, self.stamps[self._rows]))
        return iter(heapq.merge(*streams, key=itemgetter(1)))

    def of_batteries(self, quantity: str, config: Config) -> dict[str, Array]:
        """Return a quantity's columns by the set-up's batteries. If each has just one, its name does not matter."""
        values, known = self.columns.values, [battery.name for battery in config.batteries]
        named = list(dict.fromkeys(name for kind in ("voltage", "current", "load_current") for name in values[kind]))
        names = {named[0]: known[0]} if len(named) == len(known) == 1 else {name: name for name in known}
        for name in values[quantity].keys() - names.keys():
            unknown = f"{name}/{quantity} is not used: the set-up has no such battery. {suggest(name, known)}"
            note = unknown if known else f"the columns of {name} are not used: add a battery to the set-up"
            self.notes += [note] * (note not in self.notes)
        return {names[name]: cells for name, cells in values[quantity].items() if name in names}

    def _joint_targets(self, config: Config) -> tuple[list[str], dict[str, Array]]:
        """Return the joints that have targets, and those as `FIELDS`. An empty cell holds the target above it."""
        given = {field: named for field in FIELDS if (named := self.columns.values[f"target_{field}"])}
        names = list(dict.fromkeys(joint for named in given.values() for joint in named))
        joints = [joint for joint in config.settings.joints if joint in names]
        if names and not joints:
            raise UserError(f"{self.name} has targets only of {listing(names)}. Make 'joints' match")
        if unused := [name for name in names if name not in joints]:
            self.notes.append(f"the targets of {listing(unused)} are not used: the set-up lacks these joints")
        rows, absent = np.arange(len(self.stamps))[:, None], np.full(len(self.stamps), math.nan)
        targets = {}
        for field, named in given.items():
            cells = np.column_stack([named.get(joint, absent) for joint in joints])
            targets[field] = np.take_along_axis(cells, np.maximum.accumulate(rows * ~np.isnan(cells)), axis=0)
        return joints, targets

    def _moving_joints(self, config: Config) -> list[str]:
        moving, joints = {**self.columns.values["position"], **self.columns.values["velocity"]}, config.settings.joints
        found = [joint for joint in joints if joint in moving]
        if joints and not found and not self._commanded:
            held = f"only of {listing(moving)}. Make 'joints' match" if moving else "and a log needs one of the two"
            raise UserError(f"{self.name} has no JOINT/velocity or JOINT/position of {listing(joints)}, {held}")
        if others := [joint for joint in moving if joint not in joints]:
            self.notes.append(f"the set-up lacks these joints of {self.paths[0].name}: {listing(others)}")
        return found

    def _check_efforts(self, config: Config) -> None:
        given, efforts = self.columns.effort_units, self.columns.values["effort"]
        for group in config.groups:
            unit = group.joint.column("measured_effort_unit")[0]
            for joint in (joint for joint in group.joints if given.get(joint, unit) != unit):
                raise UserError(
                    f"{self.name}: the header gives {joint}/effort another unit than the set-up does. "
                    f"Set actuators.{group.name}.measured_effort_unit to {given[joint]}"
                )
        bare = [joint for joint in self._joints if joint not in efforts]
        if bare and bare != self._joints and config.settings.effort_source != "motion":
            self.notes.append(f"{self.paths[0].name} has no effort of {listing(bare)}, which draw nothing")

    def _joint_states(self) -> tuple[Times, dict[str, Array]]:
        """Return the rows that are states, and their `FIELDS` with the shape (rows, joints)."""
        time, values = self.columns.time, self.columns.values
        held = {
            (field, joint): values[field][joint] for field in FIELDS for joint in self._joints if joint in values[field]
        }
        measured, known = np.zeros(len(time), bool), np.ones(len(time), bool)
        states = {field: np.full((len(time), len(self._joints)), math.nan) for field, _ in held}
        for (field, joint), cells in held.items():
            filled, bridged = _fill(time, cells, math.tau if field == "position" else math.inf)
            states[field][:, self._joints.index(joint)] = filled
            measured |= np.isfinite(cells)
            if field != "position" or ("velocity", joint) not in held:
                known &= bridged
        if "position" in states:  # the node would count a missing one as a bad message
            states["position"][:, [("position", joint) not in held for joint in self._joints]] = 0.0
        if (measured & ~known).any():
            sparse = max(held, key=lambda key: (np.isnan(held[key]) & measured & ~known).sum())
            gaps = f"long gaps, most of all in {sparse[1]}/{sparse[0]}"
            if not (measured & known).any():
                raise UserError(f"{self.name}: in no row are all joints known, since it has {gaps}")
            self.notes.append(f"{(measured & ~known).sum()} rows of {self.paths[0].name} are left out: it has {gaps}")
        return self._last_of_each_time(np.flatnonzero(measured & known), states)

    def _whole_motion(self) -> tuple[Times, dict[str, Array]]:
        """Do as `_joint_states`, but bridge every gap. A joint that has only a velocity moves on from 0."""
        time, values = self.columns.time, self.columns.values
        states = {field: np.full((len(time), len(self._joints)), math.nan) for field in FIELDS[:2]}
        for number, joint in enumerate(self._joints):
            if joint in values["velocity"]:
                states["velocity"][:, number] = speed = _fill(time, values["velocity"][joint], math.inf)[0]
                states["position"][:, number] = cumulative_trapezoid(speed, time, initial=0)
            if joint in values["position"]:
                states["position"][:, number] = _fill(time, values["position"][joint], math.tau)[0]
        if unplaced := [joint for joint in self._joints if joint not in values["position"]]:
            self.notes.append(f"{self.paths[0].name} has no position of {listing(unplaced)}, so they start at 0")
        given = {field: table for field, table in states.items() if not np.isnan(table).all()}
        return self._last_of_each_time(np.arange(len(time) * bool(given)), given)

    def _last_of_each_time(self, rows: Times, states: dict[str, Array]) -> tuple[Times, dict[str, Array]]:
        rows = rows[np.diff(self.stamps[rows], append=LAST_TIME) > 0]
        return rows, {field: table[rows] for field, table in states.items()}

    def _load_messages(self, name: str) -> Iterator[Message]:
        cells, topic = self._loads[name], SimpleNamespace(topic=name)
        for stamp, value in zip(self.stamps[np.isfinite(cells)].tolist(), cells[np.isfinite(cells)], strict=True):
            yield topic, stamp, float_message(value)


def _joint_messages(name: str, joints: list[str], tables: dict[str, Array], stamps: Times) -> Iterator[Message]:
    """Yield a JointState for each stamp. ``tables`` has some of `FIELDS`, with the shape (stamps, joints)."""
    writer, topic = JointStateWriter(joints, list(tables)), SimpleNamespace(topic=name)
    fields = [(getattr(writer, field), table) for field, table in tables.items()]
    for row, stamp in enumerate(stamps.tolist()):
        for view, table in fields:
            view[:] = table[row]
        yield topic, stamp, writer.message(stamp)


def _fill(time: Array, cells: Array, turn: float) -> tuple[Array, Flags]:
    """Return a column with its empty cells interpolated, and the rows that lie in no long gap.

    Where it leaps by about a ``turn``, it takes the short way.
    """
    known = np.isfinite(cells)
    if known.all():
        return cells, known
    times, values = time[known], cells[known]
    steps = np.diff(times)
    longest = max(_LEAST_GAP, _LOST * float(np.median(steps))) if len(steps) else _LEAST_GAP
    ends = np.concatenate(([time[0]], times, [time[-1]]))
    after = np.searchsorted(times, time) + 1
    if np.ptp(values) < turn + 0.01 < math.inf:
        cells = np.full(len(cells), math.nan)
        cells[known] = values = np.unwrap(values, 0.75 * turn)
    return np.where(known, cells, np.interp(time, times, values)), known | (ends[after] - ends[after - 1] <= longest)
