"""Whether a run has passed; if not, what gave way and when; and how near the rest came."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from actuator_sim.flags import Limit
from actuator_sim.pipeline import Pipeline
from actuator_sim.pipeline.summary import Figures
from actuator_sim.pipeline.trips import fed_joints, protection_delays, protection_levels, trip_levels
from actuator_sim.plant.closed_loop import kernels
from actuator_sim.plant.closed_loop.coupling import Coupling
from actuator_sim.plant.closed_loop.job import Job
from actuator_sim.plant.upright import SANK, tipped
from actuator_sim.report.output import listing
from actuator_sim.report.trips import cutoff_name, trip_name

KINDS = ("controller", "diverged", "cutoff", "trip", "fall", "requirement", "stopped")
"""Of failure. Those at the same time are listed in this order."""
_UNDER, _OVER = 1, -1  # the sign that makes a value less its limit a margin
_STALLED_SHARE, _STALLED_ERROR = 0.1, {"rad": 0.35, "m": 0.05}  # of the time limited, and at the furthest
_OF_TRACKING = ("tracking_error", "peak_tracking_error", "sag", "sag_degrees")
_PROTECTIONS = {
    "cutoff_voltage": ("under-voltage", "lowest_voltage", _UNDER, "V"),
    "overvoltage": ("over-voltage", "highest_voltage", _OVER, "V"),
    "overcurrent": ("over-current", "peak_current", _OVER, "A"),
    "overtemperature": ("over-temperature", "final_temperature", _OVER, "°C"),
}
_BUS_TRIPS = {
    Limit.UNDERVOLTAGE: ("undervoltage", "lowest_voltage", _UNDER),
    Limit.OVERVOLTAGE: ("overvoltage", "highest_voltage", _OVER),
    Limit.COMPUTER: ("computer", "lowest_voltage", _UNDER),
}


def failure(kind: str, cause: str, time: float) -> Figures:
    """Return an entry of ``failures``. Its ``cause`` has no figure that would differ between like failures.

    The time [s] is rounded to the digits that a sum of float32 ticks has.
    """
    return {"cause": cause, "time": float(f"{time:.7g}"), "kind": kind}


class Verdicts:
    """``watched`` says which of the job's requirements the kernels watch."""

    def __init__(self, job: Job, pipeline: Pipeline, coupling: Coupling, watched: Sequence[bool]) -> None:
        self._job, self._pipeline, self._coupling, self._watched = job, pipeline, coupling, watched
        self._falls = {kernels.TIPPED: tipped(coupling.base.max_tilt), kernels.SANK: SANK}

    def judge(
        self, worlds: Sequence[Figures], stopped: Mapping[int, Figures], earlier: Mapping[int, Figures], last_tick: int
    ) -> list[Figures]:
        """Return each world's figures with its verdict.

        ``stopped`` has the failures that no figure shows. ``earlier`` has the figures at its first failure, for a
        world that ran on after that.
        """
        margins, results = _Margins(self._pipeline, self._coupling), []
        whole = self._coupling.wiring.ticks.numpy() >= last_tick
        for world, figures in enumerate(worlds):
            events = self._coupling.seen["events"][world].tolist()
            failures = [*self._of_power(figures), *([stopped[world]] if world in stopped else [])]
            if fall := min(((events[event], event) for event in self._falls if events[event] < math.inf), default=None):
                failures.append(failure("fall", self._falls[fall[1]], fall[0]))
            requirements = self._requirements(figures, events[kernels.WATCHED :], whole[world], failures)
            failures.sort(key=lambda one: (one["time"], KINDS.index(one["kind"])))
            first = {failures[0]["cause"], *[_FALL] * (failures[0]["kind"] == "fall")} if failures else set()
            rest = [one for cause, one in margins.of(world, earlier.get(world, figures)) if cause not in first]
            verdict = {"passed": not failures, "failures": failures, "requirements": requirements, "margins": rest}
            warnings = figures["warnings"] + ([] if failures else self._stalls(figures))
            results.append({**verdict, **figures, "warnings": warnings})
        return results

    def _stalls(self, figures: Figures) -> list[str]:
        """Return a warning of joints that their limits kept far from their targets, if nothing required otherwise."""
        stalled = [
            name
            for name, joint in figures["joints"].items()
            if (joint["limited_share"] or 0) > _STALLED_SHARE
            and (joint["peak_tracking_error"] or 0) > _STALLED_ERROR[joint["position_unit"]]
        ]
        if not stalled or any(one.figure in _OF_TRACKING for one in self._job.requirements):
            return []
        return [
            f"{listing(stalled, 4)} ran out of effort and fell far behind, which fails no run by itself. "
            "If the job needs better, add a limit such as --require 'peak_tracking_error<0.2' (rad or m)"
        ]

    def _of_power(self, figures: Figures) -> Iterator[Figures]:
        for name, pack in figures["batteries"].items():
            if pack["cutoffs"]:
                yield failure("cutoff", cutoff_name(name, pack["first_cutoff_cause"]), pack["first_cutoff_time"])
        for trip in figures["trips"]:
            yield failure("trip", trip_name(trip["cause"]), trip["first_time"]) | {"joints": trip["joints"]}

    def _requirements(
        self, figures: Figures, broken_at: Sequence[float], whole: bool, failures: list[Figures]
    ) -> list[Figures]:
        """Judge them, and add those that do not hold to ``failures``.

        In a run that was not ``whole``, one that might yet have held has ``None`` for its verdict.
        """
        judged, excused = [], bool(failures)
        for requirement, time, watched in zip(self._job.requirements, broken_at, self._watched, strict=True):
            judged.append(one := requirement.judge(figures))
            # The dead bus of a pack that has cut off sets off a watch, though it does not count in the figure.
            one["holds"] &= excused or time == math.inf
            if not whole and (one["holds"] or not watched or one["value"] is None):
                one["holds"] = None
            elif not one["holds"]:
                unknown = f"{requirement.figure} is not known in this run, so " * (one["value"] is None)
                cause = f"{unknown}{requirement.text} does not hold"
                failures.append(failure("requirement", cause, min(time, figures["duration"])))
        return judged


_FALL = "fall"


class _Margins:
    """How near each world came to each limit that would fail it."""

    def __init__(self, pipeline: Pipeline, coupling: Coupling) -> None:
        self._base = coupling.base
        self._limits: list[tuple[str, str, str, int, str, list[float]]] = []
        self._delays: dict[str, list[float]] = {}
        for key, (cause, figure, sign, unit) in _PROTECTIONS.items() if pipeline.battery_names else ():
            levels = protection_levels(pipeline, key).T.tolist()
            delays = protection_delays(pipeline, key).T.tolist()
            for name, column, delay in zip(pipeline.battery_names, levels, delays, strict=True):
                self._limits.append((cutoff_name(name, cause), name, figure, sign, unit, column))
                self._delays[cutoff_name(name, cause)] = delay
        for bit, (cause, figure, sign) in _BUS_TRIPS.items():
            levels = trip_levels(pipeline, bit)
            for name, fed in zip(pipeline.battery_names, fed_joints(pipeline.config), strict=True):
                column = (sign * np.fmax.reduce(sign * levels[:, fed], axis=1, initial=math.nan)).tolist()
                self._limits.append((trip_name(cause), name, figure, sign, "V", column))
        self._too_hot = trip_levels(pipeline, Limit.OVERTEMPERATURE).tolist()

    def of(self, world: int, figures: Figures) -> Iterator[tuple[str, Figures]]:
        """Yield the cause of each failure that could have come, with its entry of ``margins``."""
        rows: list[tuple[Any, ...]] = [
            (cause, cause, name, figures["batteries"][name][figure], column[world], sign, unit)
            for cause, name, figure, sign, unit, column in self._limits
            if column[world]
        ]
        for name, pack in figures["batteries"].items():
            rows.append((*[cutoff_name(name, "empty")] * 2, name, pack["lowest_state_of_charge"], 0.0, _UNDER, ""))
        heat = [
            (level - joint["peak_temperature"], name, joint["peak_temperature"], level)
            for (name, joint), level in zip(figures["joints"].items(), self._too_hot[world], strict=True)
            if joint["peak_temperature"] is not None and not math.isnan(level)
        ]
        rows += [(*[trip_name("overtemperature")] * 2, *min(heat)[1:], _OVER, "°C")] if heat else []
        rows.append((_FALL, "fall (tilt)", None, figures["peak_tilt"], self._base.max_tilt, _OVER, "°"))
        rows.append((_FALL, "fall (height)", None, figures["lowest_height"], self._base.min_height, _UNDER, "m"))
        for cause, what, owner, value, limit, sign, unit in rows:
            if value is not None and math.isfinite(limit):
                entry = {"to": what, "of": owner, "value": value, "limit": limit, "margin": sign * (value - limit)}
                yield cause, entry | {"unit": unit, "delay": self._delays[cause][world] if cause in self._delays else 0}
