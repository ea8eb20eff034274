"""`actuator_sim demo` from end to end: MuJoCo, the controller and the node as real processes."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from test_tutorials import shows

from actuator_sim.cli import main
from actuator_sim.demo.summary import describe

pytest.importorskip("rclpy")

CONFIG = Path(__file__).parents[2] / "config"
QUADRUPED = CONFIG.parent / "actuator_sim" / "demo" / "quadruped.yaml"


@contextmanager
def demo(folder, *options):
    """Start the demo as a terminal would, at the head of a process group. It chooses its own ROS domain."""
    command = [sys.executable, "-m", "actuator_sim", "demo", *map(str, options)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, text=True, start_new_session=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process, status):
    output, errors = process.communicate(timeout=400)
    assert process.returncode == status and "Traceback" not in errors, errors
    return output, errors


def read(bag, topic):
    with AnyReader([bag]) as reader:
        wanted = [connection for connection in reader.connections if connection.topic == f"/{bag.name}/{topic}"]
        assert wanted
        return [(time, reader.deserialize(data, c.msgtype)) for c, time, data in reader.messages(wanted)]


def heights(bag):
    return np.array([message.pose.pose.position.z for _, message in read(bag, "odom")])


def squats(height):
    """Count the times that the body rises from a deep squat to standing."""
    low_or_high = height[(height < 0.2) | (height > 0.3)] > 0.25
    return int(np.sum(np.diff(low_or_high.astype(int)) > 0))


def test_the_quadruped_squats_on_the_healthy_pack_and_trips_on_the_weak_one(tmp_path, capsys):
    (tmp_path / "actuator_sim_demo").mkdir()
    with demo(tmp_path, "--json") as process:
        output, progress = finish(process, 0)
    summary = json.loads(output)
    healthy, weak = summary["packs"]["healthy"], summary["packs"]["weak"]
    assert not any((tmp_path / "actuator_sim_demo").iterdir())
    assert json.loads((tmp_path / "actuator_sim_demo_2" / "summary.json").read_text()) == summary
    assert (tmp_path / summary["plot"]).read_bytes().startswith(b"\x89PNG")
    assert "6.0/6.0 s" in progress
    quoted = (CONFIG.parent / "docs/reference/plant.md").read_text().split("```text\n")[1].split("```")[0]
    for line in quoted.splitlines():
        assert any(shows(one, line) for one in describe(summary).splitlines()), line

    assert healthy["keeps_up"] and healthy["first_shortfall_time"] is None and healthy["voltage_headroom"] > 5
    assert not weak["keeps_up"] and weak["lowest_voltage"] == 16 and weak["first_cutoff_time"] is None
    assert [(trip["cause"], trip["count"], trip["most_joints"]) for trip in weak["trips"]] == [("undervoltage", 1, 12)]
    assert 2.5 < weak["first_trip_time"] == weak["brown_out_time"] < 3.3  # the first deep squat
    assert weak["first_shortfall_time"] == pytest.approx(weak["first_trip_time"], abs=0.02)
    assert healthy["brown_out_time"] is None and healthy["trips"] == []
    assert squats(heights(tmp_path / healthy["bag"])) == 3 and weak["final_height"] < 0.15

    assert main(["replay", str(QUADRUPED), str(tmp_path / healthy["bag"]), "--json"]) == 0
    assert healthy["voltage_headroom"] == json.loads(capsys.readouterr().out)["voltage_headroom"]

    # The pack's energy, from the node, is the joints' work plus the losses and the computer's, from the plant's states.
    states = [message for _, message in read(tmp_path / healthy["bag"], "joint_states")]
    effort, speed = (np.array([getattr(state, field) for state in states]) for field in ("effort", "velocity"))
    current = effort[1:] / (0.95 * 0.6)
    used = np.sum(current * (0.6 * speed[:-1] + 0.35 * current)) * 0.001 + 20 * 6
    assert healthy["energy"] == pytest.approx(used, rel=0.03)  # leaves out warming windings and back-driven gears


def test_a_go2_squats_at_1_khz_and_cannot_stand_on_the_weak_pack(tmp_path, shared_data):
    files = ("--params", CONFIG / "go2.yaml", "--weak", CONFIG / "overrides" / "go2_weak.yaml")
    with demo(tmp_path, "--model", shared_data / "robots" / "unitree" / "go2.urdf", *files) as process:
        output, _ = finish(process, 0)
    assert ["the", "robot", "keeps", "up", "fails"] in [line.split() for line in output.splitlines()]
    healthy, weak = (heights(tmp_path / "actuator_sim_demo" / pack) for pack in ("healthy", "weak"))
    assert squats(healthy) == 3 and healthy[-1] > 0.3
    assert weak[len(weak) // 2 :].max() < 0.15
    stamps = [stamp for stamp, _ in read(tmp_path / "actuator_sim_demo" / "healthy", "joint_states")]
    assert len(stamps) == 6001 and set(np.diff(stamps)) == {1_000_000}


def children(process):
    """Wait for the demo's three children, and return their pids by command line."""
    deadline = time.monotonic() + 120
    while True:
        assert time.monotonic() < deadline and process.poll() is None
        pids = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        found = {Path(f"/proc/{pid}/cmdline").read_text(): int(pid) for pid in pids}
        if sum("--ros-args" in line for line in found) == 3:
            return found
        time.sleep(0.05)


def alive(pid):
    try:
        return bool(Path(f"/proc/{pid}/cmdline").read_text())  # a zombie's is empty
    except OSError:
        return False


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_ending_the_demo_leaves_no_process(tmp_path, ending, status):
    with demo(tmp_path) as process:
        pids = children(process).values()
        os.killpg(process.pid, ending)
        finish(process, status)
    deadline = time.monotonic() + 30
    while any(map(alive, pids)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_child_that_dies_is_named(tmp_path):
    with demo(tmp_path) as process:
        found = children(process)
        os.kill(next(pid for line, pid in found.items() if "\0plant\0" in line), signal.SIGKILL)
        _, errors = finish(process, 1)
    assert "the plant was killed by signal 9" in errors
    assert not any(map(alive, found.values()))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--params", "nowhere.yaml"], "nowhere.yaml"),
        (["--params", CONFIG / "go2.yaml"], "FL_hip_joint"),
        (["--model", "robot.urdf"], "--model needs --params"),
    ],
)
def test_bad_input_stops_the_demo_before_it_makes_a_folder(tmp_path, options, message):
    with demo(tmp_path, *options) as process:
        assert message in finish(process, 1)[1]
    assert not any(tmp_path.iterdir())
