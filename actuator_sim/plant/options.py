"""What the ``plant``, ``controller`` and ``demo`` commands share. This module imports nothing heavy."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable
from importlib.util import find_spec

from actuator_sim.errors import UserError
from actuator_sim.offline.options import number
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
