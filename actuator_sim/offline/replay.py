"""Runs a recording through the node's own loop, and writes its ticks as a bag or a CSV."""

from __future__ import annotations

import csv
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TextIO

import numpy as np

from actuator_sim.loop.loop import Listener
from actuator_sim.offline import run_time
from actuator_sim.offline.bag_output import BagOutput
from actuator_sim.offline.bag_writer import BagWriter
from actuator_sim.offline.playback import Playback, playback_pipeline
from actuator_sim.offline.summary import Figures, Summary, provenance
from actuator_sim.pipeline import Pipeline
from actuator_sim.report.output import csv_text


class _Rows(Listener):
    """A CSV row for each tick. Its time [s] counts from the first tick, as the script's does."""

    def __init__(self, file: TextIO, pipeline: Pipeline) -> None:
        self._write, self._pipeline, outputs = file.write, pipeline, pipeline.outputs
        joints, packs = list(enumerate(pipeline.joint_names)), list(enumerate(pipeline.battery_names))
        charged = [(number, name) for number, name in packs if np.isfinite(outputs.state_of_charge[0, number])]
        columns = [
            *((name, "effort", number) for number, name in joints),
            *((name, field, number) for number, name in packs for field in ("voltage", "current")),
            *((name, "state_of_charge", number) for number, name in charged),
            *((name, "demanded_effort", number) for number, name in joints),
        ]
        header = ["time", *(csv_text(f"{name}/{field}") for name, field, _ in columns)]
        csv.writer(file, lineterminator="\n").writerow(header)
        self._cells = [(getattr(outputs, field)[0].data, number) for _, field, number in columns]
        self._form = ",".join(["%.6f", *["%.7g"] * len(columns)]) + "\n"

    def effort(self, stamp: int) -> None:
        self._write(self._form % (self._pipeline.time, *[row[number] for row, number in self._cells]))


def replay(playback: Playback, output: Path | None, run_down: bool = True) -> Figures:
    """Play the recording and return its figures. ``output`` is a new CSV file or bag folder.

    Without ``run_down``, only a pack that switches off within the recording has a run time.
    """
    pipeline = playback_pipeline(playback.config, recorded_voltage=playback.recorded_voltage)
    with ExitStack() as stack:
        listener = Listener()
        if output and output.suffix.lower() == ".csv":
            listener = _Rows(stack.enter_context(output.open("x", encoding="utf-8", newline="")), pipeline)
        elif output:
            listener = BagOutput(stack.enter_context(BagWriter(output)), pipeline, playback)
        tape = playback.play(pipeline, listener, "Replaying", run_down and run_time.is_needed(playback.config))
    summary = Summary(pipeline)
    ends = run_time.run_times(pipeline, tape, playback.repeat, partial(playback_pipeline, rollout=True))
    figures = summary.figures(0, ends)
    warnings = [*playback.config.warnings(), *summary.warnings(0)]
    return {**provenance(playback, [figures], warnings), "ticks": playback.ticks, **figures}
