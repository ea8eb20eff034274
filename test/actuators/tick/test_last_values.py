"""A law that asks for ``last_NAME`` gets what that signal was at the end of the last tick."""

import numpy as np
import pytest
import warp as wp
from actuators.rig import rig_of, tick
from setups import HEAT, POWERED, vary

from actuator_sim import Pipeline
from actuator_sim.actuators import DriveBase, Law


@wp.func
def recount(
    slot: int,
    feedforward: float,
    last_supply_voltage: float,
    last_motor_current: float,
    last_motor_temperature: float,
    last_limit: int,
    last_position: float,
) -> float:
    told = wp.vec4(last_supply_voltage, last_motor_current, last_motor_temperature, float(last_limit))
    return wp.where(feedforward != 0.0, feedforward, wp.where(slot < 4, told[slot % 4], last_position))


class Recount(DriveBase):
    """Without a feedforward, each of five joints demands one of the last values."""

    LAW = Law(recount, "output")


@wp.func
def difference(position: float, last_position: float) -> float:
    return position - last_position


class Difference(DriveBase):
    LAW = Law(difference, "output")


@pytest.mark.parametrize("staged", [False, True])
def test_a_pipeline_starts_from_rest_and_then_remembers(staged):
    motor = {f"g.motor.{key}": value for key, value in {**HEAT, "initial_temperature": 40}.items()}
    changes = {"g.drive.type": f"{__name__}:Recount", "g.drive.kp": None, **motor}
    config = Pipeline.from_parameters(vary(POWERED, changes, joints=list("abcde"))).config
    pipe = Pipeline(config, 1, "cpu", staged=staged)

    def told():
        tick(pipe, 0.0, feedforward=0, position=9)
        return pipe.outputs.demanded_effort[0].tolist()

    assert told() == [24, 0, 40, 0, 9]
    tick(pipe, 0.1, feedforward=[1, 2, 3, 50, 1], position=7)
    last = pipe.snapshot()
    expected = [
        last["voltage"][0, 0],
        last["motor_current"][0, 1],
        last["motor_temperature"][0, 2],
        last["limit"][0, 3],
        7,
    ]
    assert 10 < expected[0] < 23 and expected[2] > 40 and expected[3]
    assert told() == told() == pytest.approx(expected)  # a step of no time is no tick
    pipe.reset()
    assert told() == [24, 0, 40, 0, 9]


def test_an_actuator_keeps_them_in_its_state():
    rig = rig_of(2, Difference)
    moves = [rig.step(q=q) for q in ([1, 2], [4, 3], [4, 1])]
    rig.reset()
    assert np.array([*moves, rig.step(q=[8, 8])]).tolist() == [[0, 0], [3, 1], [0, -2], [0, 0]]
