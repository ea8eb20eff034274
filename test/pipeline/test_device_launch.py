"""`launch` and a caller's graph against `step`. test_cuda_training.py runs these on a GPU."""

import gc

import numpy as np
import pytest
import warp as wp
from setups import POWERED, vary
from training_rig import DT, RESISTANCE, ROBOT, WORLDS, builder, graph_of, launch, step

from actuator_sim import ConfigError, Pipeline
from actuator_sim.config.load import load

SCRIPT = {
    "script.sag": {"time": 0.007, "duration": 0.006, "parameter": RESISTANCE, "value": 0.2},
    "main.state_of_charge": 0.5,
}


@pytest.fixture(params=["cpu", "staged"])
def build(request):
    return builder(request.param)


def test_the_device_arrays_have_the_hosts_shapes_and_stay_where_they_are(build):
    pipe = build()

    def addresses():
        pairs = (pipe.device_inputs, pipe.inputs), (pipe.device_outputs, pipe.outputs)
        arrays = [(getattr(theirs, name), view) for theirs, ours in pairs for name, view in vars(ours).items()]
        for array, view in arrays:
            assert array.device == pipe.device
            np.testing.assert_array_equal(array.numpy(), view, strict=True)
        return [array.ptr for array, _ in arrays]

    pipe.step(DT)
    before = addresses()
    pipe.set("kp", 3, worlds=[1])
    pipe.reset()
    pipe.step(DT)
    assert addresses() == before and pipe.device_outputs.effort.shape == (WORLDS, 2)


def test_a_device_array_outlives_its_pipeline(build):
    voltage = build().device_outputs.voltage
    gc.collect()
    others = [wp.full(size, 7.0, device=voltage.device) for size in range(1, 4000, 50)]
    assert voltage.numpy().tolist() == [[24]] * WORLDS and others


@pytest.mark.parametrize("with_graph", [False, True])
def test_each_tick_takes_its_own_step_whatever_ran_before(build, with_graph):
    pipe, random, total = build(), np.random.default_rng(0), 0.0
    ways = [(way, dt) for way in (pipe.launch, pipe.step) for dt in (0.002, 0.005)]
    if with_graph:
        replay = graph_of(pipe)
        ways.append((lambda _: replay(), DT))
    for number in random.integers(len(ways), size=60):
        run, dt = ways[number]
        run(dt)
        total += dt
    assert pipe.statistics.total.read("world")["duration"] == pytest.approx(total, rel=1e-5)


@pytest.mark.parametrize("way", ["launch", "graph", "in turns"])
def test_every_way_to_tick_gives_the_bits_of_step_through_sets_and_resets(build, way):
    pipe, stepped = build(), build()
    replay = graph_of(pipe)
    ways = [lambda tick: launch(pipe, tick), lambda tick: launch(pipe, tick, replay), lambda tick: step(pipe, tick)]
    for tick in range(30):
        for one in (pipe, stepped):
            if tick % 7 == 5:
                one.reset([3, 0])
                one.set("initial_state_of_charge", [0.3, 0.4], worlds=[0, 1])
            if tick % 4 == 3:
                one.set("kp", [[tick, 1]], worlds=[tick % WORLDS])
        found = ways[{"launch": 0, "graph": 1}.get(way, tick % 3)](tick)
        assert np.array_equal(found, step(stepped, tick))
        if tick % 5 == 0:
            np.testing.assert_equal(pipe.snapshot(), stepped.snapshot())
    assert pipe.time == pytest.approx(30 * DT) and list(pipe.summary()) == list(stepped.summary())
    assert pipe.get("state_of_charge")[:2] == pytest.approx([0.3, 1], abs=0.01)  # the second world was never reset


def test_what_is_written_on_either_side_reaches_the_next_tick(build):
    pipe = build({"g.input_processors.delay.time": 0})
    pipe.inputs.target_position[:] = 0.5
    pipe.device_inputs.position.fill_(0.25)
    pipe.launch(0.0)
    assert (pipe.outputs.demanded_effort == 2.5).all()
    pipe.device_inputs.position.fill_(0.125)
    pipe.inputs.target_position[0] = 1
    pipe.step(0.0)
    assert pipe.device_outputs.demanded_effort.numpy()[:2, 0].tolist() == [8.75, 3.75]


def test_flush_brings_views_that_were_kept_in_line_around_a_graph(build):
    pipe = build({"g.input_processors.delay.time": 0, "g.drive.ki": 0})
    targets, demands, replay = pipe.inputs.target_position, pipe.outputs.demanded_effort, None
    for target in (0.5, 0.25):
        targets[:] = target
        pipe.flush()
        (replay := replay or graph_of(pipe))()
        pipe.flush()
        assert (demands == 10 * target).all()


def test_a_graph_keeps_its_own_step_and_a_capture_runs_nothing(build):
    pipe = build()
    replay = graph_of(pipe, ticks=4)
    assert pipe.time == 0 and not pipe.summary()["duration"].any()
    pipe.launch(0.5)
    replay()
    pipe.step(0.25)
    replay()
    assert pipe.time == pytest.approx(0.75 + 8 * DT) and pipe.summary()["duration"] == pytest.approx(pipe.time)


@pytest.mark.parametrize("way", ["launch", "graph"])
def test_the_script_acts_on_the_ticks_on_which_it_does_under_step(build, way, caplog):
    pipe, stepped = build(SCRIPT), build(SCRIPT)
    if way == "graph":
        pipe.pass_time(0)
        replay = graph_of(pipe)
    run = None if way == "launch" else lambda: (pipe.pass_time(DT), replay())
    for _ in range(2):
        ohms = []
        for tick in range(8):
            assert np.array_equal(launch(pipe, tick, run), step(stepped, tick))
            ohms.append(pipe.get(RESISTANCE)[0])
        assert ohms == [0.01] * 3 + [0.2] * 3 + [0.01] * 2 and pipe.time == pytest.approx(8 * DT)
        pipe.reset()
        stepped.reset()
    assert not caplog.text


def test_a_graph_alone_starts_from_the_files_state_and_warns_of_later_events(build, caplog):
    pipe = build(SCRIPT)
    charge = pipe.device_outputs.state_of_charge
    replay = graph_of(pipe, ticks=4)
    assert "pass_time" in caplog.text
    for _ in range(2):
        replay()
        assert charge.numpy() == pytest.approx(0.5) and pipe.get(RESISTANCE)[0] == 0.2
        pipe.reset()


def test_a_change_that_needs_a_new_kernel_acts_under_launch_and_is_refused_behind_a_graph(build):
    pipe = build()
    launch(pipe, 0)
    pipe.set("disconnected", True, worlds=[1])
    replay = graph_of(pipe)
    assert (launch(pipe, 1)[:, 2] == 0).tolist() == [False, True, False, False, False]
    pipe.set("disconnected", True, worlds=[2])
    assert (launch(pipe, 2, replay)[:, 2] == 0).tolist() == [False, True, True, False, False]
    with pytest.raises(ConfigError, match=r"capacitance.*before the capture"):
        pipe.set("batteries.main.capacitance", 0.01)
    assert not pipe.get("batteries.main.capacitance").any()


@pytest.mark.parametrize(
    "call", [lambda pipe: pipe.reset([0]), lambda pipe: pipe.set("kp", 1), lambda pipe: pipe.step(DT)]
)
def test_work_of_the_host_is_refused_inside_a_capture(build, call):
    pipe = build()
    with wp.ScopedCapture(device=pipe.device):
        pipe.launch(DT)
        with pytest.raises(ValueError, match="cannot be captured"):
            call(pipe)


@pytest.mark.parametrize("dt", [-1, float("nan"), float("inf")])
def test_a_bad_step_is_refused(build, dt):
    with pytest.raises(ValueError, match="dt must be"):
        build().launch(dt)


def test_a_class_of_ones_own_runs_in_a_graph_with_its_custom_input_and_its_state(build):
    like = build().options
    drive = {"g.drive.kp": None, "g.drive.type": "actuators.user_parts:Spring", "g.drive.gain": 2}
    pipe = Pipeline(load(vary(POWERED, drive)), 2, str(like.device), staged=like.staged)
    pipe.device_custom_inputs["gravity"].fill_(0.5)
    pipe.launch(DT)
    replay = graph_of(pipe)
    replay()
    pipe.reset([0])
    replay()
    assert pipe.outputs.demanded_effort[:, 0].tolist() == [0.5, 2.5]  # gravity, and the count of earlier steps


def test_a_class_that_works_on_the_host_can_be_launched_but_not_captured():
    drive = {"type": "actuators.user_parts:HostTimer"}
    pipe = Pipeline.from_parameters({"joints": ["a"], "actuators": {"g": {"drive": drive}}}, device="cpu")
    pipe.launch(0.25)
    pipe.launch(0.5)
    assert pipe.device_outputs.effort.numpy().item() == 0.75
    with pytest.raises(ValueError, match="not graphable"):
        graph_of(pipe)


def test_a_rollout_has_no_device_arrays():
    with pytest.raises(ValueError, match="rollout"):
        Pipeline(load(ROBOT), 2, "cpu", rollout=True).launch(DT)
