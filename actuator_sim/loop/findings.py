"""What a diagnostic status holds, and the words that its messages share."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

OK, WARN, ERROR = 0, 1, 2
Problem = tuple[int, str]
"""A level with its message."""
Pause = Callable[[], object]
"""Called within a long job, wherever the loop may tick before the job goes on."""


def no_pause() -> None:
    """The `Pause` of a caller that has nothing else to do."""


@dataclass
class Finding:
    """One diagnostic status."""

    name: str
    values: dict[str, str] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    trips: dict[str, tuple[int, Problem]] = field(default_factory=dict)
    """Those of the problems that are trips, by cause, each with how many there have been."""

    @property
    def level(self) -> int:
        """The worst level."""
        return max((level for level, _ in self.problems), default=OK)

    @property
    def message(self) -> str:
        """Every problem, the worst first."""
        return "; ".join(text for _, text in sorted(self.problems, key=lambda problem: -problem[0])) or "OK"


@lru_cache(maxsize=64)
def nearest_names(wanted: tuple[str, ...], seen: tuple[str, ...]) -> str:
    """Return the name in ``seen`` that is most like each of ``wanted``. Cached, since that can take milliseconds."""
    return ", ".join(dict.fromkeys(name for one in wanted for name in difflib.get_close_matches(one, seen, 1, 0)))


def joint_list(joints: Sequence[str], selected: ArrayLike) -> str:
    """Return the names of the joints that are true in ``selected``, or the first of very many."""
    numbers = np.flatnonzero(selected)
    more = f" and {len(numbers) - 32} more" if len(numbers) > 32 else ""
    return ", ".join(joints[number] for number in numbers[:32]) + more
