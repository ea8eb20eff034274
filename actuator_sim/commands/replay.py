"""Run a recording through the actuators and batteries of a parameter file, and sum it up.

    actuator_sim replay robot.yaml walk_bag
    actuator_sim replay robot.yaml walk_bag --set series_cells=6 -o on_6s
    actuator_sim replay robot.yaml walk.bag --states /arm/joint_states -o ticks.csv

It runs the node's own loop, and needs no ROS. Without commands in the bag, the measured effort is used.
The recorded motion does not react to the emulated effort.
"""

from __future__ import annotations

import argparse
from contextlib import nullcontext
from pathlib import Path

from actuator_sim.errors import UserError
from actuator_sim.offline import options
from actuator_sim.report.output import closing_text, json_text, require_tools, staged


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_replay_arguments(parser)
    parser.add_argument(
        "-o", "--output", type=Path, metavar="OUT", help="a new bag folder, or a .csv with a row for each tick"
    )
    options.add_output_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    require_tools("rosbags", "scipy", "tqdm")
    from actuator_sim.offline.playback import open_playback
    from actuator_sim.offline.replay import replay
    from actuator_sim.offline.summary import describe, heading

    output: Path | None = arguments.output
    suffix = output.suffix.lower() if output else ""
    if suffix in (".bag", ".mcap", ".db3", ".json", ".png", ".tsv", ".txt", ".xlsx", ".yaml"):
        raise UserError(f"-o {output}: name a folder for a bag, or a file that ends in .csv")
    inputs = [arguments.params, *arguments.bag]
    writing = staged(output, arguments.force, inputs, bag=suffix != ".csv") if output else nullcontext()
    with writing as draft, open_playback(arguments) as playback:
        figures = replay(playback, draft, not arguments.no_run_time)
    if arguments.json:
        print(json_text({**figures, "output": output and str(output)}))
    else:
        print(f"Replayed {heading(figures, figures['duration'])}.\n\n{describe(figures)}\n")
        print(closing_text(figures["notes"], [output]))
    return 0
