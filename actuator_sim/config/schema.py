"""A checked set-up: what `load` returns and `Pipeline` builds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from actuator_sim.actuators.batching import ActuatorParts, PartSpec
from actuator_sim.config.base import DifferentialBase
from actuator_sim.config.blocks import Block
from actuator_sim.config.group_warnings import group_warnings
from actuator_sim.config.messages import Messages
from actuator_sim.config.settings import Settings
from actuator_sim.flags import GUARD_BITS, LIMIT_NAMES


@dataclass(frozen=True)
class Resolved:
    """A block, and its checked arguments for each slot."""

    block: Block
    specs: Sequence[PartSpec]

    @property
    def name(self) -> str:
        """The block's own key."""
        return self.block.path.rpartition(".")[2]

    def departs(self, keys: Iterable[str]) -> list[str]:
        """Return those of some keys that are not at their defaults in every slot."""
        declared = self.block.kind.PARAMETERS
        return [key for key in keys if any(value != declared[key].default for value in self.column(key))]

    def column(self, key: str) -> list[Any]:
        """Return one argument for each slot."""
        return [spec.values.get(key) for spec in self.specs]


@dataclass(frozen=True, kw_only=True)
class Group(ActuatorParts[Resolved]):
    """Joints that share one chain of parts."""

    name: str
    joints: tuple[str, ...]
    """In the order of the top-level ``joints``."""
    joints_as_written: tuple[str, ...]
    battery: str | None
    command_interfaces: tuple[str, ...] | None
    """``None`` if it was not given. An empty one means that these joints take no commands."""
    joint: Resolved
    faults: Resolved
    guards: tuple[Resolved, ...]
    driver: Resolved | None
    """``None`` without a motor, and for a motor with its own supply and no such block."""

    @property
    def parts(self) -> list[Resolved]:
        """All its blocks."""
        return [*self.chain, *self.guards, self.joint, self.faults, *filter(None, [self.driver])]

    @property
    def output_space(self) -> str:
        """What its drive gives: "effort" or "duty"."""
        space: str = self.drive.specs[0].values.get("output_space", self.drive.block.kind.output_space)
        return space


@dataclass(frozen=True, kw_only=True)
class Battery:
    """One pack."""

    name: str
    model: Resolved
    pack: Resolved
    charger: Resolved
    faults: Resolved
    bus: Resolved
    brake: Resolved | None
    computer: Resolved | None

    @property
    def parts(self) -> list[Resolved]:
        """All its blocks."""
        return [self.model, self.pack, self.charger, self.faults, self.bus, *filter(None, (self.brake, self.computer))]


@dataclass(frozen=True)
class Event:
    """A live parameter that the script sets at ``time`` [s], and sets back after ``duration`` [s]."""

    name: str
    time: float
    parameter: str
    value: Any
    duration: float
    by_world: bool = False
    """``value`` holds one for each world, as in a sweep. In a file, a list holds one for each joint."""


@dataclass(frozen=True)
class Config:
    """Everything in a parameter file, checked."""

    settings: Settings
    groups: tuple[Group, ...]
    batteries: tuple[Battery, ...]
    script: tuple[Event, ...]
    file_warnings: tuple[str, ...] = ()
    """What is doubtful in the files themselves, such as a key given twice."""
    base: DifferentialBase | None = None
    messages: Messages = field(default_factory=Messages)

    @property
    def parts(self) -> list[Resolved]:
        """Every block."""
        owners: list[Group | Battery] = [*self.groups, *self.batteries]
        return [part for owner in owners for part in owner.parts]

    @cached_property
    def causes(self) -> Mapping[int, str]:
        """The name of each bit of a joint's ``limit``: those of `Limit`, then those of the guards' blocks."""
        names = sorted({guard.name for group in self.groups for guard in group.guards})
        return LIMIT_NAMES | {1 << bit: name for bit, name in zip(GUARD_BITS, names, strict=False)}

    def keys(self) -> Mapping[str, tuple[Resolved, str]]:
        """Return the block and the argument behind each dotted key of a part, given or not."""
        return {
            f"{part.block.path}.{key}": (part, key)
            for part in self.parts
            for key in (*(part.block.kind.PARAMETERS or part.specs[0].values), *part.block.kind.SETTABLE)
        }

    def feeders(self) -> list[int]:
        """Return the number of the battery that feeds each of the joints, or -1."""
        numbers = {battery.name: number for number, battery in enumerate(self.batteries)}
        fed = {joint: numbers.get(group.battery or "", -1) for group in self.groups for joint in group.joints}
        return [fed[joint] for joint in self.settings.joints]

    def command_interfaces(self) -> dict[str, tuple[str, ...]]:
        """Return the targets that each joint takes, for those whose group declares them."""
        groups = (group for group in self.groups if group.command_interfaces is not None)
        return {joint: group.command_interfaces or () for group in groups for joint in group.joints}

    def feeds_motors(self, battery: str) -> bool:
        """Return whether any group draws from the battery of this name."""
        return any(group.battery == battery for group in self.groups)

    def armatures(self) -> dict[str, float]:
        """Return the rotor's inertia [kg·m²] at each joint whose motor states one."""
        return {
            joint: armature
            for group in self.groups
            if group.motor
            for joint, armature in zip(group.joints, group.motor.column("armature"), strict=True)
            if armature
        }

    def warnings(self) -> list[str]:
        """Return what is allowed but doubtful."""
        found = (
            f"{part.block.path}.{warning}"
            for part in self.parts
            for spec in part.specs
            for warning in spec.kind.review(spec.values)
        )
        given = [
            (f"{part.block.path}.{key}", value) for part in self.parts for key, value in part.block.arguments.items()
        ]
        given += [(event.parameter, event.value) for event in self.script if not event.by_world]
        others = *group_warnings(self), *self.messages.warnings
        return list(dict.fromkeys((*self.file_warnings, *self.order_warnings(given), *found, *others)))

    def order_warnings(self, values: Iterable[tuple[str, Any]]) -> Iterator[str]:
        """Yield a warning for each list, given with its full name, that reads otherwise in its group's own order."""
        reordered = {
            part.block.path: (group, part.block)
            for group in self.groups
            if group.joints_as_written != group.joints
            for part in group.parts
        }
        for name, value in values:
            path, _, key = name.rpartition(".")
            if path in reordered and reordered[path][1].is_by_order(key, value):
                group = reordered[path][0]
                taken = dict(zip(group.joints, value, strict=False))
                if taken != dict(zip(group.joints_as_written, value, strict=False)):
                    pairs = ", ".join(f"{joint}: {item}" for joint, item in taken.items())
                    yield (
                        f"{name}: the list is ambiguous, as the group names its joints in another order than the "
                        f"top-level 'joints'. It is read in the top-level order, as {{{pairs:.300}}}: "
                        "write the values by name like that"
                    )
