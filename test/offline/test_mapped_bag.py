"""A bag of a robot's own messages gives what the same run gives on the standard ones, with no package installed."""

import sqlite3
from pathlib import Path

import bench_messages as bench
import numpy as np
import pytest
import yaml
from bench_messages import FIXED, VARYING, drive
from message_package import OWN
from recordings import ROBOT, array, figures, joints, nanoseconds, refusal, run, ticks, write_bag
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores
from setups import vary, write_parameters

TIMES = np.arange(300) / 100


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def params(mapping=FIXED, changes=None, name="robot.yaml"):
    return write_parameters(Path(name), vary(ROBOT | {"messages": mapping}, changes))


def write(entries, name="bag", storage="MCAP"):
    connections, old = {}, name.endswith(".bag")
    types = bench.store(Stores.ROS1_NOETIC) if old else bench.store()
    writer = (
        rosbag1.Writer(name) if old else rosbag2.Writer(name, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    )
    with writer:
        for time, topic, message in entries:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=types)
            data = types.serialize_ros1(message, message.__msgtype__) if old else bench.serialise(message)
            writer.write(connections[topic], nanoseconds(time), data)
    return name


def motion(time):
    """Return both joints' states and commands, in float32. The gains change with the targets."""
    angle, kp = np.array([3, 5]) * time, 5.0 + 10 * (round(time * 100) // 20 % 2)
    states = np.float32([np.sin(angle), [3, 5] * np.cos(angle), np.cos(angle) * (1 + time)]).T.tolist()
    commands = np.float32([np.sin(angle + 5 / kp), [0, 1], [0.5, 0], [kp, kp], [0.25, 0.5]]).T.tolist()
    return states, commands


def walking(varying=False, tick=1000, space="", battery=lambda number: {}):
    for number, time in enumerate(TIMES):
        states, commands = ([drive(*values) for values in rows] for rows in motion(time))
        if varying:
            texts, stamp = {"note": "n" * (number % 7), "codes": number % 3}, nanoseconds(time)
            order, status = (bench.report(stamp, {"b": b, "a": a}, **texts) for a, b in (commands, states))
        else:
            order, status = bench.command(*commands), bench.state(round((time + 1) * tick), *states, **battery(number))
        yield from ((time, f"{space}/command", order), (time, f"{space}/state", status))


@pytest.fixture(scope="module")
def standard(tmp_path_factory):
    """The ticks of the same run on JointState and ``~/impedance_commands``."""
    folder, entries = tmp_path_factory.mktemp("standard"), []
    for time in TIMES:
        states, commands = map(np.transpose, motion(time))
        entries += [
            (time, "/actuator_sim/impedance_commands", array(commands.ravel())),
            (time, "/joint_states", joints(time, *states)),
        ]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return ticks(params(), write_bag(folder / "bag", entries))


def assert_same(found, standard):
    assert np.abs(standard["a/effort"]).max() > 3 and found.keys() == standard.keys()
    for name, column in standard.items():
        np.testing.assert_allclose(found[name], column, rtol=1e-6, atol=1e-6, err_msg=name)


@pytest.mark.parametrize(
    ("mapping", "options", "name"),
    [
        (FIXED, {}, "bag"),
        (FIXED, {"tick": 0}, "bag"),
        (FIXED, {"space": "/r1"}, "bag"),
        (FIXED, {}, "ros1.bag"),
        (VARYING, {"varying": True}, "bag"),
    ],
    ids=["by a field", "by arrival", "in a namespace", "ROS 1", "strings and sequences"],
)
def test_a_replay_gives_the_ticks_of_the_standard_messages(standard, mapping, options, name):
    assert_same(ticks(params(mapping), write(walking(**options), name)), standard)


def test_the_controllers_side_of_a_relay_is_taken_for_its_commands(standard):
    entries = []
    for time, topic, message in walking():
        entries += (
            [(time, "/controller/command", message), (time, topic, bench.command())]
            if topic == "/command"
            else [(time, topic, message)]
        )
    assert_same(ticks(params(), write(entries)), standard)


def test_a_bag_without_definitions_takes_them_from_a_folder(standard):
    with sqlite3.connect(Path(write(walking(), storage="SQLITE3"), "bag.db3")) as database:
        database.execute("DELETE FROM message_definitions")
    database.close()
    folder = Path("messages")
    folder.mkdir()
    for file in OWN.iterdir():  # as Windows saves them
        (folder / file.name).write_bytes(file.read_text().replace("\n", " \r\n").encode("utf-8-sig"))
    assert_same(ticks(params(FIXED | {"definitions_path": "messages"}), "bag"), standard)
    (folder / "Drive.msg").write_text("uint8 mode\nfloat32 angle\nfloat32 speed\nfloat32 torque\nint16 heat")
    assert "longer than its type's definition" in refusal(
        "replay", "robot.yaml", "bag", "--set", "messages.commands.topic=[]"
    )
    (folder / "Drive.msg").unlink()
    assert "messages has no Drive.msg" in refusal("replay", "robot.yaml", "bag")


def test_a_mapping_that_does_not_fit_the_bag_is_refused():
    write(walking())
    assert "Allowed: mode, angle" in refusal(
        "replay", params(changes={"messages.states.position": "drives[].q"}), "bag"
    )
    assert "/state holds bench_msgs/msg/State" in refusal("replay", params(VARYING), "bag")
    assert "'messages' can map another type" in refusal("replay", params({}), "bag")


def test_set_changes_a_field(standard):
    wrong = params(changes={"messages.commands.kd": "drives[].stiffness"})
    assert_same(ticks(wrong, write(walking()), "--set", "messages.commands.kd=drives[].damping"), standard)


def test_a_battery_on_its_own_topic_and_the_temperatures_are_compared():
    battery = {"topic": "pack", "type": "bench_msgs/msg/Report", "voltage": "volts"}
    entries = []
    for time in TIMES:
        status = bench.state(round(1000 * (time + 1)), drive(heat=35), drive(heat=25))
        entries += [(time, "/command", bench.command()), (time, "/state", status)]
        entries += [(time, "/pack", bench.report(0, {}, volts=23.0))] * (round(100 * time) % 10 == 5)
    errors = figures("replay", params(FIXED | {"battery": battery}), write(entries))["measured"]
    assert {name: (one["mean_error"], one["readings"]) for name, one in errors.items()} == {
        "main/voltage": (pytest.approx(1), 30),
        "a/temperature": (pytest.approx(-10), 30),
        "b/temperature": (pytest.approx(0), 30),
    }


def test_a_clock_that_is_no_time_gets_a_note():
    notes = figures("replay", params(), write(walking(tick=100)))["notes"]
    assert any("by milliseconds * 0.001, /state runs 0.1 times as fast" in note for note in notes)


def test_a_sweep_and_a_plot_read_the_mapping():
    bag = write(walking(battery=lambda number: {"volts": 17.0 if number == 123 else 24.0}))
    low, high = figures("sweep", params(), bag, "--vary", "series_cells=3,6")["variants"]
    alone = figures("replay", "robot.yaml", bag)
    assert high["batteries"]["main"]["lowest_voltage"] == pytest.approx(alone["batteries"]["main"]["lowest_voltage"])
    assert low["batteries"]["main"]["lowest_voltage"] < 12
    assert "17" in run("plot", bag, "--params", "robot.yaml") and Path("bag.png").exists()


def test_fit_robot_finds_the_pack_that_the_mapped_battery_measured():
    true = ticks(params(changes={"main.resistance": 0.04}, name="true.yaml"), write(walking(), "first"), "--measured")

    def battery(number):
        return {"volts": true["main/voltage"][number], "milliamps": round(-1000 * true["main/current"][number])}

    run("fit", "robot", params(), write(walking(battery=battery)), "--measured", "-o", "fitted.yaml")
    fitted = yaml.safe_load(Path("fitted.yaml").read_text())["/**"]["ros__parameters"]
    assert fitted["batteries"]["main"]["resistance"] == pytest.approx(0.04, rel=0.05)


def test_a_body_follows_the_mapped_commands_with_their_gains_and_switches(tmp_path):
    pytest.importorskip("mujoco", reason="mujoco is not installed")
    from recordings import read_bag
    from run_rig import write as write_arm

    import actuator_sim

    files = write_arm(tmp_path)
    write_parameters(Path("mapping.yaml"), {"messages": FIXED | {"slots": ["wheel", "-", "shoulder"]}})
    orders = (bench.command(drive(0.0), drive(torque=0.01, mode=int(time < 0.5))) for time in TIMES[:101])
    bag = write(zip(TIMES, ["/command"] * 101, orders, strict=False))
    actuator_sim.run([files[0], "mapping.yaml"], *files[1:], follow=bag, output="out")
    efforts = np.array([message.effort for message in read_bag("out")["/joint_efforts"]])
    half = len(efforts) // 2
    assert (
        efforts[5 : half - 5] == pytest.approx(np.tile([0, 0.01], (half - 10, 1)), abs=1e-6)
        and not efforts[half + 5 :].any()
    )
