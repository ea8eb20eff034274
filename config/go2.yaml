# A Unitree Go2 in the loop, with the joint names of Unitree's go2.urdf. Try it with:
#   actuator_sim demo --model go2.urdf --params config/go2.yaml --weak config/overrides/go2_weak.yaml
# The preset's file gives its sources. The pack's resistance, its cut-off and the 31 W are second-hand.
# docs/reference/accuracy.md compares this file with a standing Go2's current.
/**:
  ros__parameters:
    joints: [FL_hip_joint, FL_thigh_joint, FL_calf_joint, FR_hip_joint, FR_thigh_joint, FR_calf_joint,
             RL_hip_joint, RL_thigh_joint, RL_calf_joint, RR_hip_joint, RR_thigh_joint, RR_calf_joint]
    rate: 1000                             # Hz; the node ticks once for each state
    actuators:
      legs:                                # no `joints` key, so all twelve
        preset: unitree_go2
        drive: {type: pd, kp: 60, kd: 2}   # N·m/rad, N·m·s/rad
        clamping:                          # a knee has the hip's motor behind a further 1.917:1
          max_effort: {max_effort: {"*_calf_joint": 38.7}}  # N·m
        motor: {gear_ratio: {"*_calf_joint": 12.13}}
        driver: {undervoltage: 12}         # V, assumed; a tripped driver stays off until a reset
    batteries:
      main:                                # the standard pack: 31.6 V behind 0.06 Ω; overrides/go2_weak.yaml weakens it
        type: equivalent_circuit           # figures are for one cell
        series_cells: 8
        capacity_ah: 8                     # the long-range pack has 15
        ocv_state_of_charge: [0.0, 0.05, 0.15, 0.5, 0.8, 1.0]
        ocv_voltage: [2.8, 3.0, 3.4, 3.7, 3.95, 4.2]  # V at rest, assumed
        resistance: 0.0075                 # Ω
        initial_state_of_charge: 0.8
        cutoff_voltage: 3.0                # V; 24 V for the pack
        load_power: 31                     # W for the computer, sensors and drivers
        computer: {min_voltage: 18, boot_time: 40}  # V, s; assumed
