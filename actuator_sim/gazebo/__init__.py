"""A Gazebo system that steps a parameter file's actuators and batteries in lockstep with a model."""

from __future__ import annotations

from actuator_sim.gazebo.system import ActuatorSystem


def get_system() -> ActuatorSystem:
    """Return a new system. Gazebo's PythonSystemLoader calls this once for each plugin that names this module."""
    return ActuatorSystem()
