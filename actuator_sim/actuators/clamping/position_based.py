"""A bound on effort that depends on the joint's position, as through a linkage."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import warp as wp

from actuator_sim.actuators.angles import nearest_turn
from actuator_sim.actuators.clamping.base import ClampingBase
from actuator_sim.actuators.clamping.lookup_file import read_lookup_table
from actuator_sim.actuators.numeric import clip, find_interval
from actuator_sim.codegen.steps import Law
from actuator_sim.errors import ConfigError
from actuator_sim.parameters import Parameter

_CELLS_A_KNOT = 32
_MOST_CELLS = 1 << 16
_LONGEST_TURN = 1.01 * math.tau  # a table of one turn, with rounded ends [rad]


@wp.func
def _along(position: wp.Float, start: wp.Float, end: wp.Float, first: wp.Float, last: wp.Float) -> wp.Float:
    """Return the limit on one piece of the table: linear from ``start`` to ``end``, flat before, and flat if empty."""
    if position > start and end > start:
        return first + (last - first) * ((position - start) / (end - start))
    return first


@wp.func
def _walk(pieces: wp.array[wp.vec4], first: int, position: float) -> int:
    piece = first
    while pieces[piece][1] <= position and piece + 1 < pieces.shape[0]:
        piece += 1
    return piece


@wp.func
def limit_by_position(
    output: float,
    position: float,
    pieces: wp.array[wp.vec4],
    cell_pieces: wp.array[wp.int32],
    origin: float,
    cells_a_unit: float,
) -> float:
    # An even grid names a piece at or just under the position. A search would mispredict a branch at each halving.
    cell = clip((position - origin) * cells_a_unit, 0.0, float(cell_pieces.shape[0] - 1))
    piece = pieces[_walk(pieces, cell_pieces[int(cell)], position)]
    limit = _along(position, piece[0], piece[1], piece[2], piece[3])
    return clip(output, -limit, limit)


@wp.func
def _from_row(
    value: wp.float64, q: wp.float64, qd: wp.float64, params: wp.array2d[wp.float32], i: int, base: int
) -> wp.float64:
    """The row holds the table's length, its positions, then its efforts."""
    count = int(params[i, base])
    left = base + 1 + find_interval(params[i : i + 1, base + 1 : base + 1 + count], 0, float(q))
    right = wp.min(left + 1, base + count)
    start, end = wp.float64(params[i, left]), wp.float64(params[i, right])
    limit = _along(q, start, end, wp.float64(params[i, left + count]), wp.float64(params[i, right + count]))
    return wp.clamp(value, -limit, limit)


@wp.func
def _within_turn(position: float, middle: float, continuous_joint: float) -> float:
    return nearest_turn(position, middle, continuous_joint)


class ClampingPositionBased(ClampingBase):
    """Clips effort to ±L(position). L is linear between the table's points, and flat outside.

    On a continuous joint, a table that ``repeats`` (it spans no more than a turn) holds in every turn.

    A table's file is UTF-8 text of up to 4 MiB. Commas, semicolons, tabs or spaces separate its columns; beside a
    semicolon or a tab, a comma is decimal. Titles and ``#`` comments are skipped. Position comes first, unless a header
    names the columns (position or angle; effort, torque or force). There may then be further columns.
    """

    PARAMETERS = {
        "lookup_positions": Parameter("Positions, not decreasing.", "rad", None, sequence=True, shared=True),
        "lookup_efforts": Parameter("Effort limit at each.", "N·m", None, minimum=0, sequence=True, shared=True),
        "lookup_table_path": Parameter(
            "In their place: a text file of two columns, position and effort.", "", None, kind=str, shared=True
        ),
    }
    LAW = Law(limit_by_position, "output")
    WITHIN_TURN = Law(_within_turn, "position")
    """Takes a continuous joint's position into the table's turn, before its target is brought near it."""
    evaluate_clamp = _from_row
    ORDER = 20

    def __init__(
        self,
        lookup_table_path: str | None = None,
        lookup_positions: Sequence[float] | None = None,
        lookup_efforts: Sequence[float] | None = None,
    ) -> None:
        given = {"lookup_positions": lookup_positions, "lookup_efforts": lookup_efforts}
        table = self.resolve_arguments({**given, "lookup_table_path": lookup_table_path})
        self.lookup_positions, self.lookup_efforts = table["lookup_positions"], table["lookup_efforts"]
        self.finalize(None, 0)

    @classmethod
    def complete(cls, values: dict[str, Any]) -> dict[str, Any]:
        positions, efforts = values["lookup_positions"], values["lookup_efforts"]
        if values["lookup_table_path"] is not None:
            if positions is not None or efforts is not None:
                raise ConfigError("lookup_table_path: give either this or lookup_positions with lookup_efforts")
            positions, efforts = read_lookup_table(values["lookup_table_path"])
            return cls.resolve_arguments({"lookup_positions": positions, "lookup_efforts": efforts})
        if not positions or len(positions) != len(efforts or ()):
            raise ConfigError("lookup_positions: needs as many values as lookup_efforts, and at least one")
        if any(later < earlier for earlier, later in pairwise(positions)):
            raise ConfigError(f"lookup_positions: {list(positions)!r:.200} must not decrease")
        return values

    def finalize(self, device: Any, num_actuators: int) -> None:
        knots, efforts = np.array([self.lookup_positions, self.lookup_efforts], dtype=np.float32).astype(np.float64)
        following = np.minimum(np.arange(len(knots)) + 1, len(knots) - 1)
        pieces = np.stack([knots, knots[following], efforts, efforts[following]], axis=1)
        self.pieces, self.origin = wp.array(pieces, dtype=wp.vec4, device=device), float(knots[0])
        self.middle, self.repeats = float(knots[0] + knots[-1]) / 2, bool(knots[-1] - knots[0] <= _LONGEST_TURN)
        cells = min(_CELLS_A_KNOT * len(knots), _MOST_CELLS)
        self.cells_a_unit = cells / max(float(knots[-1] - knots[0]), 1e-20)
        # Each cell starts a little early, so that rounding never skips a knot.
        starts = knots[0] + (np.arange(cells + 1) - 0.25) / self.cells_a_unit
        self.cell_pieces = wp.array(np.maximum(np.searchsorted(knots, starts) - 1, 0), dtype=wp.int32, device=device)

    def param_width(self) -> int:
        return 1 + 2 * len(self.lookup_positions)

    def bind_params(self, block: wp.array[wp.float32]) -> None:
        row = np.array([len(self.lookup_positions), *self.lookup_positions, *self.lookup_efforts], dtype=np.float32)
        block.assign(np.tile(row, (len(block), 1)))
