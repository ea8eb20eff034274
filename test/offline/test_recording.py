"""What a replay makes of a recording's topics, controllers and contents."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
from recordings import (
    COLD,
    ROBOT,
    array,
    controller_state,
    figures,
    holding,
    joints,
    merged,
    refusal,
    rolling,
    run,
    ticks,
)
from setups import IDEAL

TIMES = np.arange(201) / 50
WHEELS = {**COLD, "g.drive.kp": 0, "g.drive.kd": 2}


def notes(found):
    return "\n".join(found["notes"])


@pytest.mark.parametrize(
    ("topic", "message", "options"),
    [
        ("/wheels/commands", array([4.5, 4.5]), ["--commands", "/wheels/commands:velocity"]),
        ("/joint_commands", joints(0, velocity=[4.5, 4.5]), []),
    ],
)
def test_a_controller_holds_its_one_command(files, topic, message, options):
    inputs = files([(0, topic, message), *rolling(TIMES)], WHEELS)
    found = figures("replay", *inputs, *options)
    assert found["batteries"]["main"]["energy_wh"] == pytest.approx(16 * 4 / 3600, rel=1e-4)
    assert "its last command is held" in notes(found)
    assert ticks(*inputs, *options, "--set", "command_timeout=1")["a/effort"][[49, 51]] == pytest.approx([1, -8])


def test_commands_lapse_where_the_node_got_them(files):
    node = [(0, "/joint_commands", joints(0, velocity=[4.5, 4.5])), (0, "/joint_efforts", joints(0, effort=[1, 1]))]
    inputs = files([*node, *rolling(TIMES)], WHEELS)
    assert ticks(*inputs)["a/effort"][[24, 26]] == pytest.approx([1, -8])
    assert "0.5 to 4.0 s: command timeout" in run("replay", *inputs)


def test_the_states_that_the_node_answered_win_over_a_slower_copy(files):
    efforts = [(time, "/joint_efforts", joints(time, effort=[1, 1])) for time in TIMES]
    copies = rolling(TIMES[::5]), rolling(TIMES, topic="/robot/joint_states"), rolling(TIMES, topic="/sim/joint_states")
    found = figures("replay", *files(merged(*copies, efforts)))
    assert (found["states"], found["ticks"]) == (["/robot/joint_states"], 201)
    assert found["not_taken"] == ["/joint_states", "/sim/joint_states"]
    assert "states are taken from /robot/joint_states, not /joint_states" in notes(found)
    robots = rolling(TIMES, topic="/left/joint_states"), rolling(TIMES, speed=1, topic="/right/joint_states")
    assert "could each be meant" in refusal("replay", *files(merged(*robots, efforts)))


@pytest.mark.parametrize(("taken", "effort"), [(["position"], 1), (["velocity"], 2), (["position", "effort"], 1.5)])
def test_a_controllers_setpoint_is_cut_down_to_the_command_interfaces(files, taken, effort):
    command = controller_state(0, [0.1, 0.1], [1, 1], [0.5, 0.5], "jazzy", "reference")
    entries = [(0, "/arm/controller_state", command), (0.01, "/joint_states", joints(0, [0, 0], [0, 0]))]
    assert ticks(*files(entries, {"g.drive.kd": 2, "g.command_interfaces": taken}))["a/effort"] == pytest.approx(effort)


def test_commands_that_name_a_passive_joint_are_decoded(files):
    command = (0, "/joint_commands", joints(0, [0.1, 0.2], names=["a", "b", "castor"]))
    entries = [command, (0, "/joint_states", joints(0, [0, 0], [0, 0]))]
    assert ticks(*files(entries, {"g.command_interfaces": ["position"]}))["b/effort"] == pytest.approx(2)


def test_targets_and_gains_in_one_message_are_played(files):
    states = [entry for entry in holding(0.1) if entry[1] == "/joint_states"]
    command = (0, "/actuator_sim/impedance_commands", array([0.1, 0.1, 1, 1, 0.5, 0.5, 20, 30, 1, 2]))
    assert ticks(*files([command, *states]))["b/effort"] == pytest.approx([3 + 2 + 0.5] * 11)


@pytest.mark.parametrize("factor", [0, 0.1, -1, 60 / math.tau], ids=["zero", "m/s", "sign", "rpm"])
def test_velocities_that_the_positions_contradict_are_replaced(files, factor):
    entries = rolling(TIMES)
    for *_, message in entries:
        message.velocity[1] *= factor
        message.position %= math.tau
    found = figures("replay", *files(entries, COLD))
    assert found["batteries"]["main"]["energy_wh"] == pytest.approx(16 * 4 / 3600, rel=1e-3)
    assert "the positions of b contradict" in notes(found)


@pytest.mark.parametrize("units", [math.degrees(1), 4096 / math.tau], ids=["degrees", "counts"])
def test_positions_in_other_units_do_not_replace_right_velocities(files, units):
    entries = rolling(TIMES)
    for *_, message in entries:
        message.position[1] *= units
    found = figures("replay", *files(entries, COLD))
    assert found["batteries"]["main"]["energy_wh"] == pytest.approx(16 * 4 / 3600, rel=1e-3)
    assert f"of b move {units:.4g} times as far" in notes(found) and "contradict" not in notes(found)
    assert "degrees or encoder counts" in refusal("replay", *files([holding()[0], *entries]))


def test_velocities_that_are_somewhat_off_get_a_note(files):
    entries = rolling(TIMES)
    for *_, message in entries:
        message.velocity[1] *= 0.625
    assert "of b move 1.6 times as far" in run("replay", *files(entries))


@pytest.mark.parametrize("pose", [[0, 0], [1, -1]])
@pytest.mark.parametrize("topic", ["/joint_commands", "/position_commands"])
def test_a_second_publisher_of_one_command_is_ignored_while_the_first_goes_on(files, pose, topic):
    def command(time, values):
        return time, topic, joints(time, values) if topic == "/joint_commands" else array(values)

    states = [(time, "/joint_states", joints(time, [0.5, 0.5], [0, 0])) for time in TIMES]
    own = [command(time - 0.002, [0.6, 0.6]) for time in TIMES[:151]]
    inputs = files(merged(own, [command(time - 0.001, pose) for time in TIMES[::5]], states))
    effort = ticks(*inputs)["a/effort"]
    assert effort[:151] == pytest.approx(1, abs=1e-4) and effort[-1] == pytest.approx(10 * (pose[0] - 0.5), abs=1e-3)
    assert f"a second publisher on {topic}" in run("replay", *inputs)


def test_targets_in_degrees_get_a_note_and_nameless_states_in_another_order_are_refused(files):
    def swing(factor, order, names):
        poses = [(time, np.array([math.sin(time), 1 + math.cos(2 * time)])) for time in TIMES]
        commands = [(time, "/joint_commands", joints(time, factor * pose)) for time, pose in poses]
        return files(merged(commands, [(t, "/joint_states", joints(t, pose[order], names=names)) for t, pose in poses]))

    assert "in degrees?" in run("replay", *swing(math.degrees(1), [0, 1], "ab"))
    assert "degrees" not in run("replay", *swing(1, [0, 1], ""))
    assert refusal("replay", *swing(1, [1, 0], "")).rstrip().endswith("b, a")


def test_an_empty_pack_does_not_put_the_unit_of_effort_in_doubt(files):
    assert "measured_effort_unit" not in run("replay", *files(rolling(TIMES), {"main.initial_state_of_charge": 0}))


def test_a_sweep_of_one_instant_is_refused(files):
    assert "no time passes" in refusal("sweep", *files(rolling(TIMES[:1])), "--vary", "series_cells=5,6")


def test_a_files_preset_can_be_set(files):
    robot = {**ROBOT, "batteries": {"main": {"preset": "li_ion", "series_cells": 12, "capacity_ah": 3}}}
    found = figures("replay", *files(holding(0.1), base=robot), "--set", "preset=lead_acid", "--no-run-time")
    assert 24 < found["batteries"]["main"]["lowest_voltage"] < 27


def test_a_moving_joint_without_effort_is_named_by_replay_and_sweep(files):
    entries = rolling(TIMES)
    for *_, message in entries:
        message.effort[1] = 0
    inputs = files(entries)
    for command in (["replay"], ["sweep", "--vary", "series_cells=6,7"]):
        assert "effort is missing or always zero: b;" in run(*command, *inputs)


def test_a_scripted_fault_is_in_the_summary_with_its_times(files):
    event = {"time": 1, "duration": 2, "parameter": "batteries.main.faults.added_resistance", "value": 0.5}
    assert "1.0 to 3.0 s: fault added_resistance" in run("replay", *files(rolling(TIMES), {"script.sag": event}))


def test_states_without_names_are_taken_in_the_order_of_joints(files):
    entries = [(time, "/joint_states", joints(time, [0, 0], [0, 0], [1, 2], names=[])) for time in TIMES]
    found = figures("replay", *files(entries))
    assert (found["orders"], found["joints"]["b"]["peak_demand"]) == ({"/joint_states": ["a", "b"]}, 2)
    assert "/joint_states has no joint names, so it is taken in the order a, b" in notes(found)
    assert "does not hold 3 values" in refusal("replay", *files(entries, {"joints": ["a", "b", "c"]}))


def followed(order, target="position"):
    """Return an array of targets in this order, which the joints follow 0.02 behind."""
    entries = []
    for time in TIMES:
        values = np.array([math.sin(time), 1 + math.cos(2 * time)])
        state = {"position": [0, 0], "velocity": [0, 0], target: values}
        entries += [
            (time, "/arm/commands", array(values[order] + 0.02)),
            (time, "/joint_states", joints(time, **state)),
        ]
    return entries


@pytest.mark.parametrize("target", ["position", "velocity"])
def test_an_array_in_another_order_stops_the_run_and_the_remedy_works(files, target):
    option = f"--commands=/arm/commands:{target}"
    right = figures("replay", *files(followed([0, 1], target), {"g.drive.kd": 1}), option)
    assert right["orders"] == {"/arm/commands": ["a", "b"]} and "in the order a, b" in notes(right)
    inputs = files(followed([1, 0], target), {"g.drive.kd": 1})
    assert refusal("replay", *inputs, option).rstrip().endswith(f"/arm/commands:{target}:b,a")
    assert figures("replay", *inputs, f"{option}:b,a")["batteries"] == right["batteries"]
    assert figures("replay", *inputs, f"{option}:a,b")["orders"] == right["orders"]
    assert "a different joint for each of its 2 values" in refusal("replay", *inputs, f"{option}:a")


def test_a_shorter_array_is_for_the_joints_that_have_no_other_commands(files):
    entries = [
        (0, "/joint_commands", joints(0, [0.1], names=["a"])),
        (0, "/wheel/commands", array([3])),
        (0, "/joint_states", joints(0, [0, 0], [0, 0])),
    ]
    options = "--commands=/joint_commands", "--commands=/wheel/commands:effort"
    table = ticks(*files(entries), *options)
    assert [*table["a/effort"], *table["b/effort"]] == pytest.approx([1, 3])


def test_two_arrays_for_one_joint_each_set_their_own_target(files):
    entries = [(0, "/aim", array([0.1])), (0, "/push", array([3])), (0, "/joint_states", joints(0, [0, 0], [0, 0]))]
    table = ticks(*files(entries), "--commands=/aim:position:a", "--commands=/push:effort:a")
    assert [*table["a/effort"], *table["b/effort"]] == pytest.approx([10 * 0.1 + 3, 0])


@pytest.mark.parametrize("module", ["soft_spring", "soft_spring_kernel"])
def test_a_drives_custom_input_is_played(files, tmp_path, monkeypatch, module):
    page = (Path(__file__).parents[2] / "docs/how-to/custom-parts.md").read_text(encoding="utf-8")
    (tmp_path / "soft_spring.py").write_text(re.search(r"```python\n(# soft_spring\.py\n.*?)```", page, re.DOTALL)[1])
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "docs/example/actuators")
    monkeypatch.syspath_prepend(tmp_path)
    drive = {"g.drive.type": f"{module}:SoftSpring", "g.drive.kp": None, "g.drive.stiffness": 40, "g.drive.limit": 5}
    inputs = files(merged(holding(0.1), [(0.055, "/actuator_sim/inputs/gravity", array([1.5, 0]))]), drive, IDEAL)
    spring = 5 * math.tanh(40 * 0.1 / 5)
    assert ticks(*inputs)["a/effort"] == pytest.approx([spring] * 6 + [spring + 1.5] * 5)
    swept = figures("sweep", *inputs, "--vary", "limit=4,5")["variants"]
    assert swept[1]["joints"]["a"]["peak_demand"] == pytest.approx(spring + 1.5)
    assert "no ~/inputs/gravity" in run("replay", *files(holding(0.1), drive, IDEAL))


SERVO = {
    "joints": ["a", "b"],
    "actuators": {"g": {"drive": {"type": "servo", "kp": 5, "error_gain": 1}, "motor": {"kt": 0.5, "resistance": 2}}},
    "batteries": {"main": {"type": "constant_resistance", "nominal_voltage": 8}},
}


DUTY = {"g.drive.type": "pd", "g.drive.error_gain": None, "g.drive.output_space": "duty"}


@pytest.mark.parametrize("drive", [{}, DUTY], ids=["servo", "pd"])
def test_a_duty_belongs_to_the_voltage_of_the_recording(files, drive):
    inputs = files(holding(0.5, (0.1, 0)), drive, SERVO)  # half duty: 4 V on the motor, and 8 W
    assert "--recorded-voltage" in refusal("sweep", *inputs, "--vary", "main.nominal_voltage=1,12")
    assert "--recorded-voltage" in refusal("replay", *inputs, "--set", "main.nominal_voltage=1")
    weak, strong = figures("sweep", *inputs, "--vary", "main.nominal_voltage=1,12", "--recorded-voltage", 8)["variants"]
    assert (weak["limited_by"], weak["limited_share"], strong["limited_by"]) == (["voltage"], 1, [])
    assert [weak["voltage_headroom"], strong["voltage_headroom"]] == pytest.approx([1 - 4, 12 - 4], abs=1e-3)
    plain = figures("replay", *inputs)
    assert "--recorded-voltage" in notes(plain)
    for found in (strong, plain):
        assert found["batteries"]["main"]["energy_wh"] == pytest.approx(8 * 0.5 / 3600, rel=1e-4)
    assert "has no effect" in refusal("replay", *files(holding(0.1)), "--recorded-voltage", 8)


def test_a_duty_drives_pack_may_change_while_its_voltage_stays(files):
    inputs = files(holding(0.5, (0.1, 0)), DUTY, SERVO)  # 1 A from the pack
    _, loaded = figures("sweep", *inputs, "--vary", "load_power=0,8")["variants"]
    assert loaded["batteries"]["main"]["energy_wh"] == pytest.approx(16 * 0.5 / 3600, rel=1e-4)
    tripped = figures("sweep", *inputs, "--vary", "overcurrent=0.5,2", "--set", "main.resistance=0.1")["variants"]
    assert [variant["batteries"]["main"]["cutoffs"] > 0 for variant in tripped] == [True, False]
    assert "--recorded-voltage" in refusal("sweep", *inputs, "--vary", "main.resistance=0.1,1")  # which sags by 11 %
    alone = files(holding(0.1), {**DUTY, "g.motor.vin": 8}, {**SERVO, "batteries": {}})
    assert "--recorded-voltage" in refusal("replay", *alone, "--set", "vin=4")


@pytest.mark.parametrize(
    ("params", "bag", "options", "expected"),
    [
        (
            "wheels",
            "controllers_only_sqlite",
            ["--commands=/wheel_controller/commands:velocity"],
            {"energy_wh": 0.0053},
        ),
        ("doc_sim", "launch_record_paused_no_clock", [], {"run_time": 36_000}),
        ("doc", "jtc_healthy", [], {"charge_ah": 0.000335}),
    ],
)
def test_bags_of_real_controllers_give_what_the_live_runs_gave(shared_data, params, bag, options, expected):
    folder = shared_data / "ros2_control"
    pack = figures("replay", folder / "params" / f"{params}.yaml", folder / "bags" / bag, *options)["batteries"]["main"]
    assert {key: pack[key] for key in expected} == pytest.approx(expected, rel=0.04)


def test_an_integrating_drive_gives_way_to_the_measured_effort_unless_the_commands_are_named(files):
    ahead = [(time, "/joint_commands", joints(time, [4 * time + 0.01] * 2)) for time in TIMES]
    params, bag = files(merged(rolling(TIMES), ahead), {**COLD, "g.drive.type": "pid", "g.drive.ki": 50})
    found = figures("replay", params, bag, "--no-run-time")
    assert found["effort_source"] == "measured" and "--commands /joint_commands" in notes(found)
    assert found["batteries"]["main"]["energy_wh"] == pytest.approx(
        figures("replay", params, bag, "--no-run-time", "--measured")["batteries"]["main"]["energy_wh"]
    )
    assert figures("replay", params, bag, "--no-run-time", "--commands", "/joint_commands")["effort_source"] == "model"
