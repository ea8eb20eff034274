"""Lays what mjlab's actuator configs say (gains, effort limits and delays) over the parameter files."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from actuator_sim.actuators.clamping.max_effort import ClampingMaxEffort
from actuator_sim.config.keys import merge
from actuator_sim.config.overrides import Paths, from_files, load_overridden
from actuator_sim.config.schema import Config, Group, Resolved
from actuator_sim.errors import ConfigError, suggest
from actuator_sim.report.output import listing

if TYPE_CHECKING:
    from actuator_sim.mjlab.actuator import PipelineActuatorCfg

GAINS = {"stiffness": "kp", "damping": "kd"}
"""A drive's key for each of mjlab's gains."""

Claim = tuple["PipelineActuatorCfg", Sequence[str]]
"""One of a robot's actuator configs, and the joints that it matches."""


def paths(files: Paths) -> tuple[str, ...]:
    """Return one file, or several, as a tuple."""
    return tuple(os.fspath(file) for file in ([files] if isinstance(files, str | os.PathLike) else files))


def file_config(files: Paths, settings: Mapping[str, Any], changes: Mapping[str, Any] | None = None) -> Config:
    """Return the files' set-up under ``changes`` by full key, and then under ``settings`` by short key."""
    given = from_files(files)
    return load_overridden(replace(given, values=merge(given.values, changes or {})), settings)[0]


def effort_clamp(group: Group) -> Resolved | None:
    """Return a group's last ``max_effort`` block."""
    return next((part for part in reversed(group.clamping) if part.block.kind is ClampingMaxEffort), None)


def robot_config(claims: Sequence[Claim], dt: float, seed: int) -> Config:
    """Return the one set-up of a robot's configs, for a physics step of ``dt`` [s]. Raises `ConfigError`."""
    first = claims[0][0]
    sources = [([Path(file).resolve() for file in paths(cfg.parameters)], repr(cfg.set)) for cfg, _ in claims]
    if any(source != sources[0] for source in sources):
        raise ConfigError("a robot's actuators share one pipeline, so give them all the same 'parameters' and 'set'")
    if "rate" in first.set:
        raise ConfigError("rate: a tick is one of mjlab's physics steps, so change the simulation's timestep instead")
    config = file_config(first.parameters, first.set)
    if problems := list(_problems(config, [joint for _, joints in claims for joint in joints])):
        raise ConfigError(*problems, source=" with ".join(paths(first.parameters)))
    owners = {joint: claim for claim in claims for joint in claim[1]}
    changes: dict[str, Any] = {"rate": 1 / dt}
    for group in config.groups:
        own = [owners[joint] for joint in group.joints]
        changes |= _gains(group, own) | _effort_limits(group, own) | _delay(group, own, seed)
    return file_config(first.parameters, first.set, changes)


def tick_warnings(files: Paths, settings: Mapping[str, Any], dt: float) -> Iterator[str]:
    """Yield a warning for each key in ticks that lasts another time in mjlab than at the files' ``rate``."""
    config = file_config(files, settings)
    if not math.isclose(config.settings.rate * dt, 1, rel_tol=1e-3):
        for name, (part, key) in config.keys().items():
            if getattr(part.block.kind.PARAMETERS.get(key), "unit", "") == "ticks" and any(part.column(key)):
                yield (
                    f"{name}: counts ticks, which last {1e3 * dt:g} ms in mjlab and {1e3 / config.settings.rate:g} ms "
                    "at the file's rate. Give it in seconds to have the same delay in both"
                )


def _problems(config: Config, matched: Sequence[str]) -> Iterator[str]:
    settings = config.settings
    if unknown := [joint for joint in matched if joint not in settings.joints]:
        hint = suggest(unknown[0], settings.joints)
        yield f"joints: lacks {listing(unknown)}, which target_names_expr matches. {hint}"
    if missing := [joint for joint in settings.joints if joint not in matched]:
        yield f"joints: no actuator's target_names_expr matches {listing(missing)}"
    if twice := sorted({joint for joint in matched if matched.count(joint) > 1}):
        yield f"joints: the target_names_expr of several actuators match {listing(twice)}"
    for key, needed in (("effort_source", "model"), ("effort_output", "total")):
        if getattr(settings, key) != needed:
            yield f"{key}: must be '{needed}' for mjlab, which applies the whole effort. Override it with 'set'"


def _gains(group: Group, claims: Sequence[Claim]) -> dict[str, Any]:
    changes, block = {}, group.drive.block
    for field, key in GAINS.items():
        given = [getattr(cfg, field) for cfg, _ in claims]
        if all(value is None for value in given):
            continue
        if group.output_space != "effort" or not {*GAINS.values()} <= group.drive.specs[0].values.keys():
            raise ConfigError(
                f"{block.path}: has no kp and kd in units of effort, so mjlab's {field} does not fit it. "
                "Leave that out, or give replace_actuators keep_gains=False"
            )
        pairs = zip(given, group.drive.column(key), strict=True)
        changes[f"{block.path}.{key}"] = [own if value is None else value for value, own in pairs]
    return changes


def _effort_limits(group: Group, claims: Sequence[Claim]) -> dict[str, Any]:
    """An effort drive with no ``max_effort`` gets an infinite one, which events can then lower."""
    limits, clamp = [cfg.effort_limit for cfg, _ in claims], effort_clamp(group)
    path = f"actuators.{group.name}.clamping"
    if group.output_space != "effort":
        if min(limits) < math.inf:
            raise ConfigError(f"{path}: a duty drive takes no effort_limit. Limit the motor's current instead")
        return {}
    if clamp:
        return {f"{clamp.block.path}.max_effort": list(map(min, limits, clamp.column("max_effort")))}
    return {f"{path}.max_effort.max_effort": limits} | _placed(
        path, group.clamping, "max_effort", ClampingMaxEffort.ORDER
    )


def _delay(group: Group, claims: Sequence[Claim], seed: int) -> dict[str, Any]:
    """The joints of one config share a lag, as in mjlab. It adds to any delay in the files."""
    least, most = ([getattr(cfg, field) for cfg, _ in claims] for field in ("delay_min_lag", "delay_max_lag"))
    if not any(most):
        return {}
    block: dict[str, Any] = {"type": "delay", "delay_steps": most}
    if least != most:
        block = {
            "type": "random_delay",
            "min_delay": least,
            "max_delay": most,
            "hold_probability": [cfg.delay_hold_prob for cfg, _ in claims],
            "update_period": [cfg.delay_update_period for cfg, _ in claims],
            "lag_joint": [joints[0] for _, joints in claims],
            "seed": seed,
        }
    path = f"actuators.{group.name}.input_processors"
    keys = {f"{path}.mjlab_delay.{key}": value for key, value in block.items()}
    return keys | _placed(path, group.input_processors, "mjlab_delay", 0)


def _placed(path: str, parts: Sequence[Resolved], name: str, order: int) -> dict[str, Any]:
    """Return the ``order`` of a list of parts with one more, since one that the files give would not name it."""
    names = [part.name for part in parts]
    names.insert(next((n for n, part in enumerate(parts) if order < part.block.kind.ORDER), len(parts)), name)
    return {f"{path}.order": names}
