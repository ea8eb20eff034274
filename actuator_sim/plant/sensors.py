"""Publishes a floating base's IMU and odometry, free of noise."""

from __future__ import annotations

from builtin_interfaces.msg import Time
from rclpy.node import Node

from actuator_sim.loop.topics import IMU, ODOMETRY
from actuator_sim.plant.robot import Robot
from actuator_sim.ros.endpoints import advertise


class BaseSensors:
    """Its publishers keep ``depth`` messages."""

    def __init__(self, node: Node, robot: Robot, depth: int) -> None:
        self._robot, self._imus, self._odoms = robot, advertise(node, IMU, depth), advertise(node, ODOMETRY, depth)
        self._imu, self._odom = self._imus.msg_type(), self._odoms.msg_type(child_frame_id=robot.base_frame)
        self._imu.header.frame_id, self._odom.header.frame_id = robot.base_frame, "odom"

    def publish(self, stamp: int) -> None:
        """Publish both, with this stamp [ns], if anything listens."""
        if not (self._imus.get_subscription_count() or self._odoms.get_subscription_count()):
            return
        position, orientation, velocity, angular_velocity, specific_force = self._robot.base()
        imu, odom = self._imu, self._odom
        imu.header.stamp = odom.header.stamp = Time(sec=stamp // 10**9, nanosec=stamp % 10**9)
        for field, values in (
            (imu.orientation, orientation),
            (imu.angular_velocity, angular_velocity),
            (imu.linear_acceleration, specific_force),
            (odom.pose.pose.position, position),
            (odom.pose.pose.orientation, orientation),
            (odom.twist.twist.linear, velocity),
            (odom.twist.twist.angular, angular_velocity),
        ):
            for axis, value in zip("xyzw", values.tolist(), strict=False):
                setattr(field, axis, value)
        self._imus.publish(imu)
        self._odoms.publish(odom)
