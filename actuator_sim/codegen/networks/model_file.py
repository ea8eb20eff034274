"""Reads an ONNX file and its metadata. Nothing in the file is ever run as Python."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError

from actuator_sim.errors import UserError

MAX_BYTES = 32 << 20
"""Of a model with its external data."""
MAX_NODES = 2000


def read_model(path: Path) -> onnx.ModelProto:
    """Return the checked model, with its external data loaded and its local functions written out."""
    _check_size(path.stat().st_size)
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
        _check_nodes(model)
        _load_external_data(model, path)
        onnx.checker.check_model(model)
        return onnx.inliner.inline_local_functions(model) if model.functions else model
    except (DecodeError, UnicodeError, onnx.checker.ValidationError) as error:
        raise UserError(f"it is not a valid ONNX model: {' '.join(str(error).split()):.300}") from None


def read_metadata(model: onnx.ModelProto) -> dict[str, Any]:
    """Return the JSON object in the property ``metadata`` or, without one, each property as JSON or else as text."""
    found: dict[str, Any] = {}
    for entry in model.metadata_props:
        found[entry.key] = entry.value
        with suppress(ValueError, RecursionError):
            found[entry.key] = json.loads(entry.value)
    metadata = found.get("metadata", found)
    if not isinstance(metadata, dict):
        raise UserError(f"its property 'metadata' must be a JSON object, not {metadata!r:.80}")
    return metadata


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(f"it is {size / 2**20:.0f} MiB, over the limit of {MAX_BYTES >> 20} MiB")


def _check_nodes(model: onnx.ModelProto) -> None:
    """Count nodes with each call of a local function written out, before that is done."""
    functions = {(function.domain, function.name): function for function in model.functions}
    pending, count = [model.graph], 0
    while pending:
        for node in (node for graph in _graphs(pending.pop()) for node in graph.node):
            count += 1
            pending += [functions[node.domain, node.op_type]] if (node.domain, node.op_type) in functions else []
            if count > MAX_NODES:
                raise UserError(f"it has more than the limit of {MAX_NODES} nodes")


def _graphs(graph: Any) -> Iterator[Any]:
    """Yield a graph or function, and the graphs in its nodes' attributes."""
    yield graph
    for attribute in (attribute for node in graph.node for attribute in node.attribute if attribute.HasField("g")):
        yield from _graphs(attribute.g)


def _load_external_data(model: onnx.ModelProto, path: Path) -> None:
    folder, size = path.resolve().parent, path.stat().st_size
    for graph in (graph for top in (model.graph, *model.functions) for graph in _graphs(top)):
        in_attributes = [attribute.t for node in graph.node for attribute in node.attribute]
        for tensor in filter(
            onnx.external_data_helper.uses_external_data, (*getattr(graph, "initializer", ()), *in_attributes)
        ):
            source = onnx.external_data_helper.ExternalDataInfo(tensor)
            file = (folder / source.location).resolve()
            if not file.is_relative_to(folder):
                raise UserError(f"its external data {source.location!r:.200} lies outside the model's folder")
            if not file.is_file():
                raise UserError(
                    f"its weights are in {source.location!r:.200}, which is missing: keep both files together"
                )
            size += source.length or file.stat().st_size
            _check_size(size)
            try:
                onnx.external_data_helper.load_external_data_for_tensor(tensor, str(folder))
            except ValueError as error:
                raise UserError(f"its external data is damaged: {error}") from None
            tensor.data_location = onnx.TensorProto.DEFAULT
