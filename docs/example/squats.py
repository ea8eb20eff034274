"""A controller that makes the demo's quadruped do deep, quick squats."""

import numpy as np


class Squats:
    period = 0.01  # s between calls

    def __init__(self, robot):
        # A knee bends twice as far as its thigh, so that the foot stays under the hip.
        shares = [1 if "thigh" in name else -2 if "calf" in name else 0 for name in robot.joint_names]
        self.shares = np.tile(shares, (robot.worlds, 1))

    def __call__(self, state):
        bend = 0.75 + 0.15 * (1 - np.cos(2 * np.pi * state.time / 0.6))  # rad
        return bend * self.shares  # target positions, (worlds, joints)
