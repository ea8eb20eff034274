"""Simulate a robot in MuJoCo that takes joint_efforts and publishes joint_states.

    actuator_sim plant go2.urdf --floating-base --pose '*thigh*=0.75' --pose '*calf*=-1.5' --hold

It also publishes /clock and, with a floating base, imu and odom. Run the node with use_sim_time.
Options that take [JOINT=]VALUE may be repeated, and the last match wins. JOINT is a name or a shell pattern;
without it, the value is for all joints.
"""

from __future__ import annotations

import argparse
import sys
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from actuator_sim.config.ros_yaml import gather
from actuator_sim.errors import UserError
from actuator_sim.offline.options import number
from actuator_sim.plant.closed_loop.job import closed_loop_config
from actuator_sim.plant.closed_loop.options import changes_of
from actuator_sim.plant.options import add_per_joint, add_ros_arguments, add_scene_arguments, require, scene_of

if TYPE_CHECKING:
    from actuator_sim.config.schema import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="MJCF or URDF file")
    parser.add_argument("--viewer", action="store_true", help="open MuJoCo's viewer; closing it ends the plant")

    robot = add_scene_arguments(parser)
    robot.add_argument(
        "--hold",
        action="store_true",
        help="let time run from the start, but keep the first pose until an effort other than 0 comes, or a command "
        "for the robot's own PD. If the targets are that very pose, the robot is let go after 0.5 s",
    )
    robot.add_argument("--tf", action="store_true", help="also publish odom's pose on /tf, as Nav2 needs")

    node = parser.add_argument_group("the node's parameters, for their rate, rotor inertias and base")
    node.add_argument("--params", type=Path, action="append", default=[], metavar="FILE", help="may be repeated")
    node.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="override one; may be repeated")
    node.add_argument("--node", metavar="NAME", help="the node's full name, if a file has sections for several")

    servo = parser.add_argument_group("the robot's own PD on the commands, to which joint_efforts is added")
    add_per_joint(servo, "--kp", "stiffness, N·m/rad; gains that come with the commands replace it")
    add_per_joint(servo, "--kd", "damping, N·m·s/rad; likewise")

    time = parser.add_argument_group("time")
    time.add_argument(
        "--rate",
        type=number(1, 1e5),
        metavar="HZ",
        help="of joint_states. The model's physics step is shortened to divide this period "
        "(default: that of --params, else 1000)",
    )
    time.add_argument(
        "--sensor-rate", type=number(0), default=200, metavar="HZ", help="of imu and odom; 0 for none (default: 200)"
    )
    time.add_argument(
        "--mode",
        choices=("lockstep", "realtime"),
        default="lockstep",
        help="lockstep (the default) waits for the effort that answers each state; realtime uses the latest",
    )
    time.add_argument(
        "--speed",
        type=number(0),
        default=1,
        help="how many times faster than real time to run; in lockstep, 0 is no limit and takes a core (default: 1)",
    )
    time.add_argument(
        "--wait",
        choices=("sleep", "spin"),
        help="spin takes a whole core, and steps sooner after each effort (default: that of --params, else sleep)",
    )
    time.add_argument(
        "--command-period",
        type=number(0, 1e3),
        default=0,
        metavar="S",
        help="in lockstep, also wait for the controller: run no more than this past its last targets. "
        "Give the controller's own period or more",
    )
    time.add_argument(
        "--effort-timeout",
        type=number(0, 1e3),
        default=0.5,
        metavar="S",
        help="an effort that is not renewed for this long, and for at least three states, becomes 0; "
        "0 for never (default: 0.5)",
    )
    add_ros_arguments(parser)


def _config(arguments: argparse.Namespace) -> Config | None:
    if not arguments.params:
        if arguments.set or arguments.node:
            raise UserError("--set and --node need --params")
        return None
    given = gather(arguments.params, arguments.node)
    return closed_loop_config(given, changes_of(given, arguments.set))


def run(arguments: argparse.Namespace) -> int:
    lockstep = arguments.mode == "lockstep"
    if not lockstep and (arguments.command_period or not arguments.speed):
        raise UserError("--command-period and --speed 0 need --mode lockstep: in real time the plant waits for nobody")
    require("mujoco")
    from actuator_sim.plant.node import PlantOptions, run_plant
    from actuator_sim.plant.viewer import open_viewer

    config = _config(arguments)
    rate = arguments.rate or (config.settings.rate if config else 1000)
    robot = scene_of(arguments).robot(1 / rate, arguments.kp, arguments.kd, config)
    if arguments.tf and not (robot.floating and arguments.sensor_rate):
        raise UserError("--tf goes with odom, which needs a floating base and a --sensor-rate above 0")
    if arguments.tf and not find_spec("tf2_msgs"):
        raise UserError("--tf needs the ROS package tf2_msgs, which is not installed")
    for note in robot.notes:
        print(f"Note: {note}", file=sys.stderr)
    options = PlantOptions(
        rate=rate,
        sensor_rate=arguments.sensor_rate,
        lockstep=lockstep,
        speed=arguments.speed,
        command_period=arguments.command_period,
        effort_timeout=arguments.effort_timeout,
        hold=arguments.hold,
        spin=(arguments.wait or (config and config.settings.wait)) == "spin",
        tf=arguments.tf,
    )
    with ExitStack() as stack:
        redraw = stack.enter_context(open_viewer(robot)) if arguments.viewer else None
        run_plant(robot, options, config, arguments.ros_args, redraw)
    return 0
