"""From resolved arguments, one set a slot, to parts that hold arrays."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import warp as wp

from actuator_sim.actuators.input_processors.base import InputProcessorBase

Description = TypeVar("Description")


@dataclass(frozen=True)
class PartSpec:
    """A part's class, and what its ``resolve_arguments`` returned for one slot."""

    kind: Any
    values: Mapping[str, Any]

    def batch_key(self) -> Hashable:
        """Return what must be equal for slots to share a part: class, shared values, and the others' shapes."""
        joints = getattr(self.kind, "JOINT_PARAMS", ())
        layout = (
            (name, hashable(value) if name in self.kind.SHARED_PARAMS or value is None else np.shape(value))
            for name, value in sorted(self.values.items())
            if name not in joints
        )
        return self.kind, tuple(layout)


@dataclass(frozen=True, kw_only=True)
class ActuatorParts(Generic[Description]):
    """What describes each part of an `Actuator`, by family."""

    input_processors: tuple[Description, ...]
    drive: Description
    motor: Description | None
    friction: Description | None
    clamping: tuple[Description, ...]

    @property
    def chain(self) -> list[Description]:
        """All of them, in the order of ``Actuator.parts``."""
        every = (*self.input_processors, self.drive, self.motor, self.friction, *self.clamping)
        return [part for part in every if part is not None]

    def arrange(self, built: Sequence[Any]) -> dict[str, Any]:
        """Return the parts ``built`` from `chain` as the keyword arguments of `Actuator`."""
        rest = iter(built)
        return {
            "input_processors": [next(rest) for _ in self.input_processors],
            "drive": next(rest),
            "motor": next(rest) if self.motor else None,
            "friction": next(rest) if self.friction else None,
            "clamping": list(rest),
        }


def hashable(value: Any) -> Hashable:
    """Return what is equal for equal values. An object that cannot be hashed equals only itself."""
    if isinstance(value, Mapping):
        return tuple((name, hashable(item)) for name, item in sorted(value.items()))
    if isinstance(value, list | tuple | np.ndarray):
        return tuple(hashable(item) for item in value)
    return value if isinstance(value, Hashable) else id(value)


def batch_arguments(
    specs: Sequence[PartSpec], device: Any, copies: int = 1, requires_grad: bool = False
) -> dict[str, Any]:
    """Return constructor arguments for slots of one batch key, repeated ``copies`` times; joint arguments aside."""
    kind, arguments = specs[0].kind, {}
    for name, first in specs[0].values.items():
        if name in getattr(kind, "JOINT_PARAMS", ()):
            continue
        if name in kind.SHARED_PARAMS or first is None:
            arguments[name] = first
            continue
        values = [spec.values[name] for spec in specs]
        column = np.array(values)
        if column.dtype.kind not in "biuf" or (column.ndim > 1 and not kind.PARAMETERS):
            raise ValueError(f"{name}: {first!r:.80} is not a number; {kind.__name__} must list it in SHARED_PARAMS")
        whole = issubclass(kind, InputProcessorBase) and all(type(value) is int for value in values)
        tiled = np.tile(column, (copies,) + (1,) * (column.ndim - 1))
        dtype = wp.int32 if whole else wp.float32
        arguments[name] = wp.array(tiled, dtype=dtype, device=device, requires_grad=requires_grad and not whole)
    return arguments
