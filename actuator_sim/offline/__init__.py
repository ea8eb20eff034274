"""Bags and tables, without ROS: reading, replay and sweeps."""
