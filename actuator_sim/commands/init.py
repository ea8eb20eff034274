"""Write a first parameter file for the robot of a URDF, xacro or MJCF file.

    actuator_sim init go2.urdf -o go2.yaml --series-cells 8 --capacity 8
    actuator_sim init so101.urdf -o so101.yaml --preset sts3215
    actuator_sim init rover.urdf.xacro --controllers controllers.yaml

It needs no ROS, and for a plain URDF not even the tools extra. It lists the driven joints from base to tip, and leaves
out fixed, mimic and passive ones. Motors are sized from the joints' limits unless you name a preset. Every guess is
marked ESTIMATE: replace those with your own figures.

A xacro file's $(find PACKAGE) is looked up in the sourced workspace, and then in and beside the folders above the file.
"""

from __future__ import annotations

import argparse
from dataclasses import asdict
from pathlib import Path

from actuator_sim.config.presets import load_preset, preset_names
from actuator_sim.offline.options import add_output_arguments, count, number
from actuator_sim.plant.options import add_xacro_argument
from actuator_sim.report.output import json_text, listing, staged, table_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    motors, cells = (", ".join(preset_names(family)) for family in ("actuators", "batteries"))
    parser.add_argument("model", type=Path, metavar="MODEL", help="URDF, xacro or MJCF; its meshes are not needed")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="PARAMS", help="the file to write (default: the model's name, as .yaml)"
    )
    parser.add_argument(
        "--preset",
        action="append",
        default=[],
        metavar="[JOINTS=]NAME",
        help=f"a known actuator, for all joints or for those that match a pattern; may be repeated. One of: {motors}",
    )
    parser.add_argument(
        "--controllers",
        type=Path,
        metavar="FILE",
        help="ros2_control's controllers file, which says how joints are commanded; --xacro fills in its $(var NAME)",
    )
    parser.add_argument(
        "--interface",
        action="append",
        default=[],
        metavar="[JOINTS=]NAME",
        help="position, velocity or effort: what joints are commanded by, whatever the files say; may be repeated",
    )
    add_xacro_argument(parser)
    parser.add_argument(
        "--rate",
        type=number(0.1, 1e5),
        default=1000.0,
        help="how often joint states come, in Hz; a slow rate gets softer gains (default: 1000)",
    )
    pack = parser.add_argument_group("the pack")
    pack.add_argument(
        "--cell", default="li_ion", metavar="NAME", help=f"the kind of cell: {cells} (default: %(default)s)"
    )
    size = pack.add_mutually_exclusive_group()
    size.add_argument(
        "--voltage",
        type=number(1, 1500),
        help="the pack's voltage at half charge, in V (default: the actuator presets', else 24)",
    )
    size.add_argument("--series-cells", type=count(1000), metavar="N", help="cells in series, in place of --voltage")
    pack.add_argument(
        "--parallel-cells", type=count(1000), default=1, metavar="N", help="cells in parallel (default: 1)"
    )
    pack.add_argument(
        "--capacity", type=number(1e-3, 1e5), metavar="AH", help="one cell's capacity (default: an estimate)"
    )
    pack.add_argument(
        "--load-power",
        type=number(0, 1e6),
        metavar="W",
        help="what the computer and sensors draw (default: an estimate)",
    )
    add_output_arguments(parser)


def _by_pattern(texts: list[str]) -> list[tuple[str, str]]:
    return [(pattern or "*", name) for pattern, _, name in (text.rpartition("=") for text in texts)]


def run(arguments: argparse.Namespace) -> int:
    from actuator_sim.plant.robot_files import read_robot
    from actuator_sim.setup import sizing, supply_sizing
    from actuator_sim.setup.parameter_file import FirstSetUp, parameter_file

    model, controllers = arguments.model, arguments.controllers
    robot, mechanics, base, notes = read_robot(model, arguments.xacro, controllers, _by_pattern(arguments.interface))
    output = arguments.output or Path(f"{Path(model.name.removesuffix('.xacro')).stem}.yaml")
    presets = _by_pattern(arguments.preset)
    for _, name in presets:
        load_preset("actuators", name)
    groups = sizing.group_joints(robot, presets)
    sizes = arguments.voltage, arguments.series_cells, arguments.parallel_cells, arguments.capacity
    power = supply_sizing.size_power(groups, supply_sizing.PackOptions(arguments.cell, *sizes, arguments.load_power))
    setup = FirstSetUp(robot, mechanics, base, groups, power, arguments.rate)
    with staged(output, arguments.force, [model, *filter(None, [controllers])]) as draft:
        draft.write_text(parameter_file(setup, model.name), encoding="utf-8")
    warnings = [
        *sizing.doubts(groups),
        *sizing.weak_presets(robot, groups),
        *notes,
        *setup.soft_loops(),
        *power.warnings,
    ]
    if arguments.json:
        found = {
            "joints": [joint.name for joint in robot.joints],
            "left_out": robot.left_out,
            "base": base and asdict(base),
        }
        sources = {name: asdict(source) for name, source in power.sources.items()}
        sized = {"groups": [asdict(group) for group in groups], "battery": sources.pop("main"), "regulators": sources}
        print(json_text({"robot": robot.name, **found, **sized, "warnings": warnings, "output": str(output)}))
        return 0
    rows = [["group", "joints", "effort limit", "velocity limit", "motor", "commanded by"]]
    for group in groups:
        limits = f"{group.effort:g}", f"{group.velocity:g}"
        rows.append([group.name, str(len(group.joints)), *limits, group.preset or "estimated", group.command or "-"])
    print(f"{table_text(rows)}\n")
    if base:
        print(f"A differential base: wheels of radius {base.wheel_radius:.4g} m, {base.wheel_separation:.4g} m apart")
    if soft := [group.name for group in groups if not group.command and not group.block("drive")]:
        print(f"Soft PD gains, as for legs: {listing(soft)}. To follow trajectories, add --interface position")
    if robot.passive:
        print(f"Left out: {listing(robot.passive)}")
    print("\n".join(source.describe() for source in power.sources.values()))
    print("".join(f"Warning: {warning}\n" for warning in warnings), end="")
    print(f"Wrote {output}. Put your own figures where it says ESTIMATE; then: actuator_sim check {output}")
    return 0
