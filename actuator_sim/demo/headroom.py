"""The voltage headroom of a run, tick by tick, as ``actuator_sim replay`` finds it in the run's bag."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from actuator_sim.loop.loop import Listener
from actuator_sim.offline.bag_reader import Bag
from actuator_sim.offline.playback import Playback, playback_pipeline
from actuator_sim.pipeline import Pipeline
from actuator_sim.report.figure import Array


@dataclass(frozen=True)
class Headroom:
    """``time`` is in seconds from the first tick."""

    time: Array
    needed_voltage: Array
    """The bus voltage at which every motor would just deliver its demand; NaN while no driver is on."""
    least: float | None
    """The least [V] by which the bus was above that; ``None`` if no motor ran."""


class _Ticks(Listener):
    def __init__(self, pipeline: Pipeline) -> None:
        self._voltage, self._window = pipeline.outputs.voltage, pipeline.statistics.since_message
        self.rows: list[tuple[float, float, float]] = []

    def effort(self, stamp: int) -> None:
        self.rows.append((stamp / 1e9, self._voltage[0, 0], self._window.field("joint", "least_headroom").min()))
        self._window.clear()


def replay_headroom(bag: Path, parameters: Sequence[Path], node: str) -> Headroom:
    """Replay ``bag`` through the set-up of one battery that these files give the node of this name."""
    with Bag([bag]) as opened:
        playback = Playback(parameters, opened, node=node)
        pipeline = playback_pipeline(playback.config)
        ticks = _Ticks(pipeline)
        playback.play(pipeline, ticks, "Replaying", keep=False)
    time, voltage, headroom = np.array(ticks.rows).T
    running = np.isfinite(headroom)
    least = float(headroom[running].min()) if running.any() else None
    return Headroom(time - time[0], np.where(running, voltage - headroom, np.nan), least)
