"""What commands give back: files that appear whole or not at all, progress, tables and JSON."""

from __future__ import annotations

import itertools
import json
import math
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from actuator_sim.errors import UserError

PATIENCE = 2.0
"""Work that takes less [s] needs no progress bar."""

_BAG_FILES = (".mcap", ".db3")
_BETWEEN_REPORTS = 2_000  # messages
_Message = TypeVar("_Message")


def require_tools(*modules: str) -> None:
    """Raise an error that names the pip extra to install unless all these modules are there."""
    if missing := [name for name in modules if find_spec(name) is None]:
        raise UserError(
            f"cannot import {', '.join(missing)}. To get what is missing, pip install 'actuator_sim[tools]'"
        )


def check_output(path: Path, force: bool, inputs: Iterable[Path] = (), *, bag: bool = False) -> None:
    """Refuse an output that cannot or must not be written. Only with ``bag`` may it be a folder."""
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise UserError(f"{path}: {path.parent} is not a folder that can be written to")
    target = path.resolve()
    for given in inputs:
        if given.resolve().is_relative_to(target) or (bag and target.is_relative_to(given.resolve())):
            raise UserError(f"{path} would replace or change the input {given}; choose another name")
    if not path.exists():
        return
    if path.is_dir():
        names = {file.name for file in path.iterdir() if file.suffix not in _BAG_FILES}
        if not bag or (names != {"metadata.yaml"} and any(path.iterdir())):
            raise UserError(f"{path} is a folder{' that is not just one bag' if bag else ''}; choose another name")
    elif bag or not path.is_file():
        raise UserError(f"{path} exists and is not a {'bag folder' if bag else 'plain file'}; choose another name")
    if not force:
        raise UserError(f"{path} exists; choose another name, or replace it with --force")


def unused_path(first: Path) -> Path:
    """Return the first of ``NAME``, ``NAME_2``, ``NAME_3`` and so on that does not exist."""
    numbered = (first.with_stem(f"{first.stem}_{number}") for number in itertools.count(2))
    return next(path for path in itertools.chain([first], numbered) if not os.path.lexists(path))


@contextmanager
def staged(path: Path, force: bool, inputs: Sequence[Path] = (), *, bag: bool = False) -> Iterator[Path]:
    """Yield a new path of the same name to write to. It takes the place of ``path`` if the block ends well."""
    check_output(path, force, inputs, bag=bag)
    with (
        handling([signal.SIGTERM], signal.default_int_handler),  # so that the draft is cleared away
        tempfile.TemporaryDirectory(prefix=".actuator_sim-", dir=path.parent) as folder,
    ):
        draft = Path(folder, path.name)
        yield draft
        check_output(path, force, inputs, bag=bag)  # again: the work takes a while
        if path.is_dir():
            path.rename(Path(folder, f"{path.name}.replaced"))
        draft.replace(path)


def staged_ticks(path: Path, force: bool, inputs: Sequence[Path]) -> AbstractContextManager[Path]:
    """Return `staged` for the option ``-o``, which names a bag folder or a CSV file."""
    if path.suffix.lower() in (".bag", ".mcap", ".db3", ".json", ".png", ".tsv", ".txt", ".xlsx", ".yaml"):
        raise UserError(f"-o {path}: name a folder for a bag, or a file that ends in .csv")
    return staged(path, force, inputs, bag=path.suffix.lower() != ".csv")


@contextmanager
def handling(signals: Sequence[int], handler: Callable[[int, Any], Any]) -> Iterator[None]:
    """Give these signals a handler for a while. Only the main thread gets signals, so in another nothing changes."""
    in_main = threading.current_thread() is threading.main_thread()
    usual = {number: signal.signal(number, handler) for number in signals if in_main}
    try:
        yield
    finally:
        for number, before in usual.items():
            signal.signal(number, before)


@contextmanager
def progress(
    title: str, total: int | None = None, unit: str = "steps", delay: float = 0.0
) -> Iterator[Callable[..., None]]:
    """Show progress on standard error after ``delay`` [s]. Yields a function that takes a status, and steps made."""
    from tqdm import tqdm

    interval = 0.1 if sys.stderr.isatty() else 2.0  # A log file keeps every redraw.
    with tqdm(desc=title, total=total, unit=f" {unit}", mininterval=interval, delay=delay, file=sys.stderr) as bar:

        def step(status: str = "", count: int = 1) -> None:
            bar.set_postfix_str(status, refresh=False)
            bar.update(count)

        yield step


def reading(messages: Iterable[_Message], total: int) -> Iterator[_Message]:
    """Yield the messages, and show progress if that takes long."""
    with progress("Reading", total, "messages", PATIENCE) as step:
        for number, message in enumerate(messages, 1):
            yield message
            if number % _BETWEEN_REPORTS == 0 or number == total:
                step(count=number % _BETWEEN_REPORTS or _BETWEEN_REPORTS)


def finite(value: Any) -> float | None:
    """Return a figure as a plain number, or ``None`` if it is not finite."""
    return float(value) if math.isfinite(value) else None


def json_text(figures: Any) -> str:
    """Return figures as strict JSON, with null for a number that is not finite."""
    return json.dumps(json.loads(json.dumps(figures), parse_constant=lambda _: None), indent=2)


def table_text(rows: Sequence[Sequence[str]]) -> str:
    """Return rows of cells as aligned columns: the first to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])] for first, *rest in rows)
    return "\n".join("  ".join(line).rstrip() for line in lines)


def shown(value: float | None, form: str) -> str:
    """Return a figure in a format such as ``{:.1f} V``, or a dash where there is none."""
    return "-" if value is None else form.format(value)


def span(seconds: float | None) -> str:
    """Return a length of time in the unit that suits it."""
    if seconds is None or seconds < 120:
        return shown(seconds, "{:.1f} s")
    return f"{seconds / 60:.1f} min" if seconds < 36_000 else f"{seconds / 3600:.1f} h"


def share(fraction: float) -> str:
    """Return a share of time in per cent, such that only none reads as 0."""
    return "<0.1 %" if 0 < fraction < 0.001 else f"{100 * fraction:.1f} %"


def csv_text(text: str) -> str:
    """Return a user's text as a cell that no spreadsheet takes for a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else text


def printable(text: str) -> str:
    """Return a user's text as fit for a YAML comment, where control characters are not allowed."""
    return "".join(character if character.isprintable() else "?" for character in text)


def listing(names: Iterable[str], most: int = 8) -> str:
    """Return names for a message, with a count in place of those past ``most``."""
    every = list(names)
    return ", ".join(every[:most]) + (f" and {len(every) - most} more" if len(every) > most else "")


def closing_text(notes: Iterable[str], written: Iterable[Path | None]) -> str:
    """Return a command's last lines: its notes, and the names of the files that it wrote."""
    lines, names = [f"Note: {note}" for note in notes], [str(path) for path in written if path]
    return "\n".join([*lines, f"Wrote {' and '.join(names)}"] if names else lines)
