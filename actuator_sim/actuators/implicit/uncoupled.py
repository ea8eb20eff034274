"""The solve for joints that are not coupled, as a law inside a generated kernel."""

from functools import cache

import warp as wp

from actuator_sim.actuators.implicit.force import Force, ParameterRows, SlotInputs
from actuator_sim.actuators.implicit.iteration import Algebra, floored, make_solver
from actuator_sim.actuators.implicit.options import SolverSettings
from actuator_sim.codegen.steps import Law

_Vector = wp.types.vector(1, wp.float64)


@wp.struct
class _OneJoint:
    size: int
    horizon: wp.float64
    params: ParameterRows
    row: SlotInputs
    slot: int
    reach: wp.float64


@wp.func
def _member(block: _OneJoint, i: int) -> tuple[SlotInputs, int]:
    return block.row, block.slot


@wp.func
def _reach(block: _OneJoint, i: int) -> _Vector:
    return _Vector(block.reach)


@wp.func
def _direction(block: _OneJoint, slopes: _Vector, residuals: _Vector, least_pivot: wp.float64) -> _Vector:
    return residuals / floored(wp.float64(1.0) - slopes[0] * block.reach, least_pivot)


@cache
def uncoupled_law(force: Force) -> Law:
    """Return the law from a ``row`` and its ``inverse_mass`` to the unclamped ``output`` and ``solved_effort``."""
    solve = make_solver(force, Algebra(_OneJoint, _Vector, _member, _reach, _direction))

    @wp.func
    def solve_uncoupled(
        row: SlotInputs,
        inverse_mass: float,
        slot: int,
        drive_params: wp.array2d[wp.float32],
        clamp_params: wp.array2d[wp.float32],
        settings: wp.array[SolverSettings],
    ) -> tuple[float, float]:
        horizon = wp.float64(row.horizon)
        params = ParameterRows(drive_params, clamp_params)
        block = _OneJoint(1, horizon, params, row, slot, horizon * wp.float64(inverse_mass))
        demands, efforts = solve(block, settings[0])
        return float(demands[0]), float(efforts[0])

    return Law(solve_uncoupled, "output", "solved_effort")
