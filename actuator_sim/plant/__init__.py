"""Any robot in MuJoCo: loading it, stepping it, and its ROS node."""
