"""The first reading takes many messages at once, and finds what it would in one after another."""

import random
from contextlib import suppress

import cdr
import numpy as np
import pytest

from actuator_sim.loop.decoders import JointStateDecoder, JointStateLayout
from actuator_sim.loop.routes import BadMessage
from actuator_sim.offline import contents
from actuator_sim.offline.layout_groups import joint_state_groups

JOINTS = ["a", "b"]


def mixed(seed, count=600):
    """Return JointStates of several layouts and both byte orders. Some rest, repeat, or are cut short."""
    rng, found = random.Random(seed), []
    for _ in range(count):
        names = rng.choice([JOINTS, JOINTS, JOINTS, ["b", "a"], ["a", "c"], ["c"], []])
        size = len(names) or 2
        moving, resting = [cdr.numbers(rng, size) for _ in range(3)], [[1.0] * size, [0.0] * size, [-0.0] * size]
        arrays = rng.choice([moving, moving, resting, [[0.0] * size] * 3])[: rng.choice([1, 2, 2, 2, 3])]
        options = {"order": rng.choice("<<<>"), "padding": rng.randbytes, "frame": rng.choice(["", "", "base"])}
        data = cdr.joint_state(names, *arrays, stamp=rng.randrange(-(10**18), 2 * 10**18), **options)
        found += [data[: rng.randrange(len(data))] if rng.random() < 0.1 else data] * rng.choice([1, 1, 2])
    return found


@pytest.mark.parametrize("seed", range(3))
def test_states_read_together_equal_those_read_alone(seed):
    messages, alone, together = mixed(seed), {}, {}
    for number, data in enumerate(messages):
        with suppress(BadMessage):
            state = JointStateLayout(data)
            alone[number] = state.names, state.stamp, [cdr.bits(values) for values in state.arrays]
    for layout, numbers, stamps, arrays in joint_state_groups(JointStateDecoder(), messages):
        for row, number in enumerate(numbers):
            together[number] = layout.names, stamps[row], [cdr.bits(values[row]) for values in arrays]
    assert together == alone and 0 < len(alone) < len(messages)


def test_streams_do_not_depend_on_how_many_messages_are_read_at_once(monkeypatch):
    rng = random.Random(0)
    messages = [(rng.choice(["s", "s", "s", "c", "o"]), time, data) for time, data in enumerate(mixed(0, 1000))]
    monkeypatch.setattr(contents, "WINDOW", 4)

    def read(piece):
        monkeypatch.setattr(contents, "_PIECE", piece)
        streams, recorded = contents.read_streams(messages, JOINTS, ["s"], ["c"], ["s", "c"])
        assert any(one.intrusions.any() for one in streams) and any(one.stride > 2 for one in streams)
        return recorded.tolist(), [(vars(one), one.motion(JOINTS).tobytes()) for one in streams]

    assert read(1) == read(37) == read(2048)


def test_a_long_stream_keeps_whole_windows_that_are_spread_evenly(monkeypatch):
    monkeypatch.setattr(contents, "WINDOW", 4)
    messages = [("s", count, cdr.joint_state(["b", "a"], [-count, count])) for count in range(250)]
    (stream,), _ = contents.read_streams(messages, JOINTS, ["s"], [], ["s"])
    kept = [count for count in range(250) if count % 16 < 4]
    assert list(stream.samples) == kept
    assert np.array_equal(stream.motion(JOINTS)[0], np.outer(kept, [1, -1]))
