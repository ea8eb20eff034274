"""One figure of a run: voltage, current, charge, limits and trips, and demanded against delivered effort."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from actuator_sim.config.patterns import select_joints
from actuator_sim.errors import UserError
from actuator_sim.report import cause_marks
from actuator_sim.report.figure import BLUE, GREY, RED, Line, Panel, Row
from actuator_sim.report.traces import Traces
from actuator_sim.report.trips import UNDERVOLTAGE, trip_event

MAX_JOINTS = 12
_NOTICEABLE = 1e-3  # a shortfall under this share of the joint's largest demand is rounding
_REACH = 4  # times the largest delivered effort: a demand beyond that would flatten it


def _peaks(traces: Traces, quantity: str) -> dict[str, float]:
    return {name: float(np.nanmax(np.abs(values))) for name, (_, values) in traces.signals.get(quantity, {}).items()}


def _travels(traces: Traces, quantity: str) -> dict[str, float]:
    return {name: float(np.nanstd(values)) for name, (_, values) in traces.signals.get(quantity, {}).items()}


def shortfalls(traces: Traces) -> dict[str, float]:
    """Return the largest gap [N·m] between demand and delivery, for each joint that has one."""
    demands = _peaks(traces, "demanded_effort")
    return {name: gap for name, gap in _peaks(traces, "shortfall").items() if gap > _NOTICEABLE * demands.get(name, 0)}


def choose_joints(traces: Traces, patterns: Sequence[str]) -> list[str]:
    """Return the joints that match, or else the one that fell shortest, worked hardest or moved most."""
    efforts = [_peaks(traces, quantity) for quantity in ("effort", "demanded_effort", "measured_effort")]
    motions = [_travels(traces, "position"), _peaks(traces, "velocity"), _travels(traces, "target_position")]
    commands = [_peaks(traces, quantity) for quantity in ("target_velocity", "target_effort")]
    rankings = [ranks for ranks in (shortfalls(traces), *efforts, *motions, *commands) if ranks]
    if not patterns:
        best = [ranks for ranks in rankings if any(ranks.values())] or rankings
        return [max(best[0], key=best[0].__getitem__)] if best else []
    known = list(dict.fromkeys(name for ranks in rankings[::-1] for name in ranks))
    chosen = dict.fromkeys(name for pattern in patterns for name in select_joints([pattern], known, "--joint"))
    if len(chosen) > MAX_JOINTS:
        raise UserError(f"--joint: {len(chosen)} joints are too many for one figure; the limit is {MAX_JOINTS}")
    return list(chosen)


def rows(traces: Traces, joints: Sequence[str]) -> list[Row]:
    """Return a row for each quantity that the run has."""
    signals, found = traces.signals, []
    for quantity, label, scale in (
        ("voltage", "voltage (V)", 1),
        ("current", "discharge current (A)", 1),
        ("state_of_charge", "charge (%)", 100),
    ):
        packs = signals.get(quantity, {})
        lines = [
            Line(time, scale * values, *((name, None) if len(packs) > 1 else ("", BLUE)))
            for name, (time, values) in packs.items()
        ]
        levels = cause_marks.level_lines(traces) if lines and quantity == "voltage" else []
        found += [Row(label, [Panel([*lines, *levels], legend_above=bool(levels))])] if lines else []
    if lanes := cause_marks.limit_lanes(traces):
        found.append(Row("limited\nby", [Panel([], lanes=lanes)]))
    short, delivered = shortfalls(traces), _peaks(traces, "effort")
    for joint in joints:
        has = {quantity for quantity, named in signals.items() if joint in named}
        if joint not in short:
            has.discard("shortfall")
        if has & {"effort", "demanded_effort", "measured_effort"}:
            has.discard("target_effort")
        if "target_position" in has or ("position" in has and "target_velocity" not in has):  # these say it already
            has -= {"velocity", "target_velocity"}
        effort = "effort (as recorded)" if "measured_effort" in has else "effort (N·m)"
        for label, styles in ((effort, _EFFORT_LINES), *_MOTION_ROWS):
            lines = [
                Line(*signals[quantity][joint], name, color, width=width)
                for quantity, name, color, width in styles
                if quantity in has
            ]
            reach = _REACH * delivered.get(joint, 0) * (styles is _EFFORT_LINES) or math.inf
            found += [Row(f"{joint}\n{label}", [Panel(lines, legend_above=True)], reach=reach)] if lines else []
    marks = cause_marks.trip_marks(traces)
    return [replace(row, panels=[replace(row.panels[0], marks=marks)]) for row in found]


def figures(traces: Traces) -> dict[str, Any]:
    """Return the extremes that the figure shows, in s, V, A and N·m."""
    signals, gaps = traces.signals, shortfalls(traces)
    packs: dict[str, dict[str, float]] = {}
    for name, (time, values) in signals.get("voltage", {}).items():
        lowest = np.nanargmin(values)
        packs[name] = {"lowest_voltage": float(values[lowest]), "lowest_voltage_time": float(time[lowest])}
    for name, (_, values) in signals.get("current", {}).items():
        packs.setdefault(name, {})["peak_current"] = float(np.nanmax(values))
    for name, (_, values) in signals.get("state_of_charge", {}).items():
        first, last = values[~np.isnan(values)][[0, -1]].tolist()
        packs.setdefault(name, {}).update(initial_state_of_charge=first, final_state_of_charge=last)
    causes = {
        "limited_by": [lane.label for lane in cause_marks.limit_lanes(traces)],
        "trips": cause_marks.trips(traces),
    }
    return {"duration": traces.duration, "batteries": packs, "peak_shortfall": gaps, **causes}


def headline(found: dict[str, Any]) -> str:
    """Return what `figures` come to, in a line."""
    parts = [f"{found['duration']:.1f} s", *map(trip_event, found["trips"])]
    dips = [pack for pack in found["batteries"].values() if "lowest_voltage" in pack]
    # Drivers trip a tick late, so the dip that trips them is deeper than a real one.
    if dips and not any(trip["cause"] == UNDERVOLTAGE for trip in found["trips"]):
        dip = min(dips, key=lambda pack: pack["lowest_voltage"])
        parts.append(f"lowest {dip['lowest_voltage']:.2f} V at {dip['lowest_voltage_time']:.2f} s")
    if gaps := found["peak_shortfall"]:
        worst = max(gaps, key=gaps.get)
        parts.append(f"{worst} falls short by up to {gaps[worst]:.3g} N·m")
    if others := [cause for cause in found["limited_by"] if all(trip["cause"] != cause for trip in found["trips"])]:
        parts.append(f"limited by {', '.join(others)}")
    return "; ".join(parts)


_EFFORT_LINES = (
    ("target_effort", "commanded", GREY, 3.0),
    ("demanded_effort", "demanded", GREY, 3.0),
    ("effort", "delivered", BLUE, 1.2),
    ("shortfall", "shortfall", RED, 1.2),
    ("measured_effort", "measured", BLUE, 1.2),
)
_MOTION_ROWS = (
    ("position (rad)", (("target_position", "target", GREY, 3.0), ("position", "recorded", BLUE, 1.2))),
    ("velocity (rad/s)", (("target_velocity", "target", GREY, 3.0), ("velocity", "recorded", BLUE, 1.2))),
)
