"""Lets checks and derivations that are written for one number run on the numbers of many slots at once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray


class SlotsDisagree(BaseException):
    """A condition holds only in the slots that are true in ``mask``. No handler of errors should catch it."""

    def __init__(self, mask: NDArray[np.bool_]) -> None:
        self.mask = mask


def _operator(function: Any, swapped: bool = False) -> Callable[[SlotNumbers, Any], Any]:
    def operate(self: SlotNumbers, other: Any) -> Any:
        if isinstance(other, SlotNumbers):
            other = other.array
        elif not isinstance(other, int | float):
            return NotImplemented
        return SlotNumbers(function(other, self.array) if swapped else function(self.array, other))

    return operate


class SlotNumbers:
    """Stands in for a number, with one for each slot in ``array``.

    It does arithmetic and comparisons, which round as Python's do. As a condition it is true or false if all its slots
    agree, and otherwise raises `SlotsDisagree`, so that the caller can run the code again for each side. Anything else,
    such as a function of `math` or NumPy, raises `TypeError`: the caller then takes the slots one by one.
    """

    __slots__ = ("array",)
    __array_ufunc__ = None

    def __init__(self, array: NDArray[Any]) -> None:
        self.array = array

    def __bool__(self) -> bool:
        count = np.count_nonzero(self.array)
        if 0 < count < len(self.array):
            raise SlotsDisagree(self.array != 0)
        return bool(count)

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError("the slots' numbers stand for one number, and not for an array")

    def __abs__(self) -> SlotNumbers:
        return SlotNumbers(np.abs(self.array))

    __add__, __radd__ = _operator(np.add), _operator(np.add, True)
    __sub__, __rsub__ = _operator(np.subtract), _operator(np.subtract, True)
    __mul__, __rmul__ = _operator(np.multiply), _operator(np.multiply, True)
    __truediv__, __rtruediv__ = _operator(np.divide), _operator(np.divide, True)
    __mod__ = _operator(np.mod)
    __eq__, __ne__ = _operator(np.equal), _operator(np.not_equal)
    __lt__, __le__ = _operator(np.less), _operator(np.less_equal)
    __gt__, __ge__ = _operator(np.greater), _operator(np.greater_equal)


def as_float32(number: Any) -> Any:
    """Return a number, or the slots' numbers, rounded as a kernel will see them."""
    if isinstance(number, SlotNumbers):
        return SlotNumbers(number.array.astype(np.float32).astype(float))
    return float(np.float32(number))
