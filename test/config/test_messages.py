"""The section ``messages``: presets, slots, and set-ups that are refused."""

import pytest
from setups import ON_CELLS, vary

from actuator_sim.config.load import load
from actuator_sim.config.messages import topics_to_record
from actuator_sim.errors import ConfigError

LEGS = vary(ON_CELLS, joints=["FL_hip_joint", "FR_calf_joint"])
OWN = {"topic": "s", "type": "pkg/State", "position": "q[]"}


def messages(base=LEGS, **keys):
    return load(base | {"messages": {"preset": "unitree_go"} | keys}).messages


def test_a_preset_brings_the_makers_order_and_topics_and_the_relay_its_own():
    plain, relay = messages(), messages(relay=True, states={"topic": "/go/lowstate"})
    assert [plain.slots.index(joint) for joint in LEGS["joints"]] == [3, 2] and not plain.warnings
    assert [one.source for one in plain.blocks] == ["lowstate", "lowcmd", "lowstate"]
    assert [(one.source, one.destination) for one in relay.blocks[:2]] == [
        ("/go/lowstate", "controller/go/lowstate"),
        ("controller/lowcmd", "lowcmd"),
    ]
    assert relay.battery_in_states


def test_joints_that_a_preset_does_not_know_are_taken_in_their_order_with_a_warning():
    assert messages(ON_CELLS).slots == ("a", "b") and "give 'slots'" in messages(ON_CELLS).warnings[0]
    assert not messages(ON_CELLS, slots=["b", "-", "-", "a"]).warnings


def test_a_humanoid_whose_joints_are_in_another_order_gets_a_warning():
    names = ["left_hip_pitch_joint", "left_hip_yaw_joint"]
    assert not messages(vary(ON_CELLS, joints=names), preset="unitree_hg").warnings
    assert "the H1-2" in messages(vary(ON_CELLS, joints=names[::-1]), preset="unitree_hg").warnings[0]


def test_a_recorder_gets_both_sides_of_the_relay():
    keys = {"messages.preset": "unitree_go", "messages.relay": True, "rate": 500}
    assert topics_to_record(keys, ["main"]) == ["lowstate", "controller/lowstate", "lowcmd", "controller/lowcmd"]
    assert not topics_to_record({"rate": 500}, []) and not topics_to_record({"messages.preset": "x"}, [])


def test_an_empty_value_takes_back_a_presets_field_or_block():
    taken = messages(preset="unitree_hg", slots=LEGS["joints"], states={"stamp": ""}, battery={"topic": ""})
    assert "stamp" not in taken.states.fields and taken.battery is None


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"preset": "unitree"}, "Did you mean 'unitree_"),
        ({"state": {"topic": "x"}}, "messages.state: unknown key. Did you mean 'states'"),
        ({"states": {"positon": "x"}}, "messages.states.positon: unknown key. Did you mean 'position'"),
        ({"states": "lowstate"}, "must be a block"),
        ({"states": {"type": "LowState"}}, "PACKAGE/msg/NAME"),
        ({"states": {"topic": "low state"}}, "not a ROS topic name"),
        ({"states": {"position": "a[].b[]"}}, "at most one []"),
        ({"states": {"position": "a[] * 0,5"}}, "write 0.5"),
        ({"states": {"stamp": "ticks[]"}}, "must be one field"),
        ({"states": {"position": "", "velocity": ""}}, "position: is required, or else velocity"),
        ({"slots": ["FL_hip_joint"]}, "messages.slots: lacks FR_calf_joint"),
        ({"slots": ["FL_hip_joint", "FR_calf_joint", "FL_hip_joint"]}, "listed twice"),
        ({"battery": {"name": "mian"}}, "Did you mean 'main'"),
        ({"commands": {"topic": "lowstate"}}, "cannot be both"),
        ({"preset": "none", "states": OWN, "relay": True}, "needs messages.states and messages.commands"),
        ({"relay": True, "commands": {"kd": ""}}, "messages.commands.kd: is required with the relay"),
        ({"relay": True, "commands": {"controller_topic": "lowcmd"}}, "would hear itself"),
        ({"relay": True, "states": {"controller_topic": "lowstate"}}, "would hear itself"),
        ({"relay": True, "states": {"controller_topic": "controller/lowcmd"}}, "would hear itself"),
        ({"relay": True, "states": {"controller_topic": "lowcmd"}}, "sends states on lowcmd already"),
        ({"commands": {"controller_topic": "policy/lowcmd"}}, "needs messages.relay: true"),
    ],
)
def test_a_mapping_that_cannot_work_is_refused_with_the_remedy(keys, problem):
    with pytest.raises(ConfigError) as refusal:
        messages(**keys)
    assert problem in str(refusal.value)
