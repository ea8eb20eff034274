"""One block of parameters: a part's class and arguments, resolved for each joint that it covers."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from actuator_sim.actuators.batching import PartSpec
from actuator_sim.actuators.faults import JointFaults
from actuator_sim.config.keys import OTHERS, flatten
from actuator_sim.config.patterns import select_joints, values_by_joint
from actuator_sim.errors import ConfigError, suggest

MOST_PROBLEMS = 50
"""That are listed for one block."""


@dataclass(frozen=True)
class Block:
    """The keys under ``path`` for one part. ``joints`` is empty for a battery's blocks, which have one slot."""

    path: str
    kind: Any
    arguments: Mapping[str, Any]
    joints: tuple[str, ...] = ()

    def spread(self, key: str, value: Any, present: Sequence[Any] | None = None) -> list[Any]:
        """Return a key's value for each slot: one for all, a list with one a joint, or a mapping by name or pattern.

        Joints that a mapping leaves out keep their ``present`` value. Without that, only a fault may leave any out.
        """
        declared, size = self.kind.PARAMETERS.get(key), len(self.joints) or 1
        if self.is_by_name(key, value):
            return self._spread_by_name(key, value, present)
        if not self.is_by_order(key, value):
            if self._per_joint(key) and isinstance(value, list | tuple):  # the joints for which a switch is on
                named = set(select_joints(filter(None, value), self.joints, f"{self.path}.{key}"))
                return [name in named for name in self.joints]
            if declared and isinstance(value, Mapping):
                raise ConfigError(f"{self.path}.{key}: cannot be given by joint: it must be {declared.allowed}")
            return [value] * size
        if len(value) != size:
            raise ConfigError(
                f"{self.path}.{key}: {list(value)!r:.200} has {len(value)} values: "
                f"give one number, or {size}, for {', '.join(self.joints):.200}"
            )
        return list(value)

    def is_by_order(self, key: str, value: Any) -> bool:
        """Return whether ``value`` is a list whose items go to the joints one by one."""
        if not (self._per_joint(key) and isinstance(value, list | tuple)):
            return False
        declared = self.kind.PARAMETERS.get(key)
        return not (declared and declared.kind is bool and all(isinstance(item, str) for item in value))

    def is_by_name(self, key: str, value: Any) -> bool:
        """Return whether ``value`` is a mapping by joint. A class without declarations may take other mappings."""
        if not (self._per_joint(key) and isinstance(value, Mapping)):
            return False
        if key in self.kind.PARAMETERS or key in self.kind.SETTABLE:
            return True
        return all(
            name == OTHERS or name in self.joints or fnmatch.filter(self.joints, name) for name in flatten(value)
        )

    def _per_joint(self, key: str) -> bool:
        declared = self.kind.PARAMETERS.get(key)
        return bool(self.joints) and key not in self.kind.SHARED_PARAMS and not (declared and declared.sequence)

    def _spread_by_name(self, key: str, value: Mapping[str, Any], present: Sequence[Any] | None) -> list[Any]:
        given = flatten(value)  # a joint's name may hold dots
        if OTHERS in given:
            present = self.spread(key, given.pop(OTHERS))
        elif present is None and self.kind is JointFaults and key in self.kind.PARAMETERS:
            present = [self.kind.PARAMETERS[key].default] * len(self.joints)
        values = values_by_joint(given, self.joints, f"{self.path}.{key}")
        if present is not None:
            values = dict(zip(self.joints, present, strict=True)) | values
        if missing := [name for name in self.joints if name not in values]:
            raise ConfigError(
                f"{self.path}.{key}: has no value for {', '.join(missing):.200}: name them, or give '*' for all others"
            )
        return [values[name] for name in self.joints]

    def resolve_slot(self, arguments: Mapping[str, Any]) -> PartSpec:
        """Return one slot's checked arguments."""
        try:
            return PartSpec(self.kind, self.kind.resolve_arguments(dict(arguments)))
        except ConfigError as error:
            raise ConfigError(*(f"{self.path}.{problem}" for problem in error.faults)) from None
        except Exception as error:  # a user's class can raise anything
            reason = f"needs the key {error}" if isinstance(error, KeyError) else error
            raise ConfigError(f"{self.path}: {self.kind.__name__}: {reason}") from error

    def resolve(self, neighbours: Iterable[str] = ()) -> list[PartSpec]:
        """Return each slot's checked arguments. ``neighbours`` are other keys that may stand in the same block."""
        problems: list[str] = []
        columns, specs, seen = {}, [], {}
        for key, value in self.arguments.items():
            try:
                columns[key] = self.spread(key, value)
            except ConfigError as error:
                problems += error.faults
                items = flatten(value).values() if isinstance(value, Mapping) else value
                columns[key] = [next(iter(items), None)] * (len(self.joints) or 1)
        for slot in range(len(self.joints) or 1):
            arguments = {key: column[slot] for key, column in columns.items()}
            try:
                if repr(arguments) not in seen:
                    seen[repr(arguments)] = self.resolve_slot(arguments)
                specs.append(seen[repr(arguments)])
            except ConfigError as error:
                problems += error.faults
        # A class without declarations shows its keys only by what it returns.
        known = [*self.kind.PARAMETERS]
        if specs and (not known or ("resolve_arguments" in vars(self.kind) and "PARAMETERS" not in vars(self.kind))):
            known += [*specs[0].values, *getattr(self.kind, "JOINT_PARAMS", ())]
        for key in [key for key in self.arguments if (known or specs) and key not in known][:MOST_PROBLEMS]:
            value = self.arguments[key]
            problems.append(
                f"{self.path}.{key}: unknown key (set to {value!r:.80}). {suggest(key, [*known, *neighbours])}"
            )
        if problems:
            raise ConfigError(*list(dict.fromkeys(problems))[:MOST_PROBLEMS])
        return specs
