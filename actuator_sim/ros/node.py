"""The node's spin: takes messages in the right order, and keeps everything else off the path from state to effort."""

from __future__ import annotations

import gc
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from rclpy.node import Node
from std_srvs.srv import Trigger

from actuator_sim.loop.findings import WARN, Problem
from actuator_sim.loop.health import Health
from actuator_sim.loop.loop import Loop
from actuator_sim.loop.owners import Owners
from actuator_sim.loop.topics import Role
from actuator_sim.pipeline import Pipeline
from actuator_sim.ros.clock import SimulatedClock
from actuator_sim.ros.diagnostics import Diagnostics
from actuator_sim.ros.endpoints import QUEUE
from actuator_sim.ros.failsafe import ACTED, BEAT, CLOCK, Failsafe
from actuator_sim.ros.feeds import subscribe_all
from actuator_sim.ros.graph import GraphWatch
from actuator_sim.ros.inputs import InputQueue
from actuator_sim.ros.mapped_topics import MappedTopics
from actuator_sim.ros.output import FailsafeOutput
from actuator_sim.ros.parameters import Parameters
from actuator_sim.ros.publishers import Publishers
from actuator_sim.ros.spinning import Spinning
from actuator_sim.ros.waiting import Inbox, Stop, Waiter, clock_inbox, serve

_CHORES = 50_000_000  # ns of wall time between looks at services, diagnostics and idle topics
_LONGEST_CHORE = 1_000_000  # ns between two pauses of the chores, on a slow machine
_CLOCK_POLL = 5_000_000  # ns of wall time between looks at a simulated clock, while states flow
_FAILSAFE_CHECK = 1_000_000_000  # ns of wall time between looks at whether the failsafe lives
_LONGEST_SLACK = 2_000_000  # ns
_HOLD = 20_000_000  # ns for which commands may wait for older states
_WAKING = (Role.TARGETS, Role.INDIRECT_TARGETS)
_BACKLOG = 128  # states answered in a row before the node skips to the newest


class Emulator:
    """Connects a pipeline to ROS. Only states wake it, and commands that it passes on. The rest is read then.

    ``failsafe`` is needed where the node moves the robot.
    """

    def __init__(self, node: Node, pipeline: Pipeline, given: Mapping[str, Any], failsafe: Failsafe | None) -> None:
        self._node, settings = node, pipeline.config.settings
        self._clock = clock_inbox(node)
        # A steady clock that reads like the system's, so that setting the system's time trips no timeout.
        self._offset = time.time_ns() - time.monotonic_ns()
        self._output, self._numbers, self._longest_wait = None, memoryview(bytearray(24)).cast("q"), _CHORES
        if failsafe:
            self._output = FailsafeOutput(
                node, pipeline.config, failsafe, self._clock.topic if self._clock else "", self._offset
            )
            failsafe.arm(self._output.orders)
            self._numbers = self._output.numbers
            self._longest_wait = min(_CHORES, self._output.orders.patience // 4 or _CHORES)
        self._publishers = Publishers(node, pipeline, self._output, simulated=bool(self._clock))
        self._loop = loop = Loop(pipeline, self._publishers, simulated=bool(self._clock))
        self._simulated = SimulatedClock(self._clock, loop) if self._clock else None
        self._topic_problems: list[Problem] = []
        self._mapped = MappedTopics(node, loop, self._output)
        self._health = Health(loop, self._mapped.describe, lambda: self._topic_problems, self._make_way)
        self._diagnostics = Diagnostics(node, self._health, self._wall())
        node.create_service(Trigger, "~/reset", self._reset)
        self._period, self._spinning = round(1e9 / settings.rate), Spinning() if settings.wait == "spin" else None
        self._passes_commands_on = bool(loop.pass_through or self._mapped.commands)
        self._slack = min(round(1.5e9 / settings.rate), _LONGEST_SLACK)
        """How long [ns] after a state the next one counts as late."""
        self._state_owners = Owners(settings.joints, settings.rate, slow_may_follow=False)
        feeds = subscribe_all(node, loop, self._state_owners, self._mapped.readers)
        self._mapped.refuse_echoes()
        self._states = next((feed for feed in feeds if feed.reader.topic.role is Role.STATES), None)
        self._inputs = InputQueue([feed for feed in feeds if feed is not self._states], self._wall, self._slack)
        self._graph = GraphWatch(node, loop, feeds, self._inputs)
        self._take_state: Callable[[int], bytes | None] = self._states.take if self._states else lambda _: None
        self._on_states = Waiter(node, self._waking(), self._spinning)
        self._on_clock_too = Waiter(node, [*self._waking(), *filter(None, [self._clock])], self._spinning)
        self._next_state: bytes | None = None  # taken to see that there is one, and still to be answered
        self._last_state = self._made_way_after = self._owner_changes = self._next_failsafe_check = 0
        Parameters(node, pipeline, given)

    def spin(self, stop: Stop) -> None:
        """Run until ``stop``. However it ends, the last effort published is zero."""
        gc.collect()
        gc.freeze()  # a full collection over Warp's and ROS's objects would stall ticks for tens of milliseconds
        try:
            with np.errstate(all="ignore"):
                self._spin(stop)
        finally:
            if self._output:
                self._output.release(self._now(self._wall()), self._wall)

    def _spin(self, stop: Stop) -> None:
        chores = 0
        while not stop.requested:
            if (wall := self._take_turn(idle=True)[0]) >= chores:
                chores = wall + _CHORES
                self._do_chores()
            self._wait(chores)

    def _take_turn(self, idle: bool) -> tuple[int, int]:
        """Answer the states that wait, and do what is due. Return the wall time and the node's [ns].

        If there is no state, ``idle`` says that none may be coming, so that the other inputs must not wait for one.
        """
        loop = self._loop
        answered, wall, now = self._answer_states()
        if self._inputs.held or (idle and not answered):
            self._read_between_states(now, wall)
        if (now >= loop.deadline or self._clock) and not self._next_state:
            ticks = loop.ticks
            loop.poll(now)
            if loop.ticks != ticks:
                self._health.note_tick(self._wall() - wall)
        if loop.pass_through:
            loop.pass_on(now)
        return wall, now

    def _wait(self, until: int) -> None:
        """Wait for a state, at most until about this wall time [ns]."""
        if self._next_state:
            return
        loop, wall = self._loop, time.monotonic_ns() + self._offset
        until, on_clock = min(until, wall + self._longest_wait), loop.on_clock
        if self._clock:
            until = min(until, wall + _CLOCK_POLL)
        else:  # While states flow, what is due rides on the next one, which saves a wake-up.
            until = min(until, loop.deadline) + (0 if on_clock else self._slack)
        if self._spinning and not (on_clock or self._passes_commands_on):
            if self._look_out(self._spinning, min(until, self._last_state + self._period + self._slack)):
                return
            wall = self._wall()
        (self._on_clock_too if on_clock else self._on_states).wait(max(0, until - wall))

    def _look_out(self, spinning: Spinning, until: int) -> bool:
        """Spin for a state, and return whether one came. Commands are read meanwhile, so that it need not wait."""
        inputs, take, steady, offset = self._inputs, self._take_state, time.monotonic_ns, self._offset
        while not inputs.held and spinning.goes_on() and (wall := steady() + offset) < until:
            if data := take(wall):
                self._next_state = data
                return True
            inputs.read(self._now(wall), wall)
        return False

    def _make_way(self) -> int:
        """Let states go before the next part of the chores. Return the node's time [ns] after that."""
        wall, now = self._take_turn(idle=False)
        since, period = wall - self._last_state, self._period
        if not self._loop.on_clock and max(period - _LONGEST_CHORE, period // 3) < since < period + self._slack:
            self._wait(self._last_state + period)  # for the state that would come in the middle of that part
            now = self._take_turn(idle=False)[1]
        if self._last_state != self._made_way_after and not self._next_state:
            self._on_states.wait(self._slack // 10)  # whoever gets the answer may have been woken on this core
            now = self._take_turn(idle=False)[1]
        self._made_way_after = self._last_state
        return now

    def _waking(self) -> list[Inbox]:
        """Return the topics that end a wait."""
        feeds = [feed for feed in self._inputs.feeds if self._loop.pass_through and feed.reader.topic.role in _WAKING]
        return [feed.inbox for feed in (self._states, *feeds) if feed]

    def _answer_states(self) -> tuple[bool, int, int]:
        """Hand the loop each waiting state. Return whether there was one, the wall time and the node's [ns]."""
        loop, inputs, take, states = self._loop, self._inputs, self._take_state, self._states
        steady, offset, slack, owners = time.monotonic_ns, self._offset, self._slack, self._state_owners
        wall, count = steady() + offset, 0
        data, self._next_state = self._next_state or take(wall), None
        now = self._now(wall)
        while data and states:
            publisher = states.publisher
            late = wall - publisher.times[-1] - publisher.offset > slack
            if count == _BACKLOG:
                data = self._newest(data, now, wall)
            elif late or inputs.held or wall - self._last_state > slack:
                data = self._catch_up(data, now, wall, states.arrival())
            else:
                inputs.read(now, wall)
            if owners.changes != self._owner_changes:  # the new owner has disagreed with the last
                self._owner_changes = owners.changes
                loop.interrupt(now)
            ticks, self._last_state = loop.ticks, wall
            states.reader.read(data, now)
            done = steady() + offset
            if loop.ticks != ticks:
                self._health.note_tick(done - wall)
            count += 1
            # The wait sees any further state, so only where one is likely is it quicker to look.
            if count > _BACKLOG or not (late or owners.contested or self._next_state):
                break
            data, self._next_state = self._next_state or take(done), None
            if data:
                wall, now = done, self._now(done)
        if self._numbers[ACTED]:  # the freeze may have come after `now` was read
            now = self._now(wall := steady() + offset)
            self._take_back(now)
        return count > 0, wall, now

    def _catch_up(self, data: bytes, now: int, wall: int, arrival: int) -> bytes:
        """Read the inputs for a state that may have waited since ``arrival``, and return the state to answer."""
        inputs = self._inputs
        if self._numbers[ACTED] or self._loop.stale:  # their time has been counted, and the drivers are off
            return self._newest(data, now, wall)
        inputs.collect()
        inputs.deliver(now, arrived_by=arrival + self._slack // 2)
        if inputs.held and wall - arrival <= self._slack and not self._state_waits():
            inputs.deliver(now)
        return data

    def _read_between_states(self, now: int, wall: int) -> None:
        """Read the inputs, but hold them a little for states that may be older: each topic has its own way here."""
        inputs, loop = self._inputs, self._loop
        inputs.collect()
        if inputs.held and not self._state_waits():
            if loop.on_clock or loop.pass_through or now >= loop.commands.watchdog.deadline:
                inputs.deliver(now)
            else:
                inputs.deliver(now, taken_by=wall - _HOLD)
            if self._mapped.commands:
                self._mapped.commands.between_ticks()

    def _state_waits(self) -> bool:
        self._next_state = self._next_state or self._take_state(self._wall())
        return bool(self._next_state)

    def _newest(self, data: bytes, now: int, wall: int) -> bytes:
        """Store the states that wait, unanswered, read every input, and return the last state."""
        if self._numbers[ACTED]:
            self._take_back(now)
        for _ in range(2 * QUEUE):
            if not (self._states and (later := self._take_state(wall))):
                break
            self._states.reader.pass_over(data, now)
            data = later
        self._read_everything(now)
        return data

    def _read_everything(self, now: int) -> None:
        self._inputs.collect()
        self._inputs.deliver(now)

    def _take_back(self, now: int) -> None:
        """Go on from a freeze in which the failsafe ended the efforts."""
        self._numbers[BEAT], self._numbers[ACTED] = self._wall(), 0
        self._health.freezes += 1
        if self._mapped.commands:
            self._mapped.commands.interrupt()
        self._loop.interrupt(now, self._output.last if self._output else None)

    def _do_chores(self) -> None:
        now, wall = self._make_way(), self._wall()
        if self._states:
            self._states.tend(wall, self._slack)
        self._inputs.tend(now, wall, self._slack + self._period)
        serve(self._node)
        self._make_way()
        self._publishers.count_listeners()
        if self._output:
            self._output.topics.tend()
        self._topic_problems = self._graph.look(wall) + self._mapped.tend()
        if self._loop.pass_through:  # the look may have added a topic of commands
            self._on_states.watch(self._waking())
            self._on_clock_too.watch([*self._waking(), *filter(None, [self._clock])])
        if self._simulated:
            self._simulated.tend(self._last_state)
            if self._simulated.stand_in_since:
                self._topic_problems.append((WARN, "waiting for /clock: use_sim_time is set, and wall time stands in"))
        if self._output and wall >= self._next_failsafe_check:
            self._next_failsafe_check = wall + _FAILSAFE_CHECK
            self._health.failsafes_lost += self._output.failsafe.revive()
        self._make_way()
        self._diagnostics.update(wall, self._make_way)

    def _wall(self) -> int:
        return time.monotonic_ns() + self._offset

    def _now(self, wall: int) -> int:
        """Show the failsafe that the node runs, and return the node's time [ns]: simulated, or else ``wall``."""
        self._numbers[BEAT] = wall
        if self._simulated is None:
            return wall
        now = self._simulated.read(wall)
        self._numbers[CLOCK] = self._simulated.time
        return now

    def _reset(self, request: Any, response: Any) -> Any:
        self._read_everything(self._now(self._wall()))
        self._loop.reset()
        response.success, response.message = True, "back at the initial state"
        return response
