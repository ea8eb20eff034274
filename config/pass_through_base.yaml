# Pass-through for a base whose wheels take only speeds. It runs on a 24 V bench supply, and drives as it would on a
# nearly empty 5S pack. Point Nav2 or your teleop at cmd_vel, and the base's driver at limited_cmd_vel. Then:
#   actuator_sim_node --ros-args --params-file config/pass_through_base.yaml
/**:
  ros__parameters:
    joints: [left, right]
    rate: 50                  # of the robot's joint_states
    command_output: velocity
    bench_voltage: 24
    base: {left: [left], right: [right], wheel_radius: 0.1, wheel_separation: 0.4}
    actuators:
      wheels:                 # invented figures: give your robot's own
        drive: {type: velocity, kp: 2, ki: 10}
        clamping: {current_duty: {max_current: 5}}
        motor: {kt: 0.05, gear_ratio: 25, resistance: 1.5}
        driver: {undervoltage: 10}
    batteries:
      main:
        preset: li_ion
        series_cells: 5
        capacity_ah: 2.5
        initial_state_of_charge: 0.15
        cutoff_voltage: 2.5   # a cell
        load_power: 5
