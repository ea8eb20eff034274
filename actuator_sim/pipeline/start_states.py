"""Lets a parameter such as ``initial_state_of_charge`` act in the worlds that have not run since their reset."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import warp as wp
from numpy.typing import NDArray

from actuator_sim.actuators.part import reset_state
from actuator_sim.codegen.steps import Member
from actuator_sim.pipeline.live import LiveParameters, Table

Mask = NDArray[np.bool_]


def _sets_start(member: Member) -> bool:
    """Return whether a part's initial state may follow from its parameters, as a user's own state object may."""
    if not member.fields:
        return member.current is not None
    return bool(member.part.START) and any(hasattr(member.part, name) for name in member.part.START.takes_array)


class StartStates:
    """``restart_batteries`` resets the batteries of the worlds in a mask. Set ``stepped`` whenever time passes."""

    def __init__(self, live: LiveParameters, worlds: int, restart_batteries: Callable[[Mask], None]) -> None:
        self._live, self._restart_batteries = live, restart_batteries
        self.stepped = False
        self._at_start = np.ones(worlds, bool)
        self._set_states: dict[str, tuple[Table, Mask]] = {}

    def note_reset(self, worlds: Mask) -> None:
        """Note that these worlds are at their start again."""
        self._catch_up()
        self._at_start[worlds] = True
        for _, holding in self._set_states.values():
            holding[worlds] = False

    def follow(self, changes: Mapping[str, Table]) -> None:
        """Bring the worlds that have not run in line with changes just made. States that were set directly stay.

        The pipeline's device must be Warp's current one.
        """
        self._catch_up()
        if not self._at_start.any():
            return
        for name in filter(self._live.is_state, changes):
            self._set_states[name] = changes[name], self._at_start.copy()
        homes = [home for name in changes if not self._live.is_state(name) for home in self._live.homes(name)]
        # Any key of a battery may change its voltage at rest. The joints' other parts keep their ramps and integrators.
        of_batteries = any(not home.resolved.block.joints for home in homes)
        parts = {home.member: home.width for home in homes if home.resolved.block.joints and _sets_start(home.member)}
        if of_batteries:
            self._restart_batteries(self._at_start)
        for member, width in parts.items():
            mask = wp.array(np.repeat(self._at_start, width), dtype=wp.bool)
            reset_state(member.current, mask, partial(member.part.state, len(mask), mask.device))
        for name, (table, holding) in self._set_states.items() if of_batteries or parts else ():
            self._live.write_state(name, table, holding)

    def _catch_up(self) -> None:
        if self.stepped:
            self._at_start[:], self._set_states, self.stepped = False, {}, False
