"""Sorts messages by their layout, so that those of each can be read as one array."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from actuator_sim.loop.decoders import JointStateDecoder, JointStateLayout
from actuator_sim.loop.routes import Array, BadMessage


def alike(
    load: Callable[[bytes], Any], messages: Sequence[bytes], refuse: Callable[[BadMessage], None]
) -> Iterator[tuple[tuple[Any, ...], NDArray[np.intp], NDArray[np.uint8]]]:
    """Yield, for each layout among some messages, what is built on it, their numbers, and a row of bytes for each.

    ``load`` must return a tuple that starts with a message's layout, or raise `BadMessage`.
    """
    sizes = list(map(len, messages))
    for size in (distinct := set(sizes)):
        numbers = np.flatnonzero(np.equal(sizes, size)) if len(distinct) > 1 else np.arange(len(sizes))
        some = [messages[number] for number in numbers.tolist()] if len(distinct) > 1 else messages
        rows = np.frombuffer(b"".join(some), np.uint8).reshape(len(some), size)
        while len(numbers):
            try:
                built = load(messages[numbers[0]])
            except BadMessage as cause:
                refuse(cause)
                numbers, rows = numbers[1:], rows[1:]
                continue
            shapes = rows[:, built[0].shape]
            if (same := (shapes == shapes[0]).all(axis=1)).all():
                yield built, numbers, rows
                break
            yield built, numbers[same], rows[same]
            numbers, rows = numbers[~same], rows[~same]


def joint_state_groups(
    decoder: JointStateDecoder, messages: Sequence[bytes]
) -> Iterator[tuple[JointStateLayout, NDArray[np.intp], NDArray[np.int64], list[Array]]]:
    """Yield each layout among some JointStates, with their numbers, stamps [ns] and arrays. Bad ones are left out."""
    for (found,), numbers, rows in alike(lambda data: (decoder.decode(data),), messages, lambda _: None):
        layout = cast(JointStateLayout, found)
        yield layout, numbers, *layout.read_rows(rows)
