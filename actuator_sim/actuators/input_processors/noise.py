"""White noise on the measured state."""

from __future__ import annotations

import warp as wp

from actuator_sim.actuators.input_processors.base import InputProcessorBase
from actuator_sim.actuators.input_processors.streams import SEED, generator, streams
from actuator_sim.codegen.steps import Field, Law
from actuator_sim.parameters import Parameter


@wp.func
def _add_noise(
    position: float,
    velocity: float,
    position_deviation: float,
    velocity_deviation: float,
    seed: int,
    stream: wp.uint32,
    samples: int,
    ticks: int,
) -> tuple[float, float, int]:
    """Draw two independent normal numbers, by Box and Muller's method."""
    state = generator(seed, stream, samples + ticks)
    radius = wp.sqrt(-2.0 * wp.log(1.0 - wp.randf(state)))
    angle = wp.TAU * wp.randf(state)
    noise = radius * wp.vec2(wp.cos(angle), wp.sin(angle))
    return position + position_deviation * noise[0], velocity + velocity_deviation * noise[1], samples + ticks


class InputProcessorNoise(InputProcessorBase):
    """Adds independent Gaussian noise, new each tick, to the position and the velocity that the drive sees.

    Each joint of each world has its own sequence, which a reset starts again.
    """

    PARAMETERS = {
        "position_deviation": Parameter("Standard deviation of the position's noise.", "rad", 0.0, minimum=0),
        "velocity_deviation": Parameter("Standard deviation of the velocity's noise.", "rad/s", 0.0, minimum=0),
        "noise_joint": Parameter(
            "Joints that name the same one draw alike; by default each its own.", "", None, kind=str, fixed=True
        ),
        "seed": SEED,
    }
    JOINT_PARAMS = {"noise_joint"}
    STATE = {"samples": Field(wp.int32)}
    LAW = Law(_add_noise, "position", "velocity", "samples")
    ORDER = 30

    def __init__(
        self,
        position_deviation: wp.array[wp.float32],
        velocity_deviation: wp.array[wp.float32] | None = None,
        *,
        seed: int = 0,
        noise_joint_indices: wp.array[wp.uint32] | None = None,
        noise_joint_pos_indices: wp.array[wp.uint32] | None = None,
    ) -> None:
        self._adopt(
            position_deviation=position_deviation,
            velocity_deviation=velocity_deviation,
            seed=SEED.convert("seed", seed),
            stream=streams(noise_joint_indices, position_deviation),
        )
