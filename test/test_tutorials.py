"""Runs the commands of the tutorials, and holds their output to what the pages show."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from actuator_sim import cli

pytest.importorskip("mujoco", reason="the tutorials need MuJoCo")

ROOT = Path(__file__).parents[1]
NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?")


def shows(printed, quoted):
    """The page may leave out columns on the right, and where it has three dots. Its numbers are held to 1 %."""
    (first, *rest), (wanted, *more) = printed.split() or [""], quoted.split()
    if wanted == "...":
        return any(shows(" ".join([first, *rest][skipped:]), " ".join(more)) for skipped in range(1, len(rest) + 1))
    numbers = NUMBER.fullmatch(first) and NUMBER.fullmatch(wanted)
    same = float(first) == pytest.approx(float(wanted), rel=0.01) if numbers else first == wanted
    return same and (not more or shows(" ".join(rest), " ".join(more)))


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorials" / page).read_text(encoding="utf-8"), re.DOTALL)


def follow(page, monkeypatch, capsys):
    """Do what the page says. Return how many lines of output it shows, and each of our commands' exit status."""
    paths = os.pathsep.join((str(ROOT), os.environ.get("PYTHONPATH", "")))
    printed, checked, statuses = "", 0, []
    for language, block in blocks(page):
        for line in filter(None, block.replace("\\\n", "").splitlines()):
            if language == "text":
                assert any(shows(one, line) for one in printed.splitlines()), f"{line}\nis not in\n{printed}"
                checked += 1
            elif language == "sh":
                program, *words = shlex.split(line)
                if program == "cd":
                    monkeypatch.chdir(*words)
                elif program == "actuator_sim":
                    statuses.append(cli.main(words))
                    printed = capsys.readouterr().out
                else:
                    command = [sys.executable if program == "python" else program, *words]
                    subprocess.run(command, check=True, env={**os.environ, "PYTHONPATH": paths})
    return checked, statuses


def test_a_page_may_be_one_percent_off_and_no_more():
    assert shows("lowest 24.01 V more", "lowest 24.2 V")
    assert shows("lowest 24.01 V more", "lowest ... more")
    wrong = "lowest 24.3 V", "lowest 24.01 A", "lowest 24.01 V 1", "lowest ... A"
    assert not any(shows("lowest 24.01 V", quoted) for quoted in wrong)


def test_choosing_a_pack(tmp_path, monkeypatch, capsys):
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    monkeypatch.chdir(tmp_path)
    checked, statuses = follow("choosing-a-pack.md", monkeypatch, capsys)
    assert checked > 10 and not any(statuses)
    assert {"low.png", "on_4s.png", "long.csv"} <= set(os.listdir())


def test_the_least_charge(tmp_path, monkeypatch, capsys):
    for folder in ("actuator_sim", "docs"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    checked, statuses = follow("least-charge.md", monkeypatch, capsys)
    assert checked > 10 and statuses[:3] == [0, 3, 0]
    assert {"cold.png", "least.png", "worn.png"} <= set(os.listdir())
    assert dict(blocks("least-charge.md"))["python"] in Path("squats.py").read_text()
