"""Small seeded ONNX networks for the neural drives' tests and benchmark. Newton 1.9 loads them too.

Each builder also returns the network in float64 NumPy: ``reference(inputs, state) -> (output, next state)``.
"""

import json
from itertools import pairwise

import numpy as np
import onnx
from onnx import helper, numpy_helper

ACTIVATIONS = {"Tanh": np.tanh, "Softsign": lambda x: x / (1 + abs(x)), "Relu": lambda x: np.maximum(x, 0)}


class Sketch:
    """Builds a graph: ``sketch.Add(a, b)`` adds a node and returns its output's name. Arrays become weights."""

    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)
        self.nodes, self.weights, self.inputs = [], [], []

    def __getattr__(self, operator):
        def add(*inputs, outputs=None, **attributes):
            names = outputs or [f"value{len(self.nodes)}"]
            self.nodes.append(helper.make_node(operator, [self._name(one) for one in inputs], names, **attributes))
            return names[0] if len(names) == 1 else names

        return add

    def input(self, name, *shape):
        self.inputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        return name

    def normal(self, *shape):
        return (self.random.normal(size=shape) / np.sqrt(shape[-1])).astype(np.float32)

    def save(self, path, outputs, metadata=None, opset=20, **options):
        """``outputs`` maps names to shapes."""
        results = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, size) for name, size in outputs.items()]
        graph = helper.make_graph(self.nodes, "network", self.inputs, results, self.weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)
        if metadata:
            helper.set_model_props(model, {"metadata": json.dumps(metadata)})
        onnx.save(model, path, **options)
        return str(path)

    def _name(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.weights.append(numpy_helper.from_array(array, f"weight{len(self.weights)}"))
        return self.weights[-1].name


def mlp(path, widths=(2, 20, 20), activation="Tanh", metadata=None, seed=0, batch="batch", **options):
    sketch = Sketch(seed)
    layers = [(sketch.normal(after, before), sketch.normal(after)) for before, after in pairwise((*widths, 1))]
    value = sketch.input("x", batch, widths[0])
    for weight, bias in layers[:-1]:
        value = getattr(sketch, activation)(sketch.Gemm(value, weight, bias, transB=1))
    sketch.Gemm(value, *layers[-1], transB=1, outputs=["y"])

    def reference(x, state):
        for weight, bias in layers[:-1]:
            x = ACTIVATIONS[activation](x @ weight.T + bias)
        return (x @ layers[-1][0].T + layers[-1][1])[:, 0], None

    return sketch.save(path, {"y": (batch, 1)}, metadata, 17, **options), reference


def linear(path, weights, metadata=None):
    """Return the path of a network that gives the inputs' weighted sum."""
    sketch = Sketch()
    sketch.MatMul(sketch.input("x", "batch", len(weights)), np.array(weights, float)[:, None], outputs=["y"])
    return sketch.save(path, {"y": ("batch", 1)}, metadata)


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm(path, hidden=8, metadata=None, seed=0):
    sketch = Sketch(seed)
    w, r, b = sketch.normal(1, 4 * hidden, 2), sketch.normal(1, 4 * hidden, hidden), sketch.normal(1, 8 * hidden)
    head, offset, shape = sketch.normal(1, hidden), sketch.normal(1), (1, "batch", hidden)
    x, h, c = sketch.input("x", 1, "batch", 2), sketch.input("h", *shape), sketch.input("c", *shape)
    sketch.LSTM(x, w, r, b, "", h, c, hidden_size=hidden, outputs=["all", "h_next", "c_next"])
    sketch.Gemm(sketch.Squeeze("all", [0, 1]), head, offset, transB=1, outputs=["y"])
    stated = {"num_layers": 1, "hidden_size": hidden, "input_name": "x", "output_name": "y", **(metadata or {})}
    stated |= {"hidden_in_name": "h", "hidden_out_name": "h_next", "cell_in_name": "c", "cell_out_name": "c_next"}

    def reference(x, state):
        h, c = state or np.zeros((2, len(x), hidden))
        admit, emit, keep, new = np.split(x @ w[0].T + h @ r[0].T + b.reshape(2, -1).sum(0, float), 4, 1)
        c = _sigmoid(keep) * c + _sigmoid(admit) * np.tanh(new)
        h = _sigmoid(emit) * np.tanh(c)
        return h @ head[0] + offset, (h, c)

    return sketch.save(path, {"y": ("batch", 1), "h_next": shape, "c_next": shape}, stated, 17), reference


def gru(path, columns=2, hidden=8, layers=2, metadata=None, seed=0):
    """Each layer has its own state input, and the graph gives out none of them."""
    sketch, tables = Sketch(seed), []
    value = sketch.input("x", 1, "batch", columns)
    for layer in range(layers):
        widths = (hidden if layer else columns, hidden)
        tables.append((*(sketch.normal(1, 3 * hidden, width) for width in widths), sketch.normal(1, 6 * hidden)))
        state = sketch.input(f"h{layer}", 1, "batch", hidden)
        value = sketch.GRU(value, *tables[-1], "", state, hidden_size=hidden, linear_before_reset=1)
        value = sketch.Squeeze(value, [1])
    head, offset = sketch.normal(1, hidden), sketch.normal(1) / 8
    sketch.Mul(sketch.Tanh(sketch.Gemm(sketch.Squeeze(value, [0]), head, offset, transB=1)), 1.5, outputs=["y"])

    def reference(x, state):
        following = []
        for (w, r, b), h in zip(tables, state or np.zeros((layers, len(x), hidden)), strict=True):
            seen, recalled = (
                np.split(x @ w[0].T + b[0, : 3 * hidden], 3, 1),
                np.split(h @ r[0].T + b[0, 3 * hidden :], 3, 1),
            )
            update, reset = _sigmoid(seen[0] + recalled[0]), _sigmoid(seen[1] + recalled[1])
            x = (1 - update) * np.tanh(seen[2] + reset * recalled[2]) + update * h
            following.append(x)
        return 1.5 * np.tanh(x @ head[0] + offset), following

    return sketch.save(path, {"y": ("batch", 1)}, metadata, 17), reference


def gru_metadata(columns, sample_time, custom=()):
    inputs = {"mean": {name: 0.1 * n - 0.2 for n, name in enumerate(columns)}}
    inputs["std"] = {name: 0.5 + 0.3 * n for n, name in enumerate(columns)}
    normalization = {"inputs": inputs, "targets": {"mean": {"torque": 0.4}, "std": {"torque": 6.0}}}
    names = {"input_columns": list(columns), "custom_inputs": list(custom)}
    return {**names, "normalization": normalization, "sample_dt_s": sample_time}
