import pytest
from recordings import array, controller_state, joints, number, write_bag

from actuator_sim.errors import UserError
from actuator_sim.offline import topic_search
from actuator_sim.offline.bag_reader import Bag

CONTROLLER = controller_state(0, [0, 0], [], [], "jazzy", "reference")


def find(tmp_path, held, states=(), commands=()):
    """``held`` gives each topic's message, or the letters of a JointState's joints."""
    entries = [(0, t, joints(0, [0] * len(m), names=m) if isinstance(m, str) else m) for t, m in held.items()]
    with Bag([write_bag(tmp_path / "bag", entries)]) as bag:
        found = topic_search.find_states(bag, states, "ab")
        return sorted(found), topic_search.find_commands(bag, commands, "ab", found)


@pytest.mark.parametrize(
    ("held", "states", "commands"),
    [
        (
            {"/r/joint_states": "ab", "/r/joint_commands": "ab", "/r/joint_efforts": "ab"},
            ["/r/joint_states"],
            ["/r/joint_commands"],
        ),
        ({"/robot_joint_states": "ab", "/joint_command": "ab"}, ["/robot_joint_states"], ["/joint_command"]),
        (
            {"/l/joint_states": "a", "/r/joint_states": "b", "/x/joint_states": "x"},
            ["/l/joint_states", "/r/joint_states"],
            [],
        ),
        ({"/arm/joint_states": "a", "/joint_states": "ab", "/filtered": "ab"}, ["/joint_states"], []),
        (
            {"/joint_states": "ab", "/c/state": CONTROLLER, "/c/controller_state": CONTROLLER},
            ["/joint_states"],
            ["/c/controller_state"],
        ),
        (
            {"/joint_states": "ab", "/joint_commands": "ab", "/c/controller_state": CONTROLLER},
            ["/joint_states"],
            ["/joint_commands"],
        ),
        ({"/joint_states": "ab", "/forward_position_controller/commands": array([0, 0])}, ["/joint_states"], []),
    ],
)
def test_topics_are_found_by_type_name_and_joints(tmp_path, held, states, commands):
    assert find(tmp_path, held) == (states, dict.fromkeys(commands))


def test_two_robots_of_the_same_joints_need_a_choice(tmp_path):
    held = {f"/{robot}/joint_{kind}": "ab" for robot in ("leader", "follower") for kind in ("states", "commands")}
    with pytest.raises(UserError, match="could each be meant: choose with --states"):
        find(tmp_path / "1", held)
    found = find(tmp_path / "2", held, ["follower/joint_states"], ["/leader/joint_states"])
    assert found == (["/follower/joint_states"], {"/leader/joint_states": None})
    assert find(tmp_path / "3", held, ["/follower/joint_states"])[1] == {"/follower/joint_commands": None}


def test_an_array_says_what_it_holds_by_its_name_or_a_suffix(tmp_path):
    held = {"/joint_states": "ab", "/velocity_controller/commands": array([0, 0]), "/arm": array([0, 0])}
    found = find(tmp_path, held, commands=["/velocity_controller/commands", "/arm:effort"])[1]
    assert found == {"/velocity_controller/commands": "velocity", "/arm": "effort"}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("/arm", "/arm:position"),
        ("/arn", "Did you mean '/arm'"),
        ("/load", "holds std_msgs/msg/Float64"),
        ("/joint_states", "both"),
    ],
)
def test_a_topic_that_cannot_serve_is_refused(tmp_path, given, cause):
    with pytest.raises(UserError, match=cause):
        find(tmp_path, {"/joint_states": "ab", "/arm": array([0, 0]), "/load": number(0)}, commands=[given])
