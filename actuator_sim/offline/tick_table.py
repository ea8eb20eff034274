"""The CSV of ticks that ``replay`` and ``run`` write."""

from __future__ import annotations

import csv
from typing import TextIO

import numpy as np

from actuator_sim.loop.loop import Listener
from actuator_sim.offline.limit_columns import LimitColumns
from actuator_sim.pipeline import Pipeline
from actuator_sim.report.output import csv_text


class TickTable(Listener):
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
        self._limits = LimitColumns(pipeline)
        header = ["time", *(csv_text(f"{name}/{field}") for name, field, _ in columns), *self._limits.header]
        csv.writer(file, lineterminator="\n").writerow(header)
        self._cells = [(getattr(outputs, field)[0].data, number) for _, field, number in columns]
        self._form = ",".join(["%.6f", *["%.7g"] * len(columns)]) + "%s\n"

    def effort(self, stamp: int) -> None:
        self.tick(self._pipeline.time)

    def tick(self, time: float) -> None:
        """Write the pipeline's outputs as the row of this time [s]."""
        numbers = [row[number] for row, number in self._cells]
        self._write(self._form % (time, *numbers, self._limits.cells()))
