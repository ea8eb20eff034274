import re
import sys
from pathlib import Path

import pytest


@pytest.fixture
def manual_parts(tmp_path, monkeypatch):
    """Work in a folder that holds the files of docs/how-to/custom-parts.md, and return their text by name."""
    docs = Path(__file__).parents[2] / "docs"
    page = (docs / "how-to/custom-parts.md").read_text(encoding="utf-8")
    blocks = dict(re.findall(r"```\w+\n# (\S+)\n(.*?)```", page, re.DOTALL))
    blocks |= {path.name: path.read_text(encoding="utf-8") for path in docs.glob("example/actuators/*.py")}
    for name, text in blocks.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    yield blocks
    for name in blocks:
        sys.modules.pop(name.removesuffix(".py"), None)
