"""The wheel holds all that an install needs, and the set-up script says plainly why it cannot go on."""

import ast
import email
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from packaging.requirements import Requirement

import actuator_sim

ROOT = Path(__file__).parents[1]
SOURCES = ["actuator_sim", "config", "launch", "resource", "scripts"]
DATA = f"actuator_sim-{actuator_sim.__version__}.data/data"


def build(kind, source, output):
    hook = f"import setuptools.build_meta as backend; backend.build_{kind}({str(output)!r})"
    done = subprocess.run([sys.executable, "-c", hook], cwd=source, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    [built] = output.iterdir()
    return built


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    copy = tmp_path_factory.mktemp("source")
    for folder in SOURCES:
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for file in ("setup.py", "pyproject.toml", "package.xml", "LICENSE"):
        shutil.copy(ROOT / file, copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    """A wheel built from the source archive, so that what the archive lacks shows too."""
    archive = build("sdist", source, tmp_path_factory.mktemp("sdist"))
    unpacked = tmp_path_factory.mktemp("unpacked")
    subprocess.run(["tar", "-xf", archive, "--strip-components=1", "-C", unpacked], check=True)
    with zipfile.ZipFile(build("wheel", unpacked, tmp_path_factory.mktemp("wheel"))) as file:
        yield file


def metadata(wheel, file):
    return wheel.read(f"actuator_sim-{actuator_sim.__version__}.dist-info/{file}").decode()


def requirements(wheel, extra):
    lines = email.message_from_string(metadata(wheel, "METADATA")).get_all("Requires-Dist")
    platform = {"extra": extra, "sys_platform": "linux", "platform_machine": "x86_64"}
    return [each for each in map(Requirement, lines) if each.marker is None or each.marker.evaluate(platform)]


def files(root, folder):
    return {path.relative_to(root).as_posix() for path in (root / folder).rglob("*") if path.is_file()}


def test_the_manifest_and_the_library_have_one_version():
    assert ElementTree.parse(ROOT / "package.xml").findtext("version") == actuator_sim.__version__


def test_the_wheel_holds_every_file_of_the_library(source, wheel):
    assert {name for name in wheel.namelist() if not name.startswith("actuator_sim-")} == files(source, "actuator_sim")


def test_the_wheel_holds_what_ros_looks_for(source, wheel):
    shared = {"package.xml", *files(source, "launch"), *files(source, "config")}
    expected = {f"{DATA}/share/actuator_sim/{name}" for name in shared}
    expected.add(f"{DATA}/share/ament_index/resource_index/packages/actuator_sim")
    assert expected <= set(wheel.namelist())


@pytest.mark.parametrize(
    ("name", "module"), [("actuator_sim", "actuator_sim.cli"), ("actuator_sim_node", "actuator_sim.ros.main")]
)
def test_a_program_is_both_on_the_path_and_where_ros2_run_looks(wheel, name, module):
    assert f"{name} = {module}:main" in metadata(wheel, "entry_points.txt").splitlines()
    launcher = wheel.getinfo(f"{DATA}/lib/actuator_sim/{name}")
    assert launcher.external_attr >> 16 & 0o111, "not executable"
    assert wheel.read(launcher).startswith(b"#!/usr/bin/env python3\n")  # So that it follows the active venv.
    assert f"from {module} import main".encode() in wheel.read(launcher)


def test_the_command_runs_from_the_wheel_alone(wheel, tmp_path):
    wheel.extractall(tmp_path / "site")
    path = os.pathsep.join([str(tmp_path / "site"), os.environ.get("PYTHONPATH", "")])
    command = [sys.executable, tmp_path / "site" / DATA / "lib/actuator_sim/actuator_sim", "--version"]
    output = subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, timeout=60)
    assert output.decode().split() == ["actuator_sim", actuator_sim.__version__]


@pytest.mark.parametrize("extra", ["", "neural", "tools", "test", "dev"])
def test_an_install_beside_a_real_ros_brings_no_rclpy_wheels(wheel, extra):
    assert not [each.name for each in requirements(wheel, extra) if each.name.startswith("ros-")]


def test_the_rclpy_wheels_are_pinned_to_one_distribution(wheel):
    wheels = [each for each in requirements(wheel, "all") if each.name.startswith("ros-")]
    assert "ros-jazzy-rclpy" in [each.name for each in wheels]
    assert all(each.name.startswith("ros-jazzy-") and str(each.specifier).startswith("==") for each in wheels)


def test_every_import_of_the_library_is_a_declared_dependency(source, wheel):
    imported = set()
    for file in (source / "actuator_sim").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                imported.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module)
    imported = {name.partition(".")[0] for name in imported} - sys.stdlib_module_names - {"actuator_sim"}

    modules = {"protobuf": "google", "pyyaml": "yaml", "warp-lang": "warp"}
    optional = [each for extra in ("tools", "cluster", "mujoco-warp", "mjlab") for each in requirements(wheel, extra)]
    from_pip = {modules.get(each.name.lower(), each.name.replace("-", "_")) for each in optional}
    from_pip |= {"mujoco_warp", "torch"}  # which mjlab brings on every Python
    from_ros = {element.text for element in ElementTree.parse(ROOT / "package.xml").iter("exec_depend")}
    assert imported - from_pip - from_ros == set()
    as_wheels = {each.name.removeprefix("ros-jazzy-").replace("-", "_") for each in requirements(wheel, "standalone")}
    assert (imported & from_ros) - as_wheels - from_pip <= {
        "ament_index_python",
        "builtin_interfaces",
        "rcl_interfaces",
    }  # rclpy's own


@pytest.mark.parametrize(
    ("arguments", "environment", "message"),
    [
        ([], {}, "usage: scripts/run demo"),
        (["tests"], {}, "usage: scripts/run demo"),
        (["dev"], {}, "dev needs a command"),
        (["demo"], {"PYTHON": "/no/python"}, "found no Python 3.10 to 3.14 at PYTHON=/no/python"),
        (
            ["test"],
            {"PYTHON": "false", "ROS_DISTRO": "jazzy", "AMENT_PREFIX_PATH": "/x"},
            "ROS 2 jazzy is sourced, but",
        ),
    ],
)
def test_the_set_up_script_stops_with_the_reason_and_leaves_nothing(source, arguments, environment, message):
    if "found no Python" in message and os.uname().machine != "x86_64":
        message = "the rclpy wheels are for Linux x86_64"
    command = [source / "scripts/run", *arguments]
    done = subprocess.run(command, env={"PATH": os.defpath, **environment}, capture_output=True, text=True, timeout=60)
    assert done.returncode != 0
    assert message in done.stderr
    assert not list(source.glob(".venv*"))
