"""Loads an MJCF or URDF file into MuJoCo, as robot descriptions really come: meshes missing, base fixed, no floor."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mujoco

from actuator_sim.errors import UserError, suggest
from actuator_sim.plant.inertias import mend_inertias, state_urdf_masses
from actuator_sim.plant.loads import add_loads
from actuator_sim.plant.meshes import compiles, drop_textures, mend_meshes
from actuator_sim.plant.scene import Payload
from actuator_sim.plant.urdf import parse_urdf
from actuator_sim.setup.robot_xml import read_robot_xml

_SCALAR_JOINTS = (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE)


@dataclass(frozen=True)
class LoadedModel:
    """A compiled robot and what the plant needs to know about it."""

    physics: Any
    """The ``mujoco.MjModel``."""
    is_urdf: bool
    joints: list[str]
    """The hinge and slide joints, which take effort. Ball joints stay passive."""
    keyframe: dict[str, Any]
    """Coordinates of each joint in the chosen keyframe; empty where the file has none."""
    missing_meshes: list[str]
    """Mesh files that could not be used. Their shapes are left out."""
    notes: list[str]
    """What was mended or left out, for the user."""
    pushed: dict[str, str]
    """The body that each pushed link's name stands for."""
    first_driven: str
    """A joint of the robot itself, where the file has other things too, such as a door."""


def load_model(
    path: Path,
    *,
    period: float,
    floating_base: bool = False,
    keyframe: str | None = None,
    payloads: Sequence[Payload] = (),
    pushed: Sequence[str] = (),
    driven: Sequence[str] = (),
    xacro: Sequence[str] = (),
) -> LoadedModel:
    """Compile ``path`` with a physics step that divides ``period`` [s]. A free robot gets a floor if it has none."""
    if not path.is_file():
        raise UserError(f"no such model file: {path}")
    top = read_robot_xml(path, xacro)
    if not (is_urdf := top.tag == "robot") and top.tag != "mujoco":
        raise UserError(f"{path} is neither URDF nor MJCF: its top element is <{top.tag}>, not <robot> or <mujoco>")
    mujoco.set_mju_user_warning(lambda _: None)  # or it writes a log file here; Robot.step reports those that matter
    missing: list[str] = []
    notes: list[str] = []
    try:
        spec, notes = parse_urdf(top) if is_urdf else (_parse_mjcf(path), [])
        if not hasattr(spec, "fuse_static"):  # before 3.16, merging a chain of fixed links misplaces their mass
            spec.compiler.fusestatic = False
        for number, joint in enumerate(spec.joints):
            joint.name = joint.name or f"joint_{number}"
        joints = [joint.name for joint in spec.joints if joint.type in _SCALAR_JOINTS]
        if not joints:
            raise UserError(f"{path} has no revolute, continuous or prismatic joint to drive")
        if is_urdf or not compiles(spec):
            folder = path.resolve().parent
            for number, body in enumerate(spec.bodies):
                body.name = body.name or f"body_{number}"
            drop_textures(spec, folder)
            missing, mesh_notes = mend_meshes(spec, folder, shapes_have_mass=not is_urdf)
            notes += mesh_notes + (state_urdf_masses(spec) if is_urdf else []) + mend_inertias(spec)
        pose = _take_keyframe(spec, keyframe)
        first_driven = next((name for name in driven if name in joints), joints[0])
        root = spec.joint(first_driven).parent
        while root.parent.name != "world":
            root = root.parent
        if floating_base and not _is_free(root):
            if root.joints:
                raise UserError(
                    f"{path} cannot have a floating base: joint '{root.joints[0].name}' ties it to the world"
                )
            root.add_freejoint()
        if _is_free(root) and not any(geom.type == mujoco.mjtGeom.mjGEOM_PLANE for geom in spec.geoms):
            _add_floor(spec)
        bodies, load_notes = add_loads(spec, payloads, pushed)
        spec.option.timestep = period / math.ceil(period / spec.option.timestep - 1e-9)
        spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_ACTUATION)  # the file's own servos would fight ours
        return LoadedModel(spec.compile(), is_urdf, joints, pose, missing, notes + load_notes, bodies, first_driven)
    except UserError:
        raise
    except ValueError as error:
        raise UserError("\n  ".join((f"MuJoCo cannot load {path}: {' '.join(str(error).split())}", *notes))) from None


def _parse_mjcf(path: Path) -> Any:
    if path.suffix != ".xml":
        raise UserError(f"MuJoCo reads MJCF only from a file whose name ends in .xml: rename {path}")
    return mujoco.MjSpec.from_file(str(path))


def _is_free(body: Any) -> bool:
    return any(joint.type == mujoco.mjtJoint.mjJNT_FREE for joint in body.joints)


def _take_keyframe(spec: Any, name: str | None) -> dict[str, Any]:
    """Return a keyframe (by default the first) by joint, and remove them all: a new free joint would not fit them."""
    names = [key.name for key in spec.keys]
    if name is not None and name not in names:
        raise UserError(f"the model has no keyframe '{name}'. {suggest(name, names)}")
    if not names:
        return {}
    physics = spec.copy().compile()
    data = mujoco.MjData(physics)
    mujoco.mj_resetDataKeyframe(physics, data, 0 if name is None else names.index(name))
    for key in list(spec.keys):
        spec.delete(key)
    return {joint.name: data.joint(joint.name).qpos.copy() for joint in spec.joints}


def _add_floor(spec: Any) -> None:
    name = "actuator_sim_floor"
    spec.add_texture(
        name=name,
        type=mujoco.mjtTexture.mjTEXTURE_2D,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_CHECKER,
        rgb1=[0.55, 0.6, 0.65],
        rgb2=[0.45, 0.5, 0.55],
        width=64,
        height=64,
    )
    material = spec.add_material(name=name, texrepeat=[4, 4], texuniform=True)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
    spec.worldbody.add_geom(
        name=name,
        type=mujoco.mjtGeom.mjGEOM_PLANE,
        size=[0, 0, 0.1],
        material=name,
        rgba=[0.5, 0.5, 0.5, 1],  # MuJoCo's default, which lets the material show
        contype=1,
        conaffinity=1,
    )
    spec.worldbody.add_light(pos=[1, -1, 3], dir=[-0.3, 0.3, -1])
