"""First estimates of a robot's drives, motors and battery, from little but its joints' limits."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from actuator_sim.config.patterns import select_joints
from actuator_sim.config.presets import load_preset
from actuator_sim.report.output import listing
from actuator_sim.setup.urdf import UrdfJoint, UrdfRobot

_BACK_EMF_SHARE = 2 / 3  # of the pack's nominal voltage, at the velocity limit
_DROP_SHARE = 1 / 2  # of it across the winding, at the effort limit
_SATURATING_ERROR = {False: 0.4, True: 0.02}  # at which the drive asks for the effort limit: rad, or m if linear
_DAMPING_TIME = 1 / 30  # kd / kp [s]
_ROTOR_TIME = 0.01  # the motor's mechanical time constant [s]
_CONTINUOUS_SHARE, _CONTINUOUS_RISE = 0.4, 60.0  # this share of the effort limit warms the winding by so much [K]
_WINDING_TIME = 300.0  # [s]
_ASSUMED = {False: (10.0, 10.0), True: (100.0, 0.5)}  # effort and velocity, for a joint that has no limits
_VOLTAGE = 24.0  # V, where nothing says otherwise
_RUN_TIME, _MEAN_LOAD = 1.0, 0.05  # a first pack lasts so many hours at this share of all joints' effort × velocity
_SERVO_CAPACITY = 0.4  # Ah for each joint that has a preset
_SIDES = re.compile(r"joint|link|left|right|front|rear|back|hind|[flrh]{1,2}")


@dataclass(frozen=True)
class SizedGroup:
    """Joints with one preset, or with the same limits. ``doubt`` says why those are not to be believed."""

    name: str
    joints: list[str]
    preset: str | None
    linear: bool
    effort: float
    velocity: float
    doubt: str | None

    def drive(self) -> dict[str, Any]:
        """Return the gains of a PD drive."""
        kp = self.effort / _SATURATING_ERROR[self.linear]
        return {"kp": kp, "kd": kp * _DAMPING_TIME}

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


def group_joints(robot: UrdfRobot, presets: Sequence[tuple[str, str]]) -> list[SizedGroup]:
    """Return the robot's groups. ``presets`` pairs patterns of joint names with presets; the last match counts."""
    names = [joint.name for joint in robot.joints]
    chosen = {name: preset for pattern, preset in presets for name in select_joints([pattern], names, "--preset")}
    alike: dict[tuple[Any, ...], list[UrdfJoint]] = {}
    for joint in robot.joints:
        key = chosen.get(joint.name), joint.type == "prismatic", joint.effort, joint.velocity
        alike.setdefault(key, []).append(joint)
    groups: list[SizedGroup] = []
    for (preset, linear, effort, velocity), joints in alike.items():
        members, assumed = [joint.name for joint in joints], _ASSUMED[linear]
        stem = name = "all" if len(alike) == 1 else _name(members)
        for number in range(2, len(alike) + 2):
            name = f"{stem}_{number}" if any(group.name == name for group in groups) else name
        limits = effort or assumed[0], velocity or assumed[1]
        groups.append(SizedGroup(name, members, preset, linear, *limits, robot.doubt(joints[0])))
    return groups


def _name(joints: Sequence[str]) -> str:
    """Return a name made of the parts that the joints are named after, such as ``hip_thigh``."""
    words = ([w for w in re.findall("[a-z]+", name.lower()) if not _SIDES.fullmatch(w)] for name in joints)
    return "_".join(list(dict.fromkeys(some[0][:20] for some in words if some))[:3]) or "group"


@dataclass(frozen=True)
class SizedBattery:
    """A pack of cells of a preset. ``estimated`` names the keys that no option gave."""

    preset: str
    series_cells: int
    parallel_cells: int
    capacity_ah: float
    load_power: float
    voltage: float
    """At rest and half charged [V]."""
    estimated: tuple[str, ...]


def size_pack(
    groups: Sequence[SizedGroup],
    preset: str,
    voltage: float | None,
    series: int | None,
    parallel: int,
    capacity: float | None,
    load_power: float,
) -> SizedBattery:
    """Return the pack that the options give. By default it suits the motors' presets, or else has about 24 V."""
    cell = load_preset("batteries", preset)
    volts = cell["ocv_voltage"]
    nominal = float(np.interp(0.5, cell.get("ocv_state_of_charge", np.linspace(0, 1, len(volts))), volts))
    estimated = ("series_cells",) * (not series and not voltage) + ("capacity_ah",) * (not capacity)
    series = series or min(
        1000, max(1, round((voltage or min(_supplies(groups).values(), default=_VOLTAGE)) / nominal))
    )
    watts = load_power + _MEAN_LOAD * sum(len(g.joints) * g.effort * g.velocity for g in groups if not g.preset)
    needed = _RUN_TIME * watts / (series * nominal) + _SERVO_CAPACITY * sum(len(g.joints) for g in groups if g.preset)
    capacity = capacity or float(f"{np.clip(needed / parallel, 0.1, 1e4):.2g}")
    return SizedBattery(preset, series, parallel, capacity, load_power, series * nominal, estimated)


def warnings(groups: Sequence[SizedGroup], pack: SizedBattery) -> list[str]:
    """Return what makes the file's figures doubtful."""
    found = [
        f"{listing(group.joints)}: {group.doubt}, so the motor that follows from effort {group.effort:g} and "
        f"velocity {group.velocity:g} is a guess. Give its real figures, or choose a --preset"
        for group in groups
        if group.doubt and not group.preset
    ]
    for preset, supply in _supplies(groups).items():
        if not 0.75 < pack.voltage / supply < 1.25:
            found.append(f"{preset} is made for {supply:g} V, and the pack has {pack.voltage:.1f} V")
    return found


def _supplies(groups: Sequence[SizedGroup]) -> dict[str, float]:
    """Return the voltage that each of the groups' presets is made for."""
    motors = {g.preset: load_preset("actuators", g.preset).get("motor", {}) for g in groups if g.preset}
    return {name: volts for name, motor in motors.items() if (volts := motor.get("vin", motor.get("nominal_voltage")))}
