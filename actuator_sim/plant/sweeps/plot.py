"""Draws the boundary between pass and fail, with each failure in the colour of its cause."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import count, groupby, product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis as PlotAxis
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from actuator_sim.offline.variants import Variant, value_text
from actuator_sim.plant.sweeps.text import cause_label, lowest_voltage, verdict
from actuator_sim.report.figure import BLUE, GREY, PURPLE, RED, picture_format, plain
from actuator_sim.report.output import shown

Results = Mapping[str, Any]
_FAILURE_COLORS = (RED, "#e69f00", PURPLE, "#f0e442", "#009e73")
_CELLS_LABELLED = 14  # along each side
_MOST_COLUMNS = 1024  # of a search. More are finer than the picture
_LETTERS = 13  # of the title in an inch


class _Palette:
    """A colour for passing (``None``), and one for each of the commonest causes."""

    def __init__(self, causes: Iterable[str | None]) -> None:
        counts = Counter(causes)
        common = [cause for cause, _ in counts.most_common() if cause is not None]
        self._colors = dict(zip([None, *common], (BLUE, *_FAILURE_COLORS), strict=False))
        self.handles = [Patch(color=self(cause), label=plain(cause or "passed")) for cause in self._colors]
        self.handles += [Patch(color=self(""), label="other failures")] * (len(common) > len(_FAILURE_COLORS))

    def __call__(self, cause: str | None) -> Any:
        return tuple(1 - 0.6 * (1 - part) for part in to_rgb(self._colors.get(cause, GREY)))


def plot_sweep(path: Path, results: Results) -> None:
    """Write a new picture: a grid of the variants or, after ``--find``, a column of the searched key for each."""
    figure = Figure(dpi=130, constrained_layout=True)
    axes = figure.subplots()
    palette, detail = (_draw_search if results["find"] else _draw_grid)(figure, axes, results)
    title = textwrap.fill(verdict(results), round(_LETTERS * (figure.get_figwidth() - 1)))
    axes.set_title(plain(f"{title}\n{detail}".strip()), loc="left", fontsize="medium")
    columns = 1 if max(len(str(one.get_label())) for one in palette.handles) > 50 else 2
    figure.legend(handles=palette.handles, loc="lower center", ncol=columns, fontsize="small", frameon=False)
    figure.supxlabel("\n".join(" " * -(-len(palette.handles) // columns)))  # keeps room for the legend
    axes.spines[:].set_visible(False)
    with path.open("xb") as file:
        figure.savefig(file, format=picture_format(path))


def _draw_grid(figure: Figure, axes: Axes, results: Results) -> tuple[_Palette, str]:
    """The last axis runs up, or the later half of them. Each is in rising order, as it must be for a boundary."""
    names, split = list(results["values"]), (len(results["values"]) + 1) // 2
    across, up = (_places(results, side) for side in (names[:split], names[split:]))
    labelled = max(len(across), len(up)) <= _CELLS_LABELLED
    size = (max(8.0, 1.8 + 0.8 * len(across)), 2.4 + 0.5 * len(up)) if labelled else (10.0, 7.5 if len(up) > 1 else 3)
    figure.set_size_inches(size)
    causes = np.full((len(up), len(across)), None, object)
    for one in results["variants"]:
        values, first = tuple(one["values"].values()), one["failures"][0] if one["failures"] else None
        x, y = across[values[:split]], up[values[split:]]
        causes[y, x] = first and cause_label(first["cause"])
        if labelled:
            text = shown(first["time"], "{:.2f} s") if first else shown(lowest_voltage(one), "{:.1f} V")
            axes.text(x, y, text, ha="center", va="center", fontsize="small")
    palette, passed = _Palette(causes.flat), np.equal(causes, np.array(None))
    colors = {cause: palette(cause) for cause in set(causes.flat)}
    picture = [[colors[cause] for cause in row] for row in causes]
    axes.imshow(picture, origin="lower", aspect="auto", interpolation="nearest")
    edges = [[(x + 0.5, y - 0.5), (x + 0.5, y + 0.5)] for y, x in np.argwhere(passed[:, 1:] != passed[:, :-1])]
    edges += [[(x - 0.5, y + 0.5), (x + 0.5, y + 0.5)] for y, x in np.argwhere(passed[1:] != passed[:-1])]
    if labelled:
        axes.hlines(np.arange(1, len(up)) - 0.5, -0.5, len(across) - 0.5, "white", linewidth=1)
        axes.vlines(np.arange(1, len(across)) - 0.5, -0.5, len(up) - 0.5, "white", linewidth=1)
    axes.add_collection(LineCollection(edges, colors="black", linewidths=2 if labelled else 1, capstyle="round"))
    _label(axes.xaxis, list(across), names[:split], results)
    _label(axes.yaxis, list(up), names[split:], results)
    return palette, "Each cell has the lowest voltage of a pass, or the time of a failure" * labelled


def _draw_search(figure: Figure, axes: Axes, results: Results) -> tuple[_Palette, str]:
    find, variants, names = results["find"], results["variants"], list(results["values"])
    order = sorted(range(len(variants)), key=list(product(*results["values"].values())).__getitem__)
    chosen = [variants[number] for number in order[:: -(-len(order) // _MOST_COLUMNS)]]
    labelled = len(chosen) <= _CELLS_LABELLED
    figure.set_size_inches(max(8.0, 1.8 + 0.8 * len(chosen)) if labelled else 10.0, 5.5)
    causes = [[probe["cause"] and cause_label(probe["cause"]) for probe in one["probes"]] for one in chosen]
    palette, half = _Palette(cause for column in causes for cause in column), find["step"] / 2
    bars, width = [], 0.7 if labelled else 1.0
    for x, (one, column) in enumerate(zip(chosen, causes, strict=True)):
        values = np.array([probe["value"] for probe in one["probes"]])
        edges, first = [values[0] - half, *(values[1:] + values[:-1]) / 2, values[-1] + half], 0
        for cause, alike in groupby(column):
            last = first + len(list(alike))
            bars.append((x, edges[last] - edges[first], edges[first], palette(cause)))
            first = last
        if labelled:
            axes.plot([x - 0.42 * width] * len(values), values, ".", color="black", markersize=2)
            for key, sign, side in (("lowest_pass", -1, "bottom"), ("highest_pass", 1, "top")):
                if one[key] not in (None, find["low" if sign < 0 else "high"]):
                    axes.hlines(one[key] + sign * half, x - width / 2, x + width / 2, "black", linewidth=2)
                    shift: dict[str, Any] = {"xytext": (0, -3 * sign), "textcoords": "offset points", "va": side}
                    axes.annotate(value_text(one[key]), (x, one[key] + sign * half), ha="center", **shift)
    places, heights, bottoms, colors = zip(*bars, strict=True)
    axes.bar(places, heights, width, bottoms, color=colors, linewidth=0, antialiased=False)
    axes.set_ylim(find["low"] - half, find["high"] + half)
    axes.set_xlim(-0.5 - (len(chosen) == 1), len(chosen) - 0.5 + (len(chosen) == 1))
    axes.set_ylabel(_title([find["key"]], results))
    _label(axes.xaxis, [tuple(one["values"].values()) for one in chosen], names, results)
    return palette, "The dots are the values that were run" * labelled


def _places(results: Results, names: Sequence[str]) -> dict[Variant, int]:
    every = product(*(sorted(results["values"][name]) for name in names))
    return {values: number for number, values in enumerate(every)}


def _title(names: Sequence[str], results: Results) -> str:
    units = results["units"]
    return plain(", ".join(f"{name} ({units[name]})" if units[name] else name for name in names))


def _label(axis: PlotAxis, places: Sequence[Variant], names: Sequence[str], results: Results) -> None:
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    ticks = range(0, len(places) * bool(names), next(step for step in steps if step * _CELLS_LABELLED >= len(places)))
    between = ",\n" if axis.axis_name == "x" else ", "  # type: ignore[attr-defined]
    axis.set_ticks(ticks, [between.join(value_text(value, 4) for value in places[tick]) for tick in ticks])
    axis.set_label_text(_title(names, results))
