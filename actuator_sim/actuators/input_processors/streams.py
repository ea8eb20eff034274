"""Random numbers that are a function of a seed, a joint and a count, so that runs and resets repeat."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import warp as wp

from actuator_sim.parameters import Parameter

SEED = Parameter(
    "Equal seeds give equal runs. A second block of the same type and seed takes the next one.",
    default=0,
    kind=int,
    minimum=0,
    maximum=2**31 - 1,
    shared=True,
)


@wp.func
def generator(seed: int, stream: wp.uint32, count: int) -> wp.uint32:
    """Return the state for ``wp.randf`` and its kin for draw ``count`` of a stream."""
    return wp.rand_init(int(wp.rand_init(seed, int(stream))), count)


def is_random(part: Any) -> bool:
    """Return whether a part, or a class of them, draws from these streams."""
    return part.PARAMETERS.get("seed") is SEED


def separate_seeds(parts: Iterable[Any]) -> None:
    """Give a part the next free seed where an earlier one of its class has the same, and would draw alike."""
    taken = set()
    for part in filter(is_random, parts):
        while (type(part), part.seed) in taken:
            part.seed = (part.seed + 1) % 2**31
        taken.add((type(part), part.seed))


def streams(joints: wp.array[wp.uint32] | None, like: Any) -> Any:
    """Return each slot's stream: its entry of ``joints``, or else its own number in the per-slot array ``like``."""
    return wp.array(np.arange(len(like)), dtype=wp.uint32, device=like.device) if joints is None else joints
