"""Records a replay's ticks as the node's own topics."""

from __future__ import annotations

from actuator_sim.loop.reports import Reports, Send
from actuator_sim.loop.topics import EFFORTS, Topic
from actuator_sim.offline.bag_writer import BagWriter
from actuator_sim.offline.playback import Playback
from actuator_sim.pipeline import Pipeline


class BagOutput(Reports):
    """Dates each message with the time of recording at which the node would have sent it."""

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

    def report(self, now: int) -> None:
        """Record each battery, and all telemetry."""
        for number, count in enumerate(self._total.field("battery", "cutoffs")[0] if self._first else ()):
            if not count:
                self.powered(number, True)
        self._first = self._unreported = False
        shift = self._playback.shift
        self.send_batteries(self._playback.date if shift is None else max(now - shift, 0))
        self.send_telemetry(self._stamp, self.telemetry)
