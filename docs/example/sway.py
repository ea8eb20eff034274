"""A controller that is an ordinary ROS node: it sways the waist of arm.urdf, and holds the other joints."""

import math
from contextlib import suppress

import rclpy
from rclpy.executors import ExternalShutdownException
from sensor_msgs.msg import JointState


def command():
    now = node.get_clock().now()
    targets = JointState(name=["waist", "shoulder", "elbow"], position=[math.sin(now.nanoseconds / 1e9), 0.0, 0.0])
    targets.header.stamp = now.to_msg()
    publisher.publish(targets)


rclpy.init()
node = rclpy.create_node("sway")
publisher = node.create_publisher(JointState, "joint_commands", 10)
node.create_timer(0.01, command)
with suppress(KeyboardInterrupt, ExternalShutdownException):
    rclpy.spin(node)
