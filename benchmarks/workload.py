"""The robot and the load that every contender in the benchmarks is given.

The chain is a command delay, a duty PD drive, a current limit, a DC motor and a battery with two RC pairs.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

DELAY = 0.003  # s
KP, KD = 2.0, 0.02  # duty per rad, and per rad/s
MAX_CURRENT = 15.0  # A
KT, RESISTANCE = 0.6, 0.5  # N·m/A, Ω
BATTERY_RATE = 100  # Hz


class Motion(NamedTuple):
    """One second of motion, which joins up when repeated. Arrays are (samples, joints), in rad and rad/s."""

    position: np.ndarray
    velocity: np.ndarray
    target_position: np.ndarray
    target_velocity: np.ndarray


def joint_names(joints: int) -> list[str]:
    return [f"joint_{index}" for index in range(joints)]


def battery(joints: int) -> dict[str, Any]:
    """Return a 7-cell pack's parameters, per cell. It grows with the robot, so that every size sags alike."""
    size = joints / 12
    return {
        "series_cells": 7,
        "capacity_ah": 10.0 * size,
        "ocv_voltage": [3.0, 3.45, 3.6, 3.7, 3.9, 4.2],
        "resistance": 0.015 / size,
        "polarization_resistance": [0.005 / size, 0.008 / size],
        "polarization_time_constant": [2.0, 40.0],
        "initial_state_of_charge": 0.9,
    }


def power_stage(joints: int) -> dict[str, Any]:
    """Return, by dotted key, what adds every term of the bus to `parameters`."""
    motor = {"motor.inductance": 5e-4, "motor.pole_pairs": 14, "driver.overvoltage": 60, "driver.diodes": True}
    bus = {
        "capacitance": 1.5e-4 * joints,
        "max_charge_current": joints / 2,
        "brake": {"voltage": 31, "resistance": 12 / joints},
    }
    return {"actuators.all": motor, "batteries.main": bus}


def parameters(joints: int, rate: float = 1000.0) -> dict[str, Any]:
    """Return the chain as actuator_sim parameters. Every check and watchdog keeps its default."""
    group = {
        "input_processors": {"delay": {"time": DELAY}},
        "drive": {"type": "pd", "output_space": "duty", "kp": KP, "kd": KD},
        "clamping": {"current_duty": {"max_current": MAX_CURRENT}},
        "motor": {"kt": KT, "resistance": RESISTANCE},
    }
    return {
        "joints": joint_names(joints),
        "rate": rate,
        "device": "cpu",
        "battery_rate": BATTERY_RATE,
        "actuators": {"all": group},
        "batteries": {"main": {"type": "equivalent_circuit", **battery(joints)}},
    }


def write_parameters(file: Path, values: dict[str, Any]) -> None:
    file.write_text(yaml.safe_dump({"/**": {"ros__parameters": values}}))


def motion(joints: int, samples: int = 1000, seed: int = 0, error: float = 0.25) -> Motion:
    """Return swinging joints whose targets stray from them by up to ``error`` rad.

    At the default, motors drive, regenerate, and spend part of the time at their current limit.
    """
    random = np.random.default_rng(seed)
    time = np.arange(samples)[:, None] / samples

    def swing(low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
        amplitude = random.uniform(low, high, joints)
        speed = 2 * np.pi * random.integers(1, 4, joints)
        angle = speed * time + random.uniform(0, 2 * np.pi, joints)
        return amplitude * np.sin(angle), amplitude * speed * np.cos(angle)

    position, velocity = swing(0.1, 0.5)
    offset, drift = swing(0.1 * error, error)
    return Motion(position, velocity, position + offset, velocity + drift)
