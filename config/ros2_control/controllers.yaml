# The controllers of arm.urdf. Nothing here is particular to actuator_sim.
controller_manager:
  ros__parameters:
    update_rate: 100                       # Hz
    joint_state_broadcaster:
      type: joint_state_broadcaster/JointStateBroadcaster
    arm_controller:
      type: joint_trajectory_controller/JointTrajectoryController

arm_controller:
  ros__parameters:
    joints: [waist, shoulder, elbow]
    command_interfaces: [position]
    state_interfaces: [position, velocity]
    # Without tolerances a goal succeeds wherever the arm is.
    constraints:
      goal_time: 1.0                       # s after the last point, by which the arm must have settled
      stopped_velocity_tolerance: 0.05     # rad/s
      waist: {trajectory: 0.2, goal: 0.02} # rad, on the way and at the end
      shoulder: {trajectory: 0.2, goal: 0.02}
      elbow: {trajectory: 0.2, goal: 0.02}
