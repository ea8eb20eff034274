# The motors and pack of arm.urdf, for arm.sdf, arm_bounds.sdf and `actuator_sim run`. The figures are made up.
/**:
  ros__parameters:
    joints: [shoulder, elbow]
    rate: 1000                             # Hz, one over the world's max_step_size

    actuators:
      arm:
        drive: {type: pd, kp: 200, kd: 10} # in the mode bounds, Gazebo's position controllers take its place
        motor: {kt: 4, resistance: 16, armature: 0.02}   # N·m/A, Ω and kg·m², at the joint

    batteries:
      main:
        type: equivalent_circuit           # figures are for one cell
        series_cells: 6
        capacity_ah: 5
        ocv_state_of_charge: [0.0, 0.15, 0.5, 0.8, 1.0]
        ocv_voltage: [3.0, 3.35, 3.65, 3.95, 4.2]   # V at rest
        resistance: 0.03                   # Ω
        cutoff_voltage: 2.8                # V
        load_power: 10                     # W for the computer and sensors
