"""The words for trips that summaries and plots share."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from actuator_sim.flags import LIMIT_NAMES, Limit

COMPUTER = LIMIT_NAMES[Limit.COMPUTER]
CUTOFF = LIMIT_NAMES[Limit.POWER]
UNDERVOLTAGE = LIMIT_NAMES[Limit.UNDERVOLTAGE]
LEVEL_KEY = "level [V]"
"""Under which a status of ``~/limits`` gives a trip level."""


def trip_name(cause: str) -> str:
    """Return what a trip with this cause is called, such as ``undervoltage trip``."""
    return "computer reset" if cause == COMPUTER else f"{cause} trip"


def level_name(cause: str) -> str:
    """Return what the voltage at which this cause switches joints off is called."""
    return f"{'cut-off' if cause == CUTOFF else trip_name(cause)} level"


def cutoff_name(battery: str, cause: str) -> str:
    """Return what a pack's cut-off is called, such as ``main cut off (empty)``."""
    return f"{battery} cut off ({cause})"


def trip_event(trip: Mapping[str, Any]) -> str:
    """Return a few words on a trip's ``cause``, ``first_time`` [s] and ``count``."""
    again = f" ({trip['count']} in all)" if trip["count"] > 1 else ""
    return f"{trip_name(trip['cause'])} at {trip['first_time']:.2f} s{again}"


def first_met(cause: str, levels: Sequence[float]) -> float:
    """Return the one among a cause's levels [V] that the bus meets first, or NaN if it has none."""
    return (min if cause == LIMIT_NAMES[Limit.OVERVOLTAGE] else max)(levels, default=math.nan)
