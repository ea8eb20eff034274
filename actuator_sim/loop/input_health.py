"""What is missing, stale or doubtful in a loop's states and commands."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actuator_sim.errors import counted
from actuator_sim.flags import LARGEST_POSITION, LARGEST_VELOCITY
from actuator_sim.loop.findings import ERROR, OK, WARN, Finding, Pause, Problem, joint_list, nearest_names
from actuator_sim.loop.indirect import Rank
from actuator_sim.loop.loop import Loop
from actuator_sim.loop.topics import COMMANDS, STATES
from actuator_sim.loop.velocity_check import contradicted
from actuator_sim.loop.watchdog import from_mask

_MOVING = 0.05  # rad/s
_SAMPLES_TO_CONVICT = 10  # of a joint that moves and has never reported an effort
_MOTION_SAMPLES = 30  # over which positions and velocities are compared
_TRAVEL = 0.1  # rad or m within them, from which a comparison counts
_COMPARISONS = 3  # after which a joint's velocity is believed for good
_INDIRECT = Rank.CMD_VEL, Rank.JOINT_TRAJECTORY, Rank.CONTROLLER_STATE
_TIMEOUT_ACTIONS = {"hold": "holding the position target", "damp": "damping only", "zero": "drivers off"}
_STOPS = {"position": "holding position", "velocity": "zero speed"}  # by command_output


class InputHealth:
    """The ``inputs`` status. ``topic_problems`` returns what only the ROS graph shows, which is added to it."""

    def __init__(self, loop: Loop, describe: Callable[[str], str], topic_problems: Callable[[], list[Problem]]) -> None:
        self._loop, self._describe, self._inputs = loop, describe, loop.pipeline.inputs
        self._joints = loop.pipeline.joint_names
        self._names, self._size = partial(joint_list, self._joints), len(self._joints)
        self._topic_problems = topic_problems
        self._stop = _STOPS.get(loop.settings.command_output)
        self._dropped: Counter[str] = Counter()
        self._clock_sets = self._stood = 0
        self._reports_effort, self._contradicted = np.zeros((2, self._size), bool)
        self._moved, self._comparisons = np.zeros((2, self._size), int)
        self._motion: deque[tuple[float, NDArray[Any]]] = deque(maxlen=_MOTION_SAMPLES)
        np.median([0.0])  # whose first call takes 10 ms, which must not fall between two ticks

    def signature(self) -> Hashable:
        """Take a look, and return something that changes when the level may have."""
        loop, inputs, commands = self._loop, self._inputs, self._loop.commands.watchdog
        if loop.settings.effort_source == "measured":
            missing = ~np.isfinite(inputs.measured_effort[0])
            self._reports_effort = ~missing & (self._reports_effort | (inputs.measured_effort[0] != 0))
            self._moved = np.where(self._reports_effort, 0, self._moved + (np.abs(inputs.velocity[0]) > _MOVING))
        if loop.heard.silent:
            self._motion.clear()
        else:
            self._motion.append((loop.pipeline.time, loop.origins.states.copy()))
        mute = loop.settings.shadow and bool((self._moved >= _SAMPLES_TO_CONVICT).any())
        clocks = loop.states.clock_sets > self._clock_sets, loop.states.stood > self._stood
        dropping = loop.dropped.total() > self._dropped.total()
        return loop.heard.silent, commands.silent, commands.unheard, mute, clocks, dropping, len(self._topic_problems())

    def close_period(self, pause: Pause) -> None:
        """Begin a new period."""
        self._dropped = self._loop.dropped.copy()
        self._clock_sets, self._stood = self._loop.states.clock_sets, self._loop.states.stood
        if len(self._motion) == _MOTION_SAMPLES and (self._comparisons < _COMPARISONS).any():
            pause()
            self._compare_motion(pause)

    def finding(self) -> Finding:
        """Return the status of this period."""
        loop, finding = self._loop, Finding("inputs")
        if not loop.has_time:
            finding.problems.append((WARN, "waiting for /clock: use_sim_time is set"))
        finding.problems += [*self._topic_problems(), *self._silences(), *self._indirect(), *self._contents()]
        finding.problems += [(WARN, f"dropped {n} on {cause}") for cause, n in (loop.dropped - self._dropped).items()]
        finding.values = {"dropped": str(loop.dropped.total())}
        finding.values.update({f"dropped on {cause}": str(count) for cause, count in loop.dropped.items()})
        for rank in _INDIRECT:
            if (following := loop.indirect.ranks == rank).any():
                silent = " (silent, so stopped)" * (rank is Rank.CMD_VEL and loop.indirect.stopped)
                finding.values[f"following {rank.name.lower()}"] = self._names(following) + silent
        return finding

    def _compare_motion(self, pause: Pause) -> None:
        times, states = map(np.array, zip(*self._motion, strict=True))
        positions, velocities = states[:, 0], states[:, 1]
        due = (np.ptp(positions, axis=0) > _TRAVEL) & (self._comparisons < _COMPARISONS) & ~self._loop.states.estimated
        if due.any():
            self._contradicted[due] = contradicted(times, positions[:, due], velocities[:, due], pause)
            self._comparisons += due & ~self._contradicted
            # Where the node drives, a controller may count in the same wrong units, and an estimate would jolt it.
            if self._loop.settings.shadow and self._contradicted.any():
                self._loop.states.ignore_velocity(self._contradicted)

    def _waiting(self, selected: NDArray[np.bool_], topic: str, strangers: Iterable[str]) -> Problem:
        wanted = tuple(self._joints[number] for number in np.flatnonzero(selected)[:3])
        nearest = nearest_names(wanted, tuple(strangers))
        hint = f" (nearest names seen: {nearest})" if nearest else ""
        return WARN, f"waiting for {self._names(selected)} on {self._describe(topic)}{hint}"

    def _silences(self) -> Iterator[Problem]:
        loop, size, commands = self._loop, self._size, self._loop.commands.watchdog
        if loop.heard.unheard:
            yield self._waiting(from_mask(loop.heard.unheard, size), STATES.name, loop.states.router.strangers)
        if stale := loop.heard.silent & ~loop.heard.unheard:
            loss = "no load" if loop.settings.shadow else self._stop or "no effort"
            yield ERROR, f"stale state, so {loss}: {self._names(from_mask(stale, size))}"
        if loop.settings.shadow:
            return
        quiet = loop.commands.uncommanded | (disabled := loop.commands.disabled)
        if disabled.any():
            yield WARN if disabled.all() else OK, f"switched off by messages.commands.enabled: {self._names(disabled)}"
        if commands.silent:
            silent, unheard = loop.commands.silences()
            if (waiting := unheard.all(axis=0) & ~quiet).any():
                yield self._waiting(waiting, COMMANDS.name, loop.commands.router.strangers)
            if (lapsed := silent.all(axis=0) & ~waiting & ~quiet).any():
                action = _TIMEOUT_ACTIONS[loop.settings.on_command_timeout]
                if loop.settings.command_output == "velocity" or loop.settings.on_command_timeout != "hold":
                    action = self._stop or action
                yield WARN, f"command timeout, {action}: {self._names(lapsed)}"
            if (partly := (silent & ~unheard)[1:].any(axis=0) & ~lapsed & ~quiet).any():
                yield WARN, f"command timeout of the velocity target or feedforward: {self._names(partly)}"
            quiet = quiet | waiting | lapsed
        target, target_velocity, feedforward = loop.origins.targets
        aimed = np.isfinite(feedforward) | (np.abs(target_velocity) <= LARGEST_VELOCITY)
        aimed |= np.fmin(np.abs(target), np.abs(target - loop.origins.position)) <= LARGEST_POSITION
        if not (aimed | quiet).all():
            yield WARN, f"commands hold only NaN, so {self._stop or 'damping only'}: {self._names(~aimed & ~quiet)}"

    def _indirect(self) -> Iterator[Problem]:
        indirect = self._loop.indirect
        for rank in _INDIRECT:
            topic = rank.name.lower()
            if (ignored := indirect.ignored[rank] & (indirect.ranks > rank)).any():
                idle = self._loop.commands.silences()[0][:, ignored].all()
                other = Rank(indirect.ranks[ignored].max()).name.lower()
                yield WARN if idle else OK, f"ignoring {topic} until a reset, for {other}: {self._names(ignored)}"
            elif indirect.ignored[rank].any() and rank in indirect.left_to:
                yield OK, f"leaving {topic} to {indirect.left_to[rank]}, which reads it and publishes targets"

    def _contents(self) -> Iterator[Problem]:
        loop, inputs, states = self._loop, self._inputs, self._loop.states
        needed = (np.abs(inputs.target_position[0]) <= LARGEST_POSITION) | np.isnan(inputs.velocity[0])
        if (blind := np.isnan(loop.origins.position) & needed).any() and (
            blind := blind & ~from_mask(loop.heard.silent, self._size)
        ).any():
            yield ERROR, f"no valid position, so {self._stop or 'no effort'}: {self._names(blind)}"
        if self._contradicted.any():
            cause = "velocities contradict the positions (always zero, reversed, or not in rad/s)"
            yield WARN, f"{cause}: {self._names(self._contradicted)}"
        if states.estimated.any():
            yield OK, f"velocity estimated from positions: {self._names(states.estimated)}"
        for topic, router in (("states", states.router), ("commands", loop.commands.router)):
            if router.nameless:
                yield OK, f"{topic} name no joints, so they are taken in the order of 'joints'"
        if (mute := self._moved >= _SAMPLES_TO_CONVICT).any():
            remedy = "the battery sees no load from them; try effort_source: motion"
            yield ERROR, f"moving while effort is missing or always zero: {self._names(mute)}; {remedy}"
        if sets := states.clock_sets - self._clock_sets:
            yield OK, f"the states' clock was set {counted(sets, 'time')}, which changes nothing"
        if states.stood > self._stood:
            yield WARN, "the states' stamps stand still, so the node's clock has taken over"
