"""Time `Pipeline.step` beside newton 1.9's captured graph of the same chain.

    python benchmarks/pipeline.py [--sizes 12x1 12x4096] [--device cuda] [--power-stage]
    python benchmarks/pipeline.py --training [--device cuda]

A size is JOINTSxWORLDS. The inputs move at every step, and are written outside the timed span. The two take turns in
rounds; a figure is the median step of the median round, with the least and greatest round in brackets. Ours solves
each bus within the tick and runs every guard; Newton applies the voltage a tick late.

On CUDA, Newton's graph leaves its arrays on the device, so ours beside it is a `launch`. Each is waited for. Two more
columns show where the GPU starts to pay: `step` there, which copies the inputs and outputs, and `step` on the CPU.

With --training it times what a training loop does between ticks, at 4,096 worlds and on one core, in steps that
run without statistics or the effort range. A step is a `launch`, so on CUDA it has no copy.
"""

from __future__ import annotations

import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import timing
import warp as wp
import workload
from newton_chain import NewtonChain

from actuator_sim import Pipeline

DT = 0.001
SIZES = ("12x1", "29x1", "256x1", "12x64", "12x1024", "12x4096", "12x16384", "23x700", "41x150")
LOADS = {"moving": 0.25, "saturated": 3.0}
"""How far the targets stray from the joints [rad]."""
TRAINING_WORLDS = 4096
MOST_STEPS = {40: 10, TRAINING_WORLDS: 50}
"""The most that a `set` or a `reset` of so many worlds should cost."""
KEYS = {"state_of_health": (), "initial_state_of_charge": (), "state_of_charge": (), "kp": (12,), "kt": (12,)}
"""The shape of a world's value."""
_DISTINCT = 4096  # joints with a motion of their own; a larger batch repeats them


class Contender:
    """``write`` holds a function for each field of `workload.Motion`. A step on a ``gpu`` ends when that is idle."""

    def __init__(self, step: Callable[[], None], write: Sequence[Callable[[Any], None]], gpu: Any = None) -> None:
        self._step, self._write, self._gpu, self._tick = step, write, gpu, 0

    def round(self, motion: workload.Motion, pick: np.ndarray, steps: int) -> float:
        """Return the median step [µs]."""
        times, clock, step = [], time.perf_counter_ns, self._step_and_wait if self._gpu else self._step
        for _ in range(steps):
            self._tick += 1
            for write, samples in zip(self._write, motion, strict=True):
                write(samples[self._tick % len(samples)][pick])
            if self._gpu:
                wp.synchronize_stream(self._gpu)
            start = clock()
            step()
            times.append(clock() - start)
        return statistics.median(times) / 1e3

    def _step_and_wait(self) -> None:
        self._step()
        wp.synchronize_stream(self._gpu)


def stepping(pipe: Pipeline) -> Contender:
    views = [getattr(pipe.inputs, name).reshape(-1) for name in workload.Motion._fields]
    return Contender(lambda: pipe.step(DT), [partial(np.copyto, view) for view in views])


def launching(pipe: Pipeline) -> Contender:
    arrays = [getattr(pipe.device_inputs, name).flatten() for name in workload.Motion._fields]
    return Contender(lambda: pipe.launch(DT), [array.assign for array in arrays], pipe.device)


def newton(joints: int, worlds: int, device: Any) -> Contender:
    chain = NewtonChain(joints, worlds, device, DT)
    arrays = (chain.state.joint_q, chain.state.joint_qd, chain.control.joint_target_q, chain.control.joint_target_qd)
    return Contender(lambda: chain.step(), [array.assign for array in arrays], device if device.is_cuda else None)


def changes(pipe: Pipeline, count: int) -> dict[str, timing.Call]:
    """Return calls that change so many scattered worlds. None of them has run, so each `set` also restarts them."""
    random = np.random.default_rng(0)
    ids = random.permutation(pipe.worlds)[:count]

    def change(key: str, values: Iterator[np.ndarray]) -> None:
        pipe.set(key, next(values), worlds=ids)

    calls = {"reset": partial(pipe.reset, ids)}
    for key, shape in KEYS.items():
        calls[f"set {key}"] = partial(change, key, cycle(random.uniform(0.5, 1, (2, count, *shape))))
    return calls


def training(device: str) -> None:
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # the clock is this thread's
    build = partial(Pipeline.from_parameters, workload.parameters(12), TRAINING_WORLDS, device)
    pipes = build(statistics=False, effort_range=False), build(statistics=False), build()
    motion = workload.motion(12 * TRAINING_WORLDS, samples=1)
    for pipe in pipes:
        for name, values in motion._asdict().items():
            getattr(pipe.inputs, name)[:] = values.reshape(-1, 12)
    step, with_range, with_both = (partial(pipe.launch, DT) for pipe in pipes)
    rows = [("step", TRAINING_WORLDS, step, ""), ("step with the effort range", TRAINING_WORLDS, with_range, "")]
    rows += [("step with that and statistics", TRAINING_WORLDS, with_both, "")]
    changed = build()
    for count, most in MOST_STEPS.items():
        rows += [(name, count, call, most) for name, call in changes(changed, count).items()]
    rows += [("summary", count, partial(pipes[2].summary, range(count)), "") for count in MOST_STEPS]
    times = timing.time_in_turn([[call] for _, _, call, _ in rows], "eager")
    timing.print_headings("Call", "Worlds", "µs", "Steps", "Target")
    for (name, count, _, most), own in zip(rows, times, strict=True):
        timing.print_row(name, count, timing.spread(own), timing.spread(timing.ratios(own, times[0])), most)


def main() -> None:
    parser = timing.command_line(__doc__)
    parser.add_argument("--sizes", nargs="+", default=SIZES)
    parser.add_argument(
        "--power-stage", action="store_true", help="give ours inductance, a capacitor, a brake and diodes"
    )
    parser.add_argument("--training", action="store_true", help="time set, reset and summary, and not Newton")
    options = timing.start(parser)
    if options.training:
        training(options.device)
        return
    device = wp.get_device()
    ways = [(stepping, "cpu")]
    if device.is_cuda:
        ways = [(launching, options.device), (stepping, options.device), *ways]
    more = ["step µs", "step on the CPU µs"] * device.is_cuda
    timing.print_headings("Joints × worlds", "Load", "Limited", *timing.PAIR_HEADINGS, *more)
    for size in options.sizes:
        joints, worlds = map(int, size.split("x"))
        slots = joints * worlds
        pick, steps = np.arange(slots) % _DISTINCT, int(np.clip(2e6 // slots, 20, 1000))
        parameters = workload.parameters(joints) | (workload.power_stage(joints) if options.power_stage else {})
        for load, error in LOADS.items():
            motion = workload.Motion(
                *(part.astype(np.float32) for part in workload.motion(min(slots, _DISTINCT), error=error))
            )
            pipes = [Pipeline.from_parameters(parameters, worlds, place, statistics=False) for _, place in ways]
            contenders = (
                newton(joints, worlds, device),
                *(way(pipe) for (way, _), pipe in zip(ways, pipes, strict=True)),
            )
            peer, first, *others = timing.take_turns([partial(each.round, motion, pick, steps) for each in contenders])
            limited = f"{np.count_nonzero(pipes[0].outputs.limit) / slots:.0%}"
            cells = (*timing.pair_cells(first, peer), *map(timing.spread, others))
            timing.print_row(f"{joints} × {worlds}", load, limited, *cells)


if __name__ == "__main__":
    main()
