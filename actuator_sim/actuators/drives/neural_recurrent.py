"""Drives learnt as recurrent networks. Layers and widths are read from the graph, and the state starts at zero."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from actuator_sim.actuators.drives.neural_base import DriveNeuralBase, option
from actuator_sim.errors import ConfigError
from actuator_sim.parameters import Parameter, resolve


def _state_names(role: str) -> dict[str, Parameter]:
    return {
        f"{role}_in_name": option(f"The graph's input for the {role} state; else found from the graph.", kind=str),
        f"{role}_out_name": option(f"The graph's output for the {role} state; else found from the graph.", kind=str),
    }


class DriveNeuralLSTM(DriveNeuralBase):
    """A network with a hidden and a cell state, fed one sample at a time.

    `DriveNeuralMLP` describes the arguments, metadata and supported operators.
    """

    PARAMETERS = {
        **DriveNeuralBase.PARAMETERS,
        **_state_names("hidden"),
        **_state_names("cell"),
    }


class DriveNeuralGRU(DriveNeuralBase):
    """A network with a hidden state, fed one sample at a time. Its metadata can name and standardise the columns.

    The keys are ``sample_dt_s``, ``input_columns``, ``custom_inputs``, ``normalization.inputs.{mean,std}.COLUMN`` and
    ``normalization.targets.{mean,std}.torque``. For the rest, see `DriveNeuralMLP`.
    """

    PARAMETERS = {**DriveNeuralBase.PARAMETERS, **_state_names("hidden")}

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        named = {name: cls.PARAMETERS[name] for name in ("input_columns", "custom_inputs")}
        stated = resolve(named, {name: metadata.get(name) if given[name] is None else given[name] for name in named})
        if "normalization" not in metadata:
            return stated
        for measure, of_effort in (("mean", "effort_offset"), ("std", "effort_scale")):
            if given[f"input_{measure}"] is None:
                columns = cls.columns(stated)
                stated[f"input_{measure}"] = [_statistic(metadata, "inputs", measure, name) for name in columns]
            if given[of_effort] is None:
                stated[of_effort] = _statistic(metadata, "targets", measure, "torque")
        return stated


def _statistic(metadata: Mapping[str, Any], side: str, measure: str, name: str) -> Any:
    key = f"normalization.{side}.{measure}.{name:.80}"
    try:
        value = metadata["normalization"][side][measure][name]
    except (KeyError, TypeError):
        raise ConfigError(f"model_path: {key} is missing") from None
    return Parameter("", positive=measure == "std").convert(f"model_path: {key}", value)
