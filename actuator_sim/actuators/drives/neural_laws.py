"""When a network runs, what it holds in between, and its tangent for the implicit solve.

A slot's state is one vector, its memory: the last sample's position, velocity, two targets and custom input; the effort
that it gave; that effort's slopes by position and by velocity, in implicit mode; then the history or recurrent state.
"""

# No postponed annotations here: Warp must evaluate the types of closures where they are defined.

from dataclasses import dataclass
from functools import cache
from typing import Any

import warp as wp

from actuator_sim.actuators.angles import nearest_turn
from actuator_sim.actuators.numeric import is_finite
from actuator_sim.codegen.networks.source import Lanes, compile_source
from actuator_sim.codegen.steps import Law

POSITION, VELOCITY, TARGET_POSITION, TARGET_VELOCITY, CUSTOM, EFFORT, STIFFNESS, DAMPING, HEAD = range(9)

MAX_SAMPLES = 16
"""In one step. Any further backlog is dropped."""
ROW_WIDTH = 5
"""A parameter row's columns: g₀, a, b, q₀ and v₀ of `tangent_force`."""
LEAST_PIVOT = 0.1
"""A network's slopes can be positive. They are shrunk together so that 1 − h·A·(a·h + b) stays above this."""


@wp.func
def _every_step() -> float:
    return 1.0


@wp.func
def _clock(wait: float, sample_time: float, driving: float, dt: float) -> tuple[float, float]:
    """Return the samples due now, and the time to the next [s], which is 0 only before the first."""
    if driving == 0.0:
        return 1.0, 0.0
    if wait == 0.0:
        return 1.0, wp.where(dt > 0.0, sample_time, 0.0)
    # A sample falls on the nearest tick, so that jitter at the network's own rate neither skips nor doubles one.
    left = wait - dt
    early = 0.5 * wp.min(dt, sample_time)
    if left > early:
        return 0.0, left
    samples = wp.floor((early - left) / sample_time) + 1.0
    if samples > float(MAX_SAMPLES):
        return float(MAX_SAMPLES), sample_time
    return samples, left + samples * sample_time


@wp.func
def resume(memory: Any, driving: float) -> Any:
    """Return the memory that a step starts from, or one entry of it."""
    if driving != 0.0:
        return memory
    return type(memory)(0.0)


@wp.func
def keep(before: Any, after: Any, effort: float, ticks: int, driving: float) -> Any:
    """Return the memory that a step leaves, or one entry of it."""
    # A NaN would stay in a recurrent state for ever.
    if driving == 0.0 or not is_finite(effort):
        return type(before)(0.0)
    if ticks == 0:
        return before
    return after


@wp.func
def _follow_wrap(sampled_position: float, position: float, continuous_joint: float) -> float:
    return nearest_turn(sampled_position, position, continuous_joint)


@wp.func
def _store_tangent(
    output: float,
    stiffness: float,
    damping: float,
    sampled_position: float,
    sampled_velocity: float,
    aiming: float,
    horizon: float,
    inverse_mass: float,
    slot: int,
    parameter_rows: wp.array2d[wp.float32],
) -> None:
    # With no position target there is no position error, wherever the joint goes.
    by_position = aiming * stiffness
    gain = horizon * inverse_mass * (by_position * horizon + damping)
    share = (1.0 - LEAST_PIVOT) / wp.max(gain, 1.0 - LEAST_PIVOT)
    parameter_rows[slot, 0] = output
    parameter_rows[slot, 1] = share * by_position
    parameter_rows[slot, 2] = share * damping
    parameter_rows[slot, 3] = sampled_position
    parameter_rows[slot, 4] = sampled_velocity


@wp.func
def tangent_force(
    q: wp.float64,
    qd: wp.float64,
    target_q: wp.float64,
    target_qd: wp.float64,
    feedforward: wp.float64,
    params: wp.array2d[wp.float32],
    i: int,
) -> wp.float64:
    """The network in the implicit solve: g₀ + a·(q − q₀) + b·(v − v₀), its tangent at the last sample."""
    by_position = wp.float64(params[i, 1]) * (q - wp.float64(params[i, 3]))
    return wp.float64(params[i, 0]) + by_position + wp.float64(params[i, 2]) * (qd - wp.float64(params[i, 4]))


EVERY_STEP = Law(_every_step, "samples")
CLOCK = Law(_clock, "samples", "wait")
KEEP_TANGENT = (Law(_follow_wrap, "sampled_position"), Law(_store_tangent))


@dataclass(frozen=True)
class NetworkLaws:
    """Both laws read ``samples``, and write ``output`` and ``memory``, whose type is ``memory_type``."""

    memory_type: Any
    step: Law
    linearise: Law
    """Also finds the tangent: ``stiffness`` and ``damping`` at ``sampled_position`` and ``sampled_velocity``."""


@cache
def network_laws(source: str, values: int, size: int) -> NetworkLaws:
    """Return the laws around the functions of ``source``, for a memory of ``size``."""
    Memory = wp.types.vector(size, wp.float32)
    Inputs = wp.types.vector(EFFORT, wp.float32)
    Weights = wp.array(dtype=Lanes)
    forward, pullback = compile_source(source, values, Memory)

    @wp.func(module="unique")
    def repeat(inputs: Inputs, before: Memory, samples: int, weights: Weights) -> Memory:
        memory = Memory(before)
        for _ in range(samples):
            for entry in range(EFFORT):
                memory[entry] = inputs[entry]
            memory = forward(memory, weights)
        return memory

    @wp.func(module="unique")
    def repeat_back(inputs: Inputs, before: Memory, samples: int, weights: Weights, seed: Memory) -> Memory:
        """Return the gradient by ``before``; after a sample, its first entries are that by ``inputs``."""
        gradient = Memory(seed)
        for later in range(samples):
            memory = repeat(inputs, before, samples - 1 - later, weights)
            for entry in range(EFFORT):
                memory[entry] = inputs[entry]
            gradient = pullback(memory, gradient, weights)
        return gradient

    @wp.func(module="unique")
    def advance(inputs: Inputs, before: Memory, samples: int, weights: Weights) -> Memory:
        return repeat(inputs, before, samples, weights)

    @wp.func_grad(advance)
    def advance_gradient(inputs: Inputs, before: Memory, samples: int, weights: Weights, seed: Memory):
        gradient = repeat_back(inputs, before, samples, weights, seed)
        by_inputs = Inputs()
        if samples > 0:
            for entry in range(EFFORT):
                by_inputs[entry] = gradient[entry]
                gradient[entry] = 0.0
        wp.adjoint[inputs] += by_inputs
        wp.adjoint[before] += gradient

    def law(with_slopes: bool) -> Law:
        @wp.func(module="unique")
        def sample(
            position: float,
            velocity: float,
            target_position: float,
            target_velocity: float,
            custom_input: float,
            memory: Memory,
            samples: float,
            ticks: int,
            driving: float,
            weights: Weights,
        ) -> tuple[float, Memory, float, float, float, float]:
            inputs = Inputs(position, velocity, target_position, target_velocity, custom_input)
            before = resume(memory, driving)
            after = advance(inputs, before, int(samples), weights)
            if wp.static(with_slopes):  # noqa: SIM102
                if samples > 0.0:
                    seed = Memory()
                    seed[EFFORT] = 1.0
                    slopes = repeat_back(inputs, before, int(samples), weights, seed)
                    after[STIFFNESS] = slopes[POSITION]
                    after[DAMPING] = slopes[VELOCITY]
            kept = keep(before, after, after[EFFORT], ticks, driving)
            return after[EFFORT], kept, after[STIFFNESS], after[DAMPING], after[POSITION], after[VELOCITY]

        tangent = ("stiffness", "damping", "sampled_position", "sampled_velocity")
        return Law(sample, "output", "memory", *(tangent if with_slopes else "_" * len(tangent)))

    return NetworkLaws(Memory, law(with_slopes=False), law(with_slopes=True))
