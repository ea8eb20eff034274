"""Records a closed-loop run as the topics that its controller, the node and the plant would publish."""

from __future__ import annotations

import math

import numpy as np

from actuator_sim.flags import Status
from actuator_sim.loop import wire
from actuator_sim.loop.reports import Reports, Send
from actuator_sim.loop.topics import ARRAY, COMMANDS, EFFORTS, FIELDS, FLOAT, STATES, Role, Topic, topics_of
from actuator_sim.offline.bag_writer import BagWriter
from actuator_sim.offline.stamps import SECOND
from actuator_sim.plant.closed_loop.coupling import TARGETS
from actuator_sim.plant.closed_loop.simulation import Simulation

_START = SECOND  # the first stamp, since one of 0 means "not stamped"


class RunBag:
    """Call `tick` after each tick, while the coupling has still seen only the state that the tick answered.

    Every tick has its command, state, efforts and batteries, as in a node with ``battery_rate: 0``. Gains and other
    inputs, ``powered`` and ``~/limits`` are written when they change.
    """

    def __init__(self, bag: BagWriter, simulation: Simulation) -> None:
        def open_topic(topic: Topic) -> Send:
            name, kind = f"/{topic.public.name}", topic.type
            return lambda data: bag.write(name, kind, self._stamp, data)

        self._simulation, pipeline, self._stamp = simulation, simulation.pipeline, _START
        self._reports = Reports(pipeline, open_topic)
        self._outputs = [(EFFORTS, open_topic(EFFORTS)), *self._reports.telemetry]
        self._send_state, self._send_command = open_topic(STATES), open_topic(COMMANDS)
        self._state, self._array = (
            wire.JointStateWriter(pipeline.joint_names, FIELDS),
            wire.ArrayWriter(len(pipeline.joint_names)),
        )
        roles = Role.GAINS, Role.CUSTOM_INPUT, Role.BATTERY_INPUT
        held = topics_of(pipeline.config, *roles, custom_inputs=list(pipeline.custom_inputs))
        self._held = [(topic, open_topic(topic)) for topic in held]
        self._sent: dict[Topic, bytes] = {}
        self._command: object = None
        self._commanded: list[int] = []
        self._targets = wire.JointStateWriter([], FIELDS)
        self._powered: list[bool | None] = [None] * len(pipeline.battery_names)

    def tick(self, time: float) -> None:
        """Record the tick that began at ``time`` [s]."""
        self._stamp = stamp = _START + round(time * 1e9)
        if self._simulation.command is not self._command:
            self._take_command()
        if self._commanded:
            self._send_command(self._targets.message(stamp))
        self.state(time)
        self._reports.send_telemetry(stamp, self._outputs)
        self._reports.send_batteries(stamp)
        for battery, cutoff in enumerate(self._simulation.pipeline.outputs.cutoff[0].tolist()):
            if self._powered[battery] != (on := not cutoff):
                self._powered[battery] = on
                self._reports.powered(battery, on)

    def state(self, time: float) -> None:
        """Record the joints as the coupling last saw them, which was at ``time`` [s]."""
        self._stamp = _START + round(time * 1e9)
        for field in FIELDS:
            getattr(self._state, field)[:] = self._simulation.coupling.seen[field][0]
        self._send_state(self._state.message(self._stamp))

    def _take_command(self) -> None:
        """A target that is not commanded is NaN, and a joint that has had no command is not named."""
        simulation, names = self._simulation, self._simulation.pipeline.joint_names
        self._command = command = simulation.command
        commanded = np.flatnonzero(simulation.pipeline.inputs.status[0] & Status.WAITING == 0).tolist()
        if commanded != self._commanded:
            self._commanded, self._targets = commanded, wire.JointStateWriter([names[n] for n in commanded], FIELDS)
        for field, orders in TARGETS.items():
            getattr(self._targets, field)[:] = simulation.coupling.orders[orders][0, commanded]
        for topic, send in self._held:
            if (values := command.get(topic.carries[0])) is None or math.isnan(values.flat[0]):
                continue
            if topic.type == ARRAY:
                message = self._array.message(values.ravel())
            else:
                message = (wire.float_message if topic.type == FLOAT else wire.bool_message)(values[topic.battery])
            if self._sent.get(topic) != message:
                self._sent[topic] = message
                send(message)
