from xml.etree import ElementTree

import pytest
from described_robots import arm, tag

from actuator_sim.errors import UserError
from actuator_sim.setup.control_tag import INTERFACES, command_interfaces, interface_numbers, on_topics

START = '<param name="initial_value">{}</param>'


def with_start(value):
    text = tag(shoulder="position kp", elbow="").replace("</ros2_control>", '<sensor name="imu"/></ros2_control>')
    for kind in ("command_interface", "state_interface"):
        text = text.replace(f'<{kind} name="position"/>', f'<{kind} name="position">{START.format(value)}</{kind}>')
    return ElementTree.fromstring(arm(more=text + tag(waist="velocity")))


def test_no_real_hardware_is_left_and_every_joint_has_every_interface():
    text = on_topics(with_start(0.5), "/sim/commands", "/sim/states")
    robot = ElementTree.fromstring(text)
    assert "real/Robot" not in text and len(robot.findall("ros2_control")) == 1
    assert robot.findtext("ros2_control/hardware/param[@name='joint_states_topic']") == "/sim/states"
    everything = {name: [*INTERFACES] for name in ("lift", "waist", "elbow")} | {"shoulder": [*INTERFACES, "kp"]}
    assert command_interfaces(robot) == everything
    assert len(robot.findall("ros2_control/joint/state_interface")) == 12
    assert robot.find("ros2_control/sensor").get("name") == "imu"


def test_a_state_keeps_its_initial_value_and_a_command_does_not():
    robot = ElementTree.fromstring(on_topics(with_start(0.5), "a", "b"))
    assert interface_numbers(robot, "state_interface", "position", "initial_value") == {"shoulder": 0.5, "elbow": 0.5}
    assert interface_numbers(robot, "command_interface", "position", "initial_value") == {}
    with pytest.raises(UserError, match=r"joint shoulder: .* write 0\.5"):
        interface_numbers(with_start("0,5"), "state_interface", "position", "initial_value")
