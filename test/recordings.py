"""Small recordings for tests, serialised and written by rosbags alone, and a way to run a command on them."""

import csv
import json
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from io import StringIO

import cdr
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from setups import ON_CELLS, vary

from actuator_sim import cli

JOINT_STATE = "sensor_msgs/msg/JointState"
CONTROLLER_STATE = "control_msgs/msg/JointTrajectoryControllerState"
START = 1_700_000_000  # s
POINTS = {
    "jazzy": ("reference", "feedback", "error", "output"),
    "humble": ("reference", "feedback", "error", "output", "desired", "actual"),
    "noetic": ("desired", "actual", "error"),
}
ROBOT = vary(
    ON_CELLS,
    {"g.motor.winding_thermal_resistance": 2, "g.motor.winding_time_constant": 30, "g.input_processors.delay.time": 0},
    rate=100,
)
"""Most tests share this set-up's kernels."""
COLD = {"g.motor.temperature_coefficient": 0}


@cache
def types(release="jazzy"):
    store = get_typestore(Stores.ROS1_NOETIC if release == "noetic" else Stores.ROS2_JAZZY)
    points = "".join(f"trajectory_msgs/JointTrajectoryPoint {name}\n" for name in POINTS[release])
    store.register(get_types_from_msg(f"std_msgs/Header header\nstring[] joint_names\n{points}", CONTROLLER_STATE))
    return store


def make(kind, release="jazzy", **fields):
    return types(release).types[kind](**fields)


def nanoseconds(seconds):
    return START * 10**9 + round(seconds * 1e9)


def _time(kind, count):
    return make(f"builtin_interfaces/msg/{kind}", sec=count // 10**9, nanosec=count % 10**9)


def _header(stamp, release):
    return make(
        "std_msgs/msg/Header",
        release,
        stamp=_time("Time", stamp),
        frame_id="",
        **{"seq": 7} if release == "noetic" else {},
    )


def joints(time, position=(), velocity=(), effort=(), names=("a", "b"), release="jazzy", stamp=None):
    """Return a JointState, stamped ``time`` s after `START` or else ``stamp`` ns."""
    arrays = {"position": position, "velocity": velocity, "effort": effort}
    header = _header(nanoseconds(time) if stamp is None else stamp, release)
    return make(
        JOINT_STATE, release, header=header, name=list(names), **{k: np.array(v, float) for k, v in arrays.items()}
    )


def controller_state(time, position, velocity, effort, release, filled):
    """Return a controller's state whose setpoint is in the point named ``filled``; ``error`` holds nines."""

    def point(position=(), velocity=(), accelerations=(), effort=()):
        arrays = {"positions": position, "velocities": velocity, "accelerations": accelerations, "effort": effort}
        arrays = {key: np.array(values, float) for key, values in arrays.items()}
        return make("trajectory_msgs/msg/JointTrajectoryPoint", release, time_from_start=_time("Duration", 5), **arrays)

    points = {name: point() for name in POINTS[release]}
    points |= {"error": point([9, 9], [9, 9]), filled: point(position, velocity, [7, 7], effort)}
    header = _header(nanoseconds(time), release)
    return make(CONTROLLER_STATE, release, header=header, joint_names=["a", "b"], **points)


def trajectory(points, names=("a", "b"), stamp=0):
    """Return a JointTrajectory, stamped ``stamp`` ns, of points as in `cdr.trajectory`."""
    return types().deserialize_cdr(cdr.trajectory(names, points, stamp), "trajectory_msgs/msg/JointTrajectory")


def twist(linear, angular, frame=None):
    kind = "geometry_msgs/msg/Twist" + "Stamped" * (frame is not None)
    return types().deserialize_cdr(cdr.twist(linear, angular, frame), kind)


def array(values):
    layout = make("std_msgs/msg/MultiArrayLayout", dim=[], data_offset=0)
    return make("std_msgs/msg/Float64MultiArray", layout=layout, data=np.array(values, float))


def number(value):
    return make("std_msgs/msg/Float64", data=float(value))


def clock(seconds):
    return make("rosgraph_msgs/msg/Clock", clock=_time("Time", round(seconds * 1e9)))


def holding(seconds=1.0, target=(0.1, -0.2), release="jazzy", begin=0.0):
    """Return (time, topic, message) at 100 Hz, both ends included, of joints at rest at 0 with steady targets."""
    return [
        (time, topic, joints(time, position, [0, 0], release=release))
        for time in begin + np.arange(round(seconds * 100) + 1) / 100
        for topic, position in (("/joint_commands", target), ("/joint_states", (0, 0)))
    ]


def swinging(seconds=4.0, seed=0):
    """Return seeded motion at about 100 Hz, with uneven stamps and lost messages."""
    random, entries = np.random.default_rng(seed), []
    speed, phase = random.uniform(2, 9, 2), random.uniform(0, 6, 2)
    for time in np.arange(round(seconds * 100)) / 100 + random.uniform(0, 0.004, round(seconds * 100)):
        angle = speed * time + phase
        entries += [(time, "/joint_commands", joints(time, np.sin(angle + 0.5)))] * (random.random() > 0.2)
        entries += [(time + 0.001, "/joint_states", joints(time, np.sin(angle), speed * np.cos(angle)))] * (
            random.random() > 0.05
        )
    return entries


def rolling(times, stamps=None, recorded=None, speed=4.0, topic="/joint_states"):
    """Return states of two wheels at ``speed`` that each give 1 N·m: 8 W at 4 rad/s with `ROBOT`'s cold motors.

    ``stamps`` and ``recorded`` [s after `START`] are the true ``times`` unless given.
    """
    columns = zip(times, times if stamps is None else stamps, times if recorded is None else recorded, strict=True)
    return [(date, topic, joints(stamp, [speed * time] * 2, [speed] * 2, [1, 1])) for time, stamp, date in columns]


def merged(*streams):
    return sorted((entry for stream in streams for entry in stream), key=lambda entry: entry[0])


def write_bag(path, entries, storage="mcap", compression=None, release="jazzy"):
    """Write (time, topic, message) as a ROS 2 folder or, for ``noetic``, a ROS 1 file."""
    store, connections = types(release), {}
    if release == "noetic":
        writer, serialise = rosbag1.Writer(path), store.serialize_ros1
        if compression:
            writer.set_compression(rosbag1.Writer.CompressionFormat[compression.upper()])
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
        serialise = store.serialize_cdr
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD)
    with writer:
        for time, topic, message in entries:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store)
            writer.write(connections[topic], nanoseconds(time), serialise(message, message.__msgtype__))
    return path


def read_bag(path):
    """Return each topic's decoded messages."""
    found = {}
    with rosbag2.Reader(path) as reader:
        for connection, _, data in reader.messages():
            found.setdefault(connection.topic, []).append(types().deserialize_cdr(data, connection.msgtype))
    return found


def run(*arguments, status=0):
    """Run a command in this process, and return its standard output or, if it is to fail, its error."""
    with redirect_stdout(StringIO()) as output, redirect_stderr(StringIO()) as errors:
        assert cli.main([str(argument) for argument in arguments]) == status, errors.getvalue()
    return (errors if status else output).getvalue()


def figures(*arguments):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(run(*arguments, "--json"), parse_constant=refuse)


def ticks(params, bag, *options):
    """Return the columns of a replay's CSV, which is written to the working folder."""
    run("replay", params, bag, "-o", "ticks.csv", "--force", *options)
    with open("ticks.csv") as file:
        header, *rows = csv.reader(file)
    return dict(zip(header, np.array(rows, float).T, strict=True))


def refusal(*arguments):
    return run(*arguments, status=1)
