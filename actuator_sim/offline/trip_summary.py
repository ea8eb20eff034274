"""The trips of a run: what they do to its other figures, and their table.

A driver trips one tick after the bus has crossed its level, and that tick's voltage can be far lower than a real bus
would get. So ``lowest_voltage`` counts the level in its place, and the text leaves out the peak current and a tripped
joint's headroom, which include that tick.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from actuator_sim.report.output import listing, table_text


def trip_notes(worlds: Sequence[Mapping[str, Any]], causes: Sequence[str]) -> Iterator[str]:
    """Yield what trips do to the figures of these worlds. ``causes`` are all those that are trips."""
    if any(figures["trips"] for figures in worlds):
        yield (
            "a tripped driver draws nothing while the recorded motion goes on, so energy, mean current, charge and "
            "heat that reach past a trip are not what the job needs"
        )
    for figures in worlds:
        for pack in figures["batteries"].values():
            restarted = pack["first_trip_time"] is not None or set(pack["run_limited_by"]) & set(causes)
            ends_there = pack["run_time"] is not None and pack["run_time"] <= (pack["first_trip_time"] or -1)
            if restarted and not ends_there and (pack["run_time"] or pack["run_time_more_than"]):
                yield "the run time goes on through trips after which drivers restart: the job is spoilt from the first"
                return


def trip_table(trips: Sequence[Mapping[str, Any]], joints: int) -> str:
    """Return a line for each cause, for a robot with this many joints."""
    rows = [["trip", "first at", "count", "afterwards", "joints"]]
    for trip in trips:
        names = f"all {joints}" if len(trip["joints"]) == joints > 2 else listing(trip["joints"], 4)
        afterwards = "latched off" if trip["latched"] else "restarts"
        rows.append([trip["cause"], f"{trip['first_time']:.3f} s", str(trip["count"]), afterwards, names])
    return table_text(rows)
