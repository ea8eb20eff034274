"""Records a run of ``actuator_sim controller`` beside the plant, dated by simulated time [ns].

``ros2 bag record`` cannot date a command without a header by the state that it answers, and it misses the start.
"""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rclpy.node import Node

from actuator_sim.loop.decoders import read_clock
from actuator_sim.loop.topics import BATTERY_STATE, DEMANDS, EFFORTS, IMU, LIMITS, ODOMETRY, STATES, Topic
from actuator_sim.ros.endpoints import lossless, subscribe

if TYPE_CHECKING:
    from actuator_sim.offline.bag_writer import BagWriter

_LAST_WAIT = 1.0  # s, for messages that are still on their way at the end
_Entry = tuple[Topic, int, bytes]


class RunRecorder:
    """While `writing`, `add` each command and `collect` after each state.

    Make it before the source of states. Discovery keeps their order, so it has been found when the first state comes.
    """

    def __init__(self, node: Node, bag: BagWriter, batteries: Sequence[str]) -> None:
        self._node, self._bag = node, bag
        topics = [STATES, EFFORTS, *BATTERY_STATE.for_batteries(batteries), LIMITS, DEMANDS, IMU, ODOMETRY]
        self._inboxes = {topic.public: subscribe(node, topic.public, lossless(topic)) for topic in topics}
        self._latest: dict[Topic, int] = {}
        self._commands = deque[_Entry]()
        self._names: dict[Topic, str] = {}
        self._start = self._last_answered = 0
        self._thread = ThreadPoolExecutor(1)  # where Ctrl-C cannot come between taking a message and writing it
        self._written = self._thread.submit(lambda: None)

    @contextmanager
    def writing(self, start: int) -> Iterator[None]:
        """Open the bag for messages from this stamp on. However the block ends, it leaves a whole bag."""
        self._start = start
        with self._bag, self._thread:
            try:
                yield
            finally:
                self._written.result()
                self._thread.submit(self._write_last).result()

    def add(self, topic: Topic, stamp: int, data: bytes) -> None:
        """Keep a command. Do so before the plant may go on."""
        self._commands.append((topic, stamp, data))

    def collect(self, answered: int = 0) -> None:
        """Write what has arrived. The node has ``answered`` the states up to that stamp."""
        self._last_answered = max(self._last_answered, answered)
        self._written.result()
        self._written = self._thread.submit(self._write)

    def _last(self, topic: Topic) -> int:
        return self._latest.get(topic, self._start - 1)

    def _write_last(self) -> None:
        end = time.monotonic() + _LAST_WAIT
        self._write()
        while time.monotonic() < end and min(map(self._last, (STATES, EFFORTS))) < self._last_answered:
            time.sleep(0.01)
            self._write()

    def _write(self) -> None:
        """Write each waiting message, unless it is from before the start or has been sent again."""
        heard = [
            (topic, read_clock(data), data)  # a header starts as a Clock does
            for topic, inbox in self._inboxes.items()
            for data, _ in iter(inbox.take, None)
        ]
        # Taken second, so that no state is written before the command that it was held back for.
        commands = [self._commands.popleft() for _ in range(len(self._commands))]
        for topic, stamp, data in sorted(commands + heard, key=lambda entry: entry[1]):
            if topic == LIMITS.public or stamp > self._last(topic):  # limits are sent on change, so old ones hold
                if topic not in self._names:
                    self._names[topic] = self._node.resolve_topic_name(topic.name)
                self._latest[topic] = stamp
                self._bag.write(self._names[topic], topic.type, max(stamp, self._start), data)
