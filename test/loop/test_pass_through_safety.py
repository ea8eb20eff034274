"""The pass-through's safety rules, as properties of the loop under seeded abuse, and one by one."""

import math

import numpy as np
import pytest
from loop_rig import PATIENT
from pass_through_rig import BASE_BLOCK, PD, SERVO, WHEELS, Inertias, LoopLink, PassThroughRig, Robot, drive, on_bench
from setups import vary

from actuator_sim.loop.holding import holding_positions

DT, SLACK = 0.01, 1e-9
TRIPPING = {"g.driver.undervoltage": 2, "g.driver.restart_delay": 0.05}


def within(value, *ends):
    return np.all((value >= np.nanmin(ends, axis=0) - SLACK) & (value <= np.nanmax(ends, axis=0) + SLACK))


class Abuse:
    """Sends states and commands at 100 Hz, and now and then does one of the things that can go wrong."""

    def __init__(self, parameters, seed):
        self.random = np.random.default_rng(seed)
        self.rig = PassThroughRig(vary(parameters, TRIPPING, engage_time=0.2), simulated=bool(seed % 2))
        self.stamp, self.names, self.bad_state, self.bad_command = 50.0, "ab", None, None
        self.told, self.answered = np.full(2, 2.5), False
        """The last good position that was sent, and whether the last state got an answer."""

    def disturb(self):
        rig, random = self.rig, self.random
        match random.integers(400):
            case 0 | 1:
                rig.wait(random.choice([0.1, 0.3, 0.8]))
            case 2 | 3:
                self.stamp = max(self.stamp + random.choice([-20, -0.5, -DT, 0.2, 5, 1e4]), 1)
            case 4:
                rig.leap(rig.now * 1e-9 + random.choice([-3, 3]))
            case 5:
                rig.loop.reset()
            case 6:
                rig.loop.interrupt(rig.now)
            case 7 | 8:
                rig.pipe.set("main.nominal_voltage", random.choice([1.0, 5, 12, 40]))
            case 9:
                rig.pipe.set("disconnected", True)
            case 10:
                self.names = random.choice(["a", "b"])
            case 11 | 12:
                self.bad_state = random.choice([math.nan, math.inf])
            case 13 | 14:
                self.bad_command = random.choice([math.nan, -math.inf, 2.146e9])
            case number if number < 36:
                self.names, self.bad_state, self.bad_command = "ab", None, None
                rig.pipe.set("disconnected", False)
                if number < 20:
                    rig.pipe.set("main.nominal_voltage", 12.0)

    def step(self, field, target, position, velocity):
        """Return the commands that went out."""
        seen = len(self.rig.sent)
        self.disturb()
        target, position, velocity = (np.array(row, float) for row in (target, position, velocity))
        if self.bad_command is not None:
            target[0] = self.bad_command
        if self.bad_state is not None:
            position[1] = velocity[1] = self.bad_state
        self.rig.wait(early := DT * self.random.random())
        self.rig.command(**{field: target})
        self.stamp += DT
        kept = ["ab".index(name) for name in self.names]
        self.answered = self.rig.state(self.names, position[kept], velocity[kept], after=DT - early, stamp=self.stamp)
        self.told[kept] = np.where(np.isfinite(position), position, self.told)[kept]
        return self.rig.sent[seen:]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("parameters", [SERVO, PD], ids=["servo", "pd"])
def test_a_position_neither_leaps_nor_passes_what_was_asked(parameters, seed):
    """The joints follow their commands, sagging, at 2 to 3 rad. A zero, or a step to a far target, would show."""
    abuse, speed, sag = Abuse(parameters, seed), 0.5, 0.01
    position, last, target, hold = np.full((4, 2), 2.5)
    commands, held = abuse.rig.loop.pass_through, 0
    for tick in range(1500):
        before, target = target, 2.5 + speed * np.sin(tick * DT * np.array([1, -0.7]))
        move, known = 0.5 * (last - sag - position), abuse.told.copy()
        position = position + move
        for sent in abuse.step("position", target, position, move / DT):
            sent = np.where(np.isnan(sent), last, sent)
            assert within(sent, known, abuse.told, before, target, last, hold)
            assert within(sent, [1.8, 1.8], [3, 3])
            # The controller's own step, the ramp's over the whole range, and the lead that a hold gives up.
            lead = np.abs(last - np.array([known, abuse.told])).max() + np.abs(move).max()
            assert np.abs(sent - last).max() < speed * DT + 2 * speed * DT / 0.2 + lead
            last = sent
        steady = commands.following & (commands.level == 1)
        assert within(last[steady], abuse.told[steady], target[steady]) or not abuse.answered
        hold = np.where(commands.level == 0, last, hold)
        held += not commands.following.all()
    assert 20 < held < 1200


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("base", [{}, {"base": BASE_BLOCK}], ids=["joints", "base"])
def test_a_speed_is_never_more_than_was_asked_and_comes_back_by_a_ramp(base, seed):
    abuse, last, stopped = Abuse({**WHEELS, **base}, seed), np.zeros(2), 0
    rig, target, angle, ceiling = abuse.rig, np.zeros(2), np.zeros(2), np.ones(2)
    for tick in range(1500):
        before, target = target, abuse.random.uniform(-30, 30, 2) if tick % 60 == 0 else target
        angle += last * DT
        for last in abuse.step("velocity", target, angle, last):  # noqa: B020
            last[np.isnan(last)] = 0
            assert within(last, [0, 0], target, before)
        ceiling = np.minimum(ceiling + DT / 0.2, 1) * rig.loop.pass_through.following
        ceiling[rig.loop.pass_through.commanded == 0] = 1
        assert within(last, [0, 0], target * ceiling)
        if rig.pipe.outputs.cutoff.any() or rig.loop.stale:
            assert not last.any()
        assert not last[rig.pipe.outputs.trips[0] != 0].any()
        if base and rig.twists and abuse.bad_command is None:
            assert within(np.array(rig.twists[-1]), [0, 0], rig.pipe.config.base.twist(target))
        stopped += not last.any()
    assert 20 < stopped < 1200


def following(parameters=SERVO, field="position", target=(1.1, -0.6), **options):
    """Return a rig whose joints stand at 1 and -0.5 rad, and have had a command."""
    rig = PassThroughRig(vary(parameters, command_timeout=0), **options)
    rig.command(**{field: target})
    for _ in range(3):
        tick(rig)
    return rig


def tick(rig, position=(1, -0.5), **options):
    return rig.answer(position=position, after=DT, **options).tolist()


def test_nothing_is_sent_before_a_command_or_for_a_joint_whose_position_is_unknown():
    rig = PassThroughRig(SERVO)
    assert np.isnan(tick(rig)).all()
    rig = PassThroughRig(SERVO)
    rig.command(position=[1.1, -0.6])
    assert not rig.sent
    rig.state("a", [1])
    first = rig.answer("a", [1])
    assert 1 < first[0] < 1.1 and np.isnan(first[1])


@pytest.mark.parametrize(
    "cause", [{"disconnected": True}, {"main.nominal_voltage": 1.0}, {"motor_open": True}], ids=str
)
def test_a_cut_off_or_a_trip_holds_where_the_joints_were_however_they_then_sag(cause):
    rig = following(vary(SERVO, {"g.driver.undervoltage": 2}))
    rig.pipe.update(cause)
    tick(rig)
    assert tick(rig) == [1, -0.5]
    rig.command(position=[2, 2])
    assert all(tick(rig, (1 - sag, -0.5 - sag)) == [1, -0.5] for sag in np.linspace(0, 0.2, 50))
    assert "holding position: a, b" in rig.problems("pass-through")[1]


def test_stale_states_leave_the_last_command_standing():
    rig = following()
    last = rig.sent[-1].tolist()
    rig.wait(0.3)
    rig.command(position=[2, 2])
    rig.wait(0.3)
    assert len(rig.sent) > 30 and all(sent.tolist() == last for sent in rig.sent[2:])
    assert "stale state, so holding position: a, b" in rig.problems("inputs")[1]


def test_an_arm_that_is_held_again_and_again_sags_only_once():
    """Each hold comes before the ramp from the last is over. Holding 'where it is' each time would lower it 0.9 rad."""
    link = LoopLink(parameters := vary(SERVO, command_timeout=0))

    def job(time):
        link.rig.pipe.set("disconnected", time > 0.5 and round(time * 100) % 20 > 1)
        return [1.0, 1.0]

    body = Inertias(0.03, load=1.0)
    body.position[:] = 1
    heights = np.array(drive(Robot(body, on_bench(parameters), "position"), job, 4, 100, link).positions)[:, 0]
    assert heights[-1] == pytest.approx(heights[1000], abs=0.005) and heights[-1] > 0.85


def test_after_a_hold_the_target_comes_back_evenly_over_the_engage_time():
    rig = following(vary(PD, {"main.nominal_voltage": 1e4}), target=(1, -0.5))
    rig.wait(0.5)
    rig.command(position=[2, -0.5])
    path = [1.0]
    for _ in range(110):
        path.append(tick(rig, (path[-1], -0.5))[0])
    assert np.diff(path).max() == pytest.approx(0.01) and path[-1] == 2


@pytest.mark.parametrize("wrong", [0.0, 3.0, -1e5])
def test_one_wrong_reading_is_neither_sent_nor_held(wrong):
    rig = following()
    assert 1 <= tick(rig, (wrong, -0.5))[0] <= 1.1
    assert 1 <= holding_positions(rig.loop.pass_through.memory)[0] <= 1.1
    assert 1 <= tick(rig)[0] <= 1.1


def test_a_continuous_joint_is_led_the_short_way_and_held_on_its_own_turn():
    rig = following(vary(SERVO, continuous_joints=["a"], **PATIENT), target=(-3.1, 0))
    for turns in (0, 1000):
        here = 3.1 + turns * math.tau
        tick(rig, (here, 0))
        assert tick(rig, (here, 0))[0] - here == pytest.approx((math.tau - 6.2) * 6 / 12, rel=0.02)
    rig.pipe.set("disconnected", True)
    assert [tick(rig, (here, 0))[0] for _ in range(3)][-1] == here


@pytest.mark.parametrize("parameters", [SERVO, PD], ids=["servo", "pd"])
def test_a_pack_above_the_bench_voltage_gets_the_controllers_own_command_and_a_warning(parameters):
    rig = following(vary(parameters, {"main.nominal_voltage": 40}))
    assert tick(rig) == [1.1, -0.6]
    assert "above bench_voltage" in rig.problems("pass-through")[1]
    assert "bench_voltage" in rig.pipe.config.warnings()[0]


@pytest.mark.parametrize("action", ["hold", "damp", "zero"])
def test_when_commands_stop_a_wheel_does_and_an_arm_stays(action):
    wheels, arm = (PassThroughRig(vary(one, on_command_timeout=action)) for one in (WHEELS, SERVO))
    wheels.command(velocity=[1, 1])
    arm.command(position=[1.1, -0.6])
    speeds, positions = zip(*((tick(wheels), tick(arm)) for _ in range(60)), strict=True)
    assert speeds[1] == [1, 1] and speeds[-1] == [0, 0]
    assert positions[-1] == pytest.approx(positions[1] if action == "hold" else [1, -0.5])


def test_a_base_stops_when_one_wheel_does():
    rig = following({**WHEELS, "base": BASE_BLOCK}, "velocity", (1, 1))
    assert rig.twists[-1] == pytest.approx((0.1, 0))
    rig.pipe.set("motor_open", {"a": True})
    assert tick(rig) == [0, 0] and rig.twists[-1] == (0, 0)


def test_a_stop_is_passed_on_at_once_and_in_full():
    rig = following(WHEELS, "velocity", (10, 10))
    tick(rig, velocity=[10, 10])
    rig.command(velocity=[0, 0])
    assert rig.sent[-2].all() and not rig.sent[-1].any()
