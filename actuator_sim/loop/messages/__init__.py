"""A robot's own message types: read and changed in place, by the fields that ``messages`` names. It needs no ROS."""
