"""A run's figures: a replay's, and those of the body. Also which of them can be watched as the run goes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import mujoco
import numpy as np

from actuator_sim.errors import UserError
from actuator_sim.pipeline import Pipeline
from actuator_sim.pipeline.summary import Figures, Summary
from actuator_sim.plant.closed_loop.bodies import Worlds
from actuator_sim.plant.closed_loop.coupling import Coupling
from actuator_sim.plant.closed_loop.requirements import Requirement
from actuator_sim.plant.robot import Robot
from actuator_sim.report.output import listing

_ROUNDING = 1e-4  # N·m or N by which a limit that the pipeline holds in 32 bits may pass the model's
_SHAKING, _FEWEST_ZIGZAGS = 0.25, 3  # the share of a run's looks, and their number; a foot's impacts stay far under it
_CUT = (
    "the model's own limit cut the effort of {}, but the pack paid for all of it. "
    "Give the parameters that limit, or raise it with --max-effort"
)
_SHAKES = (
    "{} shook from tick to tick, so current, heat and the verdict may be far off: one tick's effort overshoots. "
    "Give the rotors' inertia with --armature, lower kd and kp, raise the rate, or set effort_mode: implicit"
)
_OF_FREE_BASE = ("distance", "peak_tilt", "lowest_height")
_WATCHED = {
    "lowest_voltage": ("batteries", "voltage", -1),
    "highest_voltage": ("batteries", "voltage", 1),
    "peak_current": ("batteries", "current", 1),
    "lowest_state_of_charge": ("batteries", "state_of_charge", -1),
    "peak_temperature": ("joints", "motor_temperature", 1),
    "hottest_temperature": ("joints", "motor_temperature", 1),
    "peak_demand": ("joints", "demanded_effort", 0),
    "peak_tracking_error": ("joints", "peak_error", 1),
    "peak_tilt": (None, "peak_tilt", 1),
    "lowest_height": (None, "lowest_height", -1),
}
"""The figures that only get worse, each with whose it is, the array that it follows, and the sign of "worse"."""


def _plain(values: Any) -> list[Any]:
    """Return an array as lists, with ``None`` for what is not finite."""
    rows = values.astype(object)
    rows[~np.isfinite(values)] = None
    return list(rows.tolist())


class RunFigures:
    """Reads the figures of all worlds. Errors are in rad or m, tilts in degrees, and places in m."""

    def __init__(self, robot: Robot, pipeline: Pipeline, coupling: Coupling) -> None:
        self._pipeline, self._coupling, self._floating = pipeline, coupling, robot.floating
        self._start = coupling.seen["base_position"].copy()
        kinds = [robot.physics.joint(name).type[0] for name in pipeline.joint_names]
        self._units = ["m" if kind == int(mujoco.mjtJoint.mjJNT_SLIDE) else "rad" for kind in kinds]
        self._frozen: list[Callable[[], None]] = []

    def freeze(self, worlds: Worlds) -> None:
        """Keep these worlds' figures as they are now, though the pipeline runs on."""
        self._pipeline.flush()
        outputs, put_back = self._pipeline.outputs, self._pipeline.statistics.total.copy_worlds(worlds)
        kept = [(view, view[worlds]) for view in (outputs.state_of_charge, outputs.temperature)]

        def restore() -> None:
            put_back()
            for view, rows in kept:
                view[worlds] = rows

        self._frozen.append(restore)

    def read(self) -> list[Figures]:
        """Return each world's figures, with its ``warnings``."""
        pipeline, wiring = self._pipeline, self._coupling.wiring
        pipeline.flush()
        for restore in self._frozen:
            restore()
        summary, joints = Summary(pipeline), self._tracking()
        batteries = {
            "lowest_state_of_charge": _plain(wiring.lowest_charge.numpy()),
            "final_temperature": _plain(pipeline.outputs.temperature),
        }
        place, free = self._coupling.seen["base_position"], 1.0 if self._floating else math.nan
        whole = {
            "base_position": place.tolist(),
            "distance": _plain(free * np.linalg.norm(place - self._start, axis=1)),
            "peak_tilt": _plain(free * wiring.peak_tilt.numpy()[:, 0]),
            "lowest_height": _plain(wiring.lowest_height.numpy()[:, 0]),
        }
        warnings, worlds = self._warnings(), []
        for world in range(pipeline.worlds):
            figures = summary.figures(world) | {key: rows[world] for key, rows in whole.items()}
            for kind, columns in (("batteries", batteries), ("joints", joints)):
                for key, rows in columns.items():
                    for own, value in zip(figures[kind].values(), rows[world], strict=True):
                        own[key] = value
            figures["warnings"] = summary.warnings(world) + warnings[world]
            worlds.append(figures)
        return worlds

    def _tracking(self) -> dict[str, list[Any]]:
        wiring = self._coupling.wiring
        errors, speeds = wiring.position_errors.numpy(), wiring.speed_errors.numpy()
        aimed, paced = (np.where(sums["ticks"] > 0, sums["ticks"], math.nan) for sums in (errors, speeds))
        sag = np.abs(errors["total"]) / aimed
        return {
            "tracking_error": _plain(np.sqrt(errors["squares"] / aimed)),
            "peak_tracking_error": _plain(np.where(aimed > 0, wiring.peak_error.numpy(), math.nan)),
            "sag": _plain(sag),
            "sag_degrees": _plain(np.where(np.equal(self._units, "rad"), np.degrees(sag), math.nan)),
            "speed_error": _plain(np.sqrt(speeds["squares"] / paced)),
            "position_unit": [self._units] * len(errors),
        }

    def _warnings(self) -> list[list[str]]:
        """Return, for each world, what the model does that a real robot may not."""
        wiring, names = self._coupling.wiring, np.array(self._pipeline.joint_names)
        shaking = wiring.zigzags.numpy() > np.maximum(_SHAKING * wiring.looks.numpy()[:, None], _FEWEST_ZIGZAGS)
        found = {_CUT: wiring.peak_cut.numpy() > _ROUNDING, _SHAKES: shaking}
        warnings: list[list[str]] = [[] for _ in shaking]
        for text, joints in found.items():
            for world in np.flatnonzero(joints.any(axis=1)):
                warnings[world].append(text.format(listing(names[joints[world]], 4)))
        return warnings


def watch_requirements(requirements: Sequence[Requirement], figures: RunFigures, coupling: Coupling) -> list[bool]:
    """Check that each requirement names a figure, and watch those that are lost for good once broken. Return which."""
    first, watched = figures.read()[0] if requirements else {}, []
    for number, requirement in enumerate(requirements):
        if requirement.values(first) == {None: None} and requirement.figure in _OF_FREE_BASE:
            raise UserError(
                f"--require {requirement.text}: the robot's base is fixed, so it has no {requirement.figure}. "
                "--floating-base sets it free"
            )
        kind, name, sign = _WATCHED.get(requirement.figure, (None, "", 0))
        watched.append(bool(name) and requirement.comparison[0] == ("<" if sign >= 0 else ">"))
        if watched[-1]:
            values = (
                getattr(coupling.wiring, name) if name.startswith(("peak", "lowest")) else coupling.of_pipeline(name)
            )
            columns = [n for n, owner in enumerate(first[kind]) if requirement.is_for(kind, owner)] if kind else [0]
            most = (sign or 1) * requirement.limit
            strict = len(requirement.comparison) == 1
            coupling.watch(number, values, columns, sign, math.nextafter(most, -math.inf) if strict else most)
    return watched
