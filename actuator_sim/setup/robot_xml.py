"""Parses the XML of a robot's description, for `init` and for the plant."""

from __future__ import annotations

import re
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

from actuator_sim.errors import UserError

_MACRO = re.compile(r"\$[{(]")


def parse_robot_xml(path: Path, content: bytes) -> ElementTree.Element:
    """Return the top element of a file's ``content``. Of MJCF it may be a bare ``<mujoco>``: MuJoCo judges that XML."""
    tags: list[str] = []
    tree = ElementTree.TreeBuilder()

    def start(tag: str, attributes: dict[str, str]) -> None:
        tags.append(tag)
        tree.start(tag, attributes)

    parser = expat.ParserCreate()  # like ROS's own, it takes a prefix such as <sensor:camera> that was never declared
    parser.StartElementHandler, parser.EndElementHandler = start, tree.end
    try:
        parser.Parse(content.lstrip(), True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        if tags[:1] != ["mujoco"]:
            raise UserError(f"{path} is not valid XML: {error}") from None
        return ElementTree.Element("mujoco")
    root = tree.close()
    values = (value for joint in root.findall("joint") for part in joint.iter() for value in part.attrib.values())
    if any("xacro" in tag for tag in tags) or any(map(_MACRO.search, values)):
        raise UserError(f"{path} holds xacro macros. Expand them first: xacro {path} > robot.urdf")
    return root
