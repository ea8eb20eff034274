"""What a plot shows of trips and of the other causes of a shortfall: marks, lanes and trip levels."""

from __future__ import annotations

from collections.abc import Collection
from itertools import cycle
from typing import Any

import numpy as np

from actuator_sim.report.figure import PURPLE, Array, Line, Mark
from actuator_sim.report.traces import Traces
from actuator_sim.report.trips import CUTOFF, level_name, trip_event

_FINEST = 1 / 4000  # of a run: a shorter gap between two bars is not drawn
_NEAR = 0.3  # a level that the bus stayed further from, as a share of its highest voltage, would only flatten the line
_LEVEL_COLORS = PURPLE, "#009e73", "#e69f00"


def trips(traces: Traces) -> list[dict[str, Any]]:
    """Return each trip's ``cause``, ``first_time`` [s], ``count`` and ``most_joints`` at once, the earliest first."""
    found: list[dict[str, Any]] = [
        {"cause": cause, "first_time": float(starts[0]), "count": len(starts), "most_joints": int(joints.max())}
        for cause, (time, joints) in traces.signals.get("tripped", {}).items()
        if len(starts := time[np.diff(joints, prepend=0) > 0])
    ]
    return sorted(found, key=lambda trip: trip["first_time"])


def trip_marks(traces: Traces) -> list[Mark]:
    """Return a mark for each cause that has tripped, over the times for which it held joints off."""
    tripped = traces.signals.get("tripped", {})
    return [_mark(trip_event(trip), *tripped[trip["cause"]], traces.duration) for trip in trips(traces)]


def limit_lanes(traces: Traces) -> list[Mark]:
    """Return a mark for each cause that has limited a joint, over the times for which it did."""
    limited = traces.signals.get("limited", {})
    return [_mark(cause, time, joints, traces.duration) for cause, (time, joints) in limited.items() if joints.any()]


def level_lines(traces: Traces, always: Collection[str] = (), cutoff: bool = True) -> list[Line]:
    """Return a dashed line for each level that has tripped or that the bus came near, and for those ``always``.

    ``cutoff`` says whether a pack's cut-off level counts, beside those of trips.
    """
    voltages = np.concatenate([values for _, values in traces.signals["voltage"].values()])
    low, high = np.nanmin(voltages), np.nanmax(voltages)
    tripped, lines = {trip["cause"] for trip in trips(traces)}, list[Line]()
    colors = cycle(_LEVEL_COLORS)
    for cause, (time, levels) in traces.signals.get("level", {}).items():
        if cause == CUTOFF and not cutoff:
            continue
        if cause in always or cause in tripped or ((levels > low - _NEAR * high) & (levels < (1 + _NEAR) * high)).any():
            steps = np.repeat([*time, traces.duration], 2)[1:-1], np.repeat(levels, 2)
            label = f"{level_name(cause)}, {levels[~np.isnan(levels)][-1]:.4g} V"
            lines.append(Line(*steps, label, "black" if cause == CUTOFF else next(colors), dashed=True))
    return lines


def _mark(label: str, time: Array, joints: Array, end: float) -> Mark:
    edges = np.diff(joints > 0, prepend=False, append=False)
    starts, ends = np.append(time, end)[edges].reshape(-1, 2).T
    apart = starts[1:] - ends[:-1] > _FINEST * end
    return Mark(label, starts[np.append(True, apart)], ends[np.append(apart, True)])
