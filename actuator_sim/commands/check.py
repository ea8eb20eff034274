"""Validate a parameter file, and print what follows from it.

Accepts exactly the files that the node accepts. Example:

  actuator_sim check config/arm.yaml
"""

from __future__ import annotations

import argparse
import json
from dataclasses import asdict, astuple
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from actuator_sim.config.schema import Config
    from actuator_sim.offline.ratings import Ratings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("params", metavar="PARAMS", help="a ROS 2 parameter file")
    parser.add_argument("--node", help="the node's full name, such as /r1/actuator_sim, to choose a section")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")


def run(arguments: argparse.Namespace) -> int:
    from actuator_sim.config.load import load_file
    from actuator_sim.offline.ratings import rate_setup
    from actuator_sim.pipeline.runner import quiet_warp

    config = load_file(arguments.params, arguments.node)
    quiet_warp()
    ratings = rate_setup(config)
    if arguments.json:
        print(json.dumps(asdict(ratings), indent=2))
    else:
        print(f"{arguments.params} is valid.")
        _describe(ratings, config)
    return 0


def _describe(ratings: Ratings, config: Config) -> None:
    alike: dict[tuple[object, ...], list[str]] = {}
    for joint in ratings.joints:
        alike.setdefault(astuple(joint)[1:], []).append(joint.joint)
    labels = (
        ("stall torque", "N·m"),
        ("stall current", "A"),
        ("stall torque, every joint stalled", "N·m"),
        ("no-load speed", "rad/s"),
        (f"least inertia stable at {config.settings.rate:g} Hz", "kg·m², more with transport delay"),
    )
    for (group, *figures), names in alike.items():
        print(f"\n{group}: {', '.join(names)}")
        for (label, unit), figure in zip(labels, figures, strict=True):
            print(f"  {label:36}{'unlimited' if figure is None else f'{figure:.4g} {unit}'}")
    for pack in ratings.batteries:
        print(f"\nbattery {pack.battery}" + (f": {pack.capacity_ah:.4g} Ah" if pack.capacity_ah else ""))
        print(f"  {'at rest':36}{pack.rest_voltage:.4g} V")
        feeds = config.feeds_motors(pack.battery)
        if feeds or pack.worst_current:
            label = "worst sag, every joint stalled" if feeds else "under its own load"
            print(f"  {label:36}down to {pack.worst_voltage:.4g} V at {pack.worst_current:.4g} A")
    if ratings.warnings:
        print()
    for warning in ratings.warnings:
        print(f"warning: {warning}")
