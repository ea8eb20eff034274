"""Loads a drive's network once for all its joints, and says what is wrong with a file that does not load."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from actuator_sim.actuators.drives.neural_features import Features, Network
from actuator_sim.errors import ConfigError, UserError

_PICKLES = (".pt", ".pt2", ".pth", ".jit", ".ckpt", ".pkl")


@dataclass(frozen=True)
class ModelFile:
    """One version of a file: a rewritten file is another key to the caches."""

    path: Path
    version: tuple[int, ...]

    @classmethod
    def find(cls, name: str) -> ModelFile:
        """Return the file as it is now. Raises `ConfigError`, like all else here."""
        path = Path(os.path.abspath(os.path.expanduser(name)))
        with _blame(path):
            if path.suffix.lower() in _PICKLES:
                raise UserError(
                    "PyTorch files are not loaded, because that can run code. Load the module in PyTorch and call "
                    'torch.onnx.export(module.eval(), example_inputs, "model.onnx"), with dynamo=False for TorchScript'
                )
            if not path.is_file():
                raise UserError("there is no such file")
            status = path.stat()
        return cls(path, (status.st_ino, status.st_size, status.st_mtime_ns))

    def metadata(self) -> Mapping[str, Any]:
        """Return what the file says about its own use."""
        with _blame(self.path):
            return _read(self)[1]

    def network(self, names: Mapping[str, str], features: Features, recurrent: bool) -> Network:
        """Return the graph, whose inputs and outputs may have ``names``, wired to ``features``."""
        with _blame(self.path):
            return _wire(self, tuple(names.items()), features, recurrent)


@contextmanager
def _blame(path: Path) -> Iterator[None]:
    try:
        yield
    except (UserError, OSError) as error:
        raise ConfigError(f"model_path: cannot use {str(path)!r:.300}: {error}") from None


@lru_cache(maxsize=16)
def _read(file: ModelFile) -> tuple[Any, Mapping[str, Any]]:
    try:
        from actuator_sim.codegen.networks.model_file import read_metadata, read_model
    except ModuleNotFoundError as error:
        raise UserError(f"neural drives need the package {error.name}: pip install 'actuator_sim[neural]'") from None
    model = read_model(file.path)
    return model, read_metadata(model)


@lru_cache(maxsize=64)
def _wire(file: ModelFile, names: tuple[tuple[str, str], ...], features: Features, recurrent: bool) -> Network:
    model = _read(file)[0]
    from actuator_sim.codegen.networks.tracing import trace

    joint = trace(model, dict(names))
    if joint.states and not recurrent:
        raise UserError("it has state inputs, so its drive is neural_lstm or neural_gru")
    if recurrent and not joint.states:
        raise UserError(
            "it has no state inputs: export it with the hidden state as an input and an output or, "
            "if it takes a window of past samples, use neural_mlp"
        )
    if joint.width != len(features.columns) * len(features.lags):
        lags = "" if recurrent else f" at each of input_idx {list(features.lags)}"
        raise UserError(
            f"it takes {joint.width} values a joint, but gets {len(features.columns) * len(features.lags)}: "
            f"input_columns {list(features.columns)}{lags}"
        )
    return Network(joint, features)
