/actuator_sim:
  ros__parameters:
    actuators:
      a:
        clamping:
          max_effort:
            max_effort: 20.0
        coulomb_friction: 0.0
        drive:
          const_effort: 0.0
          kd: 1.67
          kp: 50.0
          output_space: effort
          type: pd
        effort_mode: explicit
        faults:
          frozen_encoder: false
          lost_commands: false
          motor_open: false
          motor_shorted: false
          torque_loss: 0.0
        joints:
        - a
        measured_effort_unit: effort
        motor:
          ambient_temperature: 25.0
          armature: 0.0333
          derating_time: 1.0
          gear_ratio: 1.0
          housing_temperature: .nan
          kt: 2.13
          reference_temperature: 25.0
          resistance: 1.36
          supply_from_battery: true
          temperature_coefficient: 0.0039
          winding_temperature: .nan
          winding_thermal_resistance: 3.12
          winding_time_constant: 300.0
        viscous_friction: 0.0
      b:
        clamping:
          max_effort:
            max_effort: 3.0
        coulomb_friction: 0.0
        drive:
          const_effort: 0.0
          kd: 0.25
          kp: 7.5
          output_space: effort
          type: pd
        effort_mode: explicit
        faults:
          frozen_encoder: false
          lost_commands: false
          motor_open: false
          motor_shorted: false
          torque_loss: 0.0
        joints:
        - b
        measured_effort_unit: effort
        motor:
          ambient_temperature: 25.0
          armature: 0.001
          derating_time: 1.0
          gear_ratio: 1.0
          housing_temperature: .nan
          kt: 0.426
          reference_temperature: 25.0
          resistance: 1.82
          supply_from_battery: true
          temperature_coefficient: 0.0039
          winding_temperature: .nan
          winding_thermal_resistance: 4.17
          winding_time_constant: 300.0
        viscous_friction: 0.0
    batteries:
      main:
        activation_energy: 17400.0
        ambient_temperature: 25.0
        capacity_ah: 0.55
        charger:
          current: 0.0
          voltage: 0.0
        cold_capacity_loss: 0.00113
        coulombic_efficiency: 1.0
        cutoff_delay: 0.1
        cutoff_latch: false
        cutoff_voltage: 2.8
        diffusion_activation_energy: 26900.0
        diffusion_lead: 158.0
        diffusion_time_constant: 120.0
        faults:
          added_resistance: 0.0
          dead_cells: 0
          disconnected: false
          load_spike: 0.0
        initial_state_of_charge: 1.0
        initial_temperature: 25.0
        load_power: 0.0
        ocv_state_of_charge:
        - 0.0
        - 0.00636
        - 0.0272
        - 0.0481
        - 0.069
        - 0.0898
        - 0.111
        - 0.132
        - 0.152
        - 0.199
        - 0.245
        - 0.292
        - 0.339
        - 0.386
        - 0.433
        - 0.48
        - 0.527
        - 0.574
        - 0.621
        - 0.668
        - 0.715
        - 0.762
        - 0.809
        - 0.856
        - 0.903
        - 0.95
        - 0.975
        - 0.988
        - 0.995
        - 1.0
        ocv_voltage:
        - 2.862
        - 2.926
        - 3.093
        - 3.168
        - 3.211
        - 3.248
        - 3.302
        - 3.344
        - 3.357
        - 3.422
        - 3.485
        - 3.527
        - 3.562
        - 3.581
        - 3.613
        - 3.634
        - 3.678
        - 3.72
        - 3.768
        - 3.813
        - 3.86
        - 3.895
        - 3.948
        - 4.004
        - 4.055
        - 4.099
        - 4.124
        - 4.148
        - 4.171
        - 4.178
        off_time: 2.0
        overcurrent: .inf
        overcurrent_delay: 0.1
        overcurrent_latch: false
        overtemperature: .inf
        overtemperature_delay: 1.0
        overtemperature_latch: false
        overvoltage: .inf
        overvoltage_delay: 0.1
        overvoltage_latch: false
        parallel_cells: 1
        polarization_activation_energy:
        - 44600.0
        - 44100.0
        - 24100.0
        - 12000.0
        polarization_factor:
        - 35.1
        - 35.4
        - 38.0
        - 37.3
        - 27.8
        - 10.6
        - 2.66
        - 1.04
        - 0.743
        - 1.19
        - 3.89
        - 10.3
        - 73.3
        - 72.5
        - 60.5
        - 37.0
        - 9.8
        - 2.02
        - 0.843
        - 0.989
        - 1.07
        - 1.22
        - 1.85
        - 3.2
        - 87.0
        - 74.6
        - 23.4
        - 3.09
        - 0.942
        - 1.47
        - 1.59
        - 1.0
        - 0.972
        - 1.14
        - 1.33
        - 0.837
        - 0.296
        - 0.294
        - 0.279
        - 0.277
        - 0.284
        - 0.662
        - 2.18
        - 1.06
        - 0.641
        - 0.474
        - 0.0951
        - 0.0222
        polarization_resistance:
        - 0.003963636363636364
        - 0.008127272727272726
        - 0.054545454545454536
        - 0.08054545454545453
        polarization_time_constant:
        - 0.15
        - 1.39
        - 19.4
        - 437.0
        preset: li_ion
        resistance: 0.15872727272727272
        resistance_factor:
        - 0.239
        - 0.245
        - 0.316
        - 0.434
        - 0.672
        - 0.924
        - 0.989
        - 1.0
        - 1.0
        - 0.999
        - 0.979
        - 0.99
        resistance_growth: 2.5
        resistance_state_of_charge:
        - 0.0
        - 0.00636
        - 0.0608
        - 0.115
        - 0.17
        - 0.224
        - 0.327
        - 0.479
        - 0.631
        - 0.783
        - 0.927
        - 1.0
        series_cells: 7
        specific_polarization_resistance:
        - 0.00218
        - 0.00447
        - 0.03
        - 0.0443
        specific_resistance: 0.0873
        specific_thermal_resistance: 20.7
        state_of_charge: .nan
        state_of_health: 1.0
        temperature: .nan
        thermal_resistance: 37.63636363636363
        thermal_time_constant: 377.0
        time_scale: 1.0
    battery_rate: 100.0
    command_timeout: 0.5
    continuous_joints:
    - b
    coupling: same_tick
    device: auto
    effort_array_topic: ''
    effort_joint_topic: ''
    effort_output: total
    effort_source: model
    engage_time: 1.0
    joints:
    - a
    - b
    on_command_timeout: hold
    on_recovery: ramp
    qos_overrides:
      /actuator_sim/demanded_efforts:
        publisher:
          depth: 100
          durability: volatile
          history: keep_last
          reliability: reliable
      /actuator_sim/effort_commands:
        subscription:
          depth: 256
          durability: volatile
          history: keep_last
          reliability: best_effort
      /actuator_sim/kd_commands:
        subscription:
          depth: 256
          durability: volatile
          history: keep_last
          reliability: best_effort
      /actuator_sim/kp_commands:
        subscription:
          depth: 256
          durability: volatile
          history: keep_last
          reliability: best_effort
      /actuator_sim/motor_currents:
        publisher:
          depth: 100
          durability: volatile
          history: keep_last
          reliability: reliable
      /actuator_sim/motor_temperatures:
        publisher:
          depth: 100
          durability: volatile
          history: keep_last
          reliability: reliable
      /actuator_sim/position_commands:
        subscription:
          depth: 256
          durability: volatile
          history: keep_last
          reliability: best_effort
      /actuator_sim/velocity_commands:
        subscription:
          depth: 256
          durability: volatile
          history: keep_last
          reliability: best_effort
      /battery_state:
        publisher:
          depth: 100
          durability: volatile
          history: keep_last
          reliability: reliable
      /battery_voltage:
        publisher:
          depth: 100
          durability: volatile
          history: keep_last
          reliability: reliable
      /charger_connected:
        subscription:
          depth: 256
          durability: volatile
          history: keep_last
          reliability: best_effort
      /diagnostics:
        publisher:
          depth: 100
          durability: volatile
          history: keep_last
          reliability: reliable
      /joint_commands:
        subscription:
          depth: 256
          durability: volatile
          history: keep_last
          reliability: best_effort
      /joint_efforts:
        publisher:
          depth: 100
          durability: volatile
          history: keep_last
          reliability: reliable
      /joint_states:
        subscription:
          depth: 256
          durability: volatile
          history: keep_last
          reliability: best_effort
      /load_current:
        subscription:
          depth: 256
          durability: volatile
          history: keep_last
          reliability: best_effort
      /powered:
        publisher:
          depth: 1
          durability: transient_local
          history: keep_last
          reliability: reliable
    rate: 100.0
    start_type_description_service: true
    state_timeout: 0.25
    tick: state
    use_sim_time: false
