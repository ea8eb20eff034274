"""The calls that Gazebo makes, and what becomes of an error in them."""

from __future__ import annotations

import os
import sys
import traceback
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

from actuator_sim.errors import UserError
from actuator_sim.gazebo.bindings import binding, shield_ros_wheels
from actuator_sim.gazebo.options import read_options

if TYPE_CHECKING:
    from actuator_sim.gazebo.robot import Robot


class ActuatorSystem:
    """Any error ends Gazebo with status 1. Gazebo itself would log it and run on, with motors that never tire."""

    _running: ClassVar[set[ActuatorSystem]] = set()

    def __init__(self) -> None:
        self._robot: Robot | None = None
        self._name = ""

    def configure(self, entity: int, element: Any, ecm: Any, events: Any) -> None:
        """Set up the model that holds the plugin."""
        try:
            model = binding("gz.sim").Model(entity)
            if not model.valid(ecm):
                raise UserError("the plugin belongs inside a <model> or its <include>, and not in the <world>")
            self._name = model.name(ecm)
            options = read_options(
                element.to_string(""), self._name, [element.file_path(), model.source_file_path(ecm)]
            )
            for other in list(self._running):  # this model may replace one that went in the last step
                other._leave_if_removed(ecm)
            shield_ros_wheels()
            try:
                from actuator_sim.gazebo.robot import Robot
            except ImportError as error:
                remedy = "source ROS 2, and start Gazebo with `actuator_sim gazebo` (see docs/how-to/gazebo.md)"
                raise UserError(f"Gazebo's Python lacks a package ({error}): {remedy}") from error
            self._robot = Robot(model, ecm, options)
            self._running.add(self)
        except Exception as error:
            self._end_gazebo(error)

    def pre_update(self, info: Any, ecm: Any) -> None:
        """Tick for the step that the physics is about to take."""
        try:
            self._leave_if_removed(ecm)
            if self._robot:
                self._robot.step(info, ecm)
        except Exception as error:
            self._end_gazebo(error)

    def reset(self, info: Any, ecm: Any) -> None:
        """Go back to the initial state, with the world."""
        try:
            if self._robot:
                self._robot.reset()
        except Exception as error:
            self._end_gazebo(error)

    def shutdown(self) -> None:
        """Leave the ROS graph, because the model has been removed or Gazebo ends."""
        if self._robot:
            self._robot.close()
            self._robot = None
            self._running.discard(self)

    def _leave_if_removed(self, ecm: Any) -> None:
        if self._robot and not self._robot.model.valid(ecm):
            self.shutdown()

    def _end_gazebo(self, error: Exception) -> NoReturn:
        if not isinstance(error, UserError | OSError):
            traceback.print_exception(error)
        where = f", model '{self._name}'" if self._name else ""
        print(f"actuator_sim.gazebo{where}: {error}\nGazebo ends here.", file=sys.stderr, flush=True)
        os._exit(1)  # Gazebo catches SystemExit, and its Python has no call that stops the server
