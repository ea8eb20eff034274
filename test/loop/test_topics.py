"""The table of topics against the manual, and what follows from a row."""

import re
import subprocess
import sys
from pathlib import Path

import cdr
import pytest
from loop_rig import Rig
from setups import BATTERY_ONLY, CELLS, IDEAL, POWERED, vary

from actuator_sim.config.load import load, load_file
from actuator_sim.config.settings import SETTINGS
from actuator_sim.loop import topics
from actuator_sim.loop.decoders import read_array, read_float
from actuator_sim.loop.reports import Reports
from actuator_sim.loop.topics import ARRAY, FLOAT, INPUTS, TABLE, Role, Topic, rows, topics_of

ROOT = Path(__file__).parents[2]
OUTPUTS = [role for role in Role if role not in (*INPUTS, Role.PLANT)]


@pytest.mark.parametrize(("heading", "roles"), [("In", INPUTS), ("Out", OUTPUTS)])
def test_the_manual_lists_each_of_the_nodes_topics_with_its_type(heading, roles):
    table = re.search(rf"\| {heading} \| Type \|.*?\n\n", (ROOT / "docs/reference/node.md").read_text(), re.DOTALL)[0]
    cells = [line.split(" | ") for line in table.strip().splitlines()[2:]]
    listed = [(name, kind.replace("/", "/msg/")) for names, kind, _ in cells for name in re.findall("`(.*?)`", names)]
    assert sorted(listed) == sorted((row.name, row.type) for row in rows(*roles))


def test_the_launch_file_can_rename_and_record_each_topic_that_is_neither_private_nor_named_by_a_setting():
    plain = [row for row in rows(*INPUTS, *OUTPUTS) if row.name[0] not in "~/" and row.name not in SETTINGS]
    assert plain == [row for row in TABLE if row.about]


def test_the_table_loads_neither_warp_nor_ros():
    code = "import sys, actuator_sim.loop.topics; print({'warp', 'rclpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=120, cwd=ROOT).strip() == "set()"


def names(parameters, *roles, **options):
    return [topic.name for topic in topics_of(load(parameters), *roles, **options)]


def test_a_topic_exists_only_where_the_set_up_has_a_use_for_it():
    assert names(BATTERY_ONLY, *INPUTS) == ["load_current", "charger_connected"]
    assert names(BATTERY_ONLY, *OUTPUTS) == ["battery_state", "battery_voltage", "powered", "/diagnostics"]
    shadow = vary(POWERED, effort_source="measured")
    assert names(shadow, *INPUTS, custom_inputs=["x"]) == ["joint_states", "load_current", "charger_connected"]
    assert not names(shadow, Role.EFFORTS) and "~/motor_currents" in names(shadow, Role.TELEMETRY)
    assert names(IDEAL, Role.EFFORTS) == ["joint_efforts"] and not names(IDEAL, Role.POWERED)


def test_a_relay_takes_no_trajectories_since_its_robot_would_not_get_them():
    assert names(IDEAL, Role.INDIRECT_TARGETS) == ["controller_state", "joint_trajectory"]
    assert not topics_of(load_file(ROOT / "config/go2_relay.yaml"), Role.INDIRECT_TARGETS)


def test_settings_drives_and_batteries_name_topics():
    forces = vary(IDEAL, effort_array_topic="/all", effort_joint_topic="{joint}/force")
    assert names(forces, Role.EFFORTS) == ["joint_efforts", "/all", "a/force", "b/force"]
    assert names(IDEAL, Role.CUSTOM_INPUT, custom_inputs=["x", "y"]) == ["~/inputs/x", "~/inputs/y"]
    assert names({"batteries": {"arm": CELLS, "legs": CELLS}}, Role.POWERED) == ["arm/powered", "legs/powered"]


def test_a_new_topic_is_one_row(monkeypatch):
    new = (
        Topic("~/spring_commands", ARRAY, Role.TARGETS, ("position", "kp")),
        Topic("~/delivered", ARRAY, Role.TELEMETRY, ("effort",)),
        Topic("battery_current", FLOAT, Role.BATTERY_REPORT, ("current",)),
    )
    monkeypatch.setattr(topics, "TABLE", (*TABLE, *new))
    rig, sent = Rig(POWERED), {}
    reports = Reports(rig.pipe, lambda topic: lambda data: sent.update({topic.name: data}))
    rig.send("spring_commands", cdr.array([1, 0.5, 2, 6]))
    rig.state()
    reports.send_batteries(rig.now)
    reports.send_telemetry(rig.now, reports.telemetry)
    assert read_array(sent["~/delivered"]) == pytest.approx([2, 3])
    # At rest the windings take (4 A)² + (6 A)² in 1 Ω, from 24 V behind 0.2 Ω.
    assert read_float(sent["battery_current"]) == pytest.approx((24 - (24**2 - 0.8 * 52) ** 0.5) / 0.4, rel=1e-4)
    rig.send("spring_commands", cdr.array([1]))
    assert list(rig.loop.dropped) == ["spring_commands: not 2 × 2 values: all positions, then kp"]
