"""A parameter's one declaration, from which checks, ROS descriptors and the reference page follow."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

import numpy as np

from actuator_sim.errors import ConfigError, comma_hint, suggest
from actuator_sim.slot_numbers import SlotNumbers

REQUIRED: Any = object()
"""The default of a parameter that must be given."""

_NUMBERS = float, int, SlotNumbers, Real  # the last is slow to check
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Parameter:
    """What one named value means and which values it may take. A default of ``None`` makes it optional."""

    doc: str
    unit: str = ""
    default: Any = REQUIRED
    _: KW_ONLY
    kind: type = float
    """``float``, ``int``, ``bool`` or ``str``."""
    minimum: float = -math.inf
    maximum: float = math.inf
    positive: bool = False
    """Above zero, where ``minimum=0`` would allow zero."""
    choices: tuple[str, ...] = ()
    sequence: bool = False
    """The value is a list, such as a table. Otherwise a list in YAML holds one value for each joint."""
    shared: bool = False
    """One Python object for all slots, fixed when the part is built. Otherwise an array with a row a slot."""
    fixed: bool = False
    """Cannot change at run time, though not shared."""

    def __post_init__(self) -> None:
        if not isinstance(self.unit, str):
            raise TypeError(f"Parameter(description, unit, default): the unit {self.unit!r} must be text")

    @property
    def live(self) -> bool:
        """Whether the value may change between two ticks."""
        return not (self.shared or self.fixed)

    @property
    def allowed(self) -> str:
        """The valid values, in words."""
        if self.choices:
            return ("a list out of " if self.sequence else "one of ") + ", ".join(self.choices)
        words = {float: "a number", int: "a whole number", bool: "true or false", str: "text"}[self.kind]
        bounds = ["above 0"] if self.positive else []
        bounds += [f"at least {self.minimum:g}"] if self.minimum > -math.inf else []
        bounds += [f"at most {self.maximum:g}"] if self.maximum < math.inf else []
        words = " ".join(filter(None, (words, " and ".join(bounds), self.unit and f"[{self.unit}]")))
        return f"a list, each item {words}" if self.sequence else words

    def convert(self, name: str, value: Any) -> Any:
        """Return ``value`` as this parameter's type (a tuple for a sequence), or raise `ConfigError`."""
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        items = value if self.sequence and isinstance(value, list | tuple) else [value]
        if bad := [item for item in items if not self._accepts(item)]:
            hint = f". {suggest(value, self.choices)}" if self.choices else f": it must be {self.allowed}"
            hint += comma_hint(bad[0]) if self.kind is float else ""
            if self.kind in (int, float) and isinstance(bad[0], str) and re.fullmatch(r"-?\d+(\.\d*)?", bad[0]):
                hint += ". Write it without quotes"
            raise ConfigError(f"{name}: {value!r:.200} is not allowed{hint}")
        items = [item if item == item else self.default for item in items]  # one NaN, so that equal sets compare equal
        converted = tuple(item if self.kind is str or type(item) is SlotNumbers else self.kind(item) for item in items)
        return converted if self.sequence else converted[0]

    def _accepts(self, value: Any) -> bool:
        if self.kind in (bool, str):
            return isinstance(value, self.kind) and (not self.choices or value in self.choices)
        if isinstance(value, bool) or not isinstance(value, _NUMBERS):
            return False
        number: Any = value
        if number != number:  # NaN is a value only where it is the default, meaning "not given"
            return bool(self.default != self.default)
        # Kernels compute in float32. Infinity is a value only where it is the default, meaning "no limit".
        representable = abs(number) <= _LARGEST or number == self.default
        in_range = representable and self.minimum <= number <= self.maximum and (number > 1e-30 or not self.positive)
        return bool(in_range and (self.kind is float or number % 1 == 0))


def resolve(declared: Mapping[str, Parameter], given: Mapping[str, Any]) -> dict[str, Any]:
    """Check the declared keys of ``given`` and fill in defaults. One `ConfigError` lists every problem."""
    values: dict[str, Any] = {}
    problems: list[str] = []
    for name, parameter in declared.items():
        if given.get(name) is not None:
            try:
                values[name] = parameter.convert(name, given[name])
            except ConfigError as error:
                problems += error.faults
        elif parameter.default is REQUIRED:
            problems.append(f"{name}: is required: {parameter.allowed}")
        else:
            values[name] = parameter.default
    if problems:
        raise ConfigError(*problems)
    return values
