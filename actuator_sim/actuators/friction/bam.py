"""The friction models m1 to m6 of Better Actuator Models (BAM).

Duclusaud, Passault, Padois and Ly, "Extended Friction Models for the Physics Simulation of Servo Actuators", ICRA 2025.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import warp as wp

from actuator_sim.actuators.friction import stick_slip
from actuator_sim.actuators.friction.bam_file import BAM_PATH, MODELS, file_values
from actuator_sim.actuators.friction.base import FrictionBase
from actuator_sim.codegen.steps import Law
from actuator_sim.parameters import Parameter


@wp.func
def friction_budget(
    output: float,
    external_effort: float,
    true_velocity: float,
    friction_base: float,
    friction_viscous: float,
    load_friction_base: float,
    load_friction_motor: float,
    load_friction_external: float,
    friction_stribeck: float,
    load_friction_stribeck: float,
    load_friction_motor_stribeck: float,
    load_friction_external_stribeck: float,
    load_friction_motor_quad: float,
    load_friction_external_quad: float,
    dtheta_stribeck: float,
    alpha: float,
) -> float:
    """Return the most that friction can oppose [N·m], given the motor's effort ``output`` and the load's."""
    m = output
    x = external_effort
    speed = wp.abs(true_velocity)
    budget = friction_base + friction_viscous * speed + load_friction_base * wp.abs(m - x)
    budget += wp.abs(load_friction_motor * m - load_friction_external * x)
    at_rest = friction_stribeck + load_friction_stribeck * wp.abs(m - x)
    at_rest += wp.abs(load_friction_motor_stribeck * m - load_friction_external_stribeck * x)
    if m * x < 0.0 and m != -x:
        at_rest += wp.where(m * m > x * x, load_friction_external_quad * x * x, load_friction_motor_quad * m * m)
    if at_rest > 0.0:
        fading = float(0.0)
        if speed > 0.0:  # at 0 the power's gradient is NaN
            fading = wp.pow(speed / dtheta_stribeck, alpha)
        budget += at_rest * wp.exp(-fading)
    return budget


def _term(doc: str, unit: str = "") -> Parameter:
    return Parameter(doc, unit, 0.0, minimum=0)


_FILE_KEYS = {key: key for keys in MODELS.values() for key in keys} | {"armature": "inertia"}
_LAWS = (Law(friction_budget, "budget"), *stick_slip.LAWS)


class FrictionBAM(FrictionBase):
    """BAM's bound on friction, by which a joint sticks or slips. A model is the set of BAM's keys above zero.

    Let m be the motor's effort, x the load's [N·m], v the velocity, and σ = exp(−|v/dtheta_stribeck|^alpha).
    The bound is the sum of these terms:

    - All models: ``friction_base + friction_viscous·|v|``.
    - m2, and m4 to m6: ``σ·friction_stribeck``.
    - m3 and m4: ``load_friction_base·|m − x|``.
    - m4: ``σ·load_friction_stribeck·|m − x|``.
    - m5 and m6: ``|load_friction_motor·m − load_friction_external·x|``, and σ times the same with the two
      ``_stribeck`` keys.
    - m6, while m and x oppose each other: ``σ·load_friction_external_quad·x²`` if m is the larger, and
      ``σ·load_friction_motor_quad·m²`` if x is.
    """

    PARAMETERS = {
        "bam_path": BAM_PATH,
        **stick_slip.PARAMETERS,
        "friction_base": _term("Coulomb friction.", "N·m"),
        "friction_viscous": _term("Friction for each unit of speed.", "N·m·s/rad"),
        "load_friction_base": _term("m3, m4: share of the difference of the motor's and the load's effort."),
        "load_friction_motor": _term("m5, m6: share of the motor's effort."),
        "load_friction_external": _term("m5, m6: share of the load's effort."),
        "friction_stribeck": _term("m2, m4 to m6: extra friction at rest, which fades with speed.", "N·m"),
        "load_friction_stribeck": _term("m4: extra share at rest of the difference of the two efforts."),
        "load_friction_motor_stribeck": _term("m5, m6: extra share at rest of the motor's effort."),
        "load_friction_external_stribeck": _term("m5, m6: extra share at rest of the load's effort."),
        "load_friction_motor_quad": _term("m6: on the motor's effort squared, while the load wins.", "1/(N·m)"),
        "load_friction_external_quad": _term("m6: on the load's effort squared, while the motor wins.", "1/(N·m)"),
        "dtheta_stribeck": Parameter("Speed at which the extra terms have faded to 1/e.", "rad/s", 0.2, positive=True),
        "alpha": Parameter("How abruptly they fade: the exponent on speed.", "", 1.35, positive=True),
    }
    STATE = stick_slip.STATE

    def __init__(self, inertia: wp.array[wp.float32], **parameters: Any) -> None:
        if type(self) is FrictionBAM:  # a subclass may derive further values
            self._refuse_unknown(parameters)
        self._adopt(inertia=inertia, **parameters)

    @classmethod
    def resolve_arguments(cls, args: dict[str, Any]) -> dict[str, Any]:
        return super().resolve_arguments(file_values(args, _FILE_KEYS) | args)

    @classmethod
    def review(cls, values: Mapping[str, Any]) -> list[str]:
        if values["load_friction_base"] + values["load_friction_motor"] >= 1:
            return ["load_friction_motor: friction takes all of the motor's effort, so the joint cannot move"]
        return []

    def laws(self) -> Sequence[Law]:
        return _LAWS
