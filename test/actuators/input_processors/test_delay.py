import numpy as np
import pytest
from actuators.rig import Rig, inputs_of, pipeline_of, probe, reals, tick, whole

from actuator_sim import ConfigError, Pipeline
from actuator_sim.actuators import Builder, DrivePD, InputProcessorDelay
from actuator_sim.actuators.input_processors import delay


@pytest.mark.parametrize("name", ["goal", "speed", "ff"])
def test_each_command_is_late_by_its_own_steps_and_starts_with_the_first(name):
    builder = Builder()
    for joint, steps in enumerate((0, 1, 3)):
        builder.add_actuator(
            DrivePD, joint, kp=1, kd=1, input_processors=[(InputProcessorDelay, {"delay_steps": steps})]
        )
    rig = Rig(builder, 3)
    efforts = np.transpose([rig.step(**{name: command}) for command in range(1, 21)])
    assert efforts.tolist() == [[max(1, command - steps) for command in range(1, 21)] for steps in (0, 1, 3)]


def test_the_state_is_not_delayed():
    rig = probe((InputProcessorDelay, {"delay_steps": 2}), kd=10)
    assert [rig.step(q=n, v=n)[0] for n in range(4)] == [0, -11, -22, -33]


def test_max_delay_caps_the_delay_and_a_missing_feedforward_is_zero():
    delay = InputProcessorDelay(whole(5), max_delay=2)
    states, seen = [delay.state(1, "cpu"), delay.state(1, "cpu")], []
    for command in range(1, 7):
        inputs = inputs_of(1, goal=command, ff=9)
        inputs.feedforward = None if command == 2 else inputs.feedforward
        late = delay.process(inputs, states[0], None)
        seen.append((late.target_pos.numpy()[0], late.feedforward.numpy()[0]))
        delay.update_state(inputs, *states)
        states.reverse()
    assert seen == [(1, 9), (1, 9), (1, 9), (2, 0), (3, 9), (4, 9)]
    assert [InputProcessorDelay(whole(steps)).max_delay for steps in ([0], [2, 7])] == [1, 7]


@pytest.mark.parametrize("time", [0, 0.003, 0.0125])
def test_a_delay_in_seconds_holds_at_any_spacing_of_ticks(time):
    steps = np.random.default_rng(0).choice([0.0001, 0.0005, 0.001, 0.004, 0.03], 400, p=[0.4, 0.2, 0.2, 0.15, 0.05])
    dates, rig = np.cumsum(steps), probe((InputProcessorDelay, {"time": time}))
    due = np.maximum(np.searchsorted(dates, dates - time + 1e-6, side="right") - 1, 0)
    assert [rig.step(dt, goal=number)[0] for number, dt in enumerate(steps)] == due.tolist()


def test_ticks_too_quick_for_the_ring_never_act_early():
    rig = probe((InputProcessorDelay, {"time": 0.002}))
    ages = np.array([number - rig.step(1e-5, goal=number)[0] for number in range(900)])[200:]
    assert ages.min() >= 200 and ages.max() <= 211  # at most one 0.1 ms row later


@pytest.mark.parametrize("keys", [{"delay_steps": 2}, {"time": 0.002}], ids=list)
def test_an_empty_tick_replaces_the_newest_command(keys):
    pipe = pipeline_of({"delay": keys})
    ticks = [(0, 1), (0.001, 2), (0, 3), (0.001, 4), (0.001, 5), (0.001, np.nan), (0.001, 7), (0.001, 8)]
    assert [tick(pipe, dt, target_position=goal)[0, 0] for dt, goal in ticks] == [1, 1, 1, 1, 3, 4, 5, 0]


@pytest.mark.parametrize(
    "bad", [{}, {"delay_steps": -1}, {"delay_steps": 1.5}, {"delay_steps": 1, "time": 1}, {"time": 30}], ids=str
)
def test_bad_values_are_refused(bad):
    with pytest.raises(ValueError, match=r"delay_steps|time"):
        InputProcessorDelay.resolve_arguments(bad)


def test_bad_constructor_arguments_are_refused():
    with pytest.raises(ValueError, match="max_delay must be at least 1"):
        InputProcessorDelay(whole(1), 0)
    with pytest.raises(ValueError, match="either in steps or in seconds"):
        InputProcessorDelay(whole(1), time=reals(1))


@pytest.mark.parametrize("groups", [1, 2])
def test_delays_that_would_take_gigabytes_are_refused(groups, monkeypatch):
    """In one group, or only in their sum over groups."""
    joints, rate = [f"j{number}" for number in range(4096)], 100_000
    if groups == 2:
        monkeypatch.setattr(delay, "MOST_VALUES", 3000 * 404)
        rate = 100
    blocks = [{"delay": {"time": 2}}, {"sensor_delay": {"time": 2}}]
    actuators = {f"g{n}": {"joints": joints[n::groups], "input_processors": blocks[n]} for n in range(groups)}
    with pytest.raises(ConfigError, match=r"input_processors\.\w*delay: .* past values .* the limit is"):
        Pipeline.from_parameters({"joints": joints, "rate": rate, "actuators": actuators})
