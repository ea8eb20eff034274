"""Writes an `Arithmetic` as a Warp function for `LANES` joints at once, one in each lane of a CPU's SIMD registers.

The joints share each load of a weight, and a layer of any width fills the registers. Each lane does what `source`
writes for one joint, in the same order, so the two give the same bits.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import warp as wp

from actuator_sim.codegen.define import define
from actuator_sim.codegen.networks.arithmetic import LANES, Arithmetic, Operation
from actuator_sim.codegen.networks.source import FUNCTIONS, HELPERS, Lanes, line_up, loop, runs

MAX_VALUES = 1 << 14
"""Values in one joint's network. For all lanes they take 1 MiB of a thread's stack."""
_SUMS = 6  # side by side, so that none waits for itself. With AVX2 they take 12 of the 16 registers


class LaneSource:
    """``text`` defines ``forward_lanes(address, weights)``, which replaces the inputs at ``address`` with the outputs.

    There is room there for ``values`` rows of `LANES` numbers: a row for each value, the inputs first.
    """

    def __init__(self, arithmetic: Arithmetic) -> None:
        widest = max(step.operands.size for step in arithmetic.operations if not step.function)
        self._spare = spare = arithmetic.size + _SUMS
        self.values = spare + max(arithmetic.inputs, widest)
        self._tables: list[Any] = [np.zeros(1)]
        constants = range(arithmetic.inputs, arithmetic.inputs + arithmetic.operations[0].size)
        lines = [
            f"rows = wp.array(ptr=address, shape=({self.values},), dtype=Lanes)",
            f"v = wp.array(ptr=address, shape=({self.values * LANES},), dtype=wp.float32)",
        ]
        for step in arithmetic.operations:
            lines += _function_lines(step, constants) if step.function else self._product(step)
        # By way of spare rows, since one output may be an input that another replaces.
        for first, count, (place,) in runs(arithmetic.outputs[None]):
            lines += loop(count, f"rows[{spare + first} + i] = rows[{place}]")
        lines += loop(arithmetic.inputs, f"rows[i] = rows[{spare} + i]")
        self.text = "\n    ".join(("def forward_lanes(address: wp.uint64, weights: Weights):", *lines)) + "\n"
        self.weights = np.concatenate(self._tables, dtype=np.float32)

    def _product(self, step: Operation) -> list[str]:
        """Sum rows of operands times single weights. The last group may spill into rows that are yet to be filled."""
        groups = -(-step.size // _SUMS)
        if not groups:
            return []
        sums = range(-(-step.size // groups))
        table = np.pad(np.vstack((step.bias, step.weight)), ((0, 0), (0, groups * len(sums) - step.size)))
        lines = [f"at = {sum(map(len, self._tables))} + {len(table) * len(sums)} * group"]
        self._tables.append(table.reshape(len(table), groups, -1).swapaxes(0, 1).ravel())
        lines += [f"total{n} = Lanes(weights[at + {n}])" for n in sums]
        copies, operands = line_up("rows", step.operands, self._spare)
        for first, count, (place,) in runs(operands):
            terms = (f"total{n} += operand * weights[at + {len(sums)} * ({first + 1} + i) + {n}]" for n in sums)
            lines += loop(count, f"operand = rows[{place}]", *terms)
        lines += [f"rows[{step.start + n} + {len(sums)} * group] = total{n}" for n in sums]
        return copies + loop(groups, *lines, index="group")


def compile_lanes(text: str) -> Any:
    """Return the function of a `LaneSource`."""
    scope = define(text, {**HELPERS, "Lanes": Lanes, "Weights": wp.array(dtype=wp.float32)})
    return wp.func(scope["forward_lanes"], module="unique")


def _function_lines(step: Operation, constants: range) -> list[str]:
    """Each run is one flat loop over its rows and their lanes, which the compiler vectorises."""
    lines = []
    for first, count, _ in runs(step.operands):
        operands = {}
        for key, numbers in zip("abc", step.operands[:, first : first + count], strict=False):
            if numbers[0] != numbers[-1]:
                lane = "i"
            elif numbers[0] in constants:
                lane = "0"
            else:
                lane = f"(i & {LANES - 1})"
            operands[key] = f"v[{numbers[0] * LANES} + {lane}]"
        value = FUNCTIONS[step.function][0].format(**operands)
        lines += loop(count * LANES, f"v[{(step.start + first) * LANES} + i] = {value}")
    return lines
