"""Gives each joint its rotor's inertia, for which SDF has no element, by adding it to the joint's child link.

A link that would still be too light is raised to 2·d·h + k·h², for the step h, the drive's stiffness k, and the greater
of its damping and the back-EMF's. Unlike a true rotor's, this inertia also turns with the joints before it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from actuator_sim.gazebo.bindings import binding
from actuator_sim.gazebo.components import Components
from actuator_sim.gazebo.joints import ModelJoint
from actuator_sim.pipeline import Pipeline
from actuator_sim.setup.joint_bench import Figures, JointBench

_CHAIN = 4.0
"""A link between two driven joints, with neighbours as light, needs this many times the inertia of a lone one."""
_NEAR_TOP = 0.999  # of the top speed, where the back-EMF's slope is taken


def stable_inertias(pipeline: Pipeline) -> Figures:
    """Return the inertia [kg·m² or kg] with which each joint bears its drive's gains and its back-EMF at ``rate``."""
    config = pipeline.config
    pipeline.step(0.0)
    bench = JointBench(
        config, dict(zip(pipeline.battery_names, pipeline.outputs.source_voltage[0].tolist(), strict=True))
    )
    pipeline.reset()
    top = np.nan_to_num(bench.top_speed(0.0))
    slope = np.divide(bench.effort(_NEAR_TOP * top), (1 - _NEAR_TOP) * top, out=np.zeros_like(top), where=top > 0)
    least = bench.least_inertia()
    for group in config.groups:
        if "implicit" in group.joint.column("effort_mode"):  # its gains are stable by themselves
            least[np.isin(pipeline.joint_names, group.joints)] = 0
    return _CHAIN * np.maximum(least, slope / (2 * config.settings.rate))


def add_rotors(
    pipeline: Pipeline, joints: Sequence[ModelJoint], components: Components, ecm: Any
) -> Iterator[tuple[bool, str]]:
    """Add each motor's ``armature``, or more if the joint would not be stable. Yield notes, with True for a warning."""
    armatures, added = pipeline.config.armatures(), []
    for joint, stable in zip(joints, stable_inertias(pipeline).tolist(), strict=True):
        armature = armatures.get(joint.name, 0.0)
        with components.link_description(ecm, joint.child) as link:
            mass = link.inertial().mass_matrix().mass()
            rotor = 0.0 if joint.sliding else _add_rotor(link, joint.child_axis, armature, stable)
        if rotor:
            added.append(f"{joint.name} {rotor:.3g}{' (for stability)' if rotor > armature else ''}")
        elif joint.sliding and (armature or mass < stable / _CHAIN):  # more mass would be more weight
            needs = f"its link has {mass:.3g} kg, and it is stable if it moves {stable / _CHAIN:.3g} kg"
            yield True, f"{joint.name} slides, so it gets no rotor inertia: {needs}. If it shakes, raise the rate"
    if added:
        yield False, f"added rotor inertia [kg·m²]: {', '.join(added)}"


def _add_rotor(link: Any, axis: Any, armature: float, stable: float) -> float:
    """Raise a link's inertia about an axis by ``armature``, or else to ``stable``. Return by how much [kg·m²]."""
    inertial = link.inertial()
    matrix, turned = inertial.mass_matrix(), inertial.pose().rot().rotate_vector_reverse(axis)
    direction = np.array([turned[index] for index in range(3)])
    moments = np.array([[matrix.moi()(row, column) for column in range(3)] for row in range(3)])
    if (rotor := max(armature, stable - float(direction @ moments @ direction))) > 0:
        matrix.set_moi(binding("gz.math").Matrix3d(*(moments + rotor * np.outer(direction, direction)).ravel()))
        inertial.set_mass_matrix(matrix)
        link.set_inertial(inertial)
    return rotor
