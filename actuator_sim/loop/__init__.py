"""From messages to ticks: topics, names, targets, time and watchdogs. Time is an argument, so no ROS is needed."""
