"""Errors that a user can put right. Commands print them without a traceback."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable


class UserError(ValueError):
    """Bad input or a missing prerequisite. The message names the cause and the remedy."""


class ConfigError(UserError):
    """One or more problems in a set of parameters; ``faults`` has a line for each."""

    def __init__(self, *problems: str, source: str = "") -> None:
        self.faults = problems
        if len(problems) == 1:
            super().__init__(f"{source}: {problems[0]}" if source else problems[0])
        else:
            heading = f"{len(problems)} problems in {source or 'the parameters'}:"
            super().__init__("\n  ".join((heading, *problems)))


def counted(number: int, one: str, several: str = "") -> str:
    """Return a number with its noun, whose plural is ``several`` or else ends in s."""
    return f"{number} {one if number == 1 else several or one + 's'}"


def comma_hint(value: object) -> str:
    """Return a sentence to end a message with if ``value`` is a number with a decimal comma, or else nothing."""
    if isinstance(value, str) and re.fullmatch(r"[-+]?\d{0,20},\d{1,20}([eE][-+]?\d{1,3})?", value):
        return f". If the comma marks decimals, write {value.replace(',', '.')}"
    return ""


def suggest(name: object, valid: Iterable[str]) -> str:
    """Return a sentence with the valid name nearest to ``name``, then all the valid names."""
    names = {option.lower(): option for option in valid}
    nearest = difflib.get_close_matches(str(name).lower()[:200], names, n=1, cutoff=0.5)
    listed = ", ".join(list(names.values())[:40]) + (", ..." if len(names) > 40 else "")
    hint = f"Did you mean '{names[nearest[0]]}'? " if nearest else ""
    return f"{hint}Allowed: {listed or 'nothing'}"
