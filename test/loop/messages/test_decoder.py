"""Mapped fields against what rosbags serialised, wherever strings and sequences have moved them."""

import random

import numpy as np
import pytest
from setups import ON_CELLS

pytest.importorskip("rosbags", reason="rosbags is not installed")
from bench_messages import FIXED, VARYING, A, B, command, drive, lookup, random_drive, report, serialise, state

from actuator_sim.config.load import load
from actuator_sim.errors import ConfigError
from actuator_sim.loop.decoders import JointStateDecoder
from actuator_sim.loop.messages.decoder import MappedDecoder
from actuator_sim.loop.messages.definitions import fit_message
from actuator_sim.loop.routes import BadMessage
from actuator_sim.offline.mapped_messages import Converter, converted_decoder

FIELD = {
    "position": "angle",
    "velocity": "speed",
    "effort": "torque",
    "kp": "stiffness",
    "kd": "damping",
    "enabled": "mode",
}


def fitted(mapping, block, **changes):
    messages = load(ON_CELLS | {"messages": {**mapping, block: mapping[block] | changes}}).messages
    return fit_message(getattr(messages, block), messages, "ab", lookup)


def decoder(mapping, block, **changes):
    return MappedDecoder(fitted(mapping, block, **changes), ["a", "b"]).decode


def plain(arrays):
    return arrays.names, {key: values.tolist() for key, values in arrays.values.items()}


def expected(drives):
    return list(drives), {key: [getattr(one, field) for one in drives.values()] for key, field in FIELD.items()}


def random_report(rng):
    names = rng.sample(["a", "b", "c", "ab", "膝", "left_wheel"], rng.randrange(1, 5))
    drives = {name: random_drive(rng) for name in names}
    texts = {"note": "n" * rng.randrange(9), "frame": "f" * rng.randrange(5), "codes": rng.randrange(4)}
    return drives, report(rng.randrange(1, 2 * 10**18), drives, **texts)


def test_slots_put_a_nameless_command_in_the_order_of_the_joints():
    rng, decode = random.Random(1), decoder(FIXED, "commands")
    for _ in range(100):
        message = command(*(random_drive(rng) for _ in range(3)))
        arrays = decode(serialise(message, rng.random() < 0.5))
        assert plain(arrays) == expected({"a": message.drives[A], "b": message.drives[B]}) and arrays.stamp == 0


def test_fields_are_found_behind_any_strings_and_sequences_one_by_one_and_in_bulk():
    rng, decode, again = random.Random(2), decoder(VARYING, "commands"), converted_decoder("ab")
    sent = [random_report(rng) for _ in range(1500)]  # many have one size and another layout
    wire = [serialise(message, rng.random() < 0.8) for _, message in sent]
    converted = Converter(fitted(VARYING, "commands"), "ab", pytest.fail).convert(wire)
    for (drives, message), data, standard in zip(sent, wire, converted, strict=True):
        stamp = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
        assert plain(decode(data)) == plain(again(standard)) == expected(drives)
        assert decode(data).stamp == JointStateDecoder().decode(standard).stamp == stamp


def test_damaged_bytes_are_refused_or_read_and_never_raise_anything_else():
    rng, decode, refused = random.Random(3), decoder(VARYING, "commands"), []
    converter = Converter(fitted(VARYING, "commands"), "ab", refused.append)
    for _ in range(1500):
        data = bytearray(serialise(random_report(rng)[1]))
        for _ in range(rng.randrange(3)):
            data[rng.randrange(len(data))] = rng.choice([0, 1, 255, rng.randrange(256)])
        data = bytes(data[: rng.choice([len(data), rng.randrange(len(data))])])
        (converted,) = converter.convert([data])
        try:
            with np.errstate(all="ignore"):
                decode(data)
        except BadMessage:
            assert not converted
        else:
            assert converted or "longer than" in str(refused[-1])
    assert 700 < len(refused) < 1400


def test_factors_lists_of_fields_and_a_mapped_stamp():
    decode = decoder(
        FIXED,
        "states",
        position=["drives[3].angle * 2", "volts", "drives[2].angle * -0.5"],
        effort="drives[].heat * 0.1",
    )
    arrays = decode(serialise(state(2**32 - 1, drive(3.0, 1.0, heat=-70), drive(5.0, 2.0, heat=20))))
    assert plain(arrays)[1] == {"position": [-1.5, 0.0], "velocity": [1.0, 2.0], "effort": [-7.0, 2.0]}
    assert arrays.stamp == (2**32 - 1) * 10**6
    assert not decode(serialise(state(1, drive(np.inf)))).is_ordinary() and decode(serialise(state(1))).is_ordinary()


def test_an_empty_sequence_is_absent_and_a_short_one_is_refused():
    decode = decoder(VARYING, "states", names="")
    assert plain(decode(serialise(report(5, {"x": drive(1.0), "y": drive(2.0)}, efforts=[])))) == (
        ["a", "b"],
        {"position": [1.0, 2.0], "velocity": [0.0, 0.0], "effort": []},
    )
    with pytest.raises(BadMessage, match=r"too few values of drives\[\].angle"):
        decode(serialise(report(5, {"x": drive(1.0)})))


@pytest.mark.parametrize(
    ("key", "path", "problem"),
    [
        ("position", "drives[].angel", "Did you mean 'angle'? Allowed: mode, angle, speed, torque, stiffness"),
        ("position", "motors[].angle", "Allowed: kind, milliseconds, drives, volts"),
        ("position", "drives.angle", "'drives' is an array: write drives[]"),
        ("position", "drives[]", "add one of its fields, mode, angle"),
        ("position", "volts", "gives 1 of the 3 values"),
        ("position", "volts[]", "no array"),
        ("position", "volts.x", "float32 has no field 'x'"),
        ("position", ["volts", "volts", "kind"], "of one type"),
        ("stamp", "drives[4].heat", "'drives' has 4 items"),
        ("names", "drives[].mode", "must be a string"),
        ("checksum", "volts", "must be a uint32"),
    ],
)
def test_a_mapping_that_does_not_fit_is_refused_with_what_would(key, path, problem):
    with pytest.raises(ConfigError) as refusal:
        fitted(FIXED, "states", **{key: path})
    assert f"messages.states.{key}: " in str(refusal.value) and problem in str(refusal.value)
