"""Runs an ONNX graph once on numbered values, and keeps the arithmetic of one row of its batch: one joint.

The onnx package folds constants, and runs the operators that only rearrange a tensor, on the values' numbers.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from actuator_sim.codegen.networks.arithmetic import Arithmetic, Graph, Tensor
from actuator_sim.codegen.networks.evaluator import Evaluator
from actuator_sim.codegen.networks.operators import OPERATORS, RECURRENT, cast
from actuator_sim.errors import UserError, suggest

REARRANGING = {"Concat", "Expand", "Flatten", "Gather", "Identity", "Pad", "Reshape", "Slice", "Split", "Squeeze"}
REARRANGING |= {"Tile", "Transpose", "Unsqueeze"}
STRUCTURAL = {"Cast", "CastLike", "Constant", "ConstantOfShape", "If", "Shape", "Size"}
SUPPORTED = {*OPERATORS, *REARRANGING, *STRUCTURAL}
_ON_CONSTANTS = {"Ceil", "Floor", "Mod", "Range", "ReduceProd"}
_COMPARISONS = {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"}
_ROUNDING = {"Div", "Erf", "Gemm", "Pow", "ReduceMean"}  # on integers, these give other values than on floats
_COMPARED_ROWS = 32


@dataclass(frozen=True)
class JointGraph:
    """One joint's ``arithmetic``, from ``width`` features and then the state, to the effort and then the next state."""

    arithmetic: Arithmetic
    width: int
    states: tuple[tuple[str, int, int], ...]
    """For each state input in the arithmetic's order: ``hidden`` or ``cell``, its layers, and their width."""


class _Tracer:
    """``values`` holds, by name, a `Tensor` or a constant array. Dynamic axes have size 1."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.graph = Graph()
        self.values: dict[str, Any] = {"": None}
        self.carried: dict[int, tuple[str, int]] = {}
        """For a value that starts a recurrent node's state: which state that is, and the value that ends it."""
        self._evaluator = Evaluator(model)
        self._types: dict[str, np.dtype[Any]] = {}
        weights = {tensor.name for tensor in model.graph.initializer}
        self.inputs = [entry.name for entry in model.graph.input if entry.name not in weights]
        for entry in (entry for entry in model.graph.input if entry.name not in weights):
            kind = entry.type.tensor_type
            if kind.elem_type not in (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE):
                raise UserError(f"its input {entry.name!r} must be float32 or float64")
            tensor = self.graph.input(*(max(axis.dim_value, 1) for axis in kind.shape.dim))
            self._store(entry.name, tensor, helper.tensor_dtype_to_np_dtype(kind.elem_type))
        self.outputs = dict(zip((entry.name for entry in model.graph.output), self._run(model.graph), strict=True))

    def _run(self, graph: onnx.GraphProto) -> list[Any]:
        known = SUPPORTED | _ON_CONSTANTS
        unknown = {f"{node.domain or 'ai.onnx'}.{node.op_type}".removeprefix("ai.onnx.") for node in graph.node} - known
        if unknown:
            raise UserError(f"it uses unsupported operators: {', '.join(sorted(unknown)):.300}")
        for tensor in graph.initializer:
            try:
                array = numpy_helper.to_array(tensor)
            except (ValueError, TypeError, KeyError) as error:
                raise UserError(f"its tensor {tensor.name!r:.80} is damaged: {error}") from None
            self._store(tensor.name, array)
        for node in graph.node:
            try:
                self._run_node(node)
            except Exception as error:  # what onnx and NumPy raise on a graph that does not fit together has no base
                raise UserError(f"{node.op_type} node {node.name!r:.80}: {error!s:.300}") from error
        return [self.values[entry.name] for entry in graph.output]

    def _store(self, name: str, value: Any, dtype: Any = None) -> None:
        """``dtype`` is what the graph takes a `Tensor` for. A constant knows its own."""
        if not isinstance(value, Tensor):
            value = np.asarray(value)
            dtype = value.dtype
            if dtype.kind == "f" and np.isnan(value).any():
                raise UserError(f"its constant {name!r:.80} holds NaN")
        self.values[name], self._types[name] = value, dtype

    def _run_node(self, node: onnx.NodeProto) -> None:
        attributes = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
        inputs = [self.values[name] for name in node.input]
        self._evaluator.move_attributes(node.op_type, inputs, attributes)
        if node.op_type == "If" and not isinstance(inputs[0], Tensor):
            branch = attributes["then_branch" if inputs[0] else "else_branch"]
            results, types = self._run(branch), [self._types[entry.name] for entry in branch.output]
        else:
            dtype = self._result_type(node, attributes)
            results, types = list(self._evaluate(node, inputs, attributes, dtype)), [dtype] * len(node.output)
        if any(node.output[len(results) :]):
            raise UserError("it has outputs that only training gives: call eval() on the module first")
        for name, result, dtype in zip(node.output, results, types, strict=False):
            if name:
                self._store(name, result, dtype)

    def _result_type(self, node: onnx.NodeProto, attributes: Mapping[str, Any]) -> Any:
        """Return the type of those of a node's results that depend on the inputs."""
        if node.op_type == "Cast":
            return helper.tensor_dtype_to_np_dtype(attributes["to"])
        if node.op_type in _COMPARISONS:
            return np.dtype(bool)
        return self._types[node.input[1 if node.op_type in ("CastLike", "Where") else 0]] if node.input else None

    def _evaluate(
        self, node: onnx.NodeProto, inputs: list[Any], attributes: Mapping[str, Any], dtype: Any
    ) -> Sequence[Any]:
        kind, computed = node.op_type, [isinstance(value, Tensor) for value in inputs]
        if kind in ("Cast", "CastLike") and computed[0]:
            return [cast(inputs[0], dtype)]
        if kind in ("Shape", "Size", "CastLike"):
            stand_ins = [np.zeros(value.shape, dtype) if isinstance(value, Tensor) else value for value in inputs]
            return self._evaluator.run(node, stand_ins)
        if not any(computed) and kind not in RECURRENT:
            return self._evaluator.run(node, inputs)
        if kind in REARRANGING and (kind == "Concat" or not any(computed[1:])):
            return self._rearrange(node, inputs)
        if kind not in OPERATORS:
            raise UserError("it is supported only where shapes, indices and conditions do not depend on the inputs")
        if kind in _ROUNDING and dtype.kind != "f":
            raise UserError("it is supported on integers only where they do not depend on the inputs")
        results = OPERATORS[kind](self.graph, *inputs, **attributes)
        if kind in RECURRENT:
            for role, first, last in zip(("hidden", "cell"), inputs[5:], results[1:], strict=False):
                if isinstance(first, Tensor):
                    pairs = zip(first.numbers.ravel().tolist(), last.numbers.ravel().tolist(), strict=True)
                    self.carried.update({start: (role, end) for start, end in pairs})
        return results if isinstance(results, tuple) else [results]

    def _rearrange(self, node: onnx.NodeProto, inputs: list[Any]) -> Sequence[Tensor]:
        data = range(len(inputs) if node.op_type == "Concat" else 1)
        if node.op_type == "Pad":  # its third input, the filling, is data too
            data, filling = range(0, 3, 2), inputs[2] if len(inputs) > 2 else None
            inputs[2:3] = [0.0 if filling is None else filling]
        numbers = [self.graph.lift(value).numbers if place in data else value for place, value in enumerate(inputs)]
        return [Tensor(self.graph, result) for result in self._evaluator.run(node, numbers)]


def trace(model: onnx.ModelProto, names: Mapping[str, str]) -> JointGraph:
    """Return one joint's share of the model. ``names`` holds those of a drive's ``*_name`` parameters that are set."""
    tracer = _Tracer(model)
    graph, outputs = tracer.graph, {name: tracer.graph.lift(value) for name, value in tracer.outputs.items()}
    for key, name in names.items():
        among = outputs if "out" in key else tracer.inputs
        if name not in among:
            raise UserError(f"{key} {name!r:.80} is not in the graph. {suggest(name, among)}")
    if not tracer.inputs or not outputs:
        raise UserError("it needs an input and an output")
    feature_name = names.get("input_name", tracer.inputs[0])
    features = tracer.values[feature_name]
    effort = outputs.pop(names.get("output_name") or min(outputs, key=lambda name: outputs[name].numbers.size))
    batch = effort.numbers.size
    if batch > 1 and batch not in features.shape[:-1]:
        raise UserError(f"it must give one value a joint, but gives shape {effort.shape} for {features.shape}")
    axis = features.shape.index(batch) if batch > 1 else 0
    width = features.numbers.size // batch
    before, after, states = [_by_row(features, batch, axis)], [effort.reshape(batch, 1)], []
    for role, state, following in _pair_states(tracer, feature_name, outputs, names):
        axis = -2 if state.shape[-2:-1] == (batch,) else 0
        before.append(_by_row(state, batch, axis))
        after.append(_by_row(following, batch, axis))
        states.append((role, before[-1].shape[1] // state.shape[-1], state.shape[-1]))
    inputs, results = graph.join(before, 1), graph.join(after, 1)
    rows = np.linspace(0, batch - 1, min(batch, _COMPARED_ROWS)).astype(int)
    arithmetic = graph.extract(inputs[0], results[0])
    if any(graph.extract(inputs[row], results[row]).key() != arithmetic.key() for row in rows[1:]):
        raise UserError("the graph treats the rows of its batch differently: export one model for each kind of joint")
    return JointGraph(arithmetic, width, tuple(states))


def _by_row(tensor: Tensor, batch: int, axis: int) -> Tensor:
    if batch == 1:
        return tensor.reshape(1, -1)
    if tensor.shape[axis] != batch:
        raise UserError(f"a state of shape {tensor.shape} does not have the batch of {batch} that the output has")
    return Tensor(tensor.graph, np.moveaxis(tensor.numbers, axis, 0)).reshape(batch, -1)


def _pair_states(
    tracer: _Tracer, feature_name: str, outputs: Mapping[str, Tensor], names: Mapping[str, str]
) -> list[tuple[str, Tensor, Tensor]]:
    """Return the role, the input and the next value of each state, hidden ones first.

    The next value is the output of that name; else the output in which a recurrent node ends this state; else the next
    spare output; else the node's own final state, which the graph need not give out.
    """
    spare = {name: value for name, value in outputs.items() if name not in names.values()}
    named = {names.get(f"{role}_in_name"): role for role in ("hidden", "cell")}
    pairs = []
    for number, name in enumerate(name for name in tracer.inputs if name != feature_name):
        state = tracer.values[name]
        links = [tracer.carried[value] for value in state.numbers.flat if value in tracer.carried]
        ends = np.array([value for _, value in links])
        role = named.get(name) or (links[0][0] if links else ("hidden", "cell")[number % 2])
        fitting = [key for key, value in spare.items() if value.numbers.size == state.numbers.size]
        exact = [key for key in fitting if np.array_equal(spare[key].numbers.ravel(), ends)]
        if f"{role}_out_name" in names:
            following = outputs[names[f"{role}_out_name"]]
        elif fitting:
            following = spare.pop((exact or fitting)[0])
        else:
            following = Tensor(tracer.graph, ends)
        if not state.shape or following.numbers.size != state.numbers.size:
            raise UserError(f"its input {name!r:.80} is neither the features nor a state with an output of its size")
        pairs.append((role, state, following.reshape(*state.shape)))
    return sorted(pairs, key=lambda pair: pair[0] == "cell")
