"""Actuator and battery emulation for ROS 2 robots."""

from typing import TYPE_CHECKING, Any

from actuator_sim.errors import ConfigError

if TYPE_CHECKING:
    from actuator_sim.pipeline import Pipeline

__version__ = "0.2.0"
__all__ = ["ConfigError", "Pipeline"]


def __getattr__(name: str) -> Any:
    """Import `Pipeline` on first use, so that commands which need no kernels do not load Warp."""
    if name == "Pipeline":
        from actuator_sim.pipeline import Pipeline

        return Pipeline
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
