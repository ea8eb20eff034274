"""Follows the tutorial "Your robot in the loop".

It uses ``ros2 launch`` where that is installed, and otherwise starts the same programs. A probe does the work of
``ros2 topic`` and ``ros2 param``, with the names and values on the page.
"""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import pytest

from actuator_sim import cli

pytest.importorskip("rclpy", reason="rclpy is not installed")
pytest.importorskip("mujoco", reason="the tutorials need MuJoCo")

from examples import seconds
from node_harness import Bench
from sensor_msgs.msg import BatteryState, JointState
from test_tutorials import ROOT, blocks, shows

PAGE = blocks("robot-in-the-loop.md")
INIT, LAUNCH, ECHO, WEAKEN, RECORD, PLOT, LAUNCH_ALONE, OWN_NODE = (
    shlex.split(block.replace("\\\n", "")) for language, block in PAGE if language == "sh"
)
STARTED, CUT_OFF, VERDICT, PLOTTED = (block.strip() for language, block in PAGE if language == "text")


class Launch(Bench):
    def _command(self, words):
        assert words[:4] == ["ros2", "launch", "actuator_sim", "closed_loop.launch.py"]
        if find_spec("launch_ros") and shutil.which("ros2"):
            return words
        return [sys.executable, ROOT / "test/closed_loop_programs.py", *words[4:]]


@contextmanager
def launched(words):
    launch = Launch(Path("launch").absolute(), {}, words)
    try:
        yield launch
        with suppress(ProcessLookupError):
            os.killpg(launch.process.pid, signal.SIGINT)  # as Ctrl-C does
        launch.end()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(launch.process.pid, signal.SIGKILL)
        launch.close()


@pytest.fixture(autouse=True)
def example(tmp_path, monkeypatch):
    """Work in a copy of the example, after step 1, with the checkout installed as colcon would."""
    index = tmp_path / "share/ament_index/resource_index/packages"
    for folder in (index, tmp_path / "lib"):
        folder.mkdir(parents=True)
    (index / "actuator_sim").touch()
    (tmp_path / "lib/actuator_sim").symlink_to(ROOT / "scripts")
    for name in ("launch", "config"):
        shutil.copytree(ROOT / name, tmp_path / "share/actuator_sim" / name)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    monkeypatch.chdir(shutil.copytree(ROOT / "docs/example", tmp_path / "example"))
    assert cli.main(INIT[1:]) == 0


def test_the_full_pack_dips_as_the_arm_lifts_and_the_weakened_one_cuts_off():
    with launched(LAUNCH) as launch:
        launch.until(lambda: STARTED in launch.log)
        battery = launch.listen(BatteryState, ECHO[3])
        launch.until(lambda: battery and battery[-1].header.stamp.sec >= battery[0].header.stamp.sec + 6)
        volts = [getattr(message, ECHO[-1]) for message in battery[1:] if message.header.stamp.sec]
        assert min(volts) == pytest.approx(24, rel=0.01) and 24.5 < max(volts) < 25
        assert CUT_OFF not in launch.log
        node, key, value = WEAKEN[3:]
        assert launch.set_parameter(key, float(value), node).successful
        launch.until(lambda: CUT_OFF in launch.log)


def test_the_cold_run_fails_when_the_page_says_and_is_plotted(capsys):
    with launched(RECORD) as launch:
        assert launch.end() != 0
    assert any(shows(line.removeprefix("[controller-3] "), VERDICT) for line in launch.log.splitlines()), launch.log
    assert cli.main(PLOT[1:]) == 0
    assert PLOTTED in capsys.readouterr().out


def test_a_node_of_ones_own_moves_the_arm():
    with launched(LAUNCH_ALONE) as launch:
        launch.until(lambda: "ready" in launch.log)
        states = launch.listen(JointState, "/sim/joint_states")
        environment = os.environ | {"ROS_DOMAIN_ID": str(launch.domain), "ROS_LOG_DIR": "launch"}
        with subprocess.Popen(["timeout", "300", sys.executable, *OWN_NODE[1:]], env=environment) as own:
            try:
                launch.until(lambda: states and abs(states[-1].position[0]) > 0.1)
                settled = seconds(states[-1]) + 1.5  # its first target can be far off, and the leap shakes the arm
                launch.until(lambda: seconds(states[-1]) > settled and abs(states[-1].position[0]) > 0.9)
            finally:
                own.terminate()
        assert states[-1].position[1:] == pytest.approx([0, 0], abs=0.1)
