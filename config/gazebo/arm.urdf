<?xml version="1.0"?>
<!-- An arm that hangs straight down at 0, with a load in its hand. Gazebo and `actuator_sim run` both load it. -->
<robot name="arm">
  <link name="world"/>
  <joint name="mount" type="fixed"><parent link="world"/><child link="post"/></joint>
  <link name="post">
    <inertial><mass value="5"/><inertia ixx="0.3" iyy="0.3" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0.08 0.4"/><geometry><box size="0.08 0.08 0.8"/></geometry></visual>
  </link>

  <joint name="shoulder" type="revolute">
    <parent link="post"/><child link="upper_arm"/>
    <origin xyz="0 0 0.75"/><axis xyz="0 -1 0"/>
    <limit lower="-2" upper="2" effort="30" velocity="20"/>
  </joint>
  <link name="upper_arm">
    <inertial>
      <origin xyz="0 0 -0.15"/>
      <mass value="0.6"/>
      <inertia ixx="0.0045" iyy="0.0045" izz="0.0002" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.15"/><geometry><box size="0.04 0.04 0.3"/></geometry></visual>
  </link>

  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/><child link="forearm"/>
    <origin xyz="0 0 -0.3"/><axis xyz="0 -1 0"/>
    <limit lower="-2" upper="2" effort="30" velocity="20"/>
  </joint>
  <link name="forearm">
    <inertial>
      <origin xyz="0 0 -0.2"/>
      <mass value="0.95"/>
      <inertia ixx="0.008" iyy="0.008" izz="0.0005" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.14"/><geometry><box size="0.035 0.035 0.28"/></geometry></visual>
  </link>
</robot>
