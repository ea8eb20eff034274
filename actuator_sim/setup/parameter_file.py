"""Writes a robot's first parameter file, with a comment on where each figure comes from."""

from __future__ import annotations

import json
import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from actuator_sim.config.base import DifferentialBase
from actuator_sim.config.presets import load_preset
from actuator_sim.config.settings import MAX_GROUPS
from actuator_sim.errors import UserError
from actuator_sim.report.output import listing, printable
from actuator_sim.setup.description import Description, Mechanics
from actuator_sim.setup.gains import UNITS, is_soft
from actuator_sim.setup.sizing import SizedGroup
from actuator_sim.setup.supply_sizing import SizedPower, SizedSupply, overvoltage_level

_COMMENT_COLUMN, _WIDTH = 46, 118
_TRIPS = {
    "undervoltage": "V on the bus under which it switches off",
    "overvoltage": "V, which braking can reach",
    "overtemperature": "°C of the winding",
}
_COMPUTER = 0.6  # of the nominal voltage, at which a computer resets
_BRAKE = 1.1  # of a supply's voltage, at which its brake is switched in
_DRIVES = {
    None: "a replay's efforts are only as right as these gains",
    "position": "a position loop, whose integral takes up gravity",
    "velocity": "a speed loop",
    "effort": "with no gains, it passes the commanded effort on",
}


@dataclass(frozen=True)
class FirstSetUp:
    """All that goes into the file. ``rate`` is in Hz."""

    robot: Description
    mechanics: Mechanics
    base: DifferentialBase | None
    groups: Sequence[SizedGroup]
    power: SizedPower
    rate: float

    def drive(self, group: SizedGroup) -> tuple[str, dict[str, list[float]]]:
        """Return the type of a group's drive, and each gain for every joint."""
        return group.drive(self.power.sources[self.power.feeders[group.name]].voltage, self.rate, self.mechanics)

    def soft_loops(self) -> list[str]:
        """Return a warning if a position loop cannot be stiff at this rate."""
        soft = [
            joint
            for group in self.groups
            if group.command == "position" and not group.block("drive")
            for joint, kp in zip(group.joints, self.drive(group)[1]["kp"], strict=True)
            if is_soft(kp, group.peak_effort, group.linear)
        ]
        advice = "so they may miss a trajectory's tolerances. A higher --rate allows stiffer gains"
        return [f"{listing(soft)}: only a soft position loop is stable at {self.rate:g} Hz, {advice}"] if soft else []


def parameter_file(setup: FirstSetUp, source: str) -> str:
    """Return the file's text. ``source`` is the name of the robot's description."""
    robot, groups, power = setup.robot, setup.groups, setup.power
    if len(groups) > MAX_GROUPS:
        raise UserError(f"{source} has {len(groups)} different pairs of limits; a set-up takes {MAX_GROUPS} groups")
    continuous = [joint.name for joint in robot.joints if joint.type == "continuous"]
    lines = [
        *_comment(0, f"A first set-up for {robot.name}, from {source}."),
        *_comment(0, "A figure marked ESTIMATE follows from a rule of thumb, not from your robot: put in your own."),
        *_comment(0, f"Left out: fixed joints{f', and {listing(robot.passive, 30)}' if robot.passive else ''}."),
        "/**:",
        "  ros__parameters:",
        *_comment(2, "From base to tip. A topic of plain arrays is taken in this order: make it your controller's."),
        *_names(2, "joints", [joint.name for joint in robot.joints]),
        *(_comment(2, "Their position error wraps to ±π.") if continuous else ()),
        *(_names(2, "continuous_joints", continuous) if continuous else ()),
        _line(2, "rate", setup.rate, "Hz at which joint states come"),
        *(_base(setup.base) if setup.base else ()),
        "    actuators:",
        *(line for group in groups for line in _group(group, setup)),
        "    batteries:",
        *(line for name in power.sources for line in _source(name, power, groups)),
    ]
    return "\n".join(lines) + "\n"


def _base(base: DifferentialBase) -> Iterator[str]:
    yield from _comment(2, "With this the node takes cmd_vel. Forward is along x, and left along y.")
    yield "    base:"
    yield _line(3, "type", "differential")
    for key in ("left", "right", "mirrored"):
        yield from _names(3, key, wheels) if (wheels := getattr(base, key)) else ()
    yield _line(3, "wheel_radius", _rounded(base.wheel_radius, 5), "m")
    skids = "; with skid steering, the effective one is larger" * (len(base.wheels) > 2)
    yield _line(3, "wheel_separation", _rounded(base.wheel_separation, 5), f"m{skids}")
    yield _line(3, "cmd_vel_timeout", base.cmd_vel_timeout, "s of silence after which it stops")


def _group(group: SizedGroup, setup: FirstSetUp) -> Iterator[str]:
    power = setup.power
    source = power.sources[power.feeders[group.name]]
    yield f"      {group.name}:"
    yield from _names(4, "joints", group.joints)
    if len(power.sources) > 1:
        yield _line(4, "battery", power.feeders[group.name])
    if group.interfaces:
        yield _line(4, "command_interfaces", f"[{', '.join(group.interfaces)}]", "as in the <ros2_control> tag")
    yield from _actuator(group, source.voltage, setup)
    yield from _comment(
        4,
        "The driver's trips. Its manual lists the true ones under protections or error codes, and its configuration "
        "tool shows those that are set.",
    )
    yield "        driver:"
    own = group.block("driver")
    levels = {key: _rounded(level) for key, level in group.trips(source.voltage, source.full_voltage).items()} | own
    for key, meaning in _TRIPS.items():
        mark = "the preset's" if key in own else "ESTIMATE"
        yield from [_line(5, key, levels[key], f"{mark}, {meaning}")] if key in levels else []
    if "restart_delay" not in own:
        yield _line(5, "# restart_delay", 0.5, "s, if it restarts by itself; without, it is off until a reset")


def _actuator(group: SizedGroup, voltage: float, setup: FirstSetUp) -> Iterator[str]:
    effort, place = ("N", "m") if group.linear else ("N·m", "rad")
    preset = {name: block for name in ("drive", "motor") if (block := group.block(name))}
    if group.preset:
        yield _line(4, "preset", group.preset, "keys given here override the preset's")
    if armature := preset.get("motor", {}).get("armature"):
        yield from _comment(4, f"A simulated joint needs this motor's inertia: give `plant` --armature {armature:g}")
    if "drive" in preset and "motor" in preset:
        return
    limits = f"{group.effort:g} {effort} and {group.velocity:g} {place}/s"
    if group.doubt and group.preset_effort is None:
        yield from _comment(4, f"WARNING: {group.doubt}. What follows rests on {limits}, and is a guess.")
    if "drive" not in preset:
        kind, gains = setup.drive(group)
        yield "        drive:"
        yield _line(5, "type", kind, _DRIVES[group.command])
        for key, column in gains.items():
            texts = [_number(_rounded(value)) for value in column]
            text = texts[0] if len(set(texts)) == 1 else f"[{', '.join(texts)}]"
            yield _line(5, key, text, "ESTIMATE, " * any(column) + UNITS[kind][key].format(effort=effort, place=place))
    if group.peak_effort != group.preset_effort:
        yield "        clamping:"
        yield "          max_effort:"
        origin = "ESTIMATE" if group.doubt else f"from the {setup.robot.format}"
        yield _line(6, "max_effort", group.effort, f"{origin}, {effort}")
    if "motor" not in preset:
        units = {"kt": f"{effort}/A", "resistance": "Ω", "armature": "kg" if group.linear else "kg·m²"}
        units |= {"winding_thermal_resistance": "K/W", "winding_time_constant": "s"}
        yield from _comment(4, f"At the joint; sized to reach {limits} on {voltage:.1f} V, though not both at once.")
        yield "        motor:"
        for key, value in group.motor(voltage).items():
            yield _line(5, key, _rounded(value), f"ESTIMATE, {units[key]}")


def _source(name: str, power: SizedPower, groups: Sequence[SizedGroup]) -> Iterator[str]:
    source = power.sources[name]

    def mark(key: str, text: str) -> str:
        return _line(4, key, getattr(source, key), f"ESTIMATE, {text}" if key in source.estimated else text)

    yield f"      {name}:"
    if isinstance(source, SizedSupply):
        yield from _comment(4, "A regulator or a mains adapter. Its label gives both figures. It has no charge.")
        yield _line(4, "type", "supply")
        yield mark("voltage", "V, within the actuators' rating")
        yield mark("current_limit", "A, enough for every joint at its peak; a real one is often weaker")
        yield mark("resistance", "Ω, with the wiring's")
        trip = overvoltage_level([group for group in groups if power.feeders[group.name] == name])
        volts = min(_BRAKE * source.voltage, (source.voltage + trip) / 2)
        yield from _comment(4, "It takes no current back, so braking lifts the bus. For a brake resistor, in V and Ω:")
        yield f"        # brake: {{voltage: {volts:.3g}, resistance: {volts / source.current_limit:.2g}}}"
    else:
        yield mark("preset", "a typical cell; `actuator_sim fit battery` gives your own")
        yield mark("series_cells", f"{source.voltage:.1f} V at half charge, {source.full_voltage:.1f} V when full")
        yield _line(4, "parallel_cells", source.parallel_cells)
        yield mark("capacity_ah", "Ah of one cell")
        yield _line(4, "initial_state_of_charge", 1.0, "0 to 1; a pack is weakest when nearly empty")
        cell = load_preset("batteries", source.preset)
        empty = cell.get("cutoff_voltage", math.floor(10 * cell["ocv_voltage"][0]) / 10)
        yield from _comment(4, "The pack's cut-off. Its BMS's sheet calls it over-discharge protection.")
        yield _line(4, "cutoff_voltage", empty, "ESTIMATE, V a cell under which the pack switches off")
    if name == "main":
        yield from _comment(4, "The computer and sensors. Measure the robot's draw with its motors off.")
        yield mark("load_power", "W")
        yield from _comment(4, "For a computer that resets, take the lowest input voltage from its regulator's sheet:")
        yield f"        # computer: {{min_voltage: {_COMPUTER * source.voltage:.2g}, boot_time: 30}}"


def _rounded(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")


def _number(value: float) -> str:
    return np.format_float_positional(value, trim="0")


def _line(depth: int, key: str, value: Any, comment: str = "") -> str:
    text = _number(value) if isinstance(value, float) else value
    line = f"{'  ' * depth}{key}: {text}"
    return f"{line:<{_COMMENT_COLUMN - 1}} # {comment}" if comment else line


def _names(depth: int, key: str, names: Sequence[str]) -> Iterator[str]:
    """Names are quoted, since ROS would take ``1``, ``y`` or ``on`` for a number or a bool."""
    line = f"{'  ' * depth}{key}: ["
    indent = " " * len(line)
    for name in (json.dumps(name, ensure_ascii=False) for name in names):
        if line.endswith(" ") and len(line) + len(name) > _WIDTH:
            yield line.rstrip()
            line = indent
        line += f"{name}, "
    yield f"{line.removesuffix(', ')}]"


def _comment(depth: int, text: str) -> list[str]:
    lead = f"{'  ' * depth}# "
    return textwrap.wrap(printable(text), _WIDTH, initial_indent=lead, subsequent_indent=lead)
