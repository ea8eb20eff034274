"""The ``messages`` section: which fields of a robot's own messages hold its states, commands and battery."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from actuator_sim.config.field_paths import FieldPath, parse_path
from actuator_sim.config.keys import OTHERS, nest
from actuator_sim.config.presets import preset_defaults
from actuator_sim.config.settings import Settings, is_topic
from actuator_sim.errors import ConfigError, suggest
from actuator_sim.parameters import Parameter, resolve

_TYPE = re.compile(r"([a-z]\w*)/(?:msg/)?([A-Z]\w*)", re.ASCII)


def _text(doc: str, **options: Any) -> Parameter:
    return Parameter(doc, kind=str, fixed=True, **options)


def _fields(doc: str, unit: str = "") -> Parameter:
    return _text(doc, unit=unit, default=(), sequence=True)


MESSAGE_KEYS: Mapping[str, Parameter] = {
    "preset": _text("Fills in a maker's mapping, which the section's own keys override.", default=None),
    "slots": _fields(
        "The joint at each place of a message that has no names; by default `joints`. "
        "It must hold all of `joints`, and any other name skips a place."
    ),
    "relay": Parameter(
        "Stand between controller and robot, and pass their messages on.", "", False, kind=bool, fixed=True
    ),
    "definitions_path": _text("A folder with the types' .msg files, for a bag that holds no definitions.", default=""),
}
_ANY_MESSAGE = {
    "topic": _text("The robot's own topic. An empty one turns off a block that a preset gives."),
    "type": _text("The message's type, such as `unitree_go/msg/LowState`."),
    "controller_topic": _text("The controller's side of the relay; by default `controller/TOPIC`.", default=""),
}
_STAMP_AND_SUM = {
    "stamp": _fields(
        "When it was sent, as a number or a builtin_interfaces/Time; by default `header.stamp`. "
        "Without one, or while it is 0, the time of arrival counts.",
        "s",
    ),
    "checksum": _fields("A uint32 with Unitree's CRC, which the relay renews. The type must have a fixed size."),
}
_MOTION = {
    "names": _fields("The joints' names, if the message has them."),
    "position": _fields("Each joint's position.", "rad"),
    "velocity": _fields("Each joint's velocity.", "rad/s"),
}
BLOCK_KEYS: Mapping[str, Mapping[str, Parameter]] = {
    "states": {
        **_ANY_MESSAGE,
        **_MOTION,
        "effort": _fields("Each joint's measured effort.", "N·m"),
        "temperature": _fields(
            "Each motor's temperature, which the relay writes and `replay` and `fit robot` compare with.", "°C"
        ),
        "voltage": _fields("Each motor's supply voltage, which the relay writes.", "V"),
        **_STAMP_AND_SUM,
    },
    "commands": {
        **_ANY_MESSAGE,
        **_MOTION,
        "effort": _fields("Each joint's feedforward.", "N·m"),
        "kp": _fields("Each joint's stiffness.", "N·m/rad"),
        "kd": _fields("Each joint's damping.", "N·m·s/rad"),
        "enabled": _fields("0 or false where a joint's driver is off."),
        **_STAMP_AND_SUM,
    },
    "battery": {
        **_ANY_MESSAGE,
        "name": _text("Which of `batteries` it is; by default the only one.", default=""),
        "voltage": _fields(
            "The pack's voltage. The relay writes it, and `replay` and `fit robot` compare with it, as with `current`.",
            "V",
        ),
        "current": _fields("Its current, positive when it discharges.", "A"),
        "state_of_charge": _fields("Its charge, from 0 to 1."),
        "temperature": _fields("The cells' temperature, for the relay.", "°C"),
        "cell_voltage": _fields("Each cell's voltage, for the relay.", "V"),
        **_STAMP_AND_SUM,
    },
}
FULL_NAMES = {f"messages.{key}" for key in MESSAGE_KEYS} | {
    f"messages.{block}.{key}" for block, keys in BLOCK_KEYS.items() for key in keys
}
SINGLE = ("stamp", "checksum")
"""The keys that name one value of a message."""


@dataclass(frozen=True)
class MappedMessage:
    """The block ``messages.BLOCK``. ``fields`` has the paths of each of its keys that is mapped."""

    block: str
    topic: str
    type: str
    controller_topic: str
    """Empty unless it is relayed."""
    fields: Mapping[str, tuple[FieldPath, ...]]

    @property
    def key(self) -> str:
        """Its name in a parameter file."""
        return f"messages.{self.block}"

    @property
    def source(self) -> str:
        """The topic on which the node gets it."""
        return (self.block == "commands" and self.controller_topic) or self.topic

    @property
    def destination(self) -> str:
        """The topic on which the relay passes it on."""
        return self.topic if self.block == "commands" else self.controller_topic


@dataclass(frozen=True)
class Messages:
    """A checked mapping, which by default maps nothing."""

    states: MappedMessage | None = None
    commands: MappedMessage | None = None
    battery: MappedMessage | None = None
    battery_name: str = ""
    slots: tuple[str, ...] = ()
    relay: bool = False
    definitions_path: str = ""
    warnings: tuple[str, ...] = ()
    given: Mapping[str, Any] = field(default_factory=dict)
    """The section as it was written, from which `read_messages` gives this again."""

    @property
    def blocks(self) -> list[MappedMessage]:
        """Those that are mapped."""
        return [one for one in (self.states, self.commands, self.battery) if one]

    @property
    def battery_in_states(self) -> bool:
        """Whether one message holds both."""
        return bool(self.states and self.battery and self.states.topic == self.battery.topic)


def controller_side(topic: str) -> str:
    """Return the default of ``controller_topic``."""
    return f"controller/{topic.lstrip('~/')}"


def read_messages(given: Mapping[str, Any], settings: Settings, batteries: Sequence[str]) -> Messages:
    """Return the mapping for a set-up with these batteries. One `ConfigError` lists its problems."""
    if not given:
        return Messages()
    try:
        messages = _read(given, settings, batteries)
    except ConfigError as error:
        raise ConfigError(*(f"messages.{problem}" for problem in error.faults)) from None
    if problems := [*_joint_problems(messages, settings), *_relay_problems(messages, settings)]:
        raise ConfigError(*problems)
    return messages


def topics_to_record(parameters: Mapping[str, Any], batteries: Sequence[str]) -> list[str]:
    """Return the mapped topics of parameters by dotted key, on both sides of any relay; none if those are amiss."""
    try:
        section = nest(parameters).get("messages")
        blocks = _read(section, Settings(), batteries).blocks if isinstance(section, dict) else []
    except ConfigError:
        return []
    return list(dict.fromkeys(name for one in blocks for name in (one.topic, one.controller_topic) if name))


def _read(given: Mapping[str, Any], settings: Settings, batteries: Sequence[str]) -> Messages:
    own = _resolve(MESSAGE_KEYS, given, BLOCK_KEYS)
    preset, blocks, problems = preset_defaults("messages", own["preset"]), {}, []
    if not batteries and "battery" not in given:
        preset.pop("battery", None)
    for block in BLOCK_KEYS:
        if not isinstance(written := given.get(block, {}), dict) or OTHERS in written:
            raise ConfigError(f"{block}: {written!r:.80} is not allowed: it must be a block of keys")
        blocks[block] = {**preset.get(block, {}), **written}
    # A battery that a preset has in the states goes with them to another topic.
    if "topic" not in given.get("battery", {}) and blocks["battery"].get("type") == blocks["states"].get("type", ""):
        blocks["battery"]["topic"] = blocks["states"].get("topic")
    mapped: dict[str, MappedMessage] = {}
    for block, values in blocks.items():
        try:
            if values and values.get("topic") != "":
                mapped[block] = _read_block(block, values, own["relay"])
        except ConfigError as error:
            problems += [f"{block}.{problem}" for problem in error.faults]
    name = blocks["battery"].get("name") or (batteries[0] if len(batteries) == 1 else "")
    if "battery" in mapped and name not in batteries:
        problems.append(f"battery.name: must be one of the set-up's batteries. {suggest(name, batteries)}")
    if problems:
        raise ConfigError(*problems)
    slots, warnings = own["slots"] or tuple(preset.get("slots", settings.joints)), []
    if not own["slots"] and settings.joints and set(slots).isdisjoint(settings.joints):
        warnings.append(
            f"messages.slots: the preset knows none of these joints' names, so their order in 'joints' is taken to be "
            f"the robot's. Its own is {', '.join(slots[:4])}, ...: give 'slots' to confirm yours"
        )
        slots = settings.joints
    elif (
        not own["slots"]
        and "other_orders" in preset
        and [*filter(settings.joints.__contains__, slots)] != [*settings.joints]
    ):
        warnings.append(
            f"messages.slots: 'joints' is not in the preset's order, which is used: {', '.join(slots[:3])}, ... Some "
            f"robots have another, as {preset['other_orders']} does: give 'slots' to confirm yours"
        )
    states, commands, battery = map(mapped.get, BLOCK_KEYS)
    return Messages(
        states, commands, battery, name, slots, own["relay"], own["definitions_path"], tuple(warnings), given
    )


def _resolve(declared: Mapping[str, Parameter], given: Mapping[str, Any], others: Any = ()) -> dict[str, Any]:
    known = [*declared, *others]
    if unknown := [f"{key}: unknown key. {suggest(key, known)}" for key in given if key not in known]:
        raise ConfigError(*unknown[:10])
    return resolve(declared, given)


def _read_block(block: str, given: Mapping[str, Any], relay: bool) -> MappedMessage:
    declared = BLOCK_KEYS[block]
    values = _resolve(declared, given)
    if not (kind := _TYPE.fullmatch(values["type"])):
        raise ConfigError(f"type: {values['type']!r:.200} is not a message type. Write it as PACKAGE/msg/NAME")
    for key in ("topic", "controller_topic"):
        if values[key] and not is_topic(values[key]):
            raise ConfigError(f"{key}: {values[key]!r:.200} is not a ROS topic name (letters, digits, _ and /)")
    if values["controller_topic"] and not relay:
        raise ConfigError("controller_topic: needs messages.relay: true")
    paths = {
        key: tuple(parse_path(key, text) for text in values[key] if text) for key in declared if declared[key].sequence
    }
    fields = {key: some for key, some in paths.items() if some}
    for key, some in fields.items():
        if key in SINGLE and (len(some) > 1 or some[0].repeats):
            raise ConfigError(f"{key}: must be one field, with no []")
        if len(some) > 1 and block != "battery" and any(path.repeats for path in some):
            raise ConfigError(f"{key}: give one field with [], or a list with one for each slot")
    needed = {"states": ("position", "velocity"), "commands": ("position", "velocity", "effort")}.get(block)
    if fields.keys().isdisjoint(needed := needed or ("voltage", "current", "state_of_charge")):
        raise ConfigError(f"{needed[0]}: is required, or else {' or '.join(needed[1:])}")
    beyond = (values["controller_topic"] or controller_side(values["topic"])) if relay else ""
    return MappedMessage(block, values["topic"], f"{kind[1]}/msg/{kind[2]}", beyond, fields)


def _joint_problems(messages: Messages, settings: Settings) -> Iterator[str]:
    states, commands, battery, joints = messages.states, messages.commands, messages.battery, settings.joints
    if states and commands and states.topic == commands.topic:
        yield f"messages.commands.topic: {states.topic} cannot be both states and commands"
    if states and battery and messages.battery_in_states and states.type != battery.type:
        yield f"messages.battery.type: {states.topic} holds {states.type}, as the states say"
    if (states or commands) and not joints:
        yield "joints: is required with messages.states or messages.commands: a list of joint names"
    elif any(one and "names" not in one.fields for one in (states, commands)):
        if missing := [joint for joint in joints if joint not in messages.slots]:
            yield (
                f"messages.slots: lacks {', '.join(missing):.300}. List the joint at each place of the message, "
                f"in its order. It has: {', '.join(messages.slots):.600}"
            )
        elif twice := [joint for joint in joints if messages.slots.count(joint) > 1]:
            yield f"messages.slots: {twice[0]!r} is listed twice"


def _relay_problems(messages: Messages, settings: Settings) -> Iterator[str]:
    if not messages.relay:
        return
    if not messages.states or (not (commands := messages.commands) and not settings.shadow):
        yield "messages.relay: needs messages.states and messages.commands, or a preset"
        return
    if commands and not settings.shadow:
        mapped = commands.fields.keys()
        needed = ["effort", *(["kp", "kd"] * ("position" in mapped)), *(["kd"] * ("velocity" in mapped))]
        for key in dict.fromkeys(key for key in needed if key not in mapped):
            yield f"messages.commands.{key}: is required with the relay, which must be able to make a joint go limp"
    taken = {one.source: one for one in messages.blocks}
    sent: dict[str, MappedMessage] = {}
    for one in messages.blocks:
        if one is messages.battery and messages.battery_in_states:
            continue
        if other := taken.get(one.destination):
            yield (
                f"{one.key}.controller_topic: the relay would hear itself, since it sends {one.block} on "
                f"{one.destination} and takes {other.block} from there. The controller needs topics of its own"
            )
        elif (other := sent.setdefault(one.destination, one)) is not one:
            yield f"{one.key}.controller_topic: the relay sends {other.block} on {one.destination} already"
