"""Waits for, takes and publishes raw messages without an executor. All use of rclpy's private API is here.

An executor rebuilds its wait set, makes a task and converts a message for every callback, which costs several
times more than the rest of a tick. The bare wait set is the one mechanism that Humble and later distributions share.
"""

from __future__ import annotations

import signal
from collections.abc import Callable, Sequence
from functools import partial
from types import FrameType
from typing import Any

from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node

from actuator_sim.ros.spinning import Spinning


class Inbox:
    """A subscription whose callback is never called: `take` returns the next (bytes, info), or ``None``."""

    def __init__(self, subscription: Any) -> None:
        self.subscription, self.handle = subscription, subscription.handle
        # Humble cannot count them.
        self.has_publisher: Callable[[], int] = getattr(self.handle, "get_publisher_count", lambda: 1)
        self.topic: str = subscription.topic_name
        self.take: Callable[[], tuple[bytes, Any] | None] = partial(
            self.handle.take_message, subscription.msg_type, True
        )


def raw_publisher(publisher: Any) -> Callable[[bytes], None]:
    """Return the call that publishes serialised bytes."""
    return publisher.handle.publish_raw  # type: ignore[no-any-return]


def clock_inbox(node: Node) -> Inbox | None:
    """Return rclpy's own subscription to ``/clock``, which exists with ``use_sim_time``."""
    subscription = node._time_source._clock_sub
    return None if subscription is None else Inbox(subscription)


def parameter_overrides(node: Node) -> dict[str, Any]:
    """Return every parameter that the files and the command line give this node, declared or not."""
    return {name: parameter.value for name, parameter in node._parameter_overrides.items()}


class Waiter:
    """Sleeps until one of ``inboxes`` holds a message. With ``spinning`` it leaves the caller to look again."""

    def __init__(self, node: Node, inboxes: Sequence[Inbox], spinning: Spinning | None = None) -> None:
        self._spinning = spinning
        self._guard = node.create_guard_condition(lambda: None).handle  # a wait set must not be empty
        self._context, self._size = node.context.handle, -1
        self.watch(inboxes)

    def watch(self, inboxes: Sequence[Inbox]) -> None:
        """Wait for these from now on."""
        self._handles = [inbox.handle for inbox in inboxes]
        if len(inboxes) != self._size:
            self._size = len(inboxes)
            self._set = rclpy_implementation.WaitSet(len(inboxes), int(not inboxes), 0, 0, 0, 0, self._context)

    def wait(self, nanoseconds: int, may_spin: bool = True) -> None:
        """Return once a message is there, or after this long, or sooner."""
        if may_spin and self._spinning and self._spinning.goes_on():  # a wait set sleeps even with a timeout of 0
            return
        waiting = self._set
        waiting.clear_entities()
        for handle in self._handles:
            waiting.add_subscription(handle)
        if not self._handles:
            waiting.add_guard_condition(self._guard)
        waiting.wait(nanoseconds)


def serve(node: Node) -> None:
    """Answer one waiting request of each of the node's services, the parameter services among them."""
    service: Any
    for service in node.services:
        request, header = service.handle.service_take_request(service.srv_type.Request)
        if header is not None:
            response = service.srv_type.Response()
            try:
                response = service.callback(request, response)
            except Exception as error:  # rclpy raises on a malformed parameter, which must not stop the robot
                node.get_logger().warning(f"refused a request to {service.srv_name}: {error}", throttle_duration_sec=5)
            try:
                service.send_response(response, header)
            except rclpy_implementation.RCLError as error:  # the client has gone
                node.get_logger().warning(f"could not answer {service.srv_name}: {error}")


class Stop:
    """Turns SIGINT, SIGTERM and SIGHUP into ``requested``, so that a last message can still be published.

    rclpy's own handlers shut the context down first: start it with ``SignalHandlerOptions.NO``.
    """

    def __init__(self) -> None:
        self.requested = False
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, self._request)

    def _request(self, number: int, frame: FrameType | None) -> None:
        self.requested = True
