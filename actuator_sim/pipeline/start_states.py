"""Lets a parameter such as ``initial_state_of_charge`` act in the worlds that have not run since their reset."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from actuator_sim.pipeline.live import LiveParameters, Table

Mask = NDArray[np.bool_]


class StartStates:
    """``restart`` puts the worlds in a mask at their initial state. Set ``stepped`` whenever time passes."""

    def __init__(self, live: LiveParameters, worlds: int, restart: Callable[[Mask], None]) -> None:
        self._live, self._restart = live, restart
        self.stepped = False
        self._at_start = np.ones(worlds, bool)
        self._set_states: dict[str, tuple[Table, Mask]] = {}

    def note_reset(self, worlds: Mask | None) -> None:
        """Note that these worlds, or all, are at their start again."""
        self._catch_up()
        chosen = slice(None) if worlds is None else worlds
        self._at_start[chosen] = True
        for _, holding in self._set_states.values():
            holding[chosen] = False

    def follow(self, changes: Mapping[str, Table]) -> None:
        """Bring the worlds that have not run in line with changes just made. States that were set directly stay."""
        self._catch_up()
        if not self._at_start.any():
            return
        for name in filter(self._live.is_state, changes):
            self._set_states[name] = changes[name], self._at_start.copy()
        if any(map(self._live.may_change_start, changes)):
            self._restart(self._at_start)
            for name, (table, holding) in self._set_states.items():
                self._live.write_state(name, table, holding)

    def _catch_up(self) -> None:
        if self.stepped:
            self._at_start[:], self._set_states, self.stepped = False, {}, False
