"""Validate parameter files, and print what follows from them.

It accepts exactly the files that the node accepts, and later files override earlier ones. It then runs the motors on
a virtual bench, without input processors, and prints stall torque, no-load speed and the pack's sag. Examples:

  actuator_sim check config/arm.yaml
  actuator_sim check config/go2.yaml config/overrides/go2_weak.yaml -p rate:=500
  actuator_sim check config/arm.yaml --explain | less
"""

from __future__ import annotations

import argparse
import json
import math
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from actuator_sim.config.schema import Config
    from actuator_sim.setup.ratings import JointRating, Ratings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("params", nargs="+", type=Path, metavar="PARAMS", help="ROS 2 parameter files")
    parser.add_argument(
        "-p", "--param", action="append", default=[], metavar="KEY:=VALUE", help="override the files; may be repeated"
    )
    parser.add_argument("--node", help="the node's full name, such as /r1/actuator_sim, to choose a section")
    form = parser.add_mutually_exclusive_group()
    form.add_argument(
        "--json",
        action="store_true",
        help="print the figures as JSON, where worst_voltage is the first sag and held_voltage the lowest within 2 s",
    )
    form.add_argument(
        "--explain",
        action="store_true",
        help="print each step of a tick's calculation in order, and the generated source",
    )


def run(arguments: argparse.Namespace) -> int:
    from actuator_sim.config.load import load_given
    from actuator_sim.config.ros_yaml import gather
    from actuator_sim.pipeline import Pipeline
    from actuator_sim.pipeline.runner import quiet_warp
    from actuator_sim.setup.mapping import describe_mapping, mapping_figures
    from actuator_sim.setup.ratings import rate_setup

    given = gather([*arguments.params, *arguments.param], arguments.node)
    config = load_given(given)
    mapping = mapping_figures(config)
    quiet_warp()
    if arguments.explain:
        print(Pipeline(config, reshapes=True).explain())
        return 0
    ratings = rate_setup(config)
    if arguments.json:
        print(json.dumps(asdict(ratings) | ({"messages": mapping} if mapping else {}), indent=2))
    else:
        print(f"{given.source} is valid.")
        for line in describe_mapping(mapping):
            print(line)
        _describe(ratings, config)
    return 0


def _joint_lines(joint: JointRating, rate: float | None) -> Iterator[tuple[str, str]]:
    """Yield a label and a text for each figure that applies to a joint. ``rate`` is that of a loop over ROS."""

    def amount(figure: float | None, unit: str) -> str:
        return "unlimited" if figure is None else f"{figure:.4g} {unit}"

    def speed(figure: float | None) -> str:
        return amount(figure, "rad/s") + (f" ({figure * 60 / math.tau:.4g} rpm)" if figure else "")

    if joint.supply_voltage is not None:
        rating = f", rated for up to {joint.max_voltage:g} V" if joint.max_voltage else ""
        yield "supply", amount(joint.supply_voltage, "V") + rating
    frictionless = joint.frictionless_stall_torque
    before = f" ({amount(frictionless, 'N·m')} before friction)" if frictionless != joint.stall_torque else ""
    yield "stall torque", amount(joint.stall_torque, "N·m") + before
    if joint.stall_current is not None:
        yield "stall current", amount(joint.stall_current, joint.current_unit)
    yield "stall torque, every joint stalled", amount(joint.sagged_stall_torque, "N·m")
    if joint.full_torque_speed:
        yield "full torque up to", speed(joint.full_torque_speed)
    yield "no-load speed", speed(joint.no_load_speed)
    if joint.no_load_current is not None:
        current = amount(joint.no_load_current, joint.current_unit)
        yield "no-load current", current if joint.no_load_current else "none: no drag or friction is given"
    if joint.standby_current:
        yield "standby current", amount(joint.standby_current, "A")
    if joint.supply_voltage is not None:
        limits = (
            ("under", joint.undervoltage, "V"),
            ("at", joint.overvoltage, "V"),
            ("at", joint.overtemperature, "°C"),
        )
        trips = ", ".join(f"{word} {amount(level, unit)}" for word, level, unit in limits if level is not None)
        after = "off until a reset" if joint.restart_delay is None else f"restarts after {joint.restart_delay:g} s"
        yield "driver trips", f"{trips}; {after}" if trips else "never"
    if rate:
        inertia = amount(joint.least_stable_inertia, "kg·m², more with transport delay")
        yield f"least inertia stable at {rate:g} Hz", inertia


def _describe_pass_through(config: Config) -> None:
    from actuator_sim.config.pass_through import bench_voltages, commanded_groups
    from actuator_sim.loop.topics import Role, topics_of

    print(f"\npass-through: {config.settings.command_output} commands, and no efforts")
    print(f"  {'sent on':36}{', '.join(topic.name for topic in topics_of(config, Role.LIMITED))}")
    for group in commanded_groups(config):
        volts = ", ".join(f"{volts:g}" for volts in sorted(set(bench_voltages(config, group))))
        print(f"  {f'bench supply of {group.name}':36}{volts} V")


def _describe(ratings: Ratings, config: Config) -> None:
    from actuator_sim.setup.ratings import HOLD_TIME

    alike: dict[JointRating, list[str]] = {}
    for joint in ratings.joints:
        alike.setdefault(replace(joint, joint=""), []).append(joint.joint)
    for joint, names in alike.items():
        print(f"\n{joint.group}: {', '.join(names)}")
        for label, text in _joint_lines(joint, None if config.settings.passes_through else config.settings.rate):
            print(f"  {label:36}{text}")
    for pack in ratings.batteries:
        print(f"\nbattery {pack.battery}" + (f": {pack.capacity_ah:.4g} Ah" if pack.capacity_ah else ""))
        print(f"  {'at rest':36}{pack.rest_voltage:.4g} V")
        feeds = config.feeds_motors(pack.battery)
        if feeds or pack.worst_current:
            label = "sag, every joint stalled" if feeds else "under its own load"
            print(f"  {label:36}down to {pack.worst_voltage:.4g} V at {pack.worst_current:.4g} A")
            if pack.held_voltage < 0.999 * pack.worst_voltage:
                print(f"  {f'and within {HOLD_TIME:g} s':36}down to {pack.held_voltage:.4g} V")
    if config.settings.passes_through:
        _describe_pass_through(config)
    if ratings.warnings:
        print()
    for warning in ratings.warnings:
        print(f"warning: {warning}")
