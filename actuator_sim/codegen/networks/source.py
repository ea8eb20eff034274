"""Writes an `Arithmetic` as two Warp functions: itself, and its pullback for gradients and slopes.

All values live in one local vector, and loops have literal bounds, so the compiler vectorises them. Warp can
differentiate a dynamic loop wrongly, so the reverse pass is written out too. The source holds nothing from the
model's file but its structure: networks of one shape share a compiled kernel.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import warp as wp

from actuator_sim.codegen.define import define
from actuator_sim.codegen.networks.arithmetic import LANES, Arithmetic, Numbers, Operation
from actuator_sim.errors import UserError

MAX_VALUES = 1 << 15
"""Values in one joint's network. They live on a thread's stack, twice for a gradient."""
MAX_LINES = 8000

Lanes = wp.types.vector(LANES, wp.float32)

FUNCTIONS: dict[str, tuple[str, ...]] = {
    # The result y of operands a, b and c; then, for each operand, its share of y's gradient g ("" for none).
    "absolute": ("wp.abs({a})", "{g} * _sign({a})"),
    "add": ("{a} + {b}", "{g}", "{g}"),
    "cos": ("wp.cos({a})", "-{g} * wp.sin({a})"),
    "divide": ("{a} / {b}", "{g} / {b}", "-{g} * {y} / {b}"),
    "equal": ("wp.where({a} == {b}, 1.0, 0.0)", "", ""),
    "erf": ("wp.erf({a})", "{g} * 1.1283792 * wp.exp(-{a} * {a})"),
    "exp": ("wp.exp({a})", "{g} * {y}"),
    "greater": ("wp.where({a} > {b}, 1.0, 0.0)", "", ""),
    "log": ("wp.log({a})", "{g} / {a}"),
    "maximum": ("wp.where({a} < {b}, {b}, {a})", "wp.where({a} > {b}, {g}, 0.0)", "wp.where({a} > {b}, 0.0, {g})"),
    "minimum": ("wp.where({a} > {b}, {b}, {a})", "wp.where({a} > {b}, 0.0, {g})", "wp.where({a} > {b}, {g}, 0.0)"),
    "multiply": ("{a} * {b}", "{g} * {b}", "{g} * {a}"),
    "negative": ("-{a}", "-{g}"),
    "power": ("wp.pow({a}, {b})", "{g} * {b} * wp.pow({a}, {b} - 1.0)", "{g} * {y} * wp.log({a})"),
    "sigmoid": ("0.5 + 0.5 * _tanh(0.5 * {a})", "{g} * {y} * (1.0 - {y})"),
    "sign": ("_sign({a})", ""),
    "sin": ("wp.sin({a})", "{g} * wp.cos({a})"),
    "softplus": ("_softplus({a})", "{g} * (0.5 + 0.5 * _tanh(0.5 * {a}))"),
    "sqrt": ("wp.sqrt({a})", "wp.where({g} == 0.0, 0.0, 0.5 * {g} / {y})"),
    "subtract": ("{a} - {b}", "{g}", "-{g}"),
    "tanh": ("_tanh({a})", "{g} * (1.0 - {y} * {y})"),
    "trunc": ("wp.trunc({a})", ""),
    "where": ("wp.where({a} != 0.0, {b}, {c})", "", "wp.where({a} != 0.0, {g}, 0.0)", "wp.where({a} != 0.0, 0.0, {g})"),
}


@wp.func
def _sign(x: float) -> float:
    return wp.where(x > 0.0, 1.0, wp.where(x < 0.0, -1.0, x))


@wp.func
def _softplus(x: float) -> float:
    return wp.where(x < 0.0, 0.0, x) + wp.log(1.0 + wp.exp(-wp.abs(x)))


@wp.func
def _tanh(x: float) -> float:
    """To 3e-7. On the CPU ``wp.tanh`` is a library call for each value; this is arithmetic, which vectorises."""
    # Lambert's continued fraction gives tanh(x/4) = p/q; the rule tanh 2a = 2t/(1 + t²) is then used twice.
    a = 0.25 * wp.where(x > 10.0, 10.0, wp.where(x < -10.0, -10.0, x))
    s = a * a
    p = a * (1.0 + s * (1.0 / 9.0 + s * (1.0 / 945.0)))
    q = 1.0 + s * (4.0 / 9.0 + s * (1.0 / 63.0))
    top = 2.0 * p * q
    bottom = p * p + q * q
    return 2.0 * top * bottom / (top * top + bottom * bottom)


HELPERS = {"_sign": _sign, "_softplus": _softplus, "_tanh": _tanh}
"""What `FUNCTIONS` call."""


class NetworkSource:
    """``text`` defines ``forward(given, weights)`` and ``pullback(given, seed, weights)``.

    The arithmetic has as many outputs as inputs. ``weights`` has shape (blocks, LANES), and ``values`` is the length of
    the local vector: the arithmetic's values, then room for the operands of one product, or their gradient.
    """

    def __init__(self, arithmetic: Arithmetic) -> None:
        widest = max(step.operands.size for step in arithmetic.operations if not step.function)
        self.values = arithmetic.size + widest + -widest % LANES
        if self.values > MAX_VALUES:
            raise UserError(f"one joint's network has {self.values:,} values, over the limit of {MAX_VALUES:,}")
        self._blocks: list[Any] = [np.zeros(LANES)]
        constants = range(arithmetic.inputs, arithmetic.inputs + arithmetic.operations[0].size)
        forward = [f"v = Values{self.values}()", *loop(arithmetic.inputs, "v[i] = given[i]")]
        reverse: list[list[str]] = []
        for step in arithmetic.operations:
            if step.function:
                ahead, back = _function_lines(step, constants)
            else:
                ahead, operands = line_up("v", step.operands, arithmetic.size)
                ahead, back = ahead + self._product("v", step.start, operands, step.weight, step.bias), []
            forward += ahead
            reverse.append(back or self._product_back(step, arithmetic.size))
            if len(forward) > MAX_LINES:
                raise UserError(f"one joint's network takes more than the limit of {MAX_LINES} lines of Warp code")
        results, gradients = ["result = Memory()"], [f"g = Values{self.values}()"]
        for first, count, (place,) in runs(arithmetic.outputs[None]):
            results += loop(count, f"result[{first} + i] = v[{place}]")
            gradients += loop(count, f"g[{place}] += seed[{first} + i]")
        gradients += [line for lines in reversed(reverse) for line in lines]
        gradients += ["result = Memory()", *loop(arithmetic.inputs, "result[i] = g[i]")]
        bodies = {"forward(given: Memory": results, "pullback(given: Memory, seed: Memory": gradients}
        self.text = "".join(
            "\n    ".join((f"def {head}, weights: Weights) -> Memory:", *forward, *body, "return result\n"))
            for head, body in bodies.items()
        )
        self.weights = np.array(self._blocks, dtype=np.float32)

    def _product(self, vector: str, start: int, operands: Numbers, weight: Any, bias: Any) -> list[str]:
        """Sum blocks of weights times single operands. A few sums run side by side, so that none waits for itself."""
        blocks = -(-len(bias) // LANES)
        if not blocks:
            return []
        sums = range(next(count for count in (4, 3, 2, 1) if blocks % count == 0))
        table = np.pad(np.vstack((bias, weight)), ((0, 0), (0, -len(bias) % LANES)))
        lines = [f"row = {len(self._blocks)} + {len(table) * len(sums)} * group"]
        self._blocks += list(table.reshape(len(table), -1, len(sums) * LANES).swapaxes(0, 1).reshape(-1, LANES))
        lines += [f"total{n} = Lanes(weights[row + {n}])" for n in sums]
        for first, count, (place,) in runs(operands):
            row = f"row + {len(sums)} * ({first + 1} + i)"
            lines += loop(count, *(f"total{n} += weights[{row} + {n}] * {vector}[{place}]" for n in sums))
        for n in sums:
            lines += loop(LANES, f"{vector}[{start + n * LANES} + {len(sums) * LANES} * group + i] = total{n}[i]")
        return loop(blocks // len(sums), *lines, index="group")

    def _product_back(self, step: Operation, spare: int) -> list[str]:
        """A product's gradient is the product with its transpose."""
        if step.function or step.is_constant:
            return []
        results = step.start + np.arange(step.size)[None]
        lines = self._product("g", spare, results, step.weight.T, np.zeros(step.operands.size))
        for first, count, (place,) in runs(step.operands):
            lines += loop(count, f"g[{place}] += g[{spare + first} + i]")
        return lines


def compile_source(text: str, values: int, memory_type: Any) -> tuple[Any, Any]:
    """Return the two functions of a `NetworkSource`."""
    types = {"Memory": memory_type, "Lanes": Lanes, "Weights": wp.array(dtype=Lanes)}
    scope = define(text, {**types, **HELPERS, f"Values{values}": wp.types.vector(values, wp.float32)})
    return wp.func(scope["forward"], module="unique"), wp.func(scope["pullback"], module="unique")


def _function_lines(step: Operation, constants: range) -> tuple[list[str], list[str]]:
    value, *shares = FUNCTIONS[step.function]
    forward, reverse = [], []
    for first, count, places in runs(step.operands):
        own = f"{step.start + first} + i"
        names = {
            "y": f"v[{own}]",
            "g": f"g[{own}]",
            **{key: f"v[{at}]" for key, at in zip("abc", places, strict=False)},
        }
        forward += loop(count, f"v[{own}] = {value.format(**names)}")
        for share, place, numbers in zip(shares, places, step.operands[:, first : first + count], strict=True):
            if share and not (numbers[0] in constants and numbers[-1] in constants):
                reverse += loop(count, f"g[{place}] += {share.format(**names)}")
    return forward, reverse


def line_up(vector: str, operands: Numbers, spare: int) -> tuple[list[str], Numbers]:
    """Return statements that put a product's operands in one run, at ``spare`` if need be, and where they then are.

    The compiler would unroll a short run, and then no longer vectorise the sums of the next.
    """
    pieces = list(runs(operands))
    if len(pieces) < 2:
        return [], operands
    copies = (loop(count, f"{vector}[{spare + first} + i] = {vector}[{place}]") for first, count, (place,) in pieces)
    return [line for lines in copies for line in lines], spare + np.arange(operands.size)[None]


def loop(count: int, *body: str, index: str = "i") -> list[str]:
    """Return the statements that run ``body`` for each ``index`` below ``count``."""
    if count == 1:
        return [f"{index} = int(0)", *body]
    # LLVM cannot count the turns of Warp's `for`, and so does not vectorise it.
    return [f"{index} = int(0)", f"while {index} < {count}:", *(f"    {line}" for line in (*body, f"{index} += 1"))]


def runs(numbers: Numbers) -> Iterator[tuple[int, int, list[str]]]:
    """Cut columns into runs in which each row stays or counts up. Yield the first, the count and each row's index."""
    strides, first = np.diff(numbers), 0
    while first < numbers.shape[1]:
        stride, count = strides[:, first : first + 1], 1
        if stride.size and np.isin(stride, (0, 1)).all():
            count += int(np.argmin(np.append((strides[:, first:] == stride).all(axis=0), False)))
        moving = stride[:, 0] if count > 1 else np.zeros(len(numbers))
        yield (
            first,
            count,
            [f"{at} + i" if moves else f"{at}" for at, moves in zip(numbers[:, first], moving, strict=True)],
        )
        first += count
