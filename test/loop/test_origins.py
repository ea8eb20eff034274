"""A joint that has turned far behaves as one near zero."""

import math

import numpy as np
import pytest
from loop_rig import Rig
from setups import IDEAL, vary

CHAINS = {
    "plain": {},
    "slew": {"g.input_processors.slew.max_velocity": 80},
    "delay": {"g.input_processors.delay.time": 0.03},
}


def tracked(parameters, start, wrap_states=False):
    """Return the efforts on a wheel that runs at 60 rad/s, 0.04 rad behind its target."""
    rig = Rig(parameters)
    for angle in start + 0.6 * np.arange(300):
        rig.command(position=[angle + 0.04, 0.04])
        rig.state(position=[math.remainder(angle, math.tau) if wrap_states else angle, 0], after=0.01)
    return np.array(rig.efforts)


@pytest.mark.parametrize("chain", CHAINS)
@pytest.mark.parametrize("start", [40_000.0, -123_456.7, 3e7])
def test_effort_does_not_depend_on_the_turns_made(chain, start):
    parameters = vary(IDEAL, CHAINS[chain])
    far = tracked(parameters, start)
    np.testing.assert_allclose(far, tracked(parameters, 0.0), atol=2e-4)  # float32 at 35 rad, times kp
    assert far[-1, 0] == pytest.approx(-17.6 if chain == "delay" else 0.4, abs=2e-4)


def test_a_continuous_joint_with_wrapped_states_follows_a_far_target():
    efforts = tracked(vary(IDEAL, continuous_joints=["a"]), 40_000.0, wrap_states=True)
    np.testing.assert_allclose(efforts, 0.4, atol=2e-4)


def test_a_far_joint_holds_one_command_and_still_knows_a_sentinel():
    rig = Rig(vary(IDEAL, command_timeout=0, continuous_joints=["b"]))
    rig.command(position=[50_000.04, 0.04])
    assert rig.state(position=[50_000, 8000 * math.tau]) == pytest.approx([0.4, 0.4], abs=1e-4)
    rig.command(position=[2.146e9, 2.146e9])
    assert rig.state(position=[50_000, 8000 * math.tau]) == [0, 0]


def test_a_far_joints_velocity_is_estimated_finely():
    rig = Rig(vary(IDEAL, {"g.drive.kp": 0, "g.drive.kd": 1}))
    rig.command(velocity=[0, 0])
    rig.state(position=[40_000, 0])
    assert rig.state(position=[40_000.001, 0], velocity=[]) == pytest.approx([-1, 0], abs=1e-4)


def test_slew_sets_out_anew_from_a_driver_that_has_restarted_at_zero():
    rig = Rig(vary(IDEAL, CHAINS["slew"], command_timeout=0))
    rig.command(position=[40_000, 0])
    rig.state(position=[40_000, 0])
    rig.wait(1)
    rig.command(position=[0, 0])
    assert not np.any([rig.state(after=0.01) for _ in range(120)])
