"""Reads the parameter file of a ros2_control manager: its controllers, and which joints each one commands."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from actuator_sim.config.yaml_file import read_sections, read_value
from actuator_sim.errors import UserError, comma_hint, suggest
from actuator_sim.setup.xacro_file import read_arguments

MANAGER = "controller_manager"
_UPDATE_RATE = 100  # Hz, the manager's default
_VARIABLE = re.compile(r"\$\(var (\w+)\)")
_BY_TYPE = {
    "position_controllers/": "position",
    "velocity_controllers/": "velocity",
    "effort_controllers/": "effort",
    "parallel_gripper_action_controller/": "position",
}
"""The interface of controllers that have no parameter for it."""


@dataclass(frozen=True)
class Controller:
    """``parameters`` are by dotted key. ``source`` heads an error."""

    name: str
    type: str
    parameters: Mapping[str, Any]
    source: str

    def names(self, *keys: str) -> list[str]:
        """Return the names under the first of ``keys`` that it has, each of which holds one or a list."""
        given: Any = next((self.parameters[key] for key in keys if self.parameters.get(key)), [])
        return [str(name) for name in (given if isinstance(given, list) else [given])]

    def number(self, key: str, default: float | None = None) -> float | None:
        """Return a parameter that must be a number."""
        value = self.parameters.get(key, default)
        if value is not None and (isinstance(value, bool) or not isinstance(value, int | float)):
            raise UserError(f"{self.source}: {self.name}: {key}: {value!r:.40} is not a number{comma_hint(value)}")
        return value

    @property
    def is_broadcaster(self) -> bool:
        """Whether it only publishes states."""
        return "broadcaster" in self.type.lower()

    @property
    def claims(self) -> dict[str, list[str]]:
        """The command interfaces that it takes, by joint. Of a controller with other keys than the usual, none."""
        if wheels := self.names("left_wheel_names") + self.names("right_wheel_names"):
            return {wheel: ["velocity"] for wheel in wheels}
        implied = [interface for package, interface in _BY_TYPE.items() if self.type.startswith(package)]
        interfaces = self.names("command_interfaces", "command_interface", "interface_name", "interface_names")
        joints = self.names("command_joints", "joints", "joint", "dof_names")
        if self.is_broadcaster or not (interfaces := interfaces or implied):
            return {}
        return dict.fromkeys(joints, interfaces)


@dataclass(frozen=True)
class ControllersFile:
    """``nodes`` has each node's parameters by dotted key, under its name without a namespace."""

    path: Path
    nodes: Mapping[str, Mapping[str, Any]]

    @property
    def controllers(self) -> list[Controller]:
        """In the order in which the manager lists them."""
        types = {key.removesuffix(".type"): kind for key, kind in self.nodes[MANAGER].items() if key.endswith(".type")}
        types |= {name: own["type"] for name, own in self.nodes.items() if "type" in own and name not in types}
        return [Controller(name, str(kind), self.nodes.get(name, {}), str(self.path)) for name, kind in types.items()]

    @property
    def update_rate(self) -> float:
        """The manager's [Hz]."""
        rate = Controller(MANAGER, "", self.nodes[MANAGER], str(self.path)).number("update_rate", _UPDATE_RATE)
        if not rate or not 0 < rate < 1e6:
            raise UserError(f"{self.path}: {MANAGER}: update_rate: {rate} is not a rate in Hz")
        return rate

    def active(self, names: Sequence[str] = ()) -> list[Controller]:
        """Return the controllers of these names or, by default, each that commands no joint of an earlier one."""
        known = {controller.name: controller for controller in self.controllers}
        if unknown := [name for name in names if name not in known]:
            raise UserError(f"{self.path} has no controller '{unknown[0]}'. {suggest(unknown[0], known)}")
        if names:
            return [known[name] for name in names]
        chosen: list[Controller] = []
        for controller in known.values():
            if all(controller.claims.keys().isdisjoint(earlier.claims) for earlier in chosen):
                chosen.append(controller)
        return chosen

    def simulated(self) -> str:
        """Return the file's text for nodes in any namespace, and in simulated time."""
        nodes = {f"/**/{name}": {"ros__parameters": {**own, "use_sim_time": True}} for name, own in self.nodes.items()}
        return json.dumps(nodes, indent=1, ensure_ascii=False)  # which is YAML too, with every name quoted


def read_controllers(path: Path, arguments: Sequence[str] = ()) -> ControllersFile:
    """Return what a file holds, whichever namespace it was written for.

    Each of ``arguments`` is NAME:=VALUE, and fills in ``$(var NAME)`` as the user's own launch file would.
    """
    variables = read_arguments(arguments)

    def variable(found: re.Match[str]) -> str:
        if found[1] not in variables:
            raise UserError(f"{path} holds {found[0]}. Give it as --xacro {found[1]}:=VALUE, which may be empty")
        return variables[found[1]]

    def filled(value: Any) -> Any:
        if isinstance(value, list):
            return [filled(item) for item in value]
        if not isinstance(value, str):
            return value
        text = _VARIABLE.sub(variable, value)
        return read_value(value, text) if text and _VARIABLE.fullmatch(value) else text

    sections = [(section.name.rpartition("/")[2], section) for section in read_sections(path)]
    if problems := [problem for _, section in sections for problem in section.problems]:
        raise UserError(f"{path}: {problems[0]}")
    managers = {section.name for name, section in sections if name == MANAGER and "*" not in section.name}
    if len(managers) > 1:
        raise UserError(f"{path} is for several managers, {' and '.join(sorted(managers))}: keep one of them")
    names = dict.fromkeys([MANAGER, *(name for name, _ in sections if "*" not in name)])
    nodes = {
        node: {
            _VARIABLE.sub(variable, key): filled(value)
            for name, section in sections
            if name in (node, "*", "**")
            for key, value in section.values.items()
        }
        for node in names
    }
    if not (file := ControllersFile(path, nodes)).controllers:
        raise UserError(f"{path} names no controller. Under '{MANAGER}:' and 'ros__parameters:', each needs a 'type'")
    return file
