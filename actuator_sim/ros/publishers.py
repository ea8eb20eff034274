"""Publishes what the loop produces: efforts, batteries and telemetry."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import BatteryState, JointState
from std_msgs.msg import Bool, Float64, Float64MultiArray

from actuator_sim.loop import wire
from actuator_sim.loop.battery_state import Meter
from actuator_sim.pipeline import Pipeline
from actuator_sim.ros.endpoints import advertise, battery_topic
from actuator_sim.ros.failsafe import ACTED
from actuator_sim.ros.output import FailsafeOutput
from actuator_sim.ros.waiting import raw_publisher


class Publishers:
    """The loop's `Listener`. Set ``meters`` to the loop's before it runs."""

    def __init__(self, node: Node, pipeline: Pipeline, output: FailsafeOutput | None) -> None:
        joints, batteries = pipeline.joint_names, pipeline.battery_names
        self.meters: Sequence[Meter] = ()
        self._pipeline, self._efforts, self._stamp = pipeline, pipeline.outputs.effort[0], 0
        self._array, self._output = wire.ArrayWriter(len(joints)), output
        self._fades = pipeline.config.settings.effort_output == "correction"

        def per_battery(kind: Any, topic: str, latched: bool = False) -> list[Callable[[bytes], None]]:
            topics = (battery_topic(batteries, number, topic) for number in range(len(batteries)))
            return [raw_publisher(advertise(node, kind, name, latched)) for name in topics]

        self._send_state = per_battery(BatteryState, "battery_state")
        self._send_voltage = per_battery(Float64, "battery_voltage")
        self._send_powered = per_battery(Bool, "powered", latched=True)
        self._battery_writers = [wire.BatteryStateWriter(name) for name in batteries]
        outputs, demanded = pipeline.outputs, wire.JointStateWriter(joints)

        def demands() -> bytes:
            demanded.effort[:] = outputs.demanded_effort[0]
            return demanded.message(self._stamp)

        telemetry: list[tuple[Any, str, Callable[[], bytes]]] = [
            (JointState, "~/demanded_efforts", demands),
            (Float64MultiArray, "~/motor_currents", lambda: self._array.message(outputs.motor_current[0])),
            (Float64MultiArray, "~/motor_temperatures", lambda: self._array.message(outputs.motor_temperature[0])),
        ]
        self._telemetry = [(advertise(node, kind, topic), message) for kind, topic, message in telemetry if joints]
        self._heard: list[tuple[Callable[[bytes], None], Callable[[], bytes]]] = []
        for number in range(len(batteries)):
            self.powered(number, not outputs.cutoff[0, number])

    def effort(self, stamp: int) -> None:
        """Publish the pipeline's efforts on every effort topic, unless the failsafe has taken over meanwhile."""
        self._stamp = stamp
        if (output := self._output) and not output.numbers[ACTED]:
            if self._fades:  # first, so that the failsafe knows whatever the robot has got
                output.last[:] = self._efforts
            output.topics.send(self._efforts, stamp)

    def report(self, now: int) -> None:
        """Publish each battery, and the telemetry that something listens to."""
        for number, meter in enumerate(self.meters):
            reading, lowest = meter.take(self._pipeline.inputs.charger_connected[0, number])
            self._send_state[number](self._battery_writers[number].message(now, reading))
            self._send_voltage[number](wire.float_message(lowest))
        for send, message in self._heard:
            send(message())

    def powered(self, battery: int, on: bool) -> None:
        """Publish that a pack is on or off."""
        self._send_powered[battery](wire.bool_message(on))

    def count_listeners(self) -> None:
        """Find out which telemetry has a subscriber."""
        self._heard = [
            (raw_publisher(topic), message) for topic, message in self._telemetry if topic.get_subscription_count()
        ]
