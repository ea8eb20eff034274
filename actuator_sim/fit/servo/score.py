"""Scores a parameter file as the node would run it: `Pipeline` gives the effort, and a pendulum outside it moves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from actuator_sim.fit.servo.logs import ServoLog
from actuator_sim.fit.servo.model import BATTERY, GROUP, RATE, Array
from actuator_sim.pipeline.pipeline import Pipeline


@dataclass(frozen=True, eq=False)
class Swing:
    """One log and the model's answer to its goals, at even times."""

    log: ServoLog
    time: Array
    goal: Array
    measured: Array
    modelled: Array


def mean_error(swings: Sequence[Swing]) -> float:
    """Return the mean absolute position error [rad] over all the swings' time."""
    return float(np.concatenate([abs(swing.modelled - swing.measured) for swing in swings]).mean())


def swing_pendulums(
    parameters: Mapping[str, Any], logs: Sequence[ServoLog], zero_angles: Array, rate: float = RATE, late_ticks: int = 0
) -> list[Swing]:
    """Run each log from its first state and its goals alone. Efforts act ``late_ticks`` late."""
    # A batch runs for as long as its longest log, so each holds logs within a factor of two in length.
    octaves = np.floor(np.log2([log.time[-1] for log in logs]))
    swings: dict[int, Swing] = {}
    for octave in np.unique(octaves):
        places = [place for place, own in enumerate(octaves) if own == octave]
        batch = _swing_batch(parameters, [logs[place] for place in places], zero_angles[places], rate, late_ticks)
        swings.update(zip(places, batch, strict=True))
    return [swings[place] for place in range(len(logs))]


def _swing_batch(
    parameters: Mapping[str, Any], logs: Sequence[ServoLog], zero_angles: Array, rate: float, late_ticks: int
) -> list[Swing]:
    """Run each log as a world of one pipeline."""
    pipeline = Pipeline.from_parameters(parameters, worlds=len(logs), device="cpu", statistics=False)
    pipeline.set(f"actuators.{GROUP}.drive.kp", [[log.kp] for log in logs])
    pipeline.set(f"batteries.{BATTERY}.nominal_voltage", [log.vin for log in logs])
    dt, counts = 1 / rate, [int(log.time[-1] * rate) + 1 for log in logs]
    goal, enabled, measured = np.array([log.resample(dt, max(counts)) for log in logs]).transpose(1, 2, 0)
    inertia = np.array([log.inertia for log in logs]) + parameters["actuators"][GROUP]["motor"]["armature"]
    weight = np.array([log.weight_torque for log in logs])
    position, velocity = measured[0].copy(), np.array([log.first_speed for log in logs])
    inputs, modelled, efforts = pipeline.inputs, np.empty_like(measured), [np.zeros(len(logs))] * late_ticks
    for tick in range(len(goal)):
        modelled[tick] = inputs.position[:, 0] = position
        inputs.velocity[:, 0], inputs.target_position[:, 0], inputs.enabled[:, 0] = velocity, goal[tick], enabled[tick]
        pipeline.step(dt)
        efforts.append(pipeline.outputs.effort[:, 0].astype(np.float64))
        velocity += dt * (efforts.pop(0) - weight * np.sin(position + zero_angles)) / inertia
        position += dt * velocity
    return [
        Swing(
            log,
            np.arange(count, dtype=np.float64) * dt,
            *(column[:count, world] for column in (goal, measured, modelled)),
        )
        for world, (log, count) in enumerate(zip(logs, counts, strict=True))
    ]
