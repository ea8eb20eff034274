"""Gives every link a mass and an inertia that MuJoCo takes, as near as can be to what its file says."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from actuator_sim.errors import UserError
from actuator_sim.report.output import listing

_LEAST_MASS = 1e-9
"""kg, for a link that has none."""
_LEAST_MOMENT = 1e-12
"""kg·m². MuJoCo refuses a principal moment below 1e-14."""
_ROUNDING = 1e-9
"""Share of a link's moments by which a mended one stays clear of being refused."""


def mend_inertias(spec: Any) -> list[str]:
    """Mend the stated inertias that no rigid body can have, and return notes for the user."""
    changes, has_mass = {}, _carry_mass(spec, by_shapes=True)
    for body in spec.bodies[1:]:
        if not body.explicitinertial:
            continue
        if not 0 <= body.mass < np.inf:
            raise UserError(f"link '{body.name}' has a mass of {body.mass:g} kg")
        if change := _mend(body):
            changes[body.name] = change
        if body.joints:
            body.mass = max(body.mass, _LEAST_MASS)
    notes = []
    if changes:
        largest_first = sorted(changes, key=changes.__getitem__, reverse=True)
        notes.append(
            "mended inertias that no rigid body can have, by raising moments by at most this many kg·m²: "
            + listing(f"{name} {changes[name]:.2g}" for name in largest_first)
        )
    if idle := [joint.name for joint in spec.joints if not has_mass[joint.parent.name]]:
        notes.append(f"these joints move no mass, so their armature is all their inertia: {listing(idle)}")
    return notes


def state_urdf_masses(spec: Any) -> list[str]:
    """Make each link with no ``<inertial>`` weightless, as ROS has it, where MuJoCo would fill its shapes with water.

    Where that would leave a joint nothing to move, the shapes' mass stays. Returns notes for the user.
    """
    has_mass, guessed = _carry_mass(spec, by_shapes=False), []
    for body in spec.bodies[1:]:
        if body.explicitinertial:
            continue
        mover = body
        while not mover.joints and mover.name != "world":
            mover = mover.parent
        if not has_mass[mover.name] and any(geom.contype for geom in body.geoms):
            guessed.append(body.name)
        else:
            body.explicitinertial, body.ipos = True, [0, 0, 0]
    note = "these links state no mass, so their collision shapes are taken as solid, at 1000 kg/m³: "
    return [note + listing(guessed)] if guessed else []


def _carry_mass(spec: Any, *, by_shapes: bool) -> dict[str, bool]:
    """Return whether each link or any beyond it has a mass: a stated one or, with ``by_shapes``, that of its shapes."""
    found: dict[str, bool] = {}
    for body in reversed(spec.bodies):  # a link comes after its parent
        own = body.mass > 0 if body.explicitinertial else by_shapes and bool(body.geoms)
        found[body.name] = own or any(found[child.name] for child in body.bodies)
    return found


def _mend(body: Any) -> float:
    """Give ``body`` principal moments that MuJoCo takes. Return the most [kg·m²] that one rose, or 0 if by rounding."""
    full = not np.isnan(body.fullinertia[0])
    tensor = body.fullinertia[[0, 3, 4, 3, 1, 5, 4, 5, 2]].reshape(3, 3) if full else np.diag(body.inertia)
    if not np.isfinite(tensor).all():
        raise UserError(f"link '{body.name}' has an inertia that is not finite")
    moments, axes = np.linalg.eigh(tensor) if full else (body.inertia.copy(), np.eye(3))
    margin = _LEAST_MOMENT + _ROUNDING * np.abs(moments).sum()
    mended = _nearest_possible(moments, margin)
    if mended is moments:
        return 0.0
    if full:
        body.fullinertia = ((axes * mended) @ axes.T)[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
    else:
        body.inertia = mended
    change = float((mended - moments).max())
    return change if change > 3 * margin else 0.0


def _nearest_possible(moments: NDArray[np.float64], margin: float) -> NDArray[np.float64]:
    """Each moment is the sum of the mass's spread (∫x² dm) along the other two axes, and no spread can be negative."""
    spreads = moments.sum() / 2 - moments
    if spreads.min() >= margin:
        return moments
    spreads = np.maximum(spreads, margin)
    return np.asarray(spreads.sum() - spreads)
