"""A set-up's own pipeline on a test bench, which holds each joint at a speed and measures what it gives."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from actuator_sim.config.schema import Config, Group, Resolved
from actuator_sim.config.settings import NO_PASS_THROUGH
from actuator_sim.pipeline import Pipeline

FULL = 1e7
"""A feedforward that saturates any drive."""
_FAR = 1e3  # rad
_SLOWEST, _FASTEST = 1e-3, 1e5  # rad/s
_NUDGE = 1e-3  # rad and rad/s
_FRICTION_TICKS, _FRICTION_STEP = 60, 1e-3  # in which a friction model's state settles; s

Figures = NDArray[np.float64]
"""One for each joint."""


def changed(part: Resolved, **values: Any) -> Resolved:
    """Return a part with other values in every slot."""
    return replace(part, specs=[replace(spec, values={**spec.values, **values}) for spec in part.specs])


def _on_own_supply(group: Group, voltages: Mapping[str, float]) -> Group:
    motor = group.motor
    if motor and group.battery:
        motor = changed(motor, vin=voltages[group.battery], supply_from_battery=False)
    return replace(group, motor=motor, battery=None, driver=None, guards=())


class JointBench:
    """The set-up without its input processors, prediction and script.

    With ``voltages`` [V], by battery, the motors have supplies that do not sag, and nothing trips.
    """

    def __init__(self, config: Config, voltages: Mapping[str, float] | None = None, friction: bool = False) -> None:
        settings = replace(config.settings, effort_source="model", effort_output="total", continuous_joints=())
        settings = replace(settings, **NO_PASS_THROUGH)
        groups = [
            replace(
                group,
                joint=changed(group.joint, effort_mode="explicit"),
                input_processors=(),
                friction=group.friction if friction else None,
            )
            for group in config.groups
        ]
        if voltages is not None:
            groups = [_on_own_supply(group, voltages) for group in groups]
        self._settles = any(group.friction for group in groups)
        self.pipe = Pipeline(replace(config, settings=settings, groups=tuple(groups), script=()), device="cpu")

    def effort(self, velocity: ArrayLike = 0.0) -> Figures:
        """Return the efforts [N·m] at full command and these speeds [rad/s]. ``pipe.outputs`` then has the rest."""
        self._first_tick(FULL, velocity, _FAR)  # a servo's firmware takes only a position
        for _ in range(_FRICTION_TICKS * self._settles):
            self.pipe.step(_FRICTION_STEP)
        return np.array(self.pipe.outputs.effort[0], float)

    def top_speed(self, effort: ArrayLike) -> Figures:
        """Return the speeds [rad/s] up to which full command gives more than ``effort``; NaN where there is no end."""
        slow, fast = (np.full(len(self.pipe.joint_names), speed) for speed in (_SLOWEST, _FASTEST))
        for _ in range(24):
            middle = np.sqrt(slow * fast)
            more = self.effort(middle) > np.asarray(effort)
            slow, fast = np.where(more, middle, slow), np.where(more, fast, middle)
        return np.where(fast < _FASTEST, np.where(slow > _SLOWEST, fast, 0.0), np.nan)

    def least_inertia(self) -> Figures:
        """Return the inertias [kg·m²] that are stable: d·h/2 + k·h²/4, for stiffness k, damping d and the step h."""
        step, demands = 1 / self.pipe.config.settings.rate, []
        for velocity, target in ((0, 0), (0, _NUDGE), (-_NUDGE, 0)):
            self._first_tick(0, velocity, target)
            demands.append(self.pipe.outputs.demanded_effort[0].astype(float))
        stiffness, damping = (np.abs(other - demands[0]) / _NUDGE for other in demands[1:])
        return np.asarray(damping * step / 2 + stiffness * step**2 / 4)

    def _first_tick(self, feedforward: float, velocity: ArrayLike, target: float) -> None:
        self.pipe.reset()
        inputs = self.pipe.inputs
        inputs.feedforward[:], inputs.velocity[:], inputs.target_position[:] = feedforward, velocity, target
        self.pipe.step(1 / self.pipe.config.settings.rate)
