from actuator_sim.plant.pacing import Pacing


def test_a_slow_controller_that_answers_the_newest_state_is_waited_for():
    pacing = Pacing(10)
    pacing.on_command(stamp=100, now=100)
    assert not pacing.release(110, waited=5)
    pacing.on_command(stamp=105, now=110)
    assert pacing.until == 115


def test_after_a_stand_off_over_a_lagging_stamp_commands_count_from_their_arrival():
    pacing = Pacing(10)
    pacing.on_command(stamp=98, now=100)
    assert pacing.until == 108 and not pacing.release(108, waited=0.5)
    assert pacing.release(108, waited=1) and pacing.until == 118
    pacing.on_command(stamp=90, now=111)
    assert pacing.until == 121


def test_an_hour_of_silence_costs_a_dozen_periods_at_most():
    pacing, waited = Pacing(10), 0
    for _ in range(3600):
        waited = 0 if pacing.release(pacing.until, waited + 1) else waited + 1
    assert 0 < pacing.until <= 120


def test_a_stamp_from_the_wall_clock_does_not_free_the_plant():
    pacing = Pacing(10)
    pacing.on_command(stamp=10**18, now=100)
    assert pacing.until == 110
