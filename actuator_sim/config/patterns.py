"""Joints given by name or by shell pattern, in parameter files and on command lines."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from actuator_sim.errors import ConfigError, suggest


def _covered(patterns: Iterable[str], joints: Sequence[str], source: str) -> Iterator[list[str]]:
    known = set(joints)
    for pattern in patterns:
        found = [pattern] if pattern in known else [name for name in joints if fnmatchcase(name, pattern)]
        if not found:
            raise ConfigError(f"{source}: {pattern!r} matches no joint. {suggest(pattern, joints)}")
        yield found


def joints_as_written(patterns: Iterable[str], joints: Sequence[str], source: str) -> list[str]:
    """Return the joints that these names or patterns cover, in the patterns' order. ``source`` heads an error."""
    return list(dict.fromkeys(name for found in _covered(patterns, joints, source) for name in found))


def select_joints(patterns: Iterable[str], joints: Sequence[str], source: str) -> list[str]:
    """Return the joints that these names or patterns cover, in the order of ``joints``. ``source`` heads an error."""
    chosen = set(joints_as_written(patterns, joints, source))
    return [name for name in joints if name in chosen]


def values_by_joint(values: Mapping[str, Any], joints: Sequence[str], source: str) -> dict[str, Any]:
    """Return the value of each joint that a key of ``values`` covers, by name or pattern.

    A name overrides a pattern, and a pattern overrides one that covers its joints and more. The keys' order plays no
    part, since ROS and YAML writers do not keep it.
    """
    covers = dict(zip(values, map(frozenset, _covered(values, joints, source)), strict=True))
    names = set(joints)
    chosen = {name: name for name in values if name in names}
    for pattern in sorted(values.keys() - names, key=lambda pattern: (len(covers[pattern]), pattern)):
        rivals = {chosen.setdefault(name, pattern): name for name in sorted(covers[pattern])}
        for rival, name in rivals.items():
            if (
                rival not in (pattern, name)
                and not covers[rival] < covers[pattern]
                and values[rival] != values[pattern]
            ):
                raise ConfigError(f"{source}: both {rival!r} and {pattern!r} cover {name}: give it by its name too")
    return {name: values[pattern] for name, pattern in chosen.items()}
