"""Run your controller class as a ROS node, or else the demo's, which makes a quadruped squat.

    actuator_sim controller walk.py:Policy
    actuator_sim controller walk.py:Policy --params robot.yaml --ros-args -r __ns:=/robot

The class is the one that `actuator_sim run` takes. It drives only `actuator_sim plant`, in lockstep, unless you name
a namespace: then it drives whichever robot publishes joint_states there, and that may be a real one.
With the plant and --duration it gives the verdict of `run`, and exits with 3 if that is a failure.
It publishes joint_commands, and any gains on the node's kp_commands and kd_commands. If the class's first command has
both gains, targets and gains go together on the node's impedance_commands instead.

The demo's controller runs in the namespace /demo unless that is remapped. It is for simulated robots only: its first
command is the standing pose, wherever the joints are.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from actuator_sim.commands.run import FAILED
from actuator_sim.errors import UserError
from actuator_sim.offline.options import number
from actuator_sim.plant.options import add_fall_arguments, add_ros_arguments, require


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", nargs="?", metavar="CLASS", help="FILE.py:Class or package.module:Class")
    parser.add_argument("--controller", metavar="CLASS", help="the same, as `run` takes it")
    parser.add_argument(
        "--params",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="the node's parameters, for the names of joints and batteries; may be repeated (default: ask the node)",
    )
    parser.add_argument("--duration", type=number(0, 1e9), metavar="S", help="end after this much of the robot's time")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="BAG",
        help="record states, commands, efforts, limits, batteries and the base to this new folder, as MCAP in "
        "simulated time. It works only with the plant, needs no rosbag2, and is kept if the run fails",
    )
    parser.add_argument(
        "--fixed-base", action="store_true", help="the robot's base cannot move; the plant says so by itself"
    )
    parser.add_argument(
        "--listeners",
        type=int,
        default=1,
        metavar="N",
        help="wait for this many subscribers to the commands, so that a node of your own misses none (default: 1)",
    )
    add_fall_arguments(parser.add_argument_group("the verdict"))
    add_ros_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.source is not None and arguments.controller is not None:
        raise UserError(f"give one controller, not both {arguments.source} and --controller {arguments.controller}")
    if not 0 < arguments.max_tilt <= 180 or (arguments.min_height or 0) < 0:
        raise UserError("--max-tilt must be above 0 and at most 180 degrees, and --min-height 0 m or more")
    require(*["rosbags"] * bool(arguments.output))
    from actuator_sim.demo.controller import SquatController
    from actuator_sim.plant.controller import load_controller
    from actuator_sim.plant.controller_node import ControllerOptions, run_controller

    bag = None
    if arguments.output:
        from actuator_sim.offline.bag_writer import BagWriter

        bag = BagWriter(arguments.output.absolute())
    given = arguments.controller if arguments.source is None else arguments.source
    options = ControllerOptions(
        params=arguments.params,
        listeners=arguments.listeners,
        duration=arguments.duration,
        max_tilt=arguments.max_tilt,
        min_height=arguments.min_height,
        bag=bag,
        fixed_base=arguments.fixed_base or given is None,  # the example does not look at its base
        namespace="demo" if given is None else "",  # away from any real robot's topics
        names_from_states=given is None,
    )
    kind = SquatController if given is None else load_controller(given)
    return 0 if run_controller(kind, options, arguments.ros_args) else FAILED
