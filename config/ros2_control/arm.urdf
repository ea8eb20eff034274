<?xml version="1.0"?>
<!-- An invented arm with a reach of 0.75 m, which holds 1.5 kg. Its shoulder and elbow count upwards from level. -->
<robot name="lifter">
  <link name="base"/>
  <link name="column">
    <inertial>
      <origin xyz="0 0 0.25"/>
      <mass value="2.0"/>
      <inertia ixx="0.043" iyy="0.043" izz="0.0025" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.25"/>
      <geometry><cylinder radius="0.05" length="0.5"/></geometry>
    </collision>
  </link>
  <link name="upper_arm">
    <inertial>
      <origin xyz="0.2 0 0"/>
      <mass value="1.4"/>
      <inertia ixx="0.00086" iyy="0.019" izz="0.019" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0.2 0 0" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.035" length="0.4"/></geometry>
    </collision>
  </link>
  <link name="forearm">
    <inertial>
      <origin xyz="0.175 0 0"/>
      <mass value="0.9"/>
      <inertia ixx="0.00028" iyy="0.0093" izz="0.0093" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0.175 0 0" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.025" length="0.35"/></geometry>
    </collision>
  </link>
  <link name="tool">
    <inertial>
      <mass value="1.5"/>
      <inertia ixx="0.0015" iyy="0.0015" izz="0.0015" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <geometry><sphere radius="0.05"/></geometry>
    </collision>
  </link>

  <joint name="waist" type="revolute">
    <parent link="base"/>
    <child link="column"/>
    <origin xyz="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.0" upper="3.0" effort="24" velocity="4"/>
  </joint>
  <joint name="shoulder" type="revolute">
    <parent link="column"/>
    <child link="upper_arm"/>
    <origin xyz="0 0 0.5"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-1.2" upper="2.0" effort="48" velocity="3"/>
  </joint>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/>
    <child link="forearm"/>
    <origin xyz="0.4 0 0"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-2.4" upper="2.4" effort="24" velocity="4"/>
  </joint>
  <joint name="flange" type="fixed">
    <parent link="forearm"/>
    <child link="tool"/>
    <origin xyz="0.35 0 0"/>
  </joint>

  <!-- As for the real robot. ros2_control.launch.py puts topics in the place of this hardware. -->
  <ros2_control name="lifter" type="system">
    <hardware><plugin>mock_components/GenericSystem</plugin></hardware>
    <joint name="waist">
      <command_interface name="position"/>
      <state_interface name="position"><param name="initial_value">0.0</param></state_interface>
      <state_interface name="velocity"/>
    </joint>
    <joint name="shoulder">
      <command_interface name="position"/>
      <state_interface name="position"><param name="initial_value">-0.6</param></state_interface>
      <state_interface name="velocity"/>
    </joint>
    <joint name="elbow">
      <command_interface name="position"/>
      <state_interface name="position"><param name="initial_value">0.9</param></state_interface>
      <state_interface name="velocity"/>
    </joint>
  </ros2_control>
</robot>
