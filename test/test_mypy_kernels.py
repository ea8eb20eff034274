"""`.ci/mypy_kernels.py`, through the project's own mypy settings."""

import subprocess
import sys
from pathlib import Path

import pytest

SETTINGS = Path(__file__).parents[1] / "pyproject.toml"
MODULE = """import warp as wp
from actuator_sim import VALUE

BEFORE: int = "wrong"
@wp.func
def law(effort: float) -> float:
    return effort[0]
AFTER: int = "wrong"

@wp.struct
class Row:
    values: wp.array(dtype=float)

def make_kernel(size: int) -> int:
    @wp.kernel(module="unique")
    def kernel(row: Row):
        row.values[0] = size[0]
    return size + "wrong"
"""


def test_errors_are_hidden_in_kernels_and_found_right_beside_them(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "actuator_sim").mkdir()
    (tmp_path / "actuator_sim" / "laws.py").write_text(MODULE)
    command = [sys.executable, "-m", "mypy", f"--config-file={SETTINGS}", "--no-site-packages", "--no-error-summary"]
    for value in ("1", "'text'"):  # the second run has a cache, and only the imported module has changed
        (tmp_path / "actuator_sim" / "__init__.py").write_text(f"VALUE = {value}\n")
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        found = {int(line.split(":")[1]) for line in result.stdout.splitlines()}
        assert found == {number for number, line in enumerate(MODULE.splitlines(), 1) if "wrong" in line}, result
