"""No state makes energy: seeded runs on the dock, in shadow, with faults and at any time_scale."""

from dataclasses import astuple, dataclass

import numpy as np
import pytest
from setups import ON_CELLS, vary

from actuator_sim import Pipeline
from actuator_sim.config.presets import preset_names

WORLDS = 300
CELLS, CELL_RESISTANCE, MOTOR_RESISTANCE = 6, 0.01, 1.0  # of ON_CELLS, whose cells go from 3 to 4 V
DIGIT = 2e-7  # of a float32 state of charge, before and after


@dataclass
class Tick:
    """One value a world. ``seconds`` are the pack's, ``work`` [W] is the joints', and ``joints`` adds their heat."""

    seconds: np.ndarray
    docked: np.ndarray
    load: np.ndarray
    before: np.ndarray
    after: np.ndarray
    voltage: np.ndarray
    current: np.ndarray
    off: np.ndarray
    work: np.ndarray
    joints: np.ndarray


def run(pipe, random, ticks=150, **keys):
    """Set the battery's keys, then yield ticks of any length under loads that come and go."""
    for key, values in keys.items():
        pipe.set(f"batteries.main.{key}", values)
    pipe.reset()
    inputs, outputs, shape = pipe.inputs, pipe.outputs, pipe.inputs.velocity.shape
    pace, pull = random.choice([0, 5, 40], (WORLDS, 1)), random.choice([0, 0.5, 4], (WORLDS, 1))
    for _ in range(ticks):
        changes = random.random((3, WORLDS, 1)) < [[[0.05]], [[0.1]], [[0.3]]]
        inputs.charger_connected[:] ^= changes[0]
        np.copyto(inputs.load_current, random.choice([0, 1, 12], (WORLDS, 1)), "unsafe", changes[1])
        np.copyto(inputs.velocity, pace * random.normal(size=shape), "unsafe", changes[2])
        np.copyto(inputs.feedforward, pull * random.normal(size=shape), "unsafe", changes[2])
        inputs.measured_effort[:] = inputs.feedforward
        before, dt = outputs.state_of_charge[:, 0].astype(float), random.choice([0, 0.001, 0.02, 0.3])
        pipe.step(dt)
        work = (outputs.effort * inputs.velocity).sum(axis=1)
        joints = work + MOTOR_RESISTANCE * (outputs.motor_current.astype(float) ** 2).sum(axis=1)
        columns = (inputs.load_current, outputs.state_of_charge, outputs.voltage, outputs.current)
        load, after, voltage, current = (column[:, 0].astype(float) for column in columns)
        docked, off = inputs.charger_connected[:, 0].copy(), outputs.cutoff[:, 0] != 0
        tick = Tick(dt * keys["time_scale"], docked, load, before, after, voltage, current, off, work, joints)
        assert np.isfinite(astuple(tick)).all()
        yield tick


def random_packs(random):
    return {
        "capacity_ah": random.choice([0.5, 10], WORLDS),
        "initial_state_of_charge": random.choice([0, 0.002, 0.05, 0.5, 0.998, 1], WORLDS),
        "time_scale": random.choice([0, 0.5, 1, 60, 1000, 1e5], WORLDS),
        "cutoff_voltage": random.choice([0, 2.9], WORLDS),
        "cutoff_latch": (random.random(WORLDS) < 0.5).tolist(),
        "off_time": random.choice([0, 0.5], WORLDS),
        "charger.voltage": random.choice([20, 23.9, 25], WORLDS),
        "charger.current": random.choice([0, 5, 20], WORLDS),
    }


def check_charge(tick, keys, efficiency=1.0):
    """What the terminals pass is what the cells lose or gain. Only braking into a full pack goes elsewhere."""
    full = 3600 * keys["capacity_ah"]
    passed = np.where(tick.current < 0, efficiency, 1) * tick.current * tick.seconds / full
    spilled = (tick.after == 1) & (tick.work < 0)
    np.testing.assert_allclose((tick.before - tick.after)[~spilled], passed[~spilled], rtol=1e-5, atol=DIGIT)
    assert not tick.voltage[tick.off].any() and not tick.current[tick.off].any()


@pytest.mark.parametrize("coupling", ["same_tick", "lagged"])
@pytest.mark.parametrize("effort_source", [None, "measured"])
def test_charge_and_energy_balance_on_every_tick(effort_source, coupling):
    random = np.random.default_rng(11)
    pipe = Pipeline.from_parameters(vary(ON_CELLS, effort_source=effort_source, coupling=coupling), WORLDS)
    keys, seen, absorbed = random_packs(random), np.zeros(4), 0
    for tick in run(pipe, random, **keys):
        check_charge(tick, keys)
        emptied = (tick.after == 0) & ~tick.off  # the pack ran out within this tick
        seen += [emptied.sum(), tick.off.sum(), (tick.docked & (tick.after == 1)).sum(), (tick.joints < -1).sum()]

        # The store loses what the terminals give, and the cells' heat, which is never negative.
        stored = CELLS * 3600 * keys["capacity_ah"] * (tick.before - tick.after) * (3 + (tick.before + tick.after) / 2)
        given = tick.voltage * tick.current * tick.seconds
        assert (stored - given >= -1e-5 * np.abs(given) - DIGIT * 24 * 3600 * keys["capacity_ah"]).all()
        if coupling == "lagged":  # the motors ran on another voltage
            continue
        ohmic = ~tick.off & (tick.voltage > 0) & (tick.after > 0) & (tick.after < 1)
        sag = CELLS * (3 + tick.after) - tick.voltage
        np.testing.assert_allclose(sag[ohmic], (CELLS * CELL_RESISTANCE * tick.current)[ohmic], atol=1e-3)

        # What the pack does not give to the joints and the load is the charger's, within its limits.
        charger = tick.joints + tick.voltage * (tick.load - tick.current)
        counted = ~emptied & (tick.voltage > 0)
        most = tick.docked * keys["charger.current"] * tick.voltage
        rounding = 1e-2 + 1e-4 * np.abs(tick.joints)
        assert (charger <= most + rounding)[counted].all() and (charger >= -rounding)[counted & ~tick.docked].all()
        absorbed += (charger < -rounding)[counted].sum()
    assert absorbed < 20, "only where the voltage jumps can a charger be late to leave braking current to the pack"
    assert seen.min() > 50, "packs run out, stay off, fill up and take braking current"


def test_faults_make_no_energy():
    random, pipe = np.random.default_rng(12), Pipeline.from_parameters(ON_CELLS, WORLDS)
    pipe.set("actuators.g.faults.torque_loss", random.choice([0, 0.3, 1], (WORLDS, 2)))
    for switch in ("motor_open", "motor_shorted"):
        pipe.set(f"actuators.g.faults.{switch}", (random.random((WORLDS, 2)) < 0.1).tolist())
    keys = random_packs(random) | {"charger.current": 0, "faults.added_resistance": random.choice([0, 1], WORLDS)}
    keys |= {"faults.dead_cells": random.choice([0, 1, 6], WORLDS), "faults.load_spike": random.choice([0, 3], WORLDS)}
    for tick in run(pipe, random, **keys):
        check_charge(tick, keys)
        to_joints = tick.voltage * (tick.current - tick.load - keys["faults.load_spike"])
        assert (to_joints >= tick.work - 1e-2 - 1e-4 * np.abs(tick.work))[tick.after > 0].all()


@pytest.mark.parametrize("preset", preset_names("batteries"))
def test_no_preset_gives_more_energy_than_it_held_and_was_given(preset):
    random = np.random.default_rng(13)
    pipe = Pipeline.from_parameters({"batteries": {"main": {"preset": preset}}}, WORLDS)
    cell = pipe.config.batteries[0].model.specs[0].values
    charges = np.linspace(0, 1, 20001)
    volts = np.interp((charges[1:] + charges[:-1]) / 2, cell["ocv_state_of_charge"], cell["ocv_voltage"])
    held = np.r_[0, np.cumsum(volts)] / len(volts)  # [J] for each A·s of capacity
    keys = random_packs(random) | {"capacity_ah": np.full(WORLDS, 5), "cutoff_voltage": 0}
    keys["time_scale"] = random.choice([1, 10, 60], WORLDS)  # a tick passes up to 2 % of the charge
    keys["charger.voltage"] = random.choice([0.97, 1, 1.1], WORLDS) * cell["ocv_voltage"][-1]
    given = np.zeros(WORLDS)
    for tick in run(pipe, random, 400, **keys):
        check_charge(tick, keys, cell["coulombic_efficiency"])
        given += tick.voltage * tick.current * tick.seconds / (5 * 3600)
        lost = np.interp(keys["initial_state_of_charge"], charges, held) - np.interp(tick.after, charges, held)
        assert (given <= lost + 1e-4).all()
