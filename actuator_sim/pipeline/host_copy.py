"""Keeps the host's inputs and outputs in line with a device that has its own, once callers use both."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from actuator_sim.pipeline.layout import Layout
from actuator_sim.pipeline.runner import LOG


def _bits(array: NDArray[Any]) -> NDArray[Any]:
    return array.reshape(-1).view(f"u{array.itemsize}")


class HostCopy:
    """Until `share`, only `Pipeline.step` uses the device, and the host has the newest of everything.

    Afterwards the device has, but for those inputs that the host has changed since the two were last in line.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout, self._buffer = layout, layout.buffer
        arrays = [(layout.arrays[name], view) for name, view in vars(layout.inputs).items() if name != "dt"]
        arrays += [(layout.custom_input(name), view) for name, view in layout.custom_inputs.items()]
        self._inputs = [(array, _bits(view)) for array, view in arrays if view.size]
        self._in_line: list[NDArray[Any]] = []
        self.inputs_taken = False
        """Whether the host's inputs have been handed out since they last went to the device."""
        self.behind = False
        """Whether the device has newer outputs and statistics."""

    def share(self) -> None:
        """Get ready for the device's arrays to be used directly."""
        if not self._layout.options.staged or (self._buffer.shared and not self.inputs_taken):
            return
        if self._layout.device.is_capturing:
            if self.inputs_taken:
                LOG.warning("a graph reads device_inputs alone: call flush() after writing to inputs, before a capture")
        else:
            self.send_inputs(always=True)
        if not self._buffer.shared:
            self._buffer.shared, self._in_line = True, [host.copy() for _, host in self._inputs]
        self.inputs_taken = False

    def send_inputs(self, always: bool = False) -> None:
        """Give the device what the host has written, if its inputs have been handed out or ``always``."""
        if self._buffer.shared:
            self.merge_inputs()
        elif self.inputs_taken or always:
            self._layout.upload()
            self._buffer.wait()
            self.inputs_taken = False

    def merge_inputs(self) -> None:
        """Give the device the entries that the host has changed, and the host all others."""
        self.inputs_taken = False
        if not self._buffer.shared:
            return
        self._buffer.wait()
        for (array, host), before in zip(self._inputs, self._in_line, strict=True):
            changed, theirs = host != before, array.numpy()
            before[:] = host[:] = np.where(changed, host, _bits(theirs))
            if changed.any():
                array.assign(before.view(theirs.dtype))

    def fetch(self) -> None:
        """Bring the outputs and the statistics up to date."""
        if self.behind and self._layout.options.staged:
            self._buffer.wait()
            self._buffer.download()
            self._buffer.wait()
        self.behind = False
