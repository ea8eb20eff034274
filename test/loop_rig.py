"""Drives a `Loop` as the node does, on a clock that the test moves. Times are in seconds here."""

import cdr
import numpy as np

from actuator_sim import Pipeline
from actuator_sim.config.load import load
from actuator_sim.loop.battery_state import BatteryReader
from actuator_sim.loop.health import Health
from actuator_sim.loop.loop import Loop
from actuator_sim.loop.readers import TopicReader
from actuator_sim.loop.topics import INPUTS, topics_of

PATIENT = {"state_timeout": 0, "command_timeout": 0}


def ns(seconds):
    return round(seconds * 1e9)


class Rig:
    """``efforts``, ``stamps`` and ``steps`` have an entry a tick; ``reports`` one for each battery message."""

    def __init__(self, parameters, start=100.0, simulated=False, **options):
        self.pipe = Pipeline(load(parameters), device="cpu", statistics=True, note_refusals=True, **options)
        self.batteries = BatteryReader(self.pipe)
        self.efforts, self.stamps, self.steps, self.reports, self.switches = [], [], [], [], []
        self.loop = Loop(self.pipe, self, simulated)
        topics = topics_of(self.pipe.config, *INPUTS, custom_inputs=list(self.pipe.custom_inputs))
        self.readers = {topic.tail: TopicReader(topic, self.loop) for topic in topics}
        self.health = Health(self.loop)
        self.now = ns(start)
        self.loop.poll(self.now)

    def effort(self, stamp):
        self.efforts.append(self.pipe.outputs.effort[0].tolist())
        self.stamps.append(stamp)
        self.steps.append(round(float(self.pipe.inputs.dt[0, 0]), 7))
        if self.health.oscillation.wanted:
            self.health.oscillation.record()

    def report(self, now):
        self.reports += self.batteries.take()

    def powered(self, battery, on):
        self.switches.append(on)

    def wait(self, seconds):
        end = self.now + ns(seconds)
        while self.loop.deadline < end:
            self.now = max(self.now, self.loop.deadline)
            self.loop.poll(self.now)
        self.now = end

    def leap(self, time):
        """Set the clock, as a simulated one moves."""
        self.now = ns(time)
        self.loop.poll(self.now)

    def send(self, topic, data):
        with np.errstate(all="ignore"):
            self.readers[topic].read(data, self.now)

    def command(self, names="ab", position=(), velocity=(), effort=()):
        self.send("joint_commands", cdr.joint_state(names, position, velocity, effort))

    def load(self, current):
        self.send("load_current", cdr.scalar("d", current))

    def state(self, names="ab", position=None, velocity=None, effort=(), after=0.001, stamp=None):
        """Wait, send a state, at rest and stamped with the clock by default, and return its answer or ``None``."""
        self.wait(after)
        position, velocity = ([0.0] * len(names) if given is None else given for given in (position, velocity))
        ticks, stamp = len(self.efforts), self.now if stamp is None else ns(stamp)
        self.send("joint_states", cdr.joint_state(names, position, velocity, effort, stamp))
        return self.efforts[-1] if len(self.efforts) > ticks else None

    def used(self):
        """Return the charge [A·s] that has left the 10 Ah pack, from the model's own float64."""
        return (1 - self.pipe.battery_batches[0].model.member.current.state_of_charge.numpy()[0]) * 36000

    def problems(self, name):
        """Return one status's problems, as text by level."""
        self.health.signature()
        finding = next(finding for finding in self.health.findings() if finding.name == name)
        return finding.level, finding.message
