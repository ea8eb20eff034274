"""Print every parameter with its unit, default and range, as Markdown.

Example:

  actuator_sim reference | grep cutoff
"""

from __future__ import annotations

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--signals", action="store_true", help="print the signals that laws can use instead")


def run(arguments: argparse.Namespace) -> int:
    from actuator_sim.config.reference import reference, signal_table

    print(signal_table() if arguments.signals else reference(), end="")
    return 0
