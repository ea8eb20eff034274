"""Publishes what the loop produces: efforts, batteries and telemetry."""

from __future__ import annotations

from functools import reduce
from operator import or_
from typing import Any

from rclpy.node import Node

from actuator_sim.flags import CUTOFF_NAMES, Status
from actuator_sim.loop.lockstep import LastTick, write_json
from actuator_sim.loop.reports import Reports, Send
from actuator_sim.loop.topics import LAST_TICK, LIMITS, Role, Topic, topics_of
from actuator_sim.pipeline import Pipeline
from actuator_sim.report.trips import cutoff_name, trip_name
from actuator_sim.ros.endpoints import advertise
from actuator_sim.ros.failsafe import ACTED
from actuator_sim.ros.output import FailsafeOutput
from actuator_sim.ros.waiting import raw_publisher


class Publishers(Reports):
    """The node's `Listener`. ``simulated`` says that the node follows ``/clock``."""

    def __init__(self, node: Node, pipeline: Pipeline, output: FailsafeOutput | None, simulated: bool) -> None:
        self._publishers: dict[Topic, Any] = {}

        def open_topic(topic: Topic) -> Send:
            self._publishers[topic] = advertise(node, topic)
            return raw_publisher(self._publishers[topic])

        super().__init__(pipeline, open_topic)
        self._output, self._efforts, self._stamp = output, pipeline.outputs.effort[0], 0
        self._fades = pipeline.config.settings.effort_output == "correction"
        self._heard: list[tuple[Topic, Send]] = []
        self._limits_heard, self._ticks_heard = True, False
        self._send_ticks = [open_topic(topic) for topic in topics_of(pipeline.config, Role.LOCKSTEP)]
        self._failures: dict[str, int] = {}
        self._on_wall_clock = not simulated and bool(pipeline.config.settings.state_timeout)
        for number, cutoff in enumerate(pipeline.outputs.cutoff[0]):
            self.powered(number, not cutoff)

    def effort(self, stamp: int) -> None:
        """Publish the pipeline's efforts on every effort topic, unless the failsafe has taken over meanwhile."""
        self._stamp = stamp
        if (output := self._output) and not output.numbers[ACTED]:
            if self._fades:  # first, so that the failsafe knows whatever the robot has got
                output.last[:] = self._efforts
            output.topics.send(self._efforts, stamp)
        self.send_trips(stamp)
        if self._ticks_heard:
            self._describe_tick()

    def report(self, now: int) -> None:
        """Publish each battery, and the limits and telemetry that something listens to."""
        self.send_batteries(now, self._limits_heard)
        self.send_telemetry(self._stamp, self._heard)

    def count_listeners(self) -> None:
        """Find out which of those have a subscriber."""
        self._limits_heard, self._ticks_heard = self._is_heard(LIMITS), self._is_heard(LAST_TICK)
        self._heard = [entry for entry in self.telemetry if self._is_heard(entry[0])]
        if self._ticks_heard:  # again, for a controller that has come since, or waits for its command to arrive
            self._describe_tick()
        else:
            self._failures.clear()

    def _is_heard(self, topic: Topic) -> bool:
        return topic in self._publishers and self._publishers[topic].get_subscription_count() > 0

    def _note_failures(self) -> None:
        pipeline, outputs = self._pipeline, self._pipeline.outputs
        for battery, cause in zip(pipeline.battery_names, outputs.cutoff[0].tolist(), strict=True):
            if cause:
                self._failures.setdefault(cutoff_name(battery, CUTOFF_NAMES[cause]), self._stamp)
        if trips := reduce(or_, outputs.trips[0].tolist(), 0):
            for bit, name in pipeline.config.causes.items():
                if trips & bit:
                    self._failures.setdefault(trip_name(name), self._stamp)

    def _describe_tick(self) -> None:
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
        )
        for send in self._send_ticks:
            send(write_json(tick))
