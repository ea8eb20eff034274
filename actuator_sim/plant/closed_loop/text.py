"""A run's results in words."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from actuator_sim.report.output import listing, shown, span, table_text

Results = Mapping[str, Any]
SHOWN_AS = {"rad": (math.degrees(1), "°", "rad/s"), "m": (1000, " mm", "m/s")}
_FORMS = {"V": "{:.2f} V", "A": "{:.1f} A", "°C": "{:.1f} °C", "°": "{:.0f}°", "m": "{:.3f} m", "": "{:.1%}"}


def failure_text(failure: Results) -> str:
    """Return a failure's cause and time in a few words."""
    joints = f" of {listing(failure['joints'], 3)}" if failure.get("joints") else ""
    return f"at {failure['time']:.3f} s, {failure['cause']}{joints}"


def verdict_text(results: Results) -> str:
    """Return the verdict, with each failure in its turn."""
    if results["passed"]:
        return f"PASSED: nothing gave way in {span(results['duration'])}."
    first, *later = map(failure_text, results["failures"])
    return "\n".join([f"FAILED {first}.", *(f"  Then {text}." for text in later)])


def run_text(results: Results) -> str:
    """Return all that there is to say of one run, but for its notes. The verdict comes last."""
    from actuator_sim.offline.summary import describe

    blocks = [f"Ran {results['controller']} on {results['model']} for {span(results['duration'])}."]
    if results["duration"]:
        blocks += [describe(results), _tracking(results["joints"]), _body(results), _requirements(results)]
        blocks.append(_margins(results))
    return "\n\n".join(filter(None, [*blocks, verdict_text(results)]))


def _tracking(joints: Mapping[str, Results]) -> str:
    def error(joint: Results, key: str) -> str:
        scale, unit, _ = SHOWN_AS[joint["position_unit"]]
        return "-" if joint[key] is None else f"{joint[key] * scale:.2f}{unit}"

    columns = [["joint", *joints]]
    for title, key in (("tracking error", "tracking_error"), ("peak", "peak_tracking_error"), ("sag", "sag")):
        columns.append([title, *(error(joint, key) for joint in joints.values())])
    speeds = (shown(one["speed_error"], "{:.3g} " + SHOWN_AS[one["position_unit"]][2]) for one in joints.values())
    columns.append(["speed error", *speeds])
    if len(columns := [column for column in columns if set(column[1:]) != {"-"}]) == 1:
        return ""
    sagging = [name for name, joint in joints.items() if joint["sag"] is not None]
    worst = max(sagging, key=lambda name: joints[name]["sag"], default=None)
    line = f"\nLargest sag, the mean offset from the targets: {worst}, {error(joints[worst], 'sag')}." if worst else ""
    return table_text(list(zip(*columns, strict=True))) + line


def _body(results: Results) -> str:
    if results["distance"] is None:
        return ""
    place = ", ".join(f"{value:.2f}" for value in results["base_position"])
    return f"The base ended {results['distance']:.2f} m from its start, at ({place})."


def _requirements(results: Results) -> str:
    rows: list[Sequence[str]] = [["requirement", "value", "of", "verdict"]]
    for one in results["requirements"]:
        verdict = {True: "holds", False: "does not hold", None: "not judged"}[one["holds"]]
        rows.append([one["requirement"], shown(one["value"], "{:.4g}"), one["of"] or "-", verdict])
    return table_text(rows) if results["requirements"] else ""


def _margins(results: Results) -> str:
    rows = [["margins at the first failure" if results["failures"] else "margins", "of", "worst", "limit", "to spare"]]
    for one in results["margins"]:
        numbers = (_FORMS[one["unit"]].format(one[key]) for key in ("value", "limit", "margin"))
        rows.append([one["to"], one["of"] or "base", *numbers])
    brief = (
        f"\n{one['to']} needs {one['delay']:.3g} s past its limit, so a shorter spell does not set it off."
        for one in results["margins"]
        if one["margin"] < 0 < one["delay"]
    )
    return table_text(rows) + "".join(brief) if results["margins"] else ""
