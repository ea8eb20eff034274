"""Leaves joints to Gazebo's controllers: bounds their effort by what the pack gives, and loads it with what they take.

In the pipeline, such a joint's drive passes on a feedforward, which is the effort that the joint took.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from actuator_sim.actuators.drives.pd import DrivePD
from actuator_sim.actuators.motors.shaft import FULL_DRAG_SPEED
from actuator_sim.config.blocks import Block
from actuator_sim.config.messages import Messages
from actuator_sim.config.schema import Config, Group, Resolved
from actuator_sim.config.settings import NO_PASS_THROUGH
from actuator_sim.errors import ConfigError
from actuator_sim.gazebo.bindings import binding
from actuator_sim.gazebo.components import FORCE_COMMAND, VELOCITY_COMMAND, Components
from actuator_sim.gazebo.joints import ModelJoint
from actuator_sim.loop.routes import JointArrays
from actuator_sim.pipeline import Pipeline
from actuator_sim.setup.joint_bench import changed

_BEYOND = 0.01  # a joint at its bound asks for this share more, so that the pipeline names what limits it
_TINY = 1e-6  # N·m or rad/s
_AT_STOP = 1e-4  # rad


def for_gazebo(config: Config, mode: str) -> tuple[Config, list[str]]:
    """Return the set-up as it runs in this mode, and the joints that are left to Gazebo's controllers."""
    left = [group for group in config.groups if mode == "bounds" or group.command_interfaces == ()]
    settings = replace(config.settings, effort_source="model", effort_output="total", **NO_PASS_THROUGH)
    if mode == "bounds":  # a ramp would scale the load, and not the bounds
        settings = replace(settings, engage_time=0.0)
    if left:  # each step's load is needed
        settings = replace(settings, tick="state")
    groups = tuple(_passing_on(group) if group in left else group for group in config.groups)
    bounded = [joint for group in left for joint in group.joints]
    base = config.base if config.base and set(config.base.wheels).isdisjoint(bounded) else None
    changed_config = replace(config, settings=settings, groups=groups, base=base, messages=Messages())
    gone = config.keys().keys() - changed_config.keys().keys()
    drives = tuple(f"{group.drive.block.path}." for group in left)
    for event in config.script:
        if event.parameter in gone or event.parameter.startswith(drives):
            raise ConfigError(f"script.{event.name}: {event.parameter} does not act on joints that Gazebo controls")
    return changed_config, bounded


def _passing_on(group: Group) -> Group:
    block = Block(group.drive.block.path, DrivePD, {"kp": 0.0, "kd": 0.0}, group.joints)
    drive, joint = Resolved(block, block.resolve(())), changed(group.joint, effort_mode="explicit")
    return replace(group, drive=drive, joint=joint, input_processors=(), command_interfaces=None)


class BoundedJoint:
    """Efforts are in N·m, or N. ``low`` and ``high`` are the bounds of the last step, at the joint."""

    def __init__(self, joint: ModelJoint, components: Components, rubs: bool) -> None:
        self._joint, self._components, self._rubs, axis = joint, components, rubs, joint.axis
        self._entity, self._direction = joint.handle.entity(), [axis.xyz()[index] for index in range(3)]
        self._damping, self._friction = axis.damping(), axis.friction()
        self._stiffness, self._reference = axis.spring_stiffness(), axis.spring_reference()
        self._stops = axis.lower() + _AT_STOP, axis.upper() - _AT_STOP
        self._most = axis.effort() if axis.effort() >= 0 else math.inf
        self._math = binding("gz.math")
        self._pair, self._set_limits = self._math.Vector2d, joint.handle.set_effort_limits
        self.reset()

    def reset(self) -> None:
        """Forget the last step."""
        self._low = self._high = self._forced = self._lost = self._asked = 0.0

    def demand(self, position: float, velocity: float) -> float:
        """Return the effort to ask of the motor: what the joint took, or its controller's force where that is known."""
        components, low, high = self._components, self._low, self._high
        force = components.command(self._entity, FORCE_COMMAND)
        if force and math.isfinite(force):
            effort = force + self._forced
        else:
            # The joint's own damper, spring and friction are part of what it transmits.
            effort = components.transmitted(self._entity, self._direction, self._joint.sliding) + self._forced
            effort += self._damping * velocity + self._stiffness * (position - self._reference)
            if abs(velocity) > _TINY:
                effort += math.copysign(self._friction, velocity)
            if force is None and not self._stops[0] < position < self._stops[1]:  # and so is a stop's reaction
                speed = components.command(self._entity, VELOCITY_COMMAND) or 0.0
                if speed and (speed > 0) == (position >= self._stops[1]):
                    effort = high if speed > 0 else low
            if effort >= high - _TINY and high > low:
                effort = high + _BEYOND * abs(high)
            elif effort <= low + _TINY:
                effort = low - _BEYOND * abs(low)
        self._asked = min(max(effort, -self._most), self._most) + self._lost
        return self._asked

    def bound(self, ecm: Any, least: float, most: float, effort: float, velocity: float) -> None:
        """Bound the next step by the motor's ``least`` and ``most``. ``effort`` is the pipeline's, after friction."""
        if self._rubs:  # at rest the controller holds the joint, so friction fades as a motor's drag does
            self._lost = (min(max(self._asked, least), most) - effort) * min(abs(velocity) / FULL_DRAG_SPEED, 1.0)
        limit = self._most
        low = self._low = min(max(least - self._lost, -limit), limit)
        high = self._high = min(max(most - self._lost, -limit), limit)
        # A motor that outruns its supply must brake. DART's bounds have to hold 0, so that part acts on the links.
        forced = self._forced = low if low > 0 else high if high < 0 else 0.0
        if forced:
            self._push(ecm, forced)
        self._set_limits(ecm, [self._pair(low - forced, high - forced)])

    def _push(self, ecm: Any, effort: float) -> None:
        joint, nothing = self._joint, self._math.Vector3d()
        vector = joint.world_axis(ecm) * effort
        for link, share in ((joint.child, vector), (joint.parent, -vector)):
            if link is not None:
                link.add_world_wrench(ecm, *((share, nothing) if joint.sliding else (nothing, share)))


class Bounds:
    """All such joints of a pipeline. ``joints`` are the pipeline's, and ``names`` those that Gazebo controls."""

    def __init__(
        self, pipeline: Pipeline, joints: Sequence[ModelJoint], names: Sequence[str], components: Components
    ) -> None:
        rubbing = {name for group in pipeline.config.groups if group.friction for name in group.joints}
        self.joints = [
            (column, BoundedJoint(joint, components, joint.name in rubbing))
            for column, joint in enumerate(joints)
            if joint.name in names
        ]
        ordered, outputs = [joint.name for joint in joints if joint.name in names], pipeline.outputs
        self._outputs = outputs.min_effort[0].data, outputs.max_effort[0].data, outputs.effort[0].data
        self.command = JointArrays(ordered, {"effort": np.zeros(len(ordered))})
        self._demands: Any = self.command.values["effort"].data
        pipeline.step(0.0)
        blind = [joints[column].name for column, _ in self.joints if math.isnan(outputs.max_effort[0, column])]
        pipeline.reset()
        if blind:
            raise ConfigError(
                f"a clamp of your own hides the range of effort of {', '.join(blind)}: use the mode efforts"
            )

    def read(self, positions: Any, velocities: Any) -> None:
        """Write what each joint asks for into ``command``. The arguments have an entry for each of the pipeline's."""
        for place, (column, joint) in enumerate(self.joints):
            self._demands[place] = joint.demand(positions[column], velocities[column])

    def write(self, ecm: Any, velocities: Any) -> None:
        """Bound each joint by the pipeline's last tick."""
        least, most, effort = self._outputs
        for column, joint in self.joints:
            joint.bound(ecm, least[column], most[column], effort[column], velocities[column])
