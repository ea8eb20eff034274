"""A controller, the pipeline and a simulated body in one loop, without ROS."""
