"""Carries on with a temporary folder where Warp's kernel cache cannot be written or holds a damaged kernel."""

from __future__ import annotations

import atexit
import logging
import shutil
import tempfile
import traceback
from collections.abc import Callable
from types import FrameType
from typing import TypeVar

import warp as wp

from actuator_sim.errors import UserError

Result = TypeVar("Result")

_LOG = logging.getLogger("actuator_sim")


def cache_problem(error: BaseException) -> str | None:
    """Return the cause and the remedy if the cache is to blame for ``error``. Warp has no exception class for that."""
    callers = [frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__) if _is_warps(frame)]
    folder = f"Warp's kernel cache {wp.config.kernel_cache_dir}"
    if isinstance(error, OSError) and {"init_kernel_cache", "load"} & set(callers):
        return (
            f"{folder} cannot be used ({error.strerror or error}): set WARP_CACHE_PATH to a folder that you can write"
        )
    unreadable = isinstance(error, ValueError) and callers[-1:] == ["load"]  # the JSON beside a compiled kernel
    if unreadable or ("load" in callers and str(error).startswith("Failed to load CPU module")):
        return f"{folder} holds a damaged kernel: delete that folder"
    return None


def despite_cache_problems(work: Callable[[], Result]) -> Result:
    """Return ``work()``. If the cache makes it fail, it runs again with a new cache, which lasts until the exit."""
    try:
        return work()
    except Exception as error:
        if not (problem := cache_problem(error)):
            raise
    try:
        wp.config.kernel_cache_dir = tempfile.mkdtemp(prefix="actuator_sim_kernels_")
    except OSError:
        raise UserError(problem) from None
    atexit.register(shutil.rmtree, wp.config.kernel_cache_dir, ignore_errors=True)
    _LOG.warning("%s. Until then, each start compiles its kernels again", problem)
    return work()


def _is_warps(frame: FrameType) -> bool:
    return frame.f_globals.get("__package__") == "warp._src"
