"""Run a controller on a simulated robot and its pack, and say whether it does its job.

    actuator_sim run robot.yaml --model go1.xml --controller walk.py:Policy --duration 20
    actuator_sim run robot.yaml cold.yaml --model go1.xml --controller walk.py:Policy --until failure
    actuator_sim run arm.yaml --model arm.urdf --follow pick_bag --payload gripper=0.3

It needs no ROS. A run passes if no pack cuts off, no driver trips, a free body stays upright and each --require holds.

The exit status is 0 for a pass, 3 for a failure, and 1 or 2 if no run could be made. Ctrl-C ends the run early with
the status 130, and keeps its figures and files so far. If the controller hangs, press it again after a second.

Options that take [JOINT=]VALUE may be repeated. JOINT is a name or a shell pattern; without it, all joints.
"""

from __future__ import annotations

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path

from actuator_sim.offline import options
from actuator_sim.plant.closed_loop.options import add_job_arguments, job_of
from actuator_sim.report.output import json_text, require_tools

FAILED = 3
"""The exit status."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "params", type=Path, nargs="+", metavar="PARAMS", help="the node's parameter files; later ones override"
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="override a parameter, such as series_cells=6; may be repeated",
    )
    parser.add_argument("--node", metavar="NAME", help="the node's full name, if the file has sections for several")
    add_job_arguments(parser, required=True)
    parser.add_argument("--viewer", action="store_true", help="watch it in MuJoCo's viewer, in real time")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="OUT",
        help="a folder for a bag of commands, joint states and the node's outputs (about 50 bytes for each joint and "
        "tick, with no pose of the base), or a .csv with a row for each tick",
    )
    parser.add_argument(
        "--plot",
        type=Path,
        metavar="FILE",
        help="draw what gave way and when, as .png, .pdf or .svg, with a close-up of the first failure",
    )
    parser.add_argument(
        "--junit", type=Path, metavar="FILE", help="write the verdict as JUnit XML, with a test for each condition"
    )
    options.add_output_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    require_tools("mujoco", "tqdm")
    from actuator_sim.plant.closed_loop.run_outputs import Outputs
    from actuator_sim.plant.closed_loop.single_run import run_job

    with redirect_stdout(sys.stderr if arguments.json else sys.stdout):  # a controller may print
        job = job_of(arguments.params, arguments)
        files = Outputs(arguments.output, arguments.plot, arguments.junit, force=arguments.force)
        result, interrupted = run_job(job, arguments.params, files, arguments.viewer)
    print(json_text(result) if arguments.json else result)
    if interrupted:
        raise KeyboardInterrupt
    return 0 if result["passed"] else FAILED
