"""Runs a recording through the node's own loop, and writes its ticks as a bag or a CSV."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from actuator_sim.loop import wire
from actuator_sim.loop.battery_state import Meter
from actuator_sim.loop.loop import Loop
from actuator_sim.offline import run_time
from actuator_sim.offline.bag_writer import BagWriter
from actuator_sim.offline.playback import Playback, Silent
from actuator_sim.offline.summary import Figures, Summary, provenance
from actuator_sim.offline.topic_search import ARRAY, JOINT_STATE
from actuator_sim.pipeline import Pipeline
from actuator_sim.pipeline.rollout import Rollout
from actuator_sim.pipeline.statistics import TalliedPipeline
from actuator_sim.report.output import csv_text


class _Rows(Silent):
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


class _Messages(Silent):
    """The node's own topics, each message at the time of recording at which the node would have sent it."""

    def __init__(self, bag: BagWriter, pipeline: Pipeline, playback: Playback) -> None:
        self._meters: Sequence[Meter] = ()
        self._write, self._pipeline, self._playback = bag.write, pipeline, playback
        joints, packs = pipeline.joint_names, pipeline.battery_names
        self._named, self._array = wire.JointStateWriter(joints), wire.ArrayWriter(len(joints))
        self._efforts, self._stamp = pipeline.outputs.effort[0], 0
        self._packs = [(f"/{name}" if len(packs) > 1 else "", wire.BatteryStateWriter(name)) for name in packs]
        self._first, self._unreported = True, False

    def begin(self, loop: Loop) -> None:
        self._meters = loop.meters

    def end(self, now: int) -> None:
        if self._unreported:  # a dip in the last ticks must not be lost
            self.report(now)

    def effort(self, stamp: int) -> None:
        shift = self._playback.shift
        self._stamp, self._unreported = 0 if shift is None else max(stamp - shift, 0), True
        if len(self._efforts):
            self._named.effort[:] = self._efforts
            self._write("/joint_efforts", JOINT_STATE, self._playback.date, self._named.message(self._stamp))

    def report(self, now: int) -> None:
        outputs, time, write = self._pipeline.outputs, self._playback.date, self._write
        now = time if self._playback.shift is None else max(now - self._playback.shift, 0)
        for number, (meter, (prefix, writer)) in enumerate(zip(self._meters, self._packs, strict=True)):
            if self._first and not meter.trips:
                self.powered(number, True)
            reading, lowest = meter.take(self._pipeline.inputs.charger_connected[0, number])
            write(f"{prefix}/battery_state", "sensor_msgs/msg/BatteryState", time, writer.message(now, reading))
            write(f"{prefix}/battery_voltage", "std_msgs/msg/Float64", time, wire.float_message(lowest))
        self._first = self._unreported = False
        if len(self._efforts):
            self._named.effort[:] = outputs.demanded_effort[0]
            write("/actuator_sim/demanded_efforts", JOINT_STATE, time, self._named.message(self._stamp))
            write("/actuator_sim/motor_currents", ARRAY, time, self._array.message(outputs.motor_current[0]))
            write("/actuator_sim/motor_temperatures", ARRAY, time, self._array.message(outputs.motor_temperature[0]))

    def powered(self, battery: int, on: bool) -> None:
        topic = f"{self._packs[battery][0]}/powered"
        self._write(topic, "std_msgs/msg/Bool", self._playback.date, wire.bool_message(on))


def replay(playback: Playback, output: Path | None, run_down: bool = True) -> Figures:
    """Play the recording and return its figures. ``output`` is a new CSV file or bag folder.

    Without ``run_down``, only a pack that switches off within the recording has a run time.
    """
    options: dict[str, Any] = {"offline": True, "recorded_voltage": playback.recorded_voltage}
    pipeline = TalliedPipeline(playback.config, **options)
    with ExitStack() as stack:
        listener = Silent()
        if output and output.suffix.lower() == ".csv":
            listener = _Rows(stack.enter_context(output.open("x", encoding="utf-8", newline="")), pipeline)
        elif output:
            listener = _Messages(stack.enter_context(BagWriter(output)), pipeline, playback)
        tape = playback.play(pipeline, listener, "Replaying", run_down and run_time.is_needed(playback.config))
    summary = Summary(pipeline)
    ends = run_time.run_times(pipeline, tape, playback.repeat, partial(Rollout, **options))
    figures = summary.figures(0, ends)
    warnings = [*playback.config.warnings(), *summary.warnings(0)]
    return {**provenance(playback, [figures], warnings), "ticks": playback.ticks, **figures}
