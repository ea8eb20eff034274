"""Parses the XML of a robot's description, for `init`, the plant and the launch files."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

from actuator_sim.errors import UserError
from actuator_sim.setup.xacro_file import expand_xacro

LARGEST_FILE = 1 << 24
"""Bytes."""


def read_robot_xml(path: Path, xacro: Sequence[str] = ()) -> ElementTree.Element:
    """Return the top element of a file, with its xacro macros expanded for the arguments ``xacro``: NAME:=VALUE.

    Of MJCF it may be a bare ``<mujoco>``: MuJoCo judges that XML.
    """
    with path.open("rb") as file:
        content = file.read(LARGEST_FILE + 1)
    if len(content) > LARGEST_FILE:
        raise UserError(f"{path} is larger than {LARGEST_FILE >> 20} MiB")
    root = _parse(path, content)
    return _parse(path, expand_xacro(path, xacro)) if _has_macros(root) else root


def _has_macros(root: ElementTree.Element) -> bool:
    """A plain URDF often keeps a ``$(find)`` in a mesh's name, which need not resolve."""

    def found(pattern: str, tag: str) -> bool:
        parts = (part for element in root.findall(tag) for part in element.iter())
        return any(re.search(pattern, value) for part in parts for value in part.attrib.values())

    in_links = "xmlns:xacro" in root.attrib and found(r"\$(\{|\(arg )", "link")
    return in_links or found(r"\$[{(]", "joint") or any("xacro" in element.tag for element in root.iter())


def _parse(path: Path, content: bytes) -> ElementTree.Element:
    tags: list[str] = []
    tree = ElementTree.TreeBuilder()

    def start(tag: str, attributes: dict[str, str]) -> None:
        tags.append(tag)
        tree.start(tag, attributes)

    parser = expat.ParserCreate()  # like ROS's own, it takes a prefix such as <sensor:camera> that was never declared
    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, tree.end, tree.data
    try:
        parser.Parse(content.lstrip(), True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        if tags[:1] != ["mujoco"]:
            raise UserError(f"{path} is not valid XML: {error}") from None
        return ElementTree.Element("mujoco")
    return tree.close()
