"""The tests' own message types, as rosbags serialises them, and the mappings that go with them."""

import struct
from functools import cache

import numpy as np
from message_package import OWN
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from actuator_sim.offline.bag_definitions import type_members

SLOTS = ["b", "spare", "a"]
A, B, SPARE = 2, 0, 1
_DRIVES = {"position": "drives[].angle", "velocity": "drives[].speed", "effort": "drives[].torque"}
_GAINS = {"kp": "drives[].stiffness", "kd": "drives[].damping", "enabled": "drives[].mode"}
_STATE = {"topic": "state", "type": "bench_msgs/msg/State"}
FIXED = {
    "slots": SLOTS,
    "states": {**_STATE, **_DRIVES, "temperature": "drives[].heat", "stamp": "milliseconds * 0.001", "checksum": "sum"},
    "commands": {"topic": "command", "type": "bench_msgs/msg/Command", **_DRIVES, **_GAINS, "checksum": "sum"},
    "battery": {
        **_STATE,
        "voltage": "volts",
        "current": "milliamps * -0.001",
        "state_of_charge": "percent * 0.01",
        "cell_voltage": "cell_millivolts[] * 0.001",
    },
}
_REPORT = {"type": "bench_msgs/msg/Report", "names": "names[]", **_DRIVES, "effort": "efforts[]"}
VARYING = {"states": {"topic": "state", **_REPORT}, "commands": {"topic": "command", **_REPORT, **_GAINS}}
_C_DRIVE = "B3x5fh2x"


@cache
def store(release=Stores.ROS2_JAZZY):
    types = get_typestore(release)
    for path in OWN.glob("*.msg"):
        types.register(get_types_from_msg(path.read_text(), f"bench_msgs/msg/{path.stem}"))
    return types


def lookup(name):
    return type_members(store().fielddefs[name])


def make(kind, /, **fields):
    return store().types[kind if "/" in kind else f"bench_msgs/msg/{kind}"](**fields)


def serialise(message, little_endian=True):
    return bytes(store().serialize_cdr(message, message.__msgtype__, little_endian=little_endian))


def parse(data, kind):
    return store().deserialize_cdr(data, f"bench_msgs/msg/{kind}")


def drive(angle=0.0, speed=0.0, torque=0.0, stiffness=0.0, damping=0.0, mode=1, heat=0):
    return make(
        "Drive", mode=mode, angle=angle, speed=speed, torque=torque, stiffness=stiffness, damping=damping, heat=heat
    )


def checksum(message):
    """CRC-32/MPEG-2, bit by bit, of the 32-bit words of the message as a C compiler lays it out."""
    names = ("mode", "angle", "speed", "torque", "stiffness", "damping", "heat")
    drives = [getattr(one, name) for one in message.drives for name in names]
    if message.__msgtype__.endswith("Command"):
        packed = struct.pack(f"<H2x{_C_DRIVE * 4}3Bx", message.flags, *drives, *message.lights)
    else:
        battery = message.volts, message.milliamps, message.percent, *message.cell_millivolts
        packed = struct.pack(f"<B3xI{_C_DRIVE * 4}fiBx8H2x", message.kind, message.milliseconds, *drives, *battery)
    total = 0xFFFFFFFF
    for (word,) in struct.iter_unpack("<I", packed):
        total ^= word
        for _ in range(32):
            total = (total << 1 & 0xFFFFFFFF) ^ (0x04C11DB7 if total >> 31 else 0)
    return total


def signed(message):
    message.sum = checksum(message)
    return message


def _slots(a, b, spare):
    return [b or drive(), spare or drive(), a or drive(), drive(mode=0)]


def command(a=None, b=None, spare=None, flags=7):
    lights = np.array([1, 2, 3], np.uint8)
    return signed(make("Command", flags=flags, drives=_slots(a, b, spare), lights=lights, sum=0))


def state(milliseconds, a=None, b=None, volts=48.0, milliamps=-1, percent=99):
    battery = {"volts": volts, "milliamps": milliamps, "percent": percent, "cell_millivolts": np.full(8, 9, np.uint16)}
    return signed(make("State", kind=3, milliseconds=milliseconds, drives=_slots(a, b, None), **battery, sum=0))


def report(stamp, drives, efforts=None, note="", codes=0, frame="", volts=48.0):
    """``drives`` are by name, and ``stamp`` is in ns."""
    time = make("builtin_interfaces/msg/Time", sec=stamp // 10**9, nanosec=stamp % 10**9)
    return make(
        "Report",
        header=make("std_msgs/msg/Header", stamp=time, frame_id=frame),
        note=note,
        codes=np.arange(codes, dtype=np.int16),
        names=list(drives),
        drives=list(drives.values()),
        efforts=np.array([one.torque for one in drives.values()] if efforts is None else efforts, float),
        volts=volts,
    )


def random_drive(rng):
    angle, speed, torque = (float(np.float32(rng.gauss(0, 2))) for _ in range(3))
    return drive(angle, speed, torque, rng.randrange(1, 40), rng.randrange(3), rng.randrange(1, 256), rng.randrange(90))
