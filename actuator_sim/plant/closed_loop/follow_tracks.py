"""Makes a job of a recording's commands: what comes before the first command, and the way from its end to its start.

Times are in ns, and positions in rad or m.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from actuator_sim.actuators.drives.velocity import DriveVelocity
from actuator_sim.config.schema import Config
from actuator_sim.flags import Status
from actuator_sim.loop.topics import FIELDS
from actuator_sim.loop.watchdog import NEVER
from actuator_sim.offline.command_topics import interfaces
from actuator_sim.offline.recorded_commands import RecordedCommands, Track
from actuator_sim.offline.stamps import Flags, Times

Array = NDArray[np.float64]
Tracks = dict[str, Track]
_SPEED_WINDOW = 200_000_000  # over which a job's speed is taken, so that steps and uneven stamps do not count
_NO_JUMP = 1e-3  # a target that ends this near its start needs no way back


def first_known(track: Track) -> Array:
    """Return each column's first value that is not NaN, if it has one."""
    return np.asarray(track.values[np.isnan(track.values).argmin(axis=0), np.arange(track.values.shape[1])])


def first_targets(tracks: Mapping[str, Track]) -> Times:
    """Return the time of each joint's first target of any kind, or `NEVER`."""
    times = (np.where(np.isnan(tracks[name].values), NEVER, tracks[name].times[:, None]).min(axis=0) for name in FIELDS)
    return np.asarray(np.min(list(times), axis=0))


def _positions(recorded: RecordedCommands, joints: list[str]) -> Track:
    """Return the recorded positions with their gaps bridged, and with no leaps of a turn."""
    track = recorded.motion["position"]
    values = track.values.copy()
    for name, column in zip(joints, values.T, strict=True):
        if (known := ~np.isnan(column)).any():
            given = np.unwrap(column[known]) if name in recorded.wrapping else column[known]
            column[:] = np.interp(track.times, track.times[known], given)
    return Track(track.times, values)


def _takes(config: Config, field: str) -> Flags:
    """Return the joints whose hardware takes this target."""
    taken = interfaces(config)
    return np.array([field in taken[name] for name in config.settings.joints])


def speed_controlled(config: Config) -> Flags:
    """Return the joints that a position target would not move."""
    wheels = {
        name
        for group in config.groups
        for number, name in enumerate(group.joints)
        if issubclass(group.drive.block.kind, DriveVelocity)
        or (f"{group.drive.block.path}.kd" in config.keys() and group.drive.column("kp")[number] == 0)  # noqa: SIM118
    }
    return np.asarray(np.isin(config.settings.joints, list(wheels)) | ~_takes(config, "position"))


def motion_as_targets(recorded: RecordedCommands, config: Config) -> Tracks:
    """Return tracks whose targets are the recorded positions or, for `speed_controlled` joints, velocities."""
    position, velocity = _positions(recorded, list(config.settings.joints)), recorded.motion["velocity"]
    seen, by_speed = ~np.isnan(position.values[0]), speed_controlled(config)
    aimed, paced = seen & ~by_speed, seen & by_speed & _takes(config, "velocity")
    return recorded.tracks | {
        "position": Track(position.times, np.where(aimed, position.values, math.nan)),
        "velocity": Track(velocity.times, np.where(paced, np.nan_to_num(velocity.values), math.nan)),
        "status": Track(np.zeros(1, int), np.where(aimed | paced, 0, Status.WAITING).astype(np.int32)[None]),
    }


def with_lead_in(recorded: RecordedCommands, joints: list[str]) -> tuple[Tracks, Times]:
    """Return the tracks, and for each joint how long it follows its recorded position before its first target.

    Something held the recorded robot up until then. Commands that begin within one state begin at once.
    """
    firsts = first_targets(recorded.tracks)
    begin = int(firsts.min())
    shift = begin * (begin <= recorded.state_period)
    tracks = {name: _earlier(track, shift) for name, track in recorded.tracks.items()}
    firsts, targets = (firsts - shift) * (firsts < NEVER), tracks["position"]
    motion = _earlier(_positions(recorded, joints), shift)
    leads = firsts * ~np.isnan(targets.at(firsts).diagonal())
    if leads.any():
        times = np.union1d(targets.times, motion.times[motion.times < leads.max()])
        before = np.where(np.isnan(motion.values[0]), first_known(targets), motion.at(times))
        tracks["position"] = Track(times, np.where(times[:, None] < leads, before, targets.at(times)))
        status = tracks["status"]
        tracks["status"] = Track(status.times, np.where(status.times[:, None] < leads, 0, status.values))
    return tracks, leads


def _earlier(track: Track, shift: int) -> Track:
    first = track.times.searchsorted(shift, "right") - 1
    return Track((track.times[first:] - shift).clip(0), track.values[first:])


def with_way_back(tracks: Mapping[str, Track], length: int, step: int, wraps: Flags) -> tuple[Tracks, int]:
    """Return tracks that end where they begin, and how much time that adds, in rows that are ``step`` apart.

    Nothing is added if the jump back is no larger than the job's own steps. Otherwise the targets go back along half
    a cosine, and no joint is faster than it was in the job. The joints that ``wraps`` selects take the short way.
    """
    position = tracks["position"]

    def moved(start: Array, end: Array) -> Array:
        way = np.nan_to_num(end - start)
        return np.asarray(way - wraps * math.tau * np.rint(way / math.tau))

    gap = moved(position.values[-1], position.values[0])
    largest_step = np.abs(moved(position.values[:-1], position.values[1:])).max(axis=0, initial=0)
    if (np.abs(gap) <= largest_step + _NO_JUMP).all():
        return dict(tracks), 0
    window = min(_SPEED_WINDOW, length)
    reach = np.abs(moved(position.at((position.times - window).clip(0)), position.values)).max(axis=0)
    slowest = np.divide(np.abs(gap), reach, out=np.ones_like(gap), where=reach > 0).max()
    count = math.ceil(math.pi / 2 * slowest * window / step)
    angle = math.pi * (np.arange(count)[:, None] + 1) / count
    share, pace = (1 - np.cos(angle)) / 2, np.sin(angle) * math.pi / 2 / (count * step / 1e9)
    closed = dict(tracks)
    for name in FIELDS:
        track = tracks[name]
        last, kept = track.values[-1], track.times < length
        rows = last + share * (gap if name == "position" else np.nan_to_num(track.values[0] - last))
        if name == "velocity":
            rows = np.where(np.isnan(position.values[-1]) | np.isnan(last), rows, pace * gap)
        times = np.append(track.times[kept], length + step * np.arange(count))
        closed[name] = Track(times, np.vstack([track.values[kept], rows]))
    return closed, count * step
