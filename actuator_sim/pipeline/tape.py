"""Keeps what a loop gave a pipeline, tick by tick, so that it can be played again with no Python in between.

A replay repeats its tape until each pack switches off. The tape sees the loop's inputs and its calls `between_ticks`,
so a loop must change its pipeline in no other way.
"""

from __future__ import annotations

import math
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actuator_sim.actuators.input_processors.delay import InputProcessorDelay
from actuator_sim.config.schema import Config
from actuator_sim.pipeline.buffers import TickInputs

_IN_MEMORY = 1 << 24  # bytes; a longer tape goes to a temporary file
_PIECE = 1 << 21  # bytes that are read at once
_COMMANDS = "target_position", "target_velocity", "feedforward"
_DUE = 1e-6  # s, as in a delay line
_GOLDEN = (math.sqrt(5) - 1) / 2

Call = Callable[[Any], object]
"""A change that a loop made between two ticks, to be made again on the pipeline that it is given."""
Piece = NDArray[Any] | Call
"""Some of a tape's ticks, or one of its calls."""


def tick_inputs(inputs: TickInputs, custom: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Return a view of each input of one world, the step among them."""
    named = vars(inputs) | {f"custom_{name}": values for name, values in custom.items()}
    return {name: values[0] for name, values in named.items()}


def tick_type(views: Mapping[str, NDArray[Any]]) -> np.dtype[Any]:
    """Return the record that holds these views' bytes, one after another."""
    return np.dtype([(name, view.dtype, view.shape) for name, view in views.items()])


def _delays(config: Config) -> dict[tuple[int, float], list[int]]:
    """Return the numbers of the joints that have each fixed delay, which is in steps or in seconds."""
    found = defaultdict(list)
    for group in config.groups:
        for part in (part for part in group.input_processors if part.block.kind is InputProcessorDelay):
            for joint, steps, time in zip(group.joints, part.column("delay_steps"), part.column("time"), strict=True):
                found[steps or 0, time or 0.0].append(config.settings.joints.index(joint))
    return found


def _delayed(ticks: NDArray[Any], steps: int, time: float) -> NDArray[np.intp]:
    """Return, for each tick, the one whose commands a delay then gives."""
    times = np.cumsum(ticks["dt"], dtype=float)
    due = np.minimum(np.searchsorted(times, times - time + _DUE) - 1, np.arange(len(ticks)))
    return np.asarray(np.maximum(due - steps, 0))


class Tape:
    """``count`` ticks, each a record of `tick_type`, and the calls between them."""

    def __init__(self, record: np.dtype[Any]) -> None:
        self._record, self.count = record, 0
        self._calls: list[tuple[int, Call]] = []
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY, prefix="actuator_sim-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    @property
    def calls(self) -> int:
        """How many calls it holds."""
        return len(self._calls)

    def add(self, ticks: bytes, count: int = 1) -> None:
        """Append ticks."""
        self._file.write(ticks)
        self.count += count

    def add_call(self, call: Call) -> None:
        """Append a call."""
        self._calls.append((self.count, call))

    def __iter__(self) -> Iterator[Piece]:
        return self.pieces(_PIECE // self._record.itemsize + 1)

    def pieces(self, most: int) -> Iterator[Piece]:
        """Yield the calls, and the ticks between them, at ``most`` so many at a time."""
        size, done = self._record.itemsize, 0
        for end, call in (*self._calls, (self.count, None)):
            while done < end:
                count = min(end - done, most)
                self._file.seek(done * size)
                yield np.frombuffer(self._file.read(count * size), self._record)
                done += count
            if call:
                yield call

    def thinned(self, stride: int, config: Config, spared: NDArray[np.bool_] | None = None) -> Tape:
        """Return a tape on which one tick in ``stride`` stands for all of them, and takes their time.

        Which one it is varies, so that it does not fall in step with a controller's own period. Commands are moved
        so that, after the set-up's delays, each tick has those that it had before. ``spared`` has a flag for each tick:
        a stride with one that is true stays whole.
        """
        thin, delays, strides, done = Tape(self._record), _delays(config), 0, 0
        for piece in self:
            if callable(piece):
                thin.add_call(piece)
                continue
            starts = np.arange(0, len(piece), stride)
            lengths, shares = np.diff(starts, append=len(piece)), (strides + np.arange(len(starts))) * _GOLDEN % 1
            chosen = starts + (shares * lengths).astype(int)
            strides, done = strides + len(starts), done + len(piece)
            if spared is not None:
                stays = np.logical_or.reduceat(spared[done - len(piece) : done], starts)
                whole = np.flatnonzero(np.repeat(stays, lengths))
                starts, chosen = np.union1d(starts, whole), np.union1d(chosen, whole)
            kept = piece[chosen]
            kept["dt"] = np.add.reduceat(piece["dt"], starts)
            for delay, joints in delays.items():
                places, sources = _delayed(kept, *delay), _delayed(piece, *delay)[chosen]
                for name in _COMMANDS:
                    kept[name][places[:, None], joints] = piece[name][sources[:, None], joints]
            thin.add(kept.tobytes(), len(kept))
        return thin
