# The actuators and the pack of arm.urdf, for ros2_control.launch.py. docs/how-to/ros2-control.md shows it at work.
# The figures are those of `actuator_sim init arm.urdf --rate 500`, rounded: put in your own.
/**:
  ros__parameters:
    joints: [waist, shoulder, elbow]
    rate: 500                              # Hz

    actuators:
      light:
        joints: [waist, elbow]
        drive: {type: pid, kp: 240, ki: [500, 1350], kd: [14, 12], integral_max: [0.047, 0.018]}
        clamping:
          max_effort: {max_effort: 24}     # N·m
        motor: {kt: 4.3, resistance: 2.3, armature: 0.08}   # N·m/A, Ω and kg·m², at the joint
        driver: {undervoltage: 13}         # V on the bus; a tripped driver stays off until ~/reset
      shoulder:
        joints: [shoulder]
        drive: {type: pid, kp: 480, ki: 1750, kd: 37, integral_max: 0.027}
        clamping:
          max_effort: {max_effort: 48}
        motor: {kt: 5.7, resistance: 1.5, armature: 0.21}
        driver: {undervoltage: 13}

    batteries:
      main:
        preset: li_ion
        series_cells: 7
        capacity_ah: 3
        cutoff_voltage: 2.8                # V a cell
        load_power: 15                     # W for the computer and sensors
