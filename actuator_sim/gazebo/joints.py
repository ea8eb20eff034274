"""A model's joints by name, with what its description says of each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from actuator_sim.errors import ConfigError, suggest
from actuator_sim.gazebo.bindings import binding

_SLIDES = {"REVOLUTE": False, "CONTINUOUS": False, "PRISMATIC": True}


@dataclass(frozen=True)
class ModelJoint:
    """``handle``, ``child`` and ``parent`` are Gazebo's joint and links; the world as a parent is ``None``."""

    name: str
    handle: Any
    child: Any
    parent: Any
    sliding: bool
    axis: Any
    """The ``<axis>`` element, in the joint's frame."""
    child_axis: Any
    """Its direction in the child link's frame."""

    def world_axis(self, ecm: Any) -> Any:
        """Return its present direction in the world."""
        return self.child.world_pose(ecm).rot().rotate_vector(self.child_axis)


def find_joints(model: Any, ecm: Any, names: Sequence[str]) -> list[ModelJoint]:
    """Return the joints of these names. One in a nested model is ``inner::name``, or ``name`` if that is unique."""
    sim, known, problems, found = binding("gz.sim"), dict(_walk(model, ecm, "")), [], []
    for name in names:
        fitting = [name] if name in known else [scoped for scoped in known if scoped.endswith(f"::{name}")]
        if len(fitting) != 1:
            movable = [scoped for scoped, (_, joint) in known.items() if joint.type(ecm).name in _SLIDES]
            cause = "several joints" if fitting else "no joint"
            problems.append(f"joints: the model has {cause} named {name!r}. {suggest(name, fitting or movable)}")
            continue
        owner, joint = known[fitting[0]]
        if (kind := joint.type(ecm).name) not in _SLIDES:
            problems.append(f"joints: {name!r} is {kind.lower()}, and must be revolute, continuous or prismatic")
            continue
        child, parent = (_link(sim, owner, ecm, link(ecm)) for link in (joint.child_link_name, joint.parent_link_name))
        axis = joint.axis(ecm)[0]
        child_axis = joint.pose(ecm).rot().rotate_vector(axis.xyz())
        found.append(ModelJoint(name, joint, child, parent, _SLIDES[kind], axis, child_axis))
    if problems:
        raise ConfigError(*problems)
    return found


def _walk(model: Any, ecm: Any, scope: str) -> Iterator[tuple[str, tuple[Any, Any]]]:
    """Yield each joint's scoped name, with its model and itself."""
    sim = binding("gz.sim")
    for joint in map(sim.Joint, model.joints(ecm)):
        yield scope + joint.name(ecm), (model, joint)
    for inner in map(sim.Model, model.models(ecm)):
        yield from _walk(inner, ecm, f"{scope}{inner.name(ecm)}::")


def _link(sim: Any, model: Any, ecm: Any, scoped: str) -> Any:
    *scopes, name = scoped.split("::")
    for scope in scopes:
        model = next(inner for inner in map(sim.Model, model.models(ecm)) if inner.name(ecm) == scope)
    link = sim.Link(model.link_by_name(ecm, name))
    return link if link.valid(ecm) else None
