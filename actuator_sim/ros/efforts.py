"""The effort topics, and how efforts end on them. The node and its failsafe both use this."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rclpy.duration import Duration

from actuator_sim.loop import wire
from actuator_sim.loop.topics import ARRAY, FLOAT, JOINT_STATE
from actuator_sim.ros.endpoints import message_class
from actuator_sim.ros.waiting import raw_publisher

_FAREWELL = Duration(seconds=0.5)  # how long to wait for subscribers to confirm the last effort
_FADE_STEP = 0.002  # s


class EffortTopics:
    """Publishes efforts [N·m or N] on ``publishers``, one for each of the set-up's effort topics."""

    def __init__(self, joints: Sequence[str], publishers: Sequence[Any]) -> None:
        self.publishers = publishers
        self._named, self._array = wire.JointStateWriter(joints), wire.ArrayWriter(len(joints))
        named, array, self._send_each = (
            [raw_publisher(one) for one in publishers if one.msg_type is kind]
            for kind in map(message_class, (JOINT_STATE, ARRAY, FLOAT))
        )
        self._send_named, self._send_array = named[0], next(iter(array), None)

    def send(self, efforts: NDArray[np.float32], stamp: int) -> None:
        """Publish on every topic, with this stamp [ns]."""
        self._named.effort[...] = efforts
        self._send_named(self._named.message(stamp))
        if self._send_array:
            self._send_array(self._array.message(efforts))
        if self._send_each:
            for send, effort in zip(self._send_each, efforts.tolist(), strict=True):
                send(wire.float_message(effort))

    def fade(self, efforts: NDArray[np.float32], seconds: float, stamp: int, go_on: Callable[[], bool]) -> None:
        """Take ``efforts`` to zero in place, evenly over ``seconds``, for as long as ``go_on`` returns true.

        Stamps count on from ``stamp`` [ns].
        """
        first, began, share = efforts.copy(), time.monotonic(), 1.0
        while share and go_on():
            elapsed = time.monotonic() - began
            share = 1 - elapsed / seconds if elapsed < seconds and first.any() else 0.0
            efforts[:] = share * first + 0.0  # which leaves no minus zero
            self.send(efforts, stamp + round(elapsed * 1e9))
            time.sleep(_FADE_STEP * bool(share))

    def await_receipt(self) -> None:
        """Give the last efforts time to arrive."""
        # Each wait covers the others' time too, so one subscriber that has died cannot add up over many topics.
        all(publisher.wait_for_all_acked(_FAREWELL) for publisher in self.publishers)
