"""First estimates of a robot's drives, motors and drivers, from little but its joints' limits."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from actuator_sim.config.patterns import select_joints
from actuator_sim.config.presets import load_preset
from actuator_sim.report.output import listing
from actuator_sim.setup import gains
from actuator_sim.setup.description import DescribedJoint, Description, Mechanics

_BACK_EMF_SHARE = 2 / 3  # of the pack's nominal voltage, at the velocity limit
_DROP_SHARE = 1 / 2  # of it across the winding, at the effort limit
_ROTOR_TIME = 0.01  # the motor's mechanical time constant [s]
_CONTINUOUS_SHARE, _CONTINUOUS_RISE = 0.4, 60.0  # this share of the effort limit warms the winding by so much [K]
_WINDING_TIME = 300.0  # [s]
_ASSUMED = {False: (10.0, 10.0), True: (100.0, 0.5)}  # effort and velocity, for a joint that has no limits
_UNDERVOLTAGE = 0.5  # of the pack's nominal voltage
_OVERVOLTAGE = 1.2  # of its full voltage,
_USUAL_OVERVOLTAGE = 60.0  # but no less [V] than is common, lest a guess rule out the higher packs of a sweep
_OVERTEMPERATURE = 135.0  # [°C]
_WEAK = 0.7  # of a joint's effort limit, under which a preset is too weak for it
_SIDES = re.compile(r"joint|link|left|right|front|rear|back|hind|[flrh]{1,2}")


@dataclass(frozen=True)
class SizedGroup:
    """Joints with one preset, one command and the same limits. ``doubt`` says why those are not to be believed."""

    name: str
    joints: list[str]
    preset: str | None
    linear: bool
    effort: float
    velocity: float
    doubt: str | None
    command: str | None = None
    interfaces: tuple[str, ...] | None = None

    def block(self, name: str) -> dict[str, Any]:
        """Return one of its preset's blocks, which is empty if it has none."""
        return dict(load_preset("actuators", self.preset).get(name, {})) if self.preset else {}

    @property
    def preset_effort(self) -> float | None:
        """The effort at which its preset is clamped, if it is."""
        effort: float | None = self.block("clamping").get("max_effort", {}).get("max_effort")
        return effort

    @property
    def peak_effort(self) -> float:
        """The lower of the description's limit, if that is to be believed, and the preset's."""
        own = self.preset_effort
        return self.effort if own is None else own if self.doubt else min(own, self.effort)

    def trips(self, nominal: float, full: float) -> dict[str, float]:
        """Return the levels of a driver for a supply of these voltages [V]. A preset's own are not replaced."""
        levels = {"undervoltage": _UNDERVOLTAGE * nominal}
        return (
            levels
            if self.preset
            else levels
            | {"overvoltage": max(_OVERVOLTAGE * full, _USUAL_OVERVOLTAGE), "overtemperature": _OVERTEMPERATURE}
        )

    def drive(self, voltage: float, rate: float, mechanics: Mechanics) -> tuple[str, dict[str, list[float]]]:
        """Return the type of its drive, and each gain for every joint, at ``voltage`` [V] and ``rate`` [Hz]."""
        rotor = (self.block("motor") or self.motor(voltage)).get("armature")
        rotors = (rotor, rotor) if rotor else gains.likely_rotors(self.peak_effort)
        columns: dict[str, list[float]] = {}
        for joint in self.joints:
            links = mechanics.inertias.get(joint, (0.0, gains.likely_load(self.peak_effort, self.linear)))
            lightest, heaviest = (a + b * (joint not in mechanics.rotors) for a, b in zip(links, rotors, strict=True))
            axis = gains.Axis(self.linear, self.peak_effort, self.velocity, rate, lightest, heaviest)
            kind, values = gains.drive(self.command, axis)
            for key, value in values.items():
                columns.setdefault(key, []).append(value)
        return kind, columns

    def motor(self, voltage: float) -> dict[str, Any]:
        """Return a motor, at the joint, that reaches either limit on ``voltage`` [V], though not both at once."""
        kt = _BACK_EMF_SHARE * voltage / self.velocity
        resistance = _DROP_SHARE * voltage * kt / self.effort
        return {
            "kt": kt,
            "resistance": resistance,
            "armature": _ROTOR_TIME * kt**2 / resistance,
            "winding_thermal_resistance": _CONTINUOUS_RISE / (resistance * (_CONTINUOUS_SHARE * self.effort / kt) ** 2),
            "winding_time_constant": _WINDING_TIME,
        }


def group_joints(robot: Description, presets: Sequence[tuple[str, str]]) -> list[SizedGroup]:
    """Return the robot's groups. ``presets`` pairs patterns of joint names with presets; the last match counts."""
    names = [joint.name for joint in robot.joints]
    chosen = {name: preset for pattern, preset in presets for name in select_joints([pattern], names, "--preset")}
    alike: dict[tuple[Any, ...], list[DescribedJoint]] = {}
    for joint in robot.joints:
        key = (
            chosen.get(joint.name),
            joint.type == "prismatic",
            joint.effort,
            joint.velocity,
            joint.command,
            joint.interfaces,
        )
        alike.setdefault(key, []).append(joint)
    groups: list[SizedGroup] = []
    for (preset, linear, effort, velocity, command, interfaces), joints in alike.items():
        members, assumed = [joint.name for joint in joints], _ASSUMED[linear]
        stem = name = "all" if len(alike) == 1 else _name(members)
        for number in range(2, len(alike) + 2):
            name = f"{stem}_{number}" if any(group.name == name for group in groups) else name
        limits = effort or assumed[0], velocity or assumed[1]
        groups.append(SizedGroup(name, members, preset, linear, *limits, robot.doubt(joints[0]), command, interfaces))
    return groups


def _name(joints: Sequence[str]) -> str:
    """Return a name made of the parts that the joints are named after, such as ``hip_thigh``."""
    words = ([w for w in re.findall("[a-z]+", name.lower()) if not _SIDES.fullmatch(w)] for name in joints)
    return "_".join(list(dict.fromkeys(some[0][:20] for some in words if some))[:3]) or "group"


def weak_presets(robot: Description, groups: Sequence[SizedGroup]) -> list[str]:
    """Return a warning for each group whose preset gives far less than its joints' effort limit."""
    return [
        f"{listing(group.joints)}: {group.preset} gives {group.preset_effort:g} N·m at most, and the {robot.format}'s "
        f"limit is {group.effort:g}. Choose a stronger --preset, unless that limit is more than the job needs"
        for group in groups
        if not group.doubt and group.peak_effort < _WEAK * group.effort
    ]


def doubts(groups: Sequence[SizedGroup]) -> list[str]:
    """Return a warning for each group whose motor follows from limits that are not to be believed."""
    return [
        f"{listing(group.joints)}: {group.doubt}, so the motor that follows from effort {group.effort:g} and "
        f"velocity {group.velocity:g} is a guess. Give its real figures, or choose a --preset"
        for group in groups
        if group.doubt and not group.preset
    ]
