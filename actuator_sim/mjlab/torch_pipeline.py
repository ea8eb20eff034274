"""A pipeline as torch tensors, ticked once for each step of a simulator's physics. It needs torch, but not mjlab."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
import torch
import warp as wp

from actuator_sim.config.key_columns import KeyColumns, NamedKey
from actuator_sim.config.short_keys import full_names
from actuator_sim.pipeline import Pipeline

INPUTS = ("target_position", "target_velocity", "feedforward", "position", "velocity")
_OUTPUTS = ("effort", "trips", "cutoff", "voltage", "current", "state_of_charge")

EnvIds: TypeAlias = torch.Tensor | slice | None
"""Some environments; ``None`` stands for all."""
Change: TypeAlias = tuple[str, torch.Tensor, Sequence[int] | None]
"""The ``key``, ``values`` and ``slots`` of `TorchPipeline.set`."""


class TorchPipeline:
    """``inputs`` and ``outputs`` share the memory of the pipeline's device arrays, and an environment is a world.

    ``dt`` [s] is the physics step. Call `tick` before each step and `finish_step` after it.
    """

    def __init__(self, pipeline: Pipeline, dt: float) -> None:
        self.pipeline, self._dt = pipeline, dt
        self.inputs = {name: wp.to_torch(getattr(pipeline.device_inputs, name)) for name in INPUTS}
        self.outputs = {name: wp.to_torch(getattr(pipeline.device_outputs, name)) for name in _OUTPUTS}
        self.seen = {name: torch.zeros_like(self.outputs[name]) for name in ("trips", "cutoff")}
        """Not 0 where that output has not been 0 in some tick since the environment's reset."""
        self.ticked = False
        """Whether the time of the coming physics step has been counted."""
        self.just_reset = True
        """Whether the physics has yet to step since the start or the last reset."""
        self._device = self.outputs["effort"].device
        self._all = torch.arange(pipeline.worlds, device=self._device)
        self._streams: dict[int, torch.cuda.Stream] = {}
        self._defaults: dict[str, torch.Tensor] = {}
        self._keys: dict[str, list[NamedKey]] = {}
        charges = zip(pipeline.battery_names, pipeline.outputs.state_of_charge[0], strict=True)
        self.without_charge = {name for name, charge in charges if np.isnan(charge)}
        """The sources that have no state of charge."""

    def tick(self) -> None:
        """Compute the efforts from ``inputs``. Only the first call before a physics step takes time."""
        with self._in_order():
            self.pipeline.launch(0.0 if self.ticked else self._dt)
        self.ticked = True
        for name, bits in self.seen.items():
            bits |= self.outputs[name]

    def finish_step(self, dt: float) -> None:
        """Note that the physics has advanced by ``dt`` [s], which later ticks will take too."""
        self._dt, self.ticked, self.just_reset = dt, False, False

    def ids(self, env_ids: EnvIds) -> torch.Tensor:
        """Return the numbers of some environments."""
        return self._all if env_ids is None else self._all[env_ids]

    def reset(self, env_ids: EnvIds) -> None:
        """Return some environments to their initial state. What `set` changed stays."""
        ids, self.just_reset = self.ids(env_ids), True
        with self._in_order():
            self.pipeline.reset(None if len(ids) == len(self._all) else ids)
        for bits in self.seen.values():
            bits.index_fill_(0, ids, 0)

    def number_keys(self, name: str) -> list[NamedKey]:
        """Return the keys that a short name or a pattern stands for, of those that take one number."""
        if name not in self._keys:
            config = self.pipeline.config
            names = full_names(name, config, varied=0.0)
            self._keys[name] = [key for full in names for key in KeyColumns(full, config).keys]
        return self._keys[name]

    def get(self, key: str, ids: torch.Tensor | None = None) -> torch.Tensor:
        """Return the values of a key by its full name, shape (these environments, its group's joints or 1)."""
        with self._in_order():
            values = self.pipeline.get(key, ids).astype(np.float32)
        return torch.from_numpy(values[:, None] if values.ndim == 1 else values).to(self._device)

    def default(self, key: str) -> torch.Tensor:
        """Return what `get` gave before the first `set`."""
        if key not in self._defaults:
            self._defaults[key] = self.get(key)
        return self._defaults[key]

    def set(self, key: str, values: torch.Tensor, ids: torch.Tensor, slots: Sequence[int] | None = None) -> None:
        """Give a key a row of ``values`` in each of these environments; with ``slots``, only in those columns."""
        self.update([(key, values, slots)], ids)

    def update(self, changes: Iterable[Change], ids: torch.Tensor) -> None:
        """Do what `set` does for several keys, which is quicker together."""
        tables = {}
        for key, values, slots in changes:
            tables[key], width = values, self.default(key).shape[1]
            if slots is not None and list(slots) != list(range(width)):
                tables[key] = self.get(key, ids)
                tables[key][:, slots] = values
        with self._in_order():
            self.pipeline.update(tables, worlds=ids)

    @contextmanager
    def _in_order(self) -> Iterator[None]:
        """Queue Warp's work inside after torch's so far, and torch's later work after that. The host does not wait."""
        if not self.pipeline.device.is_cuda:
            yield
            return
        of_warp, current = wp.get_stream(self.pipeline.device), torch.cuda.current_stream(self._device)
        if of_warp.cuda_stream == current.cuda_stream:
            yield
            return
        if (stream := self._streams.get(of_warp.cuda_stream)) is None:
            stream = self._streams[of_warp.cuda_stream] = wp.stream_to_torch(of_warp)
        stream.wait_stream(current)
        try:
            yield
        finally:
            current.wait_stream(stream)
