"""Puts together what a robot's description and its controllers file say, for `init`. Most URDFs need no MuJoCo."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from actuator_sim.config.base import DifferentialBase
from actuator_sim.errors import UserError
from actuator_sim.report.output import listing, require_tools
from actuator_sim.setup.controllers_file import read_controllers
from actuator_sim.setup.description import Description, Mechanics
from actuator_sim.setup.interfaces import with_commands
from actuator_sim.setup.robot_xml import read_robot_xml
from actuator_sim.setup.urdf import describe_urdf
from actuator_sim.setup.wheels import carrying, with_base

if TYPE_CHECKING:
    from actuator_sim.plant.model import LoadedModel

_ANY_PERIOD = 0.001  # s; the model is never stepped


def read_robot(
    path: Path, xacro: Sequence[str], controllers_file: Path | None, commands: Sequence[tuple[str, str]]
) -> tuple[Description, Mechanics, DifferentialBase | None, list[str]]:
    """Return the robot, its mechanics as far as they are needed, its base, and warnings.

    ``commands`` pairs patterns of joint names with what those joints are commanded by.
    """
    if not path.exists() or path.is_dir():
        raise UserError(f"no such model file: {path}")
    root = read_robot_xml(path, xacro)
    if root.tag == "mujoco":
        model = _load(path, xacro)
        from actuator_sim.plant.mechanics import describe_mjcf

        robot = describe_mjcf(model, root.get("model", path.stem))
    else:
        robot = describe_urdf(path, root)
    robot.check_size(path)
    controllers = read_controllers(controllers_file, xacro).active() if controllers_file else []
    robot = with_commands(robot, root, controllers, commands)

    mechanics, problem = Mechanics(), ""
    endless = [joint.name for joint in robot.joints if joint.type == "continuous"]
    if len(endless) > 1 or _loops(robot):
        try:
            mechanics = _measure(path, xacro, [joint.name for joint in robot.joints])
        except UserError as error:
            problem = str(error).splitlines()[0]
    robot, base = with_base(robot, mechanics, controllers)

    warnings = []
    if problem and (loops := _loops(robot)):
        warnings.append(f"{listing(loops)}: the gains rest on an assumed inertia, since: {problem}")
    if not base and len(wheels := [name for name in endless if "wheel" in name.lower()]) > 1:
        warnings.append(
            f"{listing(wheels)}: no differential base was found. That takes a diff_drive_controller in --controllers, "
            "or wheels of one size that turn about y and have a round collision shape. If it is one, write `base`"
        )
    return robot, carrying(base, mechanics) if base else mechanics, base, warnings


def _loops(robot: Description) -> list[str]:
    return [joint.name for joint in robot.joints if joint.command in ("position", "velocity")]


def _load(path: Path, xacro: Sequence[str], driven: Sequence[str] = ()) -> LoadedModel:
    require_tools("mujoco")
    from actuator_sim.plant.model import load_model

    return load_model(path, period=_ANY_PERIOD, xacro=xacro, driven=driven)


def _measure(path: Path, xacro: Sequence[str], driven: Sequence[str]) -> Mechanics:
    model = _load(path, xacro, driven)
    from actuator_sim.plant.mechanics import measure

    return measure(model)
