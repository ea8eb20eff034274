"""A pipeline's time, by which its script plays. It also counts the ticks that a caller's graph runs on the device."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import warp as wp

from actuator_sim.codegen.kernel_cache import despite_cache_problems
from actuator_sim.pipeline.host_copy import HostCopy
from actuator_sim.pipeline.runner import LOG
from actuator_sim.pipeline.script import Script
from actuator_sim.pipeline.start_states import StartStates


@wp.kernel(module="unique", enable_backward=False)
def _begin_tick(seconds: wp.float64, dt: wp.array[wp.float32], counts: wp.array[wp.float64]) -> None:
    dt[0] = float(seconds)
    counts[0] = counts[0] + wp.float64(1.0)
    counts[1] = counts[1] + seconds


class Clock:
    """``dt`` is the device's array from which a tick reads its step."""

    def __init__(self, dt: Any, script: Script, start_states: StartStates, host: HostCopy) -> None:
        self._dt, self._script, self._start_states, self._host = dt, script, start_states, host
        self.time = 0.0
        """[s], without the replays that have yet to be counted."""
        self.told = False
        """Whether the caller says how much time its graph takes, so that replays add none."""
        self.in_graph = False
        """Whether a caller has captured a tick."""
        self.plays_at_once = False
        """Whether the script's changes at time 0 are made without waiting for a tick."""
        self.step_on_device: float | None = None
        """What `send_step` last wrote [s]. Whoever else writes to the device's array must set it to ``None``."""
        self._counts = wp.zeros(2, dtype=wp.float64, device=dt.device)
        self._counted = [0.0, 0.0]  # ticks and seconds
        if dt.device.is_cuda:  # not every capture allows a kernel to be loaded
            self._begin_tick(0.0)
            self._counts.zero_()

    def advance(self, seconds: float) -> None:
        """Let time pass, and make the script's changes that are due by then."""
        self.time += seconds
        if self.time >= self._script.next_time:
            self._script.play(self.time)
        if seconds:
            self._start_states.stepped = True

    def send_step(self, dt: float) -> None:
        """Queue the write of a step [s] to the device, unless it has that one. A caller's graph may write its own."""
        if dt != self.step_on_device or self.in_graph:
            self._dt.fill_(dt)
            self.step_on_device = dt

    def play_start(self) -> None:
        """Make the changes that are due now, and turn `plays_at_once` on."""
        self.plays_at_once = True
        self.advance(0.0)

    def record(self, dt: float) -> None:
        """Put the start of a tick of ``dt`` [s] into the graph that is being captured."""
        if self._script.next_time < math.inf and not (self.told or self.in_graph):
            LOG.warning("a graph cannot play the script: call pass_time(seconds) before each replay of it")
        self.in_graph = True
        self._begin_tick(dt)

    def count_replays(self) -> bool:
        """Wait for the ticks that a caller's graph has run, take them in, and return whether there were any."""
        if not self.in_graph or self._dt.device.is_capturing:
            return False
        wp.synchronize_device(self._dt.device)  # a graph may run on any stream
        before, self._counted = self._counted, self._counts.numpy().tolist()
        if self._counted == before:
            return False
        self._host.behind = True
        self._start_states.stepped |= self._counted[1] > before[1]
        self.time += 0.0 if self.told else self._counted[1] - before[1]
        return True

    def catch_up(self) -> None:
        """Count the replays, and make the script's changes that have come due in them."""
        if self.count_replays():
            self.advance(0.0)

    def _begin_tick(self, dt: float) -> None:
        despite_cache_problems(partial(wp.launch, _begin_tick, 1, [dt, self._dt, self._counts], device=self._dt.device))
