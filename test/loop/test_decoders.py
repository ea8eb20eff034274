"""The decoders against rclpy's own. For a long run: FUZZ_ROUNDS=6000 pytest -s test/loop/test_decoders.py"""

import os
import random
import struct
import tracemalloc
from collections import Counter

import cdr
import numpy as np
import pytest
from cdr import JOINTS, NAMES, bits, numbers

pytest.importorskip("rclpy", reason="rclpy is not installed")

from rclpy.serialization import deserialize_message, serialize_message
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64, Float64MultiArray

from actuator_sim.loop import decoders
from actuator_sim.loop.routes import LARGEST, BadMessage, Match, Router, copy

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 150))


def encoding(rng):
    return {"order": rng.choice("<>"), "padding": rng.choice([bytes, rng.randbytes])}


def damaged(rng, data):
    data, place = bytearray(data), rng.randrange(len(data))
    match rng.randrange(6):
        case 0:
            del data[place:]
        case 1:
            data[place] ^= 1 << rng.randrange(8)
        case 2:
            data[place] = rng.choice([0, 1, 2, 4, 8, 255])
        case 3:
            data[place:place] = rng.randbytes(rng.choice([1, 4, 8]))
        case 4:
            data[place : place + 4] = rng.randbytes(4)
        case 5:
            data += rng.randbytes(rng.randrange(1, 9))
    return bytes(data)


class Reader:
    """A router whose routes copy each full array into a row of ``table``, as the loop's readers do."""

    def __init__(self):
        self.table, self.router = np.zeros((3, len(JOINTS))), Router(JOINTS, self._plan)
        self.decode = decoders.JointStateDecoder().decode

    def _plan(self, state, names):
        match = Match(names, self.router.joints)
        return [
            match.copier(*pair) for pair in zip(state.arrays, self.table, strict=True) if len(pair[0]) == len(names)
        ]

    def agrees(self, data):
        """Return whether the message is taken, after checking all that was read against rclpy."""
        self.table[:] = 7
        try:
            plans = self.router.find(state := self.decode(data))
        except BadMessage:
            return False  # rclpy is not asked: a damaged length can make it allocate gigabytes
        copy(plans)
        message, expected = deserialize_message(data, JointState), np.full_like(self.table, 7)
        arrays = (message.position, message.velocity, message.effort)
        assert state.stamp == message.header.stamp.sec * 10**9 + message.header.stamp.nanosec, data
        assert state.names == message.name, data
        assert list(map(bits, state.arrays)) == list(map(bits, arrays)), data
        assert state.is_ordinary() == all(abs(x) < LARGEST for x in (*arrays[0], *arrays[1])), data
        for row, values in zip(expected, arrays, strict=True):
            for name, value in zip(message.name, values, strict=False):
                if name in JOINTS and len(values) == len(message.name):
                    row[JOINTS.index(name)] = value
        np.testing.assert_array_equal(self.table, expected)
        return True


def test_joint_states_are_read_as_rclpy_reads_them():
    rng, remembering, counts = random.Random(0), Reader(), Counter()
    for _ in range(ROUNDS):
        names, frame = rng.sample(NAMES, rng.randint(1, 6)), rng.randrange(12)
        sizes = [rng.choice([len(names), len(names), 0, rng.randrange(8)]) for _ in range(3)]
        for _ in range(6):  # of one length mostly, which is where a remembered layout could be mistaken
            for shuffled in (names, sizes):
                if rng.random() < 0.3:
                    rng.shuffle(shuffled)
            stamp, frame_id = rng.randrange(-(2**31) * 10**9, 2**31 * 10**9), "".join(rng.choices("xy", k=frame))
            data = cdr.joint_state(names, *(numbers(rng, size) for size in sizes), stamp, frame_id, **encoding(rng))
            for whole in (data, serialize_message(deserialize_message(data, JointState))):
                assert remembering.agrees(whole) and Reader().agrees(whole)
            counts["whole"] += 2
            for _ in range(6):
                bad = damaged(rng, data if rng.random() < 0.8 else damaged(rng, data) or data)
                taken = remembering.agrees(bad)
                assert taken == Reader().agrees(bad), bad
                counts["damaged, read" if taken else "damaged, refused"] += 1
    print(counts)
    assert min(counts.values()) > ROUNDS


def test_the_small_messages_are_read_as_rclpy_reads_them():
    rng, counts = random.Random(1), Counter()
    for _ in range(ROUNDS * 3):
        options, values = encoding(rng), numbers(rng, rng.randrange(5))
        clock = cdr.Cdr(**options).put("i", rng.randrange(2**31 - 5)).put("I", rng.randrange(10**9))
        cases = [
            (cdr.array(values, rng.sample(NAMES, rng.randrange(3)), **options), decoders.read_array, Float64MultiArray),
            (cdr.scalar("d", numbers(rng, 1)[0], **options), decoders.read_float, Float64),
            (cdr.scalar("?", rng.random() < 0.5, **options), decoders.read_bool, Bool),
            (bytes(clock), decoders.read_clock, Clock),
        ]
        for whole, read, kind in cases:
            for data in (whole, damaged(rng, whole), damaged(rng, whole)):
                try:
                    value = read(data)
                except BadMessage:
                    assert data is not whole
                    counts["refused"] += 1
                    continue
                message = deserialize_message(data, kind)
                if kind is Clock:
                    assert value == min(max(message.clock.sec * 10**9 + message.clock.nanosec, 0), 2**31 * 10**9 - 1)
                else:
                    assert bits(value) == bits(message.data), data
                counts["read"] += 1
    print(counts)
    assert min(counts.values()) > ROUNDS


def test_every_truncation_is_refused():
    data, reader = cdr.joint_state(JOINTS, *np.ones((3, 6))), Reader()
    assert reader.agrees(data) and not any(reader.agrees(data[:size]) for size in range(len(data)))


def test_messages_past_the_limits_are_refused_unread():
    header = cdr.joint_state([])[:20]
    with pytest.raises(BadMessage, match="larger than 1 MiB"):
        decoders.JointStateLayout(header + bytes(decoders.MAX_MESSAGE))
    with pytest.raises(BadMessage, match="more than 8192 names"):
        decoders.JointStateLayout(header + struct.pack("<I", 2**32 - 1))
    with pytest.raises(BadMessage, match="more than 32 dimensions"):
        decoders.read_array(cdr.array([1.0], ["x"] * 33))


@pytest.mark.parametrize(("length", "count"), [(8, 1500), (100_000, 100)])
def test_a_flood_of_new_names_takes_bounded_memory(length, count):
    reader = Reader()
    tracemalloc.start()
    for number in range(count):
        reader.router.find(reader.decode(cdr.joint_state([f"{number:0{length}}"], [0.0])))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < (2e6 if length < 100 else 2e7) and len(reader.router.strangers) <= 256


def test_a_frame_id_that_keeps_changing_is_one_layout():
    decode = Reader().decode
    states = [decode(cdr.joint_state("ab", [1, 2], frame=f"{number:05}")) for number in range(50)]
    assert all(state is states[0] for state in states)
