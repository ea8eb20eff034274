"""The example controller, as a class that ``actuator_sim run`` and ``actuator_sim controller`` both take."""

from __future__ import annotations

import numpy as np

from actuator_sim.demo.gait import COMMAND_PERIOD, Squats
from actuator_sim.plant.controller import RobotInfo, RobotState, Targets


class SquatController:
    """Plays the routine of `gait` in every world."""

    period = COMMAND_PERIOD

    def __init__(self, robot: RobotInfo) -> None:
        self._routine, self._worlds = Squats(robot.joint_names), robot.worlds

    def __call__(self, state: RobotState) -> Targets:
        """Return target positions and velocities."""
        return Targets(*(np.tile(row, (self._worlds, 1)) for row in self._routine(state.time)))
