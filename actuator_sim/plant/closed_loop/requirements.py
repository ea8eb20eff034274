"""What ``--require FIGURE<op>NUMBER`` asks of a run's figures."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from actuator_sim.errors import UserError, comma_hint, suggest

_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "==": operator.eq, "<": operator.lt, ">": operator.gt}
_FORM = re.compile(r"\s*([^<>=]*[^<>=\s])\s*(<=|>=|==|<|>|=)\s*([^<>=]+?)\s*")
_AXIS = re.compile(r"base_position(?:[./_]([xyz012])|\[([012])\])")
_OWNERS = ("batteries", "joints")
_TICK_ROUNDING = 1e-6  # of a time that is a sum of float32 ticks


@dataclass(frozen=True)
class Requirement:
    """A ``figure`` of the run, or of each battery or joint that ``owner`` matches, set against a ``limit``."""

    text: str
    owner: str | None
    figure: str
    comparison: str
    limit: float

    @classmethod
    def parse(cls, text: str) -> Requirement:
        """Read a text such as ``lowest_voltage>15`` or ``*calf*/peak_temperature<80``."""
        if len(text) > 1000 or not (found := _FORM.fullmatch(text)):
            raise UserError(
                f"--require {text:.80}: write FIGURE<op>NUMBER with one of < <= > >= ==, such as 'lowest_voltage>15'. "
                "In a shell it needs those quotes"
            )
        name, comparison, number = found.groups()
        try:
            limit = float(number)
        except ValueError:
            limit = math.nan
        if not math.isfinite(limit):
            hint = comma_hint(number) or ". Give it without a unit, as the JSON has it"
            raise UserError(f"--require {text:.80}: '{number:.40}' is not a number{hint}")
        comparison = "==" if comparison == "=" else comparison
        if axis := _AXIS.fullmatch(name.lower()):
            owner, figure = "", f"base_position.{'xyz'['xyz012'.index(axis[1] or axis[2]) % 3]}"
        else:
            owner, figure = re.split(r"[./](?=[^./]*$)", name) if re.search(r"[./]", name) else ("", name)
        return cls(text.strip(), owner or None, figure.lower(), comparison, limit)

    def values(self, figures: Mapping[str, Any]) -> dict[str | None, float | None]:
        """Return the figure by the name of its battery or joint, or by ``None`` if it is the whole run's.

        Raises `UserError` if there is no such figure.
        """
        whole = _numbers(figures) | dict(zip(_BASE_POSITION, figures["base_position"], strict=True))
        duration = figures["duration"]
        if self.owner is None and self.figure in whole:
            return {None: self._known(whole, duration)}
        parts = [(kind, name, _numbers(own)) for kind in _OWNERS for name, own in figures[kind].items()]
        chosen = [(name, own) for kind, name, own in parts if self.is_for(kind, name)]
        if self.owner and not chosen:
            hint = suggest(self.owner, (name for _, name, _ in parts))
            raise UserError(f"--require {self.text}: no battery or joint is called '{self.owner}'. {hint}")
        if not (found := {name: self._known(own, duration) for name, own in chosen if self.figure in own}):
            names = dict.fromkeys(key for own in (*[whole] * (not self.owner), *dict(chosen).values()) for key in own)
            raise UserError(f"--require {self.text}: there is no number '{self.figure}'. {suggest(self.figure, names)}")
        # A pattern may take in joints that lack the figure, such as those with no model of heat.
        return {name: value for name, value in found.items() if value is not None} or dict(found.items())

    def judge(self, figures: Mapping[str, Any]) -> dict[str, Any]:
        """Return whether it ``holds``, with the ``value`` that comes nearest to breaking it and whose that is."""
        owner, value = min(self.values(figures).items(), key=lambda item: self.margin(item[1]))
        holds = value is not None and bool(_COMPARISONS[self.comparison](value, self.limit))
        return {"requirement": self.text, "holds": holds, "value": value, "of": owner}

    def margin(self, value: float | None) -> float:
        """Return by how much a value is on the right side of the limit."""
        if value is None:
            return -math.inf
        return {"<": self.limit - value, ">": value - self.limit, "=": -abs(value - self.limit)}[self.comparison[0]]

    def is_for(self, kind: str, name: str) -> bool:
        """Return whether it is meant for this one of the ``batteries`` or ``joints``."""
        patterns = [self.owner, self.owner.removeprefix(f"{kind}.")] if self.owner else ["*"]
        return name in patterns or any(fnmatchcase(name, pattern) for pattern in patterns)

    def _known(self, numbers: Mapping[str, float | None], duration: float) -> float | None:
        """The time of what never happened is later than any limit, and a pack that outlasts one has met it."""
        value = numbers[self.figure]
        if value is None and self.figure == "run_time" and not numbers["cutoffs"]:
            outlasted = duration * (1 + _TICK_ROUNDING) >= self.limit
            return math.nextafter(max(duration, self.limit), math.inf) if outlasted else None
        return math.inf if value is None and self.figure.startswith("first_") else value


_BASE_POSITION = [f"base_position.{axis}" for axis in "xyz"]
_TEXTS = ("_cause", "nearest_trip", "hottest_motor")  # which can be None as well


def _numbers(figures: Mapping[str, Any]) -> dict[str, float | None]:
    return {
        key: value
        for key, value in figures.items()
        if isinstance(value, int | float) or (value is None and not key.endswith(_TEXTS))
    }
