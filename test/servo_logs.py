"""Pendulum logs of a made-up servo, in BAM's format."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from actuator_sim.fit.servo.logs import ServoLog
from actuator_sim.fit.servo.score import swing_pendulums

SERVO = {
    "input_processors": {"delay": {"time": 0.012}},
    "drive": {"type": "servo", "kp": 32, "error_gain": 0.158},
    "clamping": {"current_duty": {"max_duty": 0.9625}},
    "motor": {"kt": 1.5, "resistance": 3.0, "armature": 0.012},
    "friction": {"inertia": 0.012, "friction_base": 0.08, "friction_viscous": 0.02, "load_friction_motor": 0.15},
}
SUPPLY = {"type": "constant_resistance", "nominal_voltage": 12.0, "resistance": 0.6}
ZERO_ANGLES = {0.8: 0.05, 2.4: -0.03}
"""By the rig's mass."""


def write_logs(folder, gains, motor="mx64", seconds=3.0):
    """Record a sweep and a drop for each gain and rig, with an encoder's steps and uneven stamps."""
    random, logs = np.random.default_rng(0), []
    time = np.arange(0, seconds, 0.001)
    still = ServoLog(Path(), motor, 0.0, 0.0, 0.15, 0.0, 12.0, time, 0 * time, 0 * time, time >= 0, 0.0)
    for kp in gains:
        for mass in ZERO_ANGLES:
            rig = replace(still, kp=kp, mass=mass)
            logs += [replace(rig, goal=1.3 * np.sin(1.5 * time**2)), replace(rig, goal=-time, enabled=time < 1.2)]
    parameters = {"joints": ["j"], "actuators": {"servo": SERVO}, "batteries": {"supply": SUPPLY}}
    folder.mkdir(exist_ok=True)
    for number, swing in enumerate(
        swing_pendulums(parameters, logs, np.array([ZERO_ANGLES[log.mass] for log in logs]))
    ):
        rows = np.cumsum([0, *random.integers(3, 8, len(time))])
        entries = [
            {
                "timestamp": 100 + time[row],
                "position": round(swing.modelled[row] * 652) / 652,
                "goal_position": swing.goal[row],
                "torque_enable": bool(swing.log.enabled[row]),
            }
            for row in rows[rows < len(swing.time)]
        ]
        log = {
            "mass": swing.log.mass,
            "length": 0.15,
            "kp": swing.log.kp,
            "vin": 12,
            "motor": motor,
            "entries": entries,
        }
        (folder / f"{number}.json").write_text(json.dumps(log))
    return folder
