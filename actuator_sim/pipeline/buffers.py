"""A pipeline's inputs and outputs: NumPy views of one block, so that a GPU needs one copy each way."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np
import warp as wp
from numpy.typing import NDArray

Reals = NDArray[np.float32]
_ALIGNMENT = 64  # bytes: a cache line


def _per(owner: str, dtype: type = np.float32) -> Any:
    return field(metadata={"owner": owner, "dtype": dtype})


@dataclass(frozen=True)
class TickInputs:
    """Write into these arrays between steps. Unless stated, they are float32 (worlds, joints), and start at 0."""

    position: Reals = _per("joint")
    """[rad or m]. If a joint needs this or its velocity and it is not finite, it gives no effort, then ramps back."""
    velocity: Reals = _per("joint")
    """[rad/s or m/s]."""
    measured_effort: Reals = _per("joint")
    """The effort that the robot reports, for ``effort_source: measured``."""
    target_position: Reals = _per("joint")
    """[rad or m]. NaN, here or in the next two, means that it is not commanded."""
    target_velocity: Reals = _per("joint")
    """[rad/s or m/s]."""
    feedforward: Reals = _per("joint")
    """[N·m or N], or a duty for a duty drive."""
    enabled: NDArray[np.bool_] = _per("joint", np.bool_)
    """False switches the driver off, with no ramp afterwards. Starts true."""
    status: NDArray[np.int32] = _per("joint", np.int32)
    """The watchdogs' bits, `actuator_sim.flags.Status`."""
    load_current: Reals = _per("battery")
    """Another consumer's current [A], shape (worlds, batteries)."""
    charger_connected: NDArray[np.bool_] = _per("battery", np.bool_)
    """Whether the charger is plugged in: bools of shape (worlds, batteries)."""
    dt: Reals = _per("step")
    """The last step [s], shape (1, 1). `Pipeline.step` writes it."""


@dataclass(frozen=True)
class TickOutputs:
    """What the last step gave. Each step overwrites the arrays. NaN stands for what is not modelled."""

    effort: Reals = _per("joint")
    """Shape (worlds, joints) [N·m or N]: delivered or, with ``effort_output: correction``, delivered minus demanded."""
    demanded_effort: Reals = _per("joint")
    """An effort drive's output before any clamp; for a duty drive, the effort that it would get with no sag."""
    min_effort: Reals = _per("joint")
    """The least that the joint could give at this speed and bus voltage, before friction.

    It is NaN behind a clamp of your own that keeps state, acts on the duty or has its own method.
    """
    max_effort: Reals = _per("joint")
    """The most, likewise. Both are infinite where nothing limits the joint, and 0 while it is off."""
    motor_current: Reals = _per("joint")
    """[A], signed like the effort."""
    motor_temperature: Reals = _per("joint")
    """The winding's [°C]."""
    limit: NDArray[np.int32] = _per("joint", np.int32)
    """Why the joint fell short, as bits: those of `Limit`, and one for each guard. ``config.causes`` names them."""
    trips: NDArray[np.int32] = _per("joint", np.int32)
    """Those of its bits that stand for a trip which holds on this tick, without the ramp that follows one."""
    latched: NDArray[np.int32] = _per("joint", np.int32)
    """Those that stand for a trip which only a reset will clear."""
    voltage: Reals = _per("battery")
    """On the bus [V], shape (worlds, batteries), like all below. 0 once the pack is off and any capacitor is empty."""
    source_voltage: Reals = _per("battery")
    """The battery's voltage without load, over this tick [V]."""
    source_resistance: Reals = _per("battery")
    """The resistance in series with that [Ω]."""
    brake_power: Reals = _per("battery")
    """What the brake resistor takes [W]."""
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


Views = TypeVar("Views", TickInputs, TickOutputs)
Shapes = Mapping[str, tuple[tuple[int, ...], np.dtype[Any]]]
"""The shape and type of some arrays, by name."""


def shapes_of(kind: type[TickInputs | TickOutputs], worlds: int, joints: int, batteries: int) -> Shapes:
    """Return the shapes of all inputs, or of all outputs."""
    by_owner = {"joint": (worlds, joints), "battery": (worlds, batteries), "step": (1, 1)}
    return {one.name: (by_owner[one.metadata["owner"]], np.dtype(one.metadata["dtype"])) for one in fields(kind)}


def view_of(array: Any, shape: int | tuple[int, ...], dtype: Any, start: int = 0) -> Any:
    """Return a Warp array on the memory of another from the byte ``start``, which keeps that one alive."""
    return wp.array(ptr=array.ptr + start, shape=shape, dtype=dtype, device=array.device, deleter=lambda *_: array)


class Buffer:
    """One block of memory, as ``views`` on the host and as flat Warp ``arrays`` on the device.

    With ``staged`` the device has its own copy, as a GPU must; otherwise both are the same memory. The ``statistics``
    come to the host with the outputs. Whoever changes them there must `push` them.
    """

    def __init__(self, inputs: Shapes, statistics: Shapes, outputs: Shapes, device: Any, staged: bool) -> None:
        shapes = {**inputs, **statistics, **outputs}
        sizes = (-(-math.prod(shape) * dtype.itemsize // _ALIGNMENT) * _ALIGNMENT for shape, dtype in shapes.values())
        starts = list(accumulate(sizes, initial=0))
        self._results = starts[len(inputs)]
        self.spans = dict(zip(shapes, pairwise(starts), strict=True))
        self.host = wp.zeros(starts[-1] + _ALIGNMENT, dtype=wp.uint8, device="cpu", pinned=device.is_cuda)
        self.device = wp.zeros(len(self.host), dtype=wp.uint8, device=device) if staged else self.host
        self.shared = False
        """Whether the device has its own copy, and may run ticks that bring nothing to the host."""
        self.views: dict[str, NDArray[Any]] = {}
        self.arrays: dict[str, Any] = {}
        for start, (name, (shape, dtype)) in zip(starts, shapes.items(), strict=False):
            self.views[name] = np.ndarray(shape, dtype, self.host.numpy(), start)
            self.arrays[name] = view_of(self.device, math.prod(shape), wp.dtype_from_numpy(dtype), start)

    def viewed_as(self, kind: type[Views]) -> Views:
        """Return the inputs or the outputs."""
        return kind(**{one.name: self.views[one.name] for one in fields(kind)})

    def on_device(self, kind: type[Views]) -> Any:
        """Return the inputs or the outputs as Warp arrays, with a row for each world."""
        return kind(**{one.name: self.arrays[one.name].reshape(self.views[one.name].shape) for one in fields(kind)})

    def span(self, *prefixes: str) -> slice:
        """Return the bytes that hold all arrays whose names begin so."""
        spans = [span for name, span in self.spans.items() if name.startswith(prefixes)]
        return slice(spans[0][0], spans[-1][1])

    def upload(self) -> None:
        """Queue the copy of the inputs to the device, if it has its own."""
        if self.device is not self.host:
            wp.copy(self.device, self.host, count=self._results)

    def download(self) -> None:
        """Queue the copy of the statistics and the outputs to the host, if the device has its own."""
        if self.device is not self.host:
            wp.copy(self.host, self.device, self._results, self._results, len(self.host) - self._results)

    def fetch(self, span: slice) -> None:
        """Bring some bytes to the host, if the device may have newer ones."""
        if self.shared:
            self.wait()
            self._copy(self.host, self.device, span)

    def push(self, span: slice) -> None:
        """Give the device some of the host's bytes, if it has its own."""
        if self.device is not self.host:
            self._copy(self.device, self.host, span)

    def wait(self) -> None:
        """Wait for all of the device's streams."""
        wp.synchronize_device(self.device.device)

    def _copy(self, target: Any, source: Any, span: slice) -> None:
        wp.copy(target, source, span.start, span.start, span.stop - span.start)
        self.wait()
