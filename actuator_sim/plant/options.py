"""What the commands on a simulated robot share. This module imports nothing heavy."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable
from dataclasses import fields
from importlib.util import find_spec

from actuator_sim.errors import UserError
from actuator_sim.offline.options import number
from actuator_sim.plant.scene import PAYLOAD_FORM, PUSH_DURATION, PUSH_FORM, STEEPEST, Scene, make_scene
from actuator_sim.plant.upright import LOWEST_SHARE, MAX_TILT
from actuator_sim.report.output import require_tools

_ROS_MODULES = ("rclpy", "sensor_msgs", "nav_msgs", "rosgraph_msgs")


def require(*tools: str) -> None:
    """Raise an error that names the pip extra to install unless ROS and the modules ``tools`` are all there."""
    if missing := [name for name in _ROS_MODULES if find_spec(name) is None]:
        raise UserError(
            f"cannot import {', '.join(missing)}. To get what is missing, source ROS 2 and pip install "
            "'actuator_sim[tools]'; or, on a machine without ROS, pip install 'actuator_sim[all]'"
        )
    require_tools(*tools)


def add_ros_arguments(parser: argparse.ArgumentParser) -> None:
    """Accept ``--ros-args ...``, which ``ros2 launch`` always adds."""
    parser.add_argument("--ros-args", nargs=argparse.REMAINDER, default=[], help="remappings, such as -r __ns:=/robot")


def joint_setting(least: float = -math.inf) -> Callable[[str], tuple[str, float]]:
    """Return an argparse type that reads ``VALUE`` or ``PATTERN=VALUE`` as (pattern of joint names, value)."""

    def parse(text: str) -> tuple[str, float]:
        pattern, _, value = text.rpartition("=")
        return pattern or "*", number(least)(value)

    return parse


def add_per_joint(group: argparse._ArgumentGroup, name: str, text: str, least: float = 0) -> None:
    """Add an option that takes ``[JOINT=]VALUE``, and may be repeated."""
    group.add_argument(name, type=joint_setting(least), action="append", default=[], metavar="[JOINT=]VALUE", help=text)


def add_scene_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Add the options of a `Scene`, but for its ``model``, and return their group."""
    robot = parser.add_argument_group("the robot")
    robot.add_argument("--floating-base", action="store_true", help="free the root link and stand it on a floor")
    robot.add_argument("--keyframe", metavar="NAME", help="MJCF keyframe to start from (default: the first, if any)")
    add_per_joint(
        robot, "--pose", "first position, rad or m (default: the keyframe's, else nearest 0)", least=-math.inf
    )
    robot.add_argument(
        "--height",
        type=number(),
        metavar="M",
        help="first height of the base (default: the keyframe's, else on the floor)",
    )
    add_per_joint(robot, "--armature", "rotor inertia at the joint, kg·m² (default: the model's)")
    add_per_joint(
        robot,
        "--default-armature",
        "rotor inertia for joints that have none in the model, without which light links go unstable. "
        "In an MJCF file with actuators, only driven joints get it (default: the motor's, else 0.01)",
    )
    add_per_joint(robot, "--damping", "viscous friction, N·m·s/rad (default: the model's)")
    add_per_joint(robot, "--max-effort", "effort limit, N·m (default: the model's)")
    robot.add_argument(
        "--payload",
        action="append",
        default=[],
        metavar=PAYLOAD_FORM,
        help="a mass at a link's centre of mass, or at a point in its frame in m: gripper=0.3. "
        "A site or a joint will do as the name; may be repeated",
    )
    robot.add_argument(
        "--push",
        action="append",
        default=[],
        metavar=PUSH_FORM,
        help=f"a force in N in the world's frame, on the base or a link, for {PUSH_DURATION:g} s by default: 2=0,60,0. "
        "TIME is in s from when the robot is let go; may be repeated",
    )
    robot.add_argument(
        "--slope",
        type=number(-STEEPEST, STEEPEST),
        default=0.0,
        metavar="DEGREES",
        help="of the floor, uphill along x; the viewer still draws it level",
    )
    add_xacro_argument(robot)
    return robot


def add_xacro_argument(group: argparse._ActionsContainer) -> None:
    """Add the option for a xacro file's arguments."""
    group.add_argument(
        "--xacro",
        action="append",
        default=[],
        metavar="NAME:=VALUE",
        help="an argument of a xacro file; may be repeated",
    )


def add_fall_arguments(group: argparse._ArgumentGroup) -> None:
    """Add the options that say when a robot has fallen."""
    group.add_argument(
        "--max-tilt",
        type=number(),
        default=MAX_TILT,
        metavar="DEGREES",
        help=f"a free body that tilts further has fallen (default: {MAX_TILT:g}; 180 for never)",
    )
    group.add_argument(
        "--min-height",
        type=number(),
        metavar="M",
        help=f"a free body whose centre of mass sinks lower has fallen (default: {LOWEST_SHARE:g} of its standing "
        "height; 0 for never)",
    )


def scene_of(arguments: argparse.Namespace) -> Scene:
    """Return what the options of `add_scene_arguments` and a ``model`` ask for."""
    return make_scene(**{field.name: getattr(arguments, field.name) for field in fields(Scene)})
