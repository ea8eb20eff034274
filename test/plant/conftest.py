import pytest

FLYWHEEL = """<?xml version="1.0"?>
<robot name="flywheel">
  <link name="base">
    <inertial><mass value="2"/><inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><geometry><box size="0.4 0.4 0.2"/></geometry></collision>
  </link>
  <link name="wheel">
    <inertial><mass value="1"/><inertia ixx="0.04" iyy="0.04" izz="0.04" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><geometry><mesh filename="package://wheels/meshes/wheel.obj"/></geometry></collision>
  </link>
  <joint name="spin" type="revolute">
    <parent link="base"/><child link="wheel"/><origin xyz="0 0 0.3"/><axis xyz="0 0 1"/>
    <limit lower="-30" upper="30" effort="5" velocity="100"/>
  </joint>
</robot>
"""


@pytest.fixture
def flywheel(tmp_path):
    """A wheel on a vertical axis, with a mesh that is missing. With the default armature its inertia is 0.05 kg·m²."""
    path = tmp_path / "urdf" / "flywheel.urdf"
    path.parent.mkdir()
    path.write_text(FLYWHEEL)
    return path


@pytest.fixture
def robots(shared_data):
    return shared_data / "robots"


@pytest.fixture
def urdf(tmp_path):
    """Return a function that loads a 2 kg base with a link on a vertical hinge for each (name, link's XML) given."""
    from actuator_sim.plant.model import load_model

    def load(links, *, joints=None, kind="revolute", more="", floating=False):
        base = '<mass value="2"/><inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/>'
        text = f'<robot name="r"><link name="base"><inertial>{base}</inertial></link>'
        for name, inside in links.items():
            text += f'<link name="{name}">{inside}</link><joint name="{name}" type="{kind}"><parent link="base"/>'
            text += f'<child link="{name}"/><axis xyz="0 0 1"/>{(joints or {}).get(name, "")}</joint>'
        (tmp_path / "robot.urdf").write_text(f"{text}{more}</robot>")
        return load_model(tmp_path / "robot.urdf", period=0.001, floating_base=floating)

    return load
