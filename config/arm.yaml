# A three-joint arm on a 24 V pack: the smallest useful set-up. docs/reference/parameters.md lists every key.
#   actuator_sim check config/arm.yaml
/**:                                    # any node name, in any namespace
  ros__parameters:
    joints: [shoulder, elbow, wrist]    # as joint_states names them
    rate: 1000                          # Hz at which joint_states is expected

    actuators:
      arm:                              # a group of any name; without `joints` it holds them all
        input_processors:
          delay: {time: 0.002}          # s from a command's arrival until it acts
        drive:
          type: pd
          kp: [60, 40, 10]              # N·m/rad, one for each joint. A list must not mix 1 and 1.5
          kd: 1.0                       # N·m·s/rad, one for all
        clamping:
          max_effort: {max_effort: [20, 20, 5]}   # N·m
          current_duty: {max_current: 25}         # A, the driver's limit
        motor:
          kt: 0.1                       # N·m/A, the motor's own
          resistance: 0.4               # Ω
          gear_ratio: 9
        driver:                         # its trips, from its manual. It then stays off until ~/reset
          undervoltage: 12              # V on the bus
          overvoltage: 32               # V, which braking can reach

    batteries:
      main:
        type: constant_resistance
        nominal_voltage: 24             # V
        resistance: 0.15                # Ω, with the wiring's. Raise it to see a tired pack
        load_power: 15                  # W for the computer and sensors
        computer: {min_voltage: 9, boot_time: 30}   # V under which it resets, and s for which commands are then lost
        cutoff_voltage: 16              # V; below it for 0.1 s, the pack switches off
