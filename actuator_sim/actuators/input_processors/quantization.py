"""An encoder's finite resolution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from actuator_sim.actuators.input_processors.base import InputProcessorBase
from actuator_sim.codegen.steps import Law
from actuator_sim.errors import ConfigError
from actuator_sim.parameters import Parameter


@wp.func
def _round_position(position: float, resolution: float, grid_offset: float) -> float:
    return resolution * wp.rint((position + grid_offset) / resolution) - grid_offset


@wp.func
def _count_velocity(
    position: float, velocity: float, resolution: float, grid_offset: float, velocity_window: float
) -> float:
    # The earlier count follows from the velocity, so a position that wraps or was unknown leaves no spike.
    counts = (position + grid_offset) / resolution
    earlier = counts - wp.rint(counts) - velocity * velocity_window / resolution
    return -wp.rint(earlier) * resolution / velocity_window


@wp.func
def _round_velocity(velocity: float, velocity_resolution: float) -> float:
    return velocity_resolution * wp.rint(velocity / velocity_resolution)


_LAWS = {
    "velocity_window": Law(_count_velocity, "velocity"),
    "velocity_resolution": Law(_round_velocity, "velocity"),
    "resolution": Law(_round_position, "position"),
}


class InputProcessorQuantization(InputProcessorBase):
    """Rounds the position that the drive sees to whole counts: Q(q) = resolution·round(q/resolution).

    With a ``velocity_window`` T, the velocity is the counts passed in that time, (Q(q) − Q(q − v·T))/T.
    """

    PARAMETERS = {
        "resolution": Parameter("One count, at the joint.", "rad", None, minimum=1e-12),
        "counts_per_revolution": Parameter(
            "In its place: counts in one turn of the joint.", "", None, maximum=1e12, positive=True
        ),
        "velocity_window": Parameter(
            "Time over which counts give the velocity; by default it is exact.", "s", None, positive=True
        ),
        "velocity_resolution": Parameter("Step to which the velocity is then rounded.", "rad/s", None, positive=True),
    }
    ORDER = 40
    resolution: wp.array[wp.float32] | None

    def __init__(
        self,
        resolution: wp.array[wp.float32] | None = None,
        velocity_window: wp.array[wp.float32] | None = None,
        velocity_resolution: wp.array[wp.float32] | None = None,
    ) -> None:
        given = {
            "resolution": resolution,
            "velocity_window": velocity_window,
            "velocity_resolution": velocity_resolution,
        }
        self._adopt(**self.complete({**given, "counts_per_revolution": None}))
        self.grid_offset: Any = None if resolution is None else wp.zeros_like(resolution, requires_grad=False)
        """How far position 0 is past a whole count [rad]."""

    def shift_grid(self, shift: NDArray[np.float64]) -> None:
        """Keep the counts in their places when positions are from here on given less ``shift`` [rad], one a slot."""
        if self.resolution is None:
            return
        # Over many turns, a count's rounding to float32 would add up: undo it.
        step = self.resolution.numpy().astype(str).astype(np.float64)
        whole = math.tau / np.maximum(np.rint(math.tau / step), 1)
        step = np.where(whole.astype(np.float32) == self.resolution.numpy(), whole, step)
        offset = self.grid_offset.numpy() + shift
        self.grid_offset.assign(offset - step * np.rint(offset / step))

    @classmethod
    def complete(cls, values: dict[str, Any]) -> dict[str, Any]:
        if (counts := values.pop("counts_per_revolution")) is not None:
            if values["resolution"] is not None:
                raise ConfigError("resolution: give either this or counts_per_revolution, and not both")
            values["resolution"] = math.tau / counts
        only_velocity = values["velocity_resolution"] is not None and values["velocity_window"] is None
        if values["resolution"] is None and not only_velocity:
            raise ConfigError("resolution: is required, or else counts_per_revolution")
        return values

    def laws(self) -> Sequence[Law]:
        return [law for name, law in _LAWS.items() if getattr(self, name) is not None]
