"""A closed-loop sweep's results in words, as a CSV and as JUnit's cases."""

from __future__ import annotations

import csv
import heapq
import math
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from actuator_sim.errors import counted
from actuator_sim.offline.sweep import csv_cell
from actuator_sim.offline.variants import value_text
from actuator_sim.plant.closed_loop.junit import Case, whole_case
from actuator_sim.plant.sweeps.search import SCAN
from actuator_sim.report.output import csv_text, listing, share, shown, span, table_text

Results = Mapping[str, Any]
_ROWS_SHOWN = 64
_NOT_IN_CSV = ("values", "failures", "requirements", "margins", "trips", "probes", "warnings", "base_position")


def short_cause(cause: str) -> str:
    """Return a cause without its advice, and with both ways to fall as one."""
    if cause.startswith("the robot fell"):
        return "the robot fell"
    return cause.partition(". ")[0] if cause.startswith("the simulation diverged") else cause


def cause_label(cause: str) -> str:
    """Return a `short_cause` that fits a cell or a legend."""
    return textwrap.shorten(short_cause(cause), 100, placeholder=" ...")


def lasting(results: Results) -> str:
    """Return how long a run had to last, on which every verdict depends."""
    duration = results["duration"]
    return "a day" if duration is None else f"{duration:g} s" if duration < 120 else span(duration)


def verdict(results: Results) -> str:
    """Return how many variants pass."""
    passed, count, find = results["passed_variants"], len(results["variants"]), results["find"]
    if not find:
        return f"{passed} of {counted(count, 'variant')} passed a run of {lasting(results)}"
    searched = f"{find['key']} from {value_text(find['low'])} to {value_text(find['high'])}"
    if results["keys"]:
        return f"{passed} of {counted(count, 'variant')} passed a run of {lasting(results)} with some {searched}"
    found = f"{find['key']} {_ranges(results['variants'][0]['passing_ranges'])}" if passed else f"no {searched}"
    return f"A run of {lasting(results)} passed with {found}"


def sweep_text(results: Results) -> str:
    """Return all that there is to say of a sweep, but for its notes. The verdict comes last."""
    variants, find = results["variants"], results["find"]
    heading = f"Swept {results['controller']} on {results['model']}: {counted(results['runs'], 'run')}"
    if find:
        chosen = [variants[n] for n in range(0, len(variants), -(-len(variants) // _ROWS_SHOWN))]
        table, which = _search_table(chosen, lasting(results)), "spread evenly"
        ending = (
            f"The step is {value_text(find['step'])}. A range that lies between two of the {SCAN} first tries, "
            "which ended alike, is not seen.\n"
        ) * (find["values"] > SCAN)
    else:
        chosen = _nearest_the_boundary(results)
        table, ending, mixed = _table(chosen), _tally(variants), 0 < results["passed_variants"] < len(variants)
        which = "nearest to the boundary between pass and fail" if mixed else "spread evenly"
    more = f"\nThese are {len(chosen)} of the variants, {which}. -o FILE.csv or --json gives all."
    return f"{heading}.\n\n{table}{more * (len(chosen) < len(variants))}\n\n{ending}{verdict(results)}."


def _tally(variants: Sequence[Results]) -> str:
    causes = Counter(short_cause(one["failures"][0]["cause"]) for one in variants if one["failures"])
    return "".join(f"{count} failed: {cause}.\n" for cause, count in causes.most_common(8))


def _nearest_the_boundary(results: Results) -> list[Results]:
    """Return all variants or, of many, first those whose neighbour along an axis has the other verdict."""
    variants = results["variants"]
    if len(variants) <= _ROWS_SHOWN:
        return list(variants)
    passed, beside, stride = [one["passed"] for one in variants], set[int](), 1
    for size in reversed([len(values) for values in results["values"].values()]):
        for number in range(len(passed) - stride):
            if number // stride % size < size - 1 and passed[number] != passed[number + stride]:
                beside |= {number, number + stride}
        stride *= size
    spread = math.sqrt(0.5)  # any irrational step spreads a choice evenly
    kept = heapq.nsmallest(_ROWS_SHOWN, range(len(passed)), lambda n: (n not in beside, n * spread % 1))
    return [variants[number] for number in sorted(kept)]


def lowest_voltage(variant: Results) -> float | None:
    """Return the lowest on any of a variant's buses [V]."""
    known = [pack["lowest_voltage"] for pack in variant.get("batteries", {}).values()]
    return min((one for one in known if one is not None), default=None)


def _table(variants: Sequence[Results]) -> str:
    def cells(one: Results) -> dict[str, str]:
        first, packs = one["failures"][0] if one["failures"] else {}, one.get("batteries", {})
        row = {"verdict": "pass" if one["passed"] else "FAIL", "at": shown(first.get("time"), "{:.2f} s")}
        row["limited"] = share(one["limited_share"]) if one.get("limited_share") is not None else "-"
        for name, pack in packs.items():
            owner = f"{name} " * (len(packs) > 1)
            row[f"{owner}lowest"] = shown(pack["lowest_voltage"], "{:.2f} V")
            row[f"{owner}peak"] = shown(pack["peak_current"], "{:.1f} A")
        row["hottest"] = shown(one.get("hottest_temperature"), "{:.1f} °C")
        row["distance"] = shown(one.get("distance"), "{:.2f} m")
        for each in one.get("requirements", ()):  # one that a run left open has no figure to speak of
            row[each["requirement"]] = shown(None if each["holds"] is None else each["value"], "{:.4g}")
        return row

    rows = [cells(one) for one in variants]
    titles = [title for title in max(rows, key=len) if any(row.get(title, "-") != "-" for row in rows)]
    causes = [cause_label(one["failures"][0]["cause"]) if one["failures"] else "" for one in variants]
    figures = [titles, *([row.get(title, "-") for title in titles] for row in rows)]
    return _with_words(variants, figures, ["first failure" * any(causes), *causes])


def _search_table(variants: Sequence[Results], duration: str) -> str:
    def end(value: float | None) -> str:
        return "none" if value is None else value_text(value, 10)

    figures = [[f"lowest pass for {duration}", "highest"]]
    figures += [[end(one["lowest_pass"]), end(one["highest_pass"])] for one in variants]
    return _with_words(variants, figures, ["fails", *(_failing(one) or "nowhere" for one in variants)])


def _with_words(variants: Sequence[Results], figures: Sequence[Sequence[str]], words: Sequence[str]) -> str:
    """Return a table of the variants' values and figures, with a last column that is set to the left."""
    values = [list(variants[0]["values"]), *([value_text(v, 10) for v in one["values"].values()] for one in variants)]
    lines = table_text([[*left, *right] for left, right in zip(values, figures, strict=True)]).split("\n")
    return "\n".join(f"{line}  {text}".rstrip() for line, text in zip(lines, words, strict=True))


def _range(one: Results) -> str:
    return " to ".join(value_text(end, 10) for end in dict.fromkeys((one["low"], one["high"])))


def _ranges(ranges: Sequence[Results]) -> str:
    return ", ".join(map(_range, ranges))


def _failing(variant: Results) -> str:
    """Return the failing ranges with their causes."""
    by_causes: dict[str, list[Results]] = {}
    for one in variant["failing_ranges"]:
        by_causes.setdefault(listing(dict.fromkeys(map(short_cause, one["causes"])), 3), []).append(one)
    return "; ".join(f"{_ranges(ranges)}: {causes}" for causes, ranges in by_causes.items())


def sweep_cases(results: Results) -> Iterator[Case]:
    """Yield a case for each variant. Under ``--find``, one fails if no value passes."""
    for one in results["variants"]:
        name = ", ".join(f"{key}={value_text(value, 10)}" for key, value in one["values"].items())
        if find := results["find"]:
            name = f"{name}{': ' * bool(name)}some {find['key']} passes for {lasting(results)}"
            yield Case(name, "" if one["passed"] else f"FAILED from {_failing(one)}.")
        elif one["failures"] and one["failures"][0]["time"] is None:
            yield Case(name, f"FAILED: {one['failures'][0]['cause']}.")
        else:
            yield whole_case(name, one)


def write_csv(path: Path, results: Results) -> None:
    """Write a row for each variant, with the JSON's figures as ``FIGURE``, ``BATTERY/FIGURE`` and ``JOINT/FIGURE``."""

    def cells(one: Results) -> list[tuple[str, Any]]:
        first = one["failures"][0] if one["failures"] else {}
        if results["find"]:
            own = {key: one[key] for key in ("lowest_pass", "highest_pass")} | {"duration": results["duration"]}
            own |= {"passing_ranges": _ranges(one["passing_ranges"]), "failing_ranges": _failing(one)}
        else:
            own = {"cause": first.get("cause"), "failure_time": first.get("time")}
            own |= {
                key: value for key, value in one.items() if key not in (*_NOT_IN_CSV, "passed", "batteries", "joints")
            }
            own |= {f"base_position.{axis}": at for axis, at in zip("xyz", one.get("base_position", ()), strict=False)}
        named = (*one.get("batteries", {}).items(), *one.get("joints", {}).items())
        return [
            *one["values"].items(),
            ("passed", one["passed"]),
            *own.items(),
            *((f"{name}/{key}", value) for name, figures in named for key, value in figures.items()),
            ("warnings", "; ".join(one["warnings"])),
        ]

    variants = results["variants"]  # one whose process died has no figures
    titles = [title for title, _ in cells(next((one for one in variants if "duration" in one), variants[0]))]
    with path.open("x", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(csv_text, titles))
        for row in map(cells, variants):
            values = [value for _, value in row] if len(row) == len(titles) else map(dict(row).get, titles)
            writer.writerow(map(csv_cell, values))
