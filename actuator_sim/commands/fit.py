"""Fit a robot, a battery or a servo to measured logs, and write its parameter file.

actuator_sim fit robot robot.yaml walk_bag run.csv -o fitted.yaml
actuator_sim fit battery pulses.csv drive.csv -o cell.yaml
actuator_sim fit servo logs/*.json -o servo.yaml
"""

from __future__ import annotations

import argparse
from pathlib import Path

from actuator_sim.fit.battery.columns import QUANTITIES
from actuator_sim.offline import options
from actuator_sim.report.output import require_tools

_ROBOT = """Fit a robot's motors, losses, idle power, pack and heat to its own logs.

    actuator_sim fit robot robot.yaml walk_bag trot_bag --validate stairs_bag -o fitted.yaml

A log is a bag with joint states and a measured BatteryState, or a table. A table has the columns time, JOINT/velocity
or JOINT/position, JOINT/effort, and any of JOINT/temperature, BATTERY/voltage, BATTERY/current (positive when
discharging) and BATTERY/load_current. The output is PARAMS with the fitted figures, and with whatever --set gave.
"""
_BATTERY = """Fit an equivalent-circuit battery to logs of current and voltage.

    actuator_sim fit battery pulses.csv drive.csv --validate other.csv -o cell.yaml
    actuator_sim fit battery flight.csv --time 1 --time-unit ms --voltage 2 --current 7 --current-unit mA \\
        --series-cells 4 --capacity-ah 1.5 -o pack.yaml

A log is a CSV file with time, current and voltage and, optionally, the cell's temperature and a charge counter.
It should start at rest. State of charge 1 is the fullest point in the logs. The options apply to every log.
"""
_SERVO = "Fit a servo to pendulum logs, and write a parameter file that holds one actuator group."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add a sub-command for each kind of fit."""
    kinds, style = parser.add_subparsers(dest="kind", required=True, metavar="KIND"), parser.formatter_class
    robot, battery, servo = (
        kinds.add_parser(name, help=manual.partition("\n")[0], description=manual, formatter_class=style)
        for name, manual in (("robot", _ROBOT), ("battery", _BATTERY), ("servo", _SERVO))
    )
    robot.add_argument("params", type=Path, metavar="PARAMS", help="the robot's parameter file, as far as it is known")
    _add_common_arguments(robot, "bags or tables, each of one run")
    options.add_reading_arguments(robot)
    options.add_playback_arguments(robot)
    options.add_battery_argument(robot)
    _add_common_arguments(battery, "CSV files of one battery, or of like ones")
    _add_battery_arguments(battery)
    _add_common_arguments(servo, "pendulum logs in BAM's JSON format, or folders of them")
    servo.add_argument("--vin", type=float, metavar="VOLTS", help="the supply voltage, for logs that state none")


def _add_common_arguments(parser: argparse.ArgumentParser, log_help: str) -> None:
    add, plot = parser.add_argument, "the plot goes beside it, with the suffix .png"
    add("logs", nargs="+", type=Path, metavar="LOG", help=log_help)
    add("-o", "--output", type=Path, required=True, metavar="OUT", help=f"parameter file to write; {plot}")
    add(
        "--validate",
        nargs="+",
        action="extend",
        type=Path,
        default=[],
        metavar="LOG",
        help="logs to score but not to fit, which show how well the model predicts",
    )
    add("--force", action="store_true", help="replace the parameter file and the plot if they exist")
    add(
        "--keep-poor-fit",
        action="store_true",
        help="write the files even if the fit is poor, so that the plot can show why",
    )
    add("--json", action="store_true", help="print the figures as JSON")


def _add_battery_arguments(parser: argparse.ArgumentParser) -> None:
    logs = parser.add_argument_group("reading the logs", "A column is a name, or a number from 1.")
    for quantity in QUANTITIES:
        optional = "" if quantity.required else "; 'none' to use none"
        logs.add_argument(
            f"--{quantity.name}",
            metavar="COLUMN",
            help=f"the column of {quantity.name}{optional} (default: found by name)",
        )
        logs.add_argument(
            f"--{quantity.name}-unit", choices=list(quantity.units), help="its unit (default: the header's)"
        )
    logs.add_argument(
        "--time-format",
        metavar="FORMAT",
        help="how dates are written, such as '%%d/%%m/%%Y %%H:%%M:%%S' (default: worked out)",
    )
    logs.add_argument(
        "--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or , (default: as the numbers show)"
    )
    logs.add_argument(
        "--discharge",
        choices=["positive", "negative"],
        help="the current's sign when discharging (default: as the voltage shows)",
    )
    add = parser.add_argument_group("the battery").add_argument
    add("--series-cells", type=int, default=1, metavar="N", help="cells in series in the logged pack (default: 1)")
    add("--parallel-cells", type=int, default=1, metavar="N", help="cells in parallel in it (default: 1)")
    add(
        "--capacity-ah",
        type=float,
        metavar="AH",
        help="one cell's capacity; give it if the logs stop short of empty (default: as deep as they go)",
    )
    add(
        "--pairs",
        type=int,
        default=4,
        choices=range(1, 7),
        metavar="N",
        help="how many RC pairs to fit, 1 to 6 (default: 4)",
    )
    add(
        "--ambient-temperature",
        type=float,
        default=25.0,
        metavar="C",
        help="in °C, for logs without a temperature among logs with one (default: 25)",
    )
    add(
        "--initial-state-of-charge",
        type=float,
        metavar="SHARE",
        help="the charge at which the --validate logs start, 0 to 1. Give it for LFP that starts neither full nor "
        "empty (default: judged from each log's first row)",
    )
    add("--name", default="main", help="the battery's name in the parameter file (default: main)")


def run(arguments: argparse.Namespace) -> int:
    """Run the fit that was asked for."""
    require_tools("scipy", "matplotlib", "tqdm", *["pandas"] * (arguments.kind == "battery"))
    if arguments.kind == "robot":
        require_tools("rosbags")
        from actuator_sim.fit.robot.command import fit_robot

        fit_robot(arguments)
    elif arguments.kind == "battery":
        from actuator_sim.fit.battery.command import fit_battery

        fit_battery(arguments)
    else:
        from actuator_sim.fit.servo.command import fit_servo

        fit_servo(arguments)
    return 0
