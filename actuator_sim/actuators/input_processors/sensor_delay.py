"""A delay on the measured state, in steps or in seconds."""

from __future__ import annotations

import warp as wp

from actuator_sim.actuators.input_processors.delay import InputProcessorDelay
from actuator_sim.codegen.steps import Law


@wp.func
def _bundle_reading(position: float, velocity: float) -> wp.vec4:
    return wp.vec4(position, velocity, 0.0, 0.0)


@wp.func
def _unbundle_reading(bundle: wp.vec4) -> tuple[float, float]:
    return bundle[0], bundle[1]


class InputProcessorSensorDelay(InputProcessorDelay):
    """Delays the position and the velocity that the drive sees, as `InputProcessorDelay` does the commands.

    The motor's back-EMF, friction and speed limits keep the true velocity.
    """

    BUNDLE = Law(_bundle_reading, "bundle")
    UNBUNDLE = Law(_unbundle_reading, "position", "velocity")
    ORDER = 45
