"""Turns help texts and docstrings into Markdown that shows them as they were written."""

import inspect
import re
import textwrap
from collections.abc import Iterable, Sequence

_CODE_OR_MARKUP = re.compile(r"(`+)(.+?)\1|([*~$]|<(?=[\w/])|(?<!\w)_)", re.DOTALL)


def inline(text: str) -> str:
    """Escape what Markdown would take for markup, but keep what stands in backticks as code."""
    return _CODE_OR_MARKUP.sub(lambda found: f"`{found[2]}`" if found[2] else f"\\{found[3]}", text)


def fenced(text: str, language: str = "text") -> str:
    return f"```{language}\n{text}\n```"


def paragraphs(text: str) -> list[str]:
    """Return a docstring's paragraphs. Command lines, and whatever is indented, become code."""
    blocks = []
    # Python 3.13 and later take the indentation off a docstring, so `cleandoc` does that on all versions.
    for paragraph in filter(None, re.split(r"\n\n+", inspect.cleandoc(text))):
        is_code = paragraph.startswith((" ", "actuator_sim ", "ros2 "))
        blocks.append(fenced(textwrap.dedent(paragraph)) if is_code else inline(paragraph))
    return blocks


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table of cells that are Markdown already."""
    lines = [
        "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in row) + " |" for row in (header, *rows)
    ]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])
