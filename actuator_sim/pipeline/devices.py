"""Chooses a pipeline's device. ``auto`` takes a GPU only after a trial beside the CPU.

The trial builds the set-up on each device and throws both copies away, so a user's class is constructed three times.
"""

from __future__ import annotations

import gc
import statistics
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from actuator_sim.codegen.kernel_cache import despite_cache_problems
from actuator_sim.errors import ConfigError
from actuator_sim.flags import Status
from actuator_sim.pipeline.layout import JOINT_SIGNALS
from actuator_sim.pipeline.runner import LOG

if TYPE_CHECKING:
    from actuator_sim.pipeline.pipeline import Pipeline

Build = Callable[..., "Pipeline"]
"""Returns a new pipeline, given the name of its device and whether it is ``staged``."""

SHARE_OF_PERIOD = 0.1
"""The most that a GPU's tick may take of 1/``rate``, for one world in real time."""
TOLERANCE = 1e-3
"""By how much a result may differ from the CPU's, as a share of the largest of its kind. Devices round differently."""
_FLOOR = 1e-4  # in each result's own unit, for results that are 0 but for rounding
_TICKS = 16  # in a round
_PATTERNS = 7  # of inputs, which the worlds take in turn: with more, rounding would tip some threshold in a large batch
# For each round, the inputs' spread [rad, rad/s, N·m, A], and its least step [s]. They grow until every limit acts.
# The long steps move charge and heat, and let commands through long delays.
_ROUNDS = ((0.01, 0), (0.1, 0), (0.1, 0.25), (1, 0), (1, 0.25), (3, 0), (10, 0), (30, 0), (300, 0), (1, 0), (1, 0))
_RESET_ROUND, _BAD_INPUT_ROUND = len(_ROUNDS) - 2, len(_ROUNDS) - 1


def find_gpu() -> Any:
    """Return the GPU that ``auto`` tries, or ``None``."""
    return wp.get_preferred_device() if wp.is_cuda_available() else None


def choose(name: str, worlds: int, offline: bool, build: Build) -> tuple[Any, bool]:
    """Return the Warp device for ``auto``, ``cpu``, ``cuda`` or ``cuda:N``, and whether a pipeline on it is staged."""
    despite_cache_problems(wp.init)
    if name != "auto":
        device = _named(name)
        return device, device.is_cuda
    cpu, gpu = wp.get_device("cpu"), find_gpu()
    if gpu is None:
        return cpu, False
    if offline and worlds == 1:
        LOG.info("device auto takes the CPU: it is quicker for one world than %s", gpu)
        return cpu, False
    passed = _passes(build("cpu"), lambda: build(str(gpu), staged=True), gpu)
    gc.collect()  # so that the trial's memory is not freed in the middle of a real tick
    return (gpu, True) if passed else (cpu, False)


def _named(name: str) -> Any:
    try:
        return wp.get_device(name)
    except (ValueError, RuntimeError):
        found = ", ".join(map(str, wp.get_devices()))
        reason = "it is unknown"
        if name.startswith("cuda"):
            toolkit = wp.get_cuda_toolkit_version()
            needs = f"needs an NVIDIA driver for CUDA {toolkit[0]} or later" if toolkit else "was built without CUDA"
            reason = f"there is no such CUDA GPU, or no driver for it (this Warp {needs})"
        raise ConfigError(f"device: {name!r} cannot be used: {reason}. Allowed here: auto, {found}") from None


def _passes(reference: Pipeline, build_candidate: Callable[[], Pipeline], gpu: Any) -> bool:
    """Return whether the candidate is right and quick enough, and log why."""
    ticks: list[tuple[float, float]] = []

    def typical() -> tuple[float, float]:
        """Return the candidate's time for a tick [s], and the time that it must beat."""
        on_cpu, on_gpu = map(statistics.median, zip(*ticks, strict=True))
        return on_gpu, SHARE_OF_PERIOD / reference.config.settings.rate if reference.worlds == 1 else on_cpu

    try:
        candidate = build_candidate()
        for number in range(len(_ROUNDS)):
            ticks.append((_run_round(reference, number), _run_round(candidate, number)))
            if difference := _difference(_results(reference), _results(candidate)):
                LOG.warning("device auto takes the CPU: %s disagrees with it on %s", gpu, difference)
                return False
            tick, limit = typical()
            if len(ticks) >= 3 and tick > 3 * limit:  # more rounds would only hold up the start
                break
    except Exception as error:  # Warp's compiler, the driver and users' classes can raise anything
        LOG.warning("device auto takes the CPU: the trial of %s failed: %s: %.500s", gpu, type(error).__name__, error)
        return False
    bound = f"{'a tenth of the period is' if reference.worlds == 1 else 'the CPU takes'} {limit * 1e6:.0f} µs"
    verdict = f"{gpu}: it agrees with the CPU, and" if tick < limit else f"the CPU: on {gpu}"
    LOG.info("device auto takes %s a tick takes %.0f µs, where %s", verdict, tick * 1e6, bound)
    return tick < limit


def _run_round(pipeline: Pipeline, number: int) -> float:
    """Run ticks on the inputs of the round of this number, and return the time that one took [s]."""
    random, inputs = np.random.default_rng(number), pipeline.inputs
    spread, least_step = _ROUNDS[number]

    def fill(array: NDArray[Any], draw: Callable[[tuple[int, int]], NDArray[Any]]) -> None:
        array[:] = draw((_PATTERNS, array.shape[1]))[np.arange(len(array)) % _PATTERNS]

    bad_input = number == _BAD_INPUT_ROUND
    for array in (*(getattr(inputs, name) for name in JOINT_SIGNALS), *pipeline.custom_inputs.values()):
        fill(
            array,
            lambda shape: np.where(random.random(shape) < 0.2 * bad_input, np.nan, random.normal(0, spread, shape)),
        )
    fill(inputs.load_current, lambda shape: random.uniform(0, spread, shape))
    fill(inputs.charger_connected, lambda shape: random.random(shape) < 0.25)
    bits = [0, Status.NO_VELOCITY, Status.DAMP, Status.LIMP, Status.STALE] if bad_input else [0]
    fill(inputs.status, lambda shape: random.choice(bits, shape))
    if number == _RESET_ROUND:
        pipeline.reset(np.arange(pipeline.worlds) % 2 == 0)
        pipeline.write_gain("kp", random.uniform(1, 20, len(pipeline.joint_names)))
    dt, start = max(1 / pipeline.config.settings.rate, least_step), time.perf_counter()
    for _ in range(_TICKS):
        pipeline.step(dt)
    pipeline.flush()
    return (time.perf_counter() - start) / _TICKS


def _results(pipeline: Pipeline) -> dict[str, NDArray[Any]]:
    """Return the outputs, and any statistics."""
    owners = ("joint", "battery", "world") if pipeline.options.statistics else ()
    sums = {f"{owner} {key}": one for owner in owners for key, one in pipeline.statistics.total.read(owner).items()}
    return pipeline.snapshot() | sums


def _difference(expected: Mapping[str, NDArray[Any]], found: Mapping[str, NDArray[Any]]) -> str | None:
    """Return the first result that differs, with both values. Flags and counts must be equal."""
    for name, right in expected.items():
        if right.dtype.kind == "f":
            margin = _FLOOR + TOLERANCE * np.abs(right[np.isfinite(right)]).max(initial=0)
            wrong = ~np.isclose(found[name], right, rtol=0, atol=margin, equal_nan=True)
        else:
            wrong = found[name] != right
        if wrong.any():
            return f"{name} ({found[name][wrong][0]:.6g} for {right[wrong][0]:.6g})"
    return None
