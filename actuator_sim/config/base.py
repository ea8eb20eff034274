"""The ``base`` block: which joints are a mobile base's wheels, and how their speeds move it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from actuator_sim.config.patterns import select_joints
from actuator_sim.errors import ConfigError, suggest
from actuator_sim.parameters import Parameter, resolve

BASE_KEYS: Mapping[str, Parameter] = {
    "type": Parameter(
        "How the wheels steer: by the difference between two sides, which covers skid steering.",
        default="differential",
        kind=str,
        choices=("differential",),
        fixed=True,
    ),
    "left": Parameter("Names or shell patterns of the left wheels' joints.", kind=str, sequence=True, fixed=True),
    "right": Parameter("Names or shell patterns of the right wheels' joints.", kind=str, sequence=True, fixed=True),
    "mirrored": Parameter(
        "The wheels whose axis points to the robot's right, so that a positive velocity drives it backwards.",
        default=(),
        kind=str,
        sequence=True,
        fixed=True,
    ),
    "wheel_radius": Parameter("The wheels' rolling radius.", "m", positive=True, fixed=True),
    "wheel_separation": Parameter(
        "The distance between the left and right wheels. With skid steering, the effective one, which is larger.",
        "m",
        positive=True,
        fixed=True,
    ),
    "cmd_vel_timeout": Parameter(
        "How long `cmd_vel` may be silent before the base stops; 0 for no limit.", "s", 0.5, minimum=0, fixed=True
    ),
}


@dataclass(frozen=True)
class DifferentialBase:
    """A twist is a forward speed v [m/s] and a yaw rate ω [rad/s], positive to the left.

    A left wheel turns at (v − ω·b/2)/r and a right one at (v + ω·b/2)/r, for the separation b and the radius r.
    Arrays of wheels are in the order of `wheels`, along their last axis.
    """

    left: tuple[str, ...]
    right: tuple[str, ...]
    wheel_radius: float
    wheel_separation: float
    mirrored: tuple[str, ...] = ()
    cmd_vel_timeout: float = 0.5

    @property
    def wheels(self) -> tuple[str, ...]:
        """The left wheels' joints, then the right ones'."""
        return (*self.left, *self.right)

    def wheel_speeds(self, linear: ArrayLike, angular: ArrayLike) -> NDArray[np.float64]:
        """Return each wheel joint's velocity [rad/s] for a twist."""
        sides, signs = self._sides_and_signs()
        rims = np.asarray(linear, float)[..., None] + np.multiply.outer(angular, sides * self.wheel_separation / 2)
        return np.asarray(rims * signs / self.wheel_radius)

    def twist(self, wheel_speeds: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the twist for the wheel joints' velocities [rad/s], of which each side's mean counts."""
        sides, signs = self._sides_and_signs()
        rims = np.asarray(wheel_speeds, float) * signs * self.wheel_radius
        left, right = rims[..., sides < 0].mean(axis=-1), rims[..., sides > 0].mean(axis=-1)
        return (left + right) / 2, (right - left) / self.wheel_separation

    def _sides_and_signs(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        sides = np.repeat([-1.0, 1.0], [len(self.left), len(self.right)])
        return sides, np.array([-1.0 if wheel in self.mirrored else 1.0 for wheel in self.wheels])


def read_base(block: Mapping[str, Any], joints: Sequence[str]) -> DifferentialBase:
    """Return the base that the keys under ``base`` describe. Raises `ConfigError`, with keys named within the block."""
    if unknown := sorted(block.keys() - BASE_KEYS.keys()):
        raise ConfigError(*(f"{key}: unknown key. {suggest(key, BASE_KEYS)}" for key in unknown[:10]))
    values = resolve(BASE_KEYS, block)
    del values["type"]
    for key in ("left", "right", "mirrored"):
        values[key] = tuple(select_joints(values[key], joints, key))
        if not values[key] and key != "mirrored":
            raise ConfigError(f"{key}: needs at least one of 'joints'")
    base = DifferentialBase(**values)
    if both := [joint for joint in base.left if joint in base.right]:
        raise ConfigError(f"right: covers {both[0]}, as 'left' does: a wheel is on one side only")
    if others := [joint for joint in base.mirrored if joint not in base.wheels]:
        raise ConfigError(f"mirrored: covers {others[0]}, which is in neither 'left' nor 'right'")
    return base
