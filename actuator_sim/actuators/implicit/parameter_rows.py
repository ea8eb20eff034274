"""Parameter packs: a row a slot, as ``evaluate_force`` and ``evaluate_clamp`` read them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any


def bind_columns(part: Any, names: Sequence[str], pack: Any) -> None:
    """Copy the part's arrays of these names into the pack's first columns, and replace them by views of those."""
    for number, name in enumerate(names):
        column = pack[:, number]
        column.assign(getattr(part, name))
        setattr(part, name, column)
