"""Write the manual's generated pages: ``scripts/run dev python docs/tools/generate.py``."""

import argparse
from pathlib import Path

import api_page
import commands_page

from actuator_sim.config.reference import reference, signal_table

ROOT = Path(__file__).resolve().parents[2]
_SIGNALS = """# Signals

A signal is a named value that the laws of one tick pass to each other. A law of [your own
part](../how-to/custom-parts.md) reads one by taking an argument of that name. For a prismatic joint, read N for N·m
and m for rad. `actuator_sim reference --signals` prints the table below.

A law can read a signal from the [phase of the tick](architecture.md#one-tick) under "Known from". Input processors
run in `input`, guards in `switch`, drives and effort clamps in `drive`, a motor's circuit and duty clamps in `load`,
and friction in `result`. Only the families under "Written by" may return it.

A joint's law can also ask for the value that the last tick ended with, as `last_NAME`. For example,
`last_supply_voltage` is the bus voltage of one tick ago. In the first tick after a reset, inputs have their present
values, the voltage is that at rest, the motor has its initial temperature, and currents and efforts are 0. A battery
has no `last_` signals, and keeps what it needs in its `STATE`.

"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "docs/reference", help="where the pages go")
    folder = parser.parse_args().folder
    pages = {
        "api.md": api_page.page(ROOT),
        "commands.md": commands_page.page(),
        "parameters.md": reference(),
        "signals.md": _SIGNALS + signal_table(),
    }
    for name, text in pages.items():
        (folder / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
