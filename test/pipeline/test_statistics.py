"""The kernel's statistics against NumPy's of the same ticks, on the CPU's kernel and on the GPU's with its copies."""

import numpy as np
import pytest
import warp as wp
from setups import MOTOR, POWERED, vary

from actuator_sim import Pipeline
from actuator_sim.config.load import load
from actuator_sim.flags import Cutoff
from actuator_sim.pipeline.extras import Extras

TWO_KINDS = vary(
    POWERED,
    {"g.joints": ["a", "c"], "actuators.h": {"joints": ["b"], "drive": {"type": "pid", "kp": 4}, "motor": MOTOR}},
    joints=["a", "b", "c"],
)
both_kernels = pytest.mark.parametrize("staged", [False, True])


def build(worlds, staged):
    return Pipeline(load(TWO_KINDS), worlds, "cpu", staged=staged, statistics=True)


def run(pipe, ticks, seed=0):
    """Return each output, and ``dt``, with a first axis of ticks."""
    random, rows = np.random.default_rng(seed), []
    for _ in range(ticks):
        pipe.inputs.target_position[:] = random.normal(0, 0.8, pipe.inputs.position.shape)
        pipe.step(random.uniform(0.001, 0.003))
        rows.append(pipe.snapshot() | {"dt": pipe.inputs.dt.astype(float)})
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


@both_kernels
def test_the_totals_are_those_of_the_outputs_in_every_world_and_batch(staged):
    pipe = build(5, staged)
    ticks, total = run(pipe, 40), pipe.statistics.total
    dt, limited, voltage = ticks["dt"], ticks["limit"] != 0, ticks["voltage"]
    any_limited = limited.any(axis=2, keepdims=True)
    assert 0 < any_limited.mean() < 1
    expected = {
        ("joint", "limited_time"): (limited * dt).sum(axis=0),
        ("joint", "causes"): np.bitwise_or.reduce(ticks["limit"]),
        ("joint", "peak_demand"): abs(ticks["demanded_effort"]).max(axis=0),
        ("battery", "energy"): (voltage * ticks["current"] * dt).sum(axis=0),
        ("battery", "charge"): (ticks["current"] * dt).sum(axis=0),
        ("battery", "volt_seconds"): (voltage * dt).sum(axis=0),
        ("battery", "peak_current"): ticks["current"].max(axis=0),
        ("battery", "lowest_voltage"): voltage.min(axis=0),
        ("battery", "deepest_sag"): 1 - voltage.min(axis=0) / 24,
        ("world", "limited_time"): (any_limited * dt).sum(axis=0),
        ("world", "first_limited"): np.where(any_limited, dt.cumsum(axis=0), np.inf).min(axis=0),
    }
    for key, values in expected.items():
        np.testing.assert_allclose(total.field(*key), values, rtol=1e-6, err_msg=str(key))  # float32 products


@both_kernels
def test_a_reset_starts_the_statistics_of_its_worlds_again(staged):
    pipe, mask = build(5, staged), np.arange(5) % 2 == 1
    first = run(pipe, 10)
    pipe.reset(mask)
    second = run(pipe, 3, seed=1)
    peaks = [abs(ticks["demanded_effort"]).max(axis=0) for ticks in (first, second)]
    found = pipe.statistics.total.field("joint", "peak_demand")
    np.testing.assert_equal(found, np.where(mask[:, None], peaks[1], np.maximum(*peaks)))


@both_kernels
def test_each_window_covers_the_ticks_since_it_was_cleared(staged):
    pipe = build(1, staged)
    windows, spans = [pipe.statistics.total, pipe.statistics.since_diagnostics, pipe.statistics.since_message], []
    for seed, window in enumerate(windows):
        window.clear()
        pipe.restart_control()  # whose copy from the device must not bring the old figures back
        spans.append(run(pipe, 5, seed))
    for number, window in enumerate(windows):
        charge = sum((ticks["current"] * ticks["dt"]).sum() for ticks in spans[number:])
        assert window.cell("battery", "charge", 0)[0] == pytest.approx(charge, rel=1e-12)
        assert window.field("battery", "deepest_dip") == min(ticks["voltage"].min() for ticks in spans[number:])


def test_cut_offs_are_counted_and_the_first_is_dated():
    pipe = build(1, False)
    pipe.inputs.load_current[:] = 5  # 23 V
    for disconnected in (False, False, True, True, False, True):
        pipe.set("batteries.main.faults.disconnected", disconnected)
        pipe.step(0.25)
    found = {key: values.item() for key, values in pipe.statistics.total.read("battery").items()}
    assert (found["cutoffs"], found["first_cutoff"], found["first_cause"]) == (2, 0.5, Cutoff.DISCONNECTED)
    assert (found["first_energy"], found["energy"]) == pytest.approx((115 * 0.5, 115 * 0.75))
    assert (found["lowest_voltage"], found["deepest_dip"]) == pytest.approx((23, 0))


def test_a_staged_tick_makes_one_copy_each_way(monkeypatch):
    pipe, copies = build(1, True), []
    monkeypatch.setattr(wp, "copy", lambda target, *_, **__: copies.append((target, pipe.device.is_capturing)))
    pipe.runner.compile(Extras(faults=True))
    captured = [target for target, in_graph in copies if in_graph]  # Warp 1.19 also copies to make an array
    assert captured == [pipe.layout.buffer.device, pipe.layout.buffer.host]


def test_a_pipeline_that_did_not_ask_keeps_none():
    pipe = Pipeline(load(TWO_KINDS), 5, "cpu")
    assert set(pipe.layout.buffer.views) == {*vars(pipe.inputs), *vars(pipe.outputs)}
    with pytest.raises(AttributeError, match="statistics=True"):
        pipe.statistics.total.read("joint")


def test_the_headroom_counts_the_windings_reactance():
    motor = {"kt": 1, "resistance": 0.5, "inductance": 0.001, "pole_pairs": 50, "vin": 48}
    pipe = Pipeline(load({"joints": ["a", "b"], "actuators": {"g": {"motor": motor}}}), statistics=True)
    pipe.inputs.velocity[:], pipe.inputs.feedforward[:] = 20, [10, -10]
    pipe.step(0.001)
    assert pipe.statistics.total.field("joint", "least_headroom")[0] == pytest.approx([48 - np.hypot(25, 10), 48 - 15])
