"""Finds the keys that a short name, such as ``state_of_health`` or ``*.kp``, stands for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from actuator_sim.config.base import BASE_KEYS
from actuator_sim.config.keys import parents
from actuator_sim.config.messages import FULL_NAMES
from actuator_sim.config.settings import SETTINGS
from actuator_sim.errors import ConfigError, suggest
from actuator_sim.report.output import listing

if TYPE_CHECKING:
    from actuator_sim.config.schema import Config


def _declared(config: Config) -> dict[str, Any]:
    """Return every key that a set-up's blocks could have, with its `Parameter` if it has one."""
    found: dict[str, Any] = dict(SETTINGS)
    for name, (part, key) in config.keys().items():
        found[name] = part.block.kind.PARAMETERS.get(key) or part.block.kind.SETTABLE.get(key)
    if config.base:
        found |= {f"base.{key}": declared for key, declared in BASE_KEYS.items()}
    events = (event.name for event in config.script if event.name != event.parameter)
    found |= dict.fromkeys(f"script.{name}.{key}" for name in events for key in ("time", "duration", "value"))
    return found


def _addable(config: Config) -> dict[str, Any]:
    """Return the keys of the blocks that a set-up lacks, and gets once one of them is given."""
    from actuator_sim.actuators.bus.parts import Brake  # here, since these load Warp
    from actuator_sim.actuators.computer import Computer
    from actuator_sim.actuators.trips import Driver

    blocks: dict[str, Any] = {f"actuators.{g.name}.driver": Driver for g in config.groups if g.motor and not g.driver}
    for block, kind in (("brake", Brake), ("computer", Computer)):
        blocks |= {f"batteries.{one.name}.{block}": kind for one in config.batteries if not getattr(one, block)}
    return {f"{path}.{key}": one for path, kind in blocks.items() for key, one in kind.PARAMETERS.items()}


def _matches(name: str, declared: Mapping[str, Any]) -> tuple[list[str], str]:
    """Return the keys that a name stands for, and the part of it that names them. What follows that is a joint."""
    for stem in (name, *parents(name)):
        keys = [stem] if stem in declared else [key for key in declared if fnmatchcase(f".{key}", f"*.{stem}")]
        if keys:
            no_joint = stem.endswith("*") or not all(key.startswith("actuators.") for key in keys)
            return [] if stem != name and no_joint else keys, stem
    return [], name


def _takes(parameter: Any, value: float) -> bool:
    kinds = (bool,) if isinstance(value, bool) else (int, float)
    return not parameter or (parameter.kind in kinds and not parameter.sequence)


def full_names(name: str, config: Config, others: Sequence[str] = (), varied: float | None = None) -> tuple[str, ...]:
    """Return the keys that a name stands for: it is a full one, a shell pattern, or the end of just one.

    The blocks that the set-up has come first. ``others`` are further keys. With ``varied``, only keys that take such
    a value count. Raises `ConfigError`.
    """
    if name in FULL_NAMES and varied is None:  # they have no short names, which would clash with the parts'
        return (name,)
    declared = dict.fromkeys(others) | _declared(config)
    if not _matches(name, declared)[0]:
        declared |= _addable(config)
    keys, stem = _matches(name, declared)
    if not keys:
        choices = declared if "." in name else [key.rpartition(".")[2] for key in declared]
        hint = suggest(name, choices).partition("Allowed")[0]
        raise ConfigError(f"{name}: this set-up has no such key. {hint}".strip())
    if varied is not None:
        if not (fitting := [key for key in keys if _takes(declared[key], varied)]):
            other_sort = any(_takes(declared[key], 0 if isinstance(varied, bool) else True) for key in keys)
            wanted = "takes numbers" if isinstance(varied, bool) else "is a switch: give false,true"
            reason = wanted if other_sort else "does not take a single number, so it cannot be varied"
            raise ConfigError(f"{name}: {reason}")
        keys = fitting
    if len(keys) > 1 and "*" not in stem:
        raise ConfigError(f"{name}: could be {listing(keys)}. Name one, or several by a pattern with *")
    return tuple(key + name[len(stem) :] for key in keys)


def adds_block(name: str, config: Config) -> bool:
    """Return whether a name is that of a key in a block which the set-up lacks, such as a ``brake``."""
    return not _matches(name, _declared(config))[0] and bool(_matches(name, _addable(config))[0])
