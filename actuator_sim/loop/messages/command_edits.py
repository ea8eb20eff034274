"""What the relay changes in a command: efforts, gains, velocity targets and the checksum, and no other byte."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from actuator_sim.flags import LARGEST_VELOCITY
from actuator_sim.loop.messages.checksum import Checksum
from actuator_sim.loop.messages.decoder import joint_places
from actuator_sim.loop.messages.definitions import FittedMessage
from actuator_sim.loop.messages.layout import Cells, Layout, Layouts
from actuator_sim.loop.routes import Array, BadMessage
from actuator_sim.loop.topics import GAINS


class _Column:
    """One quantity of some slots of the loaded message."""

    def __init__(self, layout: Layout, cells: Cells) -> None:
        self._take, self._cells, self.write = cells.body(layout.message).take, cells, cells.writer(layout.message)

    def read(self) -> Array:
        return np.asarray(self._take(self._cells.items) * self._cells.factors)

    def scale(self, share: Array | float) -> None:
        self.write(np.where(np.equal(share, 0), 0.0, self.read() * share))  # which leaves no NaN in place of a zero


class CommandEdits:
    """Edits the command that ``layout`` has loaded. Arrays have a value for each of ``joints``.

    A command may have more slots than those, for joints that the node does not emulate.
    """

    def __init__(self, fitted: FittedMessage, joints: Sequence[str], layout: Layout) -> None:
        places = list(joint_places(layout, fitted.slots, joints).values())
        if len(places) < len(joints):
            raise BadMessage("the relay needs all of 'joints' in each command")
        cells = {key: layout.joined(key) for key in ("velocity", "effort", *GAINS) if key in fitted.fields}
        forces = {key: some for key, some in cells.items() if key != "velocity"}
        if short := [key for key, some in forces.items() if len(some) <= max(places)]:
            raise BadMessage(f"the relay needs a value of {fitted.fields[short[0]][0]} for each joint")
        self._all = {key: _Column(layout, some) for key, some in cells.items()}
        self._own = {key: _Column(layout, some[places]) for key, some in forces.items()}
        self._effort, self._gains = self._own["effort"], [self._own[key].write for key in GAINS if key in cells]
        self._buffer, self._zeros = layout.buffer, np.zeros(len(joints), np.float32)
        self.checksum = Checksum(fitted, layout) if "checksum" in fitted.fields else None

    def set_efforts(self, efforts: NDArray[np.float32]) -> None:
        """Make the joints apply these efforts [N·m], with no PD of their own."""
        self._effort.write(efforts)
        for write in self._gains:
            write(self._zeros)

    def add_efforts(self, efforts: NDArray[np.float32]) -> None:
        """Add to the joints' feedforward [N·m]. One that is NaN counts as none."""
        given = self._effort.read()
        if math.isnan(given.dot(given)):
            given[np.isnan(given) & (efforts != 0)] = 0.0
        self._effort.write(given + efforts)

    def scale_joints(self, shares: Array) -> None:
        """Leave each joint this share of the effort that the command asks for, wherever the joint is."""
        for column in self._own.values():
            column.scale(shares)

    def blend_with_damping(self, share: float, keys: Sequence[str] = ("effort", "kp")) -> None:
        """Leave every slot this share of its velocity target and of ``keys``. At 0 it by default only damps."""
        for key in self._all.keys() & keys:
            self._all[key].scale(share)
        if column := self._all.get("velocity"):  # a share of a sentinel would be a real, and huge, target
            column.scale(np.where(np.abs(column.read()) <= LARGEST_VELOCITY, share, float(share > 0)))

    def message(self) -> bytes:
        """Return the command as it now is, with its checksum."""
        if self.checksum:
            self.checksum.renew()
        return bytes(self._buffer)


def command_editor(fitted: FittedMessage, joints: Sequence[str]) -> Layouts[CommandEdits]:
    """Return what loads a command for editing."""
    return Layouts(fitted, partial(CommandEdits, fitted, joints))


def last_command(edits: CommandEdits, limp: bool) -> bytes:
    """Return what a robot gets when the relay ends: every slot only damps. With ``limp``, the joints do not."""
    edits.blend_with_damping(0.0)
    if limp:
        edits.scale_joints(np.zeros(1))
    return edits.message()
