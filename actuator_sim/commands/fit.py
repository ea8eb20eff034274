"""Fit a battery or a servo to measured logs, and write its parameter file.

actuator_sim fit battery pulses.csv drive.csv -o cell.yaml
actuator_sim fit servo logs/*.json -o servo.yaml
"""

from __future__ import annotations

import argparse

from actuator_sim.fit.battery import command as battery
from actuator_sim.fit.servo import command as servo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add a sub-command for each kind of fit."""
    kinds = parser.add_subparsers(dest="kind", required=True, metavar="KIND")
    for name, module in (("battery", battery), ("servo", servo)):
        manual = module.__doc__ or ""
        kind = kinds.add_parser(
            name, help=manual.partition("\n")[0], description=manual, formatter_class=parser.formatter_class
        )
        module.add_arguments(kind)
        kind.set_defaults(fit=module.run)


def run(arguments: argparse.Namespace) -> int:
    """Run the fit that was asked for."""
    return int(arguments.fit(arguments))
