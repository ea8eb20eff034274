"""What the demo's recordings show: figures for each pack, a table, and the plot."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from actuator_sim.loop.loop import Listener
from actuator_sim.loop.topics import BATTERY_STATE, COMMANDS, DEMANDS, EFFORTS, IMU, LIMITS, ODOMETRY, STATES
from actuator_sim.offline.bag_reader import Bag
from actuator_sim.offline.bag_traces import read_bag
from actuator_sim.offline.bag_writer import standard_types
from actuator_sim.offline.playback import Playback, playback_pipeline
from actuator_sim.report import cause_marks
from actuator_sim.report.figure import BLUE, GREY, RED, Array, Line, Mark, Panel, Row, save_figure
from actuator_sim.report.output import shown, table_text
from actuator_sim.report.traces import Traces
from actuator_sim.report.trips import COMPUTER, UNDERVOLTAGE

TOPICS = {
    row.public.name: row.public for row in (STATES, COMMANDS, EFFORTS, DEMANDS, LIMITS, BATTERY_STATE, IMU, ODOMETRY)
}
"""What the demo records. Every type here starts with a header."""

_SHORTFALL = 0.5
"""Effort [N·m] by which a motor must miss the demand to count as falling short."""
_TRACKING_LIMIT = 0.5
"""Position error [rad] past which a joint has lost the routine. Sag under load and lag come to about half of it."""


@dataclass(frozen=True)
class Headroom:
    """As ``actuator_sim replay`` finds it in a run's bag, tick by tick. ``time`` is in seconds from the first."""

    time: Array
    needed_voltage: Array
    """The bus voltage at which every motor would just deliver its demand; NaN while no driver is on."""
    least: float | None
    """The least [V] by which the bus was above that; ``None`` if no motor ran."""


@dataclass(frozen=True)
class PackRun:
    """One pack's run. Each ``*_time`` is in seconds from the start; joint arrays are (ticks, joints)."""

    joints: list[str]
    effort_time: Array
    demanded: Array
    delivered: Array
    headroom: Headroom
    position_error: Array
    battery_time: Array
    voltage: Array
    current: Array
    """Positive when discharging."""
    height_time: Array
    height: Array
    traces: Traces
    """As `actuator_sim plot` reads the bag, with the trips that the node reported."""

    @property
    def shortfall(self) -> Array:
        """How far each joint's effort is from its demand [N·m]."""
        return np.abs(self.demanded - self.delivered)

    @property
    def keeps_up(self) -> bool:
        """Whether every joint followed the routine throughout, with no trip."""
        return bool(np.abs(self.position_error).max() < _TRACKING_LIMIT) and not cause_marks.trips(self.traces)


def decode(topic: str, data: bytes) -> Any:
    """Return the message that ``data``, from one of ``TOPICS``, holds."""
    return standard_types().deserialize_cdr(data, TOPICS[topic].type)


def replay_headroom(bag: Path, parameters: Sequence[Path], node: str) -> Headroom:
    """Replay ``bag`` through the set-up of one battery that these files give the node of this name."""
    ticks: list[tuple[float, float, float]] = []

    class TickNotes(Listener):
        def effort(self, stamp: int) -> None:
            window = pipeline.statistics.since_message
            ticks.append((stamp / 1e9, pipeline.outputs.voltage[0, 0], window.field("joint", "least_headroom").min()))
            window.clear()

    with Bag([bag]) as opened:
        playback = Playback(parameters, opened, node=node)
        pipeline = playback_pipeline(playback.config)
        playback.play(pipeline, TickNotes(), "Replaying", keep=False)
    time, voltage, headroom = np.array(ticks).T
    running = np.isfinite(headroom)
    least = float(headroom[running].min()) if running.any() else None
    return Headroom(time - time[0], np.where(running, voltage - headroom, np.nan), least)


def read_traces(bag: Path, namespace: str) -> Traces:
    """Return the signals of a run's bag."""
    with Bag([bag]) as opened:
        return read_bag(opened, (), (), namespace, correction=False)


def read_run(
    recording: Mapping[str, Mapping[int, bytes]], start: int, joints: list[str], headroom: Headroom, traces: Traces
) -> PackRun:
    """Decode a recording: for each of ``TOPICS``, serialised messages by stamp [ns], in order, from ``start``."""

    def read(topic: str, stamps: list[int]) -> list[Any]:
        return [decode(topic, recording[topic][stamp]) for stamp in stamps]

    def seconds(stamps: list[int]) -> Array:
        return np.array([(stamp - start) / 1e9 for stamp in stamps])

    def by_joint(messages: list[Any], field: str) -> Array:
        order = [messages[0].name.index(name) for name in joints]
        return np.array([getattr(message, field)[order] for message in messages])

    each_tick = ("joint_states", "joint_efforts", "actuator_sim/demanded_efforts")
    ticks = sorted(set.intersection(*(set(recording[topic]) for topic in each_tick)))
    states, efforts, demands = (read(topic, ticks) for topic in each_tick)
    command_stamps, battery_stamps, odom_stamps = (
        list(recording[t]) for t in ("joint_commands", "battery_state", "odom")
    )
    in_force = np.maximum(np.searchsorted(command_stamps, ticks, side="right") - 1, 0)
    targets = by_joint(read("joint_commands", command_stamps), "position")[in_force]
    battery = read("battery_state", battery_stamps)
    return PackRun(
        joints=joints,
        effort_time=seconds(ticks),
        demanded=by_joint(demands, "effort"),
        delivered=by_joint(efforts, "effort"),
        headroom=headroom,
        position_error=targets - by_joint(states, "position"),
        battery_time=seconds(battery_stamps),
        voltage=np.array([message.voltage for message in battery]),
        current=np.array([-message.current for message in battery]),
        height_time=seconds(odom_stamps),
        height=np.array([message.pose.pose.position.z for message in read("odom", odom_stamps)]),
        traces=traces,
    )


def figures(run: PackRun) -> dict[str, Any]:
    """Return the figures of one run, in SI units. A ``*_time`` is None for what never happened."""
    shortfall = run.shortfall.max(axis=1)
    short, trips, lowest = shortfall > _SHORTFALL, cause_marks.trips(run.traces), float(run.voltage.min())
    off = float(run.battery_time[run.voltage.argmin()]) if lowest == 0 else None
    tripped = trips[0]["first_time"] if trips else None
    # Drivers trip a tick late, so that tick's dip is deeper than a real one.
    if off is None and any(trip["cause"] == UNDERVOLTAGE for trip in trips):
        lowest = float(np.nanmin(run.traces.signals["level"][UNDERVOLTAGE][1]))
    return {
        "keeps_up": run.keeps_up,
        "voltage_headroom": run.headroom.least,
        "mean_voltage": float(run.voltage.mean()),
        "lowest_voltage": lowest,
        "peak_current": float(run.current.max()),
        "energy": float(np.sum((run.voltage * run.current)[1:] * np.diff(run.battery_time))),
        "first_shortfall_time": float(run.effort_time[short.argmax()]) if short.any() else None,
        "trips": trips,
        "first_trip_time": tripped,
        "first_cutoff_time": off,
        "brown_out_time": min((time for time in (tripped, off) if time is not None), default=None),
        "shortfall_share": float(short.mean()),
        "peak_shortfall": float(shortfall.max()),
        "peak_position_error": float(np.abs(run.position_error).max()),
        "final_height": float(run.height[-1]),
    }


_TABLE = (
    ("mean bus voltage", "mean_voltage", "{:.1f} V"),
    ("lowest bus voltage", "lowest_voltage", "{:.1f} V"),
    ("peak current", "peak_current", "{:.1f} A"),
    ("energy from the pack", "energy", "{:.0f} J"),
    ("motors first fall short at", "first_shortfall_time", "{:.2f} s"),
    ("the pack switches off at", "first_cutoff_time", "{:.2f} s"),
    ("time spent short of demand", "shortfall_share", "{:.0%}"),
    ("largest shortfall", "peak_shortfall", "{:.1f} N·m"),
    ("largest position error", "peak_position_error", "{:.2f} rad"),
    ("body height at the end", "final_height", "{:.2f} m"),
)


def _verdict(keeps_up: bool) -> str:
    return "keeps up" if keeps_up else "fails"


def _first_trip(trips: Sequence[Mapping[str, Any]]) -> str:
    return f"{trips[0]['cause']} at {trips[0]['first_time']:.2f} s" if trips else ""


def _title(name: str, run: PackRun) -> str:
    tripped = any(trip["cause"] != COMPUTER for trip in cause_marks.trips(run.traces))
    return f"{name.capitalize()} pack: {'drivers trip, ' * tripped}the robot {_verdict(run.keeps_up)}"


def describe(summary: Mapping[str, Any]) -> str:
    """Return the demo's summary as a table with a column for each pack, and where the files are."""
    packs = summary["packs"]
    rows = [
        ["", *(f"{name} pack" for name in packs)],
        ["the robot", *(_verdict(p["keeps_up"]) for p in packs.values())],
        ["first trip", *(_first_trip(p["trips"]) or "none" for p in packs.values())],
        [
            "least voltage headroom",
            *("-" if p["trips"] else shown(p["voltage_headroom"], "{:+.1f} V") for p in packs.values()),
        ],
    ]
    for label, key, form in _TABLE:
        rows.append([label, *(shown(pack[key], form) for pack in packs.values())])
    bags = "  ".join(pack["bag"] for pack in packs.values())
    return f"\n{table_text(rows)}\n\nPlot: {summary['plot']}\nBags: {bags}"


def plot(path: Path, runs: Mapping[str, PackRun]) -> None:
    """Plot the runs side by side, showing the joint that works hardest in the first, which is the reference."""
    (reference_name, reference), *_ = runs.items()
    joint = int(np.abs(reference.delivered).sum(axis=0).argmax())
    voltage, effort, height = [], [], []
    for run in runs.values():
        color = BLUE if run.keeps_up else RED
        needed = Line(run.headroom.time, run.headroom.needed_voltage, "motors need", GREY, width=0.9)
        off = figures(run)["first_cutoff_time"]
        marks = cause_marks.trip_marks(run.traces)
        levels = cause_marks.level_lines(run.traces, [UNDERVOLTAGE], cutoff=off is not None)
        if off is not None:
            marks.insert(0, Mark(f"the pack switches off at {off:.2f} s", np.array([off]), np.array([off])))
        bus = Line(run.battery_time, run.voltage, "bus", color, width=2)
        voltage.append(Panel([bus, needed, *levels], legend_above=True, marks=marks))
        demanded = Line(run.effort_time, run.demanded[:, joint], "demanded", GREY, width=3)
        delivered = Line(run.effort_time, run.delivered[:, joint], "delivered", color)
        gap = "shortfall" if run.shortfall.max() > _SHORTFALL else ""
        effort.append(Panel([demanded, delivered], gap=gap, marks=marks))
        ghost = Line(reference.height_time, reference.height, f"on the {reference_name} pack", GREY, dashed=True)
        own = Line(run.height_time, run.height, color=color)
        height.append(Panel([own] if run is reference else [ghost, own], marks=marks))
    rows = [
        Row("voltage (V)", voltage, from_zero=True),
        Row(f"{reference.joints[joint]} effort (N·m)", effort),
        Row("body height (m)", height, from_zero=True),
    ]
    save_figure(path, rows, [_title(name, run) for name, run in runs.items()])
