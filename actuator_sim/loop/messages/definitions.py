"""The fields of message types, and whether a mapping fits them."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

from actuator_sim.config.field_paths import EACH, FieldPath
from actuator_sim.config.messages import SINGLE, MappedMessage, Messages
from actuator_sim.errors import ConfigError, suggest

if TYPE_CHECKING:
    from actuator_sim.config.schema import Config

TEXT = "string"
TIME = "builtin_interfaces/msg/Time"
NUMBERS = {
    **{f"{sign}int{8 * size}": f"{sign or 'i'}{size}" for sign in ("", "u") for size in (1, 2, 4, 8)},
    **dict.fromkeys(("bool", "boolean", "byte", "octet", "char"), "u1"),
    "float": "f4",
    "float32": "f4",
    "double": "f8",
    "float64": "f8",
}
"""NumPy's code for each type of number, as .msg and .idl files spell it."""
SEQUENCE = -1
"""The ``count`` of an array whose length each message gives."""
_DEEPEST = 32
_SPELLING = re.compile(r"(sequence<)?([\w/]+)(?:<\d+>)?(?:\[(\d+)\]|(?:, *\d+)?>)?")


@dataclass(frozen=True)
class Member:
    """A field. Its ``type`` is one of `NUMBERS`, `TEXT` or a message's full name. A ``count`` of 0 is no array."""

    name: str
    type: str
    count: int = 0


_EMPTY = (Member("structure_needs_at_least_one_member", "uint8"),)  # as ROS sends a type without fields
Definitions = Mapping[str, tuple[Member, ...]]
"""The members of a type and of every type in it."""
Lookup = Callable[[str], tuple[Member, ...]]
"""Returns a type's members, or raises `LookupError` with the reason."""


def message_class(name: str) -> Any:
    """Return the class of a type such as ``sensor_msgs/msg/JointState``."""
    module, _, kind = name.replace("/", ".").rpartition(".")
    return getattr(import_module(module), kind)


def installed_members(name: str) -> tuple[Member, ...]:
    """The `Lookup` in the packages that Python can import."""
    try:
        spellings = message_class(name).get_fields_and_field_types()
    except ImportError as error:
        raise LookupError(f"{name} is not installed ({error})") from None
    except AttributeError:
        package, _, kind = name.rpartition("/")
        known = (one for one in dir(import_module(package.replace("/", "."))) if one[0].isupper())
        raise LookupError(f"{package} has no {kind}. {suggest(kind, known)}") from None
    members = []
    for member, spelling in spellings.items():
        sequence, kind, count = found.groups() if (found := _SPELLING.fullmatch(spelling)) else ("", spelling, "")
        members.append(Member(member, kind.replace("/", "/msg/"), SEQUENCE if sequence else int(count or 0)))
    return tuple(members)


def gather_definitions(name: str, lookup: Lookup) -> Definitions:
    """Return a type's definitions. Raises `LookupError`."""
    found: dict[str, tuple[Member, ...]] = {}

    def add(kind: str, depth: int) -> None:
        if depth > _DEEPEST:
            raise LookupError(f"{name} is more than {_DEEPEST} levels deep")
        for member in (members := lookup(kind) or _EMPTY):
            if "/" not in member.type and member.type not in (*NUMBERS, TEXT):
                raise LookupError(f"{kind} has a {member.type}, whose bytes differ between middlewares")
            if "/" in member.type and member.type not in found:
                add(member.type, depth + 1)
        found[kind] = members

    add(name, 0)
    return found


@dataclass(frozen=True)
class FittedMessage:
    """A mapping that fits its type. ``fields`` lead to numbers or names; a stamp that is a `TIME` has two."""

    mapped: MappedMessage
    definitions: Definitions
    fields: Mapping[str, tuple[FieldPath, ...]]
    slots: tuple[str, ...]


def fit_message(mapped: MappedMessage, messages: Messages, joints: Collection[str], lookup: Lookup) -> FittedMessage:
    """Check a block of ``messages`` against its type. Raises `LookupError` without that, and else `ConfigError`."""
    definitions, fields = gather_definitions(mapped.type, lookup), dict(mapped.fields)
    if "stamp" not in fields and Member("header", "std_msgs/msg/Header") in definitions[mapped.type]:
        fields["stamp"] = (FieldPath((("header", None), ("stamp", None))),)
    by_slot = mapped.block != "battery" and "names" not in fields
    places = max((place + 1 for place, name in enumerate(messages.slots) if by_slot and name in joints), default=0)
    problems = []
    for key, paths in fields.items():
        try:
            ends = [_follow(path, mapped.type, definitions) for path in paths]
            if key == "stamp" and ends[0][0] == TIME:
                seconds, rest = ((*paths[0].steps, (part, None)) for part in ("sec", "nanosec"))
                fields[key] = FieldPath(seconds), FieldPath(rest, 1e-9)
            else:
                problems += [f"{mapped.key}.{key}: {one}" for one in _misfits(mapped, key, ends, definitions, places)]
        except ConfigError as error:
            problems.append(f"{mapped.key}.{key}: {error}")
    if "checksum" in fields and messages.relay:
        varying = (one for members in definitions.values() for one in members if one.count < 0 or one.type == TEXT)
        if odd := next(varying, None):
            problems.append(f"{mapped.key}.checksum: needs a type of a fixed size, and '{odd.name}' has none")
        elif fields["checksum"][0].steps != ((definitions[mapped.type][-1].name, None),):
            problems.append(f"{mapped.key}.checksum: must be the last field of {mapped.type}")
    if problems:
        raise ConfigError(*problems)
    return FittedMessage(mapped, definitions, fields, messages.slots)


def fit_installed(config: Config) -> dict[str, FittedMessage]:
    """Return, by block, the mappings that the node uses, checked against the installed types. Raises `ConfigError`."""
    messages, settings = config.messages, config.settings
    unused = {"commands": settings.shadow, "battery": not messages.relay}
    fitted, problems = {}, []
    for mapped in (one for one in messages.blocks if not unused.get(one.block)):
        try:
            fitted[mapped.block] = fit_message(mapped, messages, settings.joints, installed_members)
        except LookupError as error:
            problems.append(f"{mapped.key}.type: {error}. Build its package, and source that before the node starts")
        except ConfigError as error:
            problems += error.faults
    if problems:
        raise ConfigError(*problems)
    return fitted


def only(fitted: FittedMessage, *keys: str) -> FittedMessage:
    """Return a mapping with no other fields than these."""
    return replace(fitted, fields={key: paths for key, paths in fitted.fields.items() if key in keys})


def _follow(path: FieldPath, kind: str, definitions: Definitions) -> tuple[str, int]:
    """Return the type at which a path ends, and how many values it stands for, or `SEQUENCE`."""
    count = 1
    for name, index in path.steps:
        members = {member.name: member for member in definitions.get(kind, ())}
        if name not in members:
            raise ConfigError(f"{kind} has no field '{name}'" + f". {suggest(name, members)}" * bool(members))
        member = members[name]
        if member.count and index is None:
            raise ConfigError(f"'{name}' is an array: write {name}[] for every item, or {name}[0] for one")
        if index is not None and not member.count:
            raise ConfigError(f"'{name}' is one {member.type}, and no array: leave out its brackets")
        if index is not None and index >= member.count > 0:
            raise ConfigError(f"'{name}' has {member.count} items, so there is no {name}[{index}]")
        kind, count = member.type, member.count if index == EACH else count
    return kind, count


def _misfits(
    mapped: MappedMessage, key: str, ends: list[tuple[str, int]], definitions: Definitions, places: int
) -> Iterator[str]:
    paths = mapped.fields[key]
    for path, (kind, _) in zip(paths, ends, strict=True):
        if kind in definitions:
            yield f"{path} is a {kind}: add one of its fields, {', '.join(one.name for one in definitions[kind])}"
        elif (kind == TEXT) != (key == "names"):
            yield f"{path} is a {kind}, and must be {'a string' if key == 'names' else 'a number'}"
        elif key == "checksum" and kind != "uint32":
            yield f"{path} is a {kind}, and must be a uint32"
    if mapped.block != "battery" and key not in SINGLE:
        if len({NUMBERS.get(kind) for kind, _ in ends}) > 1:
            yield "its fields must be of one type"
        if 0 < (count := sum(count for _, count in ends)) < places:
            yield f"gives {count} of the {places} values that the slots need. Use [], or list a field for each slot"
