# Pass-through: an SO-101 arm, whose servos take only positions, runs on a 7.4 V bench supply and moves as it would on
# four NiMH cells. Point your controller at joint_commands, and the servos' driver at limited_commands. Then:
#   actuator_sim_node --ros-args --params-file config/pass_through.yaml
/**:
  ros__parameters:
    joints: [shoulder_pan, shoulder_lift, elbow_flex, wrist_flex, wrist_roll, gripper]
    rate: 100                 # of the robot's joint_states
    command_output: position
    bench_voltage: 7.4
    # For a forward_command_controller on the position interface, with these joints in this order:
    # command_array_topic: /position_controller/commands
    actuators:
      servos:
        preset: sts3215
        drive: {kp: 32}       # as in the servos' own register. LeRobot sets 16
    batteries:
      main:
        type: constant_resistance
        nominal_voltage: 5.2
        resistance: 0.15
        cutoff_voltage: 3.6
        load_power: 0.3       # the servos' controller board
