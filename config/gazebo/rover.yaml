# The motors and pack of rover.urdf, for rover.sdf and for `actuator_sim run`. The figures are made up: put in your own.
/**:
  ros__parameters:
    joints: [left_wheel, right_wheel]
    rate: 1000                             # Hz, one over the world's max_step_size
    base: {type: differential, left: [left_wheel], right: [right_wheel], wheel_radius: 0.1, wheel_separation: 0.4}

    actuators:
      wheels:
        drive: {type: velocity, kp: 3, ki: 30}   # in the mode bounds, DiffDrive takes its place
        clamping:
          current_duty: {max_current: 2.5}       # A
        motor: {kt: 2.1, resistance: 3, armature: 0.02}   # N·m/A, Ω and kg·m², at the wheel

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
