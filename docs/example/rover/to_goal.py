"""Drives a base to a point. As a script it is a ROS node on odom and cmd_vel; `actuator_sim run` takes the class."""

import numpy as np

from actuator_sim import Targets

GOAL = 6.0, 0.0  # m, in the odom frame
TOP_SPEED = 1.0  # m/s
NEAR = 0.05  # m


def steer(x, y, qw, qx, qy, qz):
    """Return the speed and the yaw rate for a base at this position and orientation."""
    yaw = np.arctan2(2 * (qw * qz + qx * qy), 1 - 2 * (qy**2 + qz**2))
    distance, bearing = np.hypot(GOAL[0] - x, GOAL[1] - y), np.arctan2(GOAL[1] - y, GOAL[0] - x) - yaw
    speed = np.minimum(TOP_SPEED, 2 * distance) * np.maximum(np.cos(bearing), 0)
    return speed * (distance > NEAR), 2 * np.arctan2(np.sin(bearing), np.cos(bearing)) * (distance > NEAR)


class ToGoal:
    period = 0.02  # s between calls

    def __init__(self, robot):
        self.base = robot.base  # its wheels are all of `joints`, in that order

    def __call__(self, state):
        twist = steer(*state.base_position.T[:2], *state.base_orientation.T)
        return Targets(velocity=self.base.wheel_speeds(*twist))


def main():
    import rclpy
    from geometry_msgs.msg import Twist
    from nav_msgs.msg import Odometry

    rclpy.init()
    node, seen = rclpy.create_node("to_goal"), []
    commands = node.create_publisher(Twist, "cmd_vel", 1)
    node.create_subscription(Odometry, "odom", seen.append, 1)
    while True:
        rclpy.spin_once(node)
        if seen:
            at, facing, twist = seen[-1].pose.pose.position, seen[-1].pose.pose.orientation, Twist()
            twist.linear.x, twist.angular.z = map(float, steer(at.x, at.y, facing.w, facing.x, facing.y, facing.z))
            commands.publish(twist)
            if twist == Twist():
                break
    began, ended = (odom.header.stamp.sec + odom.header.stamp.nanosec / 1e9 for odom in (seen[0], seen[-1]))
    speed = np.median([odom.twist.twist.linear.x for odom in seen if 0.3 < odom.pose.pose.position.x / GOAL[0] < 0.7])
    print(f"arrived after {ended - began:.1f} s, cruising at {speed:.3f} m/s")
    rclpy.shutdown()


if __name__ == "__main__":
    main()
