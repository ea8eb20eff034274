"""Plays robot and controller to a node in another process, and times its answers.

The driver's own time is part of every round trip and would flatter every ratio, so it does as little as it can: its
messages are serialised beforehand, and answers are kept as bytes until the clock has stopped.
"""

from __future__ import annotations

import functools
import struct
from dataclasses import dataclass
from time import perf_counter_ns

import numpy as np
import workload
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.serialization import deserialize_message, serialize_message
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import BatteryState, JointState

SECOND = 1_000_000_000  # ns
SAMPLES = 1000  # in the second of motion that repeats
PATIENCE = SECOND // 20  # An answer later than this counts as none.
HEADER, STAMP = serialize_message(Clock())[:4], struct.Struct("=iI")  # A stamped message starts with these two.
BODY = len(HEADER) + STAMP.size


@dataclass
class Stream:
    """What came of a spell of states."""

    sent: int
    rate: float
    """Hz that the driver reached."""
    round_trips: np.ndarray
    """µs, one for each state that was answered."""
    sent_at: np.ndarray
    """When each of those states was sent [ns on the monotonic clock]."""
    answers: list[bytes]
    battery_states: int

    def mean_effort(self) -> float:
        """Return the mean size of the efforts in N·m, which shows that the contenders did the same work."""
        efforts = [deserialize_message(raw, JointState).effort for raw in self.answers[::7]]
        return float(np.abs(efforts).mean()) if np.size(efforts) else np.nan


@functools.cache
def _bodies(joints: int, publishers: int, seed: int) -> list[tuple[bytes, list[bytes]]]:
    """Return each sample's state and commands, serialised, from the stamp's end on."""
    names = np.array(workload.joint_names(joints))

    def body(slots: np.ndarray, **fields: np.ndarray) -> bytes:
        numbers = {field: values[slots].tolist() for field, values in fields.items()}
        return serialize_message(JointState(name=names[slots].tolist(), **numbers))[BODY:]

    every = np.arange(joints)
    return [
        (
            body(every, position=position, velocity=velocity),
            [
                body(share, position=target_position, velocity=target_velocity, effort=np.zeros(joints))
                for share in np.array_split(every, publishers)
            ],
        )
        for position, velocity, target_position, target_velocity in zip(
            *workload.motion(joints, SAMPLES, seed), strict=True
        )
    ]


class Driver:
    """Each tick it sends ``/clock`` if one is due, the commands, then the state whose answer it times."""

    def __init__(self, node: Node, joints: int, publishers: int, clock: bool, seed: int) -> None:
        def sender(kind: type, topic: str):
            return node.create_publisher(kind, topic, 10).handle.publish_raw

        self._bodies = _bodies(joints, publishers, seed)
        self._send_clock = sender(Clock, "/clock") if clock else None
        self._send_commands = [sender(JointState, "joint_commands") for _ in range(publishers)]
        self._send_state = sender(JointState, "joint_states")
        self._efforts = node.create_subscription(JointState, "joint_efforts", lambda _: None, 100).handle
        self._battery = node.create_subscription(BatteryState, "battery_state", lambda _: None, 100).handle
        self._wait_set = rclpy_implementation.WaitSet(2, 0, 0, 0, 0, 0, node.context.handle)
        self._time = self._clock_due = SECOND  # ns. Stamps count ticks, so a late driver changes no result.

    def stream(self, rate: float, seconds: float) -> Stream:
        """Send ticks at ``rate`` Hz, from the start of the motion."""
        period, ticks = round(SECOND / rate), max(1, round(rate * seconds))
        self._pending: dict[bytes, int] = {}
        self._timed: list[tuple[int, int, bytes]] = []
        self._battery_states = 0
        start = due = perf_counter_ns()
        for tick in range(ticks):
            self._send(*self._bodies[tick * period * SAMPLES // SECOND % SAMPLES], period)
            due = max(due + period, perf_counter_ns())  # After a stall, go on from now: a burst would be lost.
            while self._receive(due):
                pass
        elapsed = perf_counter_ns() - start
        while self._pending and self._receive(due + PATIENCE):
            pass
        timely = [(sent, delay, raw) for sent, delay, raw in self._timed if delay <= PATIENCE]
        return Stream(
            sent=ticks,
            rate=ticks * SECOND / elapsed,
            round_trips=np.array([delay / 1000 for _, delay, _ in timely]),
            sent_at=np.array([sent for sent, _, _ in timely]),
            answers=[raw for _, _, raw in timely],
            battery_states=self._battery_states,
        )

    def _send(self, state: bytes, commands: list[bytes], period: int) -> None:
        self._time += period
        head = HEADER + STAMP.pack(*divmod(self._time, SECOND))
        if self._send_clock and self._time >= self._clock_due:
            self._clock_due = self._time - self._time % (SECOND // 1000) + SECOND // 1000
            self._send_clock(head)
        for send, command in zip(self._send_commands, commands, strict=True):
            send(head + command)
        message = head + state
        self._pending[head[-STAMP.size :]] = perf_counter_ns()
        self._send_state(message)

    def _receive(self, until: int) -> bool:
        """Wait for messages and take them. Return whether there is time left."""
        wait_set = self._wait_set
        wait_set.clear_entities()
        wait_set.add_subscription(self._efforts)
        wait_set.add_subscription(self._battery)
        wait_set.wait(max(0, until - perf_counter_ns()))
        while wait_set.is_ready("subscription", 0) and (taken := self._efforts.take_message(JointState, True)):
            now = perf_counter_ns()
            sent = self._pending.pop(taken[0][len(HEADER) : BODY], None)
            if sent is not None:
                self._timed.append((sent, now - sent, taken[0]))
        if wait_set.is_ready("subscription", 1) and self._battery.take_message(BatteryState, True):
            self._battery_states += 1
        return perf_counter_ns() < until
