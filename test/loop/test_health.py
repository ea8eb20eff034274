"""What diagnostics make of a period. Other findings are tested beside the rules that cause them."""

import pytest
from loop_rig import PATIENT, Rig
from setups import IDEAL, POWERED, vary

from actuator_sim.loop.health import Health


def period(rig):
    return {finding.name: finding for finding in rig.health.close_period(rig.now)}


@pytest.mark.parametrize(("step", "level"), [(0.001, 0), (0.0012, 0), (0.002, 1)])
def test_the_tick_rate_is_held_against_the_expected_one(step, level):
    rig = Rig(IDEAL)
    rig.state()
    period(rig)
    for _ in range(100):
        rig.state(after=step)
    found = period(rig)["loop"]
    assert float(found.values["tick rate [Hz]"]) == pytest.approx(1 / step, abs=0.1) and found.level == level


def test_a_drop_is_a_warning_for_one_period_and_stays_in_the_total():
    rig = Rig(vary(IDEAL, **PATIENT))
    rig.command(position=[0, 0])
    rig.state()
    signature = rig.health.signature()
    rig.state("aa")
    assert rig.health.signature() != signature
    first, second = period(rig)["inputs"], period(rig)["inputs"]
    assert (first.message, second.message) == ("dropped 1 on joint_states: a joint named twice", "OK")
    assert second.values["dropped on joint_states: a joint named twice"] == "1"


def test_one_limited_tick_and_a_floor_that_acts_are_reported_once():
    rig = Rig(vary(POWERED, {"main.min_voltage": 23}, **PATIENT))
    for target in (100, 0):
        rig.command(position=[target, 0])
        rig.state()
    first, second = period(rig), period(rig)
    assert first["actuators"].message == "limited by voltage: a" and "min_voltage" in first["battery main"].message
    assert second["actuators"].level == second["battery main"].level == 0


def test_what_a_tick_does_in_a_pause_of_the_diagnostics_is_reported_once():
    def limited_tick_and_a_drop():
        for target in (100, 0) if due else ():
            rig.command(position=[target, 0])
            rig.state()
        rig.state("aa" if due else "ab")
        due.clear()

    rig, due = Rig(vary(POWERED, **PATIENT)), [True]
    rig.command(position=[0, 0])
    rig.state()
    rig.health = Health(rig.loop, pause=limited_tick_and_a_drop)
    messages = [finding.message for _ in range(3) for finding in period(rig).values()]
    assert messages.count("dropped 1 on joint_states: a joint named twice") == 1
    assert messages.count("limited by voltage: a") == 1


def test_a_bus_under_half_its_rest_voltage_is_named():
    rig = Rig(vary(POWERED, {"main.resistance": 2}, **PATIENT))
    rig.command(position=[100, 100])
    rig.state()
    assert rig.problems("battery main")[1].startswith("the bus fell to 4.8 V, under half of its 24.0 V at rest")


def test_a_bus_far_above_its_source_is_named_for_that_period():
    rig = Rig(vary(POWERED, {"main.charge_blocked": True}, **PATIENT))
    rig.command(position=[0, 0], velocity=[20, 20], effort=[-1, -1])
    for _ in range(20):
        rig.state(velocity=[20, 20])
    rig.pipe.set("batteries.main.charge_blocked", False)
    for _ in range(20):
        rig.state()
    first, second = period(rig)["battery main"], period(rig)["battery main"]
    assert first.message.startswith("the bus rose to") and "brake" in first.message and second.level == 0


@pytest.mark.parametrize("staged", [False, True])
def test_a_pack_that_was_off_as_a_period_began_is_no_collapse_and_a_reset_keeps_its_count(staged):
    rig = Rig(vary(POWERED, **PATIENT), staged=staged)
    rig.pipe.set("batteries.main.faults.disconnected", True)
    rig.state()
    assert rig.switches == [False] and "cut off: disconnected" in period(rig)["battery main"].message
    rig.state()
    rig.pipe.set("batteries.main.faults.disconnected", False)
    rig.state()
    rig.loop.reset()
    found = period(rig)["battery main"]
    assert rig.switches == [False, True] and found.message == "OK"
    assert (found.values["lowest voltage [V]"], found.values["cut-offs"]) == ("0.000", "1")
