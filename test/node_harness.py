"""A real node process, and an rclpy probe that talks to it on a domain of their own, on this host only."""

import contextlib
import itertools
import math
import os
import signal
import socket
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import rclpy
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import JointState
from setups import write_parameters

LOCAL = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
if os.environ.get("ROS_DISTRO") == "humble":  # which has only the older variable
    LOCAL["ROS_LOCALHOST_ONLY"] = "1"
PATIENCE = 120  # s; a cold kernel cache on a busy machine is slow
_DOMAINS = itertools.count(os.getpid() * 7)
_ROOT = Path(__file__).resolve().parents[1]


def claim_domain():
    """Return a ROS domain that no test on this machine holds, and the socket that holds it until it is closed."""
    claim = socket.socket(socket.AF_UNIX)
    for domain in (1 + number % 100 for number in itertools.islice(_DOMAINS, 100)):
        with contextlib.suppress(OSError):
            claim.bind(f"\0actuator_sim test domain {domain}")
            return domain, claim
    raise RuntimeError("tests hold every ROS domain")


def stamp(seconds):
    nanoseconds = round(seconds * 1e9)
    return Time(sec=nanoseconds // 10**9, nanosec=nanoseconds % 10**9)


def joint_state(names, position=(), velocity=(), effort=(), time=0.0):
    message = JointState(name=list(names))
    message.header.stamp = stamp(time)
    message.position, message.velocity, message.effort = ([float(x) for x in xs] for xs in (position, velocity, effort))
    return message


def children(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


class Bench:
    """``heard[topic]`` collects the messages of each topic that `listen` was called for."""

    def __init__(self, folder, parameters, ros_arguments=(), domain=None, section="/**", python_path=()):
        self.domain, self._claim = (domain, None) if domain else claim_domain()
        self.file = write_parameters(folder / "parameters.yaml", parameters, section)
        self._log = folder / "log.txt"
        os.environ.update(LOCAL)
        paths = os.pathsep.join(filter(None, map(str, (_ROOT, *python_path, os.environ.get("PYTHONPATH", "")))))
        command = self._command(ros_arguments)
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                ["timeout", "--foreground", "--preserve-status", "--kill-after=10", "600", *command],
                env={**os.environ, "ROS_DOMAIN_ID": str(self.domain), "PYTHONPATH": paths, "ROS_LOG_DIR": str(folder)},
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        self._context = rclpy.Context()
        rclpy.init(
            args=[], context=self._context, domain_id=self.domain, signal_handler_options=SignalHandlerOptions.NO
        )
        self.probe = rclpy.create_node(f"probe_{folder.name}", context=self._context, start_parameter_services=False)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.probe)
        self.heard, self._publishers, self._clients = defaultdict(list), {}, {}
        self.time = 1.0

    def _command(self, ros_arguments):
        return [sys.executable, "-m", "actuator_sim.ros.main", "--ros-args", "--params-file", self.file, *ros_arguments]

    @property
    def log(self):
        return self._log.read_text()

    @property
    def pid(self):
        """The node's own process id; ``process`` is the `timeout` around it."""
        return children(self.process.pid)[0]

    def close(self):
        if self.process.poll() is None:
            self.process.terminate()  # a killed node would leave its shared memory behind
            try:
                self.process.wait(10)
            except subprocess.TimeoutExpired:
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._executor.shutdown()
        self.probe.destroy_node()
        self._context.shutdown()
        if self._claim:
            self._claim.close()

    def until(self, condition, meanwhile=None, patience=PATIENCE):
        """Spin until ``condition()`` is true, and return it. ``meanwhile`` is called between looks."""
        end = time.monotonic() + patience
        while not (result := condition()):
            assert time.monotonic() < end, f"gave up waiting; the node's log:\n{self.log}"
            assert self.process.poll() in (None, 0), f"the node died:\n{self.log}"
            if meanwhile:
                meanwhile()
            self._executor.spin_once(timeout_sec=0.005)
        return result

    def spin(self, seconds, meanwhile=None):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end, meanwhile)

    def listen(self, kind, topic, qos=None):
        """Subscribe, reliably by default, and wait for the publisher."""
        self.probe.create_subscription(kind, topic, self.heard[topic].append, qos or QoSProfile(depth=5000))
        self.until(lambda: self.probe.count_publishers(topic))
        return self.heard[topic]

    def publisher(self, kind, topic, qos=100):
        """Return a new publisher, once the node has matched it."""
        publisher = self.probe.create_publisher(kind, topic, qos)
        self.until(publisher.get_subscription_count)
        self.spin(0.1)  # a best-effort subscriber may learn of the match a little later, and cannot say so
        return publisher

    def publish(self, topic, message):
        if topic not in self._publishers:
            self._publishers[topic] = self.publisher(type(message), topic)
        self._publishers[topic].publish(message)

    def connect(self, names=("a", "b"), efforts="joint_efforts", states="joint_states", commands="joint_commands"):
        """Match the three joint topics, and get a first answer to a state at rest. Sends no command."""
        self._topics = efforts, states, commands
        self.listen(JointState, efforts)
        for topic in (commands, states):
            self._publishers[topic] = self.publisher(JointState, topic)
        self.tick(names, [0] * len(names), [0] * len(names))
        return self

    def command(self, names=("a", "b"), position=(), velocity=(), effort=()):
        self.publish(self._topics[2], joint_state(names, position, velocity, effort))

    def tick(self, names=("a", "b"), position=(0, 0), velocity=(0, 0), effort=(), dt=0.001):
        """Send a state ``dt`` after the last, again if it gets no answer, and return the efforts that answer it."""
        self.time += dt
        state = joint_state(names, position, velocity, effort, self.time)
        heard, sent = self.heard[self._topics[0]], [-1.0]
        seen = len(heard)

        def send():
            if time.monotonic() > sent[0] + 1:
                sent[0] = time.monotonic()
                self.publish(self._topics[1], state)

        answers = self.until(lambda: [m for m in heard[seen:] if m.header.stamp == state.header.stamp], send)
        return list(answers[0].effort)

    def call(self, kind, name, request=None):
        if name not in self._clients:
            self._clients[name] = self.probe.create_client(kind, name)
            self.until(self._clients[name].service_is_ready)
        futures, sent = [], [-math.inf]

        def ask():  # Fast DDS loses the answer to a client whose reader it has not yet discovered
            if time.monotonic() > sent[0] + 10:
                sent[0] = time.monotonic()
                futures.append(self._clients[name].call_async(request or kind.Request()))

        return self.until(lambda: [future for future in futures if future.done()], ask)[0].result()

    def set_parameter(self, name, value, node="actuator_sim"):
        request = SetParameters.Request(parameters=[Parameter(name, value=value).to_parameter_msg()])
        return self.call(SetParameters, f"{node}/set_parameters", request).results[0]

    def diagnosed(self, text, meanwhile=None):
        """Wait for a new diagnostic status whose message or values hold ``text``, and return it."""
        heard = (
            self.heard["/diagnostics"] if "/diagnostics" in self.heard else self.listen(DiagnosticArray, "/diagnostics")
        )
        seen = len(heard)

        def found():
            statuses = (status for message in heard[seen:] for status in message.status)
            return [s for s in statuses if text in s.message or any(text in f"{v.key}={v.value}" for v in s.values)]

        return self.until(found, meanwhile, patience=30)[0]

    def end(self, number=None):
        """Send a signal, if any, and return the node's exit status."""
        if number:
            self.process.send_signal(number)
        return self.process.wait(PATIENCE)
