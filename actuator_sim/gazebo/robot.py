"""One model in Gazebo with its pipeline: from the joints' states to their efforts or bounds, in each step."""

from __future__ import annotations

import math
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import numpy as np

from actuator_sim.config.keys import merge
from actuator_sim.config.load import load_given
from actuator_sim.errors import ConfigError, counted
from actuator_sim.gazebo.bindings import binding
from actuator_sim.gazebo.bounds import Bounds, for_gazebo
from actuator_sim.gazebo.components import Components
from actuator_sim.gazebo.joints import find_joints
from actuator_sim.gazebo.options import Options
from actuator_sim.gazebo.ros_link import RosLink, RosNode
from actuator_sim.gazebo.rotors import add_rotors
from actuator_sim.loop.routes import LARGEST, JointArrays
from actuator_sim.offline.variants import override
from actuator_sim.pipeline import Pipeline
from actuator_sim.pipeline.runner import quiet_warp

_MICROSECOND = timedelta(microseconds=1)
_FIRST_TICKS = 2  # in which the world's step is checked; later, a long one is a seek


class _State(JointArrays):
    """``positions`` and ``velocities`` are views of the arrays, whose items are quick to read and write."""

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(names, {"position": np.zeros(len(names)), "velocity": np.zeros(len(names))})
        self.positions: Any = self.arrays[0].data
        self.velocities: Any = self.arrays[1].data

    def is_ordinary(self) -> bool:
        """Tell without NumPy, which is slow on a few numbers."""
        return math.hypot(*self.positions, *self.velocities) < LARGEST


class Robot:
    """Raises `UserError` for what a user can put right."""

    def __init__(self, model: Any, ecm: Any, options: Options) -> None:
        self.model, self._ros = model, RosNode(options)
        given, logger = self._ros.given, self._ros.node.get_logger()
        config = load_given(given)
        changes = {key: one for text in options.sets for key, one in override(text, config, given.values).items()}
        config = load_given(given, changes) if changes else config
        for warning in config.warnings():
            logger.warning(warning)
        if any(key.startswith("messages.") for key in given.values):
            logger.warning("messages: is not used inside Gazebo, where commands come on the node's usual topics")
        config, bounded = for_gazebo(config, options.mode)
        names = config.settings.joints
        self._joints = find_joints(model, ecm, names)
        quiet_warp()
        self._pipeline = pipeline = Pipeline(config, statistics=True, note_refusals=True)
        self._bounds = None
        if self._joints and (bounded or options.add_rotor_inertia):
            components = Components(ecm, model)
            for doubtful, note in (
                add_rotors(pipeline, self._joints, components, ecm) if options.add_rotor_inertia else ()
            ):
                if doubtful:
                    logger.warning(note)
                else:
                    logger.info(note)
            self._bounds = Bounds(pipeline, self._joints, bounded, components) if bounded else None
        self._link = RosLink(self._ros.node, pipeline, merge(given.values, changes), len(bounded) < len(names))
        self._state = _State(names)
        self._efforts = pipeline.outputs.effort[0].data
        self._readers = [(joint.handle.position, joint.handle.velocity) for joint in self._joints]
        self._forces = [
            (column, joint.handle.set_force) for column, joint in enumerate(self._joints) if joint.name not in bounded
        ]
        self._bounded, self._longest_step = bounded, timedelta(seconds=1.01 / config.settings.rate)
        self._ask_for_states(ecm)
        size = f"{counted(len(names), 'joint')} and {counted(len(config.batteries), 'battery', 'batteries')}"
        logger.info(f"ready: {size} on {pipeline.device}, in the mode {options.mode}")

    def step(self, info: Any, ecm: Any) -> None:
        """Tick, unless Gazebo is paused."""
        link, loop, bounds = self._link, self._link.loop, self._bounds
        now, wall = info.sim_time // _MICROSECOND * 1000 or 1, link.wall()  # to the loop, 0 means no clock
        # A world that starts paused gets one tick, in which no time passes, so that its battery can be read.
        ticks = not (info.paused and loop.has_time) and self._read_states(ecm)
        if not (ticks or loop.has_time):
            return
        with np.errstate(all="ignore"):
            link.listen(now, wall)
            if bounds:
                if ticks:
                    bounds.read(self._state.positions, self._state.velocities)
                loop.on_command(bounds.command, now)
            if ticks:
                self._tick(ecm, now, info.dt)
                link.health.note_tick(link.wall() - wall)
            link.do_chores(now, wall)

    def reset(self) -> None:
        """Start again as at first: charge, heat, trips and the script, with no command and no ramp."""
        self._link.loop.reset()
        self._pipeline.reset()
        self._pipeline.restart_control()
        for _, joint in self._bounds.joints if self._bounds else ():
            joint.reset()

    def close(self) -> None:
        """Leave the ROS graph."""
        self._ros.close()

    def _tick(self, ecm: Any, now: int, step: timedelta) -> None:
        loop = self._link.loop
        if step > self._longest_step and loop.ticks < _FIRST_TICKS:
            self._refuse_step(step)
        self._state.stamp = now
        loop.on_state(self._state, now)
        if now >= loop.deadline:
            loop.poll(now)
        if self._bounds:
            self._bounds.write(ecm, self._state.velocities)
        for column, set_force in self._forces:
            set_force(ecm, [self._efforts[column]])

    def _read_states(self, ecm: Any) -> bool:
        """Return whether there are any. The physics reports them from the step after the one that asked."""
        positions, velocities = self._state.positions, self._state.velocities
        for column, (read_position, read_velocity) in enumerate(self._readers):
            position, velocity = read_position(ecm), read_velocity(ecm)
            if not (position and velocity):
                self._ask_for_states(ecm)
                return False
            positions[column], velocities[column] = position[0], velocity[0]
        return True

    def _ask_for_states(self, ecm: Any) -> None:
        for joint in self._joints:
            joint.handle.enable_position_check(ecm, True)
            joint.handle.enable_velocity_check(ecm, True)
            if joint.name in self._bounded:
                joint.handle.enable_transmitted_wrench_check(ecm, True)
                joint.handle.set_effort_limits(ecm, [binding("gz.math").Vector2d(0, 0)])

    def _refuse_step(self, step: timedelta) -> None:
        seconds, rate = step.total_seconds(), self._pipeline.config.settings.rate
        raise ConfigError(
            f"rate: {rate:g} Hz is more than the world's, which steps by {seconds:g} s. "
            f"Set rate to {1 / seconds:g}, or the world's max_step_size to {1 / rate:g}"
        )
