"""Runs one sequence of inputs in many worlds, hundreds of ticks to a launch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import warp as wp

from actuator_sim.codegen.chain import Program
from actuator_sim.codegen.kernel import TICK
from actuator_sim.codegen.source import vector_type
from actuator_sim.codegen.steps import Port, SlotLoop
from actuator_sim.pipeline.buffers import Buffer, TickInputs, shapes_of
from actuator_sim.pipeline.extras import Extras
from actuator_sim.pipeline.runner import Runner, quickest_call
from actuator_sim.pipeline.tape import tick_inputs, tick_type
from actuator_sim.pipeline.tick import Tick

_CHUNK = 1 << 18  # bytes of inputs for one launch: each world reads them all, so they should stay in a core's cache
_LEAST_TICKS = 16


def _by_world(array: Any, worlds: int) -> Port:
    """Return a port on a flat array that takes each world's entries as one vector."""
    row = vector_type(len(array) // worlds, array.dtype)
    return Port(wp.array(ptr=array.ptr, shape=worlds, dtype=row, device=array.device), dtype=row)


class Rollout:
    """Like a `Runner`, but ``inputs`` and ``custom_inputs`` have one row for all worlds, and ticks wait in a queue.

    The queue runs when it is full, and on `flush`. With a user's own class in the set-up, each tick runs at once.
    """

    def __init__(self, tick: Tick) -> None:
        self._tick, self._runner, layout = tick, Runner(tick), tick.layout
        shapes = shapes_of(TickInputs, 1, len(layout.joints), len(layout.batteries))
        self.inputs = Buffer(shapes, {}, {}, wp.get_device("cpu"), False).viewed_as(TickInputs)
        self.custom_inputs = {name: np.zeros_like(values[:1]) for name, values in layout.custom_inputs.items()}
        self._views = tick_inputs(self.inputs, self.custom_inputs)
        self._record, self._waiting = tick_type(self._views), bytearray()
        self._room = max(_LEAST_TICKS, _CHUNK // self._record.itemsize)
        self._count, self._queues = wp.zeros(1, dtype=wp.int32), dict[str, Any]()

    def compile(self, extras: Extras) -> Callable[[], None]:
        """Write the kernel, with these ``extras``, and return the call that queues a tick."""
        layout, self._queues = self._tick.layout, {}
        dt = self._queue("dt", wp.float32)  # threads are at different ticks, so they cannot share one step
        tasks = self._tick.tasks(extras, dt)
        loops = [task for task in tasks if isinstance(task, SlotLoop)]
        self.queues = len(loops) == len(tasks) and not any(batch.custom for batch in self._tick.batches)
        if not self.queues:
            return self._compile_single_ticks(extras)
        repeats, blocks = Port(self._count, 0, wp.int32), not layout.options.staged
        self.program = Program([self._feeding(loops), *loops], layout.device, layout.worlds, blocks, repeats)
        kernel: Any = self.program.launches[0]
        self._launch = quickest_call(kernel, layout.width * self._room, layout.device)
        # Warp's own copy takes as long as a hundred ticks of one world.
        on_host = layout.device.is_cpu and not layout.options.staged
        self._host_queues = {name: one.numpy().reshape(self._room, -1) for name, one in self._queues.items() if on_host}
        parts = [view.data for view in self._views.values()]
        return lambda: self.add(b"".join(parts))

    def add(self, ticks: bytes) -> None:
        """Queue ticks, each a record of `tick_type`."""
        self._waiting += ticks
        if len(self._waiting) >= self._room * self._record.itemsize:
            self.flush()

    def flush(self) -> None:
        """Run the queued ticks."""
        layout, waiting, self._waiting = self._tick.layout, self._waiting, bytearray()
        for start in range(0, len(waiting) // self._record.itemsize, self._room):
            ticks = np.frombuffer(waiting, self._record)[start : start + self._room]
            with wp.ScopedDevice(layout.device):
                layout.buffer.upload()
                self._count.fill_(len(ticks))
                for name, array in self._queues.items():
                    if self._host_queues:
                        self._host_queues[name][: len(ticks)] = ticks[name]
                    else:
                        array.assign(np.ascontiguousarray(ticks[name][:, 0] if name == "dt" else ticks[name]))
                self._launch()
                layout.buffer.download()
                wp.synchronize_device()

    def _compile_single_ticks(self, extras: Extras) -> Callable[[], None]:
        layout, launch = self._tick.layout, self._runner.compile(extras)
        self.program = self._runner.program
        every = vars(layout.inputs) | {f"custom_{name}": values for name, values in layout.custom_inputs.items()}

        def spread_and_launch() -> None:
            for name, one in self._views.items():
                every[name][:] = one
            launch()

        return spread_and_launch

    def _queue(self, name: str, dtype: Any) -> Port:
        """Return a port on one input's queued values, with one ``dtype`` a tick."""
        self._queues[name] = wp.zeros(self._room, dtype=dtype, device=self._tick.layout.device)
        return Port(self._queues[name], TICK, dtype)

    def _feeding(self, loops: Sequence[SlotLoop]) -> SlotLoop:
        """Return the loop that copies a tick into each world's inputs, as far as ``loops`` read them.

        A world's entries are one vector, which makes the copy ten times faster than a loop over them.
        """
        layout = self._tick.layout
        ports = (loop.sources.get(name) for loop in loops for step in loop.steps for name in step.reads)
        read = {id(port.array) for port in ports if isinstance(port, Port)}
        arrays = {name: layout.arrays[name] for name in vars(self.inputs)}
        arrays |= {f"custom_{name}": layout.custom_input(name) for name in self.custom_inputs}
        stores = {name: _by_world(array, layout.worlds) for name, array in arrays.items() if id(array) in read}
        sources = {name: self._queue(name, port.dtype) for name, port in stores.items()}
        return SlotLoop([], sources, stores, layout.worlds)
