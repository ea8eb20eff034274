"""The launch file under the real ``ros2 launch``, with the real node."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from controller_rig import DEMO, SQUATS, bag_times, last_place

import actuator_sim
from actuator_sim.demo.processes import isolate

pytest.importorskip("launch_ros", reason="needs launch_ros, which comes with a ROS 2 install and has no wheel")
ROS2 = shutil.which("ros2") or pytest.skip("needs the ros2 command", allow_module_level=True)

ROOT = Path(__file__).parents[1]
LAUNCH_FILE = ROOT / "launch" / "actuator_sim.launch.py"
PACK = "{type: constant_resistance, nominal_voltage: 24, resistance: 0.1}"
ROBOT = "joints: [a], actuators: {all: {drive: {type: pd, kp: 10}}}"
TIMEOUT = 180  # s. A first start compiles kernels.


class Workspace:
    """An install of the checkout, on a ROS domain of its own."""

    def __init__(self, folder):
        self.folder, self.log = folder, folder / "launch.log"
        self.index = folder / "share/ament_index/resource_index/packages"
        self.index.mkdir(parents=True)
        (self.index / "actuator_sim").touch()
        (folder / "lib").mkdir()
        (folder / "lib/actuator_sim").symlink_to(ROOT / "scripts")
        (folder / "bin").mkdir()
        self.environment = os.environ | {"ROS_LOG_DIR": str(folder / "log"), "PYTHONUNBUFFERED": "1"}
        isolate(self.environment)
        first = {
            "AMENT_PREFIX_PATH": [folder],
            "PYTHONPATH": [ROOT],
            "PATH": [folder / "bin", Path(sys.executable).parent],
        }
        for name, paths in first.items():
            self.environment[name] = os.pathsep.join(map(str, filter(None, [*paths, os.environ.get(name)])))
        self.write(f"{ROBOT}, batteries: {{main: {PACK}}}")

    def write(self, parameters, section="/**"):
        (self.folder / "my robot.yaml").write_text(f"{section}: {{ros__parameters: {{{parameters}}}}}\n")

    def ros2(self, *arguments):
        return subprocess.check_output([ROS2, *arguments], env=self.environment, text=True, timeout=TIMEOUT)

    @contextlib.contextmanager
    def launch(self, *arguments, file=LAUNCH_FILE):
        command = [ROS2, "launch", file, "params_file:=my robot.yaml", *arguments]
        with self.log.open("w") as log:
            process = subprocess.Popen(
                command, cwd=self.folder, env=self.environment, stdout=log, stderr=log, start_new_session=True
            )
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def wait_for(self, pattern, process):
        deadline = time.monotonic() + TIMEOUT
        while not (found := re.search(pattern, self.log.read_text())):
            assert process.poll() is None and time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.1)
        return found

    def stand_in_for_the_recorder(self):
        """Make ``ros2 bag`` make its folder, print its arguments and fail, so that these tests need no rosbag2."""
        (self.index / "ros2bag").touch()
        script = self.folder / "bin/ros2"
        script.write_text(
            "#!/usr/bin/env python3\nimport json, os, sys\nos.mkdir(sys.argv[sys.argv.index('--output') + 1])\n"
            "sys.exit('ran ' + json.dumps(sys.argv[1:]))\n"
        )
        script.chmod(0o755)

    def recorder_arguments(self, process):
        return json.loads(self.wait_for(r"ran (\[.*\])\n", process)[1])


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)


def test_arguments_reach_the_node_and_ctrl_c_leaves_nothing(workspace):
    with workspace.launch("namespace:=r1", "battery_state_topic:=power/pack", "use_sim_time:=false") as launch:
        workspace.wait_for("ready", launch)
        topic = ["/r1/power/pack", "sensor_msgs/msg/BatteryState"]
        voltage = workspace.ros2("topic", "echo", "--no-daemon", "--once", "--field", "voltage", *topic)
        assert "24.0" in voltage.split()
        os.killpg(launch.pid, signal.SIGINT)  # As a terminal does.
        assert launch.wait(TIMEOUT) == 0
        with pytest.raises(ProcessLookupError):
            os.killpg(launch.pid, 0)
    assert not re.search("Traceback|ERROR", workspace.log.read_text())


@pytest.mark.parametrize(("in_file", "arguments"), [("false", ["use_sim_time:=True"]), ("true", [])])
def test_use_sim_time_overrides_the_file_only_when_given(workspace, in_file, arguments):
    workspace.write(f"{ROBOT}, use_sim_time: {in_file}", section="actuator_sim")
    with workspace.launch(*arguments) as launch:
        workspace.wait_for("ready", launch)
        answer = workspace.ros2("param", "get", "--no-daemon", "--spin-time=4", "/actuator_sim", "use_sim_time")
    assert answer.split()[-1] == "True"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["params_file:=missing.yaml"], r"there is no file /.*/missing\.yaml"),
        (["params_file:=bin"], "there is no file"),
        (["record:=maybe"], "record: expected true or false, not 'maybe'"),
        (["joint_states_topic:=my states"], "joint_states_topic: 'my states' is not a topic name"),
        (["namespace:=r-1"], "Invalid namespace"),
        (["record:=true", "bag:=bin"], "exists already"),
    ],
)
def test_a_bad_argument_stops_the_launch_before_the_node_starts(workspace, arguments, message):
    with workspace.launch(*arguments) as launch:
        assert launch.wait(TIMEOUT) != 0
    assert re.search(message, workspace.log.read_text())
    assert not re.search("Traceback|process started", workspace.log.read_text())


@pytest.mark.parametrize(
    ("parameters", "section", "message"),
    [(ROBOT.replace("kp", "kpp"), "/**", "kpp"), (ROBOT, "actuator_sim", "/r1/actuator_sim")],
)
def test_a_node_that_refuses_its_parameters_fails_the_launch(workspace, parameters, section, message):
    workspace.write(parameters, section)
    with workspace.launch("namespace:=r1", "use_sim_time:=true") as launch:
        assert launch.wait(TIMEOUT) != 0
    assert message in workspace.log.read_text()
    assert "Traceback" not in workspace.log.read_text()


def test_the_recorder_gets_the_resolved_topics_and_its_failure_spares_the_node(workspace):
    workspace.stand_in_for_the_recorder()
    topics = ["joint_states_topic:=/robot/states", "joint_efforts_topic:=hw/efforts"]
    with workspace.launch("record:=true", "bag:=my bag", "namespace:=r1", "use_sim_time:=true", *topics) as launch:
        *options, pattern = workspace.recorder_arguments(launch)
        workspace.wait_for("(?s)process has died.*ready|ready.*process has died", launch)
        assert launch.poll() is None
    assert options == ["bag", "record", "--use-sim-time", "--output", str(workspace.folder / "my bag"), "--regex"]
    wanted = ["/robot/states", "/r1/hw/efforts", "/r1/joint_commands", "/r1/battery_state", "/diagnostics"]
    wanted += ["/r1/actuator_sim/demanded_efforts", "/r1/load_current", "/r1/charger_connected", "/clock"]
    others = ["/r1/joint_states", "/joint_commands", "/r2/battery_state", "/r1/joint_commands_raw", "/r1/camera"]
    assert [topic for topic in wanted + others if re.search(pattern, topic)] == wanted


def test_the_recorder_follows_the_files_simulated_time(workspace):
    workspace.stand_in_for_the_recorder()
    workspace.write(f"{ROBOT}, use_sim_time: true")
    with workspace.launch("record:=true") as launch:
        arguments = workspace.recorder_arguments(launch)
    assert "--use-sim-time" in arguments and re.search(arguments[-1], "/clock")


@pytest.mark.parametrize("parameters", [ROBOT.replace("kp", "kpp"), "joints: [a"])
def test_a_refused_file_leaves_no_bag(workspace, parameters):
    workspace.stand_in_for_the_recorder()
    workspace.write(parameters)
    with workspace.launch("record:=true", "bag:=run") as launch:
        assert launch.wait(TIMEOUT) != 0
    assert not (workspace.folder / "run").exists() and "Traceback" not in workspace.log.read_text()


def test_overrides_and_short_keys_reach_the_node(workspace):
    (workspace.folder / "low.yaml").write_text("/**: {ros__parameters: {batteries: {main: {nominal_voltage: 20}}}}")
    with workspace.launch("overrides:=low.yaml", "set:=resistance=0.5 load_power=38") as launch:
        workspace.wait_for("ready", launch)
        topic = ["/battery_state", "sensor_msgs/msg/BatteryState"]
        voltage = workspace.ros2("topic", "echo", "--no-daemon", "--once", "--field", "voltage", *topic)
    assert float(voltage.split()[-2]) == pytest.approx(19, abs=1e-3)  # 2 A


def test_the_recorder_follows_several_batteries_and_an_including_file(workspace):
    workspace.stand_in_for_the_recorder()
    workspace.write(f"{ROBOT}, batteries: {{legs: {PACK}, arm: {PACK}}}")
    parent = workspace.folder / "parent.launch.xml"
    parent.write_text(
        f"""<launch><group>
              <push-ros-namespace namespace="fleet"/>
              <set_remap from="joint_states" to="/sensed"/>
              <include file="{LAUNCH_FILE}"><arg name="params_file" value="my robot.yaml"/></include>
            </group></launch>"""
    )
    with workspace.launch("record:=true", "namespace:=r1", file=parent) as launch:
        pattern = workspace.recorder_arguments(launch)[-1]
    wanted = ["/sensed", "/fleet/r1/joint_efforts", "/fleet/r1/legs/battery_state", "/fleet/r1/arm/powered"]
    others = ["/fleet/r1/joint_states", "/r1/joint_efforts", "/fleet/r1/other/battery_state"]
    assert [topic for topic in wanted + others if re.search(pattern, topic)] == wanted


@contextlib.contextmanager
def closed_loop(workspace, *arguments):
    """Launch the demo's quadruped as a user's own, from a file that is written for a real robot."""
    text = (DEMO / "quadruped.yaml").read_text().replace("rate: 1000", "rate: 500")
    real = "    effort_output: correction\n    effort_array_topic: /robot/efforts\n"
    (workspace.folder / "my robot.yaml").write_text(text + real)
    own = [f"model:={DEMO / 'quadruped.xml'}", f"controller:={SQUATS}", "plant:=--speed 0 --payload base=1"]
    with workspace.launch(*own, *arguments, file=LAUNCH_FILE.with_name("closed_loop.launch.py")) as launch:
        yield launch
        with pytest.raises(ProcessLookupError):
            os.killpg(launch.pid, 0)
    # A process that is interrupted while Python still imports cannot end quietly.
    assert "Traceback" not in workspace.log.read_text().partition("sending signal")[0]


def test_a_closed_loop_ends_after_its_duration_where_run_does_and_its_bag_has_every_state(workspace):
    weak, changes = DEMO / "weak_pack.yaml", {"state_of_health": 0.9}
    options = [f"overrides:={weak}", "set:=state_of_health=0.9", "duration:=1.2", "record:=true", "bag:=run"]
    with closed_loop(workspace, *options) as launch:
        assert launch.wait(TIMEOUT) == 0, workspace.log.read_text()
    files = [workspace.folder / "my robot.yaml", weak]
    alone = actuator_sim.run(files, DEMO / "quadruped.xml", SQUATS, 1.2, set=changes, payload={"base": 1})
    assert last_place(workspace.log.read_text()) == pytest.approx(alone.base_position, abs=0.002)
    times = bag_times(workspace.folder / "run")
    assert "PASSED" in workspace.log.read_text() and all(topic.startswith("/sim/") for topic in times)
    counts = {"joint_states": 600, "joint_efforts": 600, "joint_commands": 240, "odom": 300}
    assert {topic: len(times[f"/sim/{topic}"]) for topic in counts} == counts


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("controller:=fails.py:Policy", r"at 0\.002 s the controller raised ZeroDivisionError"),
        ("controller:=missing.py:Policy", "no such controller file"),
        ("plant:=--pose elbow=1", "the plant ended with status 1"),
        ("set:=charge=1", "--set charge: this set-up has no such key"),
        ("controller_options:=--min-height 1 --duration 0.1", "FAILED at 0.000 s, the robot fell"),
        ("bag:=bin", "exists already"),
        ("duration:=soon", "duration: expected a number of seconds"),
        ("model:=missing.xml", "model: there is no file"),
        ("overrides:=missing.yaml", "missing.yaml"),
    ],
)
def test_whatever_fails_ends_the_closed_loop_with_its_cause(workspace, argument, message):
    policy = "class Policy:\n    def __init__(self, robot): pass\n"
    policy += "    def __call__(self, state): return state.position + 1 // (state.time == 0)\n"
    (workspace.folder / "fails.py").write_text(policy)
    with closed_loop(workspace, argument) as launch:
        assert launch.wait(TIMEOUT) != 0
    assert re.search(message, workspace.log.read_text())


def test_ctrl_c_ends_the_closed_loop_quietly(workspace):
    with closed_loop(workspace) as launch:
        workspace.wait_for("starting: 12 joints", launch)
        os.killpg(launch.pid, signal.SIGINT)
        assert launch.wait(TIMEOUT) == 0
    assert not re.search("Traceback|ERROR", workspace.log.read_text())


@pytest.mark.parametrize("argument", ["duration:=1", "record:=true", "bag:=run", "controller_options:=--max-tilt 9"])
def test_a_closed_loop_without_a_controller_refuses_what_only_a_controller_does(workspace, argument):
    file = LAUNCH_FILE.with_name("closed_loop.launch.py")
    with workspace.launch(f"model:={DEMO / 'quadruped.xml'}", argument, file=file) as launch:
        assert launch.wait(TIMEOUT) != 0
    assert f"{argument.partition(':')[0]}: this needs a controller class" in workspace.log.read_text()
