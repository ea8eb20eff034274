"""A real node on a message package of the tests' own, between a probe's controller and its robot."""

import copy
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from setups import ON_CELLS, vary, write_parameters

pytest.importorskip("rclpy", reason="rclpy is not installed")
pytest.importorskip("rosbags", reason="rosbags is not installed")
import bench_messages as bench
import message_package
from bench_messages import FIXED, SPARE, VARYING, A, drive
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import JointState

RELAY = vary(ON_CELLS, state_timeout=0, command_timeout=0) | {"messages": FIXED | {"relay": True}}
PUSHING = drive(angle=1.0, speed=0.5, torque=2.0, stiffness=30.0, damping=2.0)
STALL_CURRENT = 24 / 1.06


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """Build and import it. Return its folder and its messages."""
    if not (shutil.which("cc") and shutil.which("c++")):
        pytest.skip("there is no C and C++ compiler")
    folder = tmp_path_factory.mktemp("package")
    subprocess.run([sys.executable, message_package.__file__, message_package.OWN, "bench_msgs", folder], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        import bench_msgs.msg

        yield folder, bench_msgs.msg


class Stack:
    """A controller and a robot in one probe."""

    def __init__(self, start_node, package, parameters):
        folder, self.types = package
        self.node, self.time = start_node(parameters, python_path=[folder]), 1000
        self.node.until(lambda: "ready" in self.node.log)

    def send(self, topic, message):
        kind = getattr(self.types, message.__msgtype__.rpartition("/")[2])
        self.node.publish(topic, deserialize_message(bench.serialise(message), kind))

    def tick(self, command):
        self.time += 1
        if command:
            self.send("controller/command", command)
        self.send("state", bench.state(self.time))
        self.node.spin(0.002)


def is_signed(message):
    parsed = bench.parse(serialize_message(message), type(message).__name__)
    return parsed.sum == bench.signed(copy.copy(parsed)).sum


@pytest.mark.parametrize(("output", "number"), [("total", signal.SIGINT), ("correction", signal.SIGKILL)])
def test_the_robot_gets_the_weak_effort_the_controller_sees_the_sag_and_the_end_is_safe(
    start_node, package, output, number
):
    stack = Stack(start_node, package, RELAY | {"effort_output": output})
    node, order = stack.node, bench.command(PUSHING, spare=PUSHING)
    commands, states = node.listen(stack.types.Command, "command"), node.listen(stack.types.State, "controller/state")
    node.until(lambda: commands, lambda: stack.send("controller/command", order))  # also before the first state
    node.until(
        lambda: states and states[-1].milliamps and commands[-1].drives[A].torque != 2, lambda: stack.tick(order)
    )
    node.until(lambda: commands[-1].drives[A].torque, lambda: stack.tick(order))
    got, seen = commands[-1].drives[A], states[-1]
    assert got.stiffness * got.angle + got.damping * got.speed + got.torque == pytest.approx(
        0.5 * STALL_CURRENT, rel=1e-3
    )
    assert (seen.volts, seen.milliamps / 1000) == pytest.approx((STALL_CURRENT, -STALL_CURRENT), rel=1e-3)
    node.until(lambda: node.probe.count_publishers("command") == 2)
    node.spin(0.5)  # for the failsafe to learn of the probe too
    os.kill(node.pid, number)
    node.process.wait(30)
    node.process.returncode = 0  # so that the probe goes on listening
    node.until(lambda: not commands[-1].drives[SPARE].stiffness, patience=30)
    left = [(one.stiffness, one.damping, one.speed, one.torque) for one in commands[-1].drives]
    assert left[SPARE] == (0, 2, 0, 0) and left[A] == (0, 2 * (output == "correction"), 0, 0)
    assert all(map(is_signed, [*commands, *states]))


def test_a_frozen_relay_leaves_the_robot_damping_and_then_ramps_back(start_node, package):
    stack = Stack(
        start_node, package, RELAY | {"effort_output": "correction", "state_timeout": 1.0, "engage_time": 0.2}
    )
    node, order = stack.node, bench.command(spare=PUSHING)
    commands = node.listen(stack.types.Command, "command")

    def stiffness():
        return commands[-1].drives[SPARE].stiffness if commands else None

    node.until(lambda: stiffness() == 30 and node.probe.count_publishers("command") == 2, lambda: stack.tick(order))
    node.spin(0.5, lambda: stack.tick(order))
    os.kill(node.pid, signal.SIGSTOP)
    try:
        node.until(lambda: stiffness() == 0, patience=30)
    finally:
        frozen = len(commands)
        os.kill(node.pid, signal.SIGCONT)
    node.until(lambda: stiffness() == 30, lambda: stack.tick(order))
    assert len({one.drives[SPARE].stiffness for one in commands[frozen:]}) > 50
    node.publisher(stack.types.Command, "command")
    assert node.diagnosed("past the relay: a controller belongs on controller/command", lambda: stack.tick(order))


def test_without_a_relay_a_type_with_strings_and_sequences_gets_efforts(start_node, package):
    stack = Stack(start_node, package, RELAY | {"messages": VARYING})
    efforts, stamps = stack.node.listen(JointState, "joint_efforts"), iter(range(10**9, 2 * 10**9, 10**6))

    def tick():
        stack.send("command", bench.report(0, {"b": drive(0.5, stiffness=4.0), "a": drive(torque=1.0)}, note="go"))
        stack.send("state", bench.report(next(stamps), {"a": drive(), "c": drive(), "b": drive(0.25)}, codes=3))

    stack.node.until(lambda: efforts and any(efforts[-1].effort), tick)
    assert list(efforts[-1].effort) == pytest.approx([1, 1]) and efforts[-1].header.stamp.sec == 1


def test_in_shadow_a_battery_on_its_own_topic_is_relayed(start_node, package):
    battery = {"topic": "pack", "type": "bench_msgs/msg/Report", "voltage": "volts"}
    mapping = FIXED | {"relay": True, "battery": battery}
    stack = Stack(start_node, package, RELAY | {"effort_source": "measured", "messages": mapping})
    packs = stack.node.listen(stack.types.Report, "controller/pack")
    stack.node.until(lambda: packs, lambda: stack.send("pack", bench.report(5, {}, note="on the bench", volts=48.0)))
    assert packs[0].volts == pytest.approx(24) and packs[0].note == "on the bench"
    assert not stack.node.probe.count_publishers("command")


@pytest.mark.parametrize(
    ("changes", "arguments", "problem"),
    [
        ({}, ["-r", "controller/command:=command"], "the relay sends these on /command, where it would hear itself"),
        ({"messages.commands.kp": "drives[].kp"}, [], "Allowed: mode, angle, speed, torque, stiffness, damping, heat"),
        ({"messages.commands.type": "absent_msgs/Command"}, [], "absent_msgs/msg/Command is not installed"),
    ],
)
def test_the_node_refuses_to_start(start_node, package, changes, arguments, problem):
    node = start_node(vary(RELAY, changes), *arguments, python_path=[package[0]])
    assert node.end() == 1 and problem in node.log and "Traceback" not in node.log


def test_check_shows_the_mapping_and_holds_it_to_the_installed_type(package, tmp_path):
    from recordings import refusal, run

    shown = run("check", write_parameters(tmp_path / "good.yaml", RELAY))
    assert "commands: bench_msgs/msg/Command on controller/command, relayed to command" in shown
    assert "milliamps * -0.001" in shown and "slots: 0 b, 2 a" in shown and "not checked" not in shown
    bad = write_parameters(tmp_path / "bad.yaml", vary(RELAY, {"messages.battery.voltage": "volt"}))
    assert "Did you mean 'volts'" in refusal("check", bad)
    assert "not checked against the type" in run("check", Path(__file__).parents[2] / "config" / "go2_relay.yaml")
