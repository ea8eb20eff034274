"""A ROS node for the length of a ``with`` block, for every process but the node itself."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from actuator_sim.errors import UserError


@contextmanager
def session(name: str, ros_args: Sequence[str], namespace: str = "") -> Iterator[Node]:
    """Yield a node with no services, so that nothing needs to spin it. ``ros_args`` follow ``--ros-args``."""
    with ExitStack() as stack:
        try:
            rclpy.init(args=["--ros-args", *ros_args], signal_handler_options=SignalHandlerOptions.NO)
            stack.callback(rclpy.shutdown)
            node = rclpy.create_node(name, namespace=namespace, start_parameter_services=False)
            stack.callback(node.destroy_node)
        except Exception as error:  # rclpy raises several unrelated types
            raise UserError(f"ROS refused the arguments: {error}") from error
        yield node
