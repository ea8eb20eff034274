"""Recorded wheels that turn faster than the pack could drive them do not charge it."""

import numpy as np
import pytest
from recordings import figures, joints, merged

TIMES, SPEED = np.arange(200) * 0.01, 9.0


@pytest.mark.parametrize(("lead", "power"), [(0.01, 0.0), (-0.2, 2 * (-0.2 * SPEED + 8 * 0.1**2))])
def test_a_motor_past_its_no_load_speed_returns_only_the_braking_that_is_asked_for(files, lead, power):
    robot = {
        "joints": ["a", "b"],
        "rate": 100,
        "actuators": {"g": {"drive": {"kp": 0, "kd": 1}, "motor": {"kt": 2, "resistance": 8}}},
        "batteries": {"main": {"nominal_voltage": 12, "resistance": 0.001, "load_power": 6}},
    }
    states = [(time, "/joint_states", joints(time, [SPEED * time] * 2, [SPEED] * 2)) for time in TIMES]
    commands = [(time, "/joint_commands", joints(time, velocity=[SPEED + lead] * 2)) for time in TIMES]
    found = figures("replay", *files(merged(commands, states), {}, robot))
    assert found["batteries"]["main"]["mean_current"] == pytest.approx((6 + power) / 12, rel=0.01)
    assert found["limited_share"] == 1 and found["voltage_headroom"] == pytest.approx(12 - 18 - 4 * lead, abs=0.01)
