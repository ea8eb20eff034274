from itertools import permutations
from pathlib import Path

import pytest
from setups import CELLS, IDEAL, POWERED, vary, write_parameters

from actuator_sim import ConfigError
from actuator_sim.config.load import load, load_file
from actuator_sim.config.presets import preset_names

LEGS = ["l_hip", "l_knee", "r.x_hip", "r.x_knee"]
SPARE = {f"batteries.spare.{key}": value for key, value in CELLS.items()}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"g.drive.kpp": 10}, r"actuators.g.drive.kpp: unknown key \(set to 10\). Did you mean 'kp'"),
        ({"g.drive.Kp": 10}, "Did you mean 'kp'"),
        ({"g.drive.kp": True}, "actuators.g.drive.kp: True is not allowed: it must be a number at least 0"),
        ({"g.drive.kp": [1, 2, 3]}, "has 3 values: give one number, or 2, for a, b"),
        ({"g.drive.kp": "10"}, "without quotes"),
        ({"g.drive.kp": 1e39}, "not allowed"),
        ({"g.drive.kd.a": 1}, r"drive.kd: has no value for b: name them, or give '\*'"),
        ({"g.drive.kd.c": 1}, "drive.kd: 'c' matches no joint"),
        ({"g.drive.kd.*": -1}, "drive.kd: -1 is not allowed"),
        ({"g.drive.kd.*": 1, "g.drive.kd.?": 2}, "cover b: give it by its name too"),
        ({"g.drive.output_space.a": "duty"}, "output_space: cannot be given by joint"),
        ({"g.drive": 1}, "actuators.g.drive: is given both as a value and as a block"),
        ({"use_sim_time": 1}, "use_sim_time: 1 is not allowed"),
        ({"g.drive.type": "pdd"}, "Did you mean 'pd'"),
        ({"g.drive.type": "no.such:Thing"}, "cannot load 'no.such:Thing'"),
        ({"g.drive.type": "pathlib:Path"}, "not a subclass of DriveBase"),
        ({"g.motor.resistance": 0}, "motor.resistance: 0 is not allowed"),
        ({"g.motors.kt": 1}, "Did you mean 'motor'"),
        ({"g.clamping.max_efort.max_effort": 1}, "Did you mean 'max_effort'"),
        ({"g.clamping.max_effort": 5}, "clamping.max_effort: 5 is not allowed: it must be a block"),
        ({"g.clamping.order": ["other"]}, "must list each block once"),
        ({"g.drive.output_space": "duty", "g.clamping.max_effort.max_effort": 1}, "bounds an effort"),
        ({"g.joints": ["a"]}, "no group holds b"),
        ({"g.joints": ["a", "b", "c"]}, "'c' matches no joint"),
        ({"actuators.h.drive.kp": 1}, "several groups hold a"),
        ({"g.battery": "mian"}, "Did you mean 'main'"),
        ({"g.battery": "main", "g.motor.vin": 12}, "needs a motor without vin"),
        (SPARE, "the motor has no supply: name one of"),
        ({"g.preset": "nothing"}, "preset: 'nothing' is unknown"),
        ({"main.cutof_voltage": 3}, "Did you mean 'cutoff_voltage'"),
        ({"main.charger.current": 3}, "charger.voltage: is required"),
        ({"joints": None}, "joints: is required"),
        ({"joints": ["a", "a"]}, "listed twice"),
        ({"joints": [f"j{number}" for number in range(4097)]}, "the limit is 4096"),
        ({f"actuators.g{number}.drive.kp": 1 for number in range(257)}, "the limit is 256"),
        ({"g.input_processors.delay.time": 3}, "at most 2"),
        ({"tick": "timr"}, "Did you mean 'timer'"),
        ({"rat": 5}, "Did you mean 'rate'"),
        ({"device": "gpu"}, "Allowed: auto, cpu, cuda"),
        ({"continuous_joints": ["c"]}, "continuous_joints: 'c' matches no joint"),
        ({"effort_joint_topic": "force"}, "must hold {joint}"),
        ({"effort_joint_topic": "m/{joint}", "joints": ["a", "{node}"]}, "not a ROS topic name"),
        ({"effort_source": "motion"}, "inertia: is required"),
        ({"effort_source": "measured", "effort_array_topic": "x"}, "publishes no effort"),
    ],
)
def test_a_problem_names_the_key_the_value_and_the_remedy(changes, message):
    with pytest.raises(ConfigError, match=message):
        load(vary(POWERED, changes))


def test_a_key_of_thousands_of_dots_is_refused():
    with pytest.raises(ConfigError, match="at most 32 levels deep"):
        load({**IDEAL, "a." * 5000 + "b": 1})


def test_all_problems_are_listed_at_once(tmp_path):
    bad = vary(POWERED, {"g.drive.kp": -1, "g.drive.kdd": 1, "main.resistance": "low"}, rate=0, tik="state")
    with pytest.raises(ValueError, match=r"5 problems in .*robot.yaml") as caught:
        load_file(write_parameters(tmp_path / "robot.yaml", bad))
    assert len(caught.value.faults) == 5


@pytest.mark.parametrize("motor", ["{kt: 0,64, resistance: 1}", "\n          kt: 0,64\n          resistance: 1"])
def test_a_decimal_comma_in_a_file_is_named(tmp_path, motor):
    text = f"/**:\n  ros__parameters:\n    joints: [a]\n    actuators:\n      g:\n        motor: {motor}\n"
    (tmp_path / "robot.yaml").write_text(text)
    with pytest.raises(ConfigError, match=r"comma marks decimals, write 0\.64"):
        load_file(tmp_path / "robot.yaml")


@pytest.mark.parametrize(
    ("joints", "gains", "ambiguous"),
    [(["b", "a"], [1, 2], True), (["b*", "*"], [1, 2], True), (["a", "b"], [1, 2], False), (["b", "a"], [1, 1], False)],
)
def test_lists_follow_the_top_level_joints_with_a_warning_where_the_group_has_another_order(joints, gains, ambiguous):
    event = {"time": 1, "parameter": "actuators.g.drive.kd", "value": gains}
    config = load(vary(IDEAL, {"g.joints": joints, "g.drive.kp": gains, "script.e": event}))
    assert config.groups[0].joints == ("a", "b") and config.groups[0].drive.column("kp") == gains
    warnings = config.warnings()
    assert len(warnings) == 2 * ambiguous and all("ambiguous" in text and "{a: 1, b: 2}" in text for text in warnings)


@pytest.mark.parametrize(
    ("gains", "expected"),
    [
        ({"*_knee": 4, "*": 1}, [1, 4, 1, 4]),
        ({"*": 1, "r*": 2, "r.*_knee": 3, "l_hip": 5}, [5, 1, 2, 3]),
        ({"l_*": 1, "*_knee": 2, "l_knee": 3, "r.x_hip": 4}, [1, 3, 4, 2]),
    ],
)
def test_values_by_name_or_pattern_go_to_their_joints_in_any_order_of_the_keys(tmp_path, gains, expected):
    for order in permutations(gains):
        setup = {"joints": LEGS, "actuators.g.drive.kp": {key: gains[key] for key in order}}
        assert load(setup).groups[0].drive.column("kp") == expected
    assert load_file(write_parameters(tmp_path / "robot.yaml", setup)).groups[0].drive.column("kp") == expected


def test_joints_that_are_not_named_keep_the_earlier_value_the_presets_or_no_fault():
    group = load(vary(IDEAL, {"g.drive.kp.b": 3, "g.faults.torque_loss.a": 0.5})).groups[0]
    assert group.drive.column("kp") == [10, 3] and group.faults.column("torque_loss") == [0.5, 0]
    assert group.drive.block.spread("kp", {"a": 1}, [7, 8]) == [1, 8]
    servo = {"joints": ["a", "b"], "actuators.g.preset": "sts3215"}
    usual = load(servo).groups[0].motor.column("resistance")[0]
    assert load(vary(servo, {"g.motor.resistance.b": 9})).groups[0].motor.column("resistance") == [usual, 9]


@pytest.mark.parametrize("change", [{"parameter": "actuators.g.drive.kp.b", "value": 3}, {"value": {"b": 3}}])
def test_an_event_can_name_a_joint(change):
    (event,) = load(vary(IDEAL, {"script.e": {"time": 1, "parameter": "actuators.g.drive.kp", **change}})).script
    assert (event.parameter, event.value) == ("actuators.g.drive.kp", {"b": 3})


@pytest.mark.parametrize("given", [None, [], ["velocity"]])
def test_no_command_interfaces_is_told_apart_from_none_given(tmp_path, given):
    group = load_file(write_parameters(tmp_path / "robot.yaml", vary(IDEAL, {"g.command_interfaces": given}))).groups[0]
    assert group.command_interfaces == (None if given is None else tuple(given))


def test_clamps_run_in_the_documented_order_unless_one_is_given():
    clamps = {"g.clamping.max_effort.max_effort": 1, "g.clamping.speed.type": "dc_motor"}
    for order, expected in ((None, ["speed", "max_effort"]), (["max_effort", "speed"],) * 2):
        group = load(vary(IDEAL, {**clamps, "g.clamping.order": order})).groups[0]
        assert [part.block.path.rpartition(".")[2] for part in group.clamping] == expected


def test_a_preset_gives_way_to_the_groups_keys_and_to_a_battery():
    servo = {"joints": ["a"], "actuators": {"g": {"preset": preset_names("actuators")[0].upper()}}}
    alone, fed = load(servo).groups[0], load(vary(servo, {**SPARE, "g.motor.resistance": 7})).groups[0]
    assert alone.battery is None and alone.motor.column("vin")[0] > 0
    assert fed.battery == "spare" and fed.motor.column("resistance") == [7]


def test_the_preset_none_fills_in_nothing():
    plain, named = load(POWERED), load(vary(POWERED, {"g.preset": "none", "main.preset": "None"}))
    assert [part.specs[0].values for part in named.parts] == [part.specs[0].values for part in plain.parts]


def test_a_relative_path_is_found_beside_the_parameter_file(tmp_path):
    (tmp_path / "table.csv").write_text("0,1\n1,3\n")
    path = write_parameters(
        tmp_path / "robot.yaml", vary(IDEAL, {"g.clamping.position_based.lookup_table_path": "table.csv"})
    )
    assert load_file(path).groups[0].clamping[0].column("lookup_efforts")[0] == (1, 3)


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[2].glob("config/*.yaml")), ids=lambda path: path.name)
def test_the_examples_load_without_warnings(path):
    config = load_file(path)
    assert config.batteries and not config.warnings()
