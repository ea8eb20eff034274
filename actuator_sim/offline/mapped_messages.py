"""Turns a recording's mapped messages into JointStates and columns of numbers, many at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actuator_sim.config.field_paths import EACH, FieldPath
from actuator_sim.config.messages import MappedMessage
from actuator_sim.loop.messages.decoder import QUANTITIES, MappedDecoder, joint_cells, read_stamps
from actuator_sim.loop.messages.definitions import SEQUENCE, TEXT, FittedMessage, Member, only
from actuator_sim.loop.messages.layout import Layout, Layouts
from actuator_sim.loop.routes import BadMessage, JointArrays
from actuator_sim.loop.topics import JOINT_STATE
from actuator_sim.loop.wire import named_arrays
from actuator_sim.offline.layout_groups import alike

_PADDING = 7  # bytes that a middleware may add to a message
_HEADER = Member("seconds", "int32"), Member("nanoseconds", "uint32"), Member("frame", TEXT)
_ARRAYS = Member("names", TEXT, SEQUENCE), *(Member(quantity, "float64", SEQUENCE) for quantity in QUANTITIES)
_CONVERTED = FittedMessage(
    MappedMessage("commands", "", JOINT_STATE, "", {}),
    {JOINT_STATE: (*_HEADER, *_ARRAYS)},
    {array.name: (FieldPath(((array.name, EACH),)),) for array in _ARRAYS},
    (),
)
"""What a message is turned into: a JointState that goes on with gains and switches, which a plain reader ignores."""


def converted_decoder(joints: Sequence[str]) -> Callable[[bytes], JointArrays]:
    """Return what decodes a converted command, with its gains."""
    return MappedDecoder(_CONVERTED, joints).decode


class Converter:
    """Converts one topic's states or commands. ``refuse`` is told why a message cannot be."""

    def __init__(self, fitted: FittedMessage, joints: Sequence[str], refuse: Callable[[BadMessage], None]) -> None:
        self._fitted, self._joints, self._refuse = only(fitted, "names", "stamp", *QUANTITIES), joints, refuse
        self._layouts = Layouts(self._fitted, self._plan)

    def convert(self, messages: Sequence[bytes]) -> NDArray[np.object_]:
        """Return each message's converted bytes, or none."""
        converted = np.full(len(messages), b"", object)
        for (layout, template, columns), numbers, rows in alike(self._layouts.load, messages, self._refuse):
            table = np.tile(template, (len(rows), 1))
            with np.errstate(all="ignore"):
                table[:, 4:12].view("<u4").T[:] = np.divmod(read_stamps(layout, rows), 1_000_000_000)
                for start, cells in columns:
                    table[:, start : start + 8 * len(cells)].view("<f8")[:] = cells.read(rows)
            converted[numbers] = table.view(f"V{len(template)}")[:, 0].astype(object)
        return converted

    def _plan(self, layout: Layout) -> tuple[Any, ...]:
        if layout.spare > _PADDING:
            raise BadMessage(f"{layout.spare} bytes longer than its type's definition, which may be another version's")
        names, cells = joint_cells(layout, self._fitted, self._joints)
        quantities = QUANTITIES if self._fitted.mapped.block == "commands" else QUANTITIES[:3]
        template, starts = named_arrays(names, [len(cells.get(quantity, ())) for quantity in quantities])
        columns = [(start, cells[key]) for key, start in zip(quantities, starts, strict=True) if cells.get(key)]
        return layout, np.frombuffer(template, np.uint8), columns
