"""Which files the pass-through takes, and what the commands without a robot make of one."""

import json

import numpy as np
import pytest
from pass_through_rig import PD, SERVO, WHEELS
from setups import vary, write_parameters

from actuator_sim.cli import main
from actuator_sim.config.load import load
from actuator_sim.errors import ConfigError
from actuator_sim.loop.topics import INPUTS, Role, topics_of

EVENT = {"script.late": {"time": 1, "parameter": "actuators.g.faults.torque_loss", "value": 0.5}}


@pytest.mark.parametrize(
    ("base", "changes", "words"),
    [
        (PD, {"bench_voltage": None}, "bench_voltage: is required"),
        (PD, {"command_output": None}, "bench_voltage: has no effect without command_output"),
        (PD, {"effort_output": "correction"}, "effort_output: 'correction' is not allowed with command_output"),
        (PD, {"effort_source": "measured"}, "effort_source: 'measured' is not allowed"),
        (PD, {"effort_array_topic": "x"}, "effort_array_topic: 'x' is not allowed"),
        (PD, {"tick": "timer"}, "tick: 'timer' is not allowed"),
        (PD, {"command_array_topic": "a b"}, "not a ROS topic name"),
        (PD, {"g.drive.type": "pid"}, "must be 'servo' or 'pd'"),
        (PD, {"g.drive.kp": [5, 0]}, "drive.kp: must be the robot's own gain"),
        (PD, {"g.command_interfaces": ["velocity"]}, "lacks 'position'"),
        (PD, {"g.command_interfaces": []}, "needs joints that take commands"),
        (PD, {"g.input_processors.backlash.backlash_joint": "b"}, "must see the position that the robot reports"),
        (PD, {"g.faults.frozen_encoder": True}, "frozen_encoder: no command makes a sound robot show this fault"),
        (PD, EVENT, "torque_loss: no command makes"),
        (PD, {"messages.preset": "unitree_go", "messages.relay": True}, "cannot go with command_output"),
        (PD, {"messages.preset": "unitree_go"}, "the robot gets no gains"),
        (WHEELS, {"command_output": "position"}, "must be 'servo' or 'pd'"),
        (SERVO, {"command_output": "velocity"}, "must be 'velocity', or 'pd' with a kd"),
    ],
)
def test_what_cannot_be_reshaped_truthfully_is_refused(base, changes, words):
    with pytest.raises(ConfigError, match=words):
        load(vary(base, changes))


def test_the_node_reads_only_the_robots_kind_of_command_and_sends_no_effort():
    config = load(vary(PD, command_array_topic="out"))
    assert [topic.name for topic in topics_of(config, Role.EFFORTS, Role.LIMITED)] == ["limited_commands", "out"]
    assert [topic.name for topic in topics_of(config, *INPUTS) if "~" in topic.name] == ["~/position_commands"]


def test_check_rates_the_motors_and_says_where_commands_go(tmp_path, capsys):
    file = str(write_parameters(tmp_path / "robot.yaml", vary(PD, {"g.inertia": 1e-6})))
    assert main(["check", file]) == 0
    printed = capsys.readouterr().out
    assert "pass-through: position" in printed and "limited_commands" in printed and "stable" not in printed
    assert main(["check", file, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["joints"][0]["stall_torque"] == pytest.approx(6)


def test_a_replay_takes_the_controllers_commands_and_not_the_limited_ones(tmp_path, capsys):
    pytest.importorskip("rosbags", reason="rosbags is not installed")
    from recordings import joints, write_bag

    rows = {"/joint_states": ([0, 0], [0, 0]), "/limited_commands": ([0.05, 0.05],)}
    rows["/actuator_sim/joint_commands"] = ([0.1, 0.1],)
    entries = [(t, topic, joints(t, *arrays)) for t in np.arange(101) / 100 for topic, arrays in rows.items()]
    file = write_parameters(tmp_path / "robot.yaml", vary(SERVO, {"main.resistance": 1e-6}))
    assert main(["replay", str(file), str(write_bag(tmp_path / "bag", entries)), "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures["batteries"]["main"]["peak_current"] == pytest.approx(2 * 0.6**2 * 6 / 3, rel=1e-3)
    assert "recorded-voltage" not in str(figures)


def test_a_run_gives_the_body_the_whole_effort_at_the_rate_of_a_robots_own_drive(tmp_path, capsys):
    pytest.importorskip("mujoco", reason="mujoco is not installed")
    from run_rig import HOLDING, KP, write

    file, model = write(tmp_path, command_output="position", bench_voltage=24, rate=20)
    (job := tmp_path / "job.csv").write_text("time,shoulder/target_position,wheel/target_position\n0,0,0\n2,0,0\n")
    assert main(["run", str(file), "--model", str(model), "--follow", str(job), "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures["joints"]["shoulder"]["tracking_error"] == pytest.approx(HOLDING / KP, rel=0.05)
    assert "whole effort, at 1000 Hz" in str(figures)
