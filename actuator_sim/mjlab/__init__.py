"""Trains policies in mjlab on a parameter file's motors and batteries. It needs the extra ``mjlab``."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from actuator_sim.mjlab.actuator import PipelineActuator, PipelineActuatorCfg
    from actuator_sim.mjlab.replace import replace_actuators
    from actuator_sim.mjlab.terms import (
        battery_current,
        battery_power,
        battery_voltage,
        pipeline_of,
        power_lost,
        randomize,
        state_of_charge,
    )

__all__ = [
    "PipelineActuator",
    "PipelineActuatorCfg",
    "battery_current",
    "battery_power",
    "battery_voltage",
    "pipeline_of",
    "power_lost",
    "randomize",
    "replace_actuators",
    "state_of_charge",
]


def __getattr__(name: str) -> Any:
    """Import a name on first use, so that the modules which need only torch load without mjlab."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        modules = [import_module(f"{__name__}.{module}") for module in ("actuator", "replace", "terms")]
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"{error}: install actuator_sim with the extra [mjlab]", name=error.name) from error
    return next(getattr(module, name) for module in modules if hasattr(module, name))
