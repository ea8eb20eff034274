"""The settings of the implicit solve."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, ClassVar

import warp as wp

from actuator_sim.parameters import Parameter, resolve

WARM_STARTS = ("explicit", "zero", "uncoupled")
FROM_EXPLICIT, FROM_ZERO, FROM_UNCOUPLED = range(3)


@wp.struct
class SolverSettings:
    """`ImplicitOptions` inside a kernel."""

    max_iters: int
    residual_tol: float
    update_tol: float
    fd_epsilon: float
    derivative_floor: float
    warm_start: int
    ls_iterations: int
    bisection_sweeps: int


@dataclass
class ImplicitOptions:
    """How far the solve goes. Tolerances bound the 2-norm, over one articulation, of an impulse [N·m·s or N·s].

    The solve is Newton's method in float64. With very stiff gains between two limits it can stop short with no error,
    though the result still obeys the clamps. ``bisection_sweeps`` finishes it: one round for lone joints, and tens or
    hundreds for coupled ones. A `Pipeline` uses ``uncoupled``, one round, and tolerances of 1e-9.
    """

    class WarmStart(str, Enum):
        """The first guess: the explicit effort, none, or what each joint would get if it were alone."""

        EXPLICIT = "explicit"
        ZERO = "zero"
        UNCOUPLED = "uncoupled"

    max_iters: int = 8
    """Most Newton steps."""
    residual_tol: float = 1.0e-5
    """The solve stops at a smaller residual."""
    update_tol: float = 1.0e-5
    """It also stops after a smaller Newton step."""
    fd_epsilon: float = 1.0e-4
    """The step in velocity that gives the law's slope, as a share of 1 plus the speed."""
    derivative_floor: float = 1.0e-8
    """Least size of a pivot."""
    warm_start: WarmStart | str = WarmStart.EXPLICIT
    """The first guess."""
    ls_iterations: int = 8
    """Most lengths tried for a step; 0 takes it whole."""
    bisection_sweeps: int = 0
    """Most rounds of bisection, joint by joint, where Newton's method fails."""

    PARAMETERS: ClassVar[Mapping[str, Parameter]] = {
        "max_iters": Parameter("Most Newton steps.", kind=int, minimum=0, maximum=10_000),
        "residual_tol": Parameter("Stops at a smaller residual.", "N·m·s", minimum=0),
        "update_tol": Parameter("Stops after a smaller Newton step.", "N·m·s", minimum=0),
        "fd_epsilon": Parameter("Relative step in velocity for the law's slope.", positive=True),
        "derivative_floor": Parameter("Least size of a pivot.", minimum=0),
        "warm_start": Parameter("The first guess.", kind=str, choices=WARM_STARTS),
        "ls_iterations": Parameter(
            "Most lengths tried for a step; 0 takes it whole.", kind=int, minimum=0, maximum=100
        ),
        "bisection_sweeps": Parameter(
            "Most rounds of bisection, joint by joint, where Newton's method fails.",
            kind=int,
            minimum=0,
            maximum=10_000,
        ),
    }

    def __post_init__(self) -> None:
        self.checked()

    def checked(self) -> dict[str, Any]:
        """Return the fields of `SolverSettings`. Raises `ValueError` for a value that is not allowed."""
        values = resolve(self.PARAMETERS, vars(self))
        return {**values, "warm_start": WARM_STARTS.index(values["warm_start"])}
