"""Finds the definitions of a recording's own message types: in the bag, in a folder, or in an installed package."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from rosbags.interfaces import MessageDefinitionFormat, Nodetype
from rosbags.typesys import get_types_from_idl, get_types_from_msg

from actuator_sim.errors import UserError
from actuator_sim.loop.messages.definitions import SEQUENCE, Lookup, Member, installed_members
from actuator_sim.offline.bag_writer import standard_types

_HEADER = "std_msgs/msg/Header"  # ROS 1's has one more field, which its messages lose as they are read


def _recorded_types(connection: Any) -> dict[str, Any]:
    """Return the types that a bag defines for one of its topics, as rosbags describes them."""
    text = connection.msgdef.data
    if connection.msgdef.format != MessageDefinitionFormat.IDL:
        return dict(get_types_from_msg(text, connection.msgtype)) if text else {}
    parts = (part for part in re.split(r"^={80}\nIDL: .*\n", text, flags=re.MULTILINE) if part.strip())
    return {name: one for part in parts for name, one in get_types_from_idl(part).items()}


def bag_lookup(connection: Any, folder: str) -> Lookup:
    """Return the `Lookup` for a topic's types. ``folder`` is ``messages.definitions_path``."""
    try:
        recorded = _recorded_types(connection)
    except Exception:  # rosbags' parsers raise several types. Another source may serve
        recorded = {}
    recorded.pop(_HEADER, None)

    def lookup(name: str) -> tuple[Member, ...]:
        if found := recorded.get(name) or standard_types().fielddefs.get(name) or (folder and _from_file(name, folder)):
            return type_members(found)
        try:
            return installed_members(name)
        except LookupError:
            remedy = f"{folder} has no {name.rpartition('/')[2]}.msg" if folder else "it is not installed"
            raise LookupError(
                f"the bag does not define {name} (before Iron, only MCAP bags do), and {remedy}. "
                "Set messages.definitions_path to the folder with its package's .msg files"
            ) from None

    return lookup


def type_members(described: Any) -> tuple[Member, ...]:
    """Return the members of a type that rosbags describes."""
    return tuple(_member(name, *description) for name, description in described[1])


def _member(name: str, node: Nodetype, description: Any, count: int = 0) -> Member:
    if node in (Nodetype.ARRAY, Nodetype.SEQUENCE):
        item, length = description
        return _member(name, item[0], item[1], length if node == Nodetype.ARRAY else SEQUENCE)
    return Member(name, description if node == Nodetype.NAME else description[0], count)


def _from_file(name: str, folder: str) -> Any:
    """Where several packages in the folder have a type of this name, the file under its own package's name counts."""
    package, _, kind = name.split("/")
    files = sorted(Path(folder).rglob(f"{kind}.msg"))
    if len(files := [file for file in files if package in file.parts] or files) > 1:
        files = [file for file in files if file.parts[-3:-1] == (package, "msg")][:1] or files
    if len(files) > 1:
        raise UserError(f"messages.definitions_path: {files[0]} and {files[1]} could each be {name}. Name one's folder")
    for file in files:
        try:
            text = file.read_text("utf-8-sig", "replace")
            lines = (line.partition("#")[0].strip() for line in text.splitlines())
            return get_types_from_msg("\n".join(lines), name)[name]
        except Exception as error:  # as above
            raise UserError(f"{file} cannot be read as a message's definition ({error!s:.200})") from error
    return None
