"""What follows from a set-up, found by running its own pipeline on a test bench."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from actuator_sim.config.schema import Config
from actuator_sim.flags import CUTOFF_NAMES
from actuator_sim.pipeline import Pipeline

_FULL = 1e7  # a feedforward that saturates any drive
_FAR = 1e3  # rad
_FASTEST = 1e5  # rad/s
_GRIPPED = 0.6  # the least share of a friction model's inertia that it holds without chatter
_NUDGE = 1e-3  # rad and rad/s
HOLD_TIME = 2.0
"""For how long a stall is held [s]."""
_HOLD_STEP = 0.01  # s


@dataclass(frozen=True)
class JointRating:
    """One joint at full command. ``None`` stands for unlimited, or for not applicable."""

    joint: str
    group: str
    stall_torque: float | None
    """[N·m] on a supply that does not sag."""
    stall_current: float | None
    """[A], likewise."""
    sagged_stall_torque: float | None
    """[N·m] with every joint stalled at once."""
    no_load_speed: float | None
    """[rad/s]."""
    least_stable_inertia: float
    """[kg·m²] that an explicit drive needs at ``rate``, with no transport delay."""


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


def _bench(config: Config, **settings: Any) -> Pipeline:
    """Return the set-up without what needs more than one tick to show: processors, prediction and friction."""
    changed = replace(config.settings, effort_source="model", effort_output="total", continuous_joints=(), **settings)
    groups = []
    for group in config.groups:
        explicit = [replace(spec, values={**spec.values, "effort_mode": "explicit"}) for spec in group.joint.specs]
        groups.append(replace(group, joint=replace(group.joint, specs=explicit), input_processors=(), friction=None))
    return Pipeline(replace(config, settings=changed, groups=tuple(groups), script=()), device="cpu")


def _first_tick(
    pipe: Pipeline, feedforward: float = 0.0, velocity: ArrayLike = 0.0, target: float = math.nan
) -> NDArray[np.float64]:
    pipe.reset()
    inputs = pipe.inputs
    inputs.feedforward[:], inputs.velocity[:], inputs.target_position[:] = feedforward, velocity, target
    if feedforward:  # a servo's firmware takes only a position
        inputs.target_position[:] = _FAR
    pipe.step(1 / pipe.config.settings.rate)
    return np.array(pipe.outputs.effort[0], float)


def _no_load_speeds(pipe: Pipeline) -> NDArray[np.float64]:
    slow, fast = np.full(len(pipe.joint_names), 1e-3), np.full(len(pipe.joint_names), _FASTEST)
    for _ in range(24):
        middle = np.sqrt(slow * fast)
        driving = _first_tick(pipe, _FULL, middle) > 0
        slow, fast = np.where(driving, middle, slow), np.where(driving, fast, middle)
    return np.where(fast < _FASTEST, fast, np.nan)


def _least_inertias(pipe: Pipeline) -> NDArray[np.float64]:
    """A joint under stiffness k and damping d, stepped by h, is stable while its inertia exceeds d·h/2 + k·h²/4."""
    step, demand = 1 / pipe.config.settings.rate, pipe.outputs.demanded_effort[0]
    demands = []
    for velocity, target in ((0, 0), (0, _NUDGE), (-_NUDGE, 0)):
        _first_tick(pipe, 0, velocity, target)
        demands.append(demand.astype(float))
    stiffness, damping = (np.abs(other - demands[0]) / _NUDGE for other in demands[1:])
    return np.asarray(damping * step / 2 + stiffness * step**2 / 4)


def _held_stall(pipe: Pipeline) -> tuple[list[float], dict[int, str]]:
    """Return each pack's lowest voltage under a held stall, and when and why any switches off."""
    _first_tick(pipe, _FULL)
    lowest: list[float] = pipe.outputs.voltage[0].tolist()
    trips: dict[int, str] = {}
    for step in range(1, round(HOLD_TIME / _HOLD_STEP) + 1):
        pipe.step(_HOLD_STEP)
        for at, cause in enumerate(pipe.outputs.cutoff[0].tolist()):
            if cause:
                trips.setdefault(at, f"after {step * _HOLD_STEP:.2g} s ({CUTOFF_NAMES[cause]})")
            elif at not in trips:
                lowest[at] = min(lowest[at], float(pipe.outputs.voltage[0, at]))
    return lowest, trips


def _figure(value: float) -> float | None:
    return float(f"{value:.5g}") if abs(value) < _FULL / 2 else None


def rate_setup(config: Config) -> Ratings:
    """Return the set-up's ratings. Raises `ConfigError` for whatever would stop the node."""
    Pipeline(config)
    loaded = _bench(config)
    held, trips = _held_stall(loaded)
    # The first tick of the lagged loop sees the voltage at rest.
    stiff = _bench(config, coupling="lagged")
    rest = stiff.outputs.voltage[0].tolist()
    stall, current = _first_tick(stiff, _FULL), stiff.outputs.motor_current[0].copy()
    speeds, inertias, sagged = _no_load_speeds(stiff), _least_inertias(stiff), _first_tick(loaded, _FULL)
    joints, batteries, warnings = [], [], config.warnings()
    for group in config.groups:
        for slot, name in enumerate(group.joints):
            at, given = config.settings.joints.index(name), group.joint.specs[slot].values
            if group.friction:
                inertias[at] = max(inertias[at], _GRIPPED * group.friction.specs[slot].values.get("inertia", 0.0))
            torque, amps, shared, speed, inertia = map(
                _figure, (stall[at], current[at] if group.motor else math.nan, sagged[at], speeds[at], inertias[at])
            )
            joints.append(JointRating(name, group.name, torque, amps, shared, speed, inertia or 0.0))
            if given["effort_mode"] == "explicit" and (given["inertia"] or math.inf) < inertias[at]:
                warnings.append(
                    f"actuators.{group.name}.inertia: {name} needs {inertias[at]:.3g} kg·m² to be stable at this rate. "
                    "Lower its gains, raise the rate, or set effort_mode: implicit"
                )
    outputs = loaded.outputs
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
        elif at in trips:
            warnings.append(f"{path}: {strain} switches the pack off {trips[at]}")
        if outputs.at_floor[0, at]:
            warnings.append(
                f"{path}.min_voltage: this floor acts on {strain}, and the pack then delivers any power. "
                "For a pack that switches off, use cutoff_voltage"
            )
    return Ratings(joints, batteries, warnings)
