"""Chooses the device, and turns a tick's program into the cheapest call that runs it."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any

import warp as wp

from actuator_sim.actuators.fusion.kernel import WorldKernel
from actuator_sim.errors import ConfigError

LOG = logging.getLogger("actuator_sim")
_PATIENCE = 2.0  # s
_SLOTS_PER_THREAD = 5000  # with fewer, waking a thread costs more than it saves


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


def choose_device(name: str) -> Any:
    """Return the Warp device for ``auto``, ``cpu``, ``cuda`` or ``cuda:N``."""
    wp.init()
    if name == "auto":
        return wp.get_preferred_device()
    try:
        return wp.get_device(name)
    except (ValueError, RuntimeError):
        found = ", ".join(map(str, wp.get_devices()))
        reason = "there is no such CUDA GPU, or no driver for it" if name.startswith("cuda") else "it is unknown"
        raise ConfigError(f"device: {name!r} cannot be used: {reason}. Allowed here: auto, {found}") from None


def capture(work: Callable[[], None], device: Any) -> Callable[[], None]:
    """Return a call that replays ``work`` as one graph."""
    with wp.ScopedCapture(device=device, force_module_load=False) as recording:
        work()
    return partial(wp.capture_launch, recording.graph)


def share_worlds(worlds: int, slots: int) -> list[range]:
    """Return the worlds for each CPU thread, given the slots in one world."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = max(1, min(cores, worlds, worlds * slots // _SLOTS_PER_THREAD))
    return [range(*ends) for ends in pairwise(worlds * thread // threads for thread in range(threads + 1))]


def capture_on_threads(kernel: WorldKernel, shares: list[range], device: Any) -> Callable[[], None]:
    """Return a call that runs each share of worlds as a graph on its own thread; a CPU launch uses one core."""
    own, *others = (capture(partial(kernel.launch, device, worlds=share), device) for share in shares)
    pool = ThreadPoolExecutor(len(others), "actuator_sim")

    def launch() -> None:
        running = [pool.submit(other) for other in others]
        own()
        for future in running:
            future.result()

    return launch
