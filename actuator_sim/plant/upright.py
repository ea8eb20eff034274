"""What it takes for a free robot to count as fallen. Lengths are in m, and angles in degrees."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from actuator_sim.plant.robot import Robot

MAX_TILT = 60.0
"""From its first attitude, past which a free body has fallen."""
LOWEST_SHARE = 0.3
"""It has also fallen if its centre of mass sinks under this share of its standing height.

A quadruped's deepest squat is at about 0.4, and one that has gone limp lies under 0.2.
"""
LOOK_PERIOD = 0.02
"""A fall is looked for at least this often [s]."""
SANK = "the robot fell: its centre of mass sank too low (--min-height)"


def tipped(max_tilt: float) -> str:
    """Return the cause of a fall by tilting."""
    return f"the robot fell: it tilted by more than {max_tilt:g}° (--max-tilt)"


def least_height(standing: float, min_height: float | None) -> float:
    """Return the height under which a robot has fallen, for the option ``--min-height``."""
    return LOWEST_SHARE * standing if min_height is None else min_height or -math.inf


class Stance:
    """A free robot as it is at the start. ``up`` and its ``centre`` of mass are in the base's frame.

    ``floor`` is the floor's height in the model, and ``standing`` that of the centre above the robot's lowest point.
    """

    def __init__(self, robot: Robot) -> None:
        import mujoco

        data = robot.data
        self._pose = data.joint(robot.base_joint).qpos
        mujoco.mj_kinematics(robot.physics, data)
        mujoco.mj_comPos(robot.physics, data)
        to_base, centre = data.xmat[robot.root].reshape(3, 3).T, data.subtree_com[robot.root]
        self.up, self.centre = to_base[:, 2].copy(), to_base @ (centre - data.xpos[robot.root])
        self.floor = float(data.geom_xpos[robot.floor, 2])
        self.standing = float(centre[2]) - self.floor - (robot.clearance() or 0.0)

    def measure(self) -> tuple[float, float]:
        """Return the robot's tilt, and its centre's height over the floor, as they are now."""
        _, _, height, w, x, y, z = self._pose.tolist()
        upwards = 2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)  # in the base's frame
        tilt = math.degrees(math.acos(min(max(float(self.up @ upwards), -1.0), 1.0)))
        return tilt, height + float(self.centre @ upwards) - self.floor
