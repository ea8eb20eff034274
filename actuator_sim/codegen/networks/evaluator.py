"""Runs single ONNX nodes on NumPy arrays with the onnx package, and steers round the forms that it reads wrongly."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from actuator_sim.codegen.networks.arithmetic import MAX_TRACED
from actuator_sim.errors import UserError

_OLDEST_OPSET = 7  # earlier ones broadcast by other rules, and train by default
# The opset from which these attributes are inputs. The evaluator misreads unsorted axes as attributes, and a filling
# has to be an input to stand for a traced value.
_INPUTS_SINCE = {"Pad": (11, ("pads", "value")), "Squeeze": (13, ("axes",)), "Unsqueeze": (13, ("axes",))}


def _cropped(data: Any, pads: Any, filling: Any = None, axes: Any = None) -> tuple[Any, Any]:
    """Return a Pad's data and pads with the negative ones carried out, since onnx before 1.24 refuses those."""
    cuts = np.maximum(-pads, 0).reshape(2, -1).T
    for axis, (first, last) in zip(range(data.ndim) if axes is None else axes, cuts, strict=True):
        if first + last > data.shape[axis]:
            raise UserError("its negative pads cut away more than there is")
        data = data.take(np.arange(first, data.shape[axis] - last), axis)
    return data, np.maximum(pads, 0)


class Evaluator:
    """For the nodes of one model. It refuses to make more values than fit in memory."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._opset = next((one.version for one in model.opset_import if one.domain in ("", "ai.onnx")), 1)
        if self._opset < _OLDEST_OPSET:
            raise UserError(f"its opset is {self._opset}: export it with opset {_OLDEST_OPSET} or later")
        self._values = 0

    def move_attributes(self, kind: str, inputs: list[Any], attributes: dict[str, Any]) -> None:
        """Move to a node's inputs those of its attributes that `run` takes as inputs."""
        since, names = _INPUTS_SINCE.get(kind, (0, ()))
        for name in names if self._opset < since else ():
            if name in attributes:
                inputs.append(np.array(attributes.pop(name), np.float32 if name == "value" else np.int64))

    def run(self, node: onnx.NodeProto, inputs: Sequence[Any]) -> Sequence[Any]:
        """Return a node's results. An absent input is ``None``."""
        since, moved = _INPUTS_SINCE.get(node.op_type, (0, ()))
        opset = max(self._opset, since)
        if node.op_type == "Slice" and len(inputs) > 1:  # ONNX moves a start before the first entry onto it; NumPy not
            data, starts, axes = inputs[0], inputs[1], inputs[3] if len(inputs) > 3 else None
            sizes = np.array(data.shape, starts.dtype)[np.arange(len(starts)) if axes is None else axes]
            inputs = [data, np.maximum(starts, -sizes), *inputs[2:]]
        if node.op_type == "Pad":
            inputs = [*_cropped(*inputs), *inputs[2:]]
        names = ["" if value is None else f"input_{number}" for number, value in enumerate(inputs)]
        alone = helper.make_node(node.op_type, names, [f"output_{number}" for number in range(len(node.output))])
        alone.attribute.extend(entry for entry in node.attribute if entry.name not in moved)
        given = {name: value for name, value in zip(names, inputs, strict=True) if name}
        self._count_results(alone, given, opset)
        # Given a bare node, the evaluator would read it by the newest opset.
        takes, gives = ([onnx.ValueInfoProto(name=name) for name in some] for some in (given, alone.output))
        graph = helper.make_graph([alone], "", takes, gives)
        return list(ReferenceEvaluator(graph, opsets={"": opset}).run(None, given))

    def _count_results(self, node: onnx.NodeProto, given: dict[str, Any], opset: int) -> None:
        types = {
            name: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
            for name, value in given.items()
        }
        small = {name: numpy_helper.from_array(value) for name, value in given.items() if value.size <= 64}
        schema = onnx.defs.get_schema(node.op_type, opset)
        for result in onnx.shape_inference.infer_node_outputs(schema, node, types, small).values():
            self._values += math.prod(axis.dim_value for axis in result.tensor_type.shape.dim)
        if self._values > 2 * MAX_TRACED:
            raise UserError("its result is too large: export the model with a small or dynamic batch")
