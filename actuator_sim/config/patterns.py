"""Joints given by name or by shell pattern, in parameter files and on command lines."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from actuator_sim.errors import ConfigError, suggest


def select_joints(patterns: Iterable[str], joints: Sequence[str], source: str) -> list[str]:
    """Return the joints that these names or patterns cover, in the order of ``joints``. ``source`` heads an error."""
    known, chosen = set(joints), set()
    for pattern in patterns:
        found = [pattern] if pattern in known else [name for name in joints if fnmatchcase(name, pattern)]
        if not found:
            raise ConfigError(f"{source}: {pattern!r} matches no joint. {suggest(pattern, joints)}")
        chosen.update(found)
    return [name for name in joints if name in chosen]
