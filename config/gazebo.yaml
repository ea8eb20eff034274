# A Gazebo model named `arm`, through ros_gz_bridge. docs/how-to/gazebo.md has the model's plugins and the bridge's command.
#   actuator_sim_node --ros-args --params-file config/gazebo.yaml
# The motor and cell figures are made up: put in your own.
/**:
  ros__parameters:
    use_sim_time: true                     # bridge /clock too; a pause then trips no timeout
    joints: [shoulder, elbow]              # other joints in joint_states are ignored
    rate: 1000                             # Hz, one over the world's max_step_size
    effort_joint_topic: "/model/arm/joint/{joint}/cmd_force"   # one Float64 a joint, for ApplyJointForce

    actuators:
      arm:
        # Gazebo does not wait for the answer, so effort acts some steps late: keep kd well under inertia / delay.
        drive: {type: pd, kp: [60, 40], kd: 1}   # N·m/rad, N·m·s/rad
        clamping:
          max_effort: {max_effort: 20}     # N·m
        motor: {kt: 0.9, resistance: 0.4}  # N·m/A and Ω, at the joint
        driver: {undervoltage: 12, overvoltage: 36}   # V on the bus; a tripped driver stays off until ~/reset

    batteries:
      main:
        type: equivalent_circuit           # figures are for one cell
        series_cells: 7
        capacity_ah: 5
        ocv_voltage: [3.0, 3.45, 3.6, 3.7, 3.9, 4.2]   # V at rest, from empty to full
        resistance: 0.02                   # Ω
        cutoff_voltage: 3.0                # V; below it for 0.1 s, the pack switches off
        load_power: 20                     # W for the computer and sensors
