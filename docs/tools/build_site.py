"""Build the manual as a searchable site, with Sphinx. Any warning, such as a broken link, fails the build.

The pages are written for GitHub, so a copy of them is adapted first: the README becomes the home page and gets the
navigation, and each file or folder that a page links to gets a page that shows it.
"""

import argparse
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from sphinx.cmd.build import build_main

ROOT = Path(__file__).resolve().parents[2]
SECTIONS = {
    "docs": "Start",
    "tutorials": "Tutorials",
    "how-to": "How-tos",
    "models": "Models",
    "reference": "Reference",
}
"""The navigation's captions, by folder. Within each, pages follow the order of the README's table."""
SETTINGS = {
    "project": "actuator_sim",
    "extensions": ["myst_parser", "sphinxcontrib.mermaid"],
    "myst_heading_anchors": 6,
    "myst_fence_as_directive": ["mermaid"],
    "mermaid_height": "auto",
    "smartquotes": False,  # it would turn the -- of an option into a dash
    "highlight_language": "text",
    "suppress_warnings": ["misc.highlighting_failure"],  # a fragment need not be valid in its language
    "html_theme": "furo",
    "html_title": "actuator_sim",
    "html_show_copyright": False,
    "html_copy_source": False,
    "html_use_index": False,
}
_TARGET = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")
_IMAGES = (".png", ".svg", ".jpg", ".gif")
_LANGUAGES = {".py": "python", ".yaml": "yaml", ".xml": "xml", ".urdf": "xml", ".sdf": "xml", ".xacro": "xml"}


def _page_of(path: Path) -> Path:
    """Return the page, or the image, that stands for a path of the repository. Both are relative to the root."""
    if path == Path("README.md"):
        return Path("index.md")
    return path if path.suffix in (".md", *_IMAGES) else Path("files", f"{str(path).lstrip('.')}.md")


def _copy(path: Path, source: Path) -> None:
    """Put a path of the repository, and all that it links to, among the site's sources."""
    original, page = ROOT / path, source / _page_of(path)
    if page.exists():
        return
    page.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix in _IMAGES:
        shutil.copy(original, page)
        return
    page.touch()

    def follow(link: re.Match[str]) -> str:
        target = Path(os.path.relpath(original.parent / link[0], ROOT))
        if not (ROOT / target).exists() or ".." in target.parts:
            return link[0]  # for Sphinx to report
        _copy(target, source)
        return os.path.relpath(source / _page_of(target), page.parent)

    heading = f"---\norphan: true\nnosearch: true\n---\n# `{path}`\n\n"
    if path.suffix == ".md":
        text = _TARGET.sub(follow, original.read_text(encoding="utf-8"))
    elif original.is_dir():
        names = sorted(one.name for one in original.iterdir() if not one.name.startswith((".", "__")))
        text = heading + _TARGET.sub(follow, "".join(f"- [`{name}`]({path.name}/{name})\n" for name in names))
    else:
        shutil.copy(original, page.with_name(path.name))
        shown = f"```{{literalinclude}} {path.name}\n:language: {_LANGUAGES.get(path.suffix, 'text')}\n```\n"
        text = f"{heading}{{download}}`Download <{path.name}>`\n\n{shown}"
    page.write_text(text, encoding="utf-8")


def _navigation(pages: list[Path]) -> str:
    table = "\n".join(re.findall(r"^\|.*", (ROOT / "README.md").read_text(encoding="utf-8"), re.MULTILINE))
    sections: dict[str, list[str]] = {caption: [] for caption in SECTIONS.values()}
    # The table of pages is the README's last.
    for page in sorted(pages, key=lambda page: table.rfind(f"({page})")):
        caption = SECTIONS.get(page.parent.name, page.parent.name.capitalize() or "Project")
        sections.setdefault(caption, []).append(str(page))
    return "".join(
        "\n".join(["\n```{toctree}", ":hidden:", f":caption: {caption}", *listed, "```\n"])
        for caption, listed in sections.items()
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "build/site", help="where the site goes")
    folder = parser.parse_args().folder
    home = Path("README.md")
    pages = sorted({page.relative_to(ROOT) for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"))} - {home})
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "source")
        for page in (home, *pages):
            _copy(page, source)
        with (source / _page_of(home)).open("a", encoding="utf-8") as index:
            index.write(_navigation(pages))
        (source / "conf.py").write_text("".join(f"{name} = {value!r}\n" for name, value in SETTINGS.items()))
        options = ["--fail-on-warning", "--quiet", "--write-all", "--doctree-dir", f"{scratch}/doctrees"]
        status = build_main([*options, str(source), str(folder)])
    if not status:
        print(f"The site is at {folder / 'index.html'}")
    return status


if __name__ == "__main__":
    sys.exit(main())
