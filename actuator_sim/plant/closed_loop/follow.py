"""``--follow``: a recording's commands in place of a controller, on a body that reacts."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from actuator_sim.config.keys import merge
from actuator_sim.config.ros_yaml import Given
from actuator_sim.config.schema import Config
from actuator_sim.errors import UserError
from actuator_sim.loop.topics import FIELDS, GAINS
from actuator_sim.loop.watchdog import NEVER
from actuator_sim.offline.recorded_commands import RecordedCommands, Track, read_commands
from actuator_sim.plant.closed_loop import follow_tracks
from actuator_sim.plant.closed_loop.job import Commander, closed_loop_config
from actuator_sim.plant.controller import Array, RobotInfo, RobotState
from actuator_sim.plant.scene import Scene
from actuator_sim.report.output import listing, span

_EARLY = 100  # ns, so that a stamp's rounding does not put a command off by a tick
_LONGEST_PERIOD = 20_000_000  # ns between calls
_BEYOND = 0.05  # rad by which a target may pass a joint's limit without a note
_OTHER_UNIT = math.pi  # and by which it may at all


@dataclass(frozen=True)
class Following:
    """The `Commands` of a recording. ``period`` [s] divides every time at which they change, or is 0."""

    files: list[Path]
    tracks: Mapping[str, Track]
    length: float
    """Of the recording [s]."""
    cycle: int
    """The time [ns] after which it begins again."""
    period: float
    smooth: bool
    """Whether positions are interpolated between rows, as recorded motion is. Commands hold until the next."""
    notes: list[str]
    sources: Mapping[str, Any]

    def __call__(self, robot: RobotInfo) -> Commander:
        return _Follower(self)

    def __str__(self) -> str:
        return listing(map(str, self.files), 2)


class _Follower:
    """Gives every world the same command."""

    def __init__(self, following: Following) -> None:
        self._following, self.period = following, following.period

    def __call__(self, state: RobotState) -> dict[str, Array]:
        following = self._following
        time = (round(state.time * 1e9) + _EARLY) % following.cycle
        command = {name: track.at(time) for name, track in following.tracks.items()}
        if following.smooth and (track := following.tracks.get("position")):
            row = int(track.times.searchsorted(time, "right"))
            if row < len(track.times):
                share = (time - track.times[row - 1]) / (track.times[row] - track.times[row - 1])
                command["position"] = command["position"] + share * (track.values[row] - command["position"])
        return command

    def bad_values(self, command: dict[str, Array]) -> dict[int, str]:
        """There are none: the loop has dropped bad messages, and NaN is a target that is not commanded."""
        return {}


def read_following(
    paths: Sequence[Path],
    given: Given,
    changes: Mapping[str, Any],
    scene: Scene,
    duration: float,
    *,
    states: Sequence[str],
    commands: Sequence[str],
    decimal: str | None,
) -> tuple[Following, Scene]:
    """Read a recording for a run of ``duration`` [s], or 0 for its own. Also return the scene at its first pose."""
    config = closed_loop_config(given, changes)
    if not (joints := list(config.settings.joints)):
        raise UserError(f"{given.source} has no joints that could follow a recording")
    simulated = merge(given.values, changes).get("use_sim_time")
    recorded = read_commands(paths, config, states, commands, decimal, simulated, "command_timeout" in changes)
    tracks, notes = _targets(recorded, config)
    smooth, tick = not recorded.sources["commands"], round(1e9 / config.settings.rate)
    grid = math.gcd(_LONGEST_PERIOD, recorded.length, *(int(np.gcd.reduce(one.times)) for one in tracks.values()))
    way_back = 0
    if duration * 1e9 > recorded.length + _EARLY:
        wraps = np.isin(joints, config.settings.continuous_joints)
        tracks, way_back = follow_tracks.with_way_back(tracks, recorded.length, max(grid, tick), wraps)
        back = f", and its targets take {way_back / 1e9:.2f} s more to go back to its start"
        notes.append(f"the recording of {span(recorded.length / 1e9)} repeats at its end{back * bool(way_back)}")
    scene, pose_notes = _at_first_pose(scene, config, recorded.motion["position"], tracks["position"])
    following = Following(
        files=list(paths),
        tracks={name: one for name, one in tracks.items() if name not in FIELDS or not np.isnan(one.values).all()},
        length=recorded.length / 1e9,
        cycle=recorded.length + way_back,
        period=grid / 1e9 if grid > tick and not smooth else 0.0,
        smooth=smooth,
        notes=[*recorded.notes, *notes, *pose_notes],
        sources=recorded.sources,
    )
    return following, scene


def _targets(recorded: RecordedCommands, config: Config) -> tuple[follow_tracks.Tracks, list[str]]:
    """Return the job's tracks, and what the user should know of them."""
    joints, notes = np.array(config.settings.joints), []
    if recorded.sources["commands"]:
        tracks, leads = follow_tracks.with_lead_in(recorded, list(joints))
        if leads.any():
            notes.append(
                f"until their first command, for up to {leads.max() / 1e9:.2f} s, these joints follow their recorded "
                f"positions: {listing(joints[leads > 0])}"
            )
    else:
        tracks = follow_tracks.motion_as_targets(recorded, config)
        paced = joints[~np.isnan(tracks["velocity"].values[0])]
        wheels = f", and the velocities of {listing(paced)} as velocity targets" * bool(len(paced))
        notes.append(
            f"the recording has no commands, so its positions are followed as position targets{wheels}. "
            "They hold the recorded robot's own lag and sag, to which this run adds"
        )
    if (idle := follow_tracks.first_targets(tracks) == NEVER).all():
        raise UserError(
            f"the recording has nothing that {listing(joints)} could follow: they need commands or positions"
        )
    if idle.any():
        notes.append(f"the recording never commands {listing(joints[idle])}, which so get no effort, as in the node")
    if gains := [name for name in GAINS if name in tracks]:
        notes.append(f"the recording's {' and '.join(gains)} take the place of the parameters'")
    return tracks, notes


def _at_first_pose(scene: Scene, config: Config, motion: Track, targets: Track) -> tuple[Scene, list[str]]:
    """Start at the first recorded position, or else target, within the model's limits. The user's own pose wins."""
    robot, first = (
        scene.robot(1 / config.settings.rate, config=config),
        follow_tracks.first_known(motion),
    )
    first = np.where(np.isnan(first), follow_tracks.first_known(targets), first)
    pose, beyond = [], []
    for name, position, aims in zip(config.settings.joints, first.tolist(), targets.values.T, strict=True):
        if name not in robot.joints:  # which the run reports
            continue
        joint = robot.physics.joint(name)
        least, most = joint.range.tolist() if joint.limited[0] else (-math.inf, math.inf)
        if not math.isnan(position) and position != robot.position[robot.joints.index(name)]:
            pose.append((name, min(max(position, least), most)))
        low, high = np.fmin.reduce(aims), np.fmax.reduce(aims)
        if (excess := max(least - low, high - most)) > _BEYOND:
            beyond.append(f"{name} ({low:.4g} to {high:.4g}, where the model has {least:.3g} to {most:.3g})")
        if excess > _OTHER_UNIT and name not in config.settings.continuous_joints:
            raise UserError(
                f"the recording cannot be in rad or m, given the targets of {beyond[-1]}. "
                f"A table's header may name the unit, as in '{name}/target_position (deg)'"
            )
    notes = [
        f"these joints have targets beyond their limits, and push against them: {listing(beyond, 3)}. "
        "Check that the recording has the model's zeros and directions"
    ] * bool(beyond)
    return scene if scene.keyframe else replace(scene, pose=[*pose, *scene.pose]), notes
