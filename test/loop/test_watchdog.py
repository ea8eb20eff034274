"""When silence is noticed, to the nanosecond: by a watchdog alone, and by the loop that keeps two."""

import numpy as np
import pytest
from loop_rig import Rig, ns
from setups import IDEAL, vary

from actuator_sim.flags import Status
from actuator_sim.loop.routes import JointArrays
from actuator_sim.loop.watchdog import NEVER, Watchdog


def hearing(*notes):
    """Return a watchdog of two things with a timeout of 100 ns, which has heard these masks at these times."""
    watchdog = Watchdog(2, 100e-9)
    for mask, time in notes:
        if watchdog.note(mask, time):
            watchdog.update(time)
    return watchdog


def at(watchdog, now):
    watchdog.update(now)
    return watchdog.silent, watchdog.deadline


def test_each_thing_lapses_exactly_its_timeout_after_it_was_heard():
    watchdog = hearing((0b01, 1000), (0b10, 1030))
    assert [at(watchdog, now) for now in (1099, 1100, 1130)] == [(0, 1100), (0b01, 1130), (0b11, NEVER)]
    assert watchdog.unheard == 0


def test_one_source_lapses_from_its_last_message_and_not_from_the_last_look():
    watchdog = hearing((0b11, 1000), (0b11, 1040))
    assert [at(watchdog, now) for now in (1100, 1140)] == [(0, 1140), (0b11, NEVER)]


def test_the_latest_of_overlapping_messages_counts():
    watchdog = hearing((0b11, 1000), (0b11, 1010), (0b01, 1020), (0b11, 1030))
    assert at(watchdog, 1125) == (0, 1130)


def test_what_was_never_heard_is_silent_on_a_clock_that_has_just_begun():
    watchdog = hearing((0b01, 5))
    assert (watchdog.silent, watchdog.unheard) == (0b10, 0b10)


@pytest.mark.parametrize("now", [7, 10**18])
def test_a_jump_of_the_clock_restarts_what_is_fresh_and_revives_nothing(now):
    watchdog = hearing((0b11, 1000), (0b01, 1090))
    watchdog.update(1100)
    watchdog.rebase(now)
    assert at(watchdog, now) == (0b10, now + 100)


def test_ever_new_sets_of_names_ask_for_an_update_before_they_pile_up():
    watchdog = Watchdog(10, 0)
    watchdog.note(watchdog.everything, 1)
    assert at(watchdog, 10**18)[0] == 0, "a timeout of 0 never lapses"
    assert any(watchdog.note(mask, 10**18) for mask in range(1, 1000))


def commanded(**timeouts):
    rig = Rig(vary(IDEAL, on_command_timeout="zero", battery_rate=0.01, **timeouts))
    rig.command(position=[1, 1])
    assert rig.state(after=0) == [10, 10]
    return rig


@pytest.mark.parametrize("jump", [-50, 50])
@pytest.mark.parametrize(("state", "command"), [(0.25, 0), (0, 0.25)])
def test_both_timeouts_run_in_full_from_a_change_of_clock(jump, state, command):
    rig = commanded(state_timeout=state, command_timeout=command)
    rig.now += ns(jump)
    rig.loop.change_clock(rig.now)
    rig.wait(0.249)
    assert not rig.pipe.inputs.status.any()
    rig.wait(0.002)
    assert rig.pipe.inputs.status.all()


def test_a_message_brings_the_next_poll_forward_to_its_timeout():
    rig = commanded(state_timeout=0, command_timeout=0.25)
    rig.wait(1)
    assert rig.loop.deadline > rig.now + ns(1)
    rig.command(position=[1, 1])
    assert rig.loop.deadline == rig.now + ns(0.25)


@pytest.mark.parametrize(("late", "effort"), [(-1, 10), (0, 0)])
def test_a_state_finds_that_commands_have_lapsed_though_nothing_polled(late, effort):
    rig = commanded(state_timeout=0, command_timeout=0.25)
    state = JointArrays(["a", "b"], {"position": np.zeros(2), "velocity": np.zeros(2)})
    state.stamp = rig.now + ns(0.25) + late
    rig.loop.on_state(state, state.stamp)
    assert rig.efforts[1:] == [[effort, effort]] and not (rig.pipe.inputs.status & Status.STALE).any()
