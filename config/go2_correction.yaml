# A Unitree Go2 that keeps its own PD. joint_efforts is what the emulated pack would have cost it: add that to the
# feedforward that the robot gets. The robot and the node must both get the controller's targets and gains.
#   actuator_sim_node --ros-args --params-file config/go2_correction.yaml
# The effort limits are those of Unitree's go2.urdf. The motor and cell figures are assumed: put in your own.
/**:
  ros__parameters:
    joints: [FL_hip_joint, FL_thigh_joint, FL_calf_joint, FR_hip_joint, FR_thigh_joint, FR_calf_joint,
             RL_hip_joint, RL_thigh_joint, RL_calf_joint, RR_hip_joint, RR_thigh_joint, RR_calf_joint]
    rate: 1000                             # Hz of joint_states
    effort_output: correction
    actuators:
      legs:
        # The robot's own gains, until ~/impedance_commands brings others with the targets.
        drive: {type: pd, kp: 60, kd: 2}   # N·m/rad, N·m·s/rad
        clamping:
          max_effort:                      # N·m: hip, thigh and calf of each leg
            max_effort: [23.7, 23.7, 35.55, 23.7, 23.7, 35.55, 23.7, 23.7, 35.55, 23.7, 23.7, 35.55]
        motor: {kt: 0.64, resistance: 0.44}  # N·m/A and Ω, at the joint
    batteries:
      main:                                # 29.6 V behind 0.12 Ω
        type: equivalent_circuit           # figures are for one cell
        series_cells: 8
        capacity_ah: 8
        ocv_state_of_charge: [0.0, 0.05, 0.15, 0.5, 0.8, 1.0]
        ocv_voltage: [2.8, 3.0, 3.4, 3.7, 3.95, 4.2]  # V at rest
        resistance: 0.015                  # Ω
        initial_state_of_charge: 0.5
