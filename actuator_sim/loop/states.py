"""Joint states into a pipeline's inputs, making up for missing velocities and bad positions."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from actuator_sim.config.settings import Settings
from actuator_sim.loop.origins import Origins
from actuator_sim.loop.routes import LARGEST, BadMessage, JointArrays, Match, Plan, Router, copy
from actuator_sim.loop.stamps import PublisherClock
from actuator_sim.loop.watchdog import to_mask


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
class _StateRoute:
    mask: int
    match: Match
    source: _StateHistory
    motion: list[Plan]
    """Empty unless it has both positions and velocities."""
    effort: list[Plan]


class JointStates:
    """After `store`, ``stamp`` [ns] is the message's and ``clock`` its publisher's."""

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
        self._settings, self._dropped, self._ignored_bits = settings, dropped, 0
        self._motion = origins.states[:2]
        self._position, self._velocity, self._effort = origins.states
        self._sources: dict[int, _StateHistory] = {}
        self._wraps = np.isin(settings.joints, settings.continuous_joints)
        self._good_position, self._good_time = np.full(size, math.nan), np.zeros(size, np.int64)

    def store(self, state: JointArrays, now: int) -> int:
        """Store a state and return the joints that it holds, as bits. Raises `BadMessage`."""
        route = state.routes.get(self.router) or self.router.find(state)
        source, mask, stamp = route.source, route.mask, state.stamp
        if mask:
            self.stamp = stamp
            clock = self.clock = source.clock
            if not clock.follow(stamp, now):
                self.clock_sets += clock.was_set and now >= self.backlog_until
                self.stood += clock.standing
            time = clock.time or now
            if route.motion and not mask & self._ignored_bits and state.is_ordinary():
                copy(route.motion)
                if source.mended:
                    source.mended = self.estimated[route.match.columns] = False
            else:
                # Where a clock was set, the step is not known. A bag that loops has its joints leap too.
                timed = not clock.was_set and (self._simulated or not stamp or source.is_even(time, now))
                least_step = 0.0 if stamp and not clock.standing else 0.5 / self._settings.rate
                self._mend(state, route, time, timed, least_step)
            if route.effort:
                copy(route.effort)
            source.time = time
        return mask

    def ignore_velocity(self, selected: ArrayLike) -> None:
        """From now on, estimate the velocities of the joints that are true in ``selected`` from their positions."""
        self.ignored |= np.asarray(selected, bool)
        self._ignored_bits = to_mask(self.ignored)

    def _plan(self, state: JointArrays, names: list[str]) -> _StateRoute:
        match = Match(names, self.router.joints)
        positions, velocities, efforts = state.arrays
        measured = self._settings.effort_source == "measured"
        if match.mask and any(len(array) not in (0, len(names)) for array in state.arrays[: 2 + measured]):
            raise BadMessage("an array's length differs from the number of names")
        if match.mask and not len(positions) and not len(velocities):
            raise BadMessage("neither positions nor velocities")
        if len(self._sources) > 1024:
            self._sources.clear()
        source = self._sources.setdefault(match.mask, _StateHistory(self._new_clock()))
        motion = state.copiers(match, self._motion) if match.mask and len(positions) == len(velocities) else []
        wanted = measured or (self._settings.command_output == "velocity" and len(efforts) == len(names))
        return _StateRoute(match.mask, match, source, motion, [match.copier(efforts, self._effort)] if wanted else [])

    def _mend(self, state: JointArrays, route: _StateRoute, time: int, timed: bool, least_step: float) -> None:
        """Hold a bad position for up to the state timeout, and estimate a missing velocity from positions.

        ``least_step`` [s] keeps states that are dated by their arrival, and come in a burst, from looking fast.
        Unless the state is ``timed``, the last estimate stays.
        """
        columns, items = route.match.columns, route.match.items
        position, velocity = (
            array[items] if len(array) else np.full_like(self._good_position[columns], math.nan)
            for array in state.arrays[:2]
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
