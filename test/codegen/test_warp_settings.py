"""Warp's settings and its cache last for a process, so each case runs in one of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

LIBRARY = """
from types import SimpleNamespace
import warp as wp
from actuator_sim.actuators import Builder, DrivePD
builder = Builder()
builder.add_actuator(DrivePD, 0, kp=10)
model = builder.finalize("cpu")
control = model.control()
control.joint_target_q.fill_(1.0)
model.step(SimpleNamespace(joint_q=wp.zeros(1, device="cpu"), joint_qd=wp.zeros(1, device="cpu")), control, dt=0.001)
print("effort", control.joint_f.numpy()[0])
"""
PIPELINE = """
from actuator_sim import Pipeline
pipe = Pipeline.from_parameters({"joints": ["a"], "actuators": {"g": {"drive": {"kp": 10}}}}, device="cpu")
pipe.inputs.target_position[:] = 1
pipe.step(0.001)
print("effort", pipe.outputs.effort[0, 0])
"""
# A command that launches a kernel by itself, as the fits do.
COMMAND = """
import sys
import warp as wp
from actuator_sim import cli
from actuator_sim.commands import reference
@wp.kernel
def idle():
    pass
reference.run = lambda arguments: wp.launch(idle, 1, device="cpu") or 0
sys.exit(cli.main(["reference"]))
"""


def run(program, cache, folder):
    """Return the finished process. It must leave no temporary folder and print no traceback."""
    (folder / "program.py").write_text(program)
    (folder / "temporary").mkdir(exist_ok=True)
    paths = {"WARP_CACHE_PATH": cache, "TMPDIR": folder / "temporary", "PYTHONPATH": Path(__file__).parents[2]}
    paths["PYTHONPATH"] = os.pathsep.join([str(paths["PYTHONPATH"]), *sys.path])
    result = subprocess.run(
        [sys.executable, folder / "program.py"], env=os.environ | paths, capture_output=True, text=True, timeout=300
    )
    assert "Traceback" not in result.stderr and not list((folder / "temporary").iterdir()), result.stderr
    return result


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filled")
    for program in (LIBRARY, COMMAND):
        result = run(program, folder / "cache", folder)
        assert result.returncode == 0 and "kernel cache" not in result.stderr
    return folder / "cache"


def cut_short(pattern):
    return lambda kernel: [os.truncate(path, path.stat().st_size // 2) for path in kernel.glob(pattern)]


def block(kernel):
    """Leave no way to write the kernel, even for root."""
    shutil.rmtree(kernel)
    kernel.touch()


@pytest.mark.parametrize(
    ("damage", "remedy"),
    [(cut_short("*.o"), "delete that folder"), (cut_short("*.meta"), "delete that folder"), (block, "WARP_CACHE_PATH")],
    ids=["code", "metadata", "unwritable"],
)
def test_the_library_works_on_and_a_command_says_what_to_do(filled, damage, remedy, tmp_path):
    cache = shutil.copytree(filled, tmp_path / "cache")
    for kernel in list(cache.glob("*/wp_*")):
        damage(kernel)
    library, command = (run(program, cache, tmp_path) for program in (LIBRARY, COMMAND))
    assert "effort 10.0" in library.stdout and command.returncode == 1
    assert all(str(cache) in result.stderr and remedy in result.stderr for result in (library, command))


def test_a_pipeline_runs_in_warps_debug_mode(tmp_path):
    result = run('import warp as wp\nwp.config.mode = "debug"' + PIPELINE, tmp_path / "cache", tmp_path)
    assert "effort 10.0" in result.stdout


def test_a_pipeline_runs_where_no_cache_can_be_made(tmp_path):
    (tmp_path / "file").touch()
    result = run(PIPELINE, tmp_path / "file" / "cache", tmp_path)
    assert "effort 10.0" in result.stdout and "set WARP_CACHE_PATH" in result.stderr
