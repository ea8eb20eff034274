"""Runs a recording through the node's own loop, and writes its ticks as a bag or a CSV."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from actuator_sim.loop.loop import Listener
from actuator_sim.loop.reports import Reports, Send
from actuator_sim.loop.topics import EFFORTS, Topic
from actuator_sim.offline import run_time
from actuator_sim.offline.bag_writer import BagWriter
from actuator_sim.offline.comparison import Comparison, ModelledValues, error_figures, error_notes
from actuator_sim.offline.playback import Playback, playback_pipeline
from actuator_sim.offline.readings import Readings
from actuator_sim.offline.summary import provenance
from actuator_sim.offline.tick_table import TickTable
from actuator_sim.pipeline import Pipeline
from actuator_sim.pipeline.summary import Figures, Summary
from actuator_sim.pipeline.tape import Tape


class _BagOutput(Reports):
    """The node's own topics, each message dated with the time of recording at which the node would have sent it."""

    def __init__(self, bag: BagWriter, pipeline: Pipeline, playback: Playback) -> None:
        def open_topic(topic: Topic) -> Send:
            name, kind = f"/{topic.public.name}", topic.type
            return lambda data: bag.write(name, kind, playback.date, data)

        super().__init__(pipeline, open_topic)
        self._playback, self._stamp, self._total = playback, 0, pipeline.statistics.total
        self._efforts = [(EFFORTS, open_topic(EFFORTS))] if pipeline.joint_names else []
        self._first, self._unreported = True, False

    def end(self, now: int) -> None:
        """Report once more, so that a dip in the last ticks is not lost."""
        if self._unreported:
            self.report(now)

    def effort(self, stamp: int) -> None:
        """Record a tick, with the stamp that its state has in the recording."""
        shift = self._playback.shift
        self._stamp, self._unreported = 0 if shift is None else max(stamp - shift, 0), True
        self.send_telemetry(self._stamp, self._efforts)
        self.send_trips(self._stamp)

    def report(self, now: int) -> None:
        """Record each battery, and all telemetry."""
        for number, count in enumerate(self._total.field("battery", "cutoffs")[0] if self._first else ()):
            if not count:
                self.powered(number, True)
        self._first = self._unreported = False
        shift = self._playback.shift
        self.send_batteries(self._playback.date if shift is None else max(now - shift, 0))
        self.send_telemetry(self._stamp, self.telemetry)


@dataclass(frozen=True)
class Replayed:
    """The ``figures`` hold the errors of the ``comparisons`` as ``measured``."""

    figures: Figures
    comparisons: list[Comparison]
    tape: Tape | None


def replay(playback: Playback, output: Path | None, run_down: bool = True) -> Figures:
    """Play the recording and return its figures. ``output`` is a new CSV file or bag folder.

    Without ``run_down``, only a pack that switches off within the recording has a run time.
    """
    return replay_against(playback, (), output, run_down).figures


def replay_against(
    playback: Playback, readings: Sequence[Readings], output: Path | None, run_down: bool, keep: bool = False
) -> Replayed:
    """Do as `replay`, and compare the first pass with what was measured. With ``keep``, its ticks are kept."""
    pipeline = playback_pipeline(playback.config, recorded_voltage=playback.recorded_voltage)
    with ExitStack() as stack:
        listener = Listener()
        if output and output.suffix.lower() == ".csv":
            listener = TickTable(stack.enter_context(output.open("x", encoding="utf-8", newline="")), pipeline)
        elif output:
            listener = _BagOutput(stack.enter_context(BagWriter(output)), pipeline, playback)
        modelled = ModelledValues(pipeline, readings, listener)
        run_down = run_down and run_time.is_needed(playback.config)
        tape = playback.play(pipeline, modelled if readings else listener, "Replaying", keep or run_down)
    comparisons = modelled.comparisons()
    summary = Summary(pipeline)
    build = partial(playback_pipeline, rollout=True)
    ends = run_time.run_times(pipeline, tape if run_down else None, playback.repeat, build)
    figures = summary.figures(0, ends)
    warnings = [*playback.config.warnings(), *summary.warnings(0), *error_notes(readings, comparisons)]
    figures = {**provenance(playback, [figures], warnings), "ticks": playback.ticks, **figures}
    return Replayed({**figures, "measured": error_figures(comparisons)}, comparisons, tape)
