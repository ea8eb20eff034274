"""ros2_control.launch.py under the real ``ros2 launch``, with a real controller manager, as its page says."""

import os
import re
import shlex
import shutil
import signal

import pytest
from described_robots import EXAMPLE, arm
from test_docs import blocks
from test_launch import LAUNCH_FILE, ROOT, TIMEOUT, Workspace

FILE = LAUNCH_FILE.with_name("ros2_control.launch.py")
_, GOAL, WEAK, *_ = (shlex.split(block) for block in blocks(ROOT / "docs/how-to/ros2-control.md", "bash"))


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(tmp_path)
    shutil.copy(EXAMPLE / "arm.yaml", tmp_path / "my robot.yaml")
    return workspace


@pytest.mark.parametrize(("arguments", "status"), [([], "SUCCEEDED"), (WEAK[-1:], "ABORTED")])
def test_a_goal_succeeds_on_a_healthy_pack_and_aborts_on_a_weak_one(workspace, arguments, status):
    pytest.importorskip("controller_manager", reason="needs ros2_control, which has no wheel")
    with workspace.launch(*arguments, file=FILE) as launch:
        workspace.wait_for("Configured and activated .*arm_controller", launch)
        assert "cut off" not in workspace.log.read_text()
        assert f"Goal finished with status: {status}" in workspace.ros2(*GOAL[1:])
        os.killpg(launch.pid, signal.SIGINT)
        assert launch.wait(TIMEOUT) == 0
        with pytest.raises(ProcessLookupError):
            os.killpg(launch.pid, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["description:=arm.urdf"], "needs controllers:=FILE too"),
        (["controllers:=missing.yaml"], r"controllers: there is no file /.*/missing\.yaml"),
        (["description:=arm.xml", f"controllers:={EXAMPLE / 'controllers.yaml'}"], "Give MJCF as model:="),
        (["spawn:=arm_controler"], "Did you mean 'arm_controller'"),
        ([f"params_file:={ROOT / 'config/arm.yaml'}"], "commands 'waist', which is not among the `joints`"),
    ],
)
def test_a_bad_argument_stops_the_launch_before_any_process_starts(workspace, arguments, message):
    (workspace.folder / "arm.urdf").write_text(arm())
    (workspace.folder / "arm.xml").write_text("<mujoco/>")
    with workspace.launch(*arguments, file=FILE) as launch:
        assert launch.wait(TIMEOUT) != 0
    assert re.search(message, workspace.log.read_text())
    assert not re.search("Traceback|process started", workspace.log.read_text())
