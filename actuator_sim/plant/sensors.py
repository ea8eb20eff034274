"""Publishes a floating base's IMU and odometry, free of noise."""

from __future__ import annotations

from builtin_interfaces.msg import Time
from geometry_msgs.msg import Transform, TransformStamped, Vector3
from rclpy.node import Node

from actuator_sim.loop.topics import IMU, ODOMETRY, TF
from actuator_sim.plant.robot import Robot
from actuator_sim.ros.endpoints import advertise


class BaseSensors:
    """Its publishers keep ``depth`` messages. With ``tf``, the odometry's pose also goes to ``/tf``."""

    def __init__(self, node: Node, robot: Robot, depth: int, tf: bool) -> None:
        self._robot, self._imus, self._odoms = robot, advertise(node, IMU, depth), advertise(node, ODOMETRY, depth)
        self._imu, self._odom = self._imus.msg_type(), self._odoms.msg_type(child_frame_id=robot.base_frame)
        self._imu.header.frame_id, self._odom.header.frame_id = robot.base_frame, "odom"
        self._transforms = advertise(node, TF, depth) if tf else None

    def publish(self, stamp: int) -> None:
        """Publish them, with this stamp [ns], if anything listens."""
        if not (self._transforms or self._imus.get_subscription_count() or self._odoms.get_subscription_count()):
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
        if self._transforms:
            pose = Transform(translation=Vector3(**dict(zip("xyz", position.tolist(), strict=True))))
            pose.rotation = odom.pose.pose.orientation
            stamped = TransformStamped(header=odom.header, child_frame_id=odom.child_frame_id, transform=pose)
            self._transforms.publish(self._transforms.msg_type(transforms=[stamped]))
