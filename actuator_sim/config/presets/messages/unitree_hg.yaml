# Unitree's humanoids. Fields, topics and the order, which is the G1's, are those of
# github.com/unitreerobotics/unitree_ros2. That does not name the battery's topic, or say that a motor's second
# temperature is its winding's: those follow owners' notes. Units are taken to be those of unitree_go.
slots: [left_hip_pitch_joint, left_hip_roll_joint, left_hip_yaw_joint, left_knee_joint,
        left_ankle_pitch_joint, left_ankle_roll_joint,
        right_hip_pitch_joint, right_hip_roll_joint, right_hip_yaw_joint, right_knee_joint,
        right_ankle_pitch_joint, right_ankle_roll_joint,
        waist_yaw_joint, waist_roll_joint, waist_pitch_joint,
        left_shoulder_pitch_joint, left_shoulder_roll_joint, left_shoulder_yaw_joint, left_elbow_joint,
        left_wrist_roll_joint, left_wrist_pitch_joint, left_wrist_yaw_joint,
        right_shoulder_pitch_joint, right_shoulder_roll_joint, right_shoulder_yaw_joint, right_elbow_joint,
        right_wrist_roll_joint, right_wrist_pitch_joint, right_wrist_yaw_joint]
other_orders: the H1-2                # which has the same names in another order
states:
  topic: lowstate
  type: unitree_hg/msg/LowState
  position: motor_state[].q
  velocity: motor_state[].dq
  effort: motor_state[].tau_est
  temperature: motor_state[].temperature[1]
  voltage: motor_state[].vol
  stamp: tick * 0.001
  checksum: crc
commands:
  topic: lowcmd
  type: unitree_hg/msg/LowCmd
  position: motor_cmd[].q
  velocity: motor_cmd[].dq
  effort: motor_cmd[].tau
  kp: motor_cmd[].kp
  kd: motor_cmd[].kd
  enabled: motor_cmd[].mode
  checksum: crc
battery:
  topic: lf/bmsstate
  type: unitree_hg/msg/BmsState
  voltage: bmsvoltage[0] * 0.001
  current: current * -0.001
  state_of_charge: soc * 0.01
  temperature: temperature[]
  cell_voltage: cell_vol[] * 0.001
