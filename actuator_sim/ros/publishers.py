"""Publishes what the loop produces: efforts, batteries and telemetry."""

from __future__ import annotations

from typing import Any

from rclpy.node import Node

from actuator_sim.loop.pass_through import PassThrough
from actuator_sim.loop.reports import Reports, Send
from actuator_sim.loop.topics import LIMITS, Role, Topic, topics_of
from actuator_sim.pipeline import Pipeline
from actuator_sim.ros.endpoints import advertise
from actuator_sim.ros.failsafe import ACTED
from actuator_sim.ros.last_tick import TickReporter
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
        self._sends_efforts = not pipeline.config.settings.passes_through
        self._heard: list[tuple[Topic, Send]] = []
        self._limits_heard = True
        self._ticks = TickReporter(node, pipeline, simulated) if topics_of(pipeline.config, Role.LOCKSTEP) else None
        for number, cutoff in enumerate(pipeline.outputs.cutoff[0]):
            self.powered(number, not cutoff)

    def effort(self, stamp: int) -> None:
        """Publish the pipeline's efforts on every effort topic, unless the failsafe has taken over meanwhile."""
        self._stamp = stamp
        if self._sends_efforts and (output := self._output) and not output.numbers[ACTED]:
            if self._fades:  # first, so that the failsafe knows whatever the robot has got
                output.last[:] = self._efforts
            output.topics.send(self._efforts, stamp)
        self.send_trips(stamp)
        if self._ticks and self._ticks.heard:
            self._ticks.on_tick(stamp)

    def limited(self, commands: PassThrough, stamp: int, now: int) -> None:
        """Publish the pass-through's commands, unless the failsafe has taken over meanwhile."""
        if (output := self._output) and not output.numbers[ACTED]:
            output.topics.send(commands.memory, commands.twist, stamp, now, commands.ticked)

    def report(self, now: int) -> None:
        """Publish each battery, and the limits and telemetry that something listens to."""
        self.send_batteries(now, self._limits_heard)
        self.send_telemetry(self._stamp, self._heard)

    def count_listeners(self) -> None:
        """Find out which of those have a subscriber."""
        self._limits_heard = LIMITS in self._publishers and self._publishers[LIMITS].get_subscription_count() > 0
        self._heard = [entry for entry in self.telemetry if self._publishers[entry[0]].get_subscription_count()]
        if self._ticks:
            self._ticks.tend(self._stamp)
