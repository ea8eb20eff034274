from pathlib import Path

import numpy as np
import pytest
from battery_checks import FULL

from actuator_sim import Pipeline
from actuator_sim.fit.battery.log import Log
from actuator_sim.fit.battery.segments import split_log
from actuator_sim.fit.battery.simulation import CellSimulation

KEYS = {key: np.array(value) if np.ndim(value) else value for key, value in FULL.items()}


def segment(seconds, ambient):
    time = np.arange(seconds, dtype=float)
    (only,) = split_log(
        Log(Path("log.csv"), time, 4 + 3 * np.sin(time / 7), 4 - time / 1e4, None, None, []), 1, 1, ambient
    )
    return only


def in_pipeline(keys, one, start):
    keys = keys | {"type": "equivalent_circuit", "ambient_temperature": one.ambient, "initial_state_of_charge": start}
    pipe, rows = Pipeline.from_parameters({"batteries": {"main": keys}}, device="cpu"), []
    for dt, current in zip(one.dt, one.current, strict=True):
        pipe.inputs.load_current[:] = current
        pipe.step(dt)
        rows.append((pipe.outputs.voltage[0, 0], pipe.outputs.temperature[0, 0]))
    return np.array(rows)


def test_each_variant_runs_through_each_segment_as_a_new_pipeline_would():
    segments, changes = [segment(200, 5.0), segment(90, 30.0)], [{}, {"resistance": 0.05}]
    starts = [[0.9, 0.5], [0.7, 0.8]]
    trace = CellSimulation(segments)([KEYS | change for change in changes], starts, np.zeros((2, 2)))
    for variant, change in enumerate(changes):
        rows = np.vstack([in_pipeline(FULL | change, *pair) for pair in zip(segments, starts[variant], strict=True)])
        assert trace.voltage[variant] == pytest.approx(rows[:, 0], abs=1e-5)  # a few float32 steps at 15 V
        assert trace.temperature[variant] == pytest.approx(rows[:, 1], abs=1e-5)


def test_a_cell_that_runs_empty_holds_no_voltage_as_in_the_pipeline():
    one = segment(200, 25.0)
    voltage = CellSimulation([one])([KEYS], [[0.05]], [[0.0]]).voltage[0]
    assert voltage == pytest.approx(in_pipeline(FULL, one, 0.05)[:, 0], abs=1e-5)
    assert voltage[0] > 12 and voltage[-1] == 0
