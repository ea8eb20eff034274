"""The walking policies of the shared data, as a user would write them. They walk straight ahead."""

from pathlib import Path

import numpy as np
import onnxruntime

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data" / "policies"


def network(robot):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(FOLDER / robot / "policy.onnx", options)


def gravity(orientation):
    w, x, y, z = orientation.T
    return np.stack([2 * (w * y - x * z), -2 * (w * x + y * z), 2 * (x * x + y * y) - 1], axis=1)


class Go1:
    period = 0.02
    home = np.array([0.1, 0.9, -1.8, -0.1, 0.9, -1.8] * 2)
    lever = np.cross(np.eye(3), [-0.01592, -0.06659, -0.00617])  # from the base's origin to its sensor

    def __init__(self, robot):
        self.network = network("go1")
        self.action = np.zeros((robot.worlds, 12))
        self.command = np.tile([1.0, 0, 0], (robot.worlds, 1))

    def __call__(self, state):
        turning = state.base_angular_velocity
        speed = state.base_linear_velocity + (turning[:, :, None] * self.lever).sum(axis=1)
        joints = state.position - self.home, state.velocity, self.action
        seen = np.hstack([speed, turning, gravity(state.base_orientation), *joints, self.command])
        (self.action,) = self.network.run(None, {"obs": seen.astype(np.float32)})
        return self.home + 0.5 * self.action


class G1:
    period = 0.02
    home = np.array([-0.1, 0, 0, 0.3, -0.2, 0] * 2)

    def __init__(self, robot):
        self.network = network("g1")
        self.action = np.zeros((robot.worlds, 12))
        self.hidden, self.cell = np.zeros((2, robot.worlds, 64), np.float32)
        self.command = np.tile(np.multiply([1.0, 0, 0], [2, 2, 0.25]), (robot.worlds, 1))

    def __call__(self, state):
        phase = np.full((len(self.action), 1), 2 * np.pi * state.time / 0.8)
        base = 0.25 * state.base_angular_velocity, gravity(state.base_orientation)
        joints = state.position - self.home, 0.05 * state.velocity, self.action
        seen = np.hstack([*base, self.command, *joints, np.sin(phase), np.cos(phase)])
        inputs = {"obs": seen.astype(np.float32), "h_in": self.hidden, "c_in": self.cell}
        self.action, self.hidden, self.cell = self.network.run(["actions", "h_out", "c_out"], inputs)
        return self.home + 0.25 * self.action
