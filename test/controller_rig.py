"""Starts the plant and `actuator_sim controller` beside a real node, and holds the classes that those tests run."""

import os
import pickle
import re
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from rosbags.highlevel import AnyReader

from actuator_sim import Targets

DEMO = Path(__file__).parents[1] / "actuator_sim" / "demo"
SQUATS = "actuator_sim.demo.controller:SquatController"


class Witness:
    """Stays where it began. It writes what it is built and called with to the file that ``WITNESS`` names."""

    period = 0.0125

    def __init__(self, robot):
        self.robot, self.first = robot, None
        self.note(robot)

    def note(self, thing):
        with open(os.environ["WITNESS"], "ab") as file:
            file.write(pickle.dumps(thing))

    def __call__(self, state):
        self.note(state)
        self.first = self.first or state
        return self.command(state)

    def command(self, state):
        return self.first.position


class SlowWithGains(Witness):
    """Takes long to start and over one call, and gives every field, though not each time."""

    def __init__(self, robot):
        time.sleep(1.5)
        super().__init__(robot)

    def command(self, state):
        time.sleep(0.2 * (state.time == 0.1))
        wave, kp = np.sin(20 * state.time + np.arange(12.0))[None], 40 + np.arange(12) + state.voltage[0, 0]
        if 0.2 < state.time < 0.25:
            return self.first.position
        return Targets(self.first.position + 0.1 * wave, wave, 0.5, kp, 1 + state.time)


class LateGain(Witness):
    """Runs on every tick, and gives one gain, after a while."""

    period = 0

    def command(self, state):
        return Targets(self.first.position + 0.05, kp=30 + 100 * state.time if state.time > 0.1 else None)


class Raises(Witness):
    def command(self, state):
        return state.position if state is self.first else {}["gait"]


class WrongShape(Witness):
    def command(self, state):
        return state.position if state is self.first else np.zeros(3)


class NotANumber(Witness):
    def command(self, state):
        return state.position if state is self.first else Targets(state.position, [[0, np.nan]])


def witnessed(path):
    """Return the `RobotInfo`, and then each state."""
    things = []
    with ExitStack() as stack:
        file = path.exists() and stack.enter_context(path.open("rb"))
        while file and file.peek():
            things.append(pickle.load(file))
    return things


def last_place(log):
    """Return where the controller's log says that the base ended."""
    return [float(word) for word in re.search(r"the base is at \((.*)\)", log)[1].split(", ")]


def bag_times(path):
    """Return the times [ns] of each topic's messages."""
    with AnyReader([path]) as bag:
        return {name: [time for _, time, _ in bag.messages(topic.connections)] for name, topic in bag.topics.items()}


@contextmanager
def started(bench, *arguments):
    """Run a command on a bench's domain. Its log and its witness's file are beside the bench's own files."""
    folder, paths = bench.file.parent, [str(DEMO.parents[1]), str(Path(__file__).parent)]
    own = {"ROS_DOMAIN_ID": str(bench.domain), "WITNESS": str(folder / "witness"), "ROS_LOG_DIR": str(folder)}
    own["PYTHONPATH"] = os.pathsep.join(filter(None, [*paths, os.environ.get("PYTHONPATH")]))
    command = ["timeout", "--preserve-status", "-k", "10", "300", sys.executable, "-m", "actuator_sim", *arguments]
    with (folder / f"{arguments[0]}.log").open("w") as log:
        process = subprocess.Popen(list(map(str, command)), env=os.environ | own, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def log_of(bench, command="controller"):
    return (bench.file.parent / f"{command}.log").read_text()


def finish(bench, process, status=0, meanwhile=None):
    bench.until(lambda: process.poll() is not None, meanwhile)
    assert process.returncode == status and "Traceback" not in log_of(bench), log_of(bench)
    return log_of(bench)
