"""Finds a model's mesh files, converts those that MuJoCo cannot read, and leaves out those that cannot be used."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mujoco

from actuator_sim.plant.mesh_points import read_points
from actuator_sim.report.output import listing


def mend_meshes(spec: Any, folder: Path, *, shapes_have_mass: bool) -> tuple[list[str], list[str]]:
    """Make every mesh of a model in ``folder`` usable, or remove it with its shapes.

    Returns the names of the files that were left out, and notes for the user.
    """
    shapes = defaultdict(list)
    for geom in spec.geoms:
        shapes[geom.meshname].append(geom)
    converted, left_out, reweighed = [], defaultdict(list), []
    for mesh in [mesh for mesh in spec.meshes if mesh.file]:
        file = Path(mesh.file)
        mesh.name = mesh.name or file.stem
        geoms = shapes[mesh.name]
        weighed = [geom.parent.name for geom in geoms if shapes_have_mass and _gives_mass(geom)]
        try:
            if _load(mesh, _find(mesh.file, folder, spec.meshdir), any(g.contype or g.conaffinity for g in geoms)):
                continue
            converted.append(file.name)
        except ValueError as cause:
            left_out[str(cause)].append(file.name)
            for part in (*geoms, mesh):
                spec.delete(part)
        reweighed += weighed
    spec.strippath = False

    notes = [f"took the convex hull of these meshes: {listing(dict.fromkeys(converted))}"] if converted else []
    for reason, names in left_out.items():
        notes.append(f"left out the shapes of these meshes, which are {reason}: {listing(dict.fromkeys(names))}")
    if reweighed:
        notes.append(f"these links take mass from such meshes, so it is off: {listing(dict.fromkeys(reweighed))}")
    return [name for names in left_out.values() for name in names], notes


def drop_textures(spec: Any, folder: Path) -> None:
    """Remove the textures whose files are missing. They only show in the viewer."""
    for texture in list(spec.textures):
        if texture.file and not (folder / spec.texturedir / texture.file).is_file():
            name = texture.name or Path(texture.file).stem
            for material in spec.materials:
                material.textures = ["" if used == name else used for used in material.textures]
            spec.delete(texture)


def compiles(spec: Any) -> bool:
    """Return whether MuJoCo takes ``spec``, which is left as it is."""
    try:
        spec.copy().compile()
    except ValueError:
        return False
    return True


def _gives_mass(geom: Any) -> bool:
    weightless = geom.mass == 0 or (geom.density == 0 and not geom.mass > 0)
    return not (weightless or geom.parent.explicitinertial or geom.parent.name == "world")


def _find(name: str, folder: Path, mesh_folder: str) -> Path:
    for place in _candidates(name, folder, mesh_folder):
        if os.path.isfile(place):  # false too in a folder that may not be read
            return place
    raise ValueError("not found")


def _candidates(name: str, folder: Path, mesh_folder: str) -> Iterator[Path]:
    """Yield the places where the mesh called ``name`` by a model in ``folder`` may be."""
    if name.startswith(("package://", "model://")):
        package, _, inside = name.partition("://")[2].partition("/")
        for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
            yield Path(prefix, "share", package, inside)
        yield from (above / package / inside for above in (folder, *folder.parents))
        yield from (above / inside for above in (folder, *folder.parents))  # a checkout under another name
    else:
        yield folder / mesh_folder / name.removeprefix("file://")
        yield folder / name
    yield folder / mesh_folder / Path(name).name


def _load(mesh: Any, file: Path, collides: bool) -> bool:
    """Point ``mesh`` at its file and return true, or else give it the file's vertices. Raises ``ValueError``."""

    def usable(**source: Any) -> bool:
        trial = mujoco.MjSpec()
        trial.add_mesh(name="mesh", scale=mesh.scale, inertia=mesh.inertia, **source)
        trial.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="mesh", contype=collides, conaffinity=0)
        return compiles(trial)

    if usable(file=str(file), content_type=mesh.content_type):
        mesh.file = str(file)
        return True
    points = read_points(file).ravel()
    if not usable(uservert=points):
        raise ValueError("flat or too small")
    mesh.file, mesh.content_type, mesh.uservert = "", "", points
    return False
