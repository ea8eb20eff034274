"""Parameters by dotted key: the limit on a key, and how a later set of them overrides an earlier one."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from actuator_sim.errors import ConfigError

MAX_LEVELS = 32
MAX_KEY_LENGTH = 1000
"""Characters."""
OTHERS = ""
"""In a mapping by joint, the key of the value for the joints that it does not name: what ``kp`` is to ``kp.knee``."""


def check_key(key: str) -> None:
    """Raise `ConfigError` if a dotted key is past the limits."""
    if key.count(".") >= MAX_LEVELS or len(key) > MAX_KEY_LENGTH:
        raise ConfigError(
            f"{key:.60}...: a key may be at most {MAX_LEVELS} levels deep and {MAX_KEY_LENGTH:,} characters long"
        )


def parents(key: str) -> Iterator[str]:
    """Yield the keys of the blocks around a key, from the innermost outwards."""
    check_key(key)
    while key := key.rpartition(".")[0]:
        yield key


def fold_joint(name: str, value: Any, keys: Container[str]) -> tuple[str, Any]:
    """Turn ``KEY.JOINT`` and its value into ``KEY`` and a mapping by joint, if ``KEY`` is one of ``keys``."""
    key = name if name in keys else next((key for key in parents(name) if key in keys), name)
    return (name, value) if key == name else (key, {name[len(key) + 1 :]: value})


def merge(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """Return ``earlier`` overridden key by key. A later ``kp`` or ``kp.*_knee`` also replaces ``kp.left_knee``."""
    patterns = [key for key in later if not set("*?[").isdisjoint(key)]

    def is_replaced(key: str) -> bool:
        return not later.keys().isdisjoint(parents(key)) or any(fnmatchcase(key, pattern) for pattern in patterns)

    return {key: value for key, value in earlier.items() if not is_replaced(key)} | dict(later)
