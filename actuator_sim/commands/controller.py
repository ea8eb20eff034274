"""Run the demo's example controller, which makes a quadruped squat.

    actuator_sim controller

It reads joint_states and publishes joint_commands, in the namespace /demo unless that is remapped.
It is for simulated robots only: its first command is the standing pose, wherever the joints are.
"""

from __future__ import annotations

import argparse

from actuator_sim.plant.options import add_ros_arguments, require


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--listeners", type=int, default=1, metavar="N", help="subscribers to wait for before starting (default: 1)"
    )
    add_ros_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    require()
    from actuator_sim.demo.controller import run_controller

    run_controller(arguments.listeners, arguments.ros_args)
    return 0
