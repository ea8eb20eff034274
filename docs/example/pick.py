"""A controller that makes arm.urdf pick and place: it swings out low, lifts, and comes back."""

import numpy as np

POSES = np.array([[0.0, 0.0, 0.0], [0.9, 0.2, -0.4], [0.9, 0.0, -0.2], [0.9, 1.3, -0.4], [0.0, 0.9, -1.0]])  # rad


class Pick:
    period = 0.01  # s between calls

    def __init__(self, robot):
        self.poses = [np.tile(pose, (robot.worlds, 1)) for pose in POSES]  # a row for each copy of the robot

    def __call__(self, state):
        move, share = divmod(state.time, 1.0)  # one move a second
        start, end = self.poses[int(move) % len(POSES)], self.poses[int(move + 1) % len(POSES)]
        return start + (end - start) * (1 - np.cos(np.pi * share)) / 2  # target positions
