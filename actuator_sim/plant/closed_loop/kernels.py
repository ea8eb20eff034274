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
_TOO_FAST = 10 * LARGEST_VELOCITY  # the sum of all a body's speeds
_LEAP = 0.1  # rad/s or m/s in one tick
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
class ErrorSums:
    """How a joint has followed one kind of target, over the ticks that had one. An error is actual less target."""

    ticks: wp.float64
    total: wp.float64
    squares: wp.float64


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
    earlier_velocity: wp.array2d[float]
    """The last ``in_velocity`` but one."""

    # From the host.
    target_position: wp.array2d[wp.float64]
    target_velocity: wp.array2d[wp.float64]
    feedforward: wp.array2d[wp.float64]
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
    position_errors: wp.array2d[ErrorSums]
    speed_errors: wp.array2d[ErrorSums]
    peak_error: wp.array2d[float]
    peak_cut: wp.array2d[float]
    """The most effort that the model's own limit has taken away."""
    looks: wp.array[wp.int32]
    zigzags: wp.array2d[wp.int32]
    """In how many of those a joint's speed had leapt one way in a tick, and back in the next."""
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
def _with(sums: ErrorSums, error: wp.float64) -> ErrorSums:
    return ErrorSums(sums.ticks + _ONE, sums.total + error, sums.squares + error * error)


@wp.func
def _whole_turns(angle: wp.float64) -> wp.float64:
    return _TURN * wp.rint(angle / _TURN)


@wp.func
def _is_sound(speeds: wp.array[Any]) -> bool:
    """Return false for a body with a speed that is NaN, or that no machine reaches."""
    total = float(0.0)
    for dof in range(speeds.shape[0]):
        total += wp.abs(float(speeds[dof]))
    return total < _TOO_FAST


# These two run on every tick. They take each world's rows first, which saves half of their time on the CPU.
@wp.kernel
def sense(w: Wiring, qpos: wp.array2d[Any], qvel: wp.array2d[Any]) -> None:
    """Give the pipeline its inputs, and sum up the errors."""
    world = wp.tid()
    body = w.body_of[world]
    if body < 0 or w.events[world, DIVERGED] < _NEVER:
        return
    coordinates, speeds, places = qpos[body], qvel[body], w.places
    if not _is_sound(speeds):
        _note(w.events, w.news, world, DIVERGED, wp.float64(w.ticks[world]) * w.dt)
        return
    aims, paces, efforts = w.target_position[world], w.target_velocity[world], w.feedforward[world]
    origins, earlier = w.origin[world], w.earlier_velocity[world]
    errors, speed_errors, peaks = w.position_errors[world], w.speed_errors[world], w.peak_error[world]
    positions, velocities, feedforwards = w.in_position[world], w.in_velocity[world], w.in_feedforward[world]
    target_positions, target_velocities = w.in_target_position[world], w.in_target_velocity[world]
    for joint in range(places.shape[0]):
        place = places[joint]
        position, velocity = wp.float64(coordinates[place.coordinate]), wp.float64(speeds[place.dof])
        aim = aims[joint]
        pace, origin = paces[joint], origins[joint]
        if aim == aim:
            error = position - aim
            if place.wraps:
                aim = aim + wp.where(wp.abs(error) > wp.float64(FAR), _whole_turns(error), _ZERO)
                error -= _whole_turns(error)
            errors[joint] = _with(errors[joint], error)
            if float(wp.abs(error)) > peaks[joint]:
                peaks[joint] = float(wp.abs(error))
        if pace == pace:
            speed_errors[joint] = _with(speed_errors[joint], velocity - pace)
        positions[joint] = float(position - origin)
        earlier[joint] = velocities[joint]
        velocities[joint] = float(velocity)
        target_positions[joint] = float(aim - origin)
        target_velocities[joint] = float(pace)
        feedforwards[joint] = float(efforts[joint])


@wp.kernel
def act(w: Wiring, qfrc_applied: wp.array2d[Any]) -> None:
    """Apply the efforts, in the world's own row even while it shares another's body, and look for a loss of power."""
    world = wp.tid()
    body = w.body_of[world]
    if body < 0:
        return
    time, trips, places = wp.float64(w.ticks[world]) * w.dt, int(0), w.places
    w.ticks[world] = w.ticks[world] + 1
    efforts, hosts, limits = w.out_effort[world], w.out_effort[body], w.out_limit[world]
    forces, measured = qfrc_applied[world], w.in_measured_effort[world]
    for joint in range(places.shape[0]):
        place = places[joint]
        effort = efforts[joint]
        if effort != hosts[joint]:
            w.parted[0] = 1
        applied = wp.where(effort < place.least, place.least, wp.where(effort > place.most, place.most, effort))
        if applied != effort:
            w.peak_cut[world, joint] = wp.max(w.peak_cut[world, joint], wp.abs(effort - applied))
        forces[place.dof] = qfrc_applied.dtype(applied)
        measured[joint] = applied
        trips |= limits[joint] & ANY_TRIP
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
    """Write the state for the controller. With ``judging``, also look for a fall, and joints that shake or ran far."""
    world = wp.tid()
    body = w.body_of[world]
    if body < 0 or w.events[world, DIVERGED] < _NEVER:
        return
    time = wp.float64(w.ticks[world]) * w.dt
    if not _is_sound(qvel[body]):
        _note(w.events, w.news, world, DIVERGED, time)
        return
    for joint in range(w.places.shape[0]):
        place = w.places[joint]
        position = wp.float64(qpos[body, place.coordinate])
        w.position[world, joint] = position
        w.velocity[world, joint] = wp.float64(qvel[body, place.dof])
        w.effort[world, joint] = wp.float64(w.in_measured_effort[world, joint])
        if judging:
            if place.can_shift and wp.abs(position - w.origin[world, joint]) > wp.float64(FAR):
                wp.atomic_add(w.news, 0, 0, _ONE)
            last = float(qvel[body, place.dof]) - w.in_velocity[world, joint]
            before = w.in_velocity[world, joint] - w.earlier_velocity[world, joint]
            if last * before < 0.0 and wp.min(wp.abs(last), wp.abs(before)) > _LEAP:
                w.zigzags[world, joint] = w.zigzags[world, joint] + 1
    w.looks[world] = w.looks[world] + wp.where(judging, 1, 0)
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
