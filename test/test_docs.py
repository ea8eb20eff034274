"""The manual matches the product, and its links work on GitHub."""

import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from actuator_sim.cli import main
from actuator_sim.config.load import load_file

ROOT = Path(__file__).resolve().parents[1]
README = ROOT / "README.md"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
GENERATE = "docs/tools/generate.py"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@cache
def texts(page):
    """Return each run of text, as the tag around it and its pieces. Code blocks have none."""
    tokens = MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))
    return [(tokens[at - 1].tag, token.children) for at, token in enumerate(tokens) if token.type == "inline"]


def anchors(page):
    """Return GitHub's anchors: each heading in lower case with no punctuation, and numbered if it comes again."""
    found = []
    for tag, pieces in texts(page):
        if re.fullmatch(r"h\d", tag):
            name = re.sub(r"[^\w\- ]", "", "".join(piece.content for piece in pieces).lower()).replace(" ", "-")
            names = (f"{name}-{number}" if number else name for number in range(len(found) + 1))
            found.append(next(one for one in names if one not in found))
    return found


def links(page, within=None):
    """Yield the path and the anchor of each link or image that has no scheme, or only of those within a tag."""
    for tag, pieces in texts(page):
        for piece in pieces if within in (None, tag) else ():
            if piece.type in ("link_open", "image"):
                url = urlsplit(piece.attrs.get("href", piece.attrs.get("src")))
                if not url.scheme:
                    yield (page.parent / unquote(url.path)).resolve() if url.path else page, unquote(url.fragment)


def broken_links(page, root):
    return [
        f"{os.path.relpath(path, root)}#{anchor}".rstrip("#")
        for path, anchor in links(page)
        if not (path.exists() and path.is_relative_to(root))
        or (anchor and path.suffix == ".md" and anchor not in anchors(path))
    ]


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    """The generated pages, written on a narrow terminal, which must make no difference."""
    folder = tmp_path_factory.mktemp("pages")
    path = os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | {"COLUMNS": "40", "PYTHONPATH": path}
    subprocess.run([sys.executable, ROOT / GENERATE, folder], env=environment, check=True, timeout=300)
    return folder


@pytest.mark.parametrize("name", ["api.md", "commands.md", "parameters.md", "signals.md"])
def test_a_generated_page_is_current(generated, name):
    fresh, kept = ((folder / name).read_text(encoding="utf-8") for folder in (generated, ROOT / "docs/reference"))
    assert fresh.splitlines() == kept.splitlines(), f"scripts/run dev python {GENERATE}"


def test_the_reference_command_prints_what_the_pages_hold(generated, capsys):
    assert main(["reference"]) == 0
    assert capsys.readouterr().out == (generated / "parameters.md").read_text(encoding="utf-8")
    assert main(["reference", "--signals"]) == 0
    assert (generated / "signals.md").read_text(encoding="utf-8").endswith(f"\n\n{capsys.readouterr().out}")


def test_the_page_of_commands_has_every_option_that_help_shows(generated, capsys):
    page = (generated / "commands.md").read_text(encoding="utf-8")
    _, *parts = re.split(r"^#{2,3} (.+)$", page, flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    assert sections.pop("actuator_sim_node") and {"replay", "fit battery"} <= sections.keys()
    for command, section in sections.items():
        with pytest.raises(SystemExit):
            main([*command.split(), "--help"])
        shown = re.findall(r"^  (?:-\w[^-\n]*, )?(--[\w-]+)", capsys.readouterr().out, re.MULTILINE)
        assert set(shown) - set(re.findall(r"^\| `(?:-\w, )?(--[\w-]+)", section, re.MULTILINE)) == {"--help"}, command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_their_anchors_lead_somewhere(page):
    assert broken_links(page, ROOT) == []


def test_the_check_of_links_finds_what_github_would_not(tmp_path):
    (page := tmp_path.resolve() / "a.md").write_text(
        "# The `--find` key_word, too\n## Same\n## Same\n```sh\n# comment [no link](none.md)\n```\n"
        "[a](#the---find-key_word-too) [b](a.md#same-1) [c](https://example.org/x) `[d](code.md)`\n"
        "[e](#comment) [f\nf](a.md#same-2) ![g](lost.png) [h](..)\n"
    )
    assert broken_links(page, page.parent) == ["a.md#comment", "a.md#same-2", "lost.png", ".."]


def test_the_readmes_table_lists_every_page():
    listed = {path for path, _ in links(README, within="td")}
    assert [page.name for page in ROOT.glob("docs/**/*.md") if page not in listed] == []
    assert set(ROOT.glob("*.md")) - {README} <= {path for path, _ in links(README)}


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
