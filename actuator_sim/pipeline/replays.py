"""Counts, on the device, the ticks that a caller's graph runs where the host does not see them."""

from __future__ import annotations

from functools import partial
from typing import Any

import warp as wp

from actuator_sim.codegen.kernel_cache import despite_cache_problems


@wp.kernel(module="unique", enable_backward=False)
def _begin_tick(seconds: wp.float64, dt: wp.array[wp.float32], counts: wp.array[wp.float64]) -> None:
    dt[0] = float(seconds)
    counts[0] = counts[0] + wp.float64(1.0)
    counts[1] = counts[1] + seconds


class Replays:
    """``dt`` is the array from which a tick reads its step."""

    def __init__(self, dt: Any) -> None:
        self._dt, self._counts = dt, wp.zeros(2, dtype=wp.float64, device=dt.device)
        self._seen = [0.0, 0.0]
        self.possible = False
        """Whether a caller has captured a tick."""

    def record(self, dt: float) -> None:
        """Put the start of a tick of ``dt`` [s] into the graph that is being captured."""
        self.possible = True
        despite_cache_problems(partial(wp.launch, _begin_tick, 1, [dt, self._dt, self._counts], device=self._dt.device))

    def news(self) -> float | None:
        """Wait for the device, and return the time [s] replayed since the last call, or ``None`` if no tick was."""
        wp.synchronize_device(self._dt.device)  # a graph may run on any stream
        before, self._seen = self._seen, self._counts.numpy().tolist()
        return None if self._seen == before else self._seen[1] - before[1]
