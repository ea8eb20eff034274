"""Dotted parameter names as a tree, and the presets that fill in a branch's defaults."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from actuator_sim.config.keys import OTHERS, check_key
from actuator_sim.config.yaml_file import read_plain
from actuator_sim.errors import ConfigError, suggest

Tree = dict[str, Any]
NO_PRESET = "none"
"""ROS merges files key by key and cannot remove one, so this is how a later file takes back an earlier one's preset."""
_PRESETS = Path(__file__).parent / "presets"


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
        if isinstance(value, dict) and key in merged:
            value = overlay(merged[key], value) if isinstance(merged[key], dict) else {OTHERS: merged[key], **value}
        merged[key] = value
    return merged
