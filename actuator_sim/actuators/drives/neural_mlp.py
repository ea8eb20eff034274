"""A drive learnt as a network on the last few samples."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from actuator_sim.actuators.drives.neural_base import DriveNeuralBase, option
from actuator_sim.errors import ConfigError
from actuator_sim.parameters import Parameter

_ORDERS = {"pos_vel": ("position_error", "velocity"), "vel_pos": ("velocity", "position_error")}


class DriveNeuralMLP(DriveNeuralBase):
    """A network without state of its own, fed each column at the lags ``input_idx``. History starts at zero.

    Call it as ``DriveNeuralMLP("go1.onnx", input_idx=[0, 1, 2], sample_time=0.005)``. The keyword arguments are the
    keys of a parameter file. A convolution, or an LSTM that starts from zero on each window, is such a network too.
    What follows holds for all three neural drives.

    **Metadata** is a JSON object in the ONNX property ``metadata``, or else one JSON value in each property. An
    argument overrides it. ``sample_dt_s`` gives ``sample_time``. An MLP or an LSTM reads ``pos_scale``, ``vel_scale``,
    ``effort_scale`` (or ``torque_scale``) and the names of the graph's inputs and outputs. An MLP also reads
    ``input_idx`` and ``input_order``. `DriveNeuralGRU` has keys of its own.

    **A custom input** is the control's array of that name, indexed like velocities, or
    ``Pipeline.custom_inputs[name]``.

    **Time.** Each sample falls on the tick nearest to its time. A longer tick takes the samples that it spans, at
    most 16, all on that tick's inputs. A tick with ``dt`` 0 changes no state.

    **Implicit mode** uses the network's tangent by position and velocity, and holds it between samples. With a step h
    and an inverse inertia A, the slopes a and b shrink until a·h + b is at most 0.9/(h·A).

    **Gradients** reach states, targets and the custom input, but not weights or scales. Set ``requires_grad``, and
    use a state object for each step on the tape.

    **Files** may come from either of PyTorch's exporters, with a fixed or a dynamic batch, at opset 7 or later. Keep
    a ``.onnx.data`` file beside its model. The limits are 32 MiB, 2,000 nodes, 32,768 values a joint and 8,000 lines
    of generated code: enough for a three-layer LSTM of width 512. These operators are supported:

    - Layers, with constant weights: BatchNormalization, Conv (1-D, one group), Dropout, Gemm, LayerNormalization,
      MatMul, and GRU and LSTM (forward, with their default activations).
    - Activations: Celu, Elu, Gelu, HardSigmoid, HardSwish, LeakyRelu, Mish, PRelu, Relu, Selu, Sigmoid, Softplus,
      Softsign, Tanh.
    - Arithmetic: Abs, Add, Cast, CastLike, Clip, Cos, Div, Erf, Exp, Log, Max, Min, Mul, Neg, Pow, Reciprocal,
      ReduceMean, ReduceSum, Sign, Sin, Sqrt, Sub, Sum.
    - Logic: And, Equal, Greater, GreaterOrEqual, Less, LessOrEqual, Not, Or, Where.
    - With constant shapes and indices: Concat, Expand, Flatten, Gather, Identity, Pad, Reshape, Slice, Split, Squeeze,
      Tile, Transpose, Unsqueeze.
    - On constants and shapes only: Ceil, Constant, ConstantOfShape, Floor, If, Mod, Range, ReduceProd, Shape, Size.

    Unlike newton 1.9's drives, these need no metadata, run at any ``dt`` and refuse ``.pt2`` files. Their state is one
    ``memory`` vector a slot, of which ``hidden``, ``cell``, ``pos_error_history`` and ``vel_history`` are views.
    """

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
