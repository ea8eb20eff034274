import gc
import weakref

import numpy as np
from setups import MOTOR, POWERED, vary

from actuator_sim.config.load import load
from actuator_sim.pipeline.layout import Layout
from actuator_sim.pipeline.rollout import Rollout
from actuator_sim.pipeline.statistics import TalliedPipeline

TWO_KINDS = vary(
    POWERED,
    {"g.joints": ["a", "c"], "actuators.h": {"joints": ["b"], "drive": {"type": "pid", "kp": 4}, "motor": MOTOR}},
    joints=["a", "b", "c"],
)


def test_the_index_arrays_outlive_a_garbage_collection(monkeypatch):
    """The graph has only their addresses, so reading freed ones would pick the wrong joints, or crash."""
    made, indices = [], Layout.indices

    def noting(layout, entries):
        array = indices(layout, entries)
        made.append(weakref.ref(array))
        return array

    config = load(TWO_KINDS)
    rollout, stepped = Rollout(config, 5, "cpu"), TalliedPipeline(config, 5, "cpu", staged=True)
    monkeypatch.setattr(Layout, "indices", noting)
    rollout.set("batteries.main.faults.added_resistance", 0.1)  # which writes the kernel anew
    gc.collect()
    assert sum(array() is not None for array in made) >= 4  # each kind's joints and their battery

    stepped.set("batteries.main.faults.added_resistance", 0.1)
    for targets in np.random.default_rng(0).normal(size=(20, 3)):
        rollout.feed.target_position[:] = stepped.inputs.target_position[:] = targets
        rollout.step(0.001)
        stepped.step(0.001)
    rollout.flush()
    assert stepped.outputs.effort.all()
    np.testing.assert_allclose(rollout.outputs.effort, stepped.outputs.effort, rtol=1e-4)
    np.testing.assert_allclose(rollout.pack_sums.read()["energy"], stepped.pack_sums.read()["energy"], rtol=1e-4)
