"""What the speed benchmarks share: contenders that take turns, and Markdown tables of their times with spread.

A machine's speed drifts, so the contenders run one after the other in short rounds, and a ratio is taken within each
round. A figure is the median round, with the least and the greatest in brackets.
"""

from __future__ import annotations

import argparse
import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial

import warp as wp

from actuator_sim.pipeline.runner import capture, quiet_warp

ROUNDS = 11
LAUNCHES = ("eager", "captured")
PAIR_HEADINGS = ("ours µs", "newton µs", "newton / ours")
_TURN = 20_000  # a contender's time in one round [µs]
Call = Callable[[], None]


def command_line(description: str | None) -> argparse.ArgumentParser:
    """Return a parser that has ``--device``."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cpu")
    return parser


def start(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Return the options, and make their device Warp's default."""
    options = parser.parse_args()
    quiet_warp()
    wp.set_device(options.device)
    return options


def take_turns(contenders: Sequence[Callable[[], float]], rounds: int = ROUNDS) -> list[list[float]]:
    """Return each contender's figure in every round. One more round comes first, to warm up."""
    figures = [[contender() for contender in contenders] for _ in range(rounds + 1)]
    return [list(column) for column in zip(*figures[1:], strict=True)]


def mean_time(calls: Sequence[Call], repeats: int, wall: bool = False) -> float:
    """Return the time that the calls take together [µs].

    That is this thread's CPU time, which other processes change little, or on CUDA or with ``wall`` wall time.
    """
    clock, repeated = time.perf_counter if wall or wp.get_device().is_cuda else time.thread_time, [*calls] * repeats
    begun = clock()
    for call in repeated:
        call()
    wp.synchronize_device()
    return 1e6 * (clock() - begun) / repeats


def time_in_turn(
    contenders: Sequence[Sequence[Call]], launch: str, steps: int = 1, wall: bool = False
) -> list[list[float]]:
    """Return each contender's time a step [µs] in every round.

    A contender is some calls that together take ``steps``. With the ``launch`` "captured", each call becomes a graph.
    """
    turns = []
    for calls in contenders:
        mean_time(calls, 1)  # compiles and allocates
        if launch == "captured":
            calls = [capture(call, wp.get_device()) for call in calls]
        turns.append(partial(mean_time, calls, max(1, round(_TURN / mean_time(calls, 2))), wall))
    return [[figure / steps for figure in column] for column in take_turns(turns)]


def ratios(above: Sequence[float], below: Sequence[float]) -> list[float]:
    """Return the ratio within each round."""
    return [one / other for one, other in zip(above, below, strict=True)]


def spread(values: Sequence[float]) -> str:
    """Return "median [least, greatest]", the median to three digits or in whole numbers."""
    middle = statistics.median(values)
    form = f".{(middle < 100) + (middle < 10) + (middle < 1)}f"
    return f"{middle:{form}} [{min(values):{form}}, {max(values):{form}}]"


def pair_cells(ours: Sequence[float], newton: Sequence[float]) -> list[str]:
    """Return the cells under `PAIR_HEADINGS`."""
    return [spread(ours), spread(newton), spread(ratios(newton, ours))]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_headings(*headings: str) -> None:
    print_row(*headings)
    print("|---" * len(headings) + "|")
