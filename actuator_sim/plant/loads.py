"""Payloads and pushes: finds the links that they name, and puts them into a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import mujoco
import numpy as np

from actuator_sim.errors import UserError, suggest
from actuator_sim.plant.actuation import Array
from actuator_sim.plant.scene import Payload, Push

_RADIUS = 1e-3
"""Of gyration [m]: MuJoCo wants every mass to have some inertia."""


def add_loads(spec: Any, payloads: Sequence[Payload], pushed: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Add the payloads to a model. Return the body that each name in ``pushed`` stands for, and notes for the user."""
    if not payloads and not pushed:
        return {}, []
    spec.compiler.fusestatic = False  # or a link that is fixed to another would be gone
    for number, body in enumerate(spec.bodies):
        body.name = body.name or f"body_{number}"
    physics, notes = spec.copy().compile(), []
    if payloads and spec.compiler.settotalmass > 0:
        raise UserError("--payload: the model's settotalmass would scale the payload away. Take that out of the file")
    for payload in payloads:
        link, centre = _find_link(physics, payload.link, "--payload")
        place = centre if payload.place is None else np.array(payload.place)
        if link != payload.link:
            notes.append(f"the payload '{payload.link}' is on the link {link}")
        if payload.mass:
            inertia = [payload.mass * _RADIUS**2] * 3
            spec.body(link).add_body(pos=place, ipos=[0, 0, 0], mass=payload.mass, inertia=inertia, explicitinertial=1)
    return {name: _find_link(physics, name, "--push")[0] for name in pushed}, notes


def _find_link(physics: Any, name: str, option: str) -> tuple[str, Array]:
    """Return the body that a link, a site or a joint of this name stands for, and the point [m] in its frame."""
    kinds = mujoco.mjtObj
    body, site, link, joint = (
        mujoco.mj_name2id(physics, kind, text)
        for kind, text in (
            (kinds.mjOBJ_BODY, name),
            (kinds.mjOBJ_SITE, name),
            (kinds.mjOBJ_BODY, f"{name}_link"),
            (kinds.mjOBJ_JOINT, name),
        )
    )
    if body < 0 <= site:
        body, point = physics.site_bodyid[site], physics.site_pos[site]
    else:
        body = body if body >= 0 else link if link >= 0 else physics.jnt_bodyid[joint] if joint >= 0 else -1
        if body < 0:
            links = [physics.body(number).name for number in range(1, physics.nbody)]
            raise UserError(f"{option}: the model has no link, site or joint '{name}'. {suggest(name, links)}")
        point = physics.body_ipos[body]
    if not physics.body_weldid[body]:
        raise UserError(f"{option}: '{name}' is fixed to the world, so no motor would feel it. Name a link that moves")
    return physics.body(body).name, point.copy()


def push_schedule(
    physics: Any, pushes: Sequence[Push], bodies: Mapping[str | None, int], to_floor: Array, period: float
) -> dict[int, Array]:
    """Return MuJoCo's ``xfrc_applied`` for each tick at which it changes. ``bodies`` has each push's link.

    A push lasts whole ticks, and keeps its impulse. ``to_floor`` turns a vector from the world's frame to the model's.
    """
    spans = []
    for push in pushes:
        if push.link not in bodies:
            raise UserError("--push: the base is fixed, so name the link to push, as in 2=0,60,0@hand")
        start, ticks = round(push.time / period), max(1, round(push.duration / period))
        force = to_floor @ push.force * push.duration / (ticks * period)
        spans.append((start, start + ticks, bodies[push.link], force))
    schedule = {tick: np.zeros((physics.nbody, 6)) for span in spans for tick in span[:2]}
    for tick, forces in schedule.items():
        for start, end, body, force in spans:
            forces[body, :3] += force * (start <= tick < end)
    return schedule
