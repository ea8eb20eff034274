"""What ``fit robot`` tells: its figures, their text, and whether the fit is poor."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from actuator_sim.fit.robot.fitting import RobotFit
from actuator_sim.fit.robot.logs import RobotLog, ScoredLog
from actuator_sim.fit.robot.source_limits import source_limits
from actuator_sim.fit.robot.unknowns import FreeKey
from actuator_sim.offline.comparison import Comparison, error_unit
from actuator_sim.offline.sensor_errors import rms
from actuator_sim.pipeline.summary import Figures
from actuator_sim.report.output import closing_text, listing, share, shown, table_text

_POOR_SHARE = 0.6  # of the readings' standard deviation
_PASSES = {"voltage": 0.02, "current": 0.15}  # as a share of the readings: a smaller error is never poor
_PASSING_HEAT = 3.0  # K
_BETTER = 0.7  # of an error, for that from the log's own start to be told
_NOTICEABLE = 0.01  # V, A or K
_OTHER_ERRORS = ("rms_without_lag", "rms_from_own_start")
_LIMITED = 0.01


def _by_sensor(comparisons: Iterable[Comparison]) -> dict[str, list[Comparison]]:
    found = defaultdict(list)
    for one in comparisons:
        found[one.readings.name].append(one)
    return found


def _pooled(logs: Sequence[ScoredLog]) -> dict[str, float]:
    sensors = _by_sensor(one for log in logs for one in log.comparisons)
    return {name: rms(np.concatenate([one.error for one in some])) for name, some in sensors.items()}


def misses(fitted: Sequence[Comparison]) -> Iterator[str]:
    """Yield a sentence for each sensor that the model does not explain."""
    for name, some in _by_sensor(fitted).items():
        error, values = (
            rms(np.concatenate([one.error for one in some])),
            np.concatenate([one.readings.values for one in some]),
        )
        passes = _PASSES.get(some[0].readings.quantity, 0) * rms(values) or _PASSING_HEAT
        if error > max(_POOR_SHARE * values.std(), passes):
            unit = error_unit(name)
            yield f"{name} is off by {error:.3g} {unit} RMS, and itself varies by {values.std():.3g} {unit}."


def _log_figures(
    before: ScoredLog, after: ScoredLog, own: Sequence[Comparison], start: Mapping[FreeKey, float]
) -> Figures:
    measured = {name: dict(errors) for name, errors in after.figures["measured"].items()}
    from_own = {one.readings.name: rms(one.error) for one in own}
    for name, errors in measured.items():
        errors["rms_from_own_start"] = from_own.get(name, errors["rms"])
        errors["rms_before"] = before.figures["measured"].get(name, {}).get("rms")
    return {
        "path": str(after.path),
        **{key: after.figures[key] for key in ("duration", "effort_source", "limited_share", "limited_by", "notes")},
        "measured": measured,
        "start": {unknown.name: unknown.parameter(unknown.values(x)) for unknown, x in start.items()},
    }


def figures(fit: RobotFit, logs: Sequence[RobotLog], scores: Sequence[ScoredLog], count: int) -> Figures:
    """Return the JSON. The first ``count`` of the ``logs`` were fitted, and ``scores`` are the written file's."""
    each = list(map(_log_figures, (log.before for log in logs), scores, fit.own, fit.starts))
    fitted = {}
    for one, found in fit.settled.items():
        x = float(found.x.mean())
        fitted[one.name] = {
            "value": one.parameter(one.values(x)),
            "was": None if one.assumed else one.parameter(one.start),
            "unit": one.unit,
            "standard_error": one.error(x, found.deviation),
            "rests_on": [other.name for other in found.rests_on],
            "by_log": [one.parameter(one.values(own)) for own in found.x] if one.spread else None,
        }
    return {
        "fitted": fitted,
        "unsettled": {
            one.name: " ".join((why.reason, listing(other.name for other in why.others))).strip()
            for one, why in fit.unsettled.items()
        },
        "rms": _pooled(scores[:count]),
        "validation_rms": _pooled(scores[count:]) or None,
        "logs": each[:count],
        "validation_logs": each[count:],
        "notes": [*source_limits(logs[:count]), *_notes(fit, each, count)],
    }


def _own_start_matters(log: Figures) -> bool:
    sensors = log["measured"].values()
    return any(one["rms_from_own_start"] < _BETTER * one["rms"] and one["rms"] > _NOTICEABLE for one in sensors)


def _notes(fit: RobotFit, logs: Sequence[Figures], count: int) -> Iterator[str]:
    yield from (f"the fit is poor: {miss}" for miss in misses(fit.best))
    for miss in () if any(misses(fit.best)) else misses([one for own in fit.own[:count] for one in own]):
        yield f"{miss} Some unsettled figure is wrong, and the logs do not say which: record more varied work"
    if not any(one.key == "winding_time_constant" for one in (*fit.settled, *fit.unsettled)):
        yield "heat is not fitted, since the logs have no motor's temperature"
    if any(one.key == "initial_state_of_charge" for one in fit.settled):
        yield (
            "initial_state_of_charge is where the cell model has the logs' voltage, on average. "
            "Run times count from there: set it to 1 for a full pack"
        )
    for log in logs:
        if _own_start_matters(log) and log["start"]:
            yield f"{log['path']} starts from " + " ".join(f"--set {key}={x:.4g}" for key, x in log["start"].items())
        if log["effort_source"] != "model" and log["limited_share"] > _LIMITED:
            yield (
                f"the fitted robot is limited by {listing(log['limited_by'])} for {share(log['limited_share'])} of "
                f"{log['path']}, which the real one performed. Check the set-up's limits, gear ratios and kt"
            )
    yield from dict.fromkeys(note for log in logs for note in log["notes"] if "does not react" not in note)


def numbers(value: Any) -> str:
    """Return a figure, or the range of a list of them."""
    if isinstance(value, list):
        return " to ".join(dict.fromkeys(f"{end:.4g}" for end in (min(value), max(value))))
    return shown(value, "{:.4g}")


def _short(name: str) -> str:
    return name.partition(".")[2]


def describe(found: Figures) -> str:
    """Return `figures` as text."""
    rows = [["fitted", "was", "is", "±", "unit"]]
    for name, one in found["fitted"].items():
        rows.append(
            [_short(name), numbers(one["was"]), numbers(one["value"]), f"{one['standard_error']:.2g}", one["unit"]]
        )
    blocks = [table_text(rows) if found["fitted"] else "The logs settle no figure."]
    for name, one in found["fitted"].items():
        if one["rests_on"]:
            blocks[0] += f"\n{_short(name)} is only as right as the file's {listing(map(_short, one['rests_on']))}."
    reasons = defaultdict(list)
    for name, reason in found["unsettled"].items():
        reasons[reason.replace("actuators.", "").replace("batteries.", "")].append(_short(name))
    if reasons:
        lines = (f"  {', '.join(names)}: {reason}" for reason, names in reasons.items())
        blocks.append("\n".join(("The logs could not settle these figures, so they stay as they were:", *lines)))
    rows = [["log", "", "limited", "sensor", "RMS before", "RMS", "as power", "without lag", "from own start"]]
    for role, logs in (("fitted", found["logs"]), ("left out", found["validation_logs"])):
        for log in logs:
            heading = [log["path"].rpartition("/")[2], role, share(log["limited_share"])]
            for name, one in log["measured"].items():
                form = f"{{:.3g}} {error_unit(name)}"
                errors = shown(one["rms_before"], form), form.format(one["rms"]), shown(one["power_rms"], "{:.3g} W")
                rows.append([*heading, name, *errors, *(form.format(one[key]) for key in _OTHER_ERRORS)])
                heading = ["", "", ""]
    return "\n\n".join((*blocks, table_text(rows), closing_text(found["notes"], ()))).rstrip()
