"""The ONNX operators that compute.

Each takes the graph, its inputs (``None`` if absent) and its attributes, and returns its output or a tuple of them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from actuator_sim.codegen.networks.arithmetic import Graph, Tensor
from actuator_sim.errors import UserError


def _constant(value: Any, role: str) -> Any:
    if isinstance(value, Tensor):
        raise UserError(f"its {role} must not depend on the network's inputs")
    return value


def _sigmoid(x: Any) -> Any:
    return x.graph.apply("sigmoid", x)


def _softplus(x: Any) -> Any:
    return x.graph.apply("softplus", x)


def _elu(x: Any, alpha: float = 1.0) -> Any:
    half = np.tanh(0.5 * np.minimum(x, 0))  # exp(x) − 1 by way of tanh, which vectorises, as exp does not
    return np.maximum(x, 0) + 2 * alpha * half / (1 - half)


def _leaky_relu(x: Any, alpha: Any = 0.01) -> Any:
    return x.graph.apply("where", x > 0, x, alpha * x)


def _hard_sigmoid(x: Any, alpha: float = 0.2, beta: float = 0.5) -> Any:
    return _clip(alpha * x + beta, 0, 1)


def _clip(x: Any, min: Any = None, max: Any = None) -> Any:
    x = x if min is None else np.maximum(x, min)
    return x if max is None else np.minimum(x, max)


def _gelu(x: Any, approximate: bytes = b"none") -> Any:
    if approximate == b"tanh":
        return x * _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x * x * x))
    return 0.5 * x * (1 + x.graph.apply("erf", x * math.sqrt(0.5)))


def cast(x: Tensor, to: np.dtype[Any]) -> Tensor:
    """Return the values that a cast gives. Whatever their type, they are kept as float32."""
    if to.name == "bool":
        return x.graph.apply("subtract", 1, x.graph.apply("equal", x, 0))
    if to.name in ("int32", "int64"):
        return x.graph.apply("trunc", x)
    if to.name not in ("float32", "float64"):
        raise UserError(f"a cast to {to.name} is not supported. Allowed: float32, float64, int32, int64, bool")
    return x


def _gemm(a: Any, b: Any, c: Any = None, alpha: float = 1, beta: float = 1, transA: int = 0, transB: int = 0) -> Any:
    product = partial(_matmul, a.swapaxes(0, 1) if transA else a, alpha * (b.swapaxes(0, 1) if transB else b))
    if c is None:
        return product()
    return product(beta * c) if isinstance(c, np.ndarray) and c.ndim < 2 else product() + beta * c


def _matmul(a: Any, b: Any, bias: Any = 0.0) -> Any:
    weight = _constant(b, "second factor")
    return a.graph.product(a, weight[:, None], bias)[..., 0] if weight.ndim == 1 else a.graph.product(a, weight, bias)


def _conv(
    x: Any,
    weight: Any,
    bias: Any = None,
    *,
    pads: Any = (0, 0),
    strides: Any = (1,),
    dilations: Any = (1,),
    group: int = 1,
    auto_pad: bytes = b"NOTSET",
    kernel_shape: Any = None,  # the weights show it too
) -> Any:
    if len(x.shape) != 3 or group != 1 or auto_pad not in (b"NOTSET", b"VALID"):
        raise UserError("only one dimension, one group and explicit pads are supported")
    if not 0 <= min(pads) <= max(pads) <= 1000:
        raise UserError("its pads must be from 0 to 1000")
    padded = np.pad(x.numbers, ((0, 0), (0, 0), pads), constant_values=x.graph.lift(0).numbers)
    span = (_constant(weight, "weights").shape[2] - 1) * dilations[0] + 1
    windows = np.lib.stride_tricks.sliding_window_view(padded, span, 2)[:, :, :: strides[0], :: dilations[0]]
    rows = Tensor(x.graph, windows.swapaxes(1, 2)).reshape(len(padded), windows.shape[2], -1)
    return _matmul(rows, weight.reshape(len(weight), -1).T, 0.0 if bias is None else _constant(bias, "bias")).swapaxes(
        1, 2
    )


def _reduce(x: Any, axes: Any = None, keepdims: int = 1, noop_with_empty_axes: int = 0, *, mean: bool) -> Any:
    axes = [] if axes is None else [int(axis) % len(x.shape) for axis in axes]
    if not axes and noop_with_empty_axes:
        return x
    axes = axes or list(range(len(x.shape)))
    kept = [size for axis, size in enumerate(x.shape) if axis not in axes]
    rows = Tensor(x.graph, np.moveaxis(x.numbers, axes, range(-len(axes), 0))).reshape(*kept, -1)
    total = _matmul(rows, np.full(rows.shape[-1], 1 / rows.shape[-1] if mean else 1.0))
    return total.reshape(*(1 if axis in axes else size for axis, size in enumerate(x.shape))) if keepdims else total


def _layer_norm(
    x: Any, scale: Any, bias: Any = None, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> tuple[Any, ...]:
    if stash_type != 1:
        raise UserError("only the default stash_type, float32, is supported")
    axes = range(axis % len(x.shape), len(x.shape))
    mean = _reduce(x, axes, mean=True)
    centred = x - mean
    deviation = np.sqrt(_reduce(centred * centred, axes, mean=True) + epsilon)
    scaled = centred / deviation * scale
    return scaled if bias is None else scaled + bias, mean, 1 / deviation


def _batch_norm(
    x: Any, *statistics: Any, epsilon: float = 1e-5, training_mode: int = 0, momentum: float = 0, spatial: int = 1
) -> Any:
    """``momentum`` acts only in training, and the statistics' shapes show ``spatial``."""
    _refuse_training(training_mode)
    scale, bias, mean, variance = (
        value.reshape(*value.shape, *[1] * (len(x.shape) - 1 - len(value.shape))) for value in statistics
    )
    return (x - mean) * (scale / np.sqrt(variance + epsilon)) + bias


def _dropout(x: Any, ratio: Any = None, training_mode: Any = None, seed: int = 0) -> tuple[Any, ...]:
    _refuse_training(_constant(training_mode, "training_mode"))
    return x, np.ones(x.shape, bool)


def _refuse_training(training_mode: Any) -> None:
    if training_mode:
        raise UserError("it was exported in training mode: call eval() on the module first")


def _lstm_step(x: Any, states: Sequence[Any], w: Any, r: Any, b: Any, _: int) -> tuple[Any, ...]:
    hidden, cell = states
    size = r.shape[1]
    sums = _matmul(x.graph.join((x, hidden), -1), np.hstack((w, r)).T, b[0] + b[1])
    gates = _sigmoid(sums[:, : 3 * size])  # input, output, forget
    cell = gates[:, 2 * size :] * cell + gates[:, :size] * np.tanh(sums[:, 3 * size :])
    return gates[:, size : 2 * size] * np.tanh(cell), cell


def _gru_step(x: Any, states: Sequence[Any], w: Any, r: Any, b: Any, linear_before_reset: int) -> tuple[Any, ...]:
    (hidden,) = states
    size = r.shape[1]
    gated, new = slice(2 * size), slice(2 * size, None)
    gates = _sigmoid(_matmul(x.graph.join((x, hidden), -1), np.hstack((w, r))[gated].T, (b[0] + b[1])[gated]))
    update, reset = gates[:, :size], gates[:, size:]
    if linear_before_reset:
        recalled = reset * _matmul(hidden, r[new].T, b[1, new])
    else:
        recalled = _matmul(reset * hidden, r[new].T, b[1, new])
    candidate = np.tanh(_matmul(x, w[new].T, b[0, new]) + recalled)
    return (candidate + update * (hidden - candidate),)


def _recurrent(
    step: Callable[..., tuple[Any, ...]], usual: Sequence[bytes], graph: Graph, *inputs: Any, **attributes: Any
) -> tuple[Any, ...]:
    padded: list[Any] = [*inputs, *[None] * (8 - len(inputs))]
    x, w, r, b, lengths, *initial = padded
    defaults = {"direction": b"forward", "activations": list(usual), "clip": None, "input_forget": 0}
    odd = [name for name, value in defaults.items() if attributes.get(name, value) != value]
    odd += [name for name, value in (("sequence_lens", lengths), ("peepholes", initial[2])) if value is not None]
    if odd:
        raise UserError(f"only the default {' and '.join(odd)} is supported")

    def by_layout(tensor: Any) -> Tensor:
        return graph.lift(tensor).swapaxes(0, attributes.get("layout", 0))

    x, (w,), (r,) = by_layout(x), _constant(w, "weights"), _constant(r, "weights")
    b = np.zeros((2, len(w))) if b is None else _constant(b, "bias").reshape(2, -1)
    states: Sequence[Any] = [
        graph.lift(np.zeros((x.shape[1], r.shape[1]))) if state is None else by_layout(state)[0]
        for state in initial[: len(usual) - 1]
    ]
    history = []
    for time in range(x.shape[0]):
        states = step(x[time], states, w, r, b, attributes.get("linear_before_reset", 0))
        history.append(states[0][None])
    sequence = by_layout(graph.join(history))
    return sequence[:, :, None] if attributes.get("layout") else sequence[:, None], *(
        by_layout(s[None]) for s in states
    )


def _plain(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return an operator that needs no graph: its first input, always a tensor, knows it."""
    return lambda graph, first, *rest, **attributes: function(graph.lift(first), *rest, **attributes)


_PLAIN: dict[str, Callable[..., Any]] = {
    "Abs": np.absolute,
    "Add": np.add,
    "And": np.multiply,
    "BatchNormalization": _batch_norm,
    "Celu": lambda x, alpha=1.0: np.maximum(x, 0) + alpha * (np.exp(np.minimum(x, 0) / alpha) - 1),
    "Clip": _clip,
    "Conv": _conv,
    "Cos": np.cos,
    "Div": np.divide,
    "Dropout": _dropout,
    "Elu": _elu,
    "Equal": np.equal,
    "Erf": lambda x: x.graph.apply("erf", x),
    "Exp": np.exp,
    "Gelu": _gelu,
    "Gemm": _gemm,
    "Greater": np.greater,
    "GreaterOrEqual": lambda a, b: np.greater(a, b) + np.equal(a, b),
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": lambda x: x * _hard_sigmoid(x, 1 / 6),
    "LayerNormalization": _layer_norm,
    "LeakyRelu": _leaky_relu,
    "Less": lambda a, b: np.greater(b, a),
    "LessOrEqual": lambda a, b: np.greater(b, a) + np.equal(a, b),
    "Log": np.log,
    "MatMul": _matmul,
    "Max": lambda *values: reduce(np.maximum, values),
    "Min": lambda *values: reduce(np.minimum, values),
    "Mish": lambda x: x * np.tanh(_softplus(x)),
    "Mul": np.multiply,
    "Neg": np.negative,
    "Not": lambda x: 1 - x,
    "Or": np.maximum,
    "PRelu": _leaky_relu,
    "Pow": np.power,
    "Reciprocal": lambda x: 1 / x,
    "ReduceMean": partial(_reduce, mean=True),
    "ReduceSum": partial(_reduce, mean=False),
    "Relu": lambda x: np.maximum(x, 0),
    "Selu": lambda x, alpha=1.6732632, gamma=1.050701: gamma * _elu(x, alpha),
    "Sigmoid": _sigmoid,
    "Sign": np.sign,
    "Sin": np.sin,
    "Softplus": _softplus,
    "Softsign": lambda x: x / (1 + abs(x)),
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Sum": lambda *values: reduce(np.add, values),
    "Tanh": np.tanh,
    "Where": lambda condition, a, b: condition.graph.apply("where", condition, a, b),
}
RECURRENT: dict[str, Callable[..., Any]] = {
    "GRU": partial(_recurrent, _gru_step, (b"Sigmoid", b"Tanh")),
    "LSTM": partial(_recurrent, _lstm_step, (b"Sigmoid", b"Tanh", b"Tanh")),
}
OPERATORS = {**{name: _plain(function) for name, function in _PLAIN.items()}, **RECURRENT}
