"""A pack gives the same charge at any ``time_scale``. Each world of a run has a scale of its own."""

import itertools

import numpy as np
import pytest

from actuator_sim import Pipeline
from actuator_sim.config.presets import preset_names
from actuator_sim.flags import Cutoff

CUTOFFS = {"lead_acid": 1.75, "lfp": 2.5, "li_ion": 2.8, "lipo": 3.2}  # V
STEP = 0.05  # s
STRIDE = [2.0, 2.0, 2.0, 0.5, 0.3, 0.2, 0.4, 0.6]  # A at each tick; the mean is 1 A
FLAT = {"capacity_ah": 1e4, "ocv_voltage": [4.0, 4.0], "resistance": 0.05, "initial_state_of_charge": 0.5}


def packs(keys, **by_world):
    """Return a world for each combination of the values, the first key changing slowest."""
    columns = np.array(list(itertools.product(*by_world.values()))).T
    pipe = Pipeline.from_parameters({"batteries": {"main": keys}}, columns.shape[1], "cpu")
    for key, column in zip(by_world, columns, strict=True):
        pipe.set(f"batteries.main.{key}", column)
    pipe.reset()
    return pipe


def charge_at_cutoff(preset, scales, currents, **keys):
    """Return the state of charge left at about 1 C, for each scale: at 25 and 0 °C, with a short delay and a long."""
    keys = {"preset": preset, "capacity_ah": 1, "cutoff_voltage": CUTOFFS[preset], "cutoff_latch": True, **keys}
    pipe = packs(keys, time_scale=scales, ambient_temperature=[25, 0], cutoff_delay=[0.1, 1])
    while not pipe.outputs.cutoff.all():
        for current in currents:
            pipe.inputs.load_current.fill(current)
            pipe.step(STEP)
        assert pipe.time < 7200
    pipe.set("batteries.main.ambient_temperature", 25)  # a cold pack reports 0 for charge that is out of reach
    pipe.step(1e4)
    return pipe.outputs.state_of_charge.reshape(len(scales), -1)


@pytest.mark.parametrize("preset", preset_names("batteries"))
@pytest.mark.parametrize(
    ("currents", "keys", "scales"),
    [([1.0] * 8, {}, [10, 60, 600]), ([0.0] * 8, {"load_power": 2.5}, [10, 60, 300]), (STRIDE, {}, [10, 60])],
    ids=["steady current", "steady power", "strides"],
)
def test_every_preset_cuts_off_at_the_same_charge_at_any_scale(preset, currents, keys, scales):
    real, *scaled = charge_at_cutoff(preset, [1, *scales], currents, **keys)
    assert np.abs(scaled - real).max() < 0.02


def test_diffusion_and_a_slow_pair_keep_the_packs_time():
    slow = {"polarization_resistance": [0.04], "polarization_time_constant": [500.0]}
    slow |= {"ocv_voltage": [3.0, 4.0], "capacity_ah": 2, "diffusion_lead": 360, "diffusion_time_constant": 200}
    pipe = packs(FLAT | slow, time_scale=[60])
    pipe.inputs.load_current[:] = 2
    for _ in range(50):
        pipe.step(0.1)
    level = 0.5 - 300 / 3600 - 0.1 * -np.expm1(-300 / 200)
    assert pipe.outputs.voltage[0, 0] == pytest.approx(3 + level - 0.1 - 0.08 * -np.expm1(-300 / 500), abs=1e-5)


def test_a_pair_trails_a_rising_resistance_as_far_at_any_scale():
    keys = {"capacity_ah": 1, "initial_state_of_charge": 1, "resistance": 0, "resistance_factor": [1.0, 1.0]}
    keys |= {"polarization_resistance": [0.1], "polarization_time_constant": [20.0], "polarization_factor": [9.0, 1.0]}
    pipe = packs(FLAT | keys, time_scale=[100])
    pipe.inputs.load_current[:] = 1
    for _ in range(1800):
        pipe.step(0.01)
    # Half empty, R is 0.5 Ω and rises by 0.8 Ω an hour. The pair trails it by 20 s, and by a tick or two of 1 s.
    assert 4 - pipe.outputs.voltage[0, 0] == pytest.approx(0.5 - 0.8 * 20 / 3600, abs=0.8 * 3 / 3600)


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ({"cutoff_voltage": 3.6, "cutoff_delay": 10}, Cutoff.UNDER_VOLTAGE),
        ({"overcurrent": 8, "overcurrent_delay": 10}, Cutoff.OVER_CURRENT),
    ],
)
def test_a_delay_lets_pulses_pass_in_real_time_and_ends_a_steady_load_in_the_packs(limit, cause):
    pipe = packs(FLAT | limit, time_scale=[100])
    for current in ([10] * 10 + [1] * 10) * 10 + [7.9] * 200:  # half a second is 50 s to the pack
        pipe.inputs.load_current[:] = current
        pipe.step(STEP)
        assert not pipe.outputs.cutoff.any()
    pipe.inputs.load_current[:] = 8.1
    for _ in range(3):
        pipe.step(STEP)
    assert pipe.outputs.cutoff[0, 0] == cause


def test_a_hot_pack_trips_at_the_same_charge_at_any_scale():
    heat = {"capacity_ah": 5, "thermal_resistance": 10, "thermal_time_constant": 300, "initial_state_of_charge": 1}
    heat |= {"overtemperature": 55, "overtemperature_delay": 5, "overtemperature_latch": True}
    pipe = packs(FLAT | heat, time_scale=[1, 100])
    pipe.inputs.load_current[:] = 10
    while not pipe.outputs.cutoff.all():
        pipe.step(STEP)
    seconds = 5 - 300 * np.log(1 - 30 / 50)
    assert pipe.outputs.state_of_charge == pytest.approx(1 - 10 * seconds / 18000, abs=0.005)
