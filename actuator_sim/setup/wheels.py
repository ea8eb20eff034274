"""Finds a robot's differential base: in its diff_drive_controller's parameters, or else in its wheels' shapes."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from actuator_sim.config.base import DifferentialBase
from actuator_sim.errors import UserError
from actuator_sim.setup.controllers_file import Controller
from actuator_sim.setup.description import Description, Mechanics, usable_limit

_OTHER_DRIVES = re.compile("mecanum|omni|steer|tricycle|swerve", re.IGNORECASE)
_CASTER = re.compile("cast[eo]r", re.IGNORECASE)
_MIDDLE = 1e-3  # m, within which a wheel is on neither side
_ALIKE = 0.02  # the share by which the wheels' radii may differ


def with_base(
    robot: Description, mechanics: Mechanics, controllers: Sequence[Controller]
) -> tuple[Description, DifferentialBase | None]:
    """Return the robot with its wheels commanded by velocity and its casters left out, and its base if it has one."""
    stated = next((one for one in controllers if one.names("left_wheel_names", "right_wheel_names")), None)
    names = [*(one.type for one in controllers), *(joint.name for joint in robot.joints)]
    base = _stated(stated) if stated else None if any(map(_OTHER_DRIVES.search, names)) else _seen(robot, mechanics)
    if base is None:
        return robot, None
    if undriven := [name for name in base.wheels if name in robot.left_out]:
        raise UserError(
            f"the wheel {undriven[0]} cannot have an actuator, since its joint is {robot.left_out[undriven[0]]}"
        )
    fastest = usable_limit((stated.number("linear.x.max_velocity") or 0) / base.wheel_radius) if stated else None
    joints, left_out = [], dict(robot.left_out)
    for joint in robot.joints:
        if joint.name in base.wheels:
            joints.append(replace(joint, command=joint.command or "velocity", velocity=joint.velocity or fastest))
        elif _CASTER.search(joint.name) and not joint.command:
            left_out[joint.name] = "caster"
        else:
            joints.append(joint)
    return replace(robot, joints=joints, left_out=left_out), base


def carrying(base: DifferentialBase, mechanics: Mechanics) -> Mechanics:
    """Return the mechanics with the robot's mass as a load on its wheels, which may also turn in the air."""
    share = mechanics.mass * base.wheel_radius**2 / len(base.wheels)
    inertias = mechanics.inertias.items()
    loaded = {name: (least, most + share * (name in base.wheels)) for name, (least, most) in inertias}
    return replace(mechanics, inertias=loaded)


def _stated(controller: Controller) -> DifferentialBase:
    def positive(key: str, default: float | None = None) -> float:
        if (value := controller.number(key, default)) is None or not 0 < value < math.inf:
            raise UserError(f"{controller.source}: {controller.name}: {key} must be a number above 0, not {value}")
        return float(value)

    left, right = (tuple(controller.names(f"{side}_wheel_names")) for side in ("left", "right"))
    if not left or not right or set(left) & set(right):
        raise UserError(f"{controller.source}: {controller.name} needs left_wheel_names, and other right_wheel_names")
    worn = fmean(positive(f"{side}_wheel_radius_multiplier", 1) for side in ("left", "right"))
    separation = positive("wheel_separation") * positive("wheel_separation_multiplier", 1)
    base = DifferentialBase(left, right, positive("wheel_radius") * worn, separation)
    timeout = controller.number("cmd_vel_timeout")
    return base if timeout is None else replace(base, cmd_vel_timeout=float(max(timeout, 0)))


def _seen(robot: Description, mechanics: Mechanics) -> DifferentialBase | None:
    names = [one.name for one in robot.joints if one.command != "position" and not _CASTER.search(one.name)]
    wheels = {name: mechanics.wheels[name] for name in names if name in mechanics.wheels}
    radii = [wheel.radius for wheel in wheels.values() if wheel.radius]
    if not radii or len(radii) < len(wheels) or max(radii) > (1 + _ALIKE) * min(radii):
        return None
    middle = fmean(wheel.offset for wheel in wheels.values())
    left = {name: wheel.offset for name, wheel in wheels.items() if wheel.offset > middle + _MIDDLE}
    right = {name: wheel.offset for name, wheel in wheels.items() if wheel.offset < middle - _MIDDLE}
    if not len(left) == len(right) == len(wheels) / 2:
        return None
    mirrored = tuple(name for name, wheel in wheels.items() if wheel.mirrored)
    return DifferentialBase(
        tuple(left), tuple(right), fmean(radii), fmean(left.values()) - fmean(right.values()), mirrored
    )
