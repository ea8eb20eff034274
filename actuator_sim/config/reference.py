"""Writes the parameter reference and the table of signals from their declarations."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from actuator_sim.actuators import registry
from actuator_sim.actuators.bus.parts import Brake, Bus
from actuator_sim.actuators.charger import Charger
from actuator_sim.actuators.computer import Computer
from actuator_sim.actuators.faults import BatteryFaults, JointFaults
from actuator_sim.actuators.joint import Joint
from actuator_sim.actuators.pack import Pack
from actuator_sim.actuators.tick.signals import SIGNALS
from actuator_sim.actuators.trips import Driver
from actuator_sim.config.base import BASE_KEYS
from actuator_sim.config.load import EVENT_KEYS
from actuator_sim.config.messages import BLOCK_KEYS, MESSAGE_KEYS
from actuator_sim.config.presets import preset_names
from actuator_sim.config.reader import GROUP_KEYS
from actuator_sim.config.settings import SETTINGS
from actuator_sim.parameters import REQUIRED, Parameter

_INTRODUCTION = """# Parameter reference

`actuator_sim reference` prints this page from the declarations. [Parameter files](configuration.md) has the rules.
*Live* keys can change while the node runs. For a prismatic joint, read N for N·m and m for rad.
"""


def _default(value: Any) -> str:
    if value is REQUIRED:
        return "required"
    if value is None or value in ((), "") or value != value:
        return ""
    if isinstance(value, tuple):
        return f"`[{', '.join(map(str, value))}]`"
    if isinstance(value, float):
        return "no limit" if math.isinf(value) else f"{value:g}"
    return f"`{str(value).lower()}`" if isinstance(value, bool | str) else str(value)


def _table(declared: Mapping[str, Parameter]) -> Iterator[str]:
    yield "| Key | Unit | Default | Allowed | Live | Meaning |\n|---|---|---|---|---|---|"
    for name, entry in declared.items():
        allowed = replace(entry, unit="").allowed
        cells = (f"`{name}`", entry.unit, _default(entry.default), allowed, "yes" if entry.live else "", entry.doc)
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
    yield ""


def _family(title: str, family: registry.Family, ordered: bool = False) -> Iterator[str]:
    yield f"## {title}\n"
    types = sorted(family.types.items(), key=lambda item: (item[1].ORDER, item[0]))
    if not types:
        yield "None is built in: each block's `type` names [a class of your own](../how-to/custom-parts.md).\n"
    if ordered:
        yield f"Without `order`, they run as: {', '.join(f'`{name}`' for name, _ in types)}.\n"
    for name, kind in types:
        yield f"### `{name}`\n\n{kind.__doc__.partition(chr(10))[0]}\n"
        yield from _table(
            {**kind.PARAMETERS, **{key: replace(entry, default=None) for key, entry in kind.SETTABLE.items()}}
        )


def _presets(family: str) -> str:
    return f"Presets: {', '.join(f'`{name}`' for name in preset_names(family))}.\n"


def signal_table() -> str:
    """Return the signals that parts may use, as Markdown."""
    lines = ["| Signal | Of | Type | Unit | Known from | Written by | Meaning |", "|---|---|---|---|---|---|---|"]
    for name, one in SIGNALS.items():
        owners, writers = ", ".join(one.owners), ", ".join(one.writers.split())
        cells = f"`{name}`", owners, one.dtype.__name__, one.unit, one.phase.name.lower(), writers, one.doc
        lines += ["| " + " | ".join(cells) + " |"] if one.public else []
    return "\n".join((*lines, ""))


def reference() -> str:
    """Return the reference as Markdown."""
    lines = [_INTRODUCTION, "## Top level\n", *_table(SETTINGS)]
    lines += ["## A group: `actuators.NAME`\n", _presets("actuators"), *_table({**GROUP_KEYS, **Joint.PARAMETERS})]
    lines += _family("A group's `input_processors`", registry.INPUT_PROCESSORS, ordered=True)
    lines += _family("A group's `drive`", registry.DRIVES)
    lines += _family("A group's `clamping`", registry.CLAMPS, ordered=True)
    lines += _family("A group's `motor`", registry.MOTORS)
    lines += ["## A group's `driver`\n", *_table(Driver.PARAMETERS)]
    lines += _family("A group's `friction`", registry.FRICTION)
    lines += _family("A group's `guards`", registry.GUARDS)
    lines += ["## A group's `faults`\n", *_table(JointFaults.PARAMETERS)]
    lines += ["## Any battery: `batteries.NAME`\n", _presets("batteries")]
    lines += _table({**Pack.PARAMETERS, **Bus.PARAMETERS})
    lines += _family("A battery's `type`", registry.BATTERIES)
    lines += ["## A battery's `charger`\n", *_table(Charger.PARAMETERS)]
    lines += ["## A battery's `brake`\n", *_table(Brake.PARAMETERS)]
    lines += ["## A battery's `computer`\n", *_table(Computer.PARAMETERS)]
    lines += ["## A battery's `faults`\n", *_table(BatteryFaults.PARAMETERS)]
    lines += ["## A wheeled `base`\n", *_table(BASE_KEYS)]
    lines += ["## A robot's own `messages`\n", _presets("messages"), *_table(MESSAGE_KEYS)]
    lines += [line for block, keys in BLOCK_KEYS.items() for line in (f"### `messages.{block}`\n", *_table(keys))]
    lines += ["## An event: `script.NAME`\n", *_table(EVENT_KEYS)]
    return "\n".join(lines)
