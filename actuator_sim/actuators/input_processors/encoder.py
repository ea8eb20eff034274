"""An encoder on the far side of a gearbox's play."""

from __future__ import annotations

import warp as wp

from actuator_sim.actuators.input_processors.base import InputProcessorBase
from actuator_sim.codegen.steps import Law
from actuator_sim.parameters import Parameter


@wp.func
def _read_across(position: float, sim_positions: wp.array[wp.float32], output_joint_pos_indices: wp.uint32) -> float:
    return position + sim_positions[output_joint_pos_indices]


class InputProcessorEncoder(InputProcessorBase):
    """Adds the position of ``output_joint``, a passive joint in series with the actuated one. Velocity is untouched."""

    PARAMETERS = {
        "output_joint": Parameter("The passive joint between the motor and the encoder.", kind=str, fixed=True),
    }
    JOINT_PARAMS = {"output_joint"}
    LAW = Law(_read_across, "position")
    ORDER = 20

    def __init__(
        self, output_joint_indices: wp.array[wp.uint32], output_joint_pos_indices: wp.array[wp.uint32] | None = None
    ) -> None:
        self._adopt_joint("output_joint", output_joint_indices, output_joint_pos_indices)
