# closed_loop.launch.py reads this after a robot's own file, which may be written for the real robot.
# The simulated body gets the whole effort on each state, and no effort goes to the real robot's topics.
/**:
  ros__parameters:
    tick: state
    effort_source: model
    effort_output: total
    effort_array_topic: ""
    effort_joint_topic: ""
    command_output: none
    bench_voltage: 0.0
    command_latency: 0.0
    command_array_topic: ""
