"""Draw a run's voltage, current, charge, and demanded against delivered effort.

    actuator_sim plot on_6s
    actuator_sim plot ticks.csv --joint 'FL_*' -o legs.pdf

It takes a bag recorded from the node, the output of `replay` or `run`, or a robot's own bag or table, and draws what
that has. Long runs are thinned without losing a dip or a peak. A trip is a labelled line through all rows, shaded for
as long as it holds joints off, and its voltage is dashed.
"""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from actuator_sim.errors import UserError
from actuator_sim.offline import options
from actuator_sim.report.output import closing_text, json_text, require_tools, staged

if TYPE_CHECKING:
    from actuator_sim.config.messages import Messages


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_recording_arguments(parser, also=", which may be a replay's")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="the .png, .pdf or .svg to write (default: the bag's name, as .png)",
    )
    parser.add_argument(
        "--joint",
        action="append",
        default=[],
        metavar="NAME",
        help="the joints to draw, up to 12, by name or pattern; may be repeated (default: the one that falls shortest)",
    )
    parser.add_argument(
        "--params", type=Path, metavar="PARAMS", help="a parameter file whose 'messages' map the bag's own types"
    )
    parser.add_argument("--node", metavar="NAME", help="the node's full name, if --params has sections for several")
    parser.add_argument(
        "--namespace",
        default="",
        help="which node to draw, if the bag holds several (default: the one with no namespace)",
    )
    parser.add_argument(
        "--correction", action="store_true", help="the node ran with effort_output: correction, so add the demand back"
    )
    options.add_output_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    require_tools("rosbags", "matplotlib", "scipy", "tqdm")
    from actuator_sim.offline import bag_traces
    from actuator_sim.offline.bag_reader import is_table
    from actuator_sim.offline.mapped_bag import MappedBag
    from actuator_sim.report import overview, traces
    from actuator_sim.report.figure import picture_format, save_figure

    first: Path = arguments.bag[0].resolve()
    name = first.name if first.is_dir() else first.stem
    output = arguments.output or Path(f"{name}.png")
    picture_format(output)
    with staged(output, arguments.force, arguments.bag) as draft:
        if is_table(arguments.bag) and _is_robots_log(first):
            require_tools("pandas")
            from actuator_sim.offline.table_columns import read_columns

            found = read_columns(arguments.bag[0], arguments.decimal).traces()
        elif is_table(arguments.bag):
            found = traces.read_csv(arguments.bag[0], arguments.correction)
        else:
            with MappedBag(arguments.bag, *_mapping(arguments), arguments.states, arguments.commands) as bag:
                found = bag_traces.read_bag(
                    bag, arguments.states, arguments.commands, arguments.namespace, arguments.correction
                )
        joints, figures = overview.choose_joints(found, arguments.joint), overview.figures(found)
        headline = f"{name}: {overview.headline(figures)}"
        if not (rows := overview.rows(found, joints)):
            raise UserError(f"{first} has no voltage, current, effort or motion to plot")
        save_figure(draft, rows, [headline])
    if arguments.json:
        print(json_text({**figures, "joints": joints, "notes": found.notes, "plot": str(output)}))
    else:
        print(f"{headline}\n{closing_text(found.notes, [output])}")
    return 0


def _mapping(arguments: argparse.Namespace) -> tuple[Messages | None, Sequence[str]]:
    if not arguments.params:
        return None, ()
    from actuator_sim.config.load import load_file

    config = load_file(arguments.params, arguments.node)
    return config.messages, config.settings.joints


def _is_robots_log(path: Path) -> bool:
    """Return whether a table has the columns that a log needs, and that a replay's lacks."""
    with path.open("rb") as file:
        return bool(re.search(rb"/ *(velocity|position|load_current)", file.read(1 << 20), re.IGNORECASE))
