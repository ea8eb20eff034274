# An SO-101 with 7.4 V servos. Give one of the other two files after this one.
/**:
  ros__parameters:
    joints: [shoulder_pan, shoulder_lift, elbow_flex, wrist_flex, wrist_roll, gripper]
    rate: 1000
    actuators:
      servos: {preset: sts3215}
