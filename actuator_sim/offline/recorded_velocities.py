"""Holds a recording's velocities against its positions, which shows wrong signs, zeros and other units."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from actuator_sim.errors import UserError
from actuator_sim.loop.routes import Array
from actuator_sim.loop.velocity_check import contradicted
from actuator_sim.offline import position_units
from actuator_sim.offline.contents import WINDOW, Stream
from actuator_sim.offline.schedule import Schedule
from actuator_sim.offline.stamps import Flags
from actuator_sim.report.output import listing

_OFF = 0.2  # share by which positions and velocities may disagree without a note


def check_velocities(
    names: Sequence[str], schedule: Schedule, motions: Mapping[Stream, Array], commanded: bool
) -> tuple[Flags, Array, list[str]]:
    """Return the joints whose velocity is not to be used, each one's position units to a rad or m, and notes.

    Other units are an error in a recording that is ``commanded``.
    """
    joints, units, notes = np.array(names, object), np.ones(len(names)), []
    found, ratios = np.zeros(len(joints), bool), np.ones(len(joints))
    for one in schedule.publishers:
        counts, sampled = np.array(list(one.stream.samples)), one.stream.numbers[list(one.stream.samples)]
        kept = np.isin(sampled, one.numbers)
        times = (one.time.times[np.searchsorted(one.numbers, sampled[kept])] - one.time.times[0]) / 1e9
        positions, velocities, _ = motions[one.stream][:, kept]
        for rows in np.split(np.arange(len(times)), np.flatnonzero(np.diff(counts[kept] // WINDOW)) + 1):
            window = times[rows], positions[rows], velocities[rows]
            ratio = position_units.ratios(*window)
            found, ratios = found | contradicted(*window), np.where(ratio == 1, ratios, ratio)
    foreign = position_units.are_foreign(ratios)
    if (off := ~found & ~foreign & (np.abs(ratios - 1) > _OFF)).any():
        notes.append(
            f"the positions of {listing(joints[off])} move {ratios[off][0]:.2g} times as far as their velocities "
            "say. The velocities are used: check their unit, and the stamps"
        )
    if foreign.any():
        units[foreign] = ratios[foreign]
        problem = (
            f"the positions of {listing(joints[foreign])} move {units[foreign].max():.4g} times as far as "
            "their velocities say, so they are in degrees or encoder counts"
        )
        if commanded:
            raise UserError(f"{problem}. Commands can only be compared with positions in rad or m")
        notes.append(f"{problem}, and the velocities are used")
        found &= ~foreign
    if found.any():
        notes.append(
            f"the positions of {listing(joints[found])} contradict their velocities, "
            "so velocity is estimated from positions"
        )
    return found, units, notes
