# A Unitree Go2 on its own messages. The node stands between the controller and the robot, which keeps its own PD:
#   controller → controller/lowcmd   → node → lowcmd   → robot
#   controller ← controller/lowstate ← node ← lowstate ← robot
# Source the package unitree_go, then:
#   actuator_sim_node --ros-args --params-file config/go2_relay.yaml
# and start the controller with: --ros-args -r /lowcmd:=/controller/lowcmd -r /lowstate:=/controller/lowstate
# The same file replays a bag of the robot, with no ROS: actuator_sim replay config/go2_relay.yaml BAG
# Motors and pack are those of go2.yaml.
/**:
  ros__parameters:
    joints: [FR_hip_joint, FR_thigh_joint, FR_calf_joint, FL_hip_joint, FL_thigh_joint, FL_calf_joint,
             RR_hip_joint, RR_thigh_joint, RR_calf_joint, RL_hip_joint, RL_thigh_joint, RL_calf_joint]
    rate: 500                              # Hz of lowstate
    effort_output: correction
    on_command_timeout: damp               # if the controller dies, the robot sinks down
    messages: {preset: unitree_go, relay: true}
    actuators:
      legs:
        preset: unitree_go2
        drive: {type: pd, kp: 60, kd: 2}   # N·m/rad, N·m·s/rad; each command brings its own
        clamping:                          # a knee has the hip's motor behind a further 1.917:1
          max_effort: {max_effort: {"*_calf_joint": 38.7}}  # N·m
        motor: {gear_ratio: {"*_calf_joint": 12.13}}
        driver: {undervoltage: 12}         # V, assumed; a tripped driver stays off until a reset
    batteries:
      main:
        type: equivalent_circuit           # figures are for one cell
        series_cells: 8
        capacity_ah: 8
        ocv_state_of_charge: [0.0, 0.05, 0.15, 0.5, 0.8, 1.0]
        ocv_voltage: [2.8, 3.0, 3.4, 3.7, 3.95, 4.2]  # V at rest, assumed
        resistance: 0.0075                 # Ω
        initial_state_of_charge: 0.8
        cutoff_voltage: 3.0                # V; 24 V for the pack
        load_power: 31                     # W for the computer, sensors and drivers
