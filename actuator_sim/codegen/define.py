"""Turns source that this package wrote into Python functions that Warp can compile."""

from __future__ import annotations

import hashlib
import linecache
from collections.abc import Mapping
from typing import Any

import warp as wp


def define(source: str, names: Mapping[str, Any]) -> dict[str, Any]:
    """Run ``source``, which sees ``wp`` and ``names``, and return its globals."""
    filename = f"<actuator_sim kernel {hashlib.sha256(source.encode()).hexdigest()[:12]}>"
    # Warp reads a function's source through linecache.
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    scope: dict[str, Any] = {"__name__": __name__, "wp": wp, **names}
    exec(compile(source, filename, "exec"), scope)
    return scope
