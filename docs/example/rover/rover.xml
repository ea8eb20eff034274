<!-- A 20 kg base on two driven wheels, with a ball caster at the back. -->
<mujoco model="rover">
  <worldbody>
    <light pos="0 0 3"/>
    <geom name="floor" type="plane" size="0 0 1"/>
    <body name="base_link" pos="0 0 0.1">
      <freejoint/>
      <geom type="box" pos="-0.1 0 0" size="0.22 0.16 0.04" mass="17.9" rgba="0.2 0.4 0.7 1"/>
      <!-- It has no friction, as if it rolled freely. -->
      <geom name="caster" type="sphere" pos="-0.3 0 -0.06" size="0.04" mass="0.1" condim="1" priority="1"/>
      <body name="left_wheel" pos="0 0.2 0">
        <joint name="left_wheel" axis="0 1 0" armature="0.01"/>
        <geom type="ellipsoid" size="0.1 0.03 0.1" mass="1" rgba="0.1 0.1 0.1 1"/>
      </body>
      <body name="right_wheel" pos="0 -0.2 0">
        <joint name="right_wheel" axis="0 1 0" armature="0.01"/>
        <geom type="ellipsoid" size="0.1 0.03 0.1" mass="1" rgba="0.1 0.1 0.1 1"/>
      </body>
    </body>
  </worldbody>
</mujoco>
