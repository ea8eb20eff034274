"""A sweep's results as a table, a CSV and a plot."""

from __future__ import annotations

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from actuator_sim.offline.summary import ending, falling_short, headroom, lasting, without_spoilt
from actuator_sim.offline.sweep import csv_cell
from actuator_sim.offline.variants import value_text
from actuator_sim.report.figure import BLUE, GREY, PURPLE, RED, picture_format, plain
from actuator_sim.report.output import csv_text, share, shown, span, table_text
from actuator_sim.report.trips import trip_event

Results = Sequence[Mapping[str, Any]]

_ROWS_SHOWN = 64
_CELLS_LABELLED = 14  # along each side of the plot
_KINDS = (
    ("never limited", BLUE),
    ("limited only by its effort or current limits", GREY),
    ("limited by voltage or heat, cut off, or a runaway bus", RED),
    ("tripped by {}", PURPLE),
)
_NESTED = "trips", "warnings"
_OWN_LIMITS = {"effort", "current"}
_PACK_FIGURES = {
    "lowest": ("lowest_voltage", "{:.2f} V"),
    "highest": ("highest_voltage", "{:.2f} V"),
    "peak": ("peak_current", "{:.1f} A"),
    "energy": ("energy_wh", "{:.3g} Wh"),
    "into brake": ("brake_energy_wh", "{:.3g} Wh"),
}
_PACK_TITLES = ("cut-offs", "run time", "ended by", "later limited from")


def _kind(result: Mapping[str, Any]) -> int:
    """Return a variant's place in `_KINDS`."""
    if result["trips"]:
        return 3
    failed = any(pack["cutoffs"] or pack["floor_time"] or pack["bus_ran_away"] for pack in result["batteries"].values())
    return 2 if failed or set(result["limited_by"]) - _OWN_LIMITS else int(bool(result["limited_by"]))


def _rank(result: Mapping[str, Any]) -> tuple[float, ...]:
    """Return a key that puts the least limited first, and those that tripped last: the later the trip, the better."""
    return _kind(result), -(result["first_trip_time"] or 0), result["limited_share"], abs(_spare(result) or 0)


def _spare(result: Mapping[str, Any]) -> float | None:
    """Return the volts that a variant has to spare: its headroom or, if that is less, its margin to a trip."""
    known = [result[key] for key in ("voltage_headroom", "trip_margin") if result[key] is not None]
    return float(min(known)) if known and not result["trips"] else None


def _trips(result: Mapping[str, Any]) -> list[str]:
    return [str(result["trip_count"]), trip_event(result["trips"][0] | {"count": 1}) if result["trips"] else "-"]


def _run_time(result: Mapping[str, Any]) -> str:
    """Return the run time of the pack that lasts least, in few letters."""
    known = [pack for pack in result["batteries"].values() if lasting(pack) != "-"]
    first = min(known, key=lambda pack: pack["run_time_more_than"] or pack["run_time"] or 0, default=None)
    return lasting(first).replace("more than", ">") if first else "-"


def _pack_figures(results: Results) -> list[str]:
    """Return those of `_PACK_FIGURES` that say something of these variants."""
    packs = [pack for result in results for pack in result["batteries"].values()]
    causes = {cause for result in results for cause in (*result["tripped_by"], result["nearest_trip"])}
    causes |= {pack["first_cutoff_cause"] for pack in packs}
    braked = any(pack["brake_energy_wh"] is not None for pack in packs)
    rises = braked or "overvoltage" in causes or any(pack["bus_ran_away"] for pack in packs)
    return [title for title in _PACK_FIGURES if {"highest": rises, "into brake": braked}.get(title, True)]


def verdict(results: Results) -> str:
    """Return how many variants were never limited."""
    kinds = [_kind(result) for result in results]
    own = f"; {kinds.count(1)} met only their own effort or current limits" if 1 in kinds else ""
    tripped = f"; {kinds.count(3)} tripped" if 3 in kinds else ""
    risen = sum(any(pack["bus_ran_away"] for pack in result["batteries"].values()) for result in results)
    ran_away = f"; in {risen} a bus ran away" if risen else ""
    return f"{kinds.count(0)} of {len(results)} variants were never limited{own}{tripped}{ran_away}"


def table(results: Results) -> str:
    """Return a line for each variant or, of very many, for those nearest to being limited."""
    chosen, packs = list(results), list(results[0]["batteries"])
    if len(results) > _ROWS_SHOWN:
        nearest = sorted(results, key=_rank)
        kept = set(map(id, nearest[:_ROWS_SHOWN]))
        chosen = [result for result in results if id(result) in kept]
    heat, trips = results[0]["hottest_motor"] is not None, any(result["trips"] for result in results)
    figures = _pack_figures(results)
    titles = [f"{name} {title}" if len(packs) > 1 else title for name in packs for title in (*figures, *_PACK_TITLES)]
    margins = any(result["trip_margin"] is not None for result in results)
    titles = [*["trips", "first trip"] * trips, "headroom", *["to trip"] * margins, *titles, *["hottest"] * heat]
    rows = [[*results[0]["values"], "limited", "by", "first at", *titles]]
    for result in chosen:
        row = [*(value_text(value, 10) for value in result["values"].values()), share(result["limited_share"])]
        row += [", ".join(result["limited_by"]) or "-", span(result["first_limited_time"])]
        row += [*_trips(result) * trips, headroom(result), *[shown(result["trip_margin"], "{:+.2f} V")] * margins]
        for pack in result["batteries"].values():
            row += [shown(without_spoilt(pack)[key], form) for key, form in (_PACK_FIGURES[title] for title in figures)]
            row += [str(pack["cutoffs"]), lasting(pack), ending(pack), falling_short(pack)]
        rows.append([*row, *[shown(None if result["trips"] else result["hottest_temperature"], "{:.1f} °C")] * heat])
    more = f"\nThese are the {len(chosen)} least limited, with the least to spare. -o FILE.csv or --json gives all."
    return table_text(rows) + (more if len(chosen) < len(results) else "")


def write_csv(path: Path, results: Results) -> None:
    """Write a row for each variant, with the JSON's figures as ``FIGURE``, ``BATTERY/FIGURE`` and ``JOINT/FIGURE``."""

    def cells(result: Mapping[str, Any]) -> list[tuple[str, Any]]:
        named = (*result["batteries"].items(), *result["joints"].items())
        return [
            *result["values"].items(),
            *((key, value) for key, value in result.items() if not isinstance(value, dict) and key not in _NESTED),
            *((f"{name}/{key}", value) for name, figures in named for key, value in figures.items()),
            ("warnings", "; ".join(result["warnings"])),
        ]

    with path.open("x", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(csv_text(title) for title, _ in cells(results[0]))
        writer.writerows([csv_cell(value) for _, value in cells(result)] for result in results)


def plot(path: Path, results: Results) -> None:
    """Draw the variants as a grid: their colours say what limited them, and deepen with the volts to spare."""
    names = list(results[0]["values"])
    split = (len(names) + 1) // 2  # the first axes run across and the others up
    places = [[tuple(r["values"][name] for name in side) for r in results] for side in (names[:split], names[split:])]
    across, up = ({place: number for number, place in enumerate(dict.fromkeys(side))} for side in places)
    labelled = max(len(across), len(up)) <= _CELLS_LABELLED
    size = (max(8.0, 1.8 + 0.95 * len(across)), 2.3 + 0.75 * len(up)) if labelled else (10.0, 7.5 if len(up) > 1 else 3)
    figure = Figure(figsize=size, dpi=130, constrained_layout=True)
    axes = figure.subplots()
    margins = np.array([_spare(result) or 0.0 for result in results])
    kinds = np.array([_kind(result) for result in results])
    grid, colors = np.zeros((len(up), len(across))), np.ones((len(up), len(across), 3))
    tripped = np.zeros(grid.shape, bool)
    widest = [np.abs(margins[kinds == kind]).max(initial=1e-9) for kind in range(len(_KINDS))]
    for result, margin, kind, x, y in zip(results, margins, kinds, *places, strict=True):
        grid[up[y], across[x]], full = margin, np.array(to_rgb(_KINDS[kind][1]))
        depth = 0.7 if result["trips"] else 0.25 + 0.45 * abs(margin) / widest[kind]
        colors[up[y], across[x]] = 1 - (1 - full) * depth
        tripped[up[y], across[x]] = bool(result["trips"])
        if labelled:
            lines = shown(_spare(result), "{:+.1f} V"), _run_time(result)
            lines = ("tripped", f"at {span(result['first_trip_time'])}") if result["trips"] else lines
            axes.text(across[x], up[y], "\n".join(line for line in lines if line != "-"), ha="center", va="center")
    axes.pcolormesh(
        np.arange(len(across) + 1) - 0.5,
        np.arange(len(up) + 1) - 0.5,
        grid,
        facecolors=colors.reshape(-1, 3),
        edgecolors="white" if labelled else "face",
    ).set_array(None)
    if not labelled and min(len(across), len(up)) > 1 and np.ptp(margins) > 0:
        levels = MaxNLocator(7).tick_values(margins.min(), margins.max())
        contours = axes.contour(np.ma.masked_array(grid, tripped), levels, colors="black", linewidths=0.6)
        axes.clabel(contours, fmt="%+g V", fontsize="small")
    for axis, side, title in ((axes.xaxis, across, names[:split]), (axes.yaxis, up, names[split:])):
        every = -(-len(side) // _CELLS_LABELLED)
        axis.set_ticks(list(side.values())[::every] if title else [])
        axis.set_ticklabels([", ".join(map(value_text, place)) for place in list(side)[::every]] if title else [])
        axis.set_label_text(plain(", ".join(title)))
    for spine in axes.spines.values():
        spine.set_visible(False)
    known = [spare for spare in map(_spare, results) if spare is not None]
    what = "voltage headroom" + " or margin to a trip" * any(result["trip_margin"] is not None for result in results)
    key = f"Least {what}, {min(known):+.1f} to {max(known):+.1f} V" if known else "No motor ran"
    key = "" if tripped.all() else key
    key += ", and run time" if key and labelled and set(map(_run_time, results)) != {"-"} else ""
    axes.set_title(f"{verdict(results)}\n{key}", loc="left")
    causes = plain(" or ".join(sorted({cause for result in results for cause in result["tripped_by"]})))
    handles = [
        Patch(color=color, alpha=0.6, label=label.format(causes)) for label, color in _KINDS[: 4 if causes else 3]
    ]
    figure.legend(handles=handles, loc="lower center", ncol=2 if causes else 3, fontsize="small", frameon=False)
    figure.supxlabel(" \n " if causes else " ")  # keeps room for the legend
    with path.open("xb") as file:
        figure.savefig(file, format=picture_format(path))
