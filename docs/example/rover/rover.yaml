# The drives and the pack of rover.xml. The figures are made up: put in your own.
/**:
  ros__parameters:
    joints: [left_wheel, right_wheel]
    rate: 500                                      # Hz
    base:
      type: differential
      left: [left_wheel]
      right: [right_wheel]
      wheel_radius: 0.1                            # m
      wheel_separation: 0.4                        # m
    actuators:
      wheels:
        drive: {type: velocity, kp: 4, ki: 20}     # N·m·s/rad, N·m/rad
        clamping:
          current_duty: {max_current: 2}           # A
        motor: {kt: 2, resistance: 3}              # N·m/A and Ω, at the wheel
    batteries:
      main:
        type: equivalent_circuit                   # figures are for one cell
        series_cells: 6
        capacity_ah: 5
        ocv_voltage: [3.0, 3.45, 3.6, 3.7, 3.9, 4.2]   # V at rest, from empty to full
        resistance: 0.04                           # Ω
