"""Which column of a battery log holds which quantity, and in which unit."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING
from unicodedata import normalize

from actuator_sim.errors import UserError, suggest

if TYPE_CHECKING:
    from actuator_sim.offline.table import Table


@dataclass(frozen=True, eq=False)
class Quantity:
    """How to recognise one quantity in a header."""

    name: str
    usual: str
    """A pattern for the whole of its usual names. Only if no column has one, ``word`` is sought within names."""
    word: str
    unlike: str
    """A pattern for words that rule a column out."""
    units: Mapping[str, float]
    """What one of each is worth in the first."""
    required: bool = True


_SETTING = "set|setpoint|limit|target|max|min|range"
QUANTITIES = (
    Quantity(
        "time",
        r"t|(test |total |elapsed |prog |run )?time|elapsed|test",
        r"time|timestamp|datetime|stamp|seconds|millis|elapsed",
        "step|cycle|delta",
        {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60, "h": 3600, "d": 86400},
    ),
    Quantity(
        "current",
        r"i|i ?bat+|(battery |pack |cell )?current|amps",
        r"current|curr|amps|amperes",
        _SETTING,
        {"A": 1, "mA": 1e-3, "uA": 1e-6},
    ),
    Quantity(
        "voltage",
        r"[vu]|[vu] ?bat+|(battery |pack |cell |terminal )?voltage|volts",
        r"voltage|volts?|ecell",
        f"{_SETTING}|shunt|aux|ocv",
        {"V": 1, "mV": 1e-3},
    ),
    Quantity(
        "temperature",
        r"(battery |pack |cell )?temp(erature)?",
        r"temp|temperature|thermistor|thermocouple|ntc",
        f"{_SETTING}|chamber|ambient|room|air|environment",
        {"C": 1, "K": 1, "F": 5 / 9},
        required=False,
    ),
    Quantity(
        "charge",
        r"q|charge|capacity|charge counter|(amp|ampere) hours",
        r"charge|capacity|counter|consumed",
        "state|design|nominal|energy|cycle count(er)?",
        {"Ah": 1, "mAh": 1e-3, "As": 1 / 3600},
        required=False,
    ),
)
ZERO_CELSIUS = {"K": 273.15, "F": 32.0}
_SPELLINGS = {
    "s": "secs?|seconds?",
    "ms": "msec|millis|milliseconds?",
    "us": "μs|usec|micros|microseconds?",
    "ns": "nsec|nanoseconds?",
    "min": "mins|minutes?",
    "h": "hrs?|hours?",
    "d": "days?",
    "A": "amps?|amperes?",
    "mA": "milliamps?",
    "uA": "μa",
    "V": "volts?",
    "mV": "millivolts?",
    "C": "degc|celsius",
    "K": "kelvin",
    "F": "degf|fahrenheit",
    "Ah": "a[.·*]h|ahr",
    "mAh": "ma[.·*]h",
}
_PROBE = re.compile(r"t ?\d*\b|t?(aux|bat|case|cell|pack|probe|sensor|surf)")
_ANY_UNIT = {unit for quantity in QUANTITIES for unit in quantity.units}


def _unit(text: str) -> str | None:
    plain = re.sub("[ °º\ufffd]", "", text).lower()
    spelt = (unit for unit in _ANY_UNIT if re.fullmatch(f"{unit.lower()}|{_SPELLINGS.get(unit, unit.lower())}", plain))
    return next(spelt, None)


def _parse(header: str) -> tuple[str, str]:
    """Return a header's name, as lower-case words, and its unit: in brackets, after a slash, or the last word."""
    header, unit = normalize("NFKC", header[:200]), ""
    if marked := re.fullmatch(r"(.*?)(?:[(\[]([^()\[\]]*)[)\]]|/(\W?\w{1,3}))", header):
        header, unit = marked[1], marked[2] or marked[3] or ""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", header).lower())
    if not unit and len(words) > 2 and words[-2] in ("m", "u") and _unit(words[-2] + words[-1]):
        words[-2:] = [words[-2] + words[-1]]
    if not unit and words and _unit(words[-1]):
        unit = words[-1]
        words = [word for word in words[:-1] if word not in ("in", "deg")] or words
    return " ".join(words), unit.strip()


def _candidates(quantity: Quantity, names: list[str]) -> list[int]:
    parsed = [_parse(name) for name in names]
    tests: tuple[Callable[[str, str], object], ...] = (
        lambda name, _: re.fullmatch(quantity.usual, name),
        lambda name, _: re.search(rf"\b({quantity.word})\d*\b", name),
        # By its unit alone. But a bare C or F is as often a count, a rate or coulombs: "Cycle C", "Rate (C)".
        lambda name, unit: _unit(unit) in quantity.units and (quantity.required or len(unit) > 1 or _PROBE.match(name)),
    )
    for test in tests:
        found = [
            index
            for index, (name, unit) in enumerate(parsed)
            if test(name, unit)
            and not re.search(rf"\b({quantity.unlike})\b", name)
            and (_unit(unit) in (None, *quantity.units) and unit != "%")
        ]
        if found:
            return found
    return []


def find_columns(table: Table, quantity: Quantity, chosen: str | None) -> list[int]:
    """Return the column ``chosen`` by name or by number from 1, or else all that the header points to."""
    option, names = f"--{quantity.name}", table.names
    if chosen is None:
        return _candidates(quantity, names)
    if chosen.lower() == "none":
        return []
    if chosen.isdecimal() and len(chosen) < 9:
        if not 1 <= int(chosen) <= len(names):
            raise UserError(f"{table.path}: {option} {chosen}: the columns are numbered from 1 to {len(names)}")
        return [int(chosen) - 1]
    found = [index for index, name in enumerate(names) if name == chosen] or [
        index for index, name in enumerate(names) if chosen.lower() in (name.lower(), _parse(name)[0])
    ]
    if not found:
        raise UserError(f"{table.path}: {option}: there is no column {chosen!r}. {suggest(chosen, names)}")
    return found


def written_unit(table: Table, quantity: Quantity, column: int) -> str | None:
    """Return the unit in a column's name, if it has one."""
    written = _parse(label := table.names[column])[1]
    if written and _unit(written) not in quantity.units:
        allowed = ", ".join(quantity.units)
        raise UserError(f"{table.path}: the unit of {label!r} is not one of {allowed}; give --{quantity.name}-unit")
    return _unit(written)
