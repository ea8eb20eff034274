"""The solve for joints that an articulation's inertia couples, as a kernel of its own."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import warp as wp

from actuator_sim.actuators.implicit.force import Force, ParameterRows, SlotInputs
from actuator_sim.actuators.implicit.iteration import Algebra, floored, make_solver
from actuator_sim.actuators.implicit.options import SolverSettings
from actuator_sim.actuators.implicit.response import Placement
from actuator_sim.codegen.steps import Port

MAX_COUPLED = 512
"""Slots of one actuator in one articulation."""

_LANES = 4  # columns are padded to whole SIMD registers, which also lets near sizes share a kernel


@cache
def _algebra(width: int) -> Algebra:
    """Matrices are arrays of column vectors, so that a column operation compiles to a few SIMD instructions."""
    Vector = wp.types.vector(width, wp.float64)

    @wp.struct
    class CoupledJoints:
        size: int
        horizon: wp.float64
        params: ParameterRows
        rows: wp.array[SlotInputs]
        slots: wp.array[wp.int32]
        reach: wp.array[Vector]
        jacobian: wp.array[Vector]

    @wp.func(inline=True)
    def member(block: CoupledJoints, i: int) -> tuple[SlotInputs, int]:
        slot = block.slots[i]
        return block.rows[slot], slot

    @wp.func(inline=True)
    def reach(block: CoupledJoints, i: int) -> Vector:
        return block.reach[i]

    @wp.func(inline=True)
    def direction(block: CoupledJoints, slopes: Vector, residuals: Vector, least_pivot: wp.float64) -> Vector:
        """Gauss-Jordan elimination without pivoting. Leaving out the Jacobian's unit diagonal makes one
        update both scale row k and clear column k from the other rows."""
        one = wp.float64(1.0)
        columns = block.jacobian
        solution = Vector(residuals)
        for j in range(block.size):
            columns[j] = -wp.cw_mul(slopes, block.reach[j])
        for k in range(block.size):
            if wp.abs(one + columns[k][k]) < least_pivot:
                columns[k][k] = floored(one + columns[k][k], least_pivot) - one
            factors = (one / (one + columns[k][k])) * columns[k]
            for j in range(k + 1, block.size):
                columns[j] = columns[j] - columns[j][k] * factors
            solution = solution - solution[k] * factors
        return solution

    return Algebra(CoupledJoints, Vector, member, reach, direction)


@cache
def _kernel(force: Force, width: int) -> Any:
    algebra = _algebra(width)
    JointBlock, Vector, solve = algebra.JointBlock, algebra.Vector, make_solver(force, algebra)

    @wp.kernel(module="unique", enable_backward=False)
    def solve_blocks(
        inverse_blocks: wp.array3d[wp.float32],
        blocks: wp.array[wp.int32],
        sizes: wp.array[wp.int32],
        slots: wp.array2d[wp.int32],
        places: wp.array2d[wp.int32],
        rows: wp.array[SlotInputs],
        drive_params: wp.array2d[wp.float32],
        clamp_params: wp.array2d[wp.float32],
        settings: wp.array[SolverSettings],
        reach: wp.array2d[Vector],
        jacobian: wp.array2d[Vector],
        demands: wp.array[wp.float32],
        efforts: wp.array[wp.float32],
    ) -> None:
        worker = wp.tid()
        for group in range(worker, blocks.shape[0], reach.shape[0]):
            horizon = wp.float64(rows[slots[group, 0]].horizon)
            params = ParameterRows(drive_params, clamp_params)
            block = JointBlock(sizes[group], horizon, params, rows, slots[group], reach[worker], jacobian[worker])
            place = places[group]
            given = inverse_blocks[blocks[group]]
            for j in range(block.size):
                column = Vector()
                for i in range(width):
                    column[i] = wp.where(i < block.size, wp.float64(given[place[i], place[j]]), wp.float64(0.0))
                reach[worker, j] = horizon * column
            unclamped, solved = solve(block, settings[0])
            for i in range(block.size):
                demands[block.slots[i]] = float(unclamped[i])
                efforts[block.slots[i]] = float(solved[i])

    return solve_blocks


class DenseSolve:
    """Solves each articulation's slots together. ``owner`` has the parameter rows, settings and inverse blocks."""

    def __init__(self, owner: Any, placement: Placement, device: Any) -> None:
        blocks, groups, sizes = np.unique(placement.blocks, return_inverse=True, return_counts=True)
        if sizes.max() > MAX_COUPLED:
            raise ValueError(f"{sizes.max()} slots are in one articulation; the implicit mode couples {MAX_COUPLED}")
        self._owner, self._device, self._width = owner, device, -(-int(sizes.max()) // _LANES) * _LANES
        slots = np.zeros((len(blocks), self._width), dtype=np.int32)
        slots[np.arange(self._width) < sizes[:, None]] = np.argsort(groups, kind="stable")
        tables = (blocks, sizes, slots, placement.rows[slots])
        self._tables = [wp.array(table, dtype=wp.int32, device=device) for table in tables]
        # A CPU launch uses one core, so one worker takes every block and its matrices stay in the cache.
        shape = (len(blocks) if device.is_cuda else 1, self._width)
        self._matrices = [wp.zeros(shape, dtype=_algebra(self._width).Vector, device=device) for _ in range(2)]
        self._launch: Any = None
        self._bound: tuple[Any, ...] = ()

    def __call__(self, ports: Mapping[str, Port], results: Mapping[str, Port], dt: float | None) -> None:
        """Launch the solve, as a chain's call from ``row`` to ``output`` and ``solved_effort``."""
        owner = self._owner
        arrays = (owner.inverse_blocks, ports["row"].array, results["output"].array, results["solved_effort"].array)
        if arrays != self._bound:
            self._bound = inverse_blocks, rows, *outputs = arrays
            inputs = [inverse_blocks, *self._tables, rows, owner.drive_params, owner.clamp_params, owner.settings]
            kernel, workers = _kernel(owner.force, self._width), len(self._matrices[0])
            arguments = [*inputs, *self._matrices, *outputs]
            self._launch = wp.launch(kernel, workers, arguments, device=self._device, record_cmd=True)
        self._launch.launch()
