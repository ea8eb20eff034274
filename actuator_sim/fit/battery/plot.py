"""Measured against modelled voltage, and their difference, with a row for each log."""

from __future__ import annotations

from collections.abc import Sequence

from matplotlib.figure import Figure

from actuator_sim.fit.battery.score import Score, rms
from actuator_sim.report.figure import BLUE, RED, extremes, plain

_MOST_ROWS = 12


def draw(fitted: Sequence[Score], left_out: Sequence[Score]) -> Figure:
    """Return the plot. Logs that were left out come first; of many logs, the worst are shown."""
    shown = [(score, "left out", RED) for score in left_out] + [(score, "fitted", BLUE) for score in fitted]
    if len(shown) > _MOST_ROWS:
        shown = sorted(shown, key=lambda row: (row[1] == "fitted", -rms([row[0].error])))[:_MOST_ROWS]
    figure = Figure(figsize=(12, 0.4 + 2.2 * len(shown)), dpi=100, constrained_layout=True)
    grid = figure.subplots(len(shown), 2, sharex="row", squeeze=False, gridspec_kw={"width_ratios": [3, 2]})
    for (score, role, color), (left, right) in zip(shown, grid, strict=True):
        for axes, values, label, ink in (
            (left, score.log.voltage, "measured", "black"),
            (left, score.voltage, "modelled", color),
            (right, 1000 * score.error, None, color),
        ):
            keep = extremes(values, 1000)
            axes.plot(score.log.time[keep], values[keep], color=ink, label=label, linewidth=0.7, alpha=0.85)
        left.set_title(plain(f"{score.log.path.name}, {role}"), loc="left", fontweight="bold")
        right.set_title(f"{1000 * rms([score.error]):.1f} mV RMS", loc="left")
        left.legend(loc="lower left", fontsize="small", frameon=False)
        for axes, label in ((left, "voltage (V)"), (right, "error (mV)")):
            axes.set(ylabel=label, xmargin=0)
            axes.grid(alpha=0.25)
    for axes in grid[-1]:
        axes.set_xlabel("time (s)")
    return figure
