# A first set-up for arm, from arm.urdf.
# A figure marked ESTIMATE follows from a rule of thumb, not from your robot: put in your own.
# Left out: fixed joints.
/**:
  ros__parameters:
    joints: ["a", "b"]
    # Their position error wraps to ±π.
    continuous_joints: ["b"]
    rate: 100.0                               # Hz at which joint states come
    actuators:
      a:
        joints: ["a"]
        drive:
          type: pd                            # a replay's efforts are only as right as these gains
          kp: 50.0                            # ESTIMATE, N·m/rad
          kd: 1.67                            # ESTIMATE, N·m·s/rad
        clamping:
          max_effort:
            max_effort: 20.0                  # from the URDF, N·m
        # At the joint; sized to reach 20 N·m and 8 rad/s on 25.6 V, though not both at once.
        motor:
          kt: 2.13                            # ESTIMATE, N·m/A
          resistance: 1.36                    # ESTIMATE, Ω
          armature: 0.0333                    # ESTIMATE, kg·m²
          winding_thermal_resistance: 3.12    # ESTIMATE, K/W
          winding_time_constant: 300.0        # ESTIMATE, s
      b:
        joints: ["b"]
        drive:
          type: pd                            # a replay's efforts are only as right as these gains
          kp: 7.5                             # ESTIMATE, N·m/rad
          kd: 0.25                            # ESTIMATE, N·m·s/rad
        clamping:
          max_effort:
            max_effort: 3.0                   # from the URDF, N·m
        # At the joint; sized to reach 3 N·m and 40 rad/s on 25.6 V, though not both at once.
        motor:
          kt: 0.426                           # ESTIMATE, N·m/A
          resistance: 1.82                    # ESTIMATE, Ω
          armature: 0.001                     # ESTIMATE, kg·m²
          winding_thermal_resistance: 4.17    # ESTIMATE, K/W
          winding_time_constant: 300.0        # ESTIMATE, s
    batteries:
      main:
        preset: li_ion                        # a typical cell; `actuator_sim fit battery` gives your own
        series_cells: 7                       # ESTIMATE, 25.6 V at half charge
        parallel_cells: 1
        capacity_ah: 0.55                     # ESTIMATE, Ah of one cell
        initial_state_of_charge: 1.0          # 0 to 1; a pack is weakest when nearly empty
        cutoff_voltage: 2.8                   # ESTIMATE, V a cell under which the pack's protection trips
        load_power: 0.0                       # W for the computer and sensors
