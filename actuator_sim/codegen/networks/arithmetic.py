"""Arithmetic on numbered values. A tensor is an array of such numbers, so rearranging one costs nothing at run time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from actuator_sim.errors import UserError

Numbers = NDArray[np.int64]

LANES = 16
"""Weights are stored, and results of a product computed, in blocks of this many: one or two SIMD registers."""
MAX_TRACED = 1 << 24
"""Values in a graph, over its whole batch."""


@dataclass(frozen=True)
class Operation:
    """Fills the values from ``start`` on.

    With a ``function``, value i is that function of column i of ``operands``. Without, each row of ``operands``
    gives ``row @ weight + bias``; a constant is a row of no operands and a bias.
    """

    start: int
    operands: Numbers
    function: str = ""
    weight: Any = None
    bias: Any = None

    @property
    def size(self) -> int:
        """How many values it fills."""
        return int(self.operands.shape[1] if self.function else len(self.operands) * len(self.bias))

    @property
    def is_constant(self) -> bool:
        """Whether it depends on nothing."""
        return not self.function and self.operands.size == 0

    def key(self) -> tuple[Any, ...]:
        """Return what is equal for equal operations."""
        arrays = (self.operands,) if self.function else (self.operands, self.weight, self.bias)
        return (self.start, self.function, *(array.tobytes() for array in arrays))


@dataclass(frozen=True, eq=False)
class Arithmetic:
    """Values 0 to ``inputs`` are given, the operations fill the rest of ``size``, and ``outputs`` lists the results.

    The first operation holds all constants. Each product has one row, and is padded to whole blocks.
    """

    inputs: int
    operations: tuple[Operation, ...]
    outputs: Numbers
    size: int

    def key(self) -> tuple[Any, ...]:
        """Return what is equal for equal arithmetic."""
        return (self.outputs.tobytes(), *(operation.key() for operation in self.operations))


class Tensor(NDArrayOperatorsMixin):
    """Values that depend on the inputs. NumPy's operators and functions on it are recorded in ``graph``."""

    def __init__(self, graph: Graph, numbers: Any) -> None:
        self.graph, self.numbers = graph, np.asarray(numbers, dtype=np.int64)
        self.shape: tuple[int, ...] = self.numbers.shape

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Tensor:
        return self.graph.apply(ufunc.__name__.removeprefix("true_"), *operands)  # NumPy 1 has true_divide

    def __getitem__(self, index: Any) -> Tensor:
        return Tensor(self.graph, self.numbers[index])

    def reshape(self, *shape: int) -> Tensor:
        """As NumPy's."""
        return Tensor(self.graph, self.numbers.reshape(shape))

    def swapaxes(self, first: int, second: int) -> Tensor:
        """As NumPy's."""
        return Tensor(self.graph, self.numbers.swapaxes(first, second))


class Graph:
    """Records operations on tensors. Where a tensor is expected, a NumPy array or a number is a constant."""

    def __init__(self) -> None:
        self._operations: list[Operation] = []
        self._size = 0

    def input(self, *shape: int) -> Tensor:
        """Return a tensor of new values."""
        start, self._size = self._size, self._size + int(np.prod(shape, dtype=object))
        if self._size > MAX_TRACED:
            raise UserError(f"the graph has over {MAX_TRACED:,} values: export it with a small or dynamic batch")
        return Tensor(self, np.arange(start, self._size).reshape(shape))

    def lift(self, value: Any) -> Tensor:
        """Return a tensor, or a constant as one."""
        if isinstance(value, Tensor):
            return value
        bias = np.asarray(value, dtype=np.float32)
        return self.product(self.input(0), np.empty((0, bias.size)), bias.ravel()).reshape(*bias.shape)

    def apply(self, function: str, *operands: Any) -> Tensor:
        """Return a function of `actuator_sim.codegen.networks.source.FUNCTIONS`, element by element."""
        arrays = np.broadcast_arrays(*(self.lift(operand).numbers for operand in operands))
        start, result = self._size, self.input(*arrays[0].shape)
        self._operations.append(Operation(start, np.stack([array.ravel() for array in arrays]), function))
        return result

    def product(self, rows: Any, weight: Any, bias: Any = 0.0) -> Tensor:
        """Return ``rows @ weight + bias``, for a constant matrix and bias."""
        rows, weight = self.lift(rows), np.asarray(weight, dtype=np.float32)
        if weight.ndim != 2 or rows.shape[-1] != len(weight):
            raise UserError(f"cannot multiply shape {rows.shape} by weights of shape {weight.shape}")
        start, result = self._size, self.input(*rows.shape[:-1], weight.shape[1])
        operands = rows.numbers.reshape(int(np.prod(rows.shape[:-1])), len(weight))
        bias = np.broadcast_to(np.asarray(bias, dtype=np.float32), weight.shape[1])
        self._operations.append(Operation(start, operands, weight=weight, bias=bias))
        return result

    def join(self, tensors: Sequence[Any], axis: int = 0) -> Tensor:
        """Return the tensors end to end along ``axis``."""
        return Tensor(self, np.concatenate([self.lift(tensor).numbers for tensor in tensors], axis))

    def call(self, arithmetic: Arithmetic, inputs: Tensor) -> Tensor:
        """Record all of ``arithmetic`` on ``inputs``, and return its outputs."""
        numbers = np.zeros(arithmetic.size, dtype=np.int64)
        numbers[: arithmetic.inputs] = inputs.numbers
        for step in arithmetic.operations:
            operands = [Tensor(self, row) for row in numbers[step.operands]]
            result = (
                self.apply(step.function, *operands)
                if step.function
                else self.product(operands[0], step.weight, step.bias)
            )
            numbers[step.start : step.start + step.size] = result.numbers
        return Tensor(self, numbers[arithmetic.outputs])

    def extract(self, inputs: Tensor, outputs: Tensor) -> Arithmetic:
        """Return just the work that ``outputs`` need. They may depend on no input but ``inputs``; both are flat."""
        needed = self._needed(outputs)
        places = np.full(self._size, -1)
        size = inputs.shape[0]
        places[inputs.numbers] = np.arange(size)
        constants = [(step, used) for step, used in needed if step.is_constant]
        bias = np.concatenate(
            [np.zeros(0, np.float32), *(step.bias[used % len(step.bias)] for step, used in constants)]
        )
        operations = [Operation(size, np.empty((1, 0), np.int64), "", np.empty((0, len(bias)), np.float32), bias)]
        for step, used in constants:
            places[step.start + used] = size + np.arange(len(used))
            size += len(used)
        size += -len(bias) % LANES
        for step, used in needed:
            if step.function:
                operations.append(Operation(size, places[step.operands[:, used]], step.function))
                places[step.start + used] = size + np.arange(len(used))
                size += len(used)
            elif not step.is_constant:
                rows, columns = np.divmod(used, len(step.bias))
                for row in np.unique(rows):
                    some = columns[rows == row]
                    operands = places[step.operands[row : row + 1]]
                    operations.append(Operation(size, operands, "", step.weight[:, some], step.bias[some]))
                    places[step.start + used[rows == row]] = size + np.arange(len(some))
                    size += len(some) + -len(some) % LANES
        results = places[outputs.numbers]
        if any((numbers < 0).any() for numbers in (results, *(step.operands for step in operations))):
            raise UserError("the graph mixes the rows of its batch, but a drive runs it on each joint alone")
        return Arithmetic(inputs.shape[0], tuple(operations), results, size)

    def _needed(self, outputs: Tensor) -> list[tuple[Operation, Numbers]]:
        """Return the operations that ``outputs`` depend on, in order, each with the offsets of its values in use."""
        live = np.zeros(self._size, dtype=bool)
        live[outputs.numbers] = True
        needed = []
        for step in reversed(self._operations):
            used = np.flatnonzero(live[step.start : step.start + step.size])
            if len(used):
                needed.append((step, used))
                live[step.operands[:, used] if step.function else step.operands[np.unique(used // len(step.bias))]] = (
                    True
                )
        return needed[::-1]
