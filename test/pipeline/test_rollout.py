import gc
import weakref

import numpy as np
import pytest
from setups import MOTOR, POWERED, vary

from actuator_sim import Pipeline
from actuator_sim.config.load import load
from actuator_sim.pipeline.handover import restart_motion
from actuator_sim.pipeline.layout import Layout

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
    rollout = Pipeline(config, 5, "cpu", statistics=True, rollout=True)
    stepped = Pipeline(config, 5, "cpu", statistics=True, staged=True)
    monkeypatch.setattr(Layout, "indices", noting)
    rollout.set("batteries.main.faults.added_resistance", 0.1)  # which writes the kernel anew
    gc.collect()
    assert sum(array() is not None for array in made) >= 3  # each kind's joints, and the first kind's battery

    stepped.set("batteries.main.faults.added_resistance", 0.1)
    for targets in np.random.default_rng(0).normal(size=(20, 3)):
        rollout.inputs.target_position[:] = stepped.inputs.target_position[:] = targets
        rollout.step(0.001)
        stepped.step(0.001)
    rollout.flush()
    assert stepped.outputs.effort.all()
    np.testing.assert_allclose(rollout.outputs.effort, stepped.outputs.effort, rtol=1e-4)
    energies = (pipe.statistics.total.field("battery", "energy") for pipe in (rollout, stepped))
    np.testing.assert_allclose(*energies, rtol=1e-4)


@pytest.mark.parametrize("staged", [False, True])
def test_a_tape_gives_a_rollout_the_ticks_and_the_changes_between_them(staged):
    config = load(TWO_KINDS)
    stepped, gains = Pipeline(config, 1, "cpu", statistics=True), np.array([3.0, 4.0, 5.0])
    with stepped.taping() as tape:
        for tick, targets in enumerate(np.random.default_rng(0).normal(size=(30, 3))):
            stepped.inputs.target_position[:] = targets
            stepped.step(0.001 * (1 + tick % 3))
            if tick % 10 == 5:
                stepped.write_gain("kp", gains)
                gains *= 2  # the tape must have its own copy
                restart_motion(stepped)
    assert (tape.count, tape.calls) == (30, 6)

    rollout = Pipeline(config, 5, "cpu", statistics=True, rollout=True, staged=staged)
    rollout.play(tape)
    assert rollout.time == pytest.approx(stepped.time)
    for owner in ("joint", "battery", "world"):
        for key, expected in stepped.statistics.total.read(owner).items():
            found = rollout.statistics.total.field(owner, key)
            np.testing.assert_allclose(found, expected.repeat(5, axis=0), rtol=1e-4, err_msg=key)
