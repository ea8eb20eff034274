"""A drive learnt as a network on the last few samples."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from actuator_sim.actuators.drives.neural_base import DriveNeuralBase, option
from actuator_sim.errors import ConfigError
from actuator_sim.parameters import Parameter

_ORDERS = {"pos_vel": ("position_error", "velocity"), "vel_pos": ("velocity", "position_error")}


class DriveNeuralMLP(DriveNeuralBase):
    """A network without state of its own, fed each column at the lags ``input_idx``. History starts at zero."""

    PARAMETERS = {
        **DriveNeuralBase.PARAMETERS,
        "input_idx": option(
            "How many samples old each input is, in order; else [0].", kind=int, sequence=True, minimum=0, maximum=1000
        ),
        "input_order": option(
            "Short for input_columns: the position error then the velocity, or the reverse.",
            kind=str,
            choices=tuple(_ORDERS),
        ),
        "input_layout": Parameter(
            "Whether all lags of a column stand together, or all columns of a lag.",
            default="by_column",
            kind=str,
            choices=("by_column", "by_lag"),
            shared=True,
        ),
    }
    RECURRENT = False

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        order = None if given["input_columns"] else metadata.get("input_order")
        lags = metadata.get("input_idx", [0])
        return super().from_metadata(metadata, given) | {"input_idx": lags, "input_order": order}

    @classmethod
    def columns(cls, values: Mapping[str, Any]) -> tuple[str, ...]:
        if not values["input_idx"]:
            raise ConfigError("input_idx: must list at least one lag, such as [0]")
        ordered = _ORDERS.get(values["input_order"])
        if ordered and values["input_columns"] not in (None, ordered):
            raise ConfigError("input_order: contradicts input_columns: give only one of them")
        return ordered or super().columns(values)
