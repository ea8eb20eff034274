"""The variants of a sweep: the values that ``--vary`` gives, the keys that it names, and the batches that they form."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from functools import cache
from itertools import product
from typing import TYPE_CHECKING, Any

from actuator_sim.config.short_keys import adds_block, full_names
from actuator_sim.errors import ConfigError, UserError
from actuator_sim.report.output import listing

if TYPE_CHECKING:
    from actuator_sim.config.schema import Config

MAX_VARIANTS = 65_536
MAX_BATCHES = 256
"""Each batch plays the recording once."""

_FORMS = "KEY=V1,V2,..., KEY=FIRST:LAST:STEP or KEY=false,true"
_FOR_NAMES = ". To compare names, such as presets, run once for each with --set KEY=NAME"
_SWITCH = {"true": True, "false": False}

Number = int | float
Variant = tuple[Number, ...]
"""A value for each axis."""


@dataclass(frozen=True)
class Axis:
    """One ``--vary``: its ``name`` as typed, its values, and the full names of the keys that take them."""

    name: str
    values: tuple[Number, ...]
    keys: tuple[str, ...] = ()


def parse_axes(texts: Sequence[str]) -> list[Axis]:
    """Return the axes that texts such as ``series_cells=6:8`` give."""
    axes = []
    for text in texts:
        name, _, items = text.partition("=")
        if not name.strip() or not items.strip(", []"):
            raise UserError(f"--vary {text}: write {_FORMS}")
        try:
            values = [value for item in items.strip(" []").split(",") if item.strip() for value in _values(item)]
        except UserError as error:
            raise UserError(f"--vary {text:.200}: {error}") from None
        if len({isinstance(value, bool) for value in values}) > 1:
            raise UserError(f"--vary {text:.200}: give either numbers, or false and true")
        axes.append(Axis(name.strip(), tuple(dict.fromkeys(values))))
    if (count := math.prod(len(axis.values) for axis in axes)) > MAX_VARIANTS:
        raise UserError(f"--vary: {count} combinations are too many; the limit is {MAX_VARIANTS}")
    return axes


def value_text(value: Number, digits: int = 6) -> str:
    """Return one of an axis's values as it would be typed."""
    return str(value).lower() if isinstance(value, bool) else f"{value:.{digits}g}"


def _values(item: str) -> list[Number]:
    """Return one value, or a range with both its ends. Decimals keep 0.1:0.3:0.1 from missing 0.3."""
    if (word := item.strip().lower()) in _SWITCH:
        return [_SWITCH[word]]
    try:
        numbers = [Decimal(part) for part in item.split(":")]
    except InvalidOperation:
        numbers = []
    if not 1 <= len(numbers) <= 3 or not all(n.is_finite() and (not n or abs(n.adjusted()) < 30) for n in numbers):
        hint = _FOR_NAMES if word.isidentifier() and not numbers else ""
        raise UserError(f"'{item:.40}' is neither a number nor a range. Write {_FORMS}{hint}")
    first, last, step = numbers[0], numbers[:2][-1], (*numbers, Decimal(1), Decimal(1))[2]
    steps = (last - first) / step if step else -1
    if steps < 0 or (len(numbers) == 2 and steps % 1) or (len(numbers) == 3 and 0 < steps < 1):
        raise UserError(f"steps of {step} do not lead from {first} to {last}. A range is FIRST:LAST:STEP")
    if steps >= MAX_VARIANTS:
        raise UserError(f"the range has too many values; the limit is {MAX_VARIANTS}")
    values = (first + step * count for count in range(int(steps) + 1))
    return [int(value) if value == int(value) else float(value) for value in values]


def _full_names(name: str, config: Config, others: Sequence[str] = (), varied: Number | None = None) -> tuple[str, ...]:
    """Return the keys that an option's name stands for. ``varied`` is one of the values, if the name is an axis's."""
    try:
        return full_names(name, config, others, varied)
    except ConfigError as error:
        raise UserError(f"{'--set' if varied is None else '--vary'} {error}") from None


def find_keys(axes: Sequence[Axis], config: Config) -> list[Axis]:
    """Return the axes with their keys."""
    found = [replace(axis, keys=_full_names(axis.name, config, varied=axis.values[0])) for axis in axes]
    if twice := [key for key, count in Counter(key for axis in found for key in axis.keys).items() if count > 1]:
        raise UserError(f"--vary: {twice[0]} is varied twice")
    return found


def added_blocks(axes: Sequence[Axis], config: Config) -> list[str]:
    """Return a ``--set`` for each axis that is in a block which the set-up lacks, so that the block loads whole."""
    added = [axis for axis in axes if adds_block(axis.name, config)]
    return [f"{axis.name}={value_text(axis.values[0], 17)}" for axis in find_keys(added, config)]


def override(text: str, config: Config, given_keys: Iterable[str]) -> dict[str, Any]:
    """Return, by full name, the values that a text such as ``series_cells=6`` gives. ``given_keys`` are the file's."""
    name, _, value = (part.strip() for part in text.partition("="))
    presets = [key for key in given_keys if key.endswith(".preset")]
    if not name or not value:
        raise UserError(f"--set {text}: write KEY=VALUE")
    items = [_value(item.strip()) for item in (value.strip("[]") if value[0] == "[" else value).split(",")]
    return dict.fromkeys(_full_names(name, config, presets), items if len(items) > 1 else items[0])


def _value(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return _SWITCH.get(text.lower(), text)


def combinations(axes: Sequence[Axis]) -> list[Variant]:
    """Return every variant; the last axis changes fastest."""
    return list(product(*(axis.values for axis in axes)))


def changes(axes: Sequence[Axis], variant: Variant) -> dict[str, Number]:
    """Return a variant as values by full name."""
    return {key: value for axis, value in zip(axes, variant, strict=True) for key in axis.keys}


def batches(axes: Sequence[Axis], configure: Callable[[Mapping[str, Any]], Config]) -> list[list[Variant]]:
    """Return the variants in sets that differ only by live parameters, so that each set is the worlds of one batch."""
    variants = combinations(axes)
    keys = configure(changes(axes, variants[0])).keys()

    def is_live(name: str) -> bool:
        if name not in keys:
            return False
        kind, key = keys[name][0].block.kind, keys[name][1]
        declared = kind.PARAMETERS.get(key)
        return key in kind.SETTABLE or (key not in kind.SHARED_PARAMS and (declared is None or declared.live))

    fixed = [number for number, axis in enumerate(axes) if not all(map(is_live, axis.keys))]
    sets: dict[Hashable, list[Variant]] = {}
    for variant in variants:
        sets.setdefault(tuple(variant[number] for number in fixed), []).append(variant)
    if len(sets) > MAX_BATCHES:
        names = listing(axes[number].name for number in fixed)
        raise UserError(f"--vary: {names} cannot differ within a batch, and {len(sets)} batches pass {MAX_BATCHES}")
    return list(sets.values())


def warnings(axes: Sequence[Axis], batch: Sequence[Variant], config: Config) -> list[list[str]]:
    """Return what `Config.warnings` says of each variant in a batch. ``config`` is the first one's."""
    keys, parts = config.keys(), config.parts
    places = {id(part): number for number, part in enumerate(parts)}

    @cache
    def review(number: int, values: tuple[tuple[str, Number], ...]) -> list[str]:
        part = parts[number]
        specs = (
            replace(part.block, arguments={**part.block.arguments, **dict(values)}).resolve() if values else part.specs
        )
        return [f"{part.block.path}.{warning}" for spec in specs for warning in spec.kind.review(spec.values)]

    of_parts = {line for number in range(len(parts)) for line in review(number, ())}
    of_files = [line for line in config.warnings() if line not in of_parts]

    def of_variant(variant: Variant) -> list[str]:
        given: list[list[tuple[str, Number]]] = [[] for _ in parts]
        for name, value in changes(axes, variant).items():
            if name in keys and keys[name][1] not in keys[name][0].block.kind.SETTABLE:
                given[places[id(keys[name][0])]].append((keys[name][1], value))
        lines = (line for number, some in enumerate(given) for line in review(number, tuple(some)))
        return list(dict.fromkeys((*of_files, *lines)))

    return [of_variant(variant) for variant in batch]
