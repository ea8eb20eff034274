"""One block of parameters: a part's class and arguments, resolved for each joint that it covers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from actuator_sim.actuators.batching import PartSpec
from actuator_sim.config.patterns import select_joints
from actuator_sim.errors import ConfigError, suggest


@dataclass(frozen=True)
class Block:
    """The keys under ``path`` for one part. ``joints`` is empty for a battery's blocks, which have one slot."""

    path: str
    kind: Any
    arguments: Mapping[str, Any]
    joints: tuple[str, ...] = ()

    def spread(self, key: str, value: Any) -> list[Any]:
        """Return a key's value for each slot: the same for all, or from a list with one a joint."""
        declared, size = self.kind.PARAMETERS.get(key), len(self.joints) or 1
        whole = key in self.kind.SHARED_PARAMS or (declared and declared.sequence) or not self.joints
        names = isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)
        if names and declared and declared.kind is bool and not whole:
            named = select_joints(filter(None, value), self.joints, f"{self.path}.{key}")
            return [name in named for name in self.joints]
        if whole or not isinstance(value, list | tuple):
            return [value] * size
        if len(value) != size:
            raise ConfigError(
                f"{self.path}.{key}: {list(value)!r:.200} has {len(value)} values: "
                f"give one number, or {size}, for {', '.join(self.joints):.200}"
            )
        return list(value)

    def resolve_slot(self, arguments: Mapping[str, Any]) -> PartSpec:
        """Return one slot's checked arguments."""
        try:
            return PartSpec(self.kind, self.kind.resolve_arguments(dict(arguments)))
        except ConfigError as error:
            raise ConfigError(*(f"{self.path}.{fault}" for fault in error.faults)) from None
        except Exception as error:  # a user's class can raise anything
            reason = f"needs the key {error}" if isinstance(error, KeyError) else error
            raise ConfigError(f"{self.path}: {self.kind.__name__}: {reason}") from error

    def resolve(self, neighbours: Iterable[str] = ()) -> list[PartSpec]:
        """Return each slot's checked arguments. ``neighbours`` are other keys that may stand in the same block."""
        faults: list[str] = []
        columns, specs, seen = {}, [], {}
        for key, value in self.arguments.items():
            try:
                columns[key] = self.spread(key, value)
            except ConfigError as error:
                faults += error.faults
                columns[key] = [value[0] if value else None] * (len(self.joints) or 1)
        for slot in range(len(self.joints) or 1):
            arguments = {key: column[slot] for key, column in columns.items()}
            try:
                if repr(arguments) not in seen:
                    seen[repr(arguments)] = self.resolve_slot(arguments)
                specs.append(seen[repr(arguments)])
            except ConfigError as error:
                faults += error.faults
        # A class without declarations shows its keys only by what it returns.
        known = [*self.kind.PARAMETERS]
        if specs and (not known or ("resolve_arguments" in vars(self.kind) and "PARAMETERS" not in vars(self.kind))):
            known += [*specs[0].values, *getattr(self.kind, "JOINT_PARAMS", ())]
        for key, value in self.arguments.items():
            if (known or specs) and key not in known:
                faults.append(
                    f"{self.path}.{key}: unknown key (set to {value!r:.80}). {suggest(key, [*known, *neighbours])}"
                )
        if faults:
            raise ConfigError(*list(dict.fromkeys(faults))[:50])
        return specs
