"""Gazebo's Python modules, whose names carry the release (``gz.sim8``), and ROS's libraries beside Gazebo's."""

from __future__ import annotations

import ctypes
import os
import re
import sys
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from actuator_sim.errors import UserError


def binding(library: str) -> Any:
    """Return the module of a library such as ``gz.sim`` or ``sdformat``, which the running Gazebo has imported."""
    for name, module in list(sys.modules.items()):
        if re.fullmatch(rf"{re.escape(library)}\d*", name):
            return module
    raise UserError(f"{library} is not loaded: this module runs inside Gazebo, as a PythonSystemLoader's module_name")


def shield_ros_wheels() -> None:
    """Bind the rclpy wheels to their own TinyXML-2 and spdlog. With Gazebo's, which are global, they would crash."""
    for library in ("librmw_fastrtps_cpp.so", "librcl.so") if find_spec("ros_wheels_bootstrapper") else ():
        with suppress(OSError):  # another middleware, or else the import of rclpy says what is missing
            ctypes.CDLL(library, os.RTLD_DEEPBIND)
