"""The relay around a real loop: which bytes it changes, and what the robot gets when something goes wrong."""

import copy
import math
import random
from dataclasses import replace

import numpy as np
import pytest
from loop_rig import Rig
from setups import HEAT, ON_CELLS, vary

pytest.importorskip("rosbags", reason="rosbags is not installed")
from bench_messages import (
    FIXED,
    SPARE,
    VARYING,
    A,
    B,
    command,
    drive,
    lookup,
    parse,
    random_drive,
    report,
    serialise,
    signed,
    state,
)

from actuator_sim.loop.messages.command_edits import command_editor, last_command
from actuator_sim.loop.messages.command_relay import CommandRelay
from actuator_sim.loop.messages.definitions import fit_message
from actuator_sim.loop.messages.state_relay import StateRelay
from actuator_sim.loop.topics import COMMANDS, STATES

WARM = {f"g.motor.{key}": value for key, value in HEAT.items()}
PUSHING = drive(angle=1.0, speed=0.5, torque=2.0, stiffness=30.0, damping=2.0)
"""Asks for 33 N·m at rest, of which the motor gives about 11."""


@pytest.fixture(autouse=True)
def as_in_the_node():
    with np.errstate(all="ignore"):
        yield


class Relay(Rig):
    """``to_robot`` and ``to_controller`` collect what it sends."""

    def __init__(self, mapping=FIXED, changes=None, **settings):
        self.commands, self.to_robot, self.to_controller, self.kept = None, [], [], []
        super().__init__(vary(ON_CELLS, WARM | (changes or {}), **settings) | {"messages": mapping | {"relay": True}})
        messages = self.pipe.config.messages
        self.fitted = {one.block: fit_message(one, messages, "ab", lookup) for one in messages.blocks}
        self.commands = CommandRelay(
            COMMANDS, self.loop, self.fitted["commands"], self.to_robot.append, self.kept.append
        )
        states = StateRelay(
            STATES, self.loop, self.fitted["states"], self.fitted.get("battery"), self.to_controller.append
        )
        self.readers = {"command": self.commands, "state": states}

    def effort(self, stamp):
        super().effort(stamp)
        if self.commands:
            self.commands.on_tick()

    def tick(self, given=None, count=1):
        """Send a command, if any, and a state at rest, ``count`` times. Return the drives that the robot last got."""
        for _ in range(count):
            if given:
                self.send("command", serialise(given))
            self.wait(0.001)
            self.send("state", serialise(state(self.now // 10**6)))
        return self.got

    @property
    def got(self):
        message = parse(self.to_robot[-1], "Command")
        assert message.sum == signed(copy.copy(message)).sum
        return message.drives


def applied(one):
    """The effort that a robot at rest at 0 makes of a drive's command."""
    return one.stiffness * one.angle + one.damping * one.speed + one.torque


def with_junk(data, message, little_endian, rng):
    """Return a message's bytes with junk in their padding, and that junk alone."""
    junk = bytearray(len(data))
    for place in rng.sample(range(4, len(data)), 25):
        trial = bytearray(data)
        trial[place] ^= 0x55
        try:
            same = serialise(parse(bytes(trial), message.__msgtype__.rpartition("/")[2]), little_endian) == data
        except Exception:
            same = False
        junk[place] = 0x55 * same
    return mixed(data, junk), junk


def mixed(data, junk):
    return bytes(one ^ other for one, other in zip(data, junk, strict=True))


@pytest.mark.parametrize("output", ["total", "correction"])
@pytest.mark.parametrize("mapping", [FIXED, VARYING], ids=["fixed", "varying"])
def test_a_relayed_message_differs_in_the_named_fields_and_in_no_other_byte(mapping, output):
    rng, fixed = random.Random(4), mapping is FIXED
    if not fixed:
        battery = {"topic": "state", "type": "bench_msgs/msg/Report", "voltage": "volts"}
        mapping = {**mapping, "states": mapping["states"] | {"temperature": "drives[].heat"}, "battery": battery}
    rig, limited, junked = Relay(mapping, effort_output=output), 0, 0
    outputs = rig.pipe.outputs
    for _ in range(120):
        rig.wait(0.001)
        names, texts = rng.sample(["a", "b", "spare"], 3), {"note": "n" * rng.randrange(9), "codes": rng.randrange(4)}
        places = [A, B] if fixed else [names.index("a"), names.index("b")]
        if fixed:
            order = command(*(random_drive(rng) for _ in range(3)), flags=rng.randrange(2**16))
            status = state(rig.now // 10**6, random_drive(rng), random_drive(rng))
        else:
            order, status = (report(rig.now, {name: random_drive(rng) for name in names}, **texts) for _ in range(2))
        little, junk = rng.random() < 0.7, []
        for topic, message in (("command", order), ("state", status)):
            data, padding = with_junk(serialise(message, little), message, little, rng)
            junk.append(padding)
            rig.send(topic, data)
        for joint, place in enumerate(places):
            effort, one = float(outputs.effort[0, joint]), order.drives[place]
            limited += effort != 0
            effort += 0 if output == "total" else one.torque
            if output == "total":
                one.stiffness = one.damping = 0.0
            if fixed:
                one.torque = effort
            else:
                order.efforts[place] = effort
            status.drives[place].heat = round(float(outputs.motor_temperature[0, joint]))
        status.volts = volts = float(outputs.voltage[0, 0])
        if fixed:
            status.milliamps = round(-1000 * float(outputs.current[0, 0]))
            status.percent = round(100 * float(outputs.state_of_charge[0, 0]))
            status.cell_millivolts[:] = [round(1000 * volts / 6)] * 6 + [0, 0]
            signed(order), signed(status)
        assert rig.to_robot[-1] == mixed(serialise(order, little), junk[0])
        assert rig.to_controller[-1] == mixed(serialise(status, little), junk[1])
        junked += any(junk[0])
    assert len(rig.to_robot) == len(rig.to_controller) == 120 and limited > 100 and junked > 60 and not rig.loop.dropped


def test_targets_and_gains_of_one_command_act_on_one_tick():
    rig = Relay()
    for angle, stiffness in ((0.01, 100.0), (1.0, 1.0), (0.02, 50.0)):
        assert rig.tick(command(drive(angle, stiffness=stiffness)))[A].torque == pytest.approx(1, rel=1e-5)


def test_a_command_within_the_motors_reach_passes_unchanged():
    rig, given = (
        Relay(effort_output="correction"),
        command(drive(0.1, 0.2, math.nan, 5.0, 1.0), drive(2.146e9, 16000.0)),
    )
    rig.tick(given, 3)
    assert rig.to_robot == [serialise(given)] * 3


@pytest.mark.parametrize("output", ["total", "correction"])
def test_the_robot_applies_the_stall_torque_of_the_sagging_pack(output):
    got = Relay(changes={"g.motor.temperature_coefficient": 0}, effort_output=output).tick(command(PUSHING), 2)
    assert applied(got[A]) == pytest.approx(0.5 * 24 / (1 + 0.06), rel=1e-3)


def test_a_command_that_the_robot_or_the_loop_would_not_take_is_not_passed_on():
    rig, good = Relay(effort_output="correction"), command(drive(0.1, stiffness=1.0))
    rig.tick(good)
    rig.tick(replace(command(PUSHING), sum=1))
    rig.tick(command(drive(stiffness=-1.0)))
    rig.send("command", serialise(good)[:-5])
    assert set(rig.to_robot) == set(rig.kept) == {serialise(good)}
    assert [cause.split()[1:3] for cause in rig.loop.dropped] == [["a", "wrong"], ["a", "gain"], ["truncated"]]


def test_a_disabled_joint_gives_and_draws_nothing_until_it_is_enabled():
    rig = Relay()
    assert rig.tick(command(PUSHING))[A].torque > 10
    assert rig.tick(command(replace(PUSHING, mode=0)))[A].torque == 0 == rig.pipe.outputs.current[0, 0]
    assert "switched off by messages.commands.enabled: a" in rig.problems("inputs")[1]
    assert rig.tick(command(PUSHING))[A].torque > 10


@pytest.mark.parametrize("output", ["total", "correction"])
@pytest.mark.parametrize(
    "cause", [{"main.cutoff_voltage": 3.9, "main.cutoff_latch": True}, {"g.driver.undervoltage": 23.5}]
)
def test_a_cut_off_or_a_trip_leaves_the_joints_limp_wherever_they_are_also_on_stale_state(output, cause):
    rig = Relay(changes=cause, effort_output=output, command_timeout=0)
    rig.tick(command(PUSHING, PUSHING, PUSHING), 300)
    for _ in range(2):
        assert [(one.torque, one.stiffness, one.damping) for one in rig.got[:3]] == [(0, 0, 0), (2, 30, 2), (0, 0, 0)]
        rig.wait(1.5)
    assert (parse(rig.to_controller[-1], "State").volts == 0) == ("main.cutoff_latch" in cause)


def test_on_stale_state_the_total_effort_is_zero_and_ramps_back():
    rig = Relay(command_timeout=0)
    assert rig.tick(command(PUSHING))[A].torque > 10
    rig.wait(0.3)
    assert applied(rig.got[A]) == 0 and len(rig.to_controller) == 1
    assert 0 < rig.tick(count=100)[A].torque < 4


def test_without_a_fresh_state_a_correction_never_pushes_and_fades():
    rig = Relay(effort_output="correction", command_timeout=0)
    weak = applied(rig.tick(command(PUSHING), 5)[A])
    rig.send("command", serialise(command(drive(damping=3.0))))  # an emergency stop, while states are late
    rig.commands.between_ticks()
    assert rig.got[A].torque == rig.got[A].stiffness == 0 < rig.got[A].damping
    rig.send("command", serialise(command(PUSHING)))
    rig.wait(1.5)
    efforts = np.array([applied(parse(data, "Command").drives[A]) for data in rig.to_robot[6:]])
    steps = np.diff(efforts, prepend=weak)
    assert efforts[-1] == 33 and steps.min() >= 0 and steps.max() < 0.7  # a fiftieth of the effort


@pytest.mark.parametrize(("action", "left"), [("hold", (30, 2)), ("damp", (0, 2)), ("zero", (0, 0))])
@pytest.mark.parametrize("output", ["total", "correction"])
def test_a_silent_controller_is_not_kept_alive_and_its_return_is_ramped(output, action, left):
    gentle = replace(PUSHING, angle=0.1)
    rig = Relay(effort_output=output, on_command_timeout=action, command_timeout=0.05, engage_time=0.2)
    rig.tick(command(gentle, spare=gentle), 3)
    got = rig.tick(count=60)
    assert (got[SPARE].stiffness, got[SPARE].damping, got[SPARE].torque, got[SPARE].speed) == (*left, 0, 0)
    assert applied(got[A]) == pytest.approx(3 * (action == "hold"), abs=1e-4)
    efforts = np.array([[applied(one) for one in rig.tick(command(gentle, spare=gentle))] for _ in range(250)])
    assert efforts[-1, [A, SPARE]] == pytest.approx(6, abs=1e-4)
    assert action == "hold" or np.abs(np.diff(efforts, axis=0, prepend=0)).max() < 0.1


def test_a_ramp_leaves_a_sentinel_for_no_velocity_target_as_it_is():
    rig = Relay(effort_output="correction")
    rig.commands.interrupt()
    got = rig.tick(command(drive(0.1, 16000.0, 1.0, 10.0, 1.0)), 100)[A]
    assert got.speed == 16000 and got.damping == 1 and got.stiffness == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("limp", [False, True])
def test_the_last_command_only_damps(limp):
    edits = command_editor(Relay().fitted["commands"], "ab")
    wild = drive(1.0, 16000.0, math.nan, 30.0, 2.0)
    last = last_command(edits.load(serialise(command(PUSHING, wild, PUSHING))), limp)
    own = drive(1.0, damping=0.0 if limp else 2.0)
    assert last == serialise(command(own, own, drive(1.0, damping=2.0)))


def test_what_is_not_modelled_stays_the_robots():
    plain = {"type": "constant_resistance", "nominal_voltage": 24, "resistance": 0.2}
    gone = {f"main.{key}": None for key in ON_CELLS["batteries"]["main"]} | dict.fromkeys(WARM)
    rig = Relay(changes=gone | {f"main.{key}": value for key, value in plain.items()})
    rig.send("state", serialise(state(5, drive(heat=41))))
    assert rig.to_controller == [serialise(state(5, drive(heat=41), volts=24.0, milliamps=0))]
