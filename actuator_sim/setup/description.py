"""What `init` knows of a robot: its driven joints, their limits, which of those to believe, and its mechanics."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path

from actuator_sim.config.settings import MAX_JOINTS
from actuator_sim.errors import UserError

DEFAULT_ARMATURE = 0.01
"""Rotor inertia [kg·m²] of a joint whose file gives none. Without any, a light link is unstable under usual gains."""
_LEAST, _MOST = 1e-6, 1e6


@dataclass(frozen=True)
class DescribedJoint:
    """A joint that needs an actuator. Limits are in N·m and rad/s, or N and m/s; ``None`` where the file has none."""

    name: str
    type: str
    """As in a URDF: revolute, continuous or prismatic."""
    effort: float | None
    velocity: float | None
    command: str | None = None
    """What it is commanded by, if that is known: position, velocity or effort."""
    interfaces: tuple[str, ...] | None = None
    """Its command interfaces in a ``<ros2_control>`` tag."""


@dataclass(frozen=True)
class Description:
    """``joints`` run from base to tip. ``left_out`` gives the reason for each joint that is not among them."""

    name: str
    format: str
    """URDF or MJCF."""
    joints: list[DescribedJoint]
    left_out: dict[str, str]

    @property
    def passive(self) -> list[str]:
        """The joints that are left out though they move, each with its reason."""
        return [f"{name} ({reason})" for name, reason in self.left_out.items() if reason != "fixed"]

    def check_size(self, path: Path) -> None:
        """Refuse a robot, read from ``path``, that has no joints to drive or too many."""
        if not 1 <= (count := len(self.joints)) <= MAX_JOINTS:
            raise UserError(f"{path} has {count} joints that need an actuator; it must have 1 to {MAX_JOINTS}")

    def doubt(self, joint: DescribedJoint) -> str | None:
        """Return why a joint's limits look like placeholders, if they do."""
        limits = {"effort": joint.effort, "velocity": joint.velocity}
        if missing := [name for name, value in limits.items() if value is None]:
            return f"the {self.format} has no usable {' or '.join(missing)} limit"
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


@dataclass(frozen=True)
class Wheel:
    """A joint that turns without end about the base's y axis. ``offset`` [m] is to the left."""

    offset: float
    radius: float | None
    """[m], if it has a round shape."""
    mirrored: bool
    """Whether its axis points to the right."""


@dataclass(frozen=True)
class Mechanics:
    """What a model says beyond the limits. Inertias are in kg·m², or kg for a prismatic joint."""

    inertias: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The least and the most that each joint moves, over the robot's poses."""
    rotors: dict[str, float] = field(default_factory=dict)
    """The part of those that is a rotor's, where the model gives one."""
    wheels: dict[str, Wheel] = field(default_factory=dict)
    mass: float = 0.0
    """[kg]"""


def usable_limit(value: float) -> float | None:
    """Return a limit, unless it is so small or so large that it stands for "none"."""
    return value if _LEAST <= value < _MOST else None


def _is_round(limit: float) -> bool:
    """Return whether a limit is such as 1, 100 or 9999."""
    return re.fullmatch(r"10*|99+", f"{limit:.10g}") is not None
