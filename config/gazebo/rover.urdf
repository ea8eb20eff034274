<?xml version="1.0"?>
<!-- A 20 kg base with two driven wheels at the back and a caster at the front. Gazebo and `actuator_sim run` both load it. -->
<robot name="rover">
  <link name="chassis">
    <inertial>
      <origin xyz="0.2 0 0"/>
      <mass value="17.5"/>
      <inertia ixx="0.15" iyy="0.38" izz="0.5" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0.2 0 0.06"/><geometry><box size="0.6 0.3 0.1"/></geometry></visual>
  </link>

  <joint name="left_wheel" type="continuous">
    <parent link="chassis"/><child link="left_tyre"/>
    <origin xyz="0 0.2 0"/><axis xyz="0 1 0"/>
  </joint>
  <link name="left_tyre">
    <inertial><mass value="1"/><inertia ixx="0.003" iyy="0.005" izz="0.003" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin rpy="1.5708 0 0"/><geometry><cylinder radius="0.1" length="0.05"/></geometry></visual>
    <collision><geometry><sphere radius="0.1"/></geometry></collision>
  </link>

  <joint name="right_wheel" type="continuous">
    <parent link="chassis"/><child link="right_tyre"/>
    <origin xyz="0 -0.2 0"/><axis xyz="0 1 0"/>
  </joint>
  <link name="right_tyre">
    <inertial><mass value="1"/><inertia ixx="0.003" iyy="0.005" izz="0.003" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin rpy="1.5708 0 0"/><geometry><cylinder radius="0.1" length="0.05"/></geometry></visual>
    <collision><geometry><sphere radius="0.1"/></geometry></collision>
  </link>

  <joint name="caster_swivel" type="continuous">
    <parent link="chassis"/><child link="caster_fork"/>
    <origin xyz="0.48 0 0"/><axis xyz="0 0 1"/>
  </joint>
  <link name="caster_fork">
    <inertial><mass value="0.2"/><inertia ixx="0.0005" iyy="0.0005" izz="0.0005" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <joint name="caster_axle" type="continuous">
    <parent link="caster_fork"/><child link="caster_tyre"/>
    <origin xyz="-0.04 0 -0.05"/><axis xyz="0 1 0"/>
  </joint>
  <link name="caster_tyre">
    <inertial><mass value="0.3"/><inertia ixx="0.0003" iyy="0.0003" izz="0.0003" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><geometry><sphere radius="0.05"/></geometry></visual>
    <collision><geometry><sphere radius="0.05"/></geometry></collision>
  </link>
</robot>
