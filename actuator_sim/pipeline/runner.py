"""Turns a tick into the cheapest call that runs it."""

from __future__ import annotations

import logging
import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any

import warp as wp

from actuator_sim.codegen.chain import Program
from actuator_sim.codegen.kernel import WorldKernel
from actuator_sim.pipeline.extras import Extras
from actuator_sim.pipeline.thread_pool import ThreadPool
from actuator_sim.pipeline.tick import Tick

LOG = logging.getLogger("actuator_sim")
_PATIENCE = 2.0  # s
_SLOTS_PER_THREAD = 6500  # with fewer, waking a thread costs more than it saves
_SLOTS_PER_CHUNK = 3250  # with fewer, the threads often wait for each other at the GIL
_CHUNKS_PER_THREAD = 6


def quiet_warp() -> None:
    """Keep Warp's greeting and its compile notes off a command's output."""
    wp.config.log_level = wp.LOG_WARNING


@contextmanager
def compile_notice() -> Iterator[None]:
    """Log a line if the work inside takes so long that it must be compiling."""
    timer = threading.Timer(
        _PATIENCE, LOG.info, ["compiling kernels for this set-up; later starts find them in Warp's cache"]
    )
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


class Runner:
    """Runs each tick at once, on the tick's own ``inputs``. ``program`` is the last `compile`'s."""

    queues = False
    """Whether ticks wait for `flush`."""

    def __init__(self, tick: Tick) -> None:
        self._tick, self._rehearsed = tick, False
        self.inputs, self.custom_inputs = tick.layout.inputs, tick.layout.custom_inputs

    def compile(self, extras: Extras) -> Callable[[], None]:
        """Write the kernels, with these ``extras``, and return the call that runs a tick."""
        tick, layout = self._tick, self._tick.layout
        device, staged = layout.device, layout.options.staged
        self.program = Program(tick.tasks(extras, layout.dt), device, layout.worlds, blocks=not staged)
        first, *rest = self.program.launches
        if rest and tick.capturable and not self._rehearsed:
            self._run()  # what a user's class allocates or uploads on its first call must not become part of the graph
            self._rehearsed = True
        if not tick.capturable:
            launch: Callable[[], None] = self._run
        elif isinstance(first, WorldKernel) and not rest and not staged:
            launch = quickest_call(first, layout.width, device)
        else:
            launch = capture(self._run, device)
        # Captured here, since `launch` may be called on a stream that allows no capture, such as torch's default.
        self._on_device = capture(self._run_in_place, device) if staged and tick.capturable else launch

        def launch_and_wait() -> None:
            launch()
            wp.synchronize_stream(device)

        return launch_and_wait if device.is_cuda else launch

    def flush(self) -> None:
        """Do nothing, since no tick waits."""

    def launch(self) -> None:
        """Queue a tick, whose step both the host's and the device's inputs hold, with no copy and no wait."""
        if self._tick.capturable:
            self._on_device()
        else:
            self._run_in_place()

    def run_on_device(self, dt: float) -> None:
        """Queue the tick's kernels and calls, with no copy."""
        with wp.ScopedDevice(self._tick.layout.device):
            self.program.run(dt)
            if dt > 0 or self._tick.capturable:
                for batch in self._tick.joint_batches:
                    batch.advance_custom()

    def _run(self) -> None:
        layout = self._tick.layout
        with wp.ScopedDevice(layout.device):
            layout.upload()
            self._run_in_place()
            layout.buffer.download()

    def _run_in_place(self) -> None:
        self.run_on_device(float(self.inputs.dt[0, 0]))


def capture(work: Callable[[], None], device: Any) -> Callable[[], None]:
    """Return a call that replays ``work`` as one graph."""
    with wp.ScopedCapture(device=device, force_module_load=False) as recording:
        work()
    launch = partial(wp.capture_launch, recording.graph)
    vars(launch)["work"] = work  # which owns arrays that the graph knows only by address
    return launch


def quickest_call(kernel: WorldKernel, slots: int, device: Any) -> Callable[[], None]:
    """Return a call that runs a kernel on a GPU, or on as many CPU cores as gain. ``slots`` measures a world's work.

    A launch uses one core, so the worlds are cut into chunks.
    """
    if not device.is_cpu:
        return capture(partial(kernel.launch, device), device)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    blocks = math.ceil(kernel.worlds / kernel.block)
    threads = min(cores, blocks, kernel.worlds * slots // _SLOTS_PER_THREAD)
    if threads < 2:
        return kernel.cpu_call(range(kernel.worlds))
    count = min(blocks, _CHUNKS_PER_THREAD * threads, kernel.worlds * slots // _SLOTS_PER_CHUNK)
    ends = (min(blocks * chunk // count * kernel.block, kernel.worlds) for chunk in range(count + 1))
    return ThreadPool([kernel.cpu_call(range(*span)) for span in pairwise(ends)], threads - 1)
