"""What follows from a set-up, found by running its own pipeline on a test bench."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from actuator_sim.config.schema import Config, Group, Resolved
from actuator_sim.flags import CUTOFF_NAMES, TRIPS
from actuator_sim.pipeline import Pipeline
from actuator_sim.setup.joint_bench import FULL, Figures, JointBench

_GRIPPED = 0.6  # the least share of a friction model's inertia that it holds without chatter
_FULL_TORQUE = 0.999  # of the stall torque
_FLAT = 0.02  # of the no-load speed; full torque that ends sooner is the start of a slope
HOLD_TIME = 2.0
"""For how long a stall is held [s]."""
_HOLD_STEP = 0.01  # s


@dataclass(frozen=True)
class JointRating:
    """One joint at full command. ``None`` stands for unlimited, or for not applicable."""

    joint: str
    group: str
    supply_voltage: float | None
    """[V] at which the figures hold: its ``vin``, or its battery's at rest."""
    stall_torque: float | None
    """[N·m] against a stop, after friction, on a supply that does not sag."""
    frictionless_stall_torque: float | None
    """[N·m] before friction."""
    stall_current: float | None
    """[A] in the motor, likewise."""
    sagged_stall_torque: float | None
    """[N·m] after friction, with every joint stalled at once."""
    full_torque_speed: float | None
    """[rad/s] up to which the stall torque lasts, where a limit on current or effort sets that."""
    no_load_speed: float | None
    """[rad/s], with friction."""
    no_load_current: float | None
    """[A] in the motor at that speed."""
    current_unit: str
    """How those currents count: "A", "A RMS" or "A peak"."""
    least_stable_inertia: float
    """[kg·m²] that an explicit drive needs at ``rate``, with no transport delay; 0 in the pass-through."""
    max_voltage: float | None
    """[V] that its maker allows."""
    standby_current: float | None
    """[A] that its driver draws besides."""
    undervoltage: float | None
    """[V] under which its driver trips."""
    overvoltage: float | None
    overtemperature: float | None
    """[°C]."""
    restart_delay: float | None
    """[s]; ``None`` where a trip lasts until a reset."""


@dataclass(frozen=True)
class BatteryRating:
    """One pack at rest, and with every joint stalled at once."""

    battery: str
    rest_voltage: float
    worst_voltage: float
    """[V] on the first tick."""
    worst_current: float
    capacity_ah: float | None
    held_voltage: float
    """The lowest [V] while the stall is held, up to any cut-off."""


@dataclass(frozen=True)
class Ratings:
    """Every joint and battery, and what is doubtful about them."""

    joints: list[JointRating]
    batteries: list[BatteryRating]
    warnings: list[str]


def _figure(value: float | None) -> float | None:
    return float(f"{value:.5g}") if value is not None and abs(value) < FULL / 2 else None


def _given(part: Resolved | None, slot: int, key: str) -> float | None:
    return _figure(part.specs[slot].values.get(key)) if part else None


def _measure_joints(config: Config, loaded: JointBench, rest: Sequence[float]) -> dict[str, Figures]:
    """Return the figures of `JointRating` that are measured, for batteries with these voltages at rest."""
    names = [battery.name for battery in config.batteries]
    at_rest, has_friction = dict(zip(names, rest, strict=True)), any(group.friction for group in config.groups)
    bare = JointBench(config, at_rest)
    whole = JointBench(config, at_rest, friction=True) if has_friction else bare
    sagged = loaded.effort()
    if has_friction:
        sagged_voltages = dict(zip(names, loaded.pipe.outputs.voltage[0].tolist(), strict=True))
        sagged = JointBench(config, sagged_voltages, friction=True).effort()
    stall, stall_current = whole.effort(), whole.pipe.outputs.motor_current[0].astype(float)
    free, flat = whole.top_speed(0.0), whole.top_speed(_FULL_TORQUE * stall)
    whole.effort(np.nan_to_num(free))
    idle = np.where(np.isnan(free), np.nan, whole.pipe.outputs.motor_current[0].round(3))
    return {
        "stall_torque": stall,
        "frictionless_stall_torque": bare.effort(),
        "stall_current": stall_current,
        "sagged_stall_torque": sagged,
        "full_torque_speed": np.where(flat > _FLAT * free, flat, np.nan),
        "no_load_speed": free,
        "no_load_current": idle + 0.0,  # which turns −0 into 0
        "least_stable_inertia": bare.least_inertia(),
        "undervoltage": np.where((level := loaded.pipe.undervoltage_levels()[0]) > 0, level, np.nan),
    }


def _rate_joint(group: Group, slot: int, measured: dict[str, Any], battery_voltage: float | None) -> JointRating:
    motor = group.motor
    if not motor:
        measured |= dict.fromkeys(("stall_current", "no_load_current"))
    gripped = _GRIPPED * (_given(group.friction, slot, "inertia") or 0.0)
    measured["least_stable_inertia"] = _figure(max(measured["least_stable_inertia"] or 0.0, gripped))
    heats = _given(motor, slot, "winding_thermal_resistance")
    return JointRating(
        joint=group.joints[slot],
        group=group.name,
        supply_voltage=_figure(battery_voltage) if group.battery else _given(motor, slot, "vin"),
        current_unit="A RMS" if _given(motor, slot, "kt_rms") else "A peak" if _given(motor, slot, "kt_peak") else "A",
        max_voltage=_given(motor, slot, "max_voltage"),
        standby_current=_given(group.driver, slot, "standby_current") or None,
        overvoltage=_given(group.driver, slot, "overvoltage"),
        overtemperature=_given(group.driver, slot, "overtemperature") if heats else None,
        restart_delay=_given(group.driver, slot, "restart_delay"),
        **measured,
    )


def _joint_warnings(group: Group, slot: int, joint: JointRating) -> Iterator[str]:
    path, given, volts = f"actuators.{group.name}", group.joint.specs[slot].values, joint.supply_voltage
    if given["effort_mode"] == "explicit" and (given["inertia"] or math.inf) < joint.least_stable_inertia:
        yield (
            f"{path}.inertia: {joint.joint} needs {joint.least_stable_inertia:.3g} kg·m² to be stable at this rate. "
            "Lower its gains, raise the rate, or set effort_mode: implicit"
        )
    if volts and volts < (joint.undervoltage or 0.0):
        yield f"{path}.driver.undervoltage: the supply has only {volts:.4g} V at rest, so the driver trips at once"
    if volts and volts >= (joint.overvoltage or math.inf):
        yield f"{path}.driver.overvoltage: the supply has {volts:.4g} V at rest, so the driver trips at once"


def _held_stall(bench: JointBench) -> tuple[list[float], dict[int, str], dict[str, str]]:
    """Return each pack's lowest voltage under a held stall, when and why any switches off, and any group trips."""
    bench.effort()
    config, outputs = bench.pipe.config, bench.pipe.outputs
    lowest: list[float] = outputs.voltage[0].tolist()
    cutoffs: dict[int, str] = {}
    trips: dict[str, str] = {}
    owners = {joint: group.name for group in config.groups for joint in group.joints}
    for step in range(1, round(HOLD_TIME / _HOLD_STEP) + 1):
        bench.pipe.step(_HOLD_STEP)
        when = f"after {step * _HOLD_STEP:.2g} s"
        for at, cause in enumerate(outputs.cutoff[0].tolist()):
            if cause:
                cutoffs.setdefault(at, f"{when} ({CUTOFF_NAMES[cause]})")
            elif at not in cutoffs:
                lowest[at] = min(lowest[at], float(outputs.voltage[0, at]))
        for joint, limit in zip(config.settings.joints, outputs.limit[0].tolist(), strict=True):
            if limit & TRIPS:
                causes = ", ".join(name for bit, name in config.causes.items() if bit & limit & TRIPS)
                trips.setdefault(owners[joint], f"{when} ({causes})")
    return lowest, cutoffs, trips


def rate_setup(config: Config) -> Ratings:
    """Return the set-up's ratings. Raises `ConfigError` for whatever would stop the node."""
    rest = Pipeline(config).outputs.voltage[0].tolist()
    loaded = JointBench(config)
    held, cutoffs, trips = _held_stall(loaded)
    joints, batteries, warnings = [], [], config.warnings()
    columns = _measure_joints(config, loaded, rest) if config.groups else {}
    voltages = {battery.name: volts for battery, volts in zip(config.batteries, rest, strict=True)}
    for group in config.groups:
        for slot, name in enumerate(group.joints):
            measured = {key: _figure(column[config.settings.joints.index(name)]) for key, column in columns.items()}
            joints.append(_rate_joint(group, slot, measured, voltages.get(group.battery or "")))
            if config.settings.passes_through:
                joints[-1] = replace(joints[-1], least_stable_inertia=0.0)
            warnings += _joint_warnings(group, slot, joints[-1])
        if group.name in trips:
            warnings.append(
                f"actuators.{group.name}: stalling every joint switches its drivers off {trips[group.name]}"
            )
    loaded.effort()
    outputs = loaded.pipe.outputs
    for at, battery in enumerate(config.batteries):
        worst, path = float(outputs.voltage[0, at]), f"batteries.{battery.name}"
        high, low, drawn, lowest = (_figure(one) or 0.0 for one in (rest[at], worst, outputs.current[0, at], held[at]))
        batteries.append(BatteryRating(battery.name, high, low, drawn, _figure(outputs.capacity[0, at]), lowest))
        cutoff = battery.pack.column("cutoff_voltage")[0] * float(outputs.cells[0, at])
        strain = "stalling every joint" if config.feeds_motors(battery.name) else "its own load"
        if cutoff > rest[at]:
            warnings.append(
                f"{path}.cutoff_voltage: {cutoff:.4g} V for the pack is above its {rest[at]:.4g} V at rest, so it "
                "switches off at once. Where there are cells, the key is per cell"
            )
        elif cutoff > worst:
            warnings.append(f"{path}.cutoff_voltage: {strain} trips the {cutoff:.4g} V cut-off")
        elif at in cutoffs:
            warnings.append(f"{path}: {strain} switches the pack off {cutoffs[at]}")
        if outputs.at_floor[0, at]:
            warnings.append(
                f"{path}.min_voltage: this floor acts on {strain}, and the pack then delivers any power. "
                "For a pack that switches off, use cutoff_voltage"
            )
    return Ratings(joints, batteries, list(dict.fromkeys(warnings)))
