"""A limit on how fast the position target moves, as in Feetech's firmware."""

from __future__ import annotations

import warp as wp

from actuator_sim.actuators.angles import nearest_turn
from actuator_sim.actuators.input_processors.base import InputProcessorBase
from actuator_sim.actuators.numeric import is_finite
from actuator_sim.codegen.steps import Field, Law
from actuator_sim.flags import LARGEST_POSITION, Status
from actuator_sim.parameters import Parameter


@wp.func
def _follow(
    position: float,
    target_position: float,
    commanded: float,
    status: int,
    reached: float,
    following: float,
    max_velocity: float,
    continuous_joint: float,
    dt: float,
) -> tuple[float, float, float]:
    start = wp.where(following != 0.0, reached, position)
    if commanded != 0.0 and wp.abs(target_position) <= LARGEST_POSITION and is_finite(start):
        start = nearest_turn(start, wp.where(is_finite(position), position, start), continuous_joint)
        target = nearest_turn(target_position, start, continuous_joint)
        goal = wp.clamp(target, start - max_velocity * dt, start + max_velocity * dt)
        return goal, goal, wp.where((status & Status.STALE) == 0, 1.0, 0.0)
    return target_position, 0.0, 0.0


class InputProcessorSlew(InputProcessorBase):
    """Moves the position target towards the commanded one at no more than ``max_velocity``.

    It sets out from the joint's position, at the first command and after any tick with no position target or a
    stale state. On a continuous joint it takes the shorter way round.
    """

    PARAMETERS = {
        "max_velocity": Parameter("Fastest change of the position target.", "rad/s", positive=True),
    }
    STATE = {"reached": Field(), "following": Field()}
    LAW = Law(_follow, "target_position", "reached", "following")
    ORDER = 20

    def __init__(self, max_velocity: wp.array[wp.float32]) -> None:
        self._adopt(max_velocity=max_velocity)
