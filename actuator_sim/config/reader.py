"""Reads the blocks of groups and batteries out of a parameter tree, collecting every problem on the way."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from actuator_sim.actuators import registry
from actuator_sim.actuators.bus.parts import Brake, Bus
from actuator_sim.actuators.charger import Charger
from actuator_sim.actuators.computer import Computer
from actuator_sim.actuators.faults import BatteryFaults, JointFaults
from actuator_sim.actuators.joint import Joint
from actuator_sim.actuators.pack import Pack
from actuator_sim.actuators.trips import Driver
from actuator_sim.config.blocks import Block
from actuator_sim.config.keys import OTHERS, Tree
from actuator_sim.config.patterns import joints_as_written, select_joints
from actuator_sim.config.presets import overlay, preset_defaults
from actuator_sim.config.schema import Battery, Group, Resolved
from actuator_sim.errors import ConfigError, suggest
from actuator_sim.parameters import Parameter, resolve

GROUP_KEYS: Mapping[str, Parameter] = {
    "joints": Parameter(
        "The group's joints, as names or shell patterns; by default all.",
        "",
        ("*",),
        kind=str,
        sequence=True,
        fixed=True,
    ),
    "preset": Parameter("Fills in defaults, which the group's own keys override.", "", None, kind=str, fixed=True),
    "battery": Parameter("The battery that feeds the motors; by default the only one.", "", None, kind=str, fixed=True),
    "command_interfaces": Parameter(
        "The targets that these joints take; `[]` for none. They are needed to decode a ros2_control command that "
        "names every joint, but fills each array only for the joints that have that interface.",
        default=None,
        kind=str,
        choices=("position", "velocity", "effort"),
        sequence=True,
        fixed=True,
    ),
}
_GROUP_BLOCKS = ("input_processors", "drive", "clamping", "motor", "driver", "friction", "guards", "faults")
_BATTERY_BLOCKS = ("type", "preset", "charger", "brake", "computer", "faults")
_LISTS = {"input_processors": registry.INPUT_PROCESSORS, "clamping": registry.CLAMPS, "guards": registry.GUARDS}
_ORDER = Parameter("The blocks' names, in running order.", kind=str, sequence=True)


class BlockReader:
    """``problems`` collects what is wrong."""

    def __init__(self) -> None:
        self.problems: list[str] = []
        self.owners: dict[str, list[str]] = {}
        """The groups that claim each joint."""
        self.states: dict[str, Any] = {}
        """Values given for states such as ``state_of_charge``, by full name."""

    @contextmanager
    def checking(self, prefix: str = "") -> Iterator[None]:
        """Turn a `ConfigError` into problems that begin with ``prefix``."""
        try:
            yield
        except ConfigError as error:
            self.problems += [prefix + problem for problem in error.faults]

    def branch(self, tree: Mapping[str, Any], key: str, path: str) -> Tree:
        """Return the block ``key`` of ``tree``, which may be absent."""
        value = tree.get(key, {})
        if not isinstance(value, dict):
            self.problems.append(f"{path}: {value!r:.80} is not allowed: it must be a block of keys")
            return {}
        if OTHERS in value:
            self.problems.append(f"{path}: is given both as a value and as a block of keys")
        return _without(value, [OTHERS])

    def group(self, name: str, tree: Tree, joints: Sequence[str], batteries: Sequence[str]) -> Group | None:
        """Return the group, or ``None`` if it has problems."""
        path, before = f"actuators.{name}", len(self.problems)
        own: dict[str, Any] = {key: parameter.default for key, parameter in GROUP_KEYS.items()}
        with self.checking(f"{path}."):
            own = resolve(GROUP_KEYS, tree)
            preset = preset_defaults("actuators", own["preset"])
            if batteries:  # the preset's supply stands in only for a missing battery
                preset.get("motor", {}).pop("vin", None)
            for key, block in preset.items():
                if isinstance(tree.get(key), dict) and "bam_path" in tree[key]:  # the user's file comes first
                    preset[key] = {name: value for name, value in block.items() if name in ("vin", "max_voltage")}
            tree = overlay(preset, tree)
        members: tuple[str, ...] = ()
        with self.checking():
            members = tuple(select_joints(own["joints"], joints, f"{path}.joints"))
        for joint in members:
            self.owners.setdefault(joint, []).append(name)
        if not members:
            self.problems += [] if len(self.problems) > before else [f"{path}.joints: is empty"]
            return None
        blocks = {key: self.branch(tree, key, f"{path}.{key}") for key in _GROUP_BLOCKS}
        battery = self._supply(path, blocks["motor"], own["battery"], batteries)
        others = (*GROUP_KEYS, *_GROUP_BLOCKS)
        found: dict[str, Any] = {
            "command_interfaces": own["command_interfaces"],
            "joint": self._resolve(path, Joint, _without(tree, others), members, others),
            "faults": self._resolve(f"{path}.faults", JointFaults, blocks["faults"], members),
            "drive": self._typed(f"{path}.drive", registry.DRIVES, blocks["drive"], members, "pd"),
        }
        for key, family in (("motor", registry.MOTORS), ("friction", registry.FRICTION)):
            found[key] = self._typed(f"{path}.{key}", family, blocks[key], members) if blocks[key] else None
        if blocks["driver"] and not blocks["motor"]:
            self.problems.append(f"{path}.driver: needs a motor to drive")
        has_driver = blocks["driver"] or battery
        found["driver"] = self._resolve(f"{path}.driver", Driver, blocks["driver"], members) if has_driver else None
        for key, family in _LISTS.items():
            found[key] = self._ordered(f"{path}.{key}", family, blocks[key], members)
        if len(self.problems) > before:
            return None
        written = tuple(joints_as_written(own["joints"], members, f"{path}.joints"))
        return Group(name=name, joints=members, joints_as_written=written, battery=battery, **found)

    def battery(self, name: str, tree: Tree) -> Battery | None:
        """Return the battery, or ``None`` if it has problems."""
        path, before = f"batteries.{name}", len(self.problems)
        with self.checking(f"{path}."):
            tree = overlay(preset_defaults("batteries", tree.get("preset")), tree)
        if len(self.problems) > before:
            return None
        others = (*_BATTERY_BLOCKS[1:], *Pack.PARAMETERS, *Bus.PARAMETERS)
        found: dict[str, Any] = {
            "model": self._typed(path, registry.BATTERIES, _without(tree, others), (), neighbours=others),
        }
        for role, own in (("pack", Pack), ("bus", Bus)):
            found[role] = self._resolve(path, own, {key: tree[key] for key in own.PARAMETERS if key in tree}, ())
        for key, kind in (("charger", Charger), ("faults", BatteryFaults), ("brake", Brake), ("computer", Computer)):
            block = self.branch(tree, key, f"{path}.{key}")
            absent = kind in (Brake, Computer) and not block
            found[key] = None if absent else self._resolve(f"{path}.{key}", kind, block, ())
        return None if len(self.problems) > before else Battery(name=name, **found)

    def _supply(self, path: str, motor: Tree, named: str | None, batteries: Sequence[str]) -> str | None:
        """Return the battery that feeds a group, and tell its motor."""
        if named is not None and named not in batteries:
            self.problems.append(f"{path}.battery: {named!r} is unknown. {suggest(named, batteries)}")
        elif named is not None and (not motor or "vin" in motor):
            self.problems.append(f"{path}.battery: needs a motor without vin to feed")
        elif motor and "vin" not in motor and named is None and len(batteries) != 1:
            remedy = f"name one of {', '.join(batteries)}" if batteries else "add a battery, or give motor.vin [V]"
            self.problems.append(f"{path}.battery: the motor has no supply: {remedy}")
        if not motor:
            return None
        fed = "vin" not in motor
        if motor.setdefault("supply_from_battery", fed) != fed:
            self.problems.append(f"{path}.motor.supply_from_battery: must be false with vin, and true without")
        return (named or next(iter(batteries), None)) if fed else None

    def _ordered(self, path: str, family: registry.Family, tree: Tree, joints: tuple[str, ...]) -> tuple[Resolved, ...]:
        names = [name for name in tree if name != "order"]
        parts = {
            name: self._typed(f"{path}.{name}", family, self.branch(tree, name, f"{path}.{name}"), joints, name)
            for name in names
        }
        good = {name: part for name, part in parts.items() if part is not None}
        order = sorted(good, key=lambda name: (good[name].block.kind.ORDER, name))
        with self.checking(f"{path}."):
            if "order" in tree:
                order = list(_ORDER.convert("order", tree["order"]))
                if sorted(order) != sorted(names):
                    raise ConfigError(f"order: {order} must list each block once: {', '.join(names)}")
        return tuple(good[name] for name in order if name in good)

    def _typed(
        self,
        path: str,
        family: registry.Family,
        tree: Tree,
        joints: tuple[str, ...],
        default: str | None = None,
        neighbours: Iterable[str] = (),
    ) -> Resolved | None:
        """Resolve a block whose ``type`` names its class; without one, ``default`` or the class that its keys fit."""
        types = family.types
        best = max(types, key=lambda name: len(tree.keys() & types[name].PARAMETERS.keys()), default=None)
        with self.checking(f"{path}."):
            kind = family.find(tree.get("type", default or best))
            return self._resolve(path, kind, _without(tree, ["type"]), joints, ("type", *neighbours))
        return None

    def _resolve(
        self, path: str, kind: Any, tree: Tree, joints: tuple[str, ...], neighbours: Iterable[str] = ()
    ) -> Resolved | None:
        for key in kind.SETTABLE.keys() & tree.keys():
            self.states[f"{path}.{key}"] = tree.pop(key)
        with self.checking():
            block = Block(path, kind, tree, joints)
            return Resolved(block, block.resolve(neighbours))
        return None


def _without(tree: Mapping[str, Any], keys: Iterable[str]) -> Tree:
    return {key: value for key, value in tree.items() if key not in keys}
