"""Validate parameter files, and print what follows from them.

Accepts exactly the files that the node accepts. Later files override earlier ones. Examples:

  actuator_sim check config/arm.yaml
  actuator_sim check config/go2.yaml config/overrides/go2_weak.yaml -p rate:=500
  actuator_sim check config/arm.yaml --explain | less
"""

from __future__ import annotations

import argparse
import json
from dataclasses import asdict, astuple
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from actuator_sim.config.schema import Config
    from actuator_sim.setup.ratings import Ratings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("params", nargs="+", type=Path, metavar="PARAMS", help="ROS 2 parameter files")
    parser.add_argument(
        "-p", "--param", action="append", default=[], metavar="KEY:=VALUE", help="override the files; may be repeated"
    )
    parser.add_argument("--node", help="the node's full name, such as /r1/actuator_sim, to choose a section")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print the figures as JSON")
    form.add_argument("--explain", action="store_true", help="print the tick's laws in order, and its generated source")


def run(arguments: argparse.Namespace) -> int:
    from actuator_sim.config.load import load_given
    from actuator_sim.config.ros_yaml import gather
    from actuator_sim.pipeline import Pipeline
    from actuator_sim.pipeline.runner import quiet_warp
    from actuator_sim.setup.ratings import rate_setup

    given = gather([*arguments.params, *arguments.param], arguments.node)
    config = load_given(given)
    quiet_warp()
    if arguments.explain:
        print(Pipeline(config).explain())
        return 0
    ratings = rate_setup(config)
    if arguments.json:
        print(json.dumps(asdict(ratings), indent=2))
    else:
        print(f"{given.source} is valid.")
        _describe(ratings, config)
    return 0


def _describe(ratings: Ratings, config: Config) -> None:
    from actuator_sim.setup.ratings import HOLD_TIME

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
            label = "sag, every joint stalled" if feeds else "under its own load"
            print(f"  {label:36}down to {pack.worst_voltage:.4g} V at {pack.worst_current:.4g} A")
            if pack.held_voltage < 0.999 * pack.worst_voltage:
                print(f"  {f'and within {HOLD_TIME:g} s':36}down to {pack.held_voltage:.4g} V")
    if ratings.warnings:
        print()
    for warning in ratings.warnings:
        print(f"warning: {warning}")
