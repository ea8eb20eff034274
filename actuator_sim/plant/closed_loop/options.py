"""Turns the options of ``run`` and of a closed-loop ``sweep`` into a `Job`, from the command line or from Python.

This module imports nothing heavy.
"""

from __future__ import annotations

import argparse
import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from actuator_sim.config.ros_yaml import Given, gather
from actuator_sim.errors import UserError
from actuator_sim.offline import variants
from actuator_sim.offline.options import add_reading_arguments, number
from actuator_sim.plant.closed_loop.job import LONGEST_RUN, PHYSICS, Commands, Job, UserClass, closed_loop_config
from actuator_sim.plant.closed_loop.requirements import Requirement
from actuator_sim.plant.controller import ControllerClass, load_controller
from actuator_sim.plant.options import add_fall_arguments, add_scene_arguments
from actuator_sim.plant.scene import Scene, make_scene, several
from actuator_sim.plant.upright import MAX_TILT
from actuator_sim.report.output import require_tools

PathLike = str | os.PathLike[str]
_OPTIONS = (
    *("controller", "follow", "states", "commands", "decimal", "duration", "until"),
    *("set", "require", "max_tilt", "min_height", "node", "device", "physics"),
)


def add_job_arguments(parser: argparse.ArgumentParser, required: bool) -> None:
    """Add the options that `job_of` reads, but for ``--set`` and ``--node``."""
    loop = parser.add_argument_group("the closed loop")
    loop.add_argument("--model", type=Path, required=required, metavar="FILE", help="the robot, as MJCF or URDF")
    loop.add_argument(
        "--controller",
        metavar="FILE.py:CLASS",
        help="your controller's class, here or as package.module:Class; a file can import its neighbours",
    )
    loop.add_argument(
        "--follow",
        type=Path,
        action="append",
        default=[],
        metavar="BAG",
        help="follow the commands of a bag or a table (.csv) in place of a controller; "
        "repeat it for a bag in several files",
    )
    loop.add_argument(
        "--duration",
        type=number(),
        metavar="S",
        help="how long to run, in simulated seconds (default: the length of the --follow recording)",
    )
    loop.add_argument(
        "--until",
        choices=["failure"],
        help="stop at the first failure; without --duration, go on for up to a simulated day",
    )
    loop.add_argument(
        "--device",
        default="cpu",
        help="cpu (the default), or cuda, which needs the mujoco-warp extra and first compiles for a minute or so",
    )
    loop.add_argument(
        "--physics",
        choices=PHYSICS,
        help="what simulates the body (default: mujoco on the CPU, and mujoco_warp on CUDA)",
    )
    add_reading_arguments(parser.add_argument_group("the recording of --follow"))
    verdict = parser.add_argument_group("the verdict")
    verdict.add_argument(
        "--require",
        action="append",
        default=[],
        metavar="'FIGURE<op>NUMBER'",
        help="fail unless this holds, such as 'lowest_voltage>15' or 'knee/peak_temperature<80'; may be repeated. "
        "FIGURE is any number that --json prints, and <op> is <, <=, >, >= or ==",
    )
    add_fall_arguments(verdict)
    add_scene_arguments(parser)


def job_of(params: Sequence[Path], arguments: argparse.Namespace) -> Job:
    """Return the job that a command line asks for."""
    names = (*_OPTIONS, *(field.name for field in fields(Scene)))
    return make_job(params, **{name: getattr(arguments, name) for name in names})


def make_job(
    params: PathLike | Sequence[PathLike],
    model: PathLike,
    controller: str | ControllerClass | None = None,
    duration: float | None = None,
    *,
    follow: PathLike | Sequence[PathLike] | None = None,
    states: str | Sequence[str] = (),
    commands: str | Sequence[str] = (),
    decimal: str | None = None,
    until: str | None = None,
    set: Mapping[str, Any] | Sequence[str] = (),
    require: str | Sequence[str] = (),
    max_tilt: float = MAX_TILT,
    min_height: float | None = None,
    node: str | None = None,
    device: str = "cpu",
    physics: str | None = None,
    **scene: Any,
) -> Job:
    """Return a job from the options of ``actuator_sim run``, each by its name. Raises `UserError`."""
    require_tools("mujoco")
    recording = [Path(path) for path in several(follow)]
    if (controller is None) == (not recording):
        raise UserError("give either --controller FILE.py:Class or --follow BAG")
    if not recording and (states or commands or decimal):
        raise UserError("--states, --commands and --decimal say how to read the recording of --follow")
    if until not in (None, "failure"):
        raise UserError(f"--until: {until!r:.40} is not 'failure'")
    given = gather([Path(path) for path in several(params)], node)
    changes, start = changes_of(given, set), make_scene(model, **scene)
    requirements = [Requirement.parse(text) for text in several(require)]
    source: Commands
    if controller is None:
        require_tools("rosbags", "scipy", "tqdm")
        from actuator_sim.plant.closed_loop.follow import read_following

        topics = {"states": several(states), "commands": several(commands)}
        # Until a failure, the job repeats, unless there is no pack that it could run down.
        endless = bool(until) and any(key.endswith(".capacity_ah") for key in closed_loop_config(given, changes).keys())  # noqa: SIM118
        longest = duration or LONGEST_RUN * endless
        source, start = read_following(recording, given, changes, start, longest, decimal=decimal, **topics)
        duration = source.length if duration is None and not endless else duration
    else:
        source = UserClass(controller)
    job = Job(
        given=given,
        scene=start,
        commands=source,
        duration=duration,
        until_failure=until is not None,
        requirements=requirements,
        max_tilt=max_tilt,
        min_height=min_height,
        device=device,
        physics=physics,
        changes=changes,
    )
    if controller is not None:
        load_controller(controller)  # so that a wrong name is an error, and not a run that fails
    return job


def changes_of(given: Given, overrides: Mapping[str, Any] | Sequence[str]) -> dict[str, Any]:
    """Return, by full name, the values that short keys or texts such as ``series_cells=6`` give."""
    from actuator_sim.config.load import load_given  # which loads Warp
    from actuator_sim.config.short_keys import full_names
    from actuator_sim.pipeline.runner import quiet_warp

    quiet_warp()
    config, presets = load_given(given), [key for key in given.values if key.endswith(".preset")]
    if not isinstance(overrides, Mapping):
        changes = (variants.override(text, config, given.values) for text in several(overrides))
        return {key: value for change in changes for key, value in change.items()}
    plain = {name: value.tolist() if hasattr(value, "tolist") else value for name, value in overrides.items()}
    return {key: value for name, value in plain.items() for key in full_names(name, config, presets)}
