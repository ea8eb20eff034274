"""The node's side of its exchange with ``actuator_sim controller``; see `loop.lockstep`. Stamps are in ns."""

from __future__ import annotations

from contextlib import suppress

from rclpy.node import Node

from actuator_sim.flags import CUTOFF_NAMES, Status
from actuator_sim.loop.lockstep import LastTick, NextCall, read_json, write_json
from actuator_sim.loop.routes import BadMessage
from actuator_sim.loop.topics import LAST_TICK, NEXT_CALL
from actuator_sim.pipeline import Pipeline
from actuator_sim.report.trips import cutoff_name, trip_name
from actuator_sim.ros.endpoints import advertise, best_effort, subscribe
from actuator_sim.ros.waiting import Inbox, raw_publisher


class TickReporter:
    """While it is ``heard``, tell it of each tick. It reports the last before each state that the controller wants.

    ``simulated`` says that the node follows ``/clock``.
    """

    def __init__(self, node: Node, pipeline: Pipeline, simulated: bool) -> None:
        self._node, self._pipeline, self._publisher = node, pipeline, advertise(node, LAST_TICK)
        self._send = raw_publisher(self._publisher)
        self._on_wall_clock = not simulated and bool(pipeline.config.settings.state_timeout)
        self._cutoffs, self._trips = pipeline.outputs.cutoff[0].data, pipeline.outputs.trips[0].data
        self._calls: Inbox | None = None
        self._failures: dict[str, int] = {}
        self._stamp = self._due = 0
        self.heard = self._reported = False

    def tend(self, stamp: int) -> None:
        """Look for a listener. One that is new, or waits for its command to arrive, needs the last tick now."""
        self.heard = self._publisher.get_subscription_count() > 0
        if not self.heard:
            self._failures.clear()
            return
        self._calls = self._calls or subscribe(self._node, NEXT_CALL, best_effort(1))
        if not self._reported:
            self._stamp, self._due = stamp, 0  # the plant may have started again
            self._report()
        self._reported = False

    def on_tick(self, stamp: int) -> None:
        """Take the tick that has answered the state with this stamp."""
        following, self._stamp = stamp + 3 * abs(stamp - self._stamp) // 2, stamp
        # A `due` that has not come yet leaves the old one, which costs only a report too many.
        if following >= self._due and self._calls and (taken := self._calls.take()):
            with suppress(BadMessage):
                self._due = read_json(NextCall, taken[0]).due
        if following >= self._due:
            self._report()
        else:
            self._note_failures()

    def _note_failures(self) -> None:
        if any(self._cutoffs):
            for battery, cause in zip(self._pipeline.battery_names, self._cutoffs, strict=True):
                if cause:
                    self._failures.setdefault(cutoff_name(battery, CUTOFF_NAMES[cause]), self._stamp)
        if any(self._trips):
            for bit, name in self._pipeline.config.causes.items():
                if any(trips & bit for trips in self._trips):
                    self._failures.setdefault(trip_name(name), self._stamp)

    def _report(self) -> None:
        pipeline = self._pipeline
        commanded = any(not status & Status.WAITING for status in pipeline.inputs.status[0].tolist())
        if not commanded:  # as after a reset
            self._failures.clear()
        self._note_failures()
        tick = LastTick(
            self._stamp,
            pipeline.joint_names,
            pipeline.battery_names,
            pipeline.config.settings.rate,
            self._on_wall_clock,
            commanded,
            pipeline.outputs.voltage[0].tolist(),
            pipeline.outputs.state_of_charge[0].tolist(),
            self._failures,
            vars(pipeline.config.base) if pipeline.config.base else None,
        )
        self._send(write_json(tick))
        self._reported = True
