"""The failsafe's process. It takes the shared memory's descriptor and ROS options, and reads `Orders`."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module

from rclpy.node import Node
from rclpy.qos import QoSProfile

from actuator_sim.loop import topics
from actuator_sim.loop.decoders import read_clock
from actuator_sim.loop.routes import BadMessage
from actuator_sim.ros.endpoints import best_effort, message_class, subscribe
from actuator_sim.ros.failsafe import ACTED, BEAT, CLOCK, FAILSAFE_NAME, Orders, SharedState
from actuator_sim.ros.sender import Sender
from actuator_sim.ros.session import session

_REPEATS = 10  # of the last message, since one can be lost. Then the failsafe leaves the topic to another node
_PAUSE = 0.01  # s between them, and between looks at a node that stands still
_CHORES = 0.25  # s between those of the sender, at most
_DISCOVERY_TIME = 4.0  # s. Fast DDS can miss a new process until the next announcement, 3 s later


class _Watch:
    def __init__(self, node: Node, orders: Orders, shared: SharedState) -> None:
        self._node, self._orders, self._numbers = node, orders, shared.numbers
        publishers = [
            node.create_publisher(message_class(kind), name, QoSProfile(**qos)) for kind, name, qos in orders.topics
        ]
        module, name = orders.sender
        self._sender: Sender = getattr(import_module(module), name)(node, orders, publishers, shared)

    def run(self) -> None:
        """Return after the node's death."""
        numbers, orders = self._numbers, self._orders
        while True:
            # Under simulated time the failsafe looks early, since it must first connect to the clock.
            beat, early = numbers[BEAT], orders.patience // 2 if numbers[CLOCK] else orders.patience
            wait = beat + early - self._wall() if beat and not numbers[ACTED] else early // 2
            if _died(min(max(wait, 0) * 1e-9, _CHORES) if early else _CHORES):
                break
            self._sender.tend()
            stands = early and beat and beat == numbers[BEAT] and wait <= 0
            if stands and not numbers[ACTED] and self._robot_runs_on(beat):
                numbers[ACTED] = 1
                self._take_over("froze", lambda: bool(numbers[ACTED]))
        if numbers[BEAT] and not numbers[ACTED]:
            self._take_over("died", lambda: True)
            self._sender.await_receipt()

    def _wall(self) -> int:
        return time.monotonic_ns() + self._orders.offset

    def _robot_runs_on(self, beat: int) -> bool:
        """Return whether the robot's time leaves a standing node behind. A simulator in lockstep waits for it."""
        if not self._numbers[CLOCK]:
            return True
        clock, first = (
            subscribe(self._node, replace(topics.CLOCK, name=self._orders.simulated_clock), best_effort(1)),
            0,
        )
        try:
            while not _died(_PAUSE) and self._numbers[BEAT] == beat:
                if taken := clock.take():
                    with contextlib.suppress(BadMessage):
                        now = read_clock(taken[0])
                        first = first or now
                        if now > first and now - self._numbers[CLOCK] > self._orders.patience:
                            return True
            return False
        finally:
            self._node.destroy_subscription(clock.subscription)

    def _take_over(self, cause: str, go_on: Callable[[], bool]) -> None:
        orders = self._orders
        start = self._numbers[CLOCK] - self._numbers[BEAT] if orders.simulated_clock else 0
        for repeat in range(_REPEATS):
            what = self._sender.end(start + self._wall(), go_on)
            if not repeat:
                self._node.get_logger().error(f"{orders.name} {cause}, so its failsafe {what}")
            if not go_on():
                return
            time.sleep(_PAUSE)


def _died(seconds: float | None) -> bool:
    """Wait for up to this long, and return whether the node has gone: it writes nothing after its orders."""
    return bool(select.select([sys.stdin], [], [], seconds)[0])


def _await_peers(node: Node, peers: list[str]) -> None:
    """Wait until the failsafe knows every node that its own does. Until then a zero would not reach them."""
    end = time.monotonic() + _DISCOVERY_TIME
    while not set(peers) <= set(node.get_node_names()) and time.monotonic() < end and not _died(_PAUSE):
        pass


def main() -> None:
    """Watch over the process at the other end of the standard input."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that the middleware frees what it holds
    ready = os.dup(1)
    os.dup2(2, 1)  # whatever ROS prints must not pass for the answer
    # Made at once, so that peers find it while the node loads. Hidden, so that tools seek no parameters on it.
    with session(f"{FAILSAFE_NAME}_{os.getpid()}", sys.argv[2:]) as node:
        try:
            if line := sys.stdin.readline():
                orders = Orders(**json.loads(line))
                watch = _Watch(node, orders, SharedState(int(sys.argv[1]), orders))
                _await_peers(node, orders.peers)
                with contextlib.suppress(BrokenPipeError):
                    os.write(ready, b"\n")
                watch.run()
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)


if __name__ == "__main__":
    main()
