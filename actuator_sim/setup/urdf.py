"""Reads a URDF's driven joints, their limits, and what their transmissions command."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from actuator_sim.errors import UserError, suggest
from actuator_sim.report.output import listing
from actuator_sim.setup.control_tag import MOVING
from actuator_sim.setup.description import DescribedJoint, Description, usable_limit

_TYPES = (*MOVING, "fixed", "floating", "planar")
# In ROS 1, an effort interface usually has a position controller on it, so it tells nothing.
_TRANSMITTED = {"PositionJointInterface": "position", "VelocityJointInterface": "velocity"}


def describe_urdf(path: Path, root: ElementTree.Element) -> Description:
    """Return the robot that the top element of the file at ``path`` describes."""
    if root.tag != "robot":
        raise UserError(f"{path} is neither URDF nor MJCF: its top element is <{root.tag}>, not <robot> or <mujoco>")
    joints, left_out = [], {}
    elements = root.findall("joint")  # those under <transmission> and <ros2_control> only refer to these
    commands = {
        joint.get("name"): _TRANSMITTED.get(joint.findtext("hardwareInterface", "").strip().rpartition("/")[2])
        for joint in root.findall("transmission/joint")
    }
    for element in _base_to_tip(elements):
        name, kind = element.get("name", ""), element.get("type", "").strip().lower()
        if not name or not name.isprintable():
            raise UserError(f"{path}: a <joint> has no name, or one with control characters: {name!r:.80}")
        if kind not in _TYPES:
            raise UserError(f"{path}: joint {name} has the type {kind!r:.40}. {suggest(kind, _TYPES)}")
        if kind not in MOVING or element.find("mimic") is not None:
            left_out[name] = "mimic" if kind in MOVING else kind
        else:
            effort, velocity = _limit(path, element, "effort"), _limit(path, element, "velocity")
            joints.append(DescribedJoint(name, kind, effort, velocity, commands.get(name)))
    if twice := [name for name, count in Counter(e.get("name", "") for e in elements).items() if count > 1]:
        raise UserError(f"{path}: several joints are named {listing(twice)}")
    return Description(root.get("name", path.stem), "URDF", joints, left_out)


def _base_to_tip(elements: Sequence[ElementTree.Element]) -> list[ElementTree.Element]:
    """Return the joints depth first. Limbs keep the order in which the file first names a moving joint of each."""

    def link(number: int, end: str) -> str | None:
        found = elements[number].find(end)
        return None if found is None else found.get("link")

    def rank(number: int) -> tuple[bool, int]:
        return elements[number].get("type", "").strip().lower() not in MOVING, number

    carriers = {link(number, "child"): number for number in range(len(elements))}
    carriers.pop(None, None)
    limbs: dict[int | None, list[int]] = defaultdict(list)
    placed: set[int] = set()
    for first in sorted(range(len(elements)), key=rank):
        number: int | None = first
        while number is not None and number not in placed:
            placed.add(number)
            limbs[carrier := carriers.get(link(number, "parent"))].append(number)
            number = carrier
    order, waiting = [], limbs[None][::-1]
    while waiting:
        order.append(waiting.pop())
        waiting += limbs[order[-1]][::-1]
    in_loops = sorted(placed.difference(order))
    return [elements[number] for number in (*order, *in_loops)]


def _limit(path: Path, joint: ElementTree.Element, key: str) -> float | None:
    limit = joint.find("limit")
    text = "" if limit is None else limit.get(key, "").strip()
    try:
        value = float(text) if text else math.nan
    except ValueError:
        raise UserError(f"{path}: joint {joint.get('name')}: the {key} limit {text!r:.40} is not a number") from None
    return usable_limit(value)
