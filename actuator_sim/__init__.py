"""Actuator and battery emulation for ROS 2 robots."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from actuator_sim.errors import ConfigError, UserError

if TYPE_CHECKING:
    from actuator_sim.pipeline import Pipeline
    from actuator_sim.plant.closed_loop.single_run import run
    from actuator_sim.plant.controller import Targets
    from actuator_sim.plant.sweeps.sweep import sweep

__version__ = "0.2.0"
__all__ = ["ConfigError", "Pipeline", "Targets", "UserError", "run", "sweep"]
_HOMES = {
    "Pipeline": "pipeline",
    "Targets": "plant.controller",
    "run": "plant.closed_loop.single_run",
    "sweep": "plant.sweeps.sweep",
}


def __getattr__(name: str) -> Any:
    """Import a name on first use, so that commands which need no kernels do not load Warp."""
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
