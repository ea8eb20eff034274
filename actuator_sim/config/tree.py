"""Dotted parameter names as a tree, and the presets that fill in a branch's defaults."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from actuator_sim.config.ros_yaml import read_plain
from actuator_sim.errors import ConfigError, suggest

Tree = dict[str, Any]
NO_PRESET = "none"
"""ROS merges files key by key and cannot remove one, so this is how a later file takes back an earlier one's preset."""
_PRESETS = Path(__file__).parent / "presets"


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return nested mappings as one, by dotted key."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def nest(flat: Mapping[str, Any]) -> Tree:
    """Return dotted keys as nested mappings."""
    tree: Tree = {}
    for key, value in flat.items():
        *parents, last = key.split(".")
        branch = tree
        for name in parents:
            branch = branch.setdefault(name, {}) if isinstance(branch, dict) else branch
        if not isinstance(branch, dict) or last in branch:
            raise ConfigError(f"{key}: is given both as a value and as a block of keys")
        branch[last] = value
    return tree


def preset_names(family: str) -> list[str]:
    """Return the presets of ``actuators`` or ``batteries``."""
    return sorted(path.stem for path in (_PRESETS / family).glob("*.yaml"))


def load_preset(family: str, name: Any) -> Tree:
    """Return a preset's keys. Letter case, spaces, hyphens and underscores in its name do not matter."""

    def plain(text: str) -> str:
        return "".join(filter(str.isalnum, text.lower()))

    for known in preset_names(family):
        if plain(known) == plain(str(name)):
            return nest(read_plain(_PRESETS / family / f"{known}.yaml"))
    raise ConfigError(f"preset: {name!r} is unknown. {suggest(name, preset_names(family))}")


def preset_defaults(family: str, name: Any) -> Tree:
    """Return what a block's ``preset`` key fills in: nothing if it is absent or `NO_PRESET`."""
    return {} if name is None or str(name).lower() == NO_PRESET else load_preset(family, name)


def overlay(defaults: Mapping[str, Any], own: Mapping[str, Any]) -> Tree:
    """Return ``defaults`` overridden by ``own``. A block of another ``type`` replaces the default one whole."""
    if own.get("type", defaults.get("type")) != defaults.get("type", own.get("type")):
        return dict(own)
    merged = dict(defaults)
    for key, value in own.items():
        both = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = overlay(merged[key], value) if both else value
    return merged
