"""Reads from a model in MuJoCo what `init` needs: each joint's inertia, the wheels, and an MJCF file's joints."""

from __future__ import annotations

import math
from typing import Any

import mujoco
import numpy as np

from actuator_sim.plant import actuation
from actuator_sim.plant.model import LoadedModel
from actuator_sim.setup.description import DescribedJoint, Description, Mechanics, Wheel, usable_limit

_POSES = 64
_MOST_DOFS = 200  # past which only the first pose is looked at
_TINY = 1e-12  # kg·m², which keeps the mass matrix invertible
_ALIGNED = math.cos(math.radians(10))
_ROUND = tuple(int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}")) for name in ("CYLINDER", "SPHERE", "CAPSULE"))


def describe_mjcf(model: LoadedModel, name: str) -> Description:
    """Return the joints that the file's actuators drive, or all if it has none. MJCF has no velocity limit."""
    physics = model.physics
    efforts = np.abs(actuation.effort_limits(physics)).max(axis=0)
    commands, coupled = actuation.commands(physics), physics.eq_obj1id[actuation.couplings(physics)].tolist()
    # A position servo on a free body is a leg's spring, which an integral would only upset.
    free = int(mujoco.mjtJoint.mjJNT_FREE) in physics.jnt_type[physics.jnt_bodyid == _root(model)]
    joints, left_out = [], {}
    for joint in map(physics.joint, model.joints):
        if joint.id not in commands and (physics.nu or joint.id in coupled):
            left_out[joint.name] = "mimic" if joint.id in coupled else "no actuator"
            continue
        kind = "prismatic" if _slides(joint) else "revolute" if joint.limited[0] else "continuous"
        command = None if free and commands.get(joint.id) == "position" else commands.get(joint.id)
        joints.append(DescribedJoint(joint.name, kind, usable_limit(float(efforts[joint.id])), None, command))
    return Description(name, "MJCF", joints, left_out)


def measure(model: LoadedModel) -> Mechanics:
    """Return a model's mechanics. Its first pose gives the wheels, and a fixed set of random ones the inertias."""
    physics, data = model.physics, mujoco.MjData(model.physics)
    actuation.move_to_joints(physics)
    joints = [physics.joint(name) for name in model.joints]
    dofs, coordinates = [int(joint.dofadr[0]) for joint in joints], [int(joint.qposadr[0]) for joint in joints]
    mujoco.mj_kinematics(physics, data)
    root = _root(model)
    wheels = {joint.name: wheel for joint in joints if (wheel := _wheel(physics, data, joint, root))}

    spans = [joint.range if joint.limited[0] else (0, 0) if _slides(joint) else (-np.pi, np.pi) for joint in joints]
    low, high = np.transpose(spans)
    poses = np.random.default_rng(0).uniform(low, high, (_POSES * (physics.nv <= _MOST_DOFS), len(joints)))
    least, most, identity = np.full(len(dofs), np.inf), np.zeros(len(dofs)), np.eye(physics.nv)
    matrix = np.empty_like(identity)
    for pose in (data.qpos[coordinates], *poses):
        data.qpos[coordinates] = pose
        mujoco.mj_fwdPosition(physics, data)
        for row, unit in zip(matrix, identity, strict=True):
            mujoco.mj_mulM(physics, data, row, unit)
        # A joint moves the most while the others are held, and the least while they give way.
        most = np.maximum(most, matrix.diagonal()[dofs])
        least = np.minimum(least, 1 / np.linalg.inv(matrix + _TINY * identity).diagonal()[dofs])
    return Mechanics(
        inertias=dict(zip(model.joints, zip(least.tolist(), most.tolist(), strict=True), strict=True)),
        rotors={joint.name: float(joint.armature[0]) for joint in joints if joint.armature[0]},
        wheels=wheels,
        mass=float(physics.body_subtreemass[root]),
    )


def _root(model: LoadedModel) -> int:
    return int(model.physics.body_rootid[model.physics.joint(model.first_driven).bodyid[0]])


def _slides(joint: Any) -> bool:
    return bool(joint.type[0] == int(mujoco.mjtJoint.mjJNT_SLIDE))


def _wheel(physics: Any, data: Any, joint: Any, root: int) -> Wheel | None:
    """A wheel is carried by the base itself, with no joint between, and carries no joint of its own."""
    body, axis, anchor = int(joint.bodyid[0]), data.xaxis[joint.id], data.xanchor[joint.id]
    carrier = physics.body_weldid[physics.body_parentid[body]]
    carries = (physics.body_weldid[physics.body_parentid[physics.jnt_bodyid]] == body).any()
    if _slides(joint) or joint.limited[0] or abs(axis[1]) < _ALIGNED or carries or carrier not in (0, root):
        return None
    own = np.flatnonzero(physics.body_weldid[physics.geom_bodyid] == body).tolist()
    shapes = {shape: _radius(physics, data, shape, anchor, axis) for shape in own}
    if not any(shapes.values()):
        return Wheel(float(anchor[1]), None, bool(axis[1] < 0))
    tyre = max(shapes, key=shapes.__getitem__)
    return Wheel(float(data.geom_xpos[tyre, 1]), shapes[tyre], bool(axis[1] < 0))


def _radius(physics: Any, data: Any, shape: int, anchor: actuation.Array, axis: actuation.Array) -> float:
    """Return how far [m] a round shape or a mesh reaches from an axis, and 0 for any other."""
    if physics.geom_type[shape] in _ROUND:
        return float(physics.geom_size[shape, 0])
    if physics.geom_type[shape] != int(mujoco.mjtGeom.mjGEOM_MESH):
        return 0.0
    first, count = physics.mesh_vertadr[mesh := physics.geom_dataid[shape]], physics.mesh_vertnum[mesh]
    points = physics.mesh_vert[first : first + count] @ data.geom_xmat[shape].reshape(3, 3).T + data.geom_xpos[shape]
    return float(np.linalg.norm(np.cross(points - anchor, axis), axis=1).max())
