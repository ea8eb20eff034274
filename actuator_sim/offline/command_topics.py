"""Decodes a controller's own messages, and checks that an array is in the order that it is taken in."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from actuator_sim.config.schema import Config
from actuator_sim.errors import UserError, suggest
from actuator_sim.loop.decoders import read_array
from actuator_sim.loop.routes import LARGEST, Array, BadMessage
from actuator_sim.loop.topics import FIELDS
from actuator_sim.offline.contents import Stream
from actuator_sim.report.output import listing

_FAR_BETTER = 3.0  # times less error, over the joints that another order moves
_LEAST_ERROR = 0.05  # rad, rad/s or N·m on average, under which any order is as good as another
_COMPARED = 1000  # states


def interfaces(config: Config) -> dict[str, Collection[str]]:
    """Return which of `FIELDS` each joint's hardware takes: all, unless its group says."""
    return {**dict.fromkeys(config.settings.joints, FIELDS), **config.command_interfaces()}


def _arrays(stream: Stream) -> Iterator[tuple[int, Array]]:
    for count, data in stream.samples.items():
        with suppress(BadMessage):
            yield count, read_array(data)


def array_joints(
    config: Config, stream: Stream, target: str, given: Sequence[str], served: Collection[str]
) -> list[str]:
    """Return the joint of each of an array's values: as ``given``, or else in the order of ``joints``.

    A shorter array is for the joints that take its ``target``, or for those that no other topic has ``served``.
    """
    joints, length = config.settings.joints, next((len(values) for _, values in _arrays(stream)), None)
    if given:
        if len(given) != length or len(set(given)) < len(given):
            raise UserError(f"--commands {stream.topic}: name a different joint for each of its {length} values")
        if set(joints).isdisjoint(given):
            raise UserError(f"--commands {stream.topic}: no joint is named {given[0]}. {suggest(given[0], joints)}")
        return list(given)
    takers = [joint for joint, taken in interfaces(config).items() if target in taken]
    for some in (joints, takers, set(joints).difference(served), set(takers).difference(served)):
        if len(some) == length:
            return [joint for joint in joints if joint in some]
    raise UserError(
        f"{stream.topic} holds {length}, not {len(joints)} values, one for each of 'joints'. "
        f"Name its joints: --commands {stream.topic}:{target}:JOINT,JOINT"
    )


def check_order(
    config: Config, stream: Stream, target: str, names: Sequence[str], motions: Mapping[Stream, NDArray[np.float64]]
) -> None:
    """Raise an error if the robot follows an array far better in another order than that of ``names``."""
    arrays = {count: values for count, values in _arrays(stream) if len(values) == len(names)}
    counts, table = np.array(list(arrays), int), np.array(list(arrays.values())).reshape(-1, len(names))
    columns = [config.settings.joints.index(name) for name in names]
    errors = np.full((len(names), len(names)), math.nan)  # of each value against each joint
    for states, motion in motions.items():
        latest = np.searchsorted(stream.numbers, states.numbers[list(states.samples)]) - 1
        rows = np.flatnonzero(np.isin(latest, counts))
        rows = rows[:: len(rows) // _COMPARED + 1]
        asked = table[np.searchsorted(counts, latest[rows])]
        for place, column in enumerate(columns):
            miss = asked - motion[FIELDS.index(target), rows, column, None]
            if target == "position" and names[place] in config.settings.continuous_joints:
                miss -= math.tau * np.rint(miss / math.tau)
            if len(miss := miss[np.isfinite(miss).all(axis=1)]):
                errors[:, place] = np.abs(miss).mean(axis=0)
    if found := better_order(errors, names):
        better, taken, best = found
        raise UserError(
            f"{stream.topic} does not seem to be in the order {listing(names, 32)}: the joints' {target} misses it by "
            f"{taken:.2g} on average, and by {best:.2g} in another order. Say which order is right, as in "
            f"--commands {stream.topic}:{target}:{','.join(better)}"
        )


def better_order(errors: NDArray[np.float64], names: Sequence[str]) -> tuple[list[str], float, float] | None:
    """Return each value's joint in a far better order, if there is one, and the mean errors as it is and then.

    ``errors`` has a row for each value and a column for each joint.
    """
    from scipy.optimize import linear_sum_assignment  # which takes as long to import as a short replay to run

    known = np.flatnonzero(np.isfinite(np.diag(errors)))
    errors = np.nan_to_num(errors[np.ix_(known, known)], nan=LARGEST)
    order = linear_sum_assignment(errors - 0.1 * _LEAST_ERROR * np.eye(len(known)))[1]  # a tie moves nothing
    if not len(moved := np.flatnonzero(order != np.arange(len(order)))):
        return None
    taken, best = errors[moved, moved].mean(), errors[moved, order[moved]].mean()
    better = np.array(names, object)
    better[known] = better[known[order]]
    return (list(better), taken, best) if taken > max(_LEAST_ERROR, _FAR_BETTER * best) else None
