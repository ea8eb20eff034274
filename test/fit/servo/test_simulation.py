from dataclasses import replace

import numpy as np
import pytest
from servo_logs import write_logs

from actuator_sim.fit.servo.logs import find_logs, read_logs
from actuator_sim.fit.servo.model import ServoModel
from actuator_sim.fit.servo.score import swing_pendulums
from actuator_sim.fit.servo.simulation import PendulumSimulation


@pytest.mark.parametrize("motor", ["mx64", "sts3215"])
def test_the_fit_swings_a_pendulum_exactly_as_the_pipeline_does(tmp_path, motor):
    folders = write_logs(tmp_path / "a", [8], motor, 2.0), write_logs(tmp_path / "b", [32], motor, 3.0)
    logs = read_logs(find_logs(folders))
    model = ServoModel(logs)
    low, high = np.array([unknown.usual for unknown in model.unknowns.values()]).T
    vector = np.random.default_rng(0).uniform(low, high)
    vector[list(model.unknowns).index("delay")] = 0.007
    swings = swing_pendulums(model.parameters(vector), logs, model.zero_angles(vector, logs))
    expected = np.concatenate(
        [(swing.modelled - swing.measured)[: int(swing.log.time[-1] / 0.02) * 20 : 20] for swing in swings]
    )
    assert (
        abs(PendulumSimulation(model, logs, 0.001).errors(vector[None])[0] - expected).max() < 1e-3
    )  # float32 over 3,000 steps
    assert abs(expected).max() > 0.1


def test_a_rig_that_was_not_fitted_gets_the_mean_zero_angle(tmp_path):
    logs = read_logs(find_logs([write_logs(tmp_path, [8], seconds=1.0)]))
    model = ServoModel(logs)
    vector = np.append(np.zeros(len(model.unknowns) - 2), [0.1, 0.3])
    assert model.zero_angles(vector, [logs[0], logs[-1], replace(logs[0], mass=5.0)]) == pytest.approx([0.1, 0.3, 0.2])
