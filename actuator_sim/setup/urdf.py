"""Reads a URDF's driven joints and their limits, and says which limits are not to be believed."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from actuator_sim.config.settings import MAX_JOINTS
from actuator_sim.errors import UserError, suggest
from actuator_sim.report.output import listing
from actuator_sim.setup.robot_xml import parse_robot_xml

LARGEST_FILE = 1 << 24
"""Bytes."""

_DRIVEN = ("revolute", "continuous", "prismatic")
_TYPES = (*_DRIVEN, "fixed", "floating", "planar")
_LEAST, _MOST = 1e-6, 1e6  # a limit outside these stands for "none"


@dataclass(frozen=True)
class UrdfJoint:
    """A joint that needs an actuator. Limits are in N·m and rad/s, or N and m/s; ``None`` where the URDF has none."""

    name: str
    type: str
    effort: float | None
    velocity: float | None


@dataclass(frozen=True)
class UrdfRobot:
    """``joints`` run from base to tip. ``left_out`` gives the reason for each joint that is not among them."""

    name: str
    joints: list[UrdfJoint]
    left_out: dict[str, str]

    @property
    def passive(self) -> list[str]:
        """The joints that are left out though they move, each with its reason."""
        return [f"{name} ({reason})" for name, reason in self.left_out.items() if reason != "fixed"]

    def doubt(self, joint: UrdfJoint) -> str | None:
        """Return why a joint's limits look like placeholders, if they do."""
        limits = {"effort": joint.effort, "velocity": joint.velocity}
        if missing := [name for name, value in limits.items() if value is None]:
            return f"the URDF has no usable {' or '.join(missing)} limit"
        effort, velocity = joint.effort or 0.0, joint.velocity or 0.0
        uniform = len(self.joints) > 2 and len({(other.effort, other.velocity) for other in self.joints}) == 1
        if (
            effort == velocity
            or (uniform and _is_round(effort) and _is_round(velocity))
            or (effort >= 999 and _is_round(effort))
            or (velocity >= 99 and _is_round(velocity))
        ):
            return f"effort {effort:g} and velocity {velocity:g} look like placeholders"
        return None


def _is_round(limit: float) -> bool:
    """Return whether a limit is such as 1, 100 or 9999."""
    return re.fullmatch(r"10*|99+", f"{limit:.10g}") is not None


def read_urdf(path: Path) -> UrdfRobot:
    """Return the robot that a URDF describes."""
    root = _read_xml(path)
    joints, left_out = [], {}
    elements = root.findall("joint")  # those under <transmission> and <ros2_control> only refer to these
    for element in _base_to_tip(elements):
        name, kind = element.get("name", ""), element.get("type", "").strip().lower()
        if not name or not name.isprintable():
            raise UserError(f"{path}: a <joint> has no name, or one with control characters: {name!r:.80}")
        if kind not in _TYPES:
            raise UserError(f"{path}: joint {name} has the type {kind!r:.40}. {suggest(kind, _TYPES)}")
        if kind not in _DRIVEN or element.find("mimic") is not None:
            left_out[name] = "mimic" if kind in _DRIVEN else kind
        else:
            joints.append(UrdfJoint(name, kind, _limit(path, element, "effort"), _limit(path, element, "velocity")))
    if twice := [name for name, count in Counter(e.get("name", "") for e in elements).items() if count > 1]:
        raise UserError(f"{path}: several joints are named {listing(twice)}")
    if not 1 <= len(joints) <= MAX_JOINTS:
        raise UserError(f"{path} has {len(joints)} joints that need an actuator; it must have 1 to {MAX_JOINTS}")
    return UrdfRobot(root.get("name", path.stem), joints, left_out)


def _base_to_tip(elements: Sequence[ElementTree.Element]) -> list[ElementTree.Element]:
    """Return the joints depth first. Limbs keep the order in which the file first names a moving joint of each."""

    def link(number: int, end: str) -> str | None:
        found = elements[number].find(end)
        return None if found is None else found.get("link")

    def rank(number: int) -> tuple[bool, int]:
        return elements[number].get("type", "").strip().lower() not in _DRIVEN, number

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


def _read_xml(path: Path) -> ElementTree.Element:
    with path.open("rb") as file:
        content = file.read(LARGEST_FILE + 1)
    if len(content) > LARGEST_FILE:
        raise UserError(f"{path} is larger than {LARGEST_FILE >> 20} MiB")
    root = parse_robot_xml(path, content)
    if root.tag != "robot":
        raise UserError(f"{path} is not a URDF: its top element is <{root.tag}>, not <robot>")
    return root


def _limit(path: Path, joint: ElementTree.Element, key: str) -> float | None:
    limit = joint.find("limit")
    text = "" if limit is None else limit.get(key, "").strip()
    try:
        value = float(text) if text else math.nan
    except ValueError:
        raise UserError(f"{path}: joint {joint.get('name')}: the {key} limit {text!r:.40} is not a number") from None
    return value if _LEAST <= value < _MOST else None
