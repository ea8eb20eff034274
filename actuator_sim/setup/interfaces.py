"""Decides which joints are commanded, and by what: from the description, a controllers file and the user's word."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from xml.etree.ElementTree import Element

from actuator_sim.config.patterns import select_joints
from actuator_sim.errors import UserError, suggest
from actuator_sim.setup.control_tag import INTERFACES, command_interfaces, interface_numbers
from actuator_sim.setup.controllers_file import Controller
from actuator_sim.setup.description import Description, usable_limit

_GAINS = {"kp", "kd", "stiffness", "damping"}


def with_commands(
    robot: Description, root: Element, controllers: Sequence[Controller], given: Sequence[tuple[str, str]]
) -> Description:
    """Return the robot with each joint's ``command`` and ``interfaces``, and without the joints that nothing commands.

    ``given`` pairs patterns of joint names with commands. They count most, then the controllers, then the description.
    """
    names = [joint.name for joint in robot.joints]
    for _, command in given:
        if command not in INTERFACES:
            raise UserError(f"--interface: there is no interface '{command:.40}'. {suggest(command, INTERFACES)}")
    chosen = {name: command for pattern, command in given for name in select_joints([pattern], names, "--interface")}
    claims, declared = _claims(robot, controllers), command_interfaces(root)
    tagged = any(declared.get(name) for name in names)
    most = {key: interface_numbers(root, "command_interface", key, "max") for key in ("effort", "velocity")}
    joints, left_out = [], dict(robot.left_out)
    for joint in robot.joints:
        name, offered = joint.name, declared.get(joint.name, [])
        if tagged and not offered and name not in claims and name not in chosen:
            left_out[name] = "no command interface"
            continue
        known = claims.get(name) or offered
        joints.append(
            replace(
                joint,
                effort=joint.effort or usable_limit(most["effort"].get(name, 0)),
                velocity=joint.velocity or usable_limit(most["velocity"].get(name, 0)),
                command=chosen.get(name) or (_command(known) if known else joint.command),
                interfaces=tuple(one for one in INTERFACES if one in offered) or None,
            )
        )
    return replace(robot, joints=joints, left_out=left_out)


def _claims(robot: Description, controllers: Sequence[Controller]) -> dict[str, list[str]]:
    names = [*(joint.name for joint in robot.joints), *robot.left_out]
    claims = {}
    for controller in controllers:
        for name, interfaces in controller.claims.items():
            if name not in names and "/" not in name:  # which is a chained controller's reference
                raise UserError(
                    f"{controller.source}: {controller.name} commands the joint '{name}', which the {robot.format} "
                    f"lacks. {suggest(name, names)}"
                )
            claims[name] = interfaces
    return claims


def _command(interfaces: Collection[str]) -> str | None:
    """A joint that is sent its gains too is a spring and a damper, whatever else it takes."""
    return next((one for one in INTERFACES if one in interfaces), None) if _GAINS.isdisjoint(interfaces) else None
