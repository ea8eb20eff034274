"""Decodes trajectories, a controller's setpoints and twists, straight from their CDR bytes."""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from actuator_sim.flags import LARGEST_POSITION, LARGEST_VELOCITY
from actuator_sim.loop.decoders import MAX_NAMES, Cursor, JointStateDecoder, read_clock, setpoint_message
from actuator_sim.loop.routes import BadMessage
from actuator_sim.loop.topics import CONTROLLER_STATE, JOINT_TRAJECTORY, TWIST_STAMPED
from actuator_sim.loop.trajectory import POSITION, Trajectory

_LARGEST = np.array([[LARGEST_POSITION], [LARGEST_VELOCITY], [1e30], [1e30]])
_AT_ONCE = 512  # waypoints that are compared in one go
_MOST_RUNS = 256  # of waypoints with one layout, each of which holds up a tick


class Twist(NamedTuple):
    """What a base on wheels can follow of a twist, and the ``type`` of the message that held it."""

    linear: float
    """Forwards [m/s]."""
    angular: float
    """To the left [rad/s]."""
    type: str


def indirect_decoder(kind: str) -> Callable[[bytes], Any]:
    """Return what decodes messages of this type, to a `Trajectory`, a `Twist` or a setpoint's `JointArrays`."""
    if kind == CONTROLLER_STATE:
        decode = JointStateDecoder().decode
        return lambda data: decode(setpoint_message(data))
    return read_trajectory if kind == JOINT_TRAJECTORY else partial(read_twist, kind)


def read_twist(kind: str, data: bytes) -> Twist:
    """Return a geometry_msgs/Twist or TwistStamped. Raises `BadMessage`."""
    cursor = Cursor(data)
    if kind == TWIST_STAMPED:
        cursor.skip(8)
        cursor.text()
    linear, angular = struct.unpack_from(f"{cursor.order}d32xd", data, cursor.skip(48, 8))
    return Twist(linear, angular, kind)


def read_trajectory(data: bytes) -> Trajectory:
    """Return a trajectory_msgs/JointTrajectory. Raises `BadMessage` for one that cannot be followed."""
    cursor = Cursor(data)
    cursor.skip(8)
    cursor.text()
    if (count := cursor.count()) > MAX_NAMES:
        raise BadMessage(f"more than {MAX_NAMES} names")
    names, count = [cursor.text() for _ in range(count)], cursor.count()
    if not count:
        raise BadMessage("no points, so the last trajectory goes on. To stop, send one point at the present position")
    if not names:
        raise BadMessage("no joint names")
    if len(set(names)) < len(names):
        raise BadMessage("a joint named twice")
    if count * (24 + 8 * len(names)) > len(data):
        raise BadMessage("truncated, or a point has no positions")
    points, given, times = np.zeros((count, 4, len(names))), np.zeros((count, 4), bool), np.zeros(count, np.int64)
    done = runs = 0
    while done < count:
        if (runs := runs + 1) > _MOST_RUNS:
            raise BadMessage("its points keep changing which arrays they have")
        done += _read_like_points(cursor, points[done : done + _AT_ONCE], given[done:], times[done:])
    if not given[:, POSITION].all():
        raise BadMessage("a point has no positions")
    if not (np.abs(points) < _LARGEST).all():
        raise BadMessage("a value is not finite, or absurdly large")
    if (np.diff(times) <= 0).any():
        raise BadMessage("time_from_start does not rise from each point to the next")
    return Trajectory(names, read_clock(data), times.tolist(), points, given)


def _read_like_points(cursor: Cursor, points: Any, given: Any, times: Any) -> int:
    """Read the next waypoint and those after it that have the same layout, and return how many that were."""
    begin, data, size = cursor.at, cursor.data, points.shape[2]
    spans = [cursor.reals() for _ in range(4)]
    if any(length not in (0, size) for _, length in spans):
        raise BadMessage("a point's array has not one value a name")
    duration, stride = cursor.skip(8, 4), cursor.at - begin
    count = 1 if stride % 8 else min(len(points), (len(data) - begin) // stride)  # else the next has other padding

    def column(form: str, start: int, width: int = 1) -> Any:
        return np.ndarray((count, width), cursor.order + form, data, start, (stride, int(form[1])))

    lengths = np.hstack([column("u4", start) for start, _ in cursor.shape[-4:]])
    count = int((lengths != lengths[0]).any(axis=1).argmax()) or count
    for row, (start, length) in enumerate(spans):
        if length:
            points[:count, row], given[:count, row] = column("f8", start, size), True
    times[:count] = (column("i4", duration).astype(np.int64) * 1_000_000_000 + column("u4", duration + 4))[:, 0]
    cursor.at = begin + count * stride
    return count
