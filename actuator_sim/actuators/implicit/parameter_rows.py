"""Parameters in a row a slot, as ``evaluate_force`` and ``evaluate_clamp`` read them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any


def bind_columns(part: Any, names: Sequence[str], params: Any) -> None:
    """Copy the part's arrays of these names into the first columns of ``params``, and replace them by views."""
    for number, name in enumerate(names):
        column = params[:, number]
        column.assign(getattr(part, name))
        setattr(part, name, column)
