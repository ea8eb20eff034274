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
PAIR_HEADINGS = ("ours µs", "newton µs", "newton / ours")
Work = Callable[[], object]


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


def mean_time(work: Work, calls: int) -> float:
    """Return the time a call [µs]: this thread's CPU time, which other processes change little; on CUDA wall time."""
    clock = time.perf_counter if wp.get_device().is_cuda else time.thread_time
    begun = clock()
    for _ in range(calls):
        work()
    wp.synchronize_device()
    return 1e6 * (clock() - begun) / calls


def time_in_turn(works: Sequence[Work], captured: bool, steps: int = 1, seconds: float = 0.02) -> list[list[float]]:
    """Return the time of a step [µs] for each work and round. A work takes ``steps``; a turn is about ``seconds``."""
    for work in works:
        work()  # compiles and allocates
    if captured:
        works = [capture(work, wp.get_device()) for work in works]
    turns = [partial(mean_time, work, max(1, round(1e6 * seconds / mean_time(work, 2)))) for work in works]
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
