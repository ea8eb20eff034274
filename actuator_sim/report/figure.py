"""Time plots on a grid: a row for each quantity, a column for each run."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from actuator_sim.errors import UserError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Array = NDArray[np.float64]

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, RED, GREY, PURPLE = "#0072b2", "#d55e00", "#999999", "#cc79a7"
_ACROSS = 3  # entries in a row of a legend above its axes
_TITLE_LETTERS = 8.5  # that fit in an inch


@dataclass(frozen=True)
class Line:
    """One signal against time [s]."""

    time: Array
    values: Array
    label: str = ""
    color: str | None = None
    dashed: bool = False
    width: float = 1.4


@dataclass(frozen=True)
class Mark:
    """Something that begins at the times ``starts`` [s], such as a trip, and each time lasts until one of ``ends``."""

    label: str
    starts: Array
    ends: Array


@dataclass(frozen=True)
class Panel:
    """One pair of axes."""

    lines: Sequence[Line]
    gap: str = ""
    """If set, the label of the area shaded between the first two lines, which must share their times."""
    legend_above: bool = False
    """For lines that may fill the axes."""
    marks: Sequence[Mark] = ()
    """Each is shaded, from a line at its first start. A figure's top row labels those that have a label."""
    lanes: Sequence[Mark] = ()
    """In place of lines: bars, in a lane for each."""


@dataclass(frozen=True)
class Row:
    """One quantity, with a panel for each column. The panels share a scale, so that they can be compared by eye."""

    label: str
    panels: Sequence[Panel]
    from_zero: bool = False
    reach: float = math.inf
    """Values larger than this run off the axes."""


def extremes(values: Array, buckets: int = 2000) -> NDArray[np.intp]:
    """Return the sorted indices of both ends, and of the lowest and highest value in each of ``buckets`` stretches.

    Unlike taking every n-th sample, this keeps a dip that lasts one tick in an hour. NaN hides no other value.
    """
    count = len(values)
    if count <= 2 * buckets:
        return np.arange(count)
    width = -(-count // buckets)
    table = np.pad(values, (0, -count % width), mode="edge").reshape(-1, width)
    starts = np.arange(len(table)) * width
    lowest = starts + np.where(np.isnan(table), np.inf, table).argmin(axis=1)
    highest = starts + np.where(np.isnan(table), -np.inf, table).argmax(axis=1)
    return np.unique(np.concatenate(([0, count - 1], lowest, highest)))


def picture_format(path: Path) -> str:
    """Return the format that a plot's name asks for."""
    formats, kind = _new_figure().canvas.get_supported_filetypes(), path.suffix.lower().lstrip(".")
    if kind not in formats:
        raise UserError(f"{path}: a plot's name must end in one of {', '.join(formats)}")
    return kind


def save_figure(
    path: Path, rows: Sequence[Row], titles: Sequence[str] = ("",), spans: Sequence[tuple[float, float]] = ()
) -> None:
    """Draw ``rows`` under the column ``titles`` into the new file ``path``, in the format that its suffix names.

    ``spans`` gives each column its own first and last time [s].
    """
    heights = [0.3 + 0.25 * len(lanes) if (lanes := row.panels[0].lanes) else 2.1 for row in rows]
    figure = _new_figure(figsize=(max(9.0, 5.5 * len(titles)), 0.9 + sum(heights)), dpi=130, constrained_layout=True)
    shape = {"height_ratios": heights}
    grid = figure.subplots(
        len(rows), len(titles), sharex="col" if spans else True, sharey="row", squeeze=False, gridspec_kw=shape
    )
    for row, row_axes in zip(rows, grid, strict=True):
        for panel, axes in zip(row.panels, row_axes, strict=True):
            _draw(axes, panel)
        row_axes[0].set_ylabel(plain(row.label))
        if row.from_zero:
            row_axes[0].set_ylim(0, 1.1 * max(axes.dataLim.ymax for axes in row_axes))
        if max(map(abs, shown := row_axes[0].get_ylim())) > row.reach:
            row_axes[0].set_ylim(*np.clip(shown, -row.reach, row.reach))
    for axes, times in zip(grid[0], spans, strict=False):
        axes.set_xlim(times)
    letters = round(_TITLE_LETTERS * figure.get_figwidth() / len(titles))
    legend_rows = max(-(-len(panel.lines) // _ACROSS) * panel.legend_above for panel in rows[0].panels)
    for title, top, bottom in zip(titles, grid[0], grid[-1], strict=True):
        wrapped = "\n".join(textwrap.fill(line, letters) for line in title.split("\n"))
        top.set_title(plain(wrapped), loc="left", fontweight="bold", pad=6 + 14 * legend_rows)
        bottom.set_xlabel("time (s)")
    for panel, top in zip(rows[0].panels, grid[0], strict=True):
        _label_marks(top, [mark for mark in panel.marks if mark.label])
    figure.align_ylabels()
    kind = picture_format(path)
    with path.open("xb") as file:
        figure.savefig(file, format=kind)


def plain(text: str) -> str:
    """Keep Matplotlib from reading a user's name as mathematics."""
    return text.replace("$", r"\$")


def _new_figure(**options: Any) -> Figure:
    from matplotlib.figure import Figure  # which is slow to import, and most replays draw nothing

    return Figure(**options)


def _label_marks(axes: Axes, marks: Sequence[Mark]) -> None:
    """Each label stands beside its line, on the side with more room."""
    box = {"boxstyle": "round", "facecolor": "white", "edgecolor": PURPLE}
    low, high = axes.get_ylim()
    if marks and low:  # makes room under the lines
        axes.set_ylim(low - 0.18 * len(marks) * (high - low), high)
    for number, mark in enumerate(marks):
        side = 1 if mark.starts[0] < np.mean(axes.get_xlim()) else -1
        axes.annotate(
            plain(mark.label),
            (mark.starts[0], 0),
            (8 * side, 9 + 18 * number),
            ("data", "axes fraction"),
            "offset points",
            ha="left" if side > 0 else "right",
            fontweight="bold",
            bbox=box,
        ).set_in_layout(False)


def _bars(mark: Mark) -> list[tuple[float, float]]:
    return list(zip(mark.starts, mark.ends - mark.starts, strict=True))


def _draw(axes: Axes, panel: Panel) -> None:
    for line in panel.lines:
        keep = extremes(line.values)
        style = "o" if len(keep) == 1 else "--" if line.dashed else "-"
        axes.plot(
            line.time[keep], line.values[keep], style, color=line.color, label=plain(line.label), linewidth=line.width
        )
    if panel.gap:
        first, second = panel.lines[:2]
        keep = np.union1d(extremes(first.values), extremes(second.values))
        upper, lower = first.values[keep], second.values[keep]
        axes.fill_between(first.time[keep], upper, lower, color=RED, alpha=0.2, linewidth=0, label=plain(panel.gap))
    for mark in panel.marks:
        axes.broken_barh(_bars(mark), (0, 1), transform=axes.get_xaxis_transform(), color=PURPLE, alpha=0.15)
        axes.axvline(mark.starts[0], color=PURPLE, linewidth=4, zorder=1)
    for number, lane in enumerate(panel.lanes):  # the edge shows a bar that lasts one tick
        axes.broken_barh(_bars(lane), (-number - 0.3, 0.6), color=RED, linewidth=0.8)
    if axes.get_legend_handles_labels()[0]:
        above: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncol": _ACROSS, "borderaxespad": 0}
        axes.legend(fontsize="small", frameon=False, **(above if panel.legend_above else {"loc": "best"}))
    # Or a charge of 99.99 % would read 0.00.
    axes.ticklabel_format(axis="x" if panel.lanes else "both", useOffset=False)
    if panel.lanes:
        axes.set_yticks(-np.arange(len(panel.lanes)), [plain(lane.label) for lane in panel.lanes])
        axes.set_ylim(0.5 - len(panel.lanes), 0.5)
    axes.margins(x=0)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
