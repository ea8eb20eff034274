"""`from_yaml` with several files and with values that differ by world."""

import numpy as np
import pytest
from setups import IDEAL, vary, write_parameters
from training_rig import ROBOT, WORLDS, step

from actuator_sim import ConfigError, Pipeline
from actuator_sim.config.load import load

CHARGES = np.linspace(0.2, 1, WORLDS)


def build(**values):
    return Pipeline.from_parameters(ROBOT, WORLDS, "cpu", set=values)


def test_later_files_override_earlier_ones_and_set_overrides_both(tmp_path):
    cold = {"batteries": {"main": {"ambient_temperature": -10, "initial_state_of_charge": 0.1}}}
    files = [write_parameters(tmp_path / f"{number}.yaml", one) for number, one in enumerate((ROBOT, cold))]
    pipe = Pipeline.from_yaml(files, worlds=WORLDS, device="cpu", set={"initial_state_of_charge": CHARGES, "kp": 3})
    for _ in range(2):
        assert pipe.outputs.voltage[:, 0] == pytest.approx(6 * (3 + CHARGES))
        assert (pipe.get("main.ambient_temperature") == -10).all() and (pipe.get("kp") == 3).all()
        step(pipe, 0)
        pipe.reset()


def test_a_state_is_given_at_the_start_and_after_a_reset_of_everything():
    pipe = build(state_of_charge=CHARGES)
    for _ in range(2):
        assert pipe.get("state_of_charge") == pytest.approx(CHARGES)
        pipe.set("state_of_charge", 0.1, worlds=[0])
        step(pipe, 0)
        assert pipe.outputs.state_of_charge[:, 0] == pytest.approx([0.1, *CHARGES[1:]], abs=1e-3)
        pipe.reset()


def test_a_setting_or_a_new_block_can_be_given():
    pipe = build(rate=250, undervoltage=[5, 6, 7, 8, 9])
    assert pipe.config.settings.rate == 250 and pipe.undervoltage_levels()[:, 1].tolist() == [5, 6, 7, 8, 9]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"rate": [100, 200, 300, 400, 500]}, "all worlds must have the same"),
        ({"delay.time": [0, 0, 0, 0, 0.01]}, "delay.time: is part of the set-up's structure"),
        ({"state_of_health": [1, 1, 1]}, "has 3 values"),
        ({"state_of_health": [1, 1, 1, 1, -1]}, "state_of_health: -1"),
        ({"state_of_helth": 1}, "state_of_health"),
    ],
)
def test_bad_values_are_named(values, message):
    with pytest.raises(ConfigError, match=message):
        build(**values)


def test_a_pattern_covers_the_joints_of_several_groups_in_the_order_of_joints():
    groups = {"odd": {"joints": ["a", "c"], "drive": {"kp": 1}}, "even": {"joints": ["b"], "drive": {"kp": 2}}}
    setup = {"joints": ["a", "b", "c"], "actuators": groups}
    pipe = Pipeline.from_parameters(setup, 4, "cpu", set={"*.kp": {"c": 3}})
    pipe.set("*.kp", [[4, 5, 6]], worlds=[1])
    pipe.set("*.kp.b", [7, 8], worlds=[2, 3])
    pipe.set("*.kp", [{"*": 9, "b": 10}, {"b": 11}], worlds=[3, 2])
    gains = [[1, 2, 3], [4, 5, 6], [1, 11, 3], [9, 10, 9]]
    pipe.inputs.target_position[:] = 1
    pipe.step(0.001)
    assert pipe.get("*.kp").tolist() == pipe.outputs.effort.tolist() == gains
    pipe.set("*.motor_open", ["b"], worlds=[0])
    assert pipe.get("*.motor_open")[:2].tolist() == [[False, True, False], [False] * 3]
    for name, value in (("*.kp.d", 1), ("*.kp", {"d": 1})):
        with pytest.raises(ConfigError, match="'d' matches no joint"):
            pipe.set(name, value)


def test_no_files_are_refused():
    with pytest.raises(ConfigError, match="at least one"):
        Pipeline.from_yaml([])


def test_work_that_is_left_out_changes_no_effort():
    lean, full = Pipeline.from_parameters(ROBOT, WORLDS, "cpu", statistics=False, effort_range=False), build()
    for tick in range(5):
        assert step(lean, tick) == pytest.approx(step(full, tick), rel=1e-6)
    assert np.isnan(lean.outputs.max_effort).all() and np.isfinite(full.outputs.max_effort).all()
    with pytest.raises(ValueError, match="statistics=True"):
        lean.summary()


def test_worlds_draw_their_own_noise_unless_each_must_be_as_it_is_alone():
    config = load(vary(IDEAL, {"g.input_processors.noise.position_deviation": 1}))
    own, alike = (Pipeline(config, 3, "cpu", as_batch=as_batch) for as_batch in (False, True))
    own.step(0.001)
    alike.step(0.001)
    assert len(np.unique(own.outputs.effort)) == 6 and (alike.outputs.effort == own.outputs.effort[0]).all()
