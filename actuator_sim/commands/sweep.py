"""Try every combination of some parameters: with a controller on a simulated robot, or on a recording.

    actuator_sim sweep robot.yaml --model go1.xml --controller walk.py:Policy --duration 20 \\
        --vary main.ambient_temperature=-10,0,25 --find initial_state_of_charge=0:1
    actuator_sim sweep robot.yaml walk_bag --vary series_cells=5:8 --vary capacity_ah=3,5,8

With --model, each combination (a variant) passes or fails as under `run`. The exit status is 0 either way.
With a BAG, each is a replay: you learn which variants were limited, but not whether the robot would cope.

A KEY is a parameter's full name, the end of one, or a shell pattern. With --model it can also be slope (degrees),
payload.LINK (kg), push (the strength of every --push, in N) or push.2 (of the second only).
"""

from __future__ import annotations

import argparse
import os
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

from actuator_sim.errors import UserError
from actuator_sim.offline import options, variants
from actuator_sim.plant.closed_loop.options import add_job_arguments, job_of
from actuator_sim.report.output import closing_text, json_text, require_tools, staged, unused_path

_OF_BOTH = ("params", "bag", "set", "node")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s PARAMS [PARAMS ...] --model FILE [options]\n       %(prog)s PARAMS BAG [BAG ...] [options]"
    parser.conflict_handler = "resolve"  # both forms may read a recording
    _add_open_loop_arguments(parser)
    parser.add_argument(
        "--vary",
        action="append",
        default=[],
        metavar="KEY=VALUES",
        help="the values to try: a list such as 3,5,8, a range FIRST:LAST[:STEP] with both ends, or false,true. "
        "Repeat it for a grid of up to 65,536 variants",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="write every variant's figures, as .csv or .json; the printed table stops at 64 rows",
    )
    parser.add_argument(
        "--plot",
        type=Path,
        metavar="FILE",
        help="where to plot the variants, as .png, .pdf or .svg (default: beside the output, or a new sweep.png)",
    )
    options.add_output_arguments(parser)
    _add_closed_loop_arguments(parser)


def _add_open_loop_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_replay_arguments(parser, bag_required=False)


def _add_closed_loop_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser, required=False)
    group = parser.add_argument_group("a closed-loop sweep")
    group.add_argument(
        "--find",
        action="append",
        default=[],
        metavar="KEY=LOW:HIGH",
        help="find which values of this key pass, for each variant, in steps of a hundredth of the range",
    )
    group.add_argument(
        "--junit",
        type=Path,
        metavar="FILE",
        help="write JUnit XML with a test for each variant; under --find, it fails if no value passes",
    )
    group.add_argument(
        "--cluster",
        metavar="ADDRESS",
        help="run on the workers of this Dask scheduler, such as tcp://10.0.0.5:8786; needs the cluster extra",
    )


def _defaults(add: Callable[[argparse.ArgumentParser], None], *words: str) -> dict[str, Any]:
    add(parser := argparse.ArgumentParser())
    return vars(parser.parse_args(words))


def _refuse_the_other_form(arguments: argparse.Namespace) -> None:
    closed, recorded = _defaults(_add_closed_loop_arguments), _defaults(_add_open_loop_arguments, "PARAMS")
    own, other = (closed, recorded) if arguments.model else (recorded, closed)
    for name, default in other.items():
        if name not in (*own, *_OF_BOTH) and getattr(arguments, name) != default:
            form = "of a recording, and not for one with --model" if arguments.model else "in closed loop: give --model"
            hint = ". For a recording, try a range with --vary KEY=FIRST:LAST:STEP" * (name == "find")
            raise UserError(f"--{name.replace('_', '-')} is for a sweep {form}{hint}")


def run(arguments: argparse.Namespace) -> int:
    _refuse_the_other_form(arguments)
    output: Path | None = arguments.output
    options.check_sweep_output(output)
    picture = arguments.plot or (output.with_suffix(".png") if output else unused_path(Path("sweep.png")))
    (_sweep_model if arguments.model else _sweep_recording)(arguments, picture)
    return 0


@contextmanager
def _prints_to_errors() -> Iterator[None]:
    """Send all that is printed to standard error, a library's own writes too."""
    sys.stdout.flush()
    usual = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(usual, 1)
        os.close(usual)


def _sweep_model(arguments: argparse.Namespace, picture: Path) -> None:
    params = [arguments.params, *(arguments.bag or ())]
    for path in params:
        if path.is_dir() or path.suffix.lower() in (".mcap", ".db3", ".bag", ".csv"):
            raise UserError(f"{path}: with --model, these are parameter files. To follow a recording, use --follow")
    if len(arguments.find) > 1:
        raise UserError("--find takes one key. Give the others to --vary")
    require_tools("mujoco", "matplotlib", "tqdm")
    from actuator_sim.plant.sweeps.worker import end_workers, start_worker

    start_worker(name := uuid.uuid4().hex)
    try:
        from actuator_sim.plant.sweeps.store import write_json
        from actuator_sim.plant.sweeps.sweep import SweepFiles, sweep_job

        files = SweepFiles(params, arguments.output, picture, arguments.junit, arguments.force)
        with _prints_to_errors():
            job, find = job_of(params, arguments), next(iter(arguments.find), None)
            result = sweep_job(job, arguments.vary, find, files, cluster=arguments.cluster, workers_of=name)
    finally:
        end_workers(name)
    if arguments.json:
        write_json(sys.stdout, result)
    else:
        print(result)


def _sweep_recording(arguments: argparse.Namespace, picture: Path) -> None:
    if not arguments.bag:
        raise UserError("give --model and --controller to close the loop, or a BAG to sweep a recording")
    if not arguments.vary:
        raise UserError("give --vary KEY=VALUES")
    axes = variants.parse_axes(arguments.vary)
    require_tools("rosbags", "matplotlib", "scipy", "tqdm")
    from actuator_sim.offline import sweep_report
    from actuator_sim.offline.playback import open_playback
    from actuator_sim.offline.summary import heading, provenance
    from actuator_sim.offline.sweep import sweep, warning_notes
    from actuator_sim.report.figure import picture_format

    output: Path | None = arguments.output
    picture_format(picture)
    inputs = [arguments.params, *arguments.bag]
    writing = staged(output, arguments.force, inputs) if output else nullcontext()
    opening = open_playback(arguments, axes)
    with writing as draft, staged(picture, arguments.force, inputs) as sketch, opening as playback:
        axes = variants.find_keys(axes, playback.config)
        results = sweep(playback, axes, run_down=not arguments.no_run_time)
        figures = provenance(playback, results, warning_notes(results))
        figures |= {"keys": {axis.name: axis.keys for axis in axes}}
        figures |= {"output": output and str(output), "plot": str(picture), "variants": results}
        sweep_report.plot(sketch, results)
        if draft and draft.suffix.lower() == ".csv":
            sweep_report.write_csv(draft, results)
        elif draft:
            draft.write_text(json_text(figures) + "\n", encoding="utf-8")
    if arguments.json:
        print(json_text(figures))
    else:
        print(f"Swept {heading(figures, results[0]['duration'])}.\n\n{sweep_report.table(results)}\n")
        print(f"{sweep_report.verdict(results)}.")
        print("A robot that is limited may still do its job. To find out, close the loop with --model.")
        print(closing_text(figures["notes"], [output, picture]))
