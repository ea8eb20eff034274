"""Parameters by dotted key: their limits, how a later set overrides an earlier one, and their form as a tree."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from actuator_sim.errors import ConfigError

Tree = dict[str, Any]
MAX_LEVELS = 32
MAX_KEY_LENGTH = 1000
"""Characters."""
OTHERS = ""
"""In a mapping by joint, the key of the value for the joints that it does not name: what ``kp`` is to ``kp.knee``."""
_STARTED_BY = {
    "state_of_charge": "initial_state_of_charge",
    **dict.fromkeys(("temperature", "winding_temperature", "housing_temperature"), "initial_temperature"),
}
"""The states that a file may give, each with the key of its block that it would otherwise start from."""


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
    """Return ``earlier`` overridden key by key.

    A later ``kp`` or ``kp.*_knee`` also replaces ``kp.left_knee``, and ``initial_state_of_charge`` ``state_of_charge``.
    """
    patterns = [key for key in later if not set("*?[").isdisjoint(key)]

    def is_replaced(key: str) -> bool:
        block, _, last = key.rpartition(".")
        if last in _STARTED_BY and f"{block}.{_STARTED_BY[last]}" in later:
            return True
        return not later.keys().isdisjoint(parents(key)) or any(fnmatchcase(key, pattern) for pattern in patterns)

    return {key: value for key, value in earlier.items() if not is_replaced(key)} | dict(later)


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return nested mappings as one, by dotted key."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        name = prefix.removesuffix(".") if key == OTHERS else f"{prefix}{key}"
        check_key(name)
        flat |= flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return flat


def nest(flat: Mapping[str, Any]) -> Tree:
    """Return dotted keys as nested mappings. A key that has both a value and keys under it keeps that as `OTHERS`."""
    tree: Tree = {}
    for key, value in flat.items():
        *parents, last = key.split(".")
        if OTHERS in (*parents, last):
            raise ConfigError(f"{key!r}: a key needs a name before and after each dot")
        branch = tree
        for name in parents:
            if not isinstance(branch.setdefault(name, {}), dict):
                branch[name] = {OTHERS: branch[name]}
            branch = branch[name]
        if last in branch:
            branch, last = branch[last], OTHERS
        branch[last] = value
    return tree
