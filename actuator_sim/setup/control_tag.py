"""Reads a URDF's ``<ros2_control>`` tags, and rewrites them for hardware that is a pair of topics."""

from __future__ import annotations

import copy
import math
from xml.etree.ElementTree import Element, SubElement, tostring

from actuator_sim.errors import UserError, comma_hint

INTERFACES = ("position", "velocity", "effort")
"""Those that a JointState can carry."""
MOVING = ("revolute", "continuous", "prismatic")
"""The types of a URDF's joints that can have an actuator."""
TOPIC_PACKAGE = "joint_state_topic_hardware_interface"
_JOINTS = "ros2_control/joint"


def command_interfaces(root: Element) -> dict[str, list[str]]:
    """Return the names of the command interfaces of each joint in the tags."""
    found: dict[str, list[str]] = {}
    for joint in root.findall(_JOINTS):
        names = [interface.get("name", "") for interface in joint.findall("command_interface")]
        found.setdefault(joint.get("name", ""), []).extend(names)
    return found


def interface_numbers(root: Element, tag: str, interface: str, key: str) -> dict[str, float]:
    """Return one parameter of an interface, such as a position state's ``initial_value``, for the joints with it."""
    numbers = {}
    for joint in root.findall(_JOINTS):
        if (text := joint.findtext(f"{tag}[@name='{interface}']/param[@name='{key}']")) is None:
            continue
        try:
            value = float(text)
        except ValueError:
            raise UserError(
                f"<ros2_control>: joint {joint.get('name')}: the {key} of its {interface}, {text.strip()!r:.40}, "
                f"is not a number{comma_hint(text.strip())}"
            ) from None
        if math.isfinite(value):
            numbers[joint.get("name", "")] = value
    return numbers


def moving_joints(root: Element) -> list[str]:
    """Return the names of a URDF's joints that can have an actuator."""
    return [one.get("name", "") for one in root.findall("joint") if one.get("type", "").strip().lower() in MOVING]


def on_topics(root: Element, commands: str, states: str) -> str:
    """Return the URDF with one system on these two topics in place of its hardware.

    Every moving joint gets all of `INTERFACES`. The plugin throws for a state that a joint lacks, and it leaves a
    joint out of a command's array if it lacks that interface, after which the array's names no longer fit.
    """
    robot = copy.deepcopy(root)
    own = {joint.get("name"): joint for joint in robot.findall(_JOINTS)}
    others = robot.findall("ros2_control/sensor") + robot.findall("ros2_control/gpio")
    robot[:] = [element for element in robot if element.tag != "ros2_control"]
    system = SubElement(robot, "ros2_control", name="actuator_sim_topics", type="system")
    hardware = SubElement(system, "hardware")
    SubElement(hardware, "plugin").text = f"{TOPIC_PACKAGE}/JointStateTopicSystem"
    # With any other threshold it is silent while command and state agree.
    settings = {"joint_commands_topic": commands, "joint_states_topic": states, "trigger_joint_command_threshold": "-1"}
    for name, value in settings.items():
        SubElement(hardware, "param", name=name).text = value
    for name in moving_joints(robot):
        joint = SubElement(system, "joint", name=name, mimic="false")  # the simulated body couples such joints itself
        for tag in ("command_interface", "state_interface"):
            given = {one.get("name", ""): one for one in own.get(name, joint).findall(tag)}
            joint.extend(({interface: Element(tag, name=interface) for interface in INTERFACES} | given).values())
        for interface in joint.findall("command_interface"):  # or it would be sent before any controller is active
            interface[:] = [parameter for parameter in interface if parameter.get("name") != "initial_value"]
    system.extend(others)
    return tostring(robot, encoding="unicode")
