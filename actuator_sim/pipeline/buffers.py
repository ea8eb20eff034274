"""A pipeline's inputs and outputs: NumPy views of one block each, so that a GPU needs one copy each way."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields
from typing import Any, Generic, TypeVar

import numpy as np
import warp as wp
from numpy.typing import NDArray

Reals = NDArray[np.float32]
_ALIGNMENT = 64  # bytes: a cache line


def _per(owner: str, dtype: type = np.float32) -> Any:
    return field(metadata={"owner": owner, "dtype": dtype})


@dataclass(frozen=True)
class Inputs:
    """Write into these arrays between steps. Shapes are (worlds, joints) unless stated; all start at 0 or false."""

    position: Reals = _per("joint")
    """[rad or m]."""
    velocity: Reals = _per("joint")
    """[rad/s or m/s]."""
    measured_effort: Reals = _per("joint")
    """The effort that the robot reports, for ``effort_source: measured``."""
    target_position: Reals = _per("joint")
    """NaN, like the other targets, where it is not commanded."""
    target_velocity: Reals = _per("joint")
    feedforward: Reals = _per("joint")
    """[N·m or N], or a duty for a duty drive."""
    enabled: NDArray[np.bool_] = _per("joint", np.bool_)
    """False switches the driver off, with no ramp afterwards. Starts true."""
    status: NDArray[np.int32] = _per("joint", np.int32)
    """The watchdogs' bits, `actuator_sim.flags.Status`."""
    load_current: Reals = _per("battery")
    """Another consumer's current [A], shape (worlds, batteries)."""
    charger_connected: NDArray[np.bool_] = _per("battery", np.bool_)
    """Shape (worlds, batteries)."""
    dt: Reals = _per("step")
    """The last step [s], shape (1, 1). `Pipeline.step` writes it."""


@dataclass(frozen=True)
class Outputs:
    """What the last step gave. Each step overwrites the arrays. NaN stands for what is not modelled."""

    effort: Reals = _per("joint")
    """Shape (worlds, joints) [N·m or N]: delivered or, with ``effort_output: correction``, delivered minus demanded."""
    demanded_effort: Reals = _per("joint")
    """An effort drive's output before any clamp; for a duty drive, the effort that it would get with no sag."""
    motor_current: Reals = _per("joint")
    """[A], signed like the effort."""
    motor_temperature: Reals = _per("joint")
    """The winding's [°C]."""
    limit: NDArray[np.int32] = _per("joint", np.int32)
    """Why the joint fell short, as bits of `actuator_sim.flags.Limit`."""
    voltage: Reals = _per("battery")
    """Shape (worlds, batteries), like all below [V]. 0 while the pack is switched off."""
    current: Reals = _per("battery")
    """[A], positive when discharging."""
    state_of_charge: Reals = _per("battery")
    """0 to 1."""
    capacity: Reals = _per("battery")
    """The pack's charge when full [Ah]."""
    temperature: Reals = _per("battery")
    """The cells' [°C]."""
    cells: Reals = _per("battery")
    """Cells in series."""
    cutoff: NDArray[np.int32] = _per("battery", np.int32)
    """Why the pack is switched off, `actuator_sim.flags.Cutoff`, or 0."""
    at_floor: Reals = _per("battery")
    """1 while ``min_voltage`` holds the voltage up, so that the pack gives more than it could."""


Views = TypeVar("Views", Inputs, Outputs)


class Buffer(Generic[Views]):
    """``views`` on the host, and the same fields as flat Warp ``arrays`` on the device.

    With ``staged`` the device has its own copy, as a GPU must; otherwise both are the same memory.
    """

    def __init__(self, kind: type[Views], worlds: int, joints: int, batteries: int, device: Any, staged: bool) -> None:
        shapes = {"joint": (worlds, joints), "battery": (worlds, batteries), "step": (1, 1)}
        layout, size = {}, 0
        for entry in fields(kind):
            shape, dtype = shapes[entry.metadata["owner"]], np.dtype(entry.metadata["dtype"])
            layout[entry.name] = size, shape, dtype
            size += -(-math.prod(shape) * dtype.itemsize // _ALIGNMENT) * _ALIGNMENT
        self.host = wp.zeros(size + _ALIGNMENT, dtype=wp.uint8, device="cpu", pinned=device.is_cuda)
        self.device = wp.zeros(size + _ALIGNMENT, dtype=wp.uint8, device=device) if staged else self.host
        memory = self.host.numpy()
        self.views: Views = kind(
            **{name: np.ndarray(shape, dtype, memory, offset) for name, (offset, shape, dtype) in layout.items()}
        )
        self.arrays = {
            name: wp.array(
                ptr=self.device.ptr + offset, shape=math.prod(shape), dtype=wp.dtype_from_numpy(dtype), device=device
            )
            for name, (offset, shape, dtype) in layout.items()
        }

    def upload(self) -> None:
        """Queue the copy to the device, if it has its own."""
        if self.device is not self.host:
            wp.copy(self.device, self.host)

    def download(self) -> None:
        """Queue the copy to the host, if the device has its own."""
        if self.device is not self.host:
            wp.copy(self.host, self.device)
