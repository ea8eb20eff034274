import pytest
from described_robots import EXAMPLE, controllers

from actuator_sim.config.ros_yaml import read_parameters
from actuator_sim.errors import UserError
from actuator_sim.setup.controllers_file import read_controllers


def read(tmp_path, text):
    (tmp_path / "c.yaml").write_text(text)
    return read_controllers(tmp_path / "c.yaml")


def test_of_two_controllers_of_a_joint_the_first_is_active_unless_the_other_is_named(tmp_path):
    text = controllers(
        states="joint_state_broadcaster/JointStateBroadcaster, joints: [a], interfaces: [position]",
        move="position_controllers/JointGroupPositionController, joints: [a, b]",
        push="forward_command_controller/ForwardCommandController, joints: [b], interface_name: effort",
        grip="position_controllers/GripperActionController, joint: c",
    )
    file = read(tmp_path, text)
    claims = {"states": {}, "move": {"a": ["position"], "b": ["position"]}, "grip": {"c": ["position"]}}
    assert {one.name: one.claims for one in file.active()} == claims
    assert file.active(["push"])[0].claims == {"b": ["effort"]} and file.update_rate == 50
    with pytest.raises(UserError, match="Did you mean 'push'"):
        file.active(["psh"])


@pytest.mark.parametrize("prefix", ["", "/", "/**/", "/robot_1/"])
def test_a_file_for_any_namespace_gives_the_same_values_in_another(tmp_path, prefix):
    text = (EXAMPLE / "controllers.yaml").read_text() + '    odd: ["y", "1", "é"]\n    small: 1e-5\n    whole: 2.0\n'
    for name in ("controller_manager", "arm_controller"):
        text = text.replace(f"\n{name}:", f"\n{prefix}{name}:")
    text += "/**: {ros__parameters: {use_sim_time: false, shared: 3}}\n"
    (tmp_path / "sim.yaml").write_text(read(tmp_path, text).simulated(), encoding="utf-8")
    wanted = read_parameters(EXAMPLE / "controllers.yaml", "/arm_controller")
    wanted |= {"odd": ["y", "1", "é"], "small": 1e-5, "whole": 2.0, "use_sim_time": True, "shared": 3}
    assert repr(read_parameters(tmp_path / "sim.yaml", "/sim/arm_controller")) == repr(wanted)


def test_two_managers_and_a_rate_of_zero_are_refused(tmp_path):
    text = controllers(move="a/B, joints: [a]")
    with pytest.raises(UserError, match="several managers"):
        read(tmp_path, f"{text}/robot/controller_manager: {{ros__parameters: {{update_rate: 9}}}}")
    with pytest.raises(UserError, match="update_rate: 0 is not a rate"):
        _ = read(tmp_path, text.replace("50", "0")).update_rate


def test_a_launch_files_variables_are_filled_in_or_asked_for(tmp_path):
    text = "controller_manager:\n  ros__parameters:\n    update_rate: $(var rate)\n    move: {type: a/B}\n"
    text += "move:\n  ros__parameters:\n    joints:\n      - $(var p)a\n    $(var p)a: {goal: 0.1}\n"
    with pytest.raises(UserError, match="--xacro rate:=VALUE"):
        read(tmp_path, text)
    for prefix in ("", "left_"):
        file = read_controllers(tmp_path / "c.yaml", ["rate:=125", f"p:={prefix}"])
        assert (file.update_rate, file.nodes["move"]) == (125, {"joints": [f"{prefix}a"], f"{prefix}a.goal": 0.1})
