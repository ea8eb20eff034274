"""Newton's method for the efforts of one block of coupled joints. A lone joint is a block of one.

With the response A and the horizon h, efforts u change the velocities by h·A·u. The solve finds u = g(u), where g
is each slot's clamped law at the state that u leads to. The Jacobian is 1 − diag(s)·h·A, with s the laws' slopes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import warp as wp

from actuator_sim.actuators.implicit.force import Force, SlotInputs
from actuator_sim.actuators.implicit.options import FROM_UNCOUPLED, FROM_ZERO, SolverSettings

_DECREASE = 1.0e-4  # a step of length α must lower the squared residual by this share of α
_HALVINGS = 48  # of a bracket, which can be 10⁷ times the effort that it holds to float32 precision


@dataclass(frozen=True)
class Algebra:
    """How a kind of block is stored. ``JointBlock`` is a struct with ``size``, ``horizon`` and ``params``."""

    JointBlock: Any
    Vector: Any
    """Float64, with an entry for each row; those past ``size`` stay 0."""
    member: Callable[..., Any]
    """``(block, i)``: the `SlotInputs` and the slot of row i."""
    reach: Callable[..., Any]
    """``(block, i)``: column i of h·A, as a vector."""
    direction: Callable[..., Any]
    """``(block, slopes, residuals, least_pivot)``: the Jacobian's inverse times the residuals."""


@wp.func
def floored(pivot: wp.float64, least: wp.float64) -> wp.float64:
    """Return the pivot, moved away from zero if it is smaller than ``least``."""
    return wp.where(wp.abs(pivot) < least, wp.where(pivot < wp.float64(0.0), -least, least), pivot)


@wp.func
def _nudge(row: SlotInputs, change: wp.float64, fd_epsilon: float) -> wp.float64:
    return wp.float64(fd_epsilon) * (wp.float64(1.0) + wp.abs(wp.float64(row.velocity) + row.drift + change))


def make_solver(force: Force, algebra: Algebra) -> Any:
    """Return the Warp function ``(block, settings)`` that gives the vectors of unclamped demands and of efforts."""
    JointBlock, Vector = algebra.JointBlock, algebra.Vector
    member, reach, direction = algebra.member, algebra.reach, algebra.direction
    unclamped, clamped = force.unclamped, force.clamped

    @wp.func(inline=True)
    def law(block: JointBlock, i: int, change: wp.float64) -> wp.float64:
        """Row i's effort at the end of a step in which the efforts change its velocity by ``change``."""
        row, slot = member(block, i)
        total = row.drift + change
        effort = unclamped(row, block.params, slot, total, block.horizon)
        return clamped(effort, row, block.params, slot, total, block.horizon)

    @wp.func(inline=True)
    def guess(block: JointBlock, i: int, settings: SolverSettings) -> wp.float64:
        """A stiff law is linear only in a narrow band between its limits. The uncoupled guess lands inside it."""
        row, slot = member(block, i)
        zero = wp.float64(0.0)
        effort = unclamped(row, block.params, slot, zero, zero)
        if settings.warm_start == FROM_UNCOUPLED:
            nudge = _nudge(row, zero, settings.fd_epsilon)
            coasting = unclamped(row, block.params, slot, row.drift, block.horizon)
            slope = (unclamped(row, block.params, slot, row.drift + nudge, block.horizon) - coasting) / nudge
            effort = coasting / (wp.float64(1.0) - wp.min(slope, zero) * reach(block, i)[i])
        return clamped(effort, row, block.params, slot, zero, zero)

    @wp.func(inline=True)
    def predict(block: JointBlock, efforts: Vector) -> tuple[Vector, Vector]:
        """The changes of velocity that the efforts make, and what the laws ask for then."""
        changes = Vector()
        asked = Vector()
        for i in range(block.size):
            changes = changes + efforts[i] * reach(block, i)
        for i in range(block.size):
            asked[i] = law(block, i, changes[i])
        return changes, asked

    @wp.func(inline=True)
    def slopes_at(block: JointBlock, changes: Vector, asked: Vector, fd_epsilon: float) -> Vector:
        slopes = Vector()
        for i in range(block.size):
            row, _slot = member(block, i)
            nudge = _nudge(row, changes[i], fd_epsilon)
            slopes[i] = (law(block, i, changes[i] + nudge) - asked[i]) / nudge
        return slopes

    @wp.func(inline=False)
    def bisect(block: JointBlock, start: Vector, start_changes: Vector) -> Vector:
        """Solve each row in turn with the others held. A law that resists motion has its root in the bracket."""
        efforts = Vector(start)
        changes = Vector(start_changes)
        for i in range(block.size):
            response = reach(block, i)
            others = changes[i] - response[i] * efforts[i]
            asked = law(block, i, changes[i])
            low = wp.min(efforts[i], asked)
            high = wp.max(efforts[i], asked)
            for _ in range(_HALVINGS):
                middle = wp.float64(0.5) * (low + high)
                above = middle > law(block, i, others + response[i] * middle)
                low = wp.where(above, low, middle)
                high = wp.where(above, middle, high)
            changes = changes + (high - efforts[i]) * response
            efforts[i] = high
        return efforts

    @wp.func(inline=True)
    def is_small(block: JointBlock, squared_effort: wp.float64, tolerance: float) -> bool:
        return block.horizon * block.horizon * squared_effort < wp.float64(tolerance) * wp.float64(tolerance)

    @wp.func(inline=True)
    def solve(block: JointBlock, settings: SolverSettings) -> tuple[Vector, Vector]:
        efforts = Vector()
        if settings.warm_start != FROM_ZERO:
            for i in range(block.size):
                efforts[i] = guess(block, i, settings)
        changes, asked = predict(block, efforts)
        error = wp.length_sq(efforts - asked)

        for iteration in range(settings.max_iters):
            # The tolerance is absolute, so it would pass the explicit effort whenever that is small.
            if iteration > 0 and is_small(block, error, settings.residual_tol):
                break
            slopes = slopes_at(block, changes, asked, settings.fd_epsilon)
            step = direction(block, slopes, efforts - asked, wp.float64(settings.derivative_floor))
            length = wp.float64(1.0)
            moved = bool(False)
            for _ in range(wp.max(settings.ls_iterations, 1)):
                trial = efforts - length * step
                trial_changes, trial_asked = predict(block, trial)
                trial_error = wp.length_sq(trial - trial_asked)
                better = trial_error <= (wp.float64(1.0) - wp.float64(_DECREASE) * length) * error
                if better or iteration == 0 or settings.ls_iterations == 0:
                    efforts = trial
                    changes = trial_changes
                    asked = trial_asked
                    error = trial_error
                    moved = True
                    break
                length *= wp.float64(0.5)
            if not moved or is_small(block, wp.length_sq(step), settings.update_tol):
                break

        for _ in range(settings.bisection_sweeps):
            if is_small(block, error, settings.residual_tol):
                break
            efforts = bisect(block, efforts, changes)
            changes, asked = predict(block, efforts)
            error = wp.length_sq(efforts - asked)

        demands = Vector()
        for i in range(block.size):
            row, slot = member(block, i)
            total = row.drift + changes[i]
            demand = unclamped(row, block.params, slot, total, block.horizon)
            efforts[i] = clamped(efforts[i], row, block.params, slot, total, block.horizon)
            # Where no clamp acts, the two differ only by the solve's tolerance, which must not look like a limit.
            demands[i] = wp.where(demand == asked[i], efforts[i], demand)
        return demands, efforts

    return solve
