"""Run a quadruped on a healthy battery, then on a weak one, and compare the two.

    actuator_sim demo
    actuator_sim demo --model go2.urdf --params config/go2.yaml --weak config/overrides/go2_weak.yaml

MuJoCo, an example controller and the node run as three ROS processes, on a domain of their own on this machine.
A plot, a summary and an MCAP bag of each run go in a new folder, actuator_sim_demo*, under the current one.
In the summary, a motor falls short when it misses the demand by 0.5 N·m. Where drivers have tripped on under-voltage,
the lowest voltage is given as their trip level.
"""

from __future__ import annotations

import argparse
import json
import signal
from pathlib import Path

from actuator_sim.errors import UserError
from actuator_sim.plant.options import require

_DATA = Path(__file__).parents[1] / "demo"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--viewer", action="store_true", help="watch in MuJoCo's viewer, in real time")
    parser.add_argument("--json", action="store_true", help="print the summary as JSON, in SI units")
    parser.add_argument(
        "--model", type=Path, help="another quadruped, MJCF or URDF, with joints *thigh* and *calf*; needs --params"
    )
    parser.add_argument("--params", type=Path, metavar="FILE", help="the node's parameters, with the healthy pack")
    parser.add_argument(
        "--weak",
        type=Path,
        default=_DATA / "weak_pack.yaml",
        metavar="FILE",
        help="parameters that override those for the second run. The default makes the battery `main` low, worn and "
        "cold, for which it must come from a preset or a fit",
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.model and not arguments.params:
        raise UserError("--model needs --params, a parameter file that names that robot's joints")
    require("mujoco", "rosbags", "matplotlib", "scipy", "tqdm")
    from actuator_sim.demo.comparison import compare
    from actuator_sim.demo.summary import describe
    from actuator_sim.pipeline.runner import quiet_warp

    quiet_warp()
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    healthy = arguments.params or _DATA / "quadruped.yaml"
    packs = {"healthy": [healthy], "weak": [healthy, arguments.weak]}
    summary = compare(arguments.model or _DATA / "quadruped.xml", packs, viewer=arguments.viewer)
    print(json.dumps(summary, indent=2) if arguments.json else describe(summary))
    return 0
