"""The kernels between the bodies and the pipeline. Each thread takes one world, and skips one that has ended.

A body's arrays are float64 in MuJoCo and float32 in MuJoCo Warp. Units are SI, with angles in rad.
"""

from typing import Any

import warp as wp

from actuator_sim.actuators.trip_statistics import ANY_TRIP
from actuator_sim.flags import LARGEST_VELOCITY

wp.set_module_options({"enable_backward": False})

POWER_LOST, DIVERGED, TIPPED, SANK, WATCHED = range(5)
"""The columns of ``events``, each the time at which that first happened. Watched requirements take the last ones."""
FAR = 32.0
"""How far [rad] a joint may be from its origin: up to here, the pipeline's float32 resolves 2e-6 rad."""
_TURN = wp.constant(wp.float64(6.283185307179586))
_NEVER = wp.constant(wp.float64(wp.inf))
_ZERO, _ONE = wp.constant(wp.float64(0.0)), wp.constant(wp.float64(1.0))


@wp.struct
class JointPlace:
    """Where a joint is in MuJoCo's arrays, and what the model allows it."""

    coordinate: int
    dof: int
    least: float
    most: float
    wraps: bool
    can_shift: bool


@wp.struct
class JointRecord:
    """How a joint has followed its targets. An error is the actual value less the target."""

    aimed_ticks: wp.float64
    error_sum: wp.float64
    error_squares: wp.float64
    paced_ticks: wp.float64
    speed_error_squares: wp.float64


@wp.struct
class Base:
    """A free base, in the model's frame. ``up`` and ``centre`` of mass are in the base's own, as at the start."""

    coordinate: int
    dof: int
    up: wp.vec3d
    centre: wp.vec3d
    to_world: wp.quatd
    floor: wp.float64
    max_tilt: wp.float64
    min_height: wp.float64


@wp.struct
class Wiring:
    """Arrays with a row for each world, but for ``places`` and the two of one entry."""

    dt: wp.float64
    places: wp.array[JointPlace]
    body_of: wp.array[wp.int32]
    """The row of each world's body, or -1 once it has ended. Worlds share a body while their efforts are the same."""
    parted: wp.array[wp.int32]
    """Becomes 1 when the efforts on a shared body differ."""
    ticks: wp.array[wp.int32]

    # From the host.
    aim: wp.array2d[wp.float64]
    pace: wp.array2d[wp.float64]
    push: wp.array2d[wp.float64]
    origin: wp.array2d[wp.float64]

    # To the host.
    news: wp.array2d[wp.float64]
    """Counts up whenever the host has something to do."""
    events: wp.array2d[wp.float64]
    position: wp.array2d[wp.float64]
    velocity: wp.array2d[wp.float64]
    effort: wp.array2d[wp.float64]
    base_position: wp.array2d[wp.float64]
    base_orientation: wp.array2d[wp.float64]
    base_linear_velocity: wp.array2d[wp.float64]
    base_angular_velocity: wp.array2d[wp.float64]
    voltage: wp.array2d[wp.float64]
    state_of_charge: wp.array2d[wp.float64]

    # Read at the end.
    records: wp.array2d[JointRecord]
    peak_error: wp.array2d[float]
    peak_cut: wp.array2d[float]
    """The most effort that the model's own limit has taken away."""
    peak_tilt: wp.array2d[float]
    """[degrees]"""
    lowest_height: wp.array2d[float]
    lowest_charge: wp.array2d[float]

    # The pipeline's.
    in_position: wp.array2d[float]
    in_velocity: wp.array2d[float]
    in_measured_effort: wp.array2d[float]
    in_target_position: wp.array2d[float]
    in_target_velocity: wp.array2d[float]
    in_feedforward: wp.array2d[float]
    out_effort: wp.array2d[float]
    out_limit: wp.array2d[wp.int32]
    out_voltage: wp.array2d[float]
    out_state_of_charge: wp.array2d[float]
    out_cutoff: wp.array2d[wp.int32]


@wp.func
def _note(
    events: wp.array2d[wp.float64], news: wp.array2d[wp.float64], world: int, event: int, time: wp.float64
) -> None:
    if events[world, event] == _NEVER:
        events[world, event] = time
        wp.atomic_add(news, 0, 0, _ONE)


@wp.func
def _whole_turns(angle: wp.float64) -> wp.float64:
    return _TURN * wp.rint(angle / _TURN)


@wp.kernel
def sense(w: Wiring, qpos: wp.array2d[Any], qvel: wp.array2d[Any]) -> None:
    """Give the pipeline its inputs, and sum up the errors."""
    world = wp.tid()
    body = w.body_of[world]
    if body < 0 or w.events[world, DIVERGED] < _NEVER:
        return
    for dof in range(qvel.shape[1]):
        if not wp.abs(float(qvel[body, dof])) < LARGEST_VELOCITY:
            _note(w.events, w.news, world, DIVERGED, wp.float64(w.ticks[world]) * w.dt)
            return
    for joint in range(w.places.shape[0]):
        place = w.places[joint]
        record = w.records[world, joint]
        position, velocity = wp.float64(qpos[body, place.coordinate]), wp.float64(qvel[body, place.dof])
        aim = w.aim[world, joint]
        pace, origin = w.pace[world, joint], w.origin[world, joint]
        if not wp.isnan(aim):
            error = position - aim
            if place.wraps:
                aim = aim + wp.where(wp.abs(error) > wp.float64(FAR), _whole_turns(error), _ZERO)
                error -= _whole_turns(error)
            record.aimed_ticks += _ONE
            record.error_sum += error
            record.error_squares += error * error
            w.peak_error[world, joint] = wp.max(w.peak_error[world, joint], float(wp.abs(error)))
        if not wp.isnan(pace):
            record.paced_ticks += _ONE
            record.speed_error_squares += (velocity - pace) * (velocity - pace)
        w.records[world, joint] = record
        w.in_position[world, joint] = float(position - origin)
        w.in_velocity[world, joint] = float(velocity)
        w.in_target_position[world, joint] = float(aim - origin)
        w.in_target_velocity[world, joint] = float(pace)
        w.in_feedforward[world, joint] = float(w.push[world, joint])


@wp.kernel
def act(w: Wiring, qfrc_applied: wp.array2d[Any]) -> None:
    """Apply the efforts, in the world's own row even while it shares another's body, and look for a loss of power."""
    world = wp.tid()
    body = w.body_of[world]
    if body < 0:
        return
    time, trips = wp.float64(w.ticks[world]) * w.dt, int(0)
    w.ticks[world] = w.ticks[world] + 1
    for joint in range(w.places.shape[0]):
        place, effort = w.places[joint], w.out_effort[world, joint]
        if body != world and effort != w.out_effort[body, joint]:
            w.parted[0] = 1
        applied = wp.clamp(effort, place.least, place.most)
        if applied != effort:
            w.peak_cut[world, joint] = wp.max(w.peak_cut[world, joint], wp.abs(effort - applied))
        qfrc_applied[world, place.dof] = qfrc_applied.dtype(applied)
        w.in_measured_effort[world, joint] = applied
        trips |= w.out_limit[world, joint] & ANY_TRIP
    for battery in range(w.out_cutoff.shape[1]):
        trips |= w.out_cutoff[world, battery]
        if w.out_state_of_charge[world, battery] < w.lowest_charge[world, battery]:
            w.lowest_charge[world, battery] = w.out_state_of_charge[world, battery]
    if trips != 0:
        _note(w.events, w.news, world, POWER_LOST, time)


@wp.kernel
def watch(
    w: Wiring, values: wp.array2d[float], columns: wp.array[wp.int32], sign: float, most: wp.float64, event: int
) -> None:
    """Note when a value times ``sign`` first passes ``most``. A sign of 0 takes the value's size."""
    world = wp.tid()
    if w.body_of[world] < 0:
        return
    for number in range(columns.shape[0]):
        value = values[world, columns[number]]
        if wp.float64(wp.where(sign == 0.0, wp.abs(value), sign * value)) > most:
            _note(w.events, w.news, world, event, wp.float64(w.ticks[world] - 1) * w.dt)


@wp.func
def _vector(rows: wp.array2d[Any], row: int, first: int) -> wp.vec3d:
    return wp.vec3d(wp.float64(rows[row, first]), wp.float64(rows[row, first + 1]), wp.float64(rows[row, first + 2]))


@wp.kernel
def observe(w: Wiring, base: Base, qpos: wp.array2d[Any], qvel: wp.array2d[Any], judging: bool) -> None:
    """Write the state for the controller. With ``judging``, also look for a fall and for joints that have run far."""
    world = wp.tid()
    body = w.body_of[world]
    if body < 0 or w.events[world, DIVERGED] < _NEVER:
        return
    time = wp.float64(w.ticks[world]) * w.dt
    for dof in range(qvel.shape[1]):
        if not wp.abs(float(qvel[body, dof])) < LARGEST_VELOCITY:
            _note(w.events, w.news, world, DIVERGED, time)
            return
    for joint in range(w.places.shape[0]):
        place = w.places[joint]
        position = wp.float64(qpos[body, place.coordinate])
        w.position[world, joint] = position
        w.velocity[world, joint] = wp.float64(qvel[body, place.dof])
        w.effort[world, joint] = wp.float64(w.in_measured_effort[world, joint])
        if judging and place.can_shift and wp.abs(position - w.origin[world, joint]) > wp.float64(FAR):
            wp.atomic_add(w.news, 0, 0, _ONE)
    for battery in range(w.voltage.shape[1]):
        w.voltage[world, battery] = wp.float64(w.out_voltage[world, battery])
        w.state_of_charge[world, battery] = wp.float64(w.out_state_of_charge[world, battery])
    if base.coordinate < 0:
        return
    where = _vector(qpos, body, base.coordinate)
    turn = wp.quatd(_vector(qpos, body, base.coordinate + 4), wp.float64(qpos[body, base.coordinate + 3]))
    in_world, attitude = wp.quat_rotate(base.to_world, where), base.to_world * turn
    linear, angular = wp.quat_rotate_inv(turn, _vector(qvel, body, base.dof)), _vector(qvel, body, base.dof + 3)
    w.base_orientation[world, 0] = attitude[3]
    for axis in range(3):
        w.base_position[world, axis] = in_world[axis]
        w.base_orientation[world, axis + 1] = attitude[axis]
        w.base_linear_velocity[world, axis] = linear[axis]
        w.base_angular_velocity[world, axis] = angular[axis]
    if judging:
        tilt = wp.degrees(wp.acos(wp.quat_rotate(turn, base.up)[2]))
        height = where[2] + wp.quat_rotate(turn, base.centre)[2] - base.floor
        w.peak_tilt[world, 0] = wp.max(w.peak_tilt[world, 0], float(tilt))
        w.lowest_height[world, 0] = wp.min(w.lowest_height[world, 0], float(height))
        if tilt > base.max_tilt:
            _note(w.events, w.news, world, TIPPED, time)
        if height < base.min_height:
            _note(w.events, w.news, world, SANK, time)


for _rows in (wp.array2d[wp.float32], wp.array2d[wp.float64]):  # all at once, so that the module is compiled once
    wp.overload(sense, {"qpos": _rows, "qvel": _rows})
    wp.overload(act, {"qfrc_applied": _rows})
    wp.overload(observe, {"qpos": _rows, "qvel": _rows})
