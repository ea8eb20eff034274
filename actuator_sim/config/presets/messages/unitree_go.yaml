# Unitree's Go2 and B2. Fields, topics and the legs' order are those of github.com/unitreerobotics/unitree_ros2.
# That gives no units for tick and bms_state: they are taken to be ms, mA (positive when charging), %, °C and mV.
slots: [FR_hip_joint, FR_thigh_joint, FR_calf_joint, FL_hip_joint, FL_thigh_joint, FL_calf_joint,
        RR_hip_joint, RR_thigh_joint, RR_calf_joint, RL_hip_joint, RL_thigh_joint, RL_calf_joint]
states:
  topic: lowstate
  type: unitree_go/msg/LowState
  position: motor_state[].q
  velocity: motor_state[].dq
  effort: motor_state[].tau_est
  temperature: motor_state[].temperature
  stamp: tick * 0.001
  checksum: crc
commands:
  topic: lowcmd
  type: unitree_go/msg/LowCmd
  position: motor_cmd[].q
  velocity: motor_cmd[].dq
  effort: motor_cmd[].tau
  kp: motor_cmd[].kp
  kd: motor_cmd[].kd
  enabled: motor_cmd[].mode
  checksum: crc
battery:
  topic: lowstate
  type: unitree_go/msg/LowState
  voltage: power_v
  current: [power_a, bms_state.current * -0.001]
  state_of_charge: bms_state.soc * 0.01
  temperature: bms_state.bq_ntc[]
  cell_voltage: bms_state.cell_vol[] * 0.001
