"""The soak's plant, controller and visitor, each a light process of its own: `soak_peers.py ROLE RECORD START JOINTS`.

The first two run on one grid of ticks, which begins at START [ns on the monotonic clock]. The plant writes a row of the
RECORD file for each tick, so that its measurements outlive it when it is killed.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator

import numpy as np
import workload
from rclpy.node import Node
from sensor_msgs.msg import BatteryState, JointState

from actuator_sim.loop.decoders import JointStateLayout
from actuator_sim.loop.wire import JointStateWriter
from actuator_sim.ros.session import session
from actuator_sim.ros.waiting import Inbox, Waiter, raw_publisher

RATE = 1000  # Hz
PERIOD = 1_000_000_000 // RATE  # ns
ROUND_TRIP, PEAK, STEP, NOT_FINITE, SKIPPED = COLUMNS = range(5)
"""A row: µs until the state's answer (0: no state counted; inf: no answer), that answer's largest effort and its
largest change from the effort before [N·m], how many messages in that tick held an effort that is not finite, and 1 if
the plant or the controller was running but sent nothing."""
INERTIA, DAMPING, WEIGHT = 0.05, 0.2, 1.5  # kg·m², N·m·s/rad, N·m. Each joint is a pendulum that hangs at 0.
RAISED = 1.0  # rad, about which the targets swing


def _inbox(node: Node, kind: type, topic: str) -> Inbox:
    return Inbox(node.create_subscription(kind, topic, lambda _: None, 100))


def _ticks(record: np.ndarray, start: int) -> Iterator[int]:
    """Yield the present tick, until the record is full, and note those in between as skipped."""
    last = len(record)
    while (tick := (time.monotonic_ns() - start) // PERIOD) < len(record):
        record[last + 1 : tick, SKIPPED] = 1
        yield (last := tick)


def run_plant(node: Node, record: np.ndarray, start: int, joints: int) -> None:
    """Step in real time under the latest effort, waiting for nobody. Counting begins with the first answer."""
    state = JointStateWriter(workload.joint_names(joints), ("position", "velocity"))
    send = raw_publisher(node.create_publisher(JointState, "joint_states", 10))
    efforts, battery = _inbox(node, JointState, "joint_efforts"), _inbox(node, BatteryState, "battery_state")
    waiter, layout, effort, answered = Waiter(node, [efforts]), None, np.zeros(joints), False
    pending: dict[int, int] = {}
    for tick in _ticks(record, start):
        state.velocity += (effort - DAMPING * state.velocity - WEIGHT * np.sin(state.position)) / (INERTIA * RATE)
        state.position += state.velocity / RATE
        stamp = start + tick * PERIOD
        message = state.message(stamp)
        record[tick, ROUND_TRIP] = np.inf if answered else 0
        pending[stamp] = time.monotonic_ns()
        send(message)
        while (left := stamp + PERIOD - time.monotonic_ns()) > 0:
            waiter.wait(left)
            while taken := efforts.take():
                now, layout = time.monotonic_ns(), layout or JointStateLayout(taken[0])
                layout.load(taken[0])
                answers = layout.stamp
                before, effort = effort, layout.arrays[2].copy()
                peak = np.abs(effort).max()
                record[tick, NOT_FINITE] += not np.isfinite(peak)
                if sent := pending.pop(answers, None):
                    row = record[(answers - start) // PERIOD]
                    row[:NOT_FINITE] = (now - sent) / 1e3 * bool(row[ROUND_TRIP]), peak, np.abs(effort - before).max()
                    answered = True
        battery.take()


def run_controller(node: Node, record: np.ndarray, start: int, joints: int) -> None:
    """Send swinging targets, with no regard for where the joints are: a restart is as rough as it can be."""
    command = JointStateWriter(workload.joint_names(joints), ("position", "velocity"))
    send = raw_publisher(node.create_publisher(JointState, "joint_commands", 10))
    motion = workload.motion(joints, 4 * RATE)  # slowed to last four seconds
    positions, velocities = RAISED + motion.position, motion.velocity / 4
    for tick in _ticks(record, start):
        command.position[:], command.velocity[:] = positions[tick % len(positions)], velocities[tick % len(positions)]
        send(command.message(start + tick * PERIOD))
        time.sleep((PERIOD - (time.monotonic_ns() - start + PERIOD // 2) % PERIOD) / 1e9)  # between two states


def visit() -> None:
    """Subscribe to the efforts and leave again, about once a second, like so many runs of `ros2 topic echo`."""
    while True:
        with session("visitor", []) as node:
            _inbox(node, JointState, "joint_efforts")
            time.sleep(0.7)
        time.sleep(0.1)


if __name__ == "__main__":
    role, path, start, joints = sys.argv[1:]
    if role == "visitor":
        visit()
    with session(role, []) as own:
        run = {"plant": run_plant, "controller": run_controller}[role]
        run(own, np.asarray(np.load(path, mmap_mode="r+")), int(start), int(joints))
