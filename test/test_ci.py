"""`.ci/system_tools`, on a search path that holds only stand-ins, and the options that conftest.py gives pytest."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
SCRIPT = TESTS.parent / ".ci" / "system_tools"
APT = 'echo "$@" >>calls'


@pytest.mark.parametrize(
    ("programs", "installs", "warns"),
    [
        ({"id": "echo 0", "apt-get": APT, "ip": ""}, True, False),
        ({"id": "echo 0", "apt-get": APT, "ip": "", "nft": "", "ngspice": ""}, False, False),
        ({"id": "echo 0", "apt-get": f"{APT}; exit 100"}, True, True),
        ({"id": "echo 1000", "apt-get": APT}, False, True),
        ({"id": "echo 0"}, False, True),
    ],
)
def test_missing_tools_are_installed_where_that_is_possible_and_nothing_fails(tmp_path, programs, installs, warns):
    for name, body in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "timeout").symlink_to(shutil.which("timeout"))
    (calls := tmp_path / "calls").touch()
    command = [shutil.which("bash"), SCRIPT]
    done = subprocess.run(command, cwd=tmp_path, env={"PATH": str(tmp_path)}, capture_output=True, timeout=60)
    assert done.returncode == 0
    assert ("iproute2 nftables ngspice" in calls.read_text(), b"will skip" in done.stderr) == (installs, warns)


def run_pytest(folder, files, *options):
    """Run pytest on these files, beside copies of the real conftest.py and skips.py."""
    for name in ("conftest.py", "skips.py"):
        shutil.copy(TESTS / name, folder)
    for name, text in files.items():
        (folder / name).write_text(text)
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(TESTS.parent)}
    command = [sys.executable, "-m", "pytest", *options]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize(
    ("options", "named"),
    [([], set()), (["--strict-skips=main"], {"module"}), (["--strict-skips=mjlab"], {"module", "torch"})],
)
def test_only_a_strict_run_fails_on_a_skip_and_it_names_those_that_its_job_does_not_expect(tmp_path, options, named):
    bodies = {
        "module": "pytest.importorskip('no_such_module')",
        "torch": "def test_it(): pytest.skip('torch is not installed')",
        "gpu": "@pytest.mark.skip(reason='there is no CUDA GPU')\ndef test_it(): pass",
    }
    done = run_pytest(
        tmp_path, {f"test_{name}.py": f"import pytest\n{body}" for name, body in bodies.items()}, *options
    )
    complaints = done.stdout.partition("does not expect")[2]
    assert done.returncode == bool(named) and {name for name in bodies if f"test_{name}.py" in complaints} == named


def test_a_quick_run_does_not_even_import_the_files_that_are_not_listed(tmp_path):
    files = {"quick.txt": "# Why.\ntest_in.py\n", "test_in.py": "def test_it(): pass", "test_out.py": "1 / 0"}
    done = run_pytest(tmp_path, files, "--quick")
    assert done.returncode == 0 and "1 passed" in done.stdout


def test_every_quick_file_exists():
    lines = (TESTS / "quick.txt").read_text(encoding="utf-8").splitlines()
    assert not [line for line in lines if line and not line.startswith("#") and not (TESTS / line).is_file()]
