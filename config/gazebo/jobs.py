"""The example worlds' jobs as controllers for `actuator_sim run`, which does them without Gazebo."""

import numpy as np

from actuator_sim import Targets


class Climb:
    """Drives rover.urdf straight on, gaining 1 m/s each second up to 1 m/s."""

    def __init__(self, robot):
        pass

    def __call__(self, state):
        return Targets(velocity=min(state.time, 1.0) / 0.1)


class Lift:
    """Holds arm.urdf straight out."""

    def __init__(self, robot):
        self.target = np.tile([1.57, 0.0], (robot.worlds, 1))

    def __call__(self, state):
        return self.target
