import numpy as np
import pytest
from setups import HEAT, IDEAL, ON_CELLS, POWERED, vary

from actuator_sim import ConfigError, Pipeline


def efforts(pipe, dt=0.001):
    pipe.inputs.target_position[:] = 1
    pipe.step(dt)
    return pipe.outputs.effort.tolist()


def test_a_value_is_for_all_or_for_each_world_or_joint():
    pipe = Pipeline.from_parameters(IDEAL, 3)
    program = pipe.program
    table = [[1, 2], [3, 4], [5, 6]]
    for value, expected in ((2, [[2, 2]] * 3), ([1, 2, 3], [[1, 1], [2, 2], [3, 3]]), ([7, 8], [[7, 8]] * 3)):
        pipe.set("actuators.g.drive.kp", value)
        assert efforts(pipe) == expected
    pipe.set("actuators.g.drive.kp", np.array(table))
    pipe.set("actuators.g.drive.const_effort", 0)
    pipe.reset()
    assert efforts(pipe) == table and pipe.program is program


def test_a_list_that_fits_both_worlds_and_joints_is_refused_and_its_shapes_are_taken():
    pipe, name = Pipeline.from_parameters(IDEAL, 2), "actuators.g.drive.kp"
    for value in ([1, 2], (1, 2), np.array([1, 2]), range(2)):
        with pytest.raises(ConfigError, match=r"ambiguous.*\(2, 1\) for worlds or \(1, 2\) for joints.*joint name"):
            pipe.set(name, value)
    assert efforts(pipe) == [[10, 10], [10, 10]]
    for value, expected in (
        (np.array([[1], [2]]), [[1, 1], [2, 2]]),
        ([np.array([1, 2])], [[1, 2], [1, 2]]),
        ([[1, 2], [3, 4]], [[1, 2], [3, 4]]),
        ([5, 5], [[5, 5], [5, 5]]),
    ):
        pipe.set(name, value)
        assert efforts(pipe) == expected


def test_a_value_by_name_leaves_the_other_joints_as_they_are_in_each_world():
    pipe, name = Pipeline.from_parameters(IDEAL, 2), "actuators.g.drive.kp"
    pipe.set(name, [[1], [2]])
    pipe.set(name, {"b*": 7})
    assert efforts(pipe) == [[1, 7], [2, 7]]
    pipe.set(name, [{"a": 3}, {"b": 4}])
    assert efforts(pipe) == [[3, 7], [2, 4]]
    pipe.set(f"{name}.a", 5)
    assert efforts(pipe) == [[5, 7], [5, 4]]
    pipe.set(f"{name}.b", [8, 9])
    assert efforts(pipe) == [[5, 8], [5, 9]]


def test_a_state_can_be_set_by_name():
    pipe = Pipeline.from_parameters(vary(POWERED, {f"g.motor.{key}": value for key, value in HEAT.items()}), 3)
    pipe.set("actuators.g.motor.winding_temperature", [30, 40, 50])
    pipe.set("actuators.g.motor.winding_temperature", {"b": 90})
    pipe.step(0.0)
    assert pipe.outputs.motor_temperature.tolist() == [[30, 90], [40, 90], [50, 90]]


def test_a_list_for_a_group_in_another_order_is_warned_of_once(caplog):
    pipe = Pipeline.from_parameters(vary(IDEAL, {"g.joints": ["b", "a"], "g.drive.kd": [1, 2]}))
    for _ in range(2):
        pipe.set("actuators.g.drive.kp", np.array([3, 4]))
    assert [message.partition(": the list is ambiguous")[0][-2:] for message in caplog.messages] == ["kd", "kp"]


def test_a_batterys_list_is_by_world_and_a_table_is_one_value():
    pipe = Pipeline.from_parameters(ON_CELLS, 2)
    for key, value, expected in (
        ("ocv_voltage", [2, 3], [18, 18]),
        ("ocv_voltage", [[2, 3], [3, 4]], [18, 24]),
        ("state_of_charge", [0.5, 0.25], [15, 19.5]),
        ("state_of_charge", [[0.25], [0.5]], [13.5, 21]),
    ):
        pipe.set(f"batteries.main.{key}", value)
        pipe.step(0.001)
        assert pipe.outputs.voltage[:, 0] == pytest.approx(expected)


def test_groups_that_share_a_batch_change_apart():
    groups = {name: {"joints": [name], "drive": {"kp": 1}} for name in "ba"}
    pipe = Pipeline.from_parameters({"joints": ["a", "b"], "actuators": groups}, 3)
    pipe.set("actuators.b.drive.kp", [4, 5, 6])
    assert len(pipe.joint_batches) == 1 and efforts(pipe) == [[1, 4], [1, 5], [1, 6]]


def test_the_state_of_charge_can_be_set_and_a_reset_undoes_it():
    pipe = Pipeline.from_parameters(ON_CELLS, 2)
    pipe.set("batteries.main.state_of_charge", [0.5, 0.25])
    pipe.step(0.001)
    assert pipe.outputs.voltage[:, 0] == pytest.approx([21, 19.5])
    pipe.reset()
    assert pipe.outputs.state_of_charge[:, 0].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("actuators.g.drive.kp", [3, -1], "at least 0"),
        ("actuators.g.drive.kp", [1, 2, 3], "has 3 values"),
        ("actuators.g.drive.kp", "high", "must be a number"),
        ("actuators.g.drive.kp", float("nan"), "not allowed"),
        ("actuators.g.drive.kpp", 1, "Did you mean 'actuators.g.drive.kp'"),
        ("actuators.g.drive.output_space", "duty", "cannot change at run time"),
        ("actuators.g.clamping.current_duty.kt_estimate", 1, "gave it at the start"),
        ("batteries.main.min_voltage", 30, "at most nominal_voltage"),
        ("rate", 10, "not a live parameter"),
    ],
)
def test_a_refused_change_says_why_and_changes_nothing(name, value, reason):
    pipe = Pipeline.from_parameters(POWERED)
    before = efforts(pipe)
    with pytest.raises(ConfigError, match=reason):
        pipe.set(name, value)
    assert efforts(pipe) == before


def script(**events):
    keys = ("time", "parameter", "value", "duration")
    return vary(
        IDEAL, {f"script.{name}.{key}": x for name, row in events.items() for key, x in zip(keys, row, strict=False)}
    )


def test_a_script_changes_parameters_on_time_sets_them_back_and_starts_again_on_a_reset():
    kp = "actuators.g.drive.kp"
    pipe = Pipeline.from_parameters(script(long=(0.2, kp, 1, 0.4), short=(0.3, kp, 2, 0.1), last=(0.7, kp, 3)))
    for _ in range(2):
        assert [efforts(pipe, 0.1)[0][0] for _ in range(8)] == [10, 1, 2, 1, 1, 10, 3, 3]
        pipe.reset()


def test_events_on_different_joints_overlap_and_end_each_on_its_own():
    kp = "actuators.g.drive.kp"
    pipe = Pipeline.from_parameters(script(first=(0.2, f"{kp}.a", 1, 0.2), second=(0.3, f"{kp}.b", 2, 0.2)))
    assert [efforts(pipe, 0.1)[0] for _ in range(5)] == [[10, 10], [1, 10], [1, 2], [10, 2], [10, 10]]


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        ((1, "actuators.g.drive.kq", 1), "Did you mean"),
        ((1, "actuators.g.drive.kp", -1), "script.e: actuators.g.drive.kp: -1"),
        ((1, "actuators.g.drive.kp"), "script.e.value: is required"),
        ((-1, "actuators.g.drive.kp", 1), "script.e.time"),
    ],
)
def test_a_bad_script_stops_the_start(event, reason):
    with pytest.raises(ConfigError, match=reason):
        Pipeline.from_parameters(script(e=event))


def test_a_users_part_that_needs_its_file_has_no_live_keys(tmp_path, monkeypatch):
    (tmp_path / "gain.txt").write_text("2")
    (tmp_path / "filed_drive.py").write_text(
        "from pathlib import Path\n"
        "from actuator_sim.actuators import DrivePD\n"
        "from actuator_sim.parameters import Parameter\n"
        "class Filed(DrivePD):\n"
        "    PARAMETERS = {**DrivePD.PARAMETERS, 'gain_path': Parameter('A factor on kp.', kind=str)}\n"
        "    @classmethod\n"
        "    def complete(cls, values):\n"
        "        factor = float(Path(values.pop('gain_path')).read_text())\n"
        "        return {**values, 'kp': factor * values['kp']}\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    drive = {"g.drive.type": "filed_drive:Filed", "g.drive.gain_path": str(tmp_path / "gain.txt")}
    pipe = Pipeline.from_parameters(vary(IDEAL, drive))
    for key, value in (("kp", 1), ("gain_path", "other.txt")):
        with pytest.raises(ConfigError, match="read a file again"):
            pipe.set(f"actuators.g.drive.{key}", value)


def test_a_change_for_each_world_leaves_the_parts_other_keys_alone():
    heat = {"g.motor.winding_thermal_resistance": 2, "g.motor.winding_time_constant": 20}
    pipe = Pipeline.from_parameters(vary(POWERED, heat), 3)
    pipe.set("actuators.g.motor.resistance", [1, 2, 3])
    pipe.reset()
    pipe.step(0.001)
    assert pipe.outputs.motor_temperature == pytest.approx(25)


def test_a_scripts_list_is_by_joint_even_with_as_many_worlds():
    pipe = Pipeline.from_parameters(script(e=(0, "actuators.g.drive.kp", [1, 2])), 2)
    assert efforts(pipe) == [[1, 2], [1, 2]]
