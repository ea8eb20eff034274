"""Starts the plant and `actuator_sim controller` beside a real node, and holds the classes that those tests run."""

import os
import pickle
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from actuator_sim import Targets
from actuator_sim.demo.controller import SquatController

DEMO = Path(__file__).parents[1] / "actuator_sim" / "demo"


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


class Squatting(Witness):
    period = SquatController.period

    def command(self, state):
        return SquatController(self.robot)(state)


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
