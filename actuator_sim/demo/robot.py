"""A torque-controlled robot in MuJoCo, stepped a period at a time. Positions are in rad or m, efforts in N·m or N."""

from __future__ import annotations

from collections.abc import Sequence

import mujoco
import numpy as np
from numpy.typing import NDArray

from actuator_sim.config.patterns import select_joints
from actuator_sim.demo.model import Model
from actuator_sim.errors import UserError

Array = NDArray[np.float64]
Settings = Sequence[tuple[str, float]]
"""(shell pattern of joint names, value) pairs; later ones win."""

DEFAULT_ARMATURE = 0.01
"""Rotor inertia [kg·m²] of a joint whose file gives none. Without any, a light link is unstable under usual gains."""


class Robot:
    """The simulation. Write ``effort``, and ``targets`` for the robot's own PD, then call ``step``.

    With ``kp`` or ``kd``, each physics step applies ``kp·(q* − q) + kd·(v* − v) + feedforward + effort``, within the
    model's effort limits, to the joints that have had a command. Otherwise it applies ``effort`` as it is.
    """

    def __init__(
        self,
        model: Model,
        period: float,
        *,
        pose: Settings = (),
        height: float | None = None,
        armature: Settings = (),
        kp: Settings = (),
        kd: Settings = (),
    ) -> None:
        physics = self.physics = model.physics
        self.data = mujoco.MjData(physics)
        self.joints = model.joints
        self.has_pd = bool(kp or kd)
        count = len(self.joints)
        self.effort: Array = np.zeros(count)
        self.applied_effort: Array = np.zeros(count)
        """Mean over the last period."""
        self.targets: Array = np.full((3, count), np.nan)
        """Rows of position, velocity and feedforward. NaN is not commanded."""

        ids = [physics.joint(name).id for name in self.joints]
        self._coordinates, self._dofs = physics.jnt_qposadr[ids], physics.jnt_dofadr[ids]
        self._substeps = round(period / physics.opt.timestep)
        self._kp, self._kd = self._spread("--kp", kp, np.zeros(count)), self._spread("--kd", kd, np.zeros(count))
        self._limits = np.where(physics.jnt_actfrclimited[ids], physics.jnt_actfrcrange[ids].T, [[-np.inf], [np.inf]])
        own = physics.dof_armature[self._dofs]
        physics.dof_armature[self._dofs] = self._spread(
            "--armature", armature, np.where(own > 0, own, DEFAULT_ARMATURE)
        )
        mujoco.mj_setConst(physics, self.data)

        self.root = int(physics.body_rootid[physics.jnt_bodyid[ids[0]]])
        first = physics.body_jntadr[self.root]
        self.floating = bool(first >= 0 and physics.jnt_type[first] == mujoco.mjtJoint.mjJNT_FREE)
        self.base_frame: str = physics.body(self.root).name or "base_link"
        self._base = self.data.joint(first) if self.floating else None

        for name, coordinates in model.keyframe.items():
            self.data.joint(name).qpos = coordinates
        self._set_pose(pose, ids)
        if self._base is None:
            if height is not None:
                raise UserError("--height needs a floating base: add --floating-base")
        elif height is not None:
            self._base.qpos[2] = height
        elif pose or physics.joint(first).name not in model.keyframe:
            self._base.qpos[2] -= self._lowest_point()
        mujoco.mj_forward(physics, self.data)
        self.data.qacc[:] = 0  # at rest until the first step
        self._warnings = self.data.warning.number

    @property
    def position(self) -> Array:
        """Joint positions."""
        return np.asarray(self.data.qpos[self._coordinates])

    @property
    def velocity(self) -> Array:
        """Joint velocities."""
        return np.asarray(self.data.qvel[self._dofs])

    def base(self) -> tuple[Array, Array, Array, Array, Array]:
        """Return a floating base's position and orientation (x, y, z, w) in the world, then three vectors in its own
        frame: velocity, angular velocity, and what an accelerometer reads (9.81 m/s² upwards at rest)."""
        assert self._base is not None
        pose, twist = self._base.qpos.copy(), self._base.qvel.copy()
        rotation = np.empty(9)
        mujoco.mju_quat2Mat(rotation, pose[3:])
        to_base = rotation.reshape(3, 3).T
        specific_force = self._base.qacc[:3] - self.physics.opt.gravity
        return pose[:3], pose[[4, 5, 6, 3]], to_base @ twist[:3], twist[3:], to_base @ specific_force

    def step(self) -> None:
        """Advance one period."""
        started = self.data.time
        self.applied_effort[:] = 0
        for _ in range(self._substeps):
            effort = np.clip(self._pd() + self.effort, *self._limits) if self.has_pd else self.effort
            self.data.qfrc_applied[self._dofs] = effort
            self.applied_effort += effort / self._substeps
            mujoco.mj_step(self.physics, self.data)
            if self._warnings.any():
                raise UserError(
                    f"the simulation broke down after {started:.3f} s "
                    f"({mujoco.mjtWarning(int(self._warnings.argmax())).name}). "
                    "Lower the gains, or raise --armature or --rate"
                )

    def _pd(self) -> Array:
        commanded = np.isfinite(self.targets)
        position, velocity, feedforward = np.where(commanded, self.targets, 0.0)
        spring = self._kp * (position - self.position) * commanded[0]
        return np.asarray((spring + self._kd * (velocity - self.velocity) + feedforward) * commanded.any(axis=0))

    def _spread(self, option: str, settings: Settings, values: Array) -> Array:
        for pattern, value in settings:
            values[np.isin(self.joints, select_joints([pattern], self.joints, option))] = value
        return values

    def _set_pose(self, pose: Settings, ids: list[int]) -> None:
        """Start inside the joint limits, since MuJoCo throws a joint that starts outside them."""
        low, high = np.where(self.physics.jnt_limited[ids], self.physics.jnt_range[ids].T, [[-np.inf], [np.inf]])
        position = self._spread("--pose", pose, np.clip(self.position, low, high))
        for name, value, least, most in zip(self.joints, position, low, high, strict=True):
            if not least <= value <= most:
                raise UserError(f"--pose: {value:g} is outside the limits of '{name}', {least:g} to {most:g}")
        self.data.qpos[self._coordinates] = position

    def _lowest_point(self) -> float:
        """Return the height [m] of the robot's lowest colliding shape above the floor."""
        physics, data = self.physics, self.data
        mujoco.mj_kinematics(physics, data)
        floor = int(np.flatnonzero(physics.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE))[0])
        solid = (physics.geom_contype | physics.geom_conaffinity) != 0
        shapes = np.flatnonzero(solid & (physics.body_rootid[physics.geom_bodyid] == self.root))
        if not shapes.size:
            raise UserError("the robot has no collision shape to stand on. Supply its meshes, or give --height")
        return float(min(mujoco.mj_geomDistance(physics, data, floor, shape, 1e3, None) for shape in shapes))
