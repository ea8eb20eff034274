"""A torque-controlled robot in MuJoCo, stepped a period at a time. Positions are in rad or m, efforts in N·m or N."""

from __future__ import annotations

import math
from collections.abc import Sequence

import mujoco
import numpy as np
from numpy.typing import NDArray

from actuator_sim.config.patterns import select_joints
from actuator_sim.errors import UserError
from actuator_sim.plant import actuation
from actuator_sim.plant.actuation import Array
from actuator_sim.plant.loads import push_schedule
from actuator_sim.plant.model import LoadedModel
from actuator_sim.plant.scene import Push, Settings
from actuator_sim.report.output import listing
from actuator_sim.setup.description import DEFAULT_ARMATURE

_NOTED_ARMATURE = 0.1
"""Share of a joint's inertia past which the default armature is pointed out."""
_NOTED_DAMPING = 1e-3
"""Share of a joint's effort limit, lost at 1 rad/s or m/s, past which its damping is pointed out."""
_USUAL_EFFORT = 25.0
"""N·m that stand in for that limit in a model with neither limits nor actuators, whose damping is seldom a kd."""


def _matrix(quaternion: Array) -> Array:
    rotation = np.empty(9)
    mujoco.mju_quat2Mat(rotation, quaternion)
    return rotation.reshape(3, 3)


class Robot:
    """The simulation. Write ``effort``, and ``targets`` for the robot's own PD, then call ``step``.

    With ``kp`` or ``kd``, each physics step applies ``kp·(q* − q) + kd·(v* − v) + feedforward + effort`` to the joints
    that have had a command. Otherwise it applies ``effort``. Either is kept within ``effort_limits``.

    On a ``slope`` [degrees, uphill along x] the model keeps its own frame, and gravity leans the other way.
    """

    def __init__(
        self,
        model: LoadedModel,
        period: float,
        *,
        pose: Settings = (),
        height: float | None = None,
        armature: Settings = (),
        default_armature: Settings = (),
        damping: Settings = (),
        max_effort: Settings = (),
        kp: Settings = (),
        kd: Settings = (),
        pushes: Sequence[Push] = (),
        slope: float = 0.0,
    ) -> None:
        physics = self.physics = model.physics
        self.data = mujoco.MjData(physics)
        self.joints, self.lacks_meshes = model.joints, bool(model.missing_meshes)
        self.has_pd = bool(kp or kd)
        count = len(self.joints)
        self.effort: Array = np.zeros(count)
        self.applied_effort: Array = np.zeros(count)
        """Mean over the last period."""
        self.targets: Array = np.full((3, count), np.nan)
        """Rows of position, velocity and feedforward. NaN is not commanded."""

        ids = [physics.joint(name).id for name in self.joints]
        self.coordinates, self.dofs = physics.jnt_qposadr[ids], physics.jnt_dofadr[ids]
        self.substeps = round(period / physics.opt.timestep)
        self.kp, self.kd = self._spread("--kp", kp, np.zeros(count)), self._spread("--kd", kd, np.zeros(count))
        stated = actuation.effort_limits(physics)[:, ids]
        # A URDF must state a limit, so it is often a placeholder. It is not put above the node's own limits.
        own = stated if self.has_pd or not model.is_urdf else np.full((2, count), [[-np.inf], [np.inf]])
        given = self._spread("--max-effort", max_effort, np.full(count, np.nan))
        self.effort_limits: Array = np.where(np.isnan(given), own, [-given, given])
        """Rows of the least and the most effort."""
        self.notes = list(model.notes)
        """What the user should know of how the model is simulated."""
        actuation.move_to_joints(physics)
        self._set_damping(damping, np.abs(stated).max(axis=0))
        self._set_armature(armature, default_armature, actuation.has_rotor(physics)[ids])
        self._note_gravity_compensation()

        self.root = int(physics.body_rootid[physics.joint(model.first_driven).bodyid[0]])
        first = physics.body_jntadr[self.root]
        self.floating = bool(first >= 0 and physics.jnt_type[first] == mujoco.mjtJoint.mjJNT_FREE)
        self.base_frame: str = physics.body(self.root).name or "base_link"
        self._base = self.data.joint(first) if self.floating else None
        self.base_joint = int(first) if self.floating else None

        half = -math.radians(slope) / 2
        self.floor_orientation = np.array([math.cos(half), 0, math.sin(half), 0])
        """The quaternion (w, x, y, z) from the model's frame to the world's."""
        to_floor = _matrix(self.floor_orientation).T
        physics.opt.gravity = to_floor @ physics.opt.gravity
        bodies: dict[str | None, int] = {name: physics.body(body).id for name, body in model.pushed.items()}
        bodies |= {None: self.root} if self.floating else {}
        self.pushes = push_schedule(physics, pushes, bodies, to_floor, period)
        """MuJoCo's ``xfrc_applied``, by the steps at which it changes."""
        self._steps = 0

        for name, coordinates in model.keyframe.items():
            self.data.joint(name).qpos = coordinates
        self._set_pose(pose, ids)
        if self._base is None:
            if height is not None:
                raise UserError("--height needs a floating base: add --floating-base")
        elif height is not None:
            self._base.qpos[2] = height
        elif pose or physics.joint(first).name not in model.keyframe:
            if (clearance := self.clearance()) is None:
                raise UserError("the robot has no collision shape to stand on. Supply its meshes, or give --height")
            self._base.qpos[2] -= clearance
        mujoco.mj_forward(physics, self.data)
        self.data.qacc[:] = 0  # at rest until the first step
        self._warnings = self.data.warning.number

    @property
    def position(self) -> Array:
        """Joint positions."""
        return np.asarray(self.data.qpos[self.coordinates])

    @property
    def velocity(self) -> Array:
        """Joint velocities."""
        return np.asarray(self.data.qvel[self.dofs])

    @property
    def floor(self) -> int:
        """The number of the shape that a free robot stands on."""
        return int(np.flatnonzero(self.physics.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE))[0])

    def base(self) -> tuple[Array, Array, Array, Array, Array]:
        """Return a floating base's position and orientation (x, y, z, w) in the world, then three vectors in its own
        frame: velocity, angular velocity, and what an accelerometer reads (9.81 m/s² upwards at rest)."""
        assert self._base is not None
        pose, twist = self._base.qpos.copy(), self._base.qvel.copy()
        to_base = _matrix(pose[3:]).T
        specific_force = self._base.qacc[:3] - self.physics.opt.gravity
        if self.floor_orientation[2]:
            pose[:3] = _matrix(self.floor_orientation) @ pose[:3]
            mujoco.mju_mulQuat(pose[3:], self.floor_orientation, self._base.qpos[3:])
        return pose[:3], pose[[4, 5, 6, 3]], to_base @ twist[:3], twist[3:], to_base @ specific_force

    def clearance(self) -> float | None:
        """Return the height [m] of a free robot's lowest colliding shape above the floor, if it has one."""
        physics, data, floor = self.physics, self.data, self.floor
        mujoco.mj_kinematics(physics, data)
        solid = (physics.geom_contype | physics.geom_conaffinity) != 0
        shapes = np.flatnonzero(solid & (physics.body_rootid[physics.geom_bodyid] == self.root))
        return min((mujoco.mj_geomDistance(physics, data, floor, shape, 1e3, None) for shape in shapes), default=None)

    def step(self) -> None:
        """Advance one period."""
        started = self.data.time
        self.applied_effort[:] = 0
        if self._steps in self.pushes:
            self.data.xfrc_applied[:] = self.pushes[self._steps]
        self._steps += 1
        least, most = self.effort_limits
        for _ in range(self.substeps):
            effort = np.minimum(np.maximum(self._pd() + self.effort if self.has_pd else self.effort, least), most)
            self.data.qfrc_applied[self.dofs] = effort
            self.applied_effort += effort / self.substeps if self.substeps > 1 else effort
            mujoco.mj_step(self.physics, self.data)
            if any(self._warnings.data):
                raise UserError(
                    f"the simulation broke down after {started:.3f} s "
                    f"({mujoco.mjtWarning(int(self._warnings.argmax())).name}). "
                    "Lower the gains, or raise --armature or --rate"
                )

    def _pd(self) -> Array:
        commanded = np.isfinite(self.targets)
        position, velocity, feedforward = np.where(commanded, self.targets, 0.0)
        spring = self.kp * (position - self.position) * commanded[0]
        return np.asarray((spring + self.kd * (velocity - self.velocity) + feedforward) * commanded.any(axis=0))

    def _spread(self, option: str, settings: Settings, values: Array) -> Array:
        for pattern, value in settings:
            values[np.isin(self.joints, select_joints([pattern], self.joints, option))] = value
        return values

    def _set_damping(self, damping: Settings, strength: Array) -> None:
        own = self.physics.dof_damping[self.dofs]
        given = self._spread("--damping", damping, np.full(len(own), np.nan))
        self.physics.dof_damping[self.dofs] = np.where(np.isnan(given), own, given)
        usual = 0 if self.physics.nu else _USUAL_EFFORT
        noted = np.isnan(given) & (own > _NOTED_DAMPING * np.where(np.isfinite(strength), strength, usual))
        if noted.any():
            self.notes.append(
                f"the model damps these joints, in N·m·s/rad: {self._listed(noted, own)}. The motors pay for that as "
                "friction. If it stands for a controller's kd, give --damping 0 and put it in the drive's kd or --kd"
            )

    def _set_armature(self, armature: Settings, default: Settings, has_rotor: NDArray[np.bool_]) -> None:
        physics, own = self.physics, self.physics.dof_armature[self.dofs]
        fallback = self._spread("--default-armature", default, np.where(has_rotor, np.nan, 0.0))
        known = self._spread("--armature", armature, np.where(own == 0, fallback, own))
        assumed = np.isnan(known)
        physics.dof_armature[self.dofs] = np.where(assumed, DEFAULT_ARMATURE, known)
        mujoco.mj_setConst(physics, self.data)
        shares = DEFAULT_ARMATURE / physics.dof_M0[self.dofs]
        if (noted := assumed & (shares > _NOTED_ARMATURE)).any():
            self.notes.append(
                f"the model gives no rotor inertia, and the assumed {DEFAULT_ARMATURE:g} kg·m² is this share of a "
                f"joint's inertia: {self._listed(noted, shares, '.0%')}. Give the true figures with --armature"
            )

    def _note_gravity_compensation(self) -> None:
        physics = self.physics
        if (lifted := np.flatnonzero(physics.body_gravcomp)).size and not physics.jnt_actgravcomp.all():
            names = listing(physics.body(body).name or f"body_{body}" for body in lifted)
            self.notes.append(f"the model's gravcomp carries these links, so the motors draw nothing for it: {names}")

    def _listed(self, which: NDArray[np.bool_], values: Array, form: str = ".3g") -> str:
        largest_first = [joint for joint in np.argsort(-values, kind="stable") if which[joint]]
        return listing((f"{self.joints[joint]} {values[joint]:{form}}" for joint in largest_first), 4)

    def _set_pose(self, pose: Settings, ids: list[int]) -> None:
        """Start inside the joint limits, since MuJoCo throws a joint that starts outside them."""
        low, high = np.where(self.physics.jnt_limited[ids], self.physics.jnt_range[ids].T, [[-np.inf], [np.inf]])
        position = self._spread("--pose", pose, np.clip(self.position, low, high))
        for name, value, least, most in zip(self.joints, position, low, high, strict=True):
            if not least <= value <= most:
                raise UserError(f"--pose: {value:g} is outside the limits of '{name}', {least:g} to {most:g}")
        self.data.qpos[self.coordinates] = position
        self._place_followers()

    def _place_followers(self) -> None:
        """Start each joint that is coupled to another, such as a URDF's mimic joint, where its leader puts it."""
        physics, position = self.physics, self.data.qpos
        for _ in (couplings := actuation.couplings(physics)):  # a leader may itself follow one that comes later
            before = position.copy()
            for coupling in couplings:
                follower, leader = physics.jnt_qposadr[[physics.eq_obj1id[coupling], physics.eq_obj2id[coupling]]]
                moved = np.polyval(physics.eq_data[coupling, 4::-1], position[leader] - physics.qpos0[leader])
                position[follower] = physics.qpos0[follower] + moved
            if np.array_equal(position, before):
                break
