"""`set`, `get`, `reset` and `summary` in chosen worlds. test_cuda_training.py runs these on a GPU."""

import numpy as np
import pytest
import warp as wp
from training_rig import DT, RESISTANCE, WORLDS, builder, launch, step

from actuator_sim import ConfigError

RANGES = {
    "state_of_health": (0.5, 1),
    "initial_state_of_charge": (0.1, 1),
    "main.ambient_temperature": (-10, 40),
    "main.resistance": (0.01, 0.1),
    "motor.resistance": (0.5, 2),
    "motor.ambient_temperature": (0, 60),
    "kt": (0.3, 0.8),
    "kp": (1, 30),
}


@pytest.fixture(params=["cpu", "staged"])
def build(request):
    return builder(request.param)


@pytest.fixture(params=["list", "numpy", "warp", "torch"])
def convert(request):
    """What makes the caller's kind of array, on a pipeline's device."""
    torch = pytest.importorskip("torch", reason="torch is not installed") if request.param == "torch" else None
    return {
        "list": lambda values, _: values.tolist(),
        "numpy": lambda values, _: values,
        "warp": lambda values, device: wp.array(values, device=device),
        "torch": lambda values, device: torch.tensor(values, device=str(device)),
    }[request.param]


def run(pipe, ticks=8):
    return np.array([step(pipe, tick) for tick in range(ticks)])


def test_each_world_runs_as_a_file_with_its_values_does(build):
    pipe, random, chosen = build(), np.random.default_rng(0), [4, 1, 2]
    run(pipe)
    pipe.reset(chosen)
    values = {key: random.uniform(*ends, 3) for key, ends in RANGES.items()}
    for key, drawn in values.items():
        pipe.set(key, drawn, worlds=chosen)
        assert np.array_equal(pipe.get(key, chosen).reshape(3, -1)[:, 0], drawn)
    found, untouched = run(pipe), build()
    run(untouched)
    assert np.array_equal(found[:, [0, 3]], run(untouched)[:, [0, 3]])
    names = {"kt": "g.motor.kt", "kp": "g.drive.kp"}
    names |= {key: f"main.{key}" for key in ("state_of_health", "initial_state_of_charge")}
    for place, world in enumerate(chosen):
        own = {names.get(key, key.replace("motor", "g.motor")): float(drawn[place]) for key, drawn in values.items()}
        assert found[:, world] == pytest.approx(run(build(own))[:, world], rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("by", ["ids", "mask"])
def test_worlds_and_values_come_from_any_kind_of_array(build, convert, by):
    pipe = build()
    worlds = convert(np.array([1, 3] if by == "ids" else [False, True, False, True, False]), pipe.device)
    launch(pipe, 0)
    pipe.reset(worlds)
    pipe.set("state_of_health", convert(np.float32([0.5, 0.75]), pipe.device), worlds=worlds)
    pipe.set("kp", convert(np.float32([[1, 2], [3, 4]]), pipe.device), worlds=worlds)
    launch(pipe, 1)
    assert pipe.outputs.capacity[:, 0] == pytest.approx([0.1, 0.05, 0.1, 0.075, 0.1])
    assert pipe.get("kp").tolist() == [[10, 10], [1, 2], [10, 10], [3, 4], [10, 10]]
    assert pipe.summary()["duration"] == pytest.approx(DT * np.array([2, 1, 2, 1, 2]))
    assert pipe.summary(worlds)["duration"] == pytest.approx([DT, DT])


def test_no_worlds_is_no_change(build, convert):
    pipe = build()
    none = convert(np.zeros(0, np.int64), pipe.device)
    step(pipe, 0)
    pipe.reset(none)
    pipe.set("kp", convert(np.zeros(0, np.float32), pipe.device), worlds=none)
    assert (pipe.get("kp") == 10).all() and pipe.summary()["duration"].all()
    assert pipe.get("state_of_charge", none).shape == (0,) and len(pipe.summary(none)) == 0


def test_a_state_is_read_as_it_runs_and_set_in_some_worlds(build):
    pipe = build()
    pipe.inputs.load_current[:] = 36  # a tenth of the capacity each second
    pipe.launch(1.0)
    pipe.set("state_of_charge", [0.5], worlds=[2])
    pipe.launch(1.0)
    assert pipe.get("state_of_charge") == pytest.approx([0.8, 0.8, 0.4, 0.8, 0.8], abs=1e-6)
    assert pipe.summary()["batteries"]["main"]["charge_ah"] == pytest.approx(0.02)


def test_what_get_gives_can_be_set_again_and_is_a_copy(build):
    pipe = build()
    pipe.set("kp", {"b": 4}, worlds=[1])
    pipe.set("kd.a", [0.1, 0.2], worlds=[0, 4])
    pipe.set("ocv_voltage", [[3.1, 4.1]], worlds=[2])
    assert pipe.get("kp")[:2].tolist() == [[10, 10], [10, 4]] and pipe.get("kd.a").tolist() == [0.1, 0, 0, 0, 0.2]
    assert pipe.get("ocv_voltage", [2, 0]).tolist() == [[3.1, 4.1], [3, 4]]
    before = run(pipe)
    pipe.reset()
    for key in ("kp", "kd", "ocv_voltage", *RANGES):
        pipe.set(key, values := pipe.get(key))
        values[:] = 0
    assert np.array_equal(run(pipe), before) and pipe.get("kp").all()


def test_a_flat_list_is_one_value_a_chosen_world_even_if_they_are_as_many_as_the_joints(build):
    pipe = build()
    pipe.set("kp", [1, 2], worlds=[0, 1])
    assert pipe.get("kp", slice(3)).tolist() == [[1, 1], [2, 2], [10, 10]]


@pytest.mark.parametrize(
    ("values", "worlds", "message"),
    [
        ({"kp": 1}, [WORLDS], "no world 5"),
        ({"kp": 1}, [-1], "no world -1"),
        ({"kp": 1}, [0, 1, 1, 0, 0], "mask must be of bools"),
        ({"kp": 1}, [True, False], "5 bools"),
        ({"kp": 1}, [0.5], "whole numbers"),
        ({"kp": [1, 2, 3]}, [0, 1], "has 3 values"),
        ({"kp": np.ones((2, 3))}, [0, 1], "shape"),
        ({"kp": 1, "state_of_health": [0.5, np.nan]}, [0, 1], "state_of_health: nan"),
        ({"kp": 1, "state_of_charge": [0.5, 1.5]}, [0, 1], "state_of_charge: 1.5"),
        ({"resistance": 1}, [0], "could be"),
        ({"state_of_helth": 1}, [0], "state_of_health"),
        ({"rate": 100}, [0], "only at the start"),
        ({"delay.time": 0.002}, [0], "structure"),
    ],
)
def test_a_refused_change_names_its_cause_and_changes_nothing(build, values, worlds, message):
    pipe = build()
    with pytest.raises(ValueError, match=message):
        pipe.update(values, worlds)
    assert np.array_equal(run(pipe, 4), run(build(), 4)) and (pipe.get("kp") == 10).all()


def test_a_value_is_checked_against_the_others_of_its_own_world(build):
    pipe = build()
    pipe.set("main.overvoltage", [25, 30], worlds=[0, 1])
    pipe.set("cutoff_voltage", 27, worlds=[1])
    with pytest.raises(ConfigError, match="overvoltage: 25 must be above"):
        pipe.set("cutoff_voltage", 27, worlds=[1, 0])
    assert pipe.get("cutoff_voltage")[:2].tolist() == [0, 27]


def test_a_summary_gives_each_figure_by_world_and_as_an_array(build):
    pipe = build()
    pipe.set(RESISTANCE, np.linspace(0.01, 0.05, WORLDS))
    pipe.inputs.load_current[:] = 10
    pipe.launch(0.001)
    summary = pipe.summary()
    lowest = summary["batteries"]["main"]["lowest_voltage"]
    assert lowest == pytest.approx(24 - 6 * 10 * pipe.get(RESISTANCE), abs=1e-3)
    assert [world["batteries"]["main"]["lowest_voltage"] for world in summary] == lowest.tolist()
    assert summary.means()["batteries/main/lowest_voltage"] == pytest.approx(22.2, abs=1e-3)
    assert summary[-1]["first_trip_time"] is None and np.isnan(summary["first_trip_time"]).all()
    assert "batteries/main/lowest_voltage" in repr(summary)
