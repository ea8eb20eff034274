"""The numbers of a scene that a sweep can vary: ``slope``, ``payload.LINK``, ``push`` and ``push.N``."""

from __future__ import annotations

import math
from dataclasses import replace

from actuator_sim.errors import UserError, counted
from actuator_sim.plant.scene import Payload, Scene

SCENE_UNITS = {"slope": "°", "payload": "kg", "push": "N"}


def is_scene_key(name: str) -> bool:
    """Return whether a name of ``--vary`` or ``--find`` is meant for the scene, and not for a parameter."""
    return name == "slope" or name.partition(".")[0] in ("payload", "push")


def with_value(scene: Scene, name: str, value: float) -> Scene:
    """Return the scene with one number changed. A payload keeps its place, and a push its time and direction."""
    kind, _, which = name.partition(".")
    if isinstance(value, bool):
        raise UserError(f"{name} takes numbers")
    if kind == "slope":
        return replace(scene, slope=float(value))
    return _with_payload(scene, which, float(value)) if kind == "payload" else _with_push(scene, which, value)


def _with_payload(scene: Scene, link: str, mass: float) -> Scene:
    if not link:
        raise UserError("name the link that carries the payload, as in payload.gripper")
    given = [one for one in scene.payload if one.link == link]
    if len(given) > 1:
        raise UserError(f"{link} has {len(given)} payloads, so it is not clear which one to vary")
    payloads = [replace(one, mass=mass) if one.link == link else one for one in scene.payload]
    return replace(scene, payload=payloads if given else [*payloads, Payload(link, mass)])


def _with_push(scene: Scene, number: str, strength: float) -> Scene:
    pushes = list(scene.push)
    if not pushes:
        raise UserError("give the push's time and direction with --push, such as --push 2=0,1,0")
    places = {str(place + 1): place for place in range(len(pushes))}
    if number and number not in places:
        raise UserError(f"write push for all pushes, or push.N for the Nth; there is {counted(len(pushes), '--push')}")
    for place in [places[number]] if number else places.values():
        if not (length := math.hypot(*pushes[place].force)):
            raise UserError("a --push of 0,0,0 has no direction")
        pushes[place] = replace(pushes[place], force=tuple(part / length * strength for part in pushes[place].force))
    return replace(scene, push=pushes)
