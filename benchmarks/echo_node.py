"""The floor: the least that an rclpy process can do for a tick. It sends each state's bytes straight back."""

from __future__ import annotations

import argparse
import os

import rclpy
from qos import INPUT, OUTPUT
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.utilities import remove_ros_args
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clock", action="store_true", help="take /clock too")
    parser.add_argument("--spin", action="store_true", help="never sleep")
    arguments = parser.parse_args(remove_ros_args()[1:])
    rclpy.init()
    node = rclpy.create_node("echo")
    publish = node.create_publisher(JointState, "joint_efforts", OUTPUT).handle.publish_raw
    # Any real node has to take the commands before it answers, so the floor does too.
    topics = [(Clock, "/clock")] * arguments.clock + [(JointState, "joint_commands"), (JointState, "joint_states")]
    inputs = [(node.create_subscription(kind, topic, lambda _: None, INPUT).handle, kind) for kind, topic in topics]
    states = inputs[-1][0]
    while arguments.spin and rclpy.ok():
        os.sched_yield()
        for handle, kind in inputs:
            if (taken := handle.take_message(kind, True)) and handle is states:
                publish(taken[0])
    wait_set = rclpy_implementation.WaitSet(len(inputs), 0, 0, 0, 0, 0, node.context.handle)
    while rclpy.ok():
        wait_set.clear_entities()
        for handle, _ in inputs:
            wait_set.add_subscription(handle)
        wait_set.wait(100_000_000)
        for index, (handle, kind) in enumerate(inputs):
            if wait_set.is_ready("subscription", index):
                taken = handle.take_message(kind, True)
                if taken and handle is states:
                    publish(taken[0])


if __name__ == "__main__":
    main()
