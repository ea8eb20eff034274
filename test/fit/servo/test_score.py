from dataclasses import replace
from pathlib import Path

import numpy as np
from servo_logs import SERVO, SUPPLY

from actuator_sim.fit.servo.logs import ServoLog
from actuator_sim.fit.servo.score import swing_pendulums


def test_logs_of_unlike_lengths_swing_as_each_does_alone_and_keep_their_order():
    parameters = {"joints": ["j"], "actuators": {"servo": SERVO}, "batteries": {"supply": SUPPLY}}
    ends, angles = np.array([0.0, 1.0]), np.array([0.1, -0.2, 0.3])
    step = ServoLog(Path(), "", 0.8, 0.0, 0.15, 16.0, 12.0, ends, 0 * ends, ends, ends >= 0, 0.0)
    logs = [replace(step, time=seconds * ends) for seconds in (0.6, 2.5, 0.7)]
    for log, angle, swing in zip(logs, angles, swing_pendulums(parameters, logs, angles), strict=True):
        (alone,) = swing_pendulums(parameters, [log], np.array([angle]))
        assert swing.log is log and swing.modelled[-1] > 0.3
        np.testing.assert_allclose(swing.modelled, alone.modelled, atol=1e-5)  # float32 kernels
