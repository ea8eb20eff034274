"""Runs one sequence of inputs in many worlds, hundreds of ticks to a launch."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import ArrayLike, NDArray

from actuator_sim.codegen.blocks import BlockKernel
from actuator_sim.codegen.kernel import WorldKernel
from actuator_sim.codegen.source import vector_type
from actuator_sim.codegen.steps import Port, SlotLoop
from actuator_sim.pipeline import runner
from actuator_sim.pipeline.buffers import Buffer, Inputs, Outputs
from actuator_sim.pipeline.live import Table
from actuator_sim.pipeline.statistics import TalliedPipeline
from actuator_sim.pipeline.tape import Tape, tick_inputs, tick_type

_CHUNK = 1 << 18  # bytes of inputs for one launch: each world reads them all, so they should stay in a core's cache
_LEAST_TICKS = 16
_TICK: Any = "tick"  # as a port's index: the kernel's own count of ticks


def _by_world(array: Any, worlds: int) -> Port:
    """Return a port on a flat array that takes each world's entries as one vector."""
    row = vector_type(len(array) // worlds, array.dtype)
    return Port(wp.array(ptr=array.ptr, shape=worlds, dtype=row, device=array.device), dtype=row)


class Rollout(TalliedPipeline):
    """All worlds get the inputs in ``feed`` and ``custom_feed``, which have the shapes of one world.

    The worlds differ by their parameters. `step` only queues a tick. The queue runs when it is full, before any
    change, and on `flush`, after which the outputs and sums are up to date. With a user's own class in the set-up,
    each tick runs at once.
    """

    _queued: int
    _count: Any
    _queues: dict[str, Any]
    _run_queue: Callable[[], None]

    def flush(self) -> None:
        """Run the queued ticks."""
        if self._queued:
            count, self._queued = self._queued, 0
            self._run(np.frombuffer(self._rows, self._record, count))

    def play(self, tape: Tape) -> None:
        """Run all that is on a tape."""
        for piece in tape:
            if callable(piece):
                piece(self)
                continue
            times, done = self.time + np.cumsum(piece["dt"], dtype=float), 0
            while done < len(piece):
                # `step` sees to the script, so it takes the first tick, each at which a change is due, and the last.
                for name, view in self._views.items():
                    view[:] = piece[name][done]
                self.step(float(piece["dt"][done, 0]))
                done += 1
                end = min(int(np.searchsorted(times, self.script.next_time)), len(piece) - 1) if self.fused else done
                while done < end:
                    count = min(end - done, self._ticks - self._queued)
                    self._enqueue(piece[done : done + count].view(np.uint8).data, count)
                    done += count
                    self.time = float(times[done - 1])

    def save(self) -> list[NDArray[Any]]:
        """Return the parts' states, each with a row for each world. Rings of past inputs are left out."""
        self.flush()
        return [array.numpy().reshape(self.worlds, -1).copy() for array in self._states]

    def restore(self, states: Sequence[NDArray[Any]]) -> None:
        """Put back what `save` gave. The state object of a user's own class is no part of it."""
        for array, values in zip(self._states, states, strict=True):
            array.assign(values.reshape(array.numpy().shape))

    def one_world(self) -> Any:
        """Return a stand-in for a `Pipeline` of one world, for a `Loop` to drive. Its outputs stay at zero."""
        return _OneWorld(self, self._block(Outputs).views)

    def apply(self, changes: Mapping[str, Table]) -> None:
        self.flush()
        super().apply(changes)

    def write_gain(self, name: str, values: NDArray[np.floating]) -> None:
        self.flush()
        super().write_gain(name, values)

    def _restart(self, world_mask: ArrayLike | None, everything: bool) -> None:
        self.flush()
        super()._restart(world_mask, everything)

    def _block(self, kind: Any) -> Buffer[Any]:
        return Buffer(kind, 1, len(self.joint_names), len(self.battery_names), wp.get_device("cpu"), False)

    def _build(self) -> None:
        super()._build()
        self._feed = self._block(Inputs)
        self.feed: Inputs = self._feed.views
        self.feed.enabled[:] = True
        self._dt = memoryview(self.feed.dt).cast("B").cast("f")
        self.custom_feed = {name: np.zeros_like(values[:1]) for name, values in self.custom_inputs.items()}
        self._views = tick_inputs(self.feed, self.custom_feed)
        self._record, self._queued = tick_type(self._views), 0
        self._ticks = max(_LEAST_TICKS, _CHUNK // self._record.itemsize)
        self._rows = memoryview(bytearray(self._ticks * self._record.itemsize))
        self._count, self._queues = wp.zeros(1, dtype=wp.int32, device=self.device), {}

    def _compile(self) -> None:
        tasks = self.tasks()
        loops = [task for task in tasks if isinstance(task, SlotLoop)]
        self.fused = len(loops) == len(tasks) and not any(batch.custom for batch in self._batches)
        """Whether ticks run with no Python between them."""
        members = dict.fromkeys(step.member for loop in loops for step in loop.steps)
        self._states = [
            getattr(member.current, name)
            for member in members
            if member.part is not None and not any(field.rows for field in member.fields.values())
            for name in member.fields
        ]
        if not self.fused:
            super()._compile()
            self._launch = self._each_tick(self._launch)
            return
        self._queues = {}
        dt = self._queue("dt", wp.float32)
        loops = [self._feeding(loops), *(self._timed(loop, dt) for loop in loops)]
        kind = WorldKernel if self._staged else BlockKernel
        kernel = kind(loops, self.worlds, repeats=Port(self._count, 0, wp.int32))
        self._run_queue = runner.capture_on_cores(kernel, self._width * self._ticks, self.device)
        parts = [view.data for view in self._views.values()]
        self._launch = lambda: self._enqueue(b"".join(parts), 1)

    def _enqueue(self, ticks: bytes | memoryview, count: int) -> None:
        start = self._queued * self._record.itemsize
        self._rows[start : start + len(ticks)] = ticks
        self._queued += count
        if self._queued == self._ticks:
            self.flush()

    def _run(self, ticks: NDArray[Any]) -> None:
        self._count.fill_(len(ticks))
        for name, array in self._queues.items():
            array.assign(np.ascontiguousarray(ticks[name][:, 0] if name == "dt" else ticks[name]))
        self._run_queue()
        self.layout.outputs.download()
        wp.synchronize_device(self.device)

    def _each_tick(self, launch: Callable[[], None]) -> Callable[[], None]:
        pairs = [(getattr(self.inputs, name), one) for name, one in tick_inputs(self.feed, {}).items()]
        pairs += [(self.custom_inputs[name], one) for name, one in self.custom_feed.items()]

        def spread_and_launch() -> None:
            for every, one in pairs:
                every[:] = one
            launch()

        return spread_and_launch

    def _queue(self, name: str, dtype: Any) -> Port:
        """Return a port on one input's queued values, with one ``dtype`` a tick."""
        self._queues[name] = wp.zeros(self._ticks, dtype=dtype, device=self.device)
        return Port(self._queues[name], _TICK, dtype)

    def _feeding(self, loops: Sequence[SlotLoop]) -> SlotLoop:
        """Return the loop that copies a tick into each world's inputs, as far as ``loops`` read them.

        A world's entries are one vector, which makes the copy ten times faster than a loop over them.
        """
        ports = (loop.sources.get(name) for loop in loops for step in loop.steps for name in step.reads)
        read = {id(port.array) for port in ports if isinstance(port, Port)}
        arrays = self.layout.inputs.arrays | {
            f"custom_{name}": self.layout.custom_input(name) for name in self.custom_feed
        }
        stores = {
            name: _by_world(array, self.worlds) for name, array in arrays.items() if name != "dt" and id(array) in read
        }
        return SlotLoop([], {name: self._queue(name, port.dtype) for name, port in stores.items()}, stores, self.worlds)

    def _timed(self, loop: SlotLoop, dt: Port) -> SlotLoop:
        """Return the loop with each tick's own step: threads are at different ticks, so they cannot share one."""
        return replace(loop, sources={name: dt if one is self.layout.dt else one for name, one in loop.sources.items()})


class _OneWorld:
    """A rollout's methods, around the inputs and outputs of a single world."""

    def __init__(self, rollout: Rollout, outputs: Outputs) -> None:
        vars(self).update(_rollout=rollout, inputs=rollout.feed, outputs=outputs, step=rollout.step)
        vars(self).update(custom_inputs=rollout.custom_feed)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._rollout, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._rollout, name, value)
