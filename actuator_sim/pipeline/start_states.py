"""Lets a parameter such as ``initial_state_of_charge`` act in the worlds that have not run since their reset."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from actuator_sim.pipeline.live import LiveParameters
from actuator_sim.pipeline.tick import Tick
from actuator_sim.pipeline.worlds import Ids


class StartStates:
    """Set ``stepped`` whenever time passes."""

    def __init__(self, live: LiveParameters, tick: Tick) -> None:
        self._live, self._tick = live, tick
        self.stepped = False
        self._at_start = np.ones(tick.layout.worlds, bool)
        self._set_states: dict[str, NDArray[np.bool_]] = {}
        """For each state that was set directly, the worlds at their start in which it was."""

    def note_reset(self, ids: Ids) -> None:
        """Note that these worlds are at their start again."""
        self._catch_up()
        where = slice(None) if ids is None else ids
        self._at_start[where] = True
        for holding in self._set_states.values():
            holding[where] = False

    def follow(self, names: Collection[str], ids: Ids) -> bool:
        """Bring those of these worlds that have not run in line with keys just changed. States that were set stay.

        Return whether that has changed any outputs.
        """
        self._catch_up()
        live, fresh = self._live, np.flatnonzero(self._at_start) if ids is None else ids[self._at_start[ids]]
        if not len(fresh):
            return False
        for name in filter(live.is_state, names):
            self._set_states.setdefault(name, np.zeros_like(self._at_start))[fresh] = True
        homes = [home for name in names if not live.is_state(name) for home in live.homes(name)]
        # Any key of a battery may change its voltage at rest. The joints' other parts keep their ramps and integrators.
        of_batteries = any(not home.resolved.block.joints for home in homes)
        members = dict.fromkeys(home.member for home in homes if home.member in self._tick.started_from_keys)
        if not (of_batteries or members):
            return False
        held = ((name, fresh[holding[fresh]]) for name, holding in self._set_states.items())
        states = [(name, live.get(name, worlds), worlds) for name, worlds in held if len(worlds)]
        self._tick.restart_parts(fresh, members, of_batteries)
        for state in states:
            live.write_state(*state)
        return of_batteries

    def _catch_up(self) -> None:
        if self.stepped:
            self._at_start[:], self._set_states, self.stepped = False, {}, False
