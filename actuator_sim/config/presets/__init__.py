"""The presets in the folders beside this file, and how one fills in a block's defaults."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from actuator_sim.config.keys import OTHERS, Tree
from actuator_sim.config.yaml_file import LOADER
from actuator_sim.errors import ConfigError, suggest

NO_PRESET = "none"
"""ROS merges files key by key and cannot remove one, so this is how a later file takes back an earlier one's preset."""
_FITTED_WITH_PAIRS = (
    "butler_volmer_voltage",
    "polarization_time_activation_energy",
    "limiting_",
    "fitted_temperatures",
)
_PRESETS = Path(__file__).parent


def preset_names(family: str) -> list[str]:
    """Return the presets of ``actuators``, ``batteries`` or ``messages``."""
    return sorted(path.stem for path in (_PRESETS / family).glob("*.yaml"))


def load_preset(family: str, name: Any) -> Tree:
    """Return a preset's keys. Letter case, spaces, hyphens and underscores in its name do not matter."""

    def plain(text: str) -> str:
        return "".join(filter(str.isalnum, text.lower()))

    for known in preset_names(family):
        if plain(known) == plain(str(name)):
            return dict(yaml.load((_PRESETS / family / f"{known}.yaml").read_bytes(), LOADER))
    raise ConfigError(f"preset: {name!r} is unknown. {suggest(name, preset_names(family))}")


def preset_defaults(family: str, name: Any) -> Tree:
    """Return what a block's ``preset`` key fills in: nothing if it is absent or `NO_PRESET`."""
    return {} if name is None or str(name).lower() == NO_PRESET else load_preset(family, name)


def overlay(defaults: Mapping[str, Any], own: Mapping[str, Any]) -> Tree:
    """Return ``defaults`` overridden by ``own``. A block of another ``type`` replaces the default one whole.

    A motor's figure replaces the default one however that is spelt: ``kt`` replaces ``kt_rms``.
    A cell's own ``polarization_activation_energy`` takes back the terms that were fitted together with the default one.
    """
    from actuator_sim.actuators.motors.brushless import SPELLINGS  # here, as --help lists presets and loads no Warp

    if own.get("type", defaults.get("type")) != defaults.get("type", own.get("type")):
        return dict(own)
    same_figure = ({key, *others} for key, others in SPELLINGS.items())
    replaced = {key for keys in same_figure if not keys.isdisjoint(own) for key in keys - own.keys()}
    if "polarization_activation_energy" in own:
        replaced |= {key for key in defaults if key.startswith(_FITTED_WITH_PAIRS)}
    merged = {key: value for key, value in defaults.items() if key not in replaced}
    for key, value in own.items():
        if isinstance(value, dict) and key in merged:
            value = overlay(merged[key], value) if isinstance(merged[key], dict) else {OTHERS: merged[key], **value}
        merged[key] = value
    return merged
