"""Types of numbers, and the options that the commands on recordings share. This module imports nothing heavy."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable
from pathlib import Path

from actuator_sim.errors import UserError, comma_hint


def number(least: float = -math.inf, most: float = math.inf) -> Callable[[str], float]:
    """Return an argparse type for a finite number from ``least`` to ``most``."""
    span = f" from {least:g} to {most:g}" if most < math.inf else f" of {least:g} or more" if least > -math.inf else ""

    def parse(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not (math.isfinite(value) and least <= value <= most):
            raise argparse.ArgumentTypeError(f"'{text}' is not a number{span}{comma_hint(text)}")
        return value

    return parse


def count(most: int) -> Callable[[str], int]:
    """Return an argparse type for a whole number from 1 to ``most``."""

    def parse(text: str) -> int:
        if not (text.isdecimal() and len(text) < 20 and 1 <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 to {most}")
        return int(text)

    return parse


def add_recording_arguments(parser: argparse.ArgumentParser, also: str = "", required: bool = True) -> None:
    """Add ``bag`` (a list of paths, or else ``None``), ``states`` and ``commands``."""
    bag = parser.add_argument(
        "bag",
        nargs="+",
        type=Path,
        metavar="BAG",
        help=f"a ROS 2 bag folder, .mcap, .db3 or ROS 1 .bag files of one recording, or a table (.csv){also}",
    )
    bag.required = required  # with nargs="*", a bag that comes after an option would be refused
    add_reading_arguments(parser)


def add_reading_arguments(parser: argparse._ActionsContainer) -> None:
    """Add ``states``, ``commands`` and ``decimal``."""
    parser.add_argument(
        "--states",
        action="append",
        default=[],
        metavar="TOPIC",
        help="the topic of measured joint states; may be repeated (default: the JointState with the file's joints)",
    )
    parser.add_argument(
        "--commands",
        action="append",
        default=[],
        metavar="TOPIC",
        help="the topic of commands: a JointState, a controller_state or a Float64MultiArray; may be repeated. "
        "For an array, write TOPIC:position, TOPIC:velocity or TOPIC:effort, and add :JOINT,JOINT if its order is "
        "not the file's (default: found by name)",
    )
    parser.add_argument(
        "--decimal",
        choices=[".", ","],
        metavar="MARK",
        help="a table's decimal mark, . or , (default: as the numbers show)",
    )


def add_replay_arguments(parser: argparse.ArgumentParser, bag_required: bool = True) -> None:
    """Add ``params``, the recording's arguments, and the options that `Playback` takes."""
    parser.add_argument("params", type=Path, metavar="PARAMS", help="the node's parameter file")
    also = "" if bag_required else ". With --model: more parameter files, of which later ones override"
    add_recording_arguments(parser, also, bag_required)
    add_playback_arguments(parser)
    parser.add_argument(
        "--repeat",
        type=count(100_000),
        default=1,
        metavar="N",
        help="play the recording N times in a row; charge and heat carry over",
    )
    parser.add_argument(
        "--no-run-time",
        action="store_true",
        help="skip finding the run time, which can take over half of a large sweep's time",
    )


def add_playback_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that say how a set-up plays a recording."""
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="override a parameter, such as series_cells=6; may be repeated. It can add a brake, computer or driver",
    )
    parser.add_argument("--measured", action="store_true", help="use the recorded effort even if there are commands")
    parser.add_argument(
        "--recorded-voltage",
        type=number(1e-3, 1e4),
        metavar="V",
        help="the voltage that servos had in the recording; needed to try them on another (default: the file's)",
    )
    parser.add_argument("--node", metavar="NAME", help="the node's full name, if the file has sections for several")


def add_battery_argument(parser: argparse.ArgumentParser) -> None:
    """Add ``battery``, for `read_readings`."""
    parser.add_argument(
        "--battery",
        action="append",
        default=[],
        metavar="[BATTERY=]TOPIC",
        help="the topic of the real battery's BatteryState; may be repeated "
        "(default: the only one, or the one whose topic or location names the battery)",
    )


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    """Add ``force`` and ``json``."""
    parser.add_argument(
        "--force",
        action="store_true",
        help="replace outputs that exist, but never an input or a folder that is not a bag",
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of text")


def check_sweep_output(path: Path | None) -> None:
    """Refuse a name for a sweep's ``-o`` that asks for no format."""
    if path and path.suffix.lower() not in (".csv", ".json"):
        raise UserError(f"-o {path}: the name must end in .csv or .json. For the plot, use --plot")
