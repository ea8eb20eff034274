"""A robot's log, played once through the node's loop so that its ticks can be repeated."""

from __future__ import annotations

import argparse
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np

from actuator_sim.errors import UserError
from actuator_sim.offline.comparison import Comparison
from actuator_sim.offline.playback import Playback, open_playback
from actuator_sim.offline.readings import Readings, read_readings
from actuator_sim.offline.replay import replay_against
from actuator_sim.pipeline.summary import Figures
from actuator_sim.pipeline.tape import Tape


@dataclass(frozen=True)
class ScoredLog:
    """What ``actuator_sim replay`` gives for a log."""

    path: Path
    figures: Figures
    comparisons: list[Comparison]


@dataclass(frozen=True)
class RobotLog:
    """A log's ticks and ``readings``, and how the set-up did on it ``before`` the fit."""

    playback: Playback
    tape: Tape
    readings: list[Readings]
    before: ScoredLog

    @cached_property
    def peak_speeds(self) -> dict[str, float]:
        """Each joint's [rad/s]."""
        pieces = (np.nan_to_num(piece["velocity"]) for piece in self.tape if not callable(piece))
        peaks = np.max([abs(piece).max(axis=0) for piece in pieces], axis=0)
        return dict(zip(self.playback.config.settings.joints, peaks.tolist(), strict=True))


def _replay_options(arguments: argparse.Namespace, path: Path, **others: object) -> argparse.Namespace:
    return argparse.Namespace(**{**vars(arguments), "bag": [path], "repeat": 1, **others})


def read_log(arguments: argparse.Namespace, path: Path) -> RobotLog:
    """Read a bag or a table as ``replay`` does with the same options."""
    with open_playback(_replay_options(arguments, path)) as playback:
        readings = read_readings(playback.recording, playback.config, arguments.battery)
        if not readings and not playback.config.batteries:
            raise UserError(
                f"{arguments.params} has no battery, and {path} has no JOINT/temperature, so there is nothing to fit "
                "to. Add a battery, such as batteries: {main: {preset: li_ion, series_cells: 12, capacity_ah: 5}}, "
                "and leave out any motor's vin"
            )
        if not readings:
            missing = (
                f"{path} measured nothing to fit to. A log needs BATTERY/voltage, BATTERY/current or "
                "JOINT/temperature; in a bag, a BatteryState or a Temperature"
            )
            raise UserError(". ".join((missing, *playback.recording.bag.notes, *playback.recording.notes)))
        played = replay_against(playback, readings, None, run_down=False, keep=True)
    return RobotLog(playback, cast(Tape, played.tape), readings, ScoredLog(path, played.figures, played.comparisons))


def score_log(arguments: argparse.Namespace, path: Path, params: Path) -> ScoredLog:
    """Replay a log with another parameter file, which holds what ``--set`` gave."""
    with open_playback(_replay_options(arguments, path, params=params, set=[])) as playback:
        readings = read_readings(playback.recording, playback.config, arguments.battery)
        played = replay_against(playback, readings, None, run_down=False)
    return ScoredLog(path, played.figures, played.comparisons)
