"""Plays the parameter file's timed changes on the pipeline's own time, so that live and offline runs agree."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

from actuator_sim.config.schema import Config, Event
from actuator_sim.config.tables import Table
from actuator_sim.errors import ConfigError
from actuator_sim.pipeline.live import LiveParameters

_TOLERANCE = 1e-6  # s


class Script:
    """`next_time` is when the next change is due [s]. ``apply`` makes changes.

    A change that clashes with other changes raises `ConfigError`. With ``note_refusals`` it is listed in ``refused``.
    """

    def __init__(
        self, config: Config, live: LiveParameters, apply: Callable[[Mapping[str, Table]], None], note_refusals: bool
    ) -> None:
        self._live, self._apply, self._note_refusals = live, apply, note_refusals
        changes = [(event.time, True, event) for event in config.script]
        changes += [(event.time + event.duration, False, event) for event in config.script if event.duration < math.inf]
        self._changes: Sequence[tuple[float, bool, Event]] = sorted(changes, key=lambda change: change[:2])
        self._originals: dict[str, Table] = {}
        self._active: list[Event] = []
        self._done = 0
        self.refused: list[str] = []
        for event in config.script:
            try:
                live.check_live(event.parameter)
                live.prepare({event.parameter: self._table(event)})
                if live.is_state(event.parameter) and event.duration < math.inf:
                    raise ConfigError(f"{event.parameter} is a state, which cannot be set back: leave out duration")
            except ConfigError as error:
                raise ConfigError(*(f"script.{event.name}: {problem}" for problem in error.faults)) from None
        self.next_time = self._upcoming()

    def play(self, time: float) -> None:
        """Make the changes that are due at ``time`` [s]."""
        while time >= self.next_time:
            _, begins, event = self._changes[self._done]
            name = event.parameter
            self._done += 1
            self.next_time = self._upcoming()
            if self._live.is_state(name):
                self._make({name: self._table(event)})
                continue
            if begins:
                self._originals.setdefault(name, self._live.get(name))
                self._active.append(event)
            else:
                self._active.remove(event)
            # Where events on one parameter overlap, each joint gets the latest that names it and is still running.
            running = [other for other in self._active if other.parameter == name]
            table = self._originals[name] if running else self._originals.pop(name)
            for other in running:
                table = self._table(other, table)
            self._make({name: table})

    def rewind(self) -> None:
        """Undo the script's changes and start it again."""
        self.refused.clear()
        self._make(self._originals)
        self._originals, self._active, self._done = {}, [], 0
        self.next_time = self._upcoming()

    def _table(self, event: Event, present: Table | None = None) -> Table:
        return self._live.table(event.parameter, event.value if event.by_world else [event.value], present)

    def _make(self, changes: Mapping[str, Table]) -> None:
        try:
            self._apply(changes)
        except ConfigError as error:
            if not self._note_refusals:
                raise
            self.refused.append(str(error))

    def _upcoming(self) -> float:
        return self._changes[self._done][0] - _TOLERANCE if self._done < len(self._changes) else math.inf
