"""The manual matches the product."""

import re
from pathlib import Path

import pytest

from actuator_sim.cli import main
from actuator_sim.config.load import load_file

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_reference_is_current(capsys):
    assert main(["reference"]) == 0
    assert capsys.readouterr().out == (ROOT / "docs/reference/parameters.md").read_text(), (
        "actuator_sim reference > docs/reference/parameters.md"
    )


def test_the_table_of_signals_is_current(capsys):
    assert main(["reference", "--signals"]) == 0
    assert f"\n\n{capsys.readouterr().out}\n" in (ROOT / "docs/reference/architecture.md").read_text()


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    assert not [page.name for page in PAGES[1:] if str(page.relative_to(ROOT)) not in PAGES[0].read_text()]


@pytest.mark.parametrize("name", ["README.md", "docs/reference/configuration.md"])
def test_the_example_files_load(name, tmp_path):
    (tmp_path / "robot.yaml").write_text(blocks(ROOT / name, "yaml")[0])
    assert load_file(tmp_path / "robot.yaml").batteries


def test_the_pipeline_examples_run(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    example, *others = blocks(ROOT / "docs/how-to/pipeline.md", "python")
    exec(example, names := {})
    first, second, third = map(float, capsys.readouterr().out.strip("[]\n").split())
    assert 24 > first > second > third
    exec("".join(others), names)
    assert len(set(names["pipe"].get("kp")[:, 0])) == 3 and names["summary"]["duration"] == pytest.approx(0.1)
    assert names["efforts"].numpy().all() and names["pipe"].statistics.total.read("battery")["energy"].all()
