"""Measured against modelled position, a panel a log."""

from __future__ import annotations

from collections.abc import Sequence

from matplotlib.figure import Figure

from actuator_sim.fit.servo.score import Swing, mean_error
from actuator_sim.report.figure import BLUE, GREY, RED, extremes, plain

_COLUMNS, _MOST = 4, 24


def plot_swings(fitted: Sequence[Swing], left_out: Sequence[Swing]) -> Figure:
    """Draw the logs left out of the fit, then the fitted ones. Of too many, it draws the worst."""
    panels = [(swing, "left out", RED) for swing in _worst(left_out, max(_MOST // 2, _MOST - len(fitted)))]
    panels += [(swing, "fitted", BLUE) for swing in _worst(fitted, _MOST - len(panels))]
    columns = min(_COLUMNS, len(panels))
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(max(7.0, 3.4 * columns), 0.9 + 1.9 * rows), dpi=90, constrained_layout=True)
    legend = {}
    for number, (swing, role, color) in enumerate(panels, 1):
        axes, keep = figure.add_subplot(rows, columns, number), extremes(swing.measured, 500)
        for label, values, ink, width, style in (
            ("goal", swing.goal, GREY, 0.7, "--"),
            ("measured", swing.measured, "black", 1.8, "-"),
            (f"modelled, {role}", swing.modelled, color, 1.1, "-"),
        ):
            (legend[label],) = axes.plot(swing.time[keep], values[keep], style, color=ink, linewidth=width)
        name = plain(swing.log.path.stem[-40:])
        details = f"kp {swing.log.kp:g}, {swing.log.mass:g} kg, {role}: {mean_error([swing]):.3f} rad"
        axes.set_title(f"{name}\n{details}", fontsize="small", loc="left")
        axes.margins(x=0)
        axes.spines[["top", "right"]].set_visible(False)
    hidden = len(fitted) + len(left_out) - len(panels)
    figure.suptitle("Mean absolute error" + (f"; {hidden} better logs not drawn" if hidden else ""), x=0.01, ha="left")
    figure.legend(list(legend.values()), list(legend), loc="upper right", ncol=4, frameon=False, fontsize="small")
    figure.supxlabel("time (s)")
    figure.supylabel("position (rad)")
    return figure


def _worst(swings: Sequence[Swing], count: int) -> list[Swing]:
    chosen = sorted(swings, key=lambda swing: -mean_error([swing]))[:count]
    return [swing for swing in swings if swing in chosen]
