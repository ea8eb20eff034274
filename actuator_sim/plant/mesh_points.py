"""The vertices of mesh files that MuJoCo does not read. It collides with a mesh's convex hull, which needs no more."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]

LARGEST_FILE = 1 << 28
"""Bytes."""
_MOST_NODES = 100_000
_MOST_POINTS = 10_000_000
_STL_HEADER = 84
_STL_FACE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("extra", "<u2")])


def read_points(path: Path) -> Points:
    """Return a mesh's vertices [m], of shape (n, 3). Raises ``ValueError`` with a short cause."""
    reader = {".stl": _stl, ".obj": _obj, ".dae": _collada}.get(path.suffix.lower())
    if reader is None:
        raise ValueError("not STL, OBJ or COLLADA")
    if path.stat().st_size > LARGEST_FILE:
        raise ValueError(f"over {LARGEST_FILE >> 20} MiB")
    try:
        points = reader(path.read_bytes())
    except (ElementTree.ParseError, LookupError, OSError, OverflowError, ValueError):
        raise ValueError("unreadable") from None
    if not (len(points) and np.isfinite(points).all()):
        raise ValueError("unreadable")
    return np.unique(points, axis=0)


def _lines_of(keyword: bytes, content: bytes) -> Points:
    found = re.findall(rb"(?i)(?<!\S)" + keyword + rb"[ \t]+(\S+)[ \t]+(\S+)[ \t]+(\S+)", content)
    return np.array([[float(word) for word in words] for words in found]).reshape(-1, 3)


def _obj(content: bytes) -> Points:
    return _lines_of(b"v", content)


def _stl(content: bytes) -> Points:
    """Binary files may start with "solid" too, so the form is told by whether the count of faces fits the size."""
    faces = int.from_bytes(content[_STL_HEADER - 4 : _STL_HEADER], "little")
    if faces and len(content) >= _STL_HEADER + faces * _STL_FACE.itemsize:
        return np.frombuffer(content, _STL_FACE, faces, _STL_HEADER)["corners"].reshape(-1, 3).astype(float)
    return _lines_of(b"vertex", content)


def _collada(content: bytes) -> Points:
    """Place each geometry as the scene does. ``up_axis`` is ignored, as in RViz."""
    root = ElementTree.fromstring(content.lstrip())
    by_url = {(element.tag.rpartition("}")[2], f"#{element.get('id')}"): element for element in root.iter()}
    geometries = {
        url: np.concatenate([np.empty((0, 3)), *_positions(element, by_url)])
        for (tag, url), element in by_url.items()
        if tag == "geometry"
    }
    scene = by_url["visual_scene", _first(root, "{*}scene/{*}instance_visual_scene").attrib["url"]]
    nodes, parts, count = [(scene, np.eye(4))], [], 0
    for node, placement in nodes:
        for child in node:
            tag = child.tag.rpartition("}")[2]
            if tag in ("matrix", "translate", "rotate", "scale"):
                placement = placement @ _transform(tag, _numbers(child))
            elif tag == "instance_geometry":
                parts.append(geometries[child.attrib["url"]] @ placement[:3, :3].T + placement[:3, 3])
                count += len(parts[-1])
            elif tag in ("node", "instance_node"):
                nodes.append((child if tag == "node" else by_url["node", child.attrib["url"]], placement))
            if len(nodes) > _MOST_NODES or count > _MOST_POINTS:
                raise ValueError("the scene is too large, or holds itself")
    unit = root.find("{*}asset/{*}unit")
    return np.concatenate(parts) * (1.0 if unit is None else float(unit.get("meter", 1)))


def _positions(geometry: Element, by_url: dict[tuple[str, str], Element]) -> Iterator[Points]:
    """Yield the vertices of each set of faces. A file's list of vertices may hold others, of parts that were cut."""
    for faces in geometry.findall("{*}mesh/*/{*}input[@semantic='VERTEX']/.."):
        if faces.tag.endswith(("lines", "linestrips")):
            continue
        corner = _first(faces, "{*}input[@semantic='VERTEX']")
        positions = _first(by_url["vertices", corner.attrib["source"]], "{*}input[@semantic='POSITION']")
        points = _numbers(_first(by_url["source", positions.attrib["source"]], "{*}float_array")).reshape(-1, 3)
        stride = 1 + max(int(column.get("offset", 0)) for column in faces.findall("{*}input"))
        indices = np.array(" ".join(part.text or "" for part in faces.findall(".//{*}p")).split(), int)
        yield points[np.unique(indices[int(corner.get("offset", 0)) :: stride])]


def _first(parent: Element, path: str) -> Element:
    return parent.findall(path)[0]


def _numbers(element: Element) -> Points:
    return np.array((element.text or "").split(), float)


def _transform(kind: str, values: Points) -> Points:
    if kind == "matrix":
        return values.reshape(4, 4)
    matrix = np.eye(4)
    if kind == "translate":
        matrix[:3, 3] = values
    elif kind == "scale":
        matrix[:3, :3] *= values
    elif length := np.linalg.norm(values[:3]):
        turn, rotation = np.empty(4), np.empty(9)
        mujoco.mju_axisAngle2Quat(turn, values[:3] / length, np.radians(values[3]))
        mujoco.mju_quat2Mat(rotation, turn)
        matrix[:3, :3] = rotation.reshape(3, 3)
    return matrix
