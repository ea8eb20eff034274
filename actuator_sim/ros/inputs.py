"""Hands the loop every input but the states, in the order that keeps commands and states paired."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from operator import itemgetter

from actuator_sim.loop.watchdog import NEVER
from actuator_sim.ros.endpoints import QUEUE
from actuator_sim.ros.feeds import Feed


class InputQueue:
    """Times are in ns: ``now`` is the node's, and ``wall`` what ``read_wall`` last returned.

    After a stall, old states wait in their queue. Given the newest command, they would get a jump in effort. So
    ``held`` has the messages that arrived after a state that is still to be answered. A stall is longer than ``slack``.
    """

    def __init__(self, feeds: list[Feed], read_wall: Callable[[], int], slack: int) -> None:
        self._read_wall, self._slack = read_wall, slack
        self.feeds = self._talking = feeds
        self.held: deque[tuple[int, int, Feed, bytes]] = deque()

    def read(self, now: int, wall: int) -> None:
        """Read the inputs that have a publisher. This is all that a tick does while states flow."""
        for feed in self._talking:
            count = 0
            while count < QUEUE and (data := feed.take(wall)):
                if count and self._read_wall() - wall > self._slack:  # the stall fell within this very tick
                    self.held.append((feed.arrival(), self._read_wall(), feed, data))
                    return
                feed.reader.read(data, now)
                count += 1

    def find_publishers(self) -> None:
        """Note which inputs `read` must look at."""
        self._talking = [feed for feed in self.feeds if feed.inbox.has_publisher()]

    def collect(self) -> None:
        """Take every waiting message into ``held``."""
        self.find_publishers()
        fresh = []
        for feed in self.feeds:
            count = 0
            while count < QUEUE and (data := feed.take(self._read_wall())):
                fresh.append((feed.arrival(), feed.publisher.taken, feed, data))
                count += 1
        self.held += sorted(fresh, key=itemgetter(0))

    def deliver(self, now: int, arrived_by: int = NEVER, taken_by: int = NEVER) -> None:
        """Hand over the held messages, as far as they had arrived and were taken by these wall times."""
        while self.held and self.held[0][0] <= arrived_by and self.held[0][1] <= taken_by:
            _, _, feed, data = self.held.popleft()
            feed.reader.read(data, now)

    def tend(self, now: int, wall: int, usual_wait: int) -> None:
        """Keep track of each input's publishers, several times a second."""
        self.find_publishers()
        for feed in self.feeds:
            for data in feed.tend(wall, usual_wait) if feed.publishers else ():
                feed.reader.read(data, now)
