"""Run a recording through the actuators and batteries of a parameter file, and sum it up.

    actuator_sim replay robot.yaml walk_bag
    actuator_sim replay robot.yaml walk_bag --set series_cells=6 -o on_6s
    actuator_sim replay robot.yaml walk.bag --states /arm/joint_states -o ticks.csv
    actuator_sim replay robot.yaml log.csv --plot errors.png

It prints the energy used, the run time, and which joints got less effort than they asked for. It needs no ROS.
The recorded motion does not react to such a shortfall: for that, use `run --follow`.
If the recording has no commands, its measured effort is used. If it has a measured battery, the model's error against
that is printed and plotted.
"""

from __future__ import annotations

import argparse
import atexit
import gc
import os
from contextlib import nullcontext
from pathlib import Path

from actuator_sim.errors import UserError
from actuator_sim.offline import options
from actuator_sim.report.output import (
    check_output,
    closing_text,
    json_text,
    require_tools,
    staged,
    staged_ticks,
    unused_path,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_replay_arguments(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="OUT",
        help="a folder for an MCAP bag of the node's output topics, or a .csv with a row for each tick",
    )
    options.add_battery_argument(parser)
    parser.add_argument(
        "--plot",
        type=Path,
        metavar="FILE",
        help="where to plot the measured battery against the model, as .png, .pdf or .svg "
        "(default: beside the output, or a new replay.png)",
    )
    options.add_output_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    require_tools("rosbags", "matplotlib", "scipy", "tqdm")
    from actuator_sim.offline.comparison import describe_errors, error_rows
    from actuator_sim.offline.playback import open_playback
    from actuator_sim.offline.readings import read_readings
    from actuator_sim.offline.replay import replay_against
    from actuator_sim.offline.summary import describe, heading
    from actuator_sim.report.figure import picture_format, save_figure

    atexit.register(gc.freeze)  # at its exit Python would take Warp's objects apart, for as long as a short replay runs
    output: Path | None = arguments.output
    inputs = [arguments.params, *arguments.bag]
    writing = staged_ticks(output, arguments.force, inputs) if output else nullcontext()
    picture: Path | None = arguments.plot
    if picture:
        picture_format(picture)
        check_output(picture, arguments.force, [*inputs, *filter(None, [output])])
    with writing as draft, open_playback(arguments) as playback:
        readings = read_readings(playback.recording, playback.config, arguments.battery)
        if picture and not readings:
            raise _nothing_to_plot(playback.recording.bag.name)
        played = replay_against(playback, readings, draft, not arguments.no_run_time)
        figures, comparisons = played.figures, played.comparisons
        if picture and not comparisons:
            raise _nothing_to_plot(playback.recording.bag.name)
        if comparisons and (picture := picture or _default_picture(output, arguments.force)):
            with staged(picture, arguments.force, inputs) as sketch:
                save_figure(sketch, error_rows(comparisons), [f"{arguments.params.name} on {arguments.bag[0].name}"])
        elif comparisons:
            figures["notes"].append("there is no plot, since this folder cannot be written to: give --plot FILE")
    if arguments.json:
        print(json_text({**figures, "output": output and str(output), "plot": picture and str(picture)}))
    else:
        print(f"Replayed {heading(figures, figures['duration'])}.\n\n{describe(figures)}\n")
        if comparisons:
            print(f"{describe_errors(figures['measured'])}\n")
        print(closing_text(figures["notes"], [output, picture]))
    return 0


def _nothing_to_plot(recording: str) -> UserError:
    return UserError(
        f"--plot compares the model with a real battery, but {recording} measured nothing that the set-up models. "
        "To plot the replay itself, give -o NAME, then run `actuator_sim plot NAME`"
    )


def _default_picture(output: Path | None, force: bool) -> Path | None:
    """Return a name that nobody asked for, and that so must not stop the replay."""
    if output:
        return output.with_suffix(".png") if force else unused_path(output.with_suffix(".png"))
    return unused_path(Path("replay.png")) if os.access(".", os.W_OK) else None
