"""The implicit mode of a `Pipeline`: each joint responds by its own inertia alone."""

from __future__ import annotations

import warp as wp

from actuator_sim.actuators.implicit.mode import ImplicitMode
from actuator_sim.actuators.implicit.options import ImplicitOptions
from actuator_sim.actuators.tick.part_steps import PartSteps
from actuator_sim.codegen.steps import Law, Member, Stage, Step

# Nobody watches this solve, and its result moves a machine: where Newton's method stalls, bisection finishes it.
_OPTIONS = ImplicitOptions(
    residual_tol=1e-9, update_tol=1e-9, warm_start="uncoupled", ls_iterations=2, bisection_sweeps=1
)


@wp.func
def _horizon(dt: float, lookahead: float) -> tuple[float, wp.float64]:
    return wp.max(dt, lookahead), wp.float64(0.0)


@wp.func
def _inverse_mass(inertia: float) -> float:
    return 1.0 / inertia


class InertialMode(ImplicitMode):
    """``joint`` holds the ``inertia``.

    An effort is held for a whole tick however soon it follows the last one, so the horizon is at least the joint's
    ``lookahead``, or else 1/``rate``.
    """

    def __init__(self, parts: PartSteps, joint: Member, rate: float) -> None:
        super().__init__(parts, _OPTIONS)
        self._joint, self.lookahead = joint, 1.0 / rate

    def response_steps(self) -> list[Step]:
        owner = Member(self) if self._joint.part.lookahead is None else self._joint
        return [Stage(Law(_horizon, "horizon", "drift"), owner), Stage(Law(_inverse_mass, "inverse_mass"), self._joint)]
