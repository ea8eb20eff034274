"""Simulated robots that run their own drives, with or without a pass-through before them. Times are in seconds."""

import math
from collections import deque
from pathlib import Path

import numpy as np
import yaml
from loop_rig import Rig, ns
from setups import POWERED, vary

from actuator_sim import Pipeline
from actuator_sim.config.load import load
from actuator_sim.config.settings import NO_PASS_THROUGH

STEP = 0.001  # of the robot's own drives and its body
ROOT = Path(__file__).parents[1]
BASE = """<mujoco><worldbody><body name="chassis" pos="0 0 0.1"><freejoint/>
  <geom type="box" size="0.2 0.15 0.03" pos="-0.1 0 0" mass="15" contype="0" conaffinity="0"/>
  <geom size="0.03" pos="-0.3 0 -0.07" mass="0.1" condim="1" priority="1"/>
  <geom size="0.03" pos="0.2 0 -0.069" mass="0.1" condim="1" priority="1"/>
  <body pos="0 0.2 0"><joint name="left" axis="0 1 0" armature="0.02" damping="0.02"/><geom size="0.1" mass="1"/></body>
  <body pos="0 -0.2 0"><joint name="right" axis="0 1 0" armature="0.02" damping="0.02"/><geom size="0.1" mass="1"/></body>
</body></worldbody></mujoco>"""  # fmt: skip  # noqa: E501
BASE_BLOCK = {"left": ["a"], "right": ["b"], "wheel_radius": 0.1, "wheel_separation": 0.4}
PD = vary(
    POWERED,
    {"g.drive.kp": 30, "g.drive.kd": 0.3, "main.nominal_voltage": 12},
    rate=100,
    command_output="position",
    bench_voltage=24,
)
SERVO = vary(
    PD,
    {"g.drive.type": "servo", "g.drive.kd": None, "g.drive.error_gain": 0.2, "g.motor.kt": 1, "g.motor.resistance": 3},
    **{"main.nominal_voltage": 6, "main.resistance": 0.1, "bench_voltage": 12},
)
WHEELS = vary(
    PD, {"g.drive.type": "velocity", "g.drive.kp": 0.5, "g.drive.kd": None, "g.drive.ki": 2}, command_output="velocity"
)


class PassThroughRig(Rig):
    """``sent`` has the commands of each message; ``twists`` a base's twist."""

    def __init__(self, parameters, **options):
        self.sent, self.twists = [], []
        super().__init__(parameters, reshapes=True, **options)

    def limited(self, commands, stamp, now):
        self.sent.append(commands.sent.copy())
        self.twists.append(commands.twist)

    def wait(self, seconds):
        with np.errstate(all="ignore"):
            super().wait(seconds)

    def send(self, topic, data):
        with np.errstate(all="ignore"):
            super().send(topic, data)
            self.loop.pass_on(self.now)

    def answer(self, *arguments, **options):
        """Send a state, and return the last command."""
        self.state(*arguments, **options)
        return self.sent[-1]


class Inertias:
    """Joints that each move an inertia [kg·m²] against a steady load [N·m] and viscous friction."""

    def __init__(self, inertia, load=0.0, viscous=0.0, size=2):
        self.inertia, self.load, self.viscous = inertia, np.asarray(load), viscous
        self.position, self.velocity, self.effort = np.zeros((3, size))

    def step(self):
        self.velocity = self.velocity + STEP * (self.effort - self.load - self.viscous * self.velocity) / self.inertia
        self.position = self.position + STEP * self.velocity


class Robot:
    """A body whose drives are those of a set-up, at 1 kHz. ``field`` is the kind of command that it takes."""

    def __init__(self, body, parameters, field):
        self.pipe = Pipeline(load(vary(parameters, rate=1 / STEP, **NO_PASS_THROUGH)), device="cpu", statistics=True)
        self.body, self.names, inputs = body, self.pipe.joint_names, self.pipe.inputs
        inputs.target_position[:] = inputs.target_velocity[:] = math.nan
        self.target = getattr(inputs, f"target_{field}")[0]
        self.positions, self.velocities = [], []

    def step(self):
        self.pipe.inputs.position[0], self.pipe.inputs.velocity[0] = self.body.position, self.body.velocity
        self.pipe.step(STEP)
        self.body.effort[:] = self.pipe.outputs.effort[0]
        self.body.step()
        self.positions.append(self.body.position)
        self.velocities.append(self.body.velocity)


def on_bench(parameters):
    """Return a set-up with a stiff supply of its ``bench_voltage`` in place of its pack."""
    supply = {"type": "constant_resistance", "nominal_voltage": parameters["bench_voltage"], "resistance": 1e-6}
    return {**parameters, "batteries": {"main": supply}}


def drive(robot, job, duration, rate, link=None, latency=0, phase=0):
    """Give a robot the commands ``job(time)`` at ``rate``, directly or through ``link``, and return it.

    Commands come ``phase`` steps after each state, and reach the robot ``latency`` steps later.
    """
    every, on_the_way = round(1 / (rate * STEP)), deque()
    robot.target[:] = job(0.0)
    for step in range(round(duration / STEP)):
        answers = []
        if step % every == phase:
            answers.append(link.command(job(step * STEP)) if link else job(step * STEP))
        if link and step % every == 0:
            answers.append(link.state(robot))
        on_the_way += [(step + latency, answer) for answer in answers if answer is not None]
        while on_the_way and on_the_way[0][0] <= step:
            robot.target[:] = on_the_way.popleft()[1]
        robot.step()
        if link:
            link.wait(STEP)
    return robot


class LoopLink:
    """The pass-through with no ROS. States hold the effort times ``reports_effort``, if that is not 0.

    ``resolution`` [rad] is the encoders', and then no velocity is reported.
    """

    def __init__(self, parameters, reports_effort=False, resolution=0.0):
        self.rig, self._field = PassThroughRig(parameters), parameters["command_output"]
        self._reports_effort, self._resolution = reports_effort, resolution

    def command(self, values):
        self.rig.command(self.rig.pipe.joint_names, **{self._field: values})
        return self.rig.sent[-1] if self.rig.sent else None

    def state(self, robot):
        position, velocity = robot.body.position, robot.body.velocity
        if self._resolution:
            position, velocity = np.rint(position / self._resolution) * self._resolution, ()
        effort = robot.body.effort * self._reports_effort if self._reports_effort else ()
        return self.rig.answer(robot.names, position, velocity, effort, after=0)

    def wait(self, seconds):
        self.rig.wait(ns(seconds) * 1e-9)


def rms(one, other):
    """Return the RMS difference over time, for each joint."""
    return np.sqrt(np.mean(np.square(np.subtract(one, other)), axis=0))


def example(name, **changes):
    """Return the parameters of a file in config/."""
    return vary(yaml.safe_load((ROOT / "config" / name).read_text())["/**"]["ros__parameters"], **changes)


def body(model, parameters, **options):
    """Return a robot in MuJoCo, with its joints in the set-up's order."""
    from actuator_sim.plant.scene import make_scene

    robot = make_scene(model, **options).robot(STEP, config=load(parameters))
    assert list(robot.joints) == parameters["joints"]
    return robot


def pick_and_place(speed=1.0):
    """Return the job of docs/how-to/following-a-recording.md, as a function of time."""
    table = np.loadtxt(ROOT / "docs/example/so101/pick.csv", delimiter=",", skiprows=1)
    return lambda time: np.radians([np.interp(time * speed, table[:, 0], column) for column in table.T[1:]])


def three_ways(make_body, parameters, job, duration, link=None, **timing):
    """Return a robot that has done a job on its pack, one on the bench, and one on the bench behind ``link``."""
    field, bench, link = parameters["command_output"], on_bench(parameters), link or LoopLink(parameters)
    return [
        drive(Robot(make_body(), supply, field), job, duration, parameters["rate"], through, **timing)
        for supply, through in ((parameters, None), (bench, None), (bench, link))
    ]
