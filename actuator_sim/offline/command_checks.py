"""Looks for problems in samples of recorded commands: a second publisher, other units, states in another order."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from actuator_sim.errors import UserError
from actuator_sim.loop.decoders import JointStateDecoder, JointStateLayout, read_array
from actuator_sim.loop.routes import Array, BadMessage, JointArrays
from actuator_sim.offline.command_topics import better_order
from actuator_sim.offline.contents import AWAY, Stream
from actuator_sim.offline.stamps import SECOND, Times
from actuator_sim.report.output import listing

_BODY = 12  # bytes of a message before it, which hold the stamp if there is one
_LEAST, _MOST = 3, 16  # commands of one body that must intrude, and that are looked at
_BRIEFLY = SECOND // 10  # for which an intruding command holds, at most
_MINORITY = 0.4
_COMPARED = 200  # states
_TOO_FAR = 10  # times as far from zero as the joint ever is

Handler = Callable[[bytes, int], None]
"""Takes a message at a time [ns]."""


def intruding_body(stream: Stream, recorded: Times, is_array: bool) -> bytes | None:
    """Return the body of a command that keeps breaking into a faster stream of quite other ones."""

    def values(count: int) -> Array:
        data = stream.samples[count]
        return read_array(data) if is_array else np.concatenate(JointStateLayout(data).arrays)

    def intrudes(count: int) -> bool:
        with suppress(KeyError, BadMessage):
            before, own, after = (values(count + step) for step in (-1, 0, 1))
            size = min(len(before), len(own), len(after))
            leap, drift = (np.abs(other[:size] - before[:size]).max(initial=0) for other in (own, after))
            held = np.diff(recorded[stream.numbers[count : count + 2]])[0]
            return bool(leap > max(AWAY, 4 * drift) and held < _BRIEFLY)
        return False

    for body, times in Counter(data[_BODY:] for data in stream.samples.values()).most_common(2):
        if _LEAST <= times < _MINORITY * len(stream.samples):
            counts = [count for count, data in stream.samples.items() if data[_BODY:] == body]
            if sum(map(intrudes, counts := counts[:: len(counts) // _MOST + 1])) >= max(_LEAST, len(counts) / 2):
                return body
    return None


def without(body: bytes, handler: Handler) -> Handler:
    """Return a handler that ignores commands with this body, unless nothing else comes between two of them."""
    repeated = False

    def hand(data: bytes, now: int) -> None:
        nonlocal repeated
        is_it = data[_BODY:] == body
        if repeated or not is_it:
            handler(data, now)
        repeated = is_it

    return hand


def doubts(stream: Stream, joints: Sequence[str], motions: Mapping[Stream, Array], nameless: bool) -> Iterator[str]:
    """Yield notes on a JointState topic's target positions. Raise an error if ``nameless`` states do not fit them."""
    decode = JointStateDecoder().decode
    for states, motion in motions.items():
        stride = len(states.samples) // _COMPARED + 1
        latest = np.searchsorted(stream.numbers, states.numbers[list(states.samples)][::stride]) - 1
        targets = np.array([_targets(decode, stream.samples.get(count, b""), joints) for count in latest.tolist()])
        reach, asked = np.fmax.reduce(np.abs(motion[0])), np.fmax.reduce(np.abs(targets))
        if (far := (asked > np.maximum(math.tau, _TOO_FAR * reach)) & (reach > 0)).any():
            names = listing(np.array(joints, object)[far])
            yield f"the targets of {names} on {stream.topic} lie far beyond all their positions: are they in degrees?"
        if nameless:
            misses = np.ma.masked_invalid(np.abs(motion[0, ::stride, :, None] - targets[:, None, :]))
            if found := better_order(misses.mean(axis=0).filled(math.nan), joints):
                raise UserError(
                    f"{states.topic} has no joint names, and follows {stream.topic} far better in another order than "
                    f"that of 'joints'. List them as it does: {', '.join(found[0])}"
                )


def _targets(decode: Callable[[bytes], JointArrays], command: bytes, joints: Sequence[str]) -> list[float]:
    try:
        layout = decode(command)
    except BadMessage:
        return [math.nan] * len(joints)
    given = dict(zip(layout.names or joints, layout.arrays[0], strict=False))
    return [given.get(joint, math.nan) for joint in joints]
