"""Turns a controller's messages into the node's own, and checks that an array is in the order that it is taken in."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from actuator_sim.config.schema import Config
from actuator_sim.errors import UserError, suggest
from actuator_sim.loop import wire
from actuator_sim.loop.commands import CHANNELS
from actuator_sim.loop.loop import Loop
from actuator_sim.offline.contents import Stream
from actuator_sim.report.output import listing

Handler = Callable[[bytes, int], None]

_FAR_BETTER = 3.0  # times less error, over the joints that another order moves
_LEAST_ERROR = 0.05  # rad, rad/s or N·m on average, under which any order is as good as another
_COMPARED = 1000  # states


def interfaces(config: Config) -> dict[str, Collection[str]]:
    """Return which of `CHANNELS` each joint's hardware takes: all, unless its group says."""
    return {
        joint: group.command_interfaces if group.declares_interfaces else CHANNELS
        for group in config.groups
        for joint in group.joints
    }


def array_joints(
    config: Config, stream: Stream, target: str, given: Sequence[str], served: Collection[str]
) -> list[str]:
    """Return the joint of each of an array's values: as ``given``, or else in the order of ``joints``.

    A shorter array is for the joints that take its ``target``, or for those that no other topic has ``served``.
    """
    joints, length = config.settings.joints, None
    for data in stream.samples.values():
        try:
            length = len(wire.read_array(data))
            break
        except wire.BadMessage:
            continue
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
    arrays = {}
    for count, data in stream.samples.items():
        try:
            if len(values := wire.read_array(data)) == len(names):
                arrays[count] = values
        except wire.BadMessage:
            continue
    counts, table = np.array(list(arrays), int), np.array(list(arrays.values())).reshape(-1, len(names))
    columns = [config.settings.joints.index(name) for name in names]
    errors = np.full((len(names), len(names)), math.nan)  # of each value against each joint
    for states, motion in motions.items():
        latest = np.searchsorted(stream.numbers, states.numbers[list(states.samples)]) - 1
        rows = np.flatnonzero(np.isin(latest, counts))
        rows = rows[:: len(rows) // _COMPARED + 1]
        asked = table[np.searchsorted(counts, latest[rows])]
        for place, column in enumerate(columns):
            miss = asked - motion[CHANNELS.index(target), rows, column, None]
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
    errors = np.nan_to_num(errors[np.ix_(known, known)], nan=wire.LARGEST)
    order = linear_sum_assignment(errors - 0.1 * _LEAST_ERROR * np.eye(len(known)))[1]  # a tie moves nothing
    if not len(moved := np.flatnonzero(order != np.arange(len(order)))):
        return None
    taken, best = errors[moved, moved].mean(), errors[moved, order[moved]].mean()
    better = np.array(names, object)
    better[known] = better[known[order]]
    return (list(better), taken, best) if taken > max(_LEAST_ERROR, _FAR_BETTER * best) else None


def array_handler(loop: Loop, target: str, names: Sequence[str]) -> Handler:
    """Return what hands the loop an array whose values are the ``target`` of the joints of these ``names``."""
    joints, channel = list(loop.settings.joints), CHANNELS.index(target)
    if list(names) == joints:
        return lambda data, now: loop.on_command(data, now, channel)
    places = [list(names).index(joint) for joint in joints] if set(joints) <= set(names) else None
    array, named = wire.ArrayWriter(len(joints)), wire.JointStateWriter(names, (target,))

    def hand(data: bytes, now: int) -> None:
        if len(values := wire.read_array(data)) != len(names):
            raise wire.BadMessage(f"not {len(names)} values")
        if places:
            loop.on_command(array.message(values[places]), now, channel)
        else:
            getattr(named, target)[:] = values
            loop.on_command(named.message(0), now)

    return _counting(loop, f"{target}_commands", hand)


def setpoint_handler(loop: Loop, config: Config) -> Handler:
    """Return what hands the loop a trajectory controller's setpoint, less the targets that the hardware never gets."""
    taken = interfaces(config)
    layout: wire.JointStateLayout | None = None
    writer, kept = wire.JointStateWriter([]), list[tuple[NDArray[np.float64], NDArray[np.float64], list[bool]]]()

    def hand(data: bytes, now: int) -> None:
        nonlocal layout, writer, kept
        message = wire.setpoint_message(data)
        if layout is None or layout.load(message) is None:
            found = wire.JointStateLayout(message)
            if any(len(values) not in (0, len(found.names)) for values in found.arrays):
                raise wire.BadMessage("an array's length differs from the number of names")
            layout, writer, kept = found, wire.JointStateWriter(found.names, CHANNELS), []
            for channel, values in zip(CHANNELS, layout.arrays, strict=True):
                getattr(writer, channel)[:] = math.nan
                wanted = [channel in taken.get(name, ()) for name in layout.names]
                kept += [(getattr(writer, channel), values, wanted)] if len(values) else []
        for target, values, wanted in kept:
            np.copyto(target, values, where=wanted)
        loop.on_command(writer.message(0), now)

    return _counting(loop, "controller_state", hand)


def _counting(loop: Loop, name: str, hand: Handler) -> Handler:
    def handler(data: bytes, now: int) -> None:
        try:
            hand(data, now)
        except wire.BadMessage as cause:
            loop.dropped[f"{name}: {cause}"] += 1

    return handler
