"""Finds a recording's states and commands among its topics: by type, by name, and by the joints that they hold."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

import numpy as np

from actuator_sim.errors import UserError, suggest
from actuator_sim.loop.decoders import JointStateDecoder, setpoint_message
from actuator_sim.loop.indirect_decoders import read_trajectory
from actuator_sim.loop.routes import BadMessage, JointArrays
from actuator_sim.loop.topics import (
    ARRAY,
    CMD_VEL,
    COMMANDS,
    CONTROLLER_STATE,
    DEMANDS,
    EFFORTS,
    FIELDS,
    JOINT_STATE,
    JOINT_TRAJECTORY,
    LIMITED_COMMANDS,
    SETPOINTS,
    STATES,
    Role,
    Topic,
    rows,
)
from actuator_sim.offline.bag_reader import Bag
from actuator_sim.report.output import listing

MOTION_TYPES = (JOINT_TRAJECTORY, *CMD_VEL.types)
ARRAYS = {row.tail.removesuffix("_commands"): row for row in rows(Role.TARGETS) if row.type == ARRAY}
"""The node's arrays of targets, by the word for what they hold: one of `FIELDS`, or "impedance" for all and gains."""

_COMMAND_WORDS = re.compile(r"command|cmd|target|desired|goal|setpoint|reference", re.IGNORECASE)
_NEARLY = 0.8  # as many of the node's ticks as the best topic has stamps for
_COPY = 0.05  # rad by which two copies of a robot's states may differ, since one may be a tick behind
_PEEK = 200  # messages in which a topic shows its joints, even with a publisher for each


def ending(bag: Bag, *wanted: Topic) -> list[str]:
    """Return the bag's topics that have the type and the name of one of these, in any namespace."""
    found = {name for topic in wanted for name in bag.of_type(topic.type) if f"/{name}".endswith(f"/{topic.tail}")}
    return [name for name in bag.topics if name in found]


def inventory(bag: Bag) -> str:
    """Return the bag's topics with their types, for a message."""
    return listing((f"{name} ({topic.type})" for name, topic in bag.topics.items()), 20)


def layouts(bag: Bag, topics: Collection[str]) -> Iterator[tuple[str, int, JointArrays]]:
    """Yield the topic, the time of recording [ns] and the arrays of each sound message. A trajectory has names only."""
    decode, setpoints = JointStateDecoder().decode, bag.of_type(CONTROLLER_STATE)
    trajectories, twists = bag.of_type(JOINT_TRAJECTORY), bag.of_type(*CMD_VEL.types)
    for connection, time, data in bag.messages([topic for topic in topics if topic not in twists]):
        try:
            if connection.topic in trajectories:
                arrays = JointArrays(read_trajectory(data).names, {})
            else:
                arrays = decode(setpoint_message(data) if connection.topic in setpoints else data)
        except BadMessage:
            continue
        yield connection.topic, time, arrays


def joints_of(bag: Bag, topic: str) -> list[str]:
    """Return the joints that a topic's first messages name."""
    return list(dict.fromkeys(name for *_, layout in islice(layouts(bag, [topic]), _PEEK) for name in layout.names))


def held(bag: Bag, topic: str, joints: Collection[str] | None) -> set[str]:
    """Return those of ``joints`` (None for any) that a topic holds: all, if it has no names but a value for each."""
    if named := joints_of(bag, topic):
        return {joint for joint in named if joints is None or joint in joints}
    sizes = {len(values) for *_, layout in islice(layouts(bag, [topic]), _PEEK) for values in layout.arrays[:2]}
    return set(joints) if joints and len(joints) in sizes else set()


def state_topics(bag: Bag) -> list[str]:
    """Return the topics that may hold measured states."""
    others = [*ending(bag, EFFORTS, DEMANDS), *bag.mapped.get("commands", ())]
    return [name for name in bag.of_type(JOINT_STATE) if name not in others and not _is_command(name)]


def command_topics(bag: Bag, states: Collection[str]) -> list[str]:
    """Return the topics that may hold commands with joints' names."""
    others = {*states, *ending(bag, LIMITED_COMMANDS)}  # those are not the controller's, but already limited
    found = (name for name in bag.of_type(JOINT_STATE, CONTROLLER_STATE) if name not in others)
    return [name for name in found if bag.topics[name].type == CONTROLLER_STATE or _is_command(name)]


def is_controllers(bag: Bag, topic: str) -> bool:
    """Return whether a topic of commands is a controller's own, which the node cannot have read."""
    return bag.topics[topic].type not in (JOINT_STATE, *MOTION_TYPES) and topic not in ending(bag, *ARRAYS.values())


def find_states(bag: Bag, given: Sequence[str], joints: Collection[str] | None) -> list[str]:
    """Return the topics of measured states: those ``given``, or else the ones that hold ``joints`` (None for any)."""
    if given := given or bag.mapped.get("states", ()):
        return list(dict.fromkeys(named_topic(bag, name, "--states", [JOINT_STATE]) for name in given))
    found = [name for name in state_topics(bag) if held(bag, name, joints)]
    found = [name for name in found if joints_of(bag, name)] or found
    return choose(bag, _nodes_own(bag, found, joints), joints, ending(bag, STATES), "--states")


def _nodes_own(bag: Bag, found: Sequence[str], joints: Collection[str] | None) -> list[str]:
    """Leave out the states that a recorded node did not read: its efforts bear the stamps of those that it did."""
    outputs = [name for name in ending(bag, EFFORTS, DEMANDS) if held(bag, name, joints)]
    if len(found) < 2 or not outputs:
        return list(found)
    answered = {layout.stamp for *_, layout in islice(layouts(bag, outputs), 10 * _PEEK) if layout.stamp}
    positions: dict[str, dict[int, dict[str, float]]] = {name: {} for name in found}
    for name in found:
        for *_, layout in islice(layouts(bag, [name]), 100 * _PEEK):
            if layout.stamp in answered:
                positions[name][layout.stamp] = dict(zip(layout.names, layout.arrays[0].tolist(), strict=False))

    def is_copy(name: str, other: str) -> bool:
        pairs = ((mine, positions[other].get(stamp, {})) for stamp, mine in positions[name].items())
        misses = [abs(mine[joint] - theirs[joint]) for mine, theirs in pairs for joint in mine.keys() & theirs]
        return bool(misses) and bool(np.mean(misses) < _COPY)

    kept: dict[str, set[str]] = {}
    for name in sorted(found, key=lambda name: -len(positions[name])):
        mine = held(bag, name, joints)
        rivals = [other for other, theirs in kept.items() if mine <= theirs]
        if not any(len(positions[name]) < _NEARLY * len(positions[other]) or is_copy(name, other) for other in rivals):
            kept[name] = mine
    return list(kept)


def find_commands(
    bag: Bag, given: Sequence[str], joints: Collection[str] | None, states: Collection[str]
) -> dict[str, str | None]:
    """Return the topics of commands, each with its key in `ARRAYS` if it is an array."""
    if given := given or bag.mapped.get("commands", ()):
        named = dict(_given_command(bag, name) for name in given)
        if both := [name for name in named if name in states]:
            raise UserError(f"{both[0]} cannot be both states and commands: name the states with --states")
        return named
    candidates = command_topics(bag, states)
    plain = [name for name in candidates if bag.topics[name].type == JOINT_STATE]
    chosen: dict[str, str | None] = dict.fromkeys(
        choose(bag, nearby(plain, states), joints, ending(bag, COMMANDS), "--commands")
    )
    for target, row in ARRAYS.items():
        if topic := only(nearby(ending(bag, row), states), "--commands"):
            chosen[topic] = target
    if not any(chosen.values()):  # a controller's setpoints serve for the joints that have no other commands
        served = {joint for topic in chosen for joint in joints_of(bag, topic)}
        found = [name for name in candidates if name not in plain and served.isdisjoint(joints_of(bag, name))]
        usual = ending(bag, SETPOINTS)
        chosen |= dict.fromkeys(choose(bag, nearby(found, states), joints, usual, "--commands"))
    return chosen


def given_orders(bag: Bag, given: Sequence[str]) -> dict[str, list[str]]:
    """Return the joints of the arrays that are given as ``TOPIC:TARGET:JOINT,JOINT``."""
    parts = {_given_command(bag, text)[0]: text.split(":", 2) for text in given}
    return {topic: [name.strip() for name in words[2].split(",")] for topic, words in parts.items() if len(words) > 2}


def unused_commands(bag: Bag, used: Collection[str]) -> list[str]:
    """Return, with their types, the topics other than those ``used`` whose names say that they hold commands."""
    named = (name for name in bag.topics if _COMMAND_WORDS.search(name) or bag.topics[name].type == JOINT_TRAJECTORY)
    return [f"{name} ({bag.topics[name].type})" for name in named if name not in used]


def nearby(topics: Sequence[str], states: Collection[str]) -> list[str]:
    """Return those of the topics that are in the namespace of some states or, if none is, all."""
    spaces = tuple(f"{state.rpartition('/')[0]}/" for state in states)
    return [topic for topic in topics if topic.startswith(spaces)] or list(topics)


def only(topics: Sequence[str], option: str) -> str | None:
    """Return the one topic there is, or ``None``; several are an error."""
    if len(topics) > 1:
        raise UserError(f"{listing(topics)} could each be meant: choose with {option}")
    return next(iter(topics), None)


def _is_command(topic: str) -> bool:
    return not topic.endswith(f"/{STATES.name}") and _COMMAND_WORDS.search(topic) is not None


def choose(
    bag: Bag, found: Sequence[str], joints: Collection[str] | None, usual: Collection[str], option: str
) -> list[str]:
    """Return the topics that hold some of ``joints``, no joint twice. The usual names win over others."""
    holds = {name: held(bag, name, joints) for name in found}

    def rank(name: str) -> tuple[bool, int]:
        return name not in usual, name.count("/")

    chosen: list[str] = []
    for name in sorted((name for name in found if holds[name]), key=rank):
        rivals = [other for other in chosen if holds[other] & holds[name]]
        if not rivals:
            chosen.append(name)
        elif rank(name) in map(rank, rivals) or holds[name].difference(*(holds[other] for other in rivals)):
            only([*rivals, name], option)
    return chosen


def named_topic(bag: Bag, given: str, option: str, types: Sequence[str]) -> str:
    """Return the topic that an option names, with or without its first slash. It must have one of the ``types``."""
    name = given if given in bag.topics else f"/{given}"
    if name not in bag.topics:
        raise UserError(f"{option} {given}: {bag.name} has no messages on that topic. {suggest(given, bag.topics)}")
    if bag.topics[name].type not in types:
        raise UserError(f"{option} {given}: holds {bag.topics[name].type}. Allowed: {', '.join(types)}")
    return name


def _given_command(bag: Bag, given: str) -> tuple[str, str | None]:
    topic, target, *_ = (*given.split(":"), "")
    name = named_topic(bag, topic, "--commands", [JOINT_STATE, CONTROLLER_STATE, *MOTION_TYPES, ARRAY])
    if bag.topics[name].type != ARRAY:
        if target:
            raise UserError(f"--commands {given}: only a Float64MultiArray takes ':{target}'")
        return name, None
    meant = [word for word in ARRAYS if (word == target if target else word in name)]
    if len(meant) != 1:
        raise UserError(f"--commands {given}: say what the array holds: {', '.join(f'{name}:{t}' for t in FIELDS)}")
    return name, meant[0]
