import numpy as np
import pytest

from actuator_sim import ConfigError
from actuator_sim.config.load import load
from actuator_sim.config.overrides import from_mapping, load_overridden

BASE = {"type": "differential", "left": ["left_*"], "right": ["right_*"], "wheel_radius": 0.1, "wheel_separation": 0.4}
JOINTS = ["right_front", "left_front", "mast", "left_rear", "right_rear"]


def parameters(**changes):
    return {"joints": JOINTS, "actuators.all.drive.kd": 1, "base": BASE | changes}


def test_a_left_turn_speeds_up_the_right_wheels():
    base = load(parameters()).base
    assert base.wheels == ("left_front", "left_rear", "right_front", "right_rear")
    assert base.wheel_speeds(1.0, 0.5) == pytest.approx([9, 9, 11, 11])
    assert load(parameters(mirrored="right_*")).base.wheel_speeds(1.0, 0.5) == pytest.approx([9, 9, -11, -11])


def test_wheel_speeds_give_their_twist_back():
    base = load(parameters(mirrored=["left_rear", "right_front"], left="left_rear")).base
    twists = np.random.default_rng(0).normal(size=(2, 50))
    assert np.array(base.twist(base.wheel_speeds(*twists))) == pytest.approx(twists)


def test_a_key_of_the_base_can_be_set_by_its_short_name():
    config, _ = load_overridden(from_mapping(parameters()), {"wheel_radius": 0.2})
    assert config.base.wheel_radius == 0.2


@pytest.mark.parametrize(
    ("drive", "warns"),
    [({"kd": 1}, False), ({"kp": 5, "kd": 0}, True), ({"type": "velocity", "ki": 1}, False), ({"type": "pid"}, True)],
)
def test_wheels_need_a_gain_on_speed(drive, warns):
    config = load({"joints": JOINTS, "actuators.all.drive": drive, "base": BASE})
    assert ("cmd_vel would not turn the wheel" in str(config.warnings())) == warns


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"type": "mecanum"}, "base.type: 'mecanum' is not allowed.*differential"),
        ({"wheel_radius": 0}, "base.wheel_radius: 0 is not allowed"),
        ({"wheel_separation": None}, "base.wheel_separation: is required"),
        ({"wheel_seperation": 1}, "base.wheel_seperation: unknown key. Did you mean 'wheel_separation'"),
        ({"left": ["lft_*"]}, r"base.left: 'lft_\*' matches no joint"),
        ({"left": []}, "base.left: needs at least one"),
        ({"right": ["*_rear"]}, "base.right: covers left_rear, as 'left' does"),
        ({"mirrored": ["mast"]}, "base.mirrored: covers mast"),
    ],
)
def test_a_wrong_base_is_refused(changes, message):
    with pytest.raises(ConfigError, match=message):
        load(parameters(**changes))
