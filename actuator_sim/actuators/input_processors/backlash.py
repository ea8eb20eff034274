"""Position and velocity measured on the far side of a gearbox's play."""

from __future__ import annotations

import warp as wp

from actuator_sim.actuators.input_processors.base import InputProcessorBase
from actuator_sim.codegen.steps import Law
from actuator_sim.parameters import Parameter


@wp.func
def _add_play(
    position: float,
    velocity: float,
    sim_positions: wp.array[wp.float32],
    sim_velocities: wp.array[wp.float32],
    backlash_joint_pos_indices: wp.uint32,
    backlash_joint_indices: wp.uint32,
) -> tuple[float, float]:
    return position + sim_positions[backlash_joint_pos_indices], velocity + sim_velocities[backlash_joint_indices]


class InputProcessorBacklash(InputProcessorBase):
    """Adds the position and the velocity of ``backlash_joint``.

    The play itself belongs to the physics: a passive joint with a small range, in series with the actuated one.
    """

    PARAMETERS = {
        "backlash_joint": Parameter("The passive joint that stands for the play.", kind=str, fixed=True),
    }
    JOINT_PARAMS = {"backlash_joint"}
    LAW = Law(_add_play, "position", "velocity")
    ORDER = 20

    def __init__(
        self, backlash_joint_indices: wp.array[wp.uint32], backlash_joint_pos_indices: wp.array[wp.uint32] | None = None
    ) -> None:
        self._adopt_joint("backlash_joint", backlash_joint_indices, backlash_joint_pos_indices)
