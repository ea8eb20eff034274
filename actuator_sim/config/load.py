"""Checks a whole set of parameters, and lists all its problems at once."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from actuator_sim.actuators.actuator import space_problem
from actuator_sim.actuators.batteries.supply import BatterySupply
from actuator_sim.actuators.bus.parts import Bus
from actuator_sim.actuators.implicit.mode import implicit_obstacle
from actuator_sim.actuators.tick.part_steps import same_tick_obstacle
from actuator_sim.config.base import read_base
from actuator_sim.config.blocks import MOST_PROBLEMS
from actuator_sim.config.keys import Tree, flatten, fold_joint, merge, nest
from actuator_sim.config.messages import read_messages
from actuator_sim.config.pass_through import pass_through_problems
from actuator_sim.config.patterns import select_joints
from actuator_sim.config.reader import BlockReader
from actuator_sim.config.ros_yaml import ROS_KEYS, ROS_SWITCHES, Given, gather, locate_paths
from actuator_sim.config.schema import Battery, Config, Event, Group
from actuator_sim.config.settings import MAX_BATTERIES, MAX_EVENTS, MAX_GROUPS, SETTINGS, Settings, is_topic
from actuator_sim.errors import ConfigError, suggest
from actuator_sim.flags import GUARD_BITS, LIMIT_NAMES
from actuator_sim.parameters import Parameter, resolve

EVENT_KEYS: Mapping[str, Parameter] = {
    "time": Parameter(
        "When it acts, in emulated time from the first tick or the last reset.", "s", minimum=0, fixed=True
    ),
    "parameter": Parameter("The live parameter's full name. `value` is its new value.", kind=str, fixed=True),
    "duration": Parameter("How long until the parameter is set back.", "s", math.inf, positive=True, fixed=True),
}
_SECTIONS = {"actuators": MAX_GROUPS, "batteries": MAX_BATTERIES, "script": MAX_EVENTS}
_LAGGED = "or set 'coupling: lagged'"


def load_file(path: str | os.PathLike[str], node: str | None = None) -> Config:
    """Return the set-up that a ROS parameter file gives the node of this full name. Raises `ConfigError`."""
    return load_given(gather([Path(path)], node))


def load_given(given: Given, changes: Mapping[str, Any] | None = None) -> Config:
    """Return the set-up for what `gather` found, overridden by ``changes`` by dotted key. Raises `ConfigError`."""
    try:
        config = load(merge(given.values, changes or {}), given.folders, given.source)
    except ConfigError as error:
        if any(fault.partition(":")[0] in (changes or ()) for fault in error.faults):
            raise ConfigError(*error.faults, source=f"{given.source or 'the parameters'} with overrides") from None
        raise
    return replace(config, file_warnings=given.warnings)


def load(parameters: Mapping[str, Any], folders: Sequence[Path] = (), source: str = "") -> Config:
    """Return the set-up for parameters given by dotted key or nested. Raises `ConfigError`.

    A relative ``*_path`` is sought in ``folders``, then in the working folder.
    """
    try:
        return _load(nest(locate_paths(flatten(parameters), folders)))
    except ConfigError as error:
        raise ConfigError(*error.faults, source=source) from None


def _load(tree: Tree) -> Config:
    reader = BlockReader()
    problems = reader.problems
    known = [*SETTINGS, *_SECTIONS, "base", "messages"]
    for key in sorted(tree.keys() - {*known, *ROS_KEYS})[:MOST_PROBLEMS]:
        problems.append(f"{key}: unknown key (set to {tree[key]!r:.80}). {suggest(key, known)}")
    good: dict[str, Any] = {}
    for name, parameter in SETTINGS.items():
        with reader.checking():  # a bad value leaves the default, so that checking can go on
            good |= resolve({name: parameter}, tree)
    settings = Settings(**good)
    problems += settings.problems()
    with reader.checking():
        resolve(ROS_SWITCHES, tree)
    with reader.checking():
        continuous = select_joints(settings.continuous_joints, settings.joints, "continuous_joints")
        settings = replace(settings, continuous_joints=tuple(continuous))
    sections = {}
    for key, limit in _SECTIONS.items():
        branch = reader.branch(tree, key, key)
        if len(branch) > limit:
            raise ConfigError(f"{key}: {len(branch)} are too many; the limit is {limit}")
        sections[key] = {name: reader.branch(branch, name, f"{key}.{name}") for name in branch}
    names = list(sections["batteries"])
    batteries = [battery for name in names if (battery := reader.battery(name, sections["batteries"][name]))]
    groups = []
    if settings.joints:
        groups = [
            group
            for name, branch in sections["actuators"].items()
            if (group := reader.group(name, branch, settings.joints, names))
        ]
        problems += _coverage_problems(settings.joints, reader.owners)
    elif (sections["actuators"] or not names) and not any(problem.startswith("joints:") for problem in problems):
        problems.append("joints: is required, unless there are only batteries: a list of joint names")
    problems += [problem for group in groups for problem in _group_problems(group, settings)]
    problems += [problem for battery in batteries for problem in _battery_problems(battery, settings, len(names) > 1)]
    config = Config(settings, tuple(groups), tuple(batteries), ())
    if block := reader.branch(tree, "base", "base"):
        with reader.checking("base."):
            config = replace(config, base=read_base(block, settings.joints))
    with reader.checking():
        config = replace(config, messages=read_messages(reader.branch(tree, "messages", "messages"), settings, names))
    problems += _guard_problems(config)
    if not problems:
        config = replace(config, script=tuple(_script(sections["script"], config, reader)))
    if settings.passes_through and (groups or not problems):
        problems += pass_through_problems(config)
    if problems:
        raise ConfigError(*problems)
    return config


def _coverage_problems(joints: Sequence[str], owners: Mapping[str, list[str]]) -> Iterator[str]:
    if orphans := [name for name in joints if name not in owners]:
        yield f"actuators: no group holds {', '.join(orphans):.300}; every joint belongs to exactly one"
    if shared := [f"{name} ({', '.join(groups)})" for name, groups in owners.items() if len(groups) > 1]:
        yield f"actuators: several groups hold {', '.join(shared):.300}; give each group its own 'joints'"


def _group_problems(group: Group, settings: Settings) -> Iterator[str]:
    path, clamps = f"actuators.{group.name}", [part.block.kind for part in group.clamping]
    space = group.output_space
    obstacle = same_tick_obstacle("effort" if settings.shadow else space, clamps)
    if problem := space_problem(space, clamps, group.motor is not None):
        yield f"{path}: {problem}"
    elif obstacle and group.battery and settings.coupling == "same_tick":
        yield f"{path}.clamping: {obstacle}; {_LAGGED}"
    if settings.shadow and group.motor is None:
        yield f"{path}.motor: is required with effort_source '{settings.effort_source}', to turn effort into current"
    if settings.effort_source == "motion" and None in group.joint.column("inertia"):
        yield f"{path}.inertia: is required with effort_source 'motion' [kg·m²]"
    if "implicit" in group.joint.column("effort_mode") and not settings.shadow:
        if None in group.joint.column("inertia"):
            yield f"{path}.inertia: is required with effort_mode 'implicit': the least that the joint moves [kg·m²]"
        if obstacle := implicit_obstacle(group.drive.block.kind, clamps):
            yield f"{path}.effort_mode: {obstacle}, or set 'effort_mode: explicit'"
    for part in group.input_processors:
        for key in part.block.kind.JOINT_PARAMS:
            for joint in dict.fromkeys(part.column(key)):
                if joint is not None and joint not in settings.joints and joint not in range(len(settings.joints)):
                    yield f"{part.block.path}.{key}: {joint!r} is not a joint. {suggest(joint, settings.joints)}"


def _guard_problems(config: Config) -> Iterator[str]:
    for guard in (guard for group in config.groups for guard in group.guards):
        if guard.name in LIMIT_NAMES.values():
            yield f"{guard.block.path}: a guard's name shows as a cause, and '{guard.name}' is one already: rename it"
        elif guard.name not in config.causes.values():
            yield f"{guard.block.path}: a set-up's guards can have {len(GUARD_BITS)} different names, and no more"


def _battery_problems(battery: Battery, settings: Settings, several: bool) -> Iterator[str]:
    path, kind = f"batteries.{battery.name}", battery.model.block.kind
    if settings.coupling == "same_tick" and not kind.joins_same_tick():
        yield f"{path}: {kind.__name__} cannot join the same-tick solve: add source() and advance() to it, {_LAGGED}"
    if settings.coupling == "lagged":
        solved = [*battery.bus.departs(Bus.PARAMETERS), *(["brake"] if battery.brake else [])]
        for key in [*solved, *(["type"] if issubclass(kind, BatterySupply) else [])]:
            yield f"{path}.{key}: needs the bus to be solved: leave out 'coupling: lagged'"
    if several and (not is_topic(battery.name) or "/" in battery.name):
        yield f"{path}: the name goes into topics, so it must be letters, digits and _, starting with a letter"


def _script(events: Mapping[str, Tree], config: Config, reader: BlockReader) -> Iterator[Event]:
    keys = config.keys() if events else {}
    # `ros2 param dump` holds NaN for a state that nobody has set.
    yield from (Event(name, 0.0, name, value, math.inf) for name, value in reader.states.items() if value == value)
    for name, branch in events.items():
        with reader.checking(f"script.{name}."):
            for key in branch.keys() - {*EVENT_KEYS, "value"}:
                raise ConfigError(f"{key}: unknown key. {suggest(key, [*EVENT_KEYS, 'value'])}")
            given = resolve(EVENT_KEYS, branch)
            if "value" not in branch:
                raise ConfigError("value: is required")
            parameter, value = fold_joint(given["parameter"], branch["value"], keys)
            if parameter not in keys:
                raise ConfigError(f"parameter: {parameter!r} is unknown. {suggest(parameter, keys)}")
            yield Event(name, given["time"], parameter, value, given["duration"])
