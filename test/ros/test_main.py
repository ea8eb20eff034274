"""What stops the start, and that `check` agrees with the node."""

import json

import pytest
import warp as wp
from setups import write_parameters

from actuator_sim import cli

FILE = """{section}:
  ros__parameters:
    joints: [a, b]
    state_timeout: 0
    command_timeout: 0
    device: {device}
    actuators:
      g:
        drive:
          {gain}
        clamping: {{current_duty: {{max_current: 0}}}}
        motor: {{kt: 0.5, resistance: 1}}
    batteries:
      main: {{nominal_voltage: 24, resistance: 1e-3}}
"""


def text(gain="kp: 10", section="/**", device="cpu"):
    return FILE.format(gain=gain, section=section, device=device)


def test_whole_numbers_lists_and_exponents_load(start_node):
    bench = start_node(text("kp: [10, 20]")).connect()
    bench.command(position=[0.1, 0.1])
    assert bench.tick() == pytest.approx([1, 2])
    assert "ready: 2 joints and 1 battery on cpu" in bench.log
    assert cli.main(["check", str(bench.file)]) == 0


@pytest.mark.parametrize(
    ("content", "namespace", "named"),
    [
        (text("kp: true"), "", ["actuators.g.drive.kp: True is not allowed"]),
        (text("kpp: 10"), "", ["actuators.g.drive.kpp: unknown key", "Did you mean 'kp'"]),
        (text("kp: [1, 2.5]"), "", ["line 10", "actuators.g.drive.kp"]),
        (text("kp: [1"), "", ["is not valid YAML", "line"]),
        (text("kp: 1\n        input_processors: {delay: {time: 3}}"), "", ["delay.time: 3", "at most 2"]),
        (text("kp: 1\n        faults.torque_loss: {a: 0.5}"), "", ["line 11", "a dot in its name"]),
        (text(section="actuator_sim"), "/r1", ["no section for the node /r1/actuator_sim"]),
        (text(device="cuda"), "", ["device: 'cuda' cannot be used"]),
    ],
    ids=["bool", "misspelt", "mixed list", "broken", "long delay", "dotted block", "namespace", "no GPU"],
)
def test_a_bad_file_stops_the_node_and_check_alike(start_node, capsys, content, namespace, named):
    if "cuda" in content and wp.is_cuda_available():
        pytest.skip("there is a CUDA GPU")
    bench = start_node(content, "-r", f"__ns:={namespace or '/'}")
    assert cli.main(["check", str(bench.file), "--node", f"{namespace}/actuator_sim"]) != 0
    assert bench.end() == 1
    for output in (bench.log, capsys.readouterr().err):
        assert all(words in output for words in named) and "Traceback" not in output, output


def test_a_missing_file_is_named(start_node, tmp_path):
    bench = start_node(text(), "--params-file", tmp_path / "absent.yaml")
    assert bench.end() == 1 and "absent.yaml: cannot be read" in bench.log and "Traceback" not in bench.log


def test_a_section_for_another_name_is_named_though_a_wildcard_one_fits(start_node):
    bench = start_node("/**: {ros__parameters: {rate: 500}}\n" + text(section="actuator_sim"), "-r", "__ns:=/r1")
    assert bench.end() == 1 and "/r1/actuator_sim gets no joints and no batteries: /actuator_sim" in bench.log


def test_later_files_and_rules_win_in_the_node_and_in_check(start_node, tmp_path, capsys):
    """ROS itself lets each of these lose: to a section of another name, to a whole number, or to the later file."""
    from rcl_interfaces.srv import GetParameters
    from sensor_msgs.msg import BatteryState

    base = "other: {ros__parameters: {}}\n/**: {ros__parameters: {rate: 1, rate: 500}}\n"
    base += text(section="/**/actuator_sim") + "    use_sim_time: true\n"
    later = {"use_sim_time": False, "batteries": {"main": {"nominal_voltage": 12.5, "resistance": 0.1}}}
    weak, rule = write_parameters(tmp_path / "weak.yaml", later), "batteries.main.resistance:=0.25"
    bench = start_node(base, "--params-file", weak, "-p", rule)
    names = ["use_sim_time", "batteries.main.resistance"]
    clock, resistance = bench.call(
        GetParameters, "actuator_sim/get_parameters", GetParameters.Request(names=names)
    ).values
    assert (clock.bool_value, resistance.double_value) == (False, 0.25)
    heard = bench.listen(BatteryState, "battery_state")
    bench.connect().until(lambda: heard, bench.tick)
    assert heard[-1].voltage == pytest.approx(12.5)
    assert cli.main(["check", str(bench.file), str(weak), "-p", rule, "--json"]) == 0
    checked = json.loads(capsys.readouterr().out)
    assert checked["batteries"][0]["rest_voltage"] == pytest.approx(12.5)
    assert checked["batteries"][0]["worst_current"] == pytest.approx(12.5 / (0.25 + 1 / 2), rel=1e-3)
    assert "rate: is given twice" in bench.log and "rate: is given twice" in checked["warnings"][0]
