"""What the neural drives share. The onnx package is imported only when a model is read.

One joint's arithmetic becomes one float32 Warp function, which is fused into the tick like any law. Networks of one
shape share a compiled kernel. On a GPU one thread runs a whole network, which should suit small ones best.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import warp as wp

from actuator_sim.actuators.drives import neural_laws
from actuator_sim.actuators.drives.base import OUTPUT_SPACE, DriveBase, DriveOutputSpace
from actuator_sim.actuators.drives.neural_features import COLUMNS, Features, Network
from actuator_sim.actuators.drives.neural_loading import ModelFile
from actuator_sim.actuators.part import LawState
from actuator_sim.codegen.networks.source import Lanes
from actuator_sim.codegen.steps import Field, Law
from actuator_sim.errors import ConfigError, suggest
from actuator_sim.parameters import Parameter, resolve


def option(doc: str, unit: str = "", **limits: Any) -> Parameter:
    """Return a shared parameter that, left out, comes from the model's metadata or else is as ``doc`` says."""
    return Parameter(doc, unit, None, shared=True, **limits)


class NetworkState(LawState):
    """A neural drive's state. The properties are views of ``memory``, for the drives that have such a thing."""

    _part: DriveNeuralBase
    memory: wp.array[Any]

    @property
    def hidden(self) -> wp.array[wp.float32]:
        """Shape (layers, slots, width)."""
        return self._view("hidden")

    @property
    def cell(self) -> wp.array[wp.float32]:
        """Shape (layers, slots, width)."""
        return self._view("cell")

    @property
    def pos_error_history(self) -> wp.array[wp.float32]:
        """Unscaled, the latest sample first; shape (samples, slots)."""
        return self._history("position_error")

    @property
    def vel_history(self) -> wp.array[wp.float32]:
        """Unscaled, the latest sample first; shape (samples, slots)."""
        return self._history("velocity")

    def _history(self, column: str) -> wp.array[wp.float32]:
        samples: wp.array[wp.float32] = self._view(f"{column} history")[:, :, 0]
        return samples

    def _view(self, name: str) -> wp.array[wp.float32]:
        if name not in self._part.network.regions:
            raise AttributeError(f"this {type(self._part).__name__} keeps no {name}")
        start, rows, width = self._part.network.regions[name]
        flat = self.memory.view(wp.float32)
        size, shape = flat.strides[1], (rows, len(flat), width)
        strides = (width * size, flat.strides[0], size)
        view: wp.array[wp.float32] = wp.array(
            ptr=flat.ptr + start * size,
            dtype=wp.float32,
            shape=shape,
            strides=strides,
            device=flat.device,
            deleter=lambda *_: flat,  # keeps the memory alive as long as the view
        )
        return view


class DriveNeuralBase(DriveBase):
    """output = effort_scale·network(columns) + effort_offset, sampled every ``sample_time`` and held in between.

    One network serves all slots, each with its own state. The feedforward is ignored. Keyword arguments are the
    `PARAMETERS`; they override the model's metadata.
    """

    PARAMETERS = {
        "model_path": Parameter("The ONNX file.", kind=str, shared=True),
        "sample_time": option("The step that the network was trained at; else it runs every tick.", "s", minimum=1e-6),
        "input_columns": option(
            f"The inputs in order, out of {', '.join(COLUMNS)} and the custom input; else position_error, velocity. "
            "An error is the target minus the state.",
            kind=str,
            sequence=True,
        ),
        "custom_inputs": option("At most one column that the caller supplies.", kind=str, sequence=True),
        "pos_scale": option("Multiplies the position columns; else 1. Use -1 for an error of position minus target."),
        "vel_scale": option("Multiplies the velocity columns; else 1."),
        "input_mean": option("Taken from each column after those scales; else 0.", sequence=True),
        "input_std": option("Divides each column after that; else 1.", sequence=True, positive=True),
        "effort_scale": option("Multiplies the network's output; else 1.", "N·m"),
        "effort_offset": option("Added after that; else 0.", "N·m"),
        "input_name": option("The graph's input for the columns; else its first.", kind=str),
        "output_name": option("The graph's output for the effort; else the first of its smallest.", kind=str),
        "output_space": OUTPUT_SPACE,
    }
    RECURRENT: ClassVar[bool] = True
    State = NetworkState  # type: ignore[assignment]
    evaluate_force: ClassVar[Any] = neural_laws.tangent_force
    needs_custom_inputs = True

    parameter_rows: Any
    model_path: str
    input_columns: tuple[str, ...]
    sample_time: float | None

    def __init__(self, model_path: str | os.PathLike[str], **parameters: Any) -> None:
        self._refuse_unknown(parameters)
        values = self.resolve_arguments({"model_path": model_path, **parameters})
        vars(self).update(values, output_space=DriveOutputSpace(values["output_space"]))
        self.network = self._load(values)
        if not self.custom_inputs:
            self.custom_input = 0.0  # stands in for that signal

    @classmethod
    def resolve_arguments(cls, args: dict[str, Any]) -> dict[str, Any]:
        path = args.get("model_path")
        return super().resolve_arguments(
            {**args, "model_path": os.fspath(path)} if isinstance(path, os.PathLike) else args
        )

    @classmethod
    def complete(cls, values: dict[str, Any]) -> dict[str, Any]:
        metadata = ModelFile.find(values["model_path"]).metadata()
        try:
            stated = {"sample_time": metadata.get("sample_dt_s"), **cls.from_metadata(metadata, values)}
            unset = {name: cls.PARAMETERS[name] for name in stated if values[name] is None}
            values |= resolve(unset, stated)
        except ConfigError as error:
            raise ConfigError(*(f"{problem} (from the model's metadata)" for problem in error.faults)) from None
        columns = cls.columns(values)
        usual = {"input_columns": columns, "custom_inputs": (), "effort_offset": 0.0}
        usual |= {"input_mean": (0.0,) * len(columns), "input_std": (1.0,) * len(columns)}
        usual |= dict.fromkeys(("pos_scale", "vel_scale", "effort_scale"), 1.0)
        values |= {name: value for name, value in usual.items() if values[name] is None}
        if problems := _problems(values):
            raise ConfigError(*problems)
        cls._load(values)
        return values

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """Return the parameters that the metadata states, unchecked. ``given`` holds the user's, or ``None``."""
        stated = {name: metadata.get(name) for name in cls.PARAMETERS if name.endswith(("_scale", "_name"))}
        return stated | {"effort_scale": metadata.get("effort_scale", metadata.get("torque_scale"))}

    @classmethod
    def columns(cls, values: Mapping[str, Any]) -> tuple[str, ...]:
        """Return the names of the input columns."""
        return values["input_columns"] or ("position_error", "velocity")

    @classmethod
    def review(cls, values: Mapping[str, Any]) -> list[str]:
        if values["sample_time"] is not None:
            return []
        return [
            "sample_time: is not set, so the network runs every tick. It is right only at the rate it was trained at"
        ]

    def finalize(self, device: Any, num_actuators: int) -> None:
        self.weights = wp.array(self.network.source.weights, dtype=Lanes, device=device)
        self.lane_weights = wp.array(self.network.lanes.weights, dtype=wp.float32, device=device)
        self.parameter_rows = wp.zeros((num_actuators, neural_laws.ROW_WIDTH), device=device)

    def custom_signals(self) -> Mapping[str, str]:
        return {"custom_input": self.custom_inputs[0]} if self.custom_inputs else {}

    def state_fields(self) -> Mapping[str, Field]:
        return {"memory": Field(self.network.laws.memory_type), **({"wait": Field()} if self.sample_time else {})}

    def state(self, num_actuators: int, device: Any) -> NetworkState:
        return NetworkState(self, num_actuators, device, self.requires_grad)

    def laws(self) -> Sequence[Law]:
        return self._clock(), self.network.step

    def implicit_laws(self) -> Sequence[Law]:
        return self._clock(), self.network.laws.linearise, *neural_laws.KEEP_TANGENT

    def _clock(self) -> Law:
        return neural_laws.CLOCK if self.sample_time else neural_laws.EVERY_STEP

    @classmethod
    def _load(cls, values: Mapping[str, Any]) -> Network:
        columns = values["input_columns"]
        scales = {name: values["pos_scale" if "position" in name else "vel_scale"] for name in COLUMNS}
        features = Features(
            columns=columns,
            scales=tuple(scales.get(name, 1.0) for name in columns),
            means=values["input_mean"],
            stds=values["input_std"],
            lags=values.get("input_idx") or (0,),
            by_lag=values.get("input_layout") == "by_lag",
            effort_scale=values["effort_scale"],
            effort_offset=values["effort_offset"],
        )
        names = {key: name for key, name in values.items() if key.endswith("_name") and name is not None}
        return ModelFile.find(values["model_path"]).network(names, features, cls.RECURRENT)


def _problems(values: Mapping[str, Any]) -> list[str]:
    columns, custom = values["input_columns"], values["custom_inputs"]
    problems = [f"{name}: must not be 0" for name in ("pos_scale", "vel_scale", "effort_scale") if values[name] == 0]
    problems += [
        f"{name}: has {len(values[name])} values, but needs one for each of the columns {list(columns)!r:.200}"
        for name in ("input_mean", "input_std")
        if len(values[name]) != len(columns)
    ]
    problems += [
        f"input_columns: {name!r:.80} is unknown. {suggest(name, COLUMNS)}, or a name in custom_inputs"
        for name in columns[:50]
        if name not in (*COLUMNS, *custom)
    ]
    if not columns or len(set(columns)) != len(columns):
        problems.append(f"input_columns: {list(columns)!r:.200} must name one or more columns, each once")
    if len(custom) > 1 or any(name in COLUMNS or name not in columns or not name.isidentifier() for name in custom):
        problems.append(
            f"custom_inputs: {list(custom)!r:.200} must be at most one of input_columns, with a name of its own"
        )
    return problems
