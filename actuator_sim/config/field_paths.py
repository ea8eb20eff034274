"""How a parameter names a field of a message: ``motor_state[].q``, ``bms.ntc[0]``, ``bms.current * -0.001``."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

from actuator_sim.errors import ConfigError, comma_hint

EACH = -1
"""The index of ``[]``, which stands for every item."""
_STEP = re.compile(r"([A-Za-z_]\w*)(?:\[(\d{0,6})\])?", re.ASCII)


@dataclass(frozen=True)
class FieldPath:
    """``steps`` are fields' names, each with its index or ``None``. The field times ``factor`` is in SI units."""

    steps: tuple[tuple[str, int | None], ...]
    factor: float = 1.0

    @property
    def repeats(self) -> bool:
        """Whether it stands for every item of an array."""
        return any(index == EACH for _, index in self.steps)

    def __str__(self) -> str:
        steps = (name + {None: "", EACH: "[]"}.get(index, f"[{index}]") for name, index in self.steps)
        return ".".join(steps) + f" * {self.factor:g}" * (self.factor != 1)


def parse_path(key: str, text: str) -> FieldPath:
    """Return the path that the parameter ``key`` gives. Raises `ConfigError`."""
    path, scaled, number = (part.strip() for part in text.partition("*"))
    found = [step for word in path.split(".") if (step := _STEP.fullmatch(word))]
    if len(found) <= path.count(".") or path.count("[]") > 1:
        raise ConfigError(
            f"{key}: {text!r:.200} is not a field. Write its names with dots between them, [2] for one item of an "
            "array, and at most one [] for every item, as in motors[].angle"
        )
    try:
        factor = float(number) if scaled else 1.0
    except ValueError:
        factor = math.nan
    if not 1e-30 < abs(factor) < 1e30:
        raise ConfigError(f"{key}: after * comes a number other than 0, not {number!r:.80}{comma_hint(number)}")
    return FieldPath(tuple((step[1], None if step[2] is None else int(step[2] or EACH)) for step in found), factor)
