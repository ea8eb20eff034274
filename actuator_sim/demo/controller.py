"""The example controller: plays the routine of `gait`, timed by the stamps of the robot's states."""

from __future__ import annotations

from collections.abc import Sequence

from rclpy.node import Node

from actuator_sim.demo.gait import COMMAND_PERIOD, Squats
from actuator_sim.errors import UserError
from actuator_sim.loop.decoders import JointStateLayout, read_clock
from actuator_sim.loop.routes import BadMessage
from actuator_sim.loop.topics import COMMANDS, STATES
from actuator_sim.loop.wire import JointStateWriter
from actuator_sim.ros.endpoints import advertise, best_effort, subscribe
from actuator_sim.ros.session import session
from actuator_sim.ros.waiting import Stop, Waiter, raw_publisher


class _Controller:
    """Holds the routine's first pose until the robot reports effort, so that none of it is played to nobody."""

    def __init__(self, node: Node, listeners: int) -> None:
        self._period, self._listeners = round(COMMAND_PERIOD * 1e9), listeners
        self._publisher = advertise(node, COMMANDS, 200)
        self._send = raw_publisher(self._publisher)
        self._playing: tuple[Squats, JointStateWriter] | None = None
        self._start: int | None = None
        self._sent = 0

    def on_state(self, data: bytes) -> None:
        stamp = read_clock(data)  # a header starts as a Clock does
        if stamp < self._sent:  # the plant has been restarted
            self._start = None
        elif self._sent < stamp < self._sent + self._period:  # a repeated stamp is answered: the command was lost
            return
        if self._playing is None:
            if self._publisher.get_subscription_count() < self._listeners:
                return
            names = JointStateLayout(data).names
            self._playing = Squats(names), JointStateWriter(names, ("position", "velocity"))
        if self._start is None and JointStateLayout(data).arrays[2].any():
            self._start = stamp
        routine, command = self._playing
        command.position[:], command.velocity[:] = routine(0 if self._start is None else (stamp - self._start) / 1e9)
        self._send(command.message(stamp))
        self._sent = stamp


def run_controller(listeners: int, ros_args: Sequence[str]) -> None:
    """Send the routine until a signal, once the commands have this many subscribers."""
    stop = Stop()
    with session("controller", ros_args, namespace="demo") as node:  # away from any real robot's topics
        controller = _Controller(node, listeners)
        states = subscribe(node, STATES, best_effort(1))
        waiter = Waiter(node, [states])
        while not stop.requested:
            waiter.wait(100_000_000)
            if taken := states.take():
                try:
                    controller.on_state(taken[0])
                except BadMessage as cause:
                    raise UserError(f"cannot read {states.topic}: {cause}") from None
