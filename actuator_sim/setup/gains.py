"""First gains of a drive, by what its joint is commanded with. Units are those of a revolute joint, or else N and m."""

from __future__ import annotations

import math
from dataclasses import dataclass

from actuator_sim.setup.description import DEFAULT_ARMATURE

_SOFT_ERROR = {False: 0.4, True: 0.02}  # at which a PD drive asks for the effort limit: rad, or m if linear
_DAMPING_TIME = 1 / 30  # its kd / kp [s]
_STIFF_ERROR = {False: 0.1, True: 0.005}  # the same for a position loop
_DAMPING_RATIO, _LEAST_DAMPING_RATIO = 0.7, 0.35  # of a position loop with its heaviest load
_TICK_SHARE = 0.3  # of a speed error, which damping may take away in one tick. Two ticks late, 0.62 is unstable
_DAMPING_TICKS = 10  # the least kd / kp
_INTEGRAL_SHARE, _FASTEST_INTEGRAL = 0.2, 10.0  # ki / kp: this share of the loop's bandwidth, and no more [1/s]
_SPEED_BANDWIDTH = 20.0  # [rad/s]
_SPEED_ERROR = 0.25  # of the velocity limit, at which a speed loop asks for the effort limit at the latest
_ACCELERATION = {False: 50.0, True: 10.0}  # that the effort limit is taken to give a load that is not known
_LIGHT_ROTOR = 5e-5  # kg·m² at the joint for each N·m
_TOO_SOFT = 0.25  # of the wanted kp

UNITS = {
    "pd": {"kp": "{effort}/{place}", "kd": "{effort}·s/{place}"},
    "pid": {
        "kp": "{effort}/{place}",
        "ki": "{effort}/({place}·s)",
        "kd": "{effort}·s/{place}",
        "integral_max": "{place}·s, at which the integral gives the effort limit",
    },
    "velocity": {"kp": "{effort}·s/{place}", "ki": "{effort}/{place}"},
}
"""Of each type of drive's gains."""


@dataclass(frozen=True)
class Axis:
    """A joint with its limits, the ``rate`` [Hz] of its loop, and the least and the most inertia that it moves."""

    linear: bool
    effort: float
    velocity: float
    rate: float
    lightest: float
    heaviest: float

    @property
    def most_damping(self) -> float:
        """The highest gain on a speed error that stays stable with the lightest load."""
        return _TICK_SHARE * self.lightest * self.rate


def likely_rotors(effort: float) -> tuple[float, float]:
    """Return the least and the most inertia [kg·m²] that the rotor of an actuator with this effort limit may have."""
    return _LIGHT_ROTOR * effort, max(10 * _LIGHT_ROTOR * effort, DEFAULT_ARMATURE)


def likely_load(effort: float, linear: bool) -> float:
    """Return the most that a joint with this effort limit is likely to move."""
    return effort / _ACCELERATION[linear]


def drive(command: str | None, axis: Axis) -> tuple[str, dict[str, float]]:
    """Return the type of drive for a joint that is commanded by position, velocity, effort or, if ``None``, by all."""
    if command == "position":
        return "pid", _position_loop(axis)
    if command == "velocity":
        return "velocity", _speed_loop(axis)
    kp = 0.0 if command == "effort" else axis.effort / _SOFT_ERROR[axis.linear]
    return "pd", {"kp": kp, "kd": kp * _DAMPING_TIME}


def is_soft(kp: float, effort: float, linear: bool) -> bool:
    """Return whether a position loop had to stay far under the stiffness that suits its effort limit."""
    return kp < _TOO_SOFT * effort / _STIFF_ERROR[linear]


def _position_loop(axis: Axis) -> dict[str, float]:
    """The integral takes up gravity. It is stable while ki/kp < kd/inertia, and stays well under that."""
    kp = min(
        axis.effort / _STIFF_ERROR[axis.linear],
        axis.most_damping * axis.rate / _DAMPING_TICKS,
        (axis.most_damping / (2 * _LEAST_DAMPING_RATIO)) ** 2 / axis.heaviest,
    )
    kd = min(2 * _DAMPING_RATIO * math.sqrt(kp * axis.heaviest), axis.most_damping)
    bandwidth = min(math.sqrt(kp / axis.heaviest), kd / axis.heaviest)
    ki = kp * min(_INTEGRAL_SHARE * bandwidth, _FASTEST_INTEGRAL)
    return {"kp": kp, "ki": ki, "kd": kd, "integral_max": axis.effort / ki}


def _speed_loop(axis: Axis) -> dict[str, float]:
    wanted = max(_SPEED_BANDWIDTH * axis.heaviest, axis.effort / (_SPEED_ERROR * axis.velocity))
    kp = min(wanted, axis.most_damping)
    return {"kp": kp, "ki": kp * min(_INTEGRAL_SHARE * kp / axis.heaviest, _FASTEST_INTEGRAL)}
