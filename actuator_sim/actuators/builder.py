"""Builds actuators and batteries one joint at a time, and batches those that are alike."""

from __future__ import annotations

import operator
import warnings
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any

import warp as wp

from actuator_sim.actuators.actuator import Actuator
from actuator_sim.actuators.batching import ActuatorParts, PartSpec, batch_arguments
from actuator_sim.actuators.bus.parts import Brake, Bus, BusMembers
from actuator_sim.actuators.model import Model
from actuator_sim.actuators.tick.battery_order import limits_current
from actuator_sim.codegen.kernel_cache import despite_cache_problems
from actuator_sim.errors import suggest
from actuator_sim.parameters import Parameter

Component = tuple[type, Mapping[str, Any]]
_INDEX = Parameter("An entry of a joint array.", kind=int, minimum=0, maximum=2**31 - 1)


@dataclass(frozen=True)
class _JointEntry:
    index: int
    pos_index: int
    label: str | None = None
    kind: Hashable = "revolute"
    dofs: int = 1
    world: int = -1


@dataclass(frozen=True)
class _Slot:
    number: int
    joint: _JointEntry
    parts: ActuatorParts[PartSpec]


@dataclass(frozen=True)
class _BatteryEntry:
    spec: PartSpec
    actuators: list[int]
    world: int
    bus: PartSpec | None
    brake: PartSpec | None


def _resolve(kind: Any, given: Mapping[str, Any]) -> PartSpec:
    values = kind.resolve_arguments(dict(given))
    known = {*values, *kind.PARAMETERS}
    for name in given.keys() - known:
        warnings.warn(f"{kind.__name__} ignores the argument {name!r}. {suggest(name, sorted(known))}", stacklevel=3)
    return PartSpec(kind, values)


class Builder:
    """Collects actuators and batteries, in worlds or outside any, and makes a `Model` of them.

    What is added between `begin_world` and `end_world` belongs to that world. The rest is in world -1.
    """

    def __init__(self) -> None:
        self.world_count = 0
        self.current_world = -1
        self._joints: list[_JointEntry] = []
        self._by_dof: dict[int, _JointEntry] = {}
        self._by_label: dict[tuple[int, str | None], list[_JointEntry]] = {}
        self._slots: list[_Slot] = []
        self._batteries: list[_BatteryEntry] = []
        self._has_battery: dict[int, bool] = {}
        """For each actuator whose motor needs one."""

    def begin_world(self) -> int:
        """Start a world, to which what is added next belongs, and return its number."""
        self._check_no_world_is_open()
        self.current_world = self.world_count
        self.world_count += 1
        return self.current_world

    def end_world(self) -> None:
        """End the open world."""
        if self.current_world == -1:
            raise ValueError("no world is open: call begin_world first")
        self.current_world = -1

    def add_joint(
        self,
        label: str | None,
        index: int,
        pos_index: int | None = None,
        *,
        kind: Hashable = "revolute",
        dofs: int = 1,
    ) -> int:
        """Describe a joint, so that an input processor can name it, and return its joint index.

        ``index`` and ``pos_index`` are its first entries in velocity-shaped and position-shaped arrays.
        Where no joint is described, joint ``i`` is entry ``i`` of both.
        """
        joint = _JointEntry(index, index if pos_index is None else pos_index, label, kind, dofs, self.current_world)
        self._joints.append(joint)
        self._by_dof.update(dict.fromkeys(range(index, index + dofs), joint))
        self._by_label.setdefault((self.current_world, label), []).append(joint)
        return len(self._joints) - 1

    def add_actuator(
        self,
        drive_class: type,
        index: int,
        pos_index: int | None = None,
        input_processors: Sequence[Component] | None = None,
        clamping: Sequence[Component] | None = None,
        motor: Component | None = None,
        friction: Component | None = None,
        **drive_args: Any,
    ) -> int:
        """Add one actuator on the degree of freedom ``index`` and return its number. Parts are (class, arguments).

        ``pos_index`` is its entry in position-shaped arrays, by default ``index``. Values that are not shared become
        float32 arrays; a processor's are int32 where every value is an ``int``. An unknown argument gives a warning.
        """
        pos_index = index if pos_index is None else pos_index
        index, pos_index = _INDEX.convert("index", index), _INDEX.convert("pos_index", pos_index)
        kind = self._by_dof[index].kind if index in self._by_dof else _JointEntry.kind
        own, number = _JointEntry(index, pos_index, kind=kind, world=self.current_world), len(self._slots)
        parts = ActuatorParts(
            drive=_resolve(drive_class, drive_args),
            input_processors=tuple(self._with_joints(_resolve(*part), own) for part in input_processors or ()),
            clamping=tuple(_resolve(*part) for part in clamping or ()),
            motor=_resolve(*motor) if motor else None,
            friction=_resolve(*friction) if friction else None,
        )
        if parts.motor and parts.motor.values["supply_from_battery"]:
            self._has_battery[number] = False
        self._slots.append(_Slot(number, own, parts))
        return number

    def add_battery(self, battery_class: type, actuators: Sequence[int], **args: Any) -> int:
        """Add one battery to the current world, powering these actuators, and return its number.

        Each actuator must be of this world, and have a motor with ``supply_from_battery=True`` and no battery yet.
        ``args`` are the class's, and the keys of its bus as in a parameter file, with ``brake`` as a mapping.
        The bus's arrays, with their gradients, are in ``model.buses[i].bus.part`` and ``.brake.part``.
        """
        numbers = [operator.index(number) for number in actuators]
        if not numbers or len(set(numbers)) != len(numbers):
            raise ValueError(f"a battery needs at least one actuator, each listed once, not {numbers}")
        for number in numbers:
            if not 0 <= number < len(self._slots):
                raise ValueError(f"there is no actuator {number}: {len(self._slots)} have been added")
            if (world := self._slots[number].joint.world) != self.current_world:
                raise ValueError(f"actuator {number} is in world {world}, not in world {self.current_world}")
            if self._has_battery.get(number):
                raise ValueError(f"actuator {number} already has a battery")
            if number not in self._has_battery:
                raise ValueError(f"actuator {number} has no motor with supply_from_battery=True")
        bus = {key: args.pop(key) for key in Bus.PARAMETERS if key in args}
        brake = _resolve(Brake, keys) if (keys := args.pop("brake", None)) else None
        own_bus = _resolve(Bus, bus) if bus or brake else None
        self._batteries.append(
            _BatteryEntry(_resolve(battery_class, args), numbers, self.current_world, own_bus, brake)
        )
        self._has_battery |= dict.fromkeys(numbers, True)
        return len(self._batteries) - 1

    def finalize(self, device: Any = None, requires_grad: bool = False) -> Model:
        """Build the arrays. Actuators whose classes, order and shared values agree become one `Actuator`."""
        self._check_no_world_is_open()
        device = despite_cache_problems(partial(wp.get_device, device))
        if unpowered := [number for number, has_battery in self._has_battery.items() if not has_battery]:
            warnings.warn(f"actuators {unpowered} have supply_from_battery but no battery: they see 0 V", stacklevel=2)
        chains, packs = defaultdict(list), defaultdict(list)
        for slot in self._slots:
            chains[tuple(spec.batch_key() for spec in slot.parts.chain)].append(slot)
        for entry in self._batteries:
            packs[entry.spec.batch_key(), entry.bus is None, entry.brake is None].append(entry)
        batteries = [self._build_battery(entries, device, requires_grad) for entries in packs.values()]
        return Model(
            [self._build_actuator(slots, device, requires_grad) for slots in chains.values()],
            batteries,
            [slot.joint.world for slot in self._slots],
            self.world_count,
            device,
            requires_grad,
            [*map(self._build_bus, batteries, packs.values())],
        )

    def _check_no_world_is_open(self) -> None:
        if self.current_world != -1:
            raise ValueError(f"world {self.current_world} is still open: call end_world first")

    def _with_joints(self, spec: PartSpec, own: _JointEntry) -> PartSpec:
        found = {name: self._find_joint(name, spec.values.get(name), own) for name in spec.kind.JOINT_PARAMS}
        return replace(spec, values={**spec.values, **found})

    def _find_joint(self, name: str, reference: Any, own: _JointEntry) -> _JointEntry:
        if reference is None:
            return own
        if isinstance(reference, str):
            found = self._by_label.get((self.current_world, reference)) or self._by_label.get((-1, reference))
            if not found:
                labels = [label for world, label in self._by_label if label and world in (-1, self.current_world)]
                raise ValueError(f"{name}: no joint is labelled {reference!r}. {suggest(reference, labels)}")
            if len(found) > 1:
                raise ValueError(f"{name}: {len(found)} joints are labelled {reference!r}; give a joint index")
            joint = found[0]
        elif reference < 0 or (self._joints and reference >= len(self._joints)):
            raise ValueError(f"{name}: there is no joint {reference}")
        else:
            joint = self._joints[reference] if self._joints else _JointEntry(reference, reference)
        if joint.world not in (-1, self.current_world):
            raise ValueError(f"{name}: joint {reference!r} is in world {joint.world}, not {self.current_world}")
        if joint.dofs != 1 or joint.kind != own.kind:
            raise ValueError(f"{name}: joint {reference!r} must have one degree of freedom and be {own.kind}")
        return joint

    @staticmethod
    def _build_actuator(slots: Sequence[_Slot], device: Any, requires_grad: bool) -> Actuator:
        def indices(items: Sequence[Any], attribute: str) -> Any:
            return wp.array([getattr(item, attribute) for item in items], dtype=wp.uint32, device=device)

        parts = []
        for specs in zip(*(slot.parts.chain for slot in slots), strict=True):
            arguments = batch_arguments(specs, device, requires_grad=requires_grad)
            for name in getattr(specs[0].kind, "JOINT_PARAMS", ()):
                joints = [spec.values[name] for spec in specs]
                arguments[f"{name}_indices"] = indices(joints, "index")
                arguments[f"{name}_pos_indices"] = indices(joints, "pos_index")
            parts.append(specs[0].kind(**arguments))
        joints = [slot.joint for slot in slots]
        shifted = any(joint.pos_index != joint.index for joint in joints)
        return Actuator(
            indices(joints, "index"),
            **slots[0].parts.arrange(parts),
            pos_indices=indices(joints, "pos_index") if shifted else None,
            actuator_indices=indices(slots, "number"),
            requires_grad=requires_grad,
        )

    @staticmethod
    def _build_bus(battery: Any, entries: Sequence[_BatteryEntry]) -> BusMembers | None:
        if entries[0].bus is None and not limits_current(battery):
            return None
        arguments = partial(batch_arguments, device=battery.world.device, requires_grad=battery.requires_grad)
        keys = arguments([entry.bus or _resolve(Bus, {}) for entry in entries])
        brakes = [entry.brake for entry in entries if entry.brake]
        bus = Bus([len(entry.actuators) for entry in entries], **keys)
        return BusMembers.of(bus, Brake(**arguments(brakes)) if brakes else None)

    def _build_battery(self, entries: Sequence[_BatteryEntry], device: Any, requires_grad: bool) -> Any:
        specs, members, worlds = zip(*((one.spec, one.actuators, one.world) for one in entries), strict=True)
        battery = specs[0].kind(
            **batch_arguments(specs, device, requires_grad=requires_grad),
            actuator_start=wp.array([0, *accumulate(map(len, members))], dtype=wp.int32, device=device),
            actuators=wp.array([number for some in members for number in some], dtype=wp.int32, device=device),
            world=wp.array(worlds, dtype=wp.int32, device=device),
            world_count=self.world_count,
        )
        battery.requires_grad = requires_grad
        return battery
