"""Real Gazebo on worlds made from the examples, with its transport and ROS both kept to this host."""

import copy
import json
import os
import subprocess
import sys
import uuid
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import fromstring

import numpy as np
from node_harness import Bench
from sensor_msgs.msg import BatteryState

EXAMPLES = Path(__file__).parents[1] / "config" / "gazebo"
LOADER = 'filename="gz-sim-python-system-loader-system" name="gz::sim::systems::PythonSystemLoader"'


def system(parameters, mode, more=""):
    return f"""<plugin {LOADER}><module_name>actuator_sim.gazebo</module_name>
        <parameters>{parameters}</parameters><mode>{mode}</mode><namespace>{{model}}</namespace>{more}</plugin>"""


def steady_command(topic, kind, text, world):
    """Return a plugin that publishes one message again and again, from inside Gazebo, where none can be lost."""
    return f"""<plugin filename="gz-sim-triggered-publisher-system" name="gz::sim::systems::TriggeredPublisher">
        <input type="gz.msgs.WorldStatistics" topic="/world/{world}/stats"/>
        <output type="gz.msgs.{kind}" topic="{topic}">{text}</output></plugin>"""


class World:
    """An example world without its robot, which runs as fast as it can."""

    def __init__(self, example, folder, every=10):
        self.folder, self.root, self.every = folder, ElementTree.parse(EXAMPLES / example).getroot(), every
        self.world = self.root.find("world")
        self.name = self.world.get("name")
        self.world.remove(self.world.find("include"))
        self.world.find("physics").append(fromstring("<real_time_factor>0</real_time_factor>"))

    def include(self, example, name, pose, more=""):
        """Add an example's robot, under its name as a namespace. ``more`` is XML for the system."""
        robot = copy.deepcopy(ElementTree.parse(EXAMPLES / example).find("world/include"))
        robot.find("name").text, robot.find("uri").text = name, str(EXAMPLES / robot.findtext("uri"))
        for old in robot.findall("pose"):
            robot.remove(old)
        robot.append(fromstring(f'<pose degrees="true">{pose}</pose>'))
        for topic in robot.iter("topic"):
            topic.text = f"/{name}/{topic.text}"
        robot.find("plugin[module_name]").extend(fromstring(f"<x><namespace>{{model}}</namespace>{more}</x>"))
        return self.add(robot, name)

    def add(self, robot, name):
        file = f"<file>{self.folder / name}.jsonl</file><every>{self.every}</every>"
        robot.append(fromstring(f"<plugin {LOADER}><module_name>gazebo_observer</module_name>{file}</plugin>"))
        self.world.append(robot)
        return robot

    def rover(self, name, pose, speed, more=""):
        robot = self.include("rover.sdf", name, pose, more)
        robot.append(fromstring(steady_command(f"/{name}/cmd_vel", "Twist", f"linear: {{x: {speed}}}", self.name)))
        return robot


class Gazebo(Bench):
    """It starts paused."""

    def __init__(self, world, parameters=None, options=(), file=None, domain=None):
        self.world, self._options, self.steps = world, options, 0
        self._file = file or world.folder / "world.sdf"
        self._transport = {"GZ_IP": "127.0.0.1", "GZ_PARTITION": uuid.uuid4().hex}
        ElementTree.ElementTree(world.root).write(world.folder / "world.sdf")
        super().__init__(world.folder, parameters or {}, domain=domain, python_path=[Path(__file__).parent])

    def _command(self, ros_arguments):
        settings = [f"{name}={value}" for name, value in self._transport.items()]
        start = [sys.executable, "-m", "actuator_sim", "gazebo", self._file]
        return ["env", *settings, *start, "-s", *self._options]

    def request(self, service, kind, text):
        command = ["gz", "service", "-s", f"/world/{self.world.name}/{service}", "--reqtype", f"gz.msgs.{kind}"]
        command += ["--reptype", "gz.msgs.Boolean", "--timeout", "60000", "--req", text]
        done = subprocess.run(command, env=os.environ | self._transport, capture_output=True, text=True, timeout=90)
        assert "data: true" in done.stdout, done.stdout + done.stderr + self.log

    def batteries(self, *names):
        """Return what each robot's battery_state will bring, once Gazebo has had time to match the probe."""
        heard = [self.listen(BatteryState, f"/{name}/battery_state") for name in names]
        self.spin(0.5)
        return heard

    def advance(self, seconds, model, meanwhile=None):
        """Run for so long, and pause again. ``model`` is any whose motion is observed."""
        self.steps += (steps := round(seconds * 1000))
        self.request("control", "WorldControl", f"pause: true, multi_step: {steps}")
        self.until(lambda: self._last_time(model) == self.steps, meanwhile)
        self.spin(0.2, meanwhile)

    def reset(self):
        self.request("control", "WorldControl", "pause: true, reset: {all: true}")
        self.steps = 0
        for file in self.world.folder.glob("*.jsonl"):
            file.unlink()

    def motion(self, model, since=0.0, until=np.inf):
        """Return arrays of the ``time``, the ``base``'s position, and each joint's position and velocity."""
        rows = [row for row in map(json.loads, self._lines(model)) if since <= row["time"] <= until]
        return {key: np.array([row[key] for row in rows]) for key in rows[0]}

    def _lines(self, model):
        file = self.world.folder / f"{model}.jsonl"
        return file.read_text().split("\n")[:-1] if file.exists() else []

    def _last_time(self, model):
        return round(1000 * json.loads(lines[-1])["time"]) if (lines := self._lines(model)) else None


def seconds(message):
    return message.header.stamp.sec + 1e-9 * message.header.stamp.nanosec


def mean(messages, field, since, until=np.inf):
    values = [getattr(message, field) for message in messages if since <= seconds(message) <= until]
    assert values
    return np.mean(values)


def ground_speed(motion):
    return np.linalg.norm(motion["base"][-1] - motion["base"][0]) / (motion["time"][-1] - motion["time"][0])
