"""Reads a URDF as ROS reads it, where MuJoCo's parser is stricter or differs from one version to the next."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from actuator_sim.errors import UserError

_SINGLE = ("axis", "dynamics", "geometry", "inertia", "inertial", "limit", "mass", "material", "mimic", "origin")
"""Elements of which ROS reads the first in each parent, while MuJoCo refuses a second."""
_MOMENTS = (("ixx", "ixy", "ixz"), ("ixy", "iyy", "iyz"), ("ixz", "iyz", "izz"))
_MIMIC_TIME = 0.002
"""Time constant [s] of a mimic joint's coupling. MuJoCo raises it to two physics steps, which is its stiffest."""
_MIMIC_IMPEDANCE = (0.99, 0.999, 0.001, 0.5, 2)


def parse_urdf(document: Element) -> tuple[Any, list[str]]:
    """Return the ``mujoco.MjSpec`` of a ``<robot>`` element, which is changed on the way, and notes for the user."""
    compiler = _child(_child(document, "mujoco"), "compiler")
    if compiler.get("discardvisual") != "false":
        for parent in (document, *document.findall("link")):
            parent[:] = [child for child in parent if child.tag not in ("visual", "material")]
    for part in (*document.findall("link"), *document.findall("joint")):
        _drop_repeats(part)
    for link in document.findall("link"):
        _complete_link(link)
    mimics = {}
    for joint in document.findall("joint"):
        _complete_limit(joint)
        if (mimic := joint.find("mimic")) is not None:
            joint.remove(mimic)  # older versions ignore it, so it is coupled below on all
            mimics[joint.get("name", "")] = mimic
    _float_from_world(document)
    files = _number_meshes(document)

    spec = mujoco.MjSpec.from_string(ElementTree.tostring(document, encoding="unicode"))
    for mesh in spec.meshes:
        mesh.file = files[mesh.file]
    moving, notes = {joint.name for joint in spec.joints}, []
    for follower, mimic in mimics.items():
        if follower in moving and mimic.get("joint") in moving:
            _couple(spec, follower, mimic)
        elif follower in moving:
            notes.append(f"joint '{follower}' moves freely: it mimics '{mimic.get('joint')}', but no such joint moves")
    for geom in list(spec.geoms):
        geom.conaffinity = 0  # URDF cannot say which links may overlap, so links only touch the floor
        if geom.type != mujoco.mjtGeom.mjGEOM_MESH and not geom.size.any():
            spec.delete(geom)
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    return spec, notes


def _child(parent: Element, tag: str) -> Element:
    found = parent.find(tag)
    return ElementTree.SubElement(parent, tag) if found is None else found


def _drop_repeats(part: Element) -> None:
    for parent in (part, *part):
        for tag in _SINGLE:
            for repeat in parent.findall(tag)[1:]:
                parent.remove(repeat)


def _complete_link(link: Element) -> None:
    """Drop shapes and inertials that hold nothing, and restate the inertia."""
    for child in list(link):
        needs = {"collision": "geometry/*", "visual": "geometry/*", "inertial": "mass"}.get(child.tag)
        if needs and child.find(needs) is None:
            link.remove(child)
        elif child.tag == "inertial":
            try:
                _turn_to_link(_child(child, "inertia"), _child(child, "origin"))
            except ValueError:
                raise UserError(f"link '{link.get('name')}' has an inertia or rpy that is not finite numbers") from None


def _turn_to_link(inertia: Element, origin: Element) -> None:
    """State an inertia in its link's axes, since older versions ignore its ``rpy``. A moment that is not given is 0."""
    tensor = np.array([[inertia.get(name, 0) for name in row] for row in _MOMENTS], float)
    angles = np.array(origin.attrib.pop("rpy", "0 0 0").split(), float).reshape(3)
    turn, axes = np.empty(4), np.empty((3, 3))
    mujoco.mju_euler2Quat(turn, np.asarray_chkfinite(angles), "XYZ")
    mujoco.mju_quat2Mat(axes.reshape(9), turn)
    turned = axes @ np.asarray_chkfinite(tensor) @ axes.T
    inertia.attrib = dict(zip(np.ravel(_MOMENTS).tolist(), map(repr, turned.ravel().tolist()), strict=True))


def _complete_limit(joint: Element) -> None:
    """A continuous joint has no stops, another's missing stop is at 0, and a negative effort stands for no limit."""
    if (limit := joint.find("limit")) is None:
        return
    stops: dict[str, str] = {name: limit.attrib.pop(name) for name in ("lower", "upper") if name in limit.attrib}
    if stops and joint.get("type") != "continuous":
        limit.attrib |= {"lower": "0", "upper": "0", **stops}
    if limit.get("effort", "").strip().startswith("-"):
        del limit.attrib["effort"]


def _float_from_world(document: Element) -> None:
    """Hang a floating joint from MuJoCo's world, which it requires, whatever the URDF calls that frame."""
    for parent in document.findall("joint[@type='floating']/parent"):
        frame = parent.get("link")
        if any(child.get("link") == frame for child in document.findall("joint/child")):
            continue
        for element in (*document.findall("link"), *document.findall("joint/parent")):
            key = "name" if element.tag == "link" else "link"
            if element.get(key) == frame:
                element.set(key, "world")


def _number_meshes(document: Element) -> dict[str, str]:
    """Give each mesh a file name of its own, and return the true one for each.

    Older versions take left/foot.stl and right/foot.stl for one mesh.
    """
    numbered: dict[tuple[str, str | None], str] = {}
    for mesh in document.findall("link/*/geometry/mesh[@filename]"):
        file = mesh.attrib["filename"]
        mesh.set("filename", numbered.setdefault((file, mesh.get("scale")), f"{len(numbered)}_{Path(file).name}"))
    return {name: file for (file, _), name in numbered.items()}


def _couple(spec: Any, follower: str, mimic: Element) -> None:
    """Hold ``follower`` at multiplier·leader + offset."""
    leader = mimic.get("joint")
    coupling = spec.add_equality(
        type=mujoco.mjtEq.mjEQ_JOINT, name1=follower, name2=leader, solref=[_MIMIC_TIME, 1], solimp=_MIMIC_IMPEDANCE
    )
    try:
        coupling.data[:5] = float(mimic.get("offset", 0)), float(mimic.get("multiplier", 1)), 0, 0, 0
    except ValueError:
        raise UserError(f"joint '{follower}': the multiplier or offset of its <mimic> is not a number") from None
