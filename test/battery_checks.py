"""Drives the equivalent-circuit battery beside newton and thevenin, and balances its charge and energy."""

from types import SimpleNamespace

import numpy as np
import warp as wp

from actuator_sim import Pipeline

PLAIN = {
    "capacity_ah": 3.0,
    "ocv_state_of_charge": [0.0, 0.1, 0.5, 0.9, 1.0],
    "ocv_voltage": [3.0, 3.4, 3.7, 4.05, 4.2],
    "resistance": 0.02,
    "polarization_resistance": [0.008, 0.015],
    "polarization_time_constant": [2.0, 60.0],
    "coulombic_efficiency": 0.97,
    "initial_state_of_charge": 0.95,
    "series_cells": 4,
}
"""The terms that newton has."""
HEATED = {
    **PLAIN,
    "coulombic_efficiency": 1.0,
    "resistance_factor": [2.0, 1.0, 1.2],
    "activation_energy": 20e3,
    "polarization_activation_energy": [35e3, 25e3],
    "ambient_temperature": 5.0,
    "thermal_resistance": 8.0,
    "thermal_time_constant": 400.0,
}
"""The terms that thevenin has."""
FULL = {**HEATED, "cold_capacity_loss": 0.002, "diffusion_lead": 100.0, "diffusion_time_constant": 80.0}


def demand(seconds, mean=2.0):
    """Return a current [A] for each second: a drive cycle with some regeneration."""
    return np.random.default_rng(0).normal(mean, 3.0, seconds).astype(np.float32)


def drive(keys, currents, rate):
    """Hold each current for a second. Return voltage, state of charge and temperature after each tick."""
    pipe = Pipeline.from_parameters({"batteries": {"main": {"type": "equivalent_circuit", **keys}}}, device="cpu")
    outputs, rows = pipe.outputs, np.empty((len(currents), rate, 3))
    for current, second in zip(currents, rows, strict=True):
        pipe.inputs.load_current[:] = current
        for row in second:
            pipe.step(1 / rate)
            row[:] = outputs.voltage[0, 0], outputs.state_of_charge[0, 0], outputs.temperature[0, 0]
    return rows.transpose(2, 0, 1)


def against_newton(currents, rate):
    """Return the largest difference in the pack's voltage [V], over every tick."""
    from newton.actuators import PowerSupplyBattery

    def array(values, dtype=wp.float32):
        return wp.array(values, dtype=dtype, device="cpu")

    arguments = PowerSupplyBattery.stack([PowerSupplyBattery.resolve_arguments(dict(PLAIN))], device="cpu")
    peer = PowerSupplyBattery(**arguments, load_start=array([0, 1], wp.int32), loads=array([0], wp.int32))
    control = SimpleNamespace(
        **{f"actuator_supply_{name}": array([0]) for name in ("voltage", "current", "conductance")}
    )
    states, theirs = [peer.state(), peer.state()], []
    peer.reset(control, states[0])
    for current in np.repeat(currents, rate):
        control.actuator_supply_current.fill_(float(current))
        peer.step(control, *states, 1 / rate)
        states.reverse()
        theirs.append(control.actuator_supply_voltage.numpy()[0])
    return np.abs(drive(PLAIN, currents, rate)[0].ravel() - theirs).max()


def against_thevenin(currents, rate):
    """Return the largest differences in the pack's voltage [V] and its temperature [K], at the end of each second."""
    import thevenin

    keys = SimpleNamespace(**HEATED)
    ambient = keys.ambient_temperature + 273.15

    def growth(energy, kelvins):
        return np.exp(energy / 8.314462618 * (1 / kelvins - 1 / 298.15))

    def instant(charge, kelvins):
        factor = np.interp(charge, [0, 0.5, 1], keys.resistance_factor)
        return keys.resistance * factor * growth(keys.activation_energy, kelvins)

    parameters = {
        "num_RC_pairs": 2,
        "soc0": keys.initial_state_of_charge,
        "capacity": keys.capacity_ah,
        "ce": 1.0,
        "gamma": 0.0,
        "M_hyst": lambda charge: 0.0,
        "isothermal": False,
        "mass": 1.0,
        "Cp": keys.thermal_time_constant / keys.thermal_resistance,
        "T_inf": ambient,
        "h_therm": 1 / keys.thermal_resistance,
        "A_therm": 1.0,
        "ocv": lambda charge: np.interp(charge, keys.ocv_state_of_charge, keys.ocv_voltage),
        "R0": instant,
    }
    pairs = keys.polarization_resistance, keys.polarization_time_constant, keys.polarization_activation_energy
    for number, (ohms, seconds, energy) in enumerate(zip(*pairs, strict=True), 1):
        parameters[f"R{number}"] = lambda _, kelvins, ohms=ohms, energy=energy: ohms * growth(energy, kelvins)
        parameters[f"C{number}"] = lambda _, kelvins, farads=seconds / ohms: farads
    peer = thevenin.Prediction(parameters)
    peer.set_options(rtol=1e-9, atol=1e-10)
    state, theirs = thevenin.TransientState(keys.initial_state_of_charge, ambient, 0.0, [0.0, 0.0]), []
    for current in currents:
        state = peer.take_step(state, float(current), 1.0)
        theirs.append((state.voltage * keys.series_cells, state.T_cell - 273.15))
    return np.abs(drive(HEATED, currents, rate)[::2, :, -1].T - theirs).max(axis=0)


def balance(currents, rate):
    """Drive a pack with every term on. Return its end state, and the charge and energy unaccounted for, as shares."""
    keys = SimpleNamespace(**FULL)
    voltage, charge, temperature = drive(FULL, currents, rate)
    coulombs = keys.capacity_ah * 3600 * (keys.initial_state_of_charge - charge[-1, -1])
    passed = np.linspace(charge[-1, -1], keys.initial_state_of_charge, 100_001)
    released = coulombs * np.interp((passed[1:] + passed[:-1]) / 2, keys.ocv_state_of_charge, keys.ocv_voltage).mean()
    delivered = voltage.mean(axis=1) @ currents / keys.series_cells
    rise = temperature - keys.ambient_temperature
    heat = (rise[-1, -1] * keys.thermal_time_constant + rise.sum() / rate) / keys.thermal_resistance
    return {
        "voltage": voltage[-1, -1],
        "state_of_charge": charge[-1, -1],
        "temperature": temperature[-1, -1],
        "charge_error": coulombs / currents.sum(dtype=float) - 1,
        "energy_error": (delivered + heat) / released - 1,
        "heat_share": heat / released,
    }
