"""Joint states into a pipeline's inputs, making up for missing velocities and bad positions."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from actuator_sim.config.settings import Settings
from actuator_sim.loop.origins import Origins
from actuator_sim.loop.routes import Match, Router, copy
from actuator_sim.loop.stamps import PublisherClock
from actuator_sim.loop.wire import LARGEST, BadMessage, JointStateLayout


@dataclass(slots=True)
class _StateHistory:
    """What is known of whoever publishes one set of joints."""

    clock: PublisherClock
    time: int = 0
    """The clock's last time or, where stamps are zero, the node's time [ns]."""
    mended: bool = False
    step: int = 0
    """The time [ns] between its last two mended states, or 0 if that was not believed."""
    arrived: int = 0
    """The node's time [ns] at the last of them."""

    def is_even(self, time: int, now: int) -> bool:
        """Return whether the step to this ``time`` is like the last, or like the node's own: else a clock was set."""
        step, waited, self.arrived = time - self.time, now - self.arrived, now
        if not step:
            return True
        even = step > 0 and (not self.step or any(2 * other < 3 * step < 4.5 * other for other in (self.step, waited)))
        self.step = step * even
        return even


@dataclass(slots=True)
class _Route:
    layout: JointStateLayout
    match: Match
    source: _StateHistory
    complete: bool
    """It has both positions and velocities, and those are believed."""
    motion: list[Any] = field(default_factory=list)
    effort: list[Any] = field(default_factory=list)


class StateReader:
    """After `read`, ``stamp`` [ns] is the message's and ``clock`` its publisher's."""

    def __init__(self, settings: Settings, origins: Origins, dropped: Counter[str], simulated: bool) -> None:
        size = len(settings.joints)
        self.router = Router(settings.joints, self._plan)
        lockstep = not settings.state_timeout
        self._simulated = simulated or lockstep
        self._new_clock = partial(PublisherClock, self._simulated, lockstep and not simulated)
        self.backlog_until = 0
        """Up to this time [ns] of the node's, a leap of the stamps may be a hole in a backlog."""
        self.stamp, self.clock = 0, self._new_clock()
        self.clock_sets = self.stood = 0
        """How often a publisher's clock was set, and how many states the node's clock dated because theirs stood."""
        self.estimated = np.zeros(size, bool)
        """The joints whose velocity comes from their positions."""
        self.ignored = np.zeros(size, bool)
        """The joints whose reported velocity is not believed."""
        self._settings, self._dropped = settings, dropped
        self._motion = origins.states[:2]
        self._position, self._velocity, self._effort = origins.states
        self._sources: dict[int, _StateHistory] = {}
        self._wraps = np.isin(settings.joints, settings.continuous_joints)
        self._good_position, self._good_time = np.full(size, math.nan), np.zeros(size, np.int64)

    def read(self, data: bytes, now: int) -> int:
        """Store a JointState and return the joints that it holds, as bits. Raises `BadMessage`."""
        route, stamp = self.router.find(data)
        source, mask = route.source, route.match.mask
        if mask:
            self.stamp = stamp
            clock = self.clock = source.clock
            if not clock.follow(stamp, now):
                self.clock_sets += clock.was_set and now >= self.backlog_until
                self.stood += clock.standing
            time = clock.time or now
            if route.complete and route.layout.is_ordinary(data):
                copy(route.motion)
                if source.mended:
                    source.mended = self.estimated[route.match.columns] = False
            else:
                # Where a clock was set, the step is not known. A bag that loops has its joints leap too.
                timed = not clock.was_set and (self._simulated or not stamp or source.is_even(time, now))
                self._mend(route, time, timed, 0.0 if stamp and not clock.standing else 0.5 / self._settings.rate)
            if route.effort:
                copy(route.effort)
            source.time = time
        return mask

    def joints_of(self, data: bytes) -> int:
        """Return the joints that a JointState holds, as bits, and store nothing. Raises `BadMessage`."""
        return self.router.find(data)[0].match.mask

    def ignore_velocity(self, selected: ArrayLike) -> None:
        """From now on, estimate the velocities of the joints that are true in ``selected`` from their positions."""
        self.ignored |= np.asarray(selected, bool)
        self.router.forget()

    def _plan(self, layout: JointStateLayout) -> _Route:
        match = Match(layout.names, self.router.joints)
        positions, velocities, efforts = layout.arrays
        measured = self._settings.effort_source == "measured"
        if match.mask and any(len(array) not in (0, len(layout.names)) for array in layout.arrays[: 2 + measured]):
            raise BadMessage("an array's length differs from the number of names")
        if match.mask and not len(positions) and not len(velocities):
            raise BadMessage("neither positions nor velocities")
        if len(self._sources) > 1024:
            self._sources.clear()
        source = self._sources.setdefault(match.mask, _StateHistory(self._new_clock()))
        complete = len(positions) == len(velocities) and not self.ignored[match.columns].any()
        route = _Route(layout, match, source, complete)
        if complete and match.mask:
            route.motion = [match.copier(layout.rows(2), self._motion)]
        if measured:
            route.effort = [
                match.copier(efforts if len(efforts) else np.full(len(layout.names), math.nan), self._effort)
            ]
        return route

    def _mend(self, route: _Route, time: int, timed: bool, least_step: float) -> None:
        """Hold a bad position for up to the state timeout, and estimate a missing velocity from positions.

        ``least_step`` [s] keeps states that are dated by their arrival, and come in a burst, from looking fast.
        Unless the state is ``timed``, the last estimate stays.
        """
        columns, items = route.match.columns, route.match.items
        position, velocity = (
            array[items] if len(array) else np.full_like(self._good_position[columns], math.nan)
            for array in route.layout.arrays[:2]
        )
        if not route.source.mended:
            route.source.mended = True
            self._good_position[columns], self._good_time[columns] = self._position[columns], route.source.time
        placed, moving = np.abs(position) < LARGEST, (np.abs(velocity) < LARGEST) & ~self.ignored[columns]
        before, elapsed = self._good_position[columns], (time - self._good_time[columns]) * 1e-9
        timeout = self._settings.state_timeout or math.inf
        recent = ~np.isnan(before) & (np.abs(elapsed) <= timeout) & (not self.clock.jumped)
        if (~placed & ~np.isnan(before)).any():
            self._dropped["joint_states: a position is not finite"] += 1
        moved = np.where(placed, position, 0.0) - before
        moved -= np.where(self._wraps[columns], math.tau * np.rint(moved / math.tau), 0.0)
        estimate = np.where(recent, self._velocity[columns], np.where(placed, 0.0, math.nan))
        if timed:
            np.divide(moved, np.maximum(elapsed, least_step), out=estimate, where=recent & placed & (elapsed > 0))
        self._position[columns] = np.where(placed, position, np.where(recent, before, math.nan))
        self._velocity[columns] = np.where(moving, velocity, estimate)
        self.estimated[columns] = ~moving
        renewed = placed & ((elapsed > 0) | ~recent | (not timed))
        self._good_position[columns] = np.where(renewed, position, before)
        self._good_time[columns] = np.where(renewed, time, self._good_time[columns])
