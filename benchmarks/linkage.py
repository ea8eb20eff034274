"""A newton model of coupled joints, whose inertia the implicit mode needs."""

from __future__ import annotations

import newton
import numpy as np
import warp as wp


def build_model(joints: int, worlds: int) -> newton.Model:
    """Return ``worlds`` chains of 1 kg links, on the default device."""
    robot, parent, chain = newton.ModelBuilder(), -1, []
    for number in range(joints):
        link = robot.add_link(mass=1.0, inertia=wp.mat33(np.eye(3) * 0.01), com=wp.vec3(0.1, 0.0, 0.0))
        frame = wp.transform((0.2, 0.0, 0.0), wp.quat_identity())
        axis = wp.vec3(np.eye(3)[1 + number % 2])
        chain.append(robot.add_joint_revolute(parent, link, axis=axis, parent_xform=frame, armature=0.05))
        parent = link
    robot.add_articulation(chain)
    builder = newton.ModelBuilder()
    builder.replicate(robot, worlds)
    return builder.finalize()
