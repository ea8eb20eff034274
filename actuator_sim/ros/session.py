"""Starts ROS in a process, and gives every process but the node itself a node for the length of a ``with`` block."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from actuator_sim.errors import UserError


def start_ros(arguments: Sequence[str]) -> None:
    """Start rclpy, and leave signals to the caller."""
    # With shared memory, Fast DDS can block every publisher of a process for 333 ms when another process joins:
    # https://github.com/eProsima/Fast-DDS/issues/6535
    os.environ.setdefault("FASTDDS_BUILTIN_TRANSPORTS", "UDPv4")
    rclpy.init(args=list(arguments), signal_handler_options=SignalHandlerOptions.NO)


@contextmanager
def session(name: str, ros_args: Sequence[str], namespace: str = "") -> Iterator[Node]:
    """Yield a node with no services, so that nothing needs to spin it. ``ros_args`` follow ``--ros-args``."""
    with ExitStack() as stack:
        try:
            start_ros(["--ros-args", *ros_args])
            stack.callback(rclpy.shutdown)
            node = rclpy.create_node(name, namespace=namespace, start_parameter_services=False)
            stack.callback(node.destroy_node)
        except Exception as error:  # rclpy raises several unrelated types
            raise UserError(f"ROS refused the arguments: {error}") from error
        yield node
