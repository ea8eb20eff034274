"""``--follow``: sag against its closed form, and what a recording's commands become."""

import math
import pickle

import numpy as np
import pytest
from recordings import figures, joints, nanoseconds, read_bag, refusal, run, trajectory, write_bag
from run_rig import ARM, HOLDING, KT, LENGTH, MASS, WINDING, G, write

import actuator_sim
from actuator_sim.offline.bag_reader import Bag
from actuator_sim.offline.topic_search import layouts
from actuator_sim.plant.closed_loop.options import make_job
from actuator_sim.plant.closed_loop.simulation import run_worlds

NAMES = ("shoulder", "wheel")
DUTY_GAIN, WIRING = 8.0, 0.3  # per rad; Ω
SERVO = {
    "actuators": {
        "all": {"drive": {"type": "servo", "kp": DUTY_GAIN, "error_gain": 1}, "motor": {"kt": 2, "resistance": 2.5}}
    },
    "batteries": {"main": {"type": "supply", "voltage": 5, "current_limit": 3, "resistance": WIRING}},
}
INERTIA = '<inertia ixx="1e-4" iyy="1e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/>'
URDF = f"""<robot name="arm"><link name="base"/><link name="tip"/>
  <link name="arm"><inertial><origin xyz="{LENGTH} 0 0"/><mass value="{MASS}"/>{INERTIA}</inertial></link>
  <link name="disc"><inertial><mass value="1"/>{INERTIA}</inertial></link>
  <joint name="wheel" type="continuous"><parent link="base"/><child link="disc"/><axis xyz="0 0 1"/></joint>
  <joint name="shoulder" type="revolute"><parent link="base"/><child link="arm"/><axis xyz="0 1 0"/>
    <limit lower="-1" upper="1" effort="10" velocity="10"/></joint>
  <joint name="mount" type="fixed"><parent link="arm"/><child link="tip"/><origin xyz="{2 * LENGTH} 0 0"/></joint>
</robot>"""


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(text):
    with open("job.csv", "w") as file:
        file.write(text.replace(" | ", "\n"))
    return "job.csv"


def followed(folder, recording, **options):
    """Return the result, and the run's position targets and positions with a row for each tick."""
    result = actuator_sim.run(*write(folder), follow=recording, output="out", force=True, **options)
    topics = read_bag("out")
    return result, *(np.array([one.position for one in topics[f"/joint_{name}"]]) for name in ("commands", "states"))


def drooping(volts, payload):
    """A servo's torque is kt·V·duty/R, with a duty that grows with the error and a bus that falls with the current."""
    angle = 0.0
    for _ in range(100):
        torque = (HOLDING + payload * G * 2 * LENGTH) * math.cos(angle)
        bus = volts - WIRING * DUTY_GAIN * angle * torque / 2
        angle = torque * 2.5 / (2 * bus * DUTY_GAIN)
    return angle, bus


@pytest.mark.parametrize("kind", ["xml", "urdf"])
@pytest.mark.parametrize(("volts", "payload"), [(7.4, 0), (7.4, 0.2), (5, 0.2)])
def test_a_servo_sags_as_its_stiffness_its_load_and_its_voltage_say(tmp_path, kind, volts, payload):
    (params, _), (angle, bus) = write(tmp_path, **SERVO), drooping(volts, payload)
    (model := tmp_path / f"arm.{kind}").write_text(ARM if kind == "xml" else URDF)
    job = table(f"time,shoulder/target_position,wheel/target_position,shoulder/position | 0,0,0,{angle} | 2,0,0,0")
    command = ("run", params, "--model", model, "--follow", job, "--payload", f"tip={payload}")
    result, text = (call(*command, "--set", f"main.voltage={volts}") for call in (figures, run))
    assert result["duration"] == pytest.approx(2) and result["joints"]["shoulder"]["sag"] == pytest.approx(angle, 1e-4)
    assert result["joints"]["shoulder"]["sag_degrees"] == pytest.approx(math.degrees(angle), 1e-4)
    assert result["batteries"]["main"]["lowest_voltage"] == pytest.approx(bus, 1e-3)
    assert f"shoulder, {math.degrees(angle):.2f}°" in text


def test_commands_hold_until_the_next_and_the_body_starts_at_the_recorded_pose(tmp_path):
    entries = [(time, "/joint_states", joints(time, [0.3, -0.4], names=NAMES)) for time in np.arange(11) / 50]
    entries += [(time, "/joint_commands", joints(time, [time, 0.5], names=NAMES)) for time in (0.001, 0.1, 0.15)]
    result, targets, positions = followed(tmp_path, write_bag(tmp_path / "bag", sorted(entries, key=lambda e: e[0])))
    assert (
        result.ticks == 100
        and result.commands == ["/joint_commands"]
        and list(positions[0]) == pytest.approx([0.3, -0.4])
    )
    assert targets[:, 0] == pytest.approx(np.repeat([0.001, 0.1, 0.15], [50, 25, 25]))


def test_without_commands_the_recorded_positions_are_interpolated_as_targets(tmp_path):
    result, targets, _ = followed(
        tmp_path, table("time,shoulder/position (deg),wheel/position | 5,0,1 | 5.1,9,1 | 5.2,0,1")
    )
    expected = np.interp(np.arange(100), [0, 50, 100], [0, math.radians(9), 0])
    assert targets[:, 0] == pytest.approx(expected, abs=1e-6) and "no commands" in result.notes[0]


def test_a_joint_follows_its_recorded_position_until_its_first_command(tmp_path):
    rows = " | ".join(f"{row / 50},0.2,0,{'0.5' * (row >= 5)},0" for row in range(11))
    job = table(f"time,shoulder/position,wheel/position,shoulder/target_position,wheel/target_position | {rows}")
    _, targets, _ = followed(tmp_path, job)
    assert targets[:, 0] == pytest.approx(np.repeat([0.2, 0.5], 50))


@pytest.mark.parametrize("column", ["position", "target_position"])
def test_a_table_written_by_hand_is_taken_with_all_its_rows_and_all_its_time(tmp_path, column):
    times, angles = np.array([0, 0.02, 0.04, 0.06, 0.08, 0.1, 0.12, 0.14, 1.5, 1.52]), [0, 0.2] * 4 + [0.2, 0]
    rows = " | ".join(f"{time},{angle},{'0' * (not time)}" for time, angle in zip(times, angles, strict=True))
    result, targets, _ = followed(tmp_path, table(f"time,shoulder/{column},wheel/position | {rows}"))
    assert result.ticks == 760 and targets[np.rint(500 * times[:-1]).astype(int), 0] == pytest.approx(
        angles[:-1], abs=1e-5
    )


def test_a_joint_that_has_only_a_velocity_moves_on_from_zero(tmp_path):
    result, targets, _ = followed(tmp_path, table("time,shoulder/position,wheel/velocity | 0,0,2 | 0.5,0,2 | 1,0,2"))
    assert targets[:, 1] == pytest.approx(np.arange(500) / 250, abs=1e-5) and "start at 0" in result.notes[0]


def test_targets_past_a_limit_are_noted_and_those_in_another_unit_refused(tmp_path):
    (params, _), model = write(tmp_path), tmp_path / "arm.urdf"
    model.write_text(URDF)
    result = actuator_sim.run(params, model, follow=table("time,shoulder/target_position | 0,1.2 | 0.5,1.2"))
    assert result.joints["shoulder"]["sag"] == pytest.approx(0.2, abs=0.02) and "beyond their limits" in str(result)
    with pytest.raises(actuator_sim.UserError, match=r"cannot be in rad or m.*shoulder \(0 to 30"):
        actuator_sim.run(params, model, follow=table("time,shoulder/target_position | 0,0 | 0.5,30"))


def test_a_replay_takes_no_notice_of_a_tables_targets(tmp_path):
    job = table("time,shoulder/position,shoulder/effort,shoulder/target_position (ticks) | 0,0,1,n/a | 0.1,0,1,2048")
    assert "not used: shoulder/target_position" in run("replay", write(tmp_path)[0], job, "--no-run-time")


def test_a_joint_that_is_never_commanded_gets_no_effort(tmp_path):
    result, *_ = followed(tmp_path, table("time,wheel/target_position | 0,0 | 0.2,0"))
    assert result.joints["shoulder"]["sag"] is None and any("never commands shoulder" in note for note in result.notes)
    assert result.batteries["main"]["energy_wh"] == 0


def test_a_speed_loop_follows_the_recorded_velocity(tmp_path):
    job = table(
        "time,shoulder/position,wheel/position,wheel/velocity | "
        + " | ".join(f"{n / 10},0,{n / 2},5" for n in range(11))
    )
    _, _, positions = followed(tmp_path, job, set={"kp": [20, 0]})
    assert (positions[-1, 1] - positions[-101, 1]) / 0.2 == pytest.approx(5, 1e-3)


def test_a_longer_run_repeats_the_job_and_goes_back_no_faster_than_it_went(tmp_path):
    rows = " | ".join(f"{n / 100},{n / 200},0" for n in range(101))
    result, targets, _ = followed(tmp_path, table(f"time,shoulder/position,wheel/position | {rows}"), duration=4)
    start = np.flatnonzero(targets[:, 0] < 1e-6)[-1]
    assert np.abs(np.diff(targets[:, 0])).max() <= 0.5 / 500 * 1.06  # the speed is known to a row in 0.2 s
    assert targets[start + 250, 0] == pytest.approx(0.25, abs=0.002) and "repeats" in " ".join(result.notes)


def test_a_job_that_repeats_until_failure_lasts_as_long_as_the_charge_says(tmp_path):
    job, watts = table("time,shoulder/position,wheel/position | 0,0,0 | 0.3,0,0"), (HOLDING / KT) ** 2 * WINDING
    result = actuator_sim.run(*write(tmp_path), follow=job, until="failure", set={"initial_state_of_charge": 0.001})
    amperes = (10 - math.sqrt(100 - 4 * 0.1 * watts)) / (2 * 0.1)
    assert result.failures[0]["time"] == pytest.approx(3.6 / amperes, 0.05)  # the arm sags and swings at first


def test_on_a_supply_which_never_runs_out_until_failure_ends_with_the_recording(tmp_path):
    job = table("time,shoulder/position,wheel/position | 0,0,0 | 0.3,0,0")
    result = actuator_sim.run(*write(tmp_path, **SERVO), follow=job, until="failure")
    assert result.passed and result.ticks == 150


def test_a_pickled_job_needs_its_recording_no_more_and_steers_many_worlds_as_each_alone(tmp_path):
    rows = " | ".join(f"{n / 50},{1.5 * math.sin(n / 4)},0" for n in range(26))
    job = make_job(*write(tmp_path), follow=table(f"time,shoulder/target_position,wheel/target_position | {rows}"))
    (tmp_path / "job.csv").unlink()
    worlds = [{"batteries.main.resistance": ohms} for ohms in (0.05, 0.6)]
    strong, weak = run_worlds(pickle.loads(pickle.dumps(job)), worlds)
    assert [strong, weak] == [run_worlds(job, [world])[0] for world in worlds]
    assert weak["joints"]["shoulder"]["tracking_error"] > 1.05 * strong["joints"]["shoulder"]["tracking_error"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,elbow/target_position | 0,0 | 1,0", "has targets only of elbow"),
        ("time,elbow/position | 0,0 | 1,0", "only of elbow"),
        ("time,shoulder/target_position (grad) | 0,0 | 1,0", "unknown unit"),
        (
            "time,shoulder/target position,wheel/position | 0,0,0 | 1,0,0",
            "'shoulder/target position' is not understood",
        ),
        ("time,shoulder/target_position | 0,0 | 1,0.1 | 2,O.2 | 3,0", "line 4: 'O.2' is not a number"),
        ("time,shoulder/target_position | 0,0", "no time passes"),
        ("time,shoulder/target_position | 1,0 | 0,0", "goes back in time"),
    ],
)
def test_a_table_that_cannot_be_followed_is_refused_with_the_cause(tmp_path, text, message):
    params, model = write(tmp_path)
    assert message in refusal("run", params, "--model", model, "--follow", table(text))


def test_either_a_controller_or_a_recording_is_needed(tmp_path):
    for options in ({}, {"controller": "run_rig:Hold", "follow": "job.csv"}):
        with pytest.raises(actuator_sim.UserError, match="either --controller"):
            actuator_sim.run(*write(tmp_path), duration=1, **options)


@pytest.mark.parametrize("name", ["jtc_healthy", "two_managers"])
def test_a_job_that_ros2_control_ran_through_the_node_moves_the_same_model_the_same_way(shared_data, name):
    folder = shared_data / "ros2_control"
    bag = folder / "bags" / name
    result = actuator_sim.run(folder / "params/doc.yaml", folder / "peer/plant.urdf", follow=bag, output="out")
    with Bag([bag]) as opened:
        states = [
            (one.stamp, dict(zip(one.names, one.arrays[0], strict=True))) for *_, one in layouts(opened, result.states)
        ]
    times, simulated = np.array([stamp - states[0][0] for stamp, _ in states]) / 1e9, read_bag("out")["/joint_states"]
    for number, joint in enumerate(("shoulder", "elbow")):
        recorded = np.array([positions[joint] for _, positions in states])
        gap = np.interp(times, np.arange(len(simulated)) / 500, [one.position[number] for one in simulated]) - recorded
        # The recorded plant was held still for its first half second, and then sagged and swung.
        assert np.sqrt(np.mean(gap[times > 1.2] ** 2)) < math.radians(0.5) and np.ptp(recorded) > 0.3


@pytest.mark.parametrize("with_states", [False, True])
def test_a_recorded_trajectory_is_followed_from_its_stamp_to_its_end(tmp_path, with_states):
    points = [(0, [0.1, 0], [0, 0]), (0.5, [-0.3, 0], [0, 0])]
    entries = [(0, "/joint_trajectory", trajectory(points, NAMES, nanoseconds(0.2)))]
    entries += [
        (n / 10, "/joint_states", joints(n / 10, [0.1, 0], [0, 0], names=NAMES)) for n in range(8 * with_states)
    ]
    _, targets, _ = followed(tmp_path, write_bag(tmp_path / "bag", entries))
    share = np.clip((np.arange(350) * 0.002 - 0.2) / 0.5, 0, 1)
    assert targets[:350, 0] == pytest.approx(0.1 - 0.4 * (3 * share**2 - 2 * share**3), abs=1e-6)
